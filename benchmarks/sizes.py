"""`make sizes`: each study through each interface, at the usual size and at ten times it."""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import measure
from tailwatch.common.registry import STUDIES, StudyEntry

_WRITE = "from benchmarks.sizes import write; import sys; write(*sys.argv[1:])"
_FIT = """
import sys, tailwatch
from tailwatch import parallel
parallel.configure()
Study = getattr(tailwatch, sys.argv[1].capitalize())
Study(Study.Params.read(sys.argv[2])).fit().predict()
"""


def write(name: str, size: str, folder: str) -> None:
    """Simulated files, and a parameter file that reads them as a user's own."""
    study = STUDIES[name]
    simulate, params = study.room("simulate"), study.room("params").Params()
    data = simulate.write(Path(folder), params.changed(simulation={"size": int(size)}))
    settings = {"study": name, "data": data.model_dump(mode="json", exclude_defaults=True)}
    if "target" in type(params).model_fields:
        settings["target"] = simulate.TARGET
    Path(folder, "study.yaml").write_text(json.dumps(settings))


def _row(study: StudyEntry, size: int, folder: Path) -> list[str]:
    measure([sys.executable, "-c", _WRITE, study.name, str(size), str(folder)])
    file = str(folder / "study.yaml")
    run = [str(Path(sys.executable).with_name("tailwatch")), "run", file, f"--out={folder}/out"]
    cells = [study.name, f"{size:,}"]
    for command in ([sys.executable, "-c", _FIT, study.name, file], [*run, "--quick"], run):
        os.environ["TAILWATCH_CACHE"] = str(folder / f"cache-{len(cells)}")
        cells.append(str(measure(command)))
    page = folder / "out" / "study" / "report.html"
    return [*cells, f"{page.stat().st_size / 1e6:.1f} MB"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(STUDIES)))
@click.option("--times", multiple=True, type=float, default=(1, 10), help="Of the usual size.")
def main(names: tuple[str, ...], times: tuple[float, ...]) -> None:
    """Time the named studies, or all of them, each time with an empty cache."""
    print("| Study | Rows | Python | `run --quick` | `run` | Page |\n|---|---|---|---|---|---|")
    for study in map(STUDIES.get, names or STUDIES):
        for factor in times:
            size = round(factor * study.room("params").Params().simulation.size)
            with TemporaryDirectory() as folder:
                print(f"| {' | '.join(_row(study, size, Path(folder)))} |", flush=True)


if __name__ == "__main__":
    main()
