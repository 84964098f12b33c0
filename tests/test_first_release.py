"""What 0.1.0 showed its users still works."""

import re
import subprocess

import pytest

from tailwatch.build.job import Job
from tailwatch.build.run import build
from tailwatch.common.registry import CHECKOUT
from tailwatch.errors import BuildError


def released(path):
    command = ["git", "show", f"5e5d4c6:{path}"]
    shown = subprocess.run(command, cwd=CHECKOUT, capture_output=True, encoding="utf-8")
    if shown.returncode:
        pytest.skip("this checkout lacks the history of 0.1.0")
    return shown.stdout


@pytest.mark.parametrize("page", ["aadhaar", "imbalanced", "python", "smogn"])
def test_its_python_examples_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"^```python\n(.*?)^```", released(f"docs/{page}.md"), re.S | re.M)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks:
        exec(block, namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("study", ["aadhaar", "cargo", "imbalanced", "overruns"])
def test_its_parameter_files_are_valid(study, tmp_path):
    (tmp_path / "p.yaml").write_text(released(f"params/{study}.yaml"), encoding="utf-8")
    assert Job.read(tmp_path / "p.yaml").study.name == study


def test_a_copy_of_its_notebook_is_told_how_to_upgrade(tmp_path):
    (tmp_path / "mine.ipynb").write_text(released("notebooks/cargo.ipynb"), encoding="utf-8")
    (tmp_path / "p.yaml").write_text("study: cargo\nnotebook: mine.ipynb\n")
    with pytest.raises(BuildError, match="init cargo --notebook"):
        build(tmp_path / "p.yaml", tmp_path / "out")
