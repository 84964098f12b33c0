import re

import pytest

from tailwatch.build.job import Job
from tailwatch.common.registry import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


@pages_with("yaml")
def test_parameter_examples_are_valid(page, tmp_path):
    for block in blocks(page, "yaml"):
        for name in re.findall(r"[\w./*-]+\.(?:csv|xlsx|parquet|ipynb)(?:\.gz)?", block):
            file = tmp_path / name.replace("*", "any")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        (tmp_path / "example.yaml").write_text(block, encoding="utf-8")
        assert f"study: {Job.read(tmp_path / 'example.yaml').study.name}" in block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
