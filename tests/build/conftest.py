from dataclasses import dataclass
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from tailwatch.cli import main
from tests.in_process import execute_here

FINISH = """
import json, os, pathlib
results = pathlib.Path(os.environ["TAILWATCH_RESULTS"])
(results / "list.csv").write_text(pathlib.Path("data.csv").read_text())
summary = dict(title=parameter_file, simulated=False, finding=["Found it."], checks=[], trust=[])
summary |= dict(repairs=[], parameters=dict(seed=1), data=dict(checksum=""))
_ = (results / "metrics.json").write_text(json.dumps(summary))
"""


@dataclass
class Toy:
    """A parameter file whose notebook copies its data, and so builds in a second."""

    params: Path
    out: Path

    def __post_init__(self):
        self.params.parent.mkdir(parents=True, exist_ok=True)
        self.params.write_text(
            f'study: overruns\ndata: {{reports: data.csv}}\nnotebook: "{self.params.stem}.ipynb"\n'
        )
        self.data = self.params.with_name("data.csv")
        self.data.write_text("first")
        self.folder = self.out / self.params.stem
        self.arguments = ["run", str(self.params), "--out", str(self.out)]
        self.write_notebook()

    def write_notebook(self, *last_steps):
        cells = [nbformat.v4.new_code_cell(s) for s in ('parameter_file = ""', FINISH, *last_steps)]
        cells[0].metadata.tags = ["parameters"]
        personal = {"kernelspec": {"name": "mine", "display_name": "Mine", "language": "python"}}
        notebook = nbformat.v4.new_notebook(cells=cells, metadata=personal)
        nbformat.write(notebook, self.params.with_suffix(".ipynb"))

    def run(self, *more, kernel=False):
        arguments = [*self.arguments, *map(str, more)]
        with pytest.MonkeyPatch.context() as patch:
            if not kernel:
                patch.setattr("tailwatch.build.run.execute", execute_here)
                patch.setattr("tailwatch.build.batch.able_to_share", lambda *_, **__: [])
            return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def files(self):
        return {f.name: f.read_bytes() for f in self.folder.iterdir() if _is_result(f)}


def _is_result(file):
    return file.is_file() and file.name[0] != "."


@pytest.fixture
def make_toy(tmp_path):
    return lambda name: Toy(tmp_path / name, tmp_path / "out {put}")


@pytest.fixture
def toy(make_toy):
    return make_toy("my 'own' {files}/it's $(a) {b}.yaml")
