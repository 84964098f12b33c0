import re

import pytest

from tailwatch.common.registry import CHECKOUT
from tests.manual import blocks, read_example, run_examples

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page.read_text("utf-8"), language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
@pytest.mark.usefixtures("no_kernel")
def test_python_examples_give_what_the_page_says(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.stem, page.read_text("utf-8"))


@pages_with("yaml")
def test_parameter_examples_are_valid(page, tmp_path):
    for block in blocks(page.read_text("utf-8"), "yaml"):
        assert f"study: {read_example(block, tmp_path).study.name}" in block


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
