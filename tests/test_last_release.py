"""What 0.2.0 showed its users still works."""

import subprocess

import pytest

from tailwatch.build.job import Job
from tailwatch.build.run import build
from tailwatch.common.registry import CHECKOUT, STUDIES
from tailwatch.errors import BuildError
from tests.manual import RESULTS, blocks, read_example, run_examples

RELEASE = "2fb7a72"


def git(*arguments):
    shown = subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, encoding="utf-8")
    if shown.returncode:
        pytest.skip("this checkout lacks the history of 0.2.0")
    return shown.stdout


def released(path):
    return git("show", f"{RELEASE}:{path}")


@pytest.mark.parametrize("page", RESULTS)
def test_its_python_examples_give_what_it_said(page, tmp_path, monkeypatch):
    then, now = released(f"docs/{page}.md"), (CHECKOUT / f"docs/{page}.md").read_text("utf-8")
    if blocks(then, "python") == blocks(now, "python"):
        pytest.skip("the manual still has these examples, and test_docs.py runs them")
    monkeypatch.chdir(tmp_path)
    run_examples(page, then)


def test_its_parameter_examples_are_valid(tmp_path):
    names = git("ls-tree", "--name-only", RELEASE, "docs/").split()
    pages = [released(name) for name in names if name.endswith(".md")]
    examples = [block for page in pages for block in blocks(page, "yaml")]
    assert examples
    for block in examples:
        assert f"study: {read_example(block, tmp_path).study.name}" in block


@pytest.mark.parametrize("study", STUDIES)
def test_its_parameter_files_are_valid(study, tmp_path):
    (tmp_path / "p.yaml").write_text(released(f"params/{study}.yaml"), encoding="utf-8")
    assert Job.read(tmp_path / "p.yaml").study.name == study


def test_a_copy_of_its_notebook_is_told_how_to_upgrade(tmp_path):
    (tmp_path / "mine.ipynb").write_text(released("notebooks/cargo.ipynb"), encoding="utf-8")
    (tmp_path / "p.yaml").write_text("study: cargo\nnotebook: mine.ipynb\n")
    with pytest.raises(BuildError, match="init cargo --notebook"):
        build(tmp_path / "p.yaml", tmp_path / "out")
