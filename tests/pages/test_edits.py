"""Edits that an analyst makes in JupyterLab take effect or raise."""

import json
import os
import re

import nbformat
import pandas as pd
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from tailwatch.build.run import build
from tailwatch.common.registry import CHECKOUT, STUDIES
from tailwatch.errors import InputError

CHANGES = "Params.read("


def with_changes(study, change):
    """The study's notebook, with a function applied to the text of its cell for changes."""
    notebook = nbformat.read(study.notebook, 4)
    [cell] = [cell for cell in notebook.cells if CHANGES in cell.source]
    cell.source = change(cell.source)
    return notebook


def after(text, line):
    return lambda source: re.sub(f"(?m)^.*{re.escape(text)}.*$", rf"\g<0>\n{line}", source)


def edited(study, folder, change):
    nbformat.write(with_changes(study, change), folder / "mine.ipynb")
    settings = (CHECKOUT / "tests" / study.package / "small.yaml").read_text()
    (folder / "mine.yaml").write_text(f"{settings}\nnotebook: mine.ipynb\n")
    return folder / "mine.yaml"


@pytest.mark.usefixtures("no_kernel")
def test_the_examples_of_changes_all_run_and_reach_the_page(study, tmp_path, monkeypatch):
    def uncommented(source):
        return after(CHANGES, "params = params.changed(seed=1)")(re.sub("(?m)^# ", "", source))

    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path / "cache"))
    outcome = build(edited(study, tmp_path, uncommented), tmp_path / "out")

    summary = json.loads(outcome.page.with_name("metrics.json").read_bytes())
    page = outcome.page.read_text(encoding="utf-8")
    [model] = re.findall(r"add_model\(\W+(\w+)", study.notebook.read_text(encoding="utf-8"))
    assert summary["parameters"]["seed"] == 1
    assert "rows were left out after reading" in summary["finding"][1]
    assert model in json.dumps(summary["metrics"])
    assert re.search(f"<td[^>]*>“?{model}", page, re.IGNORECASE)
    assert "Edited notebook" in page
    assert "has been edited" in outcome.remarks[0]
    assert not list((tmp_path / "cache").rglob("*.step"))


@pytest.mark.usefixtures("no_kernel")
def test_a_new_horizon_gives_what_the_parameter_file_would(tmp_path):
    study, line = STUDIES["overruns"], "params = params.changed(horizon_months=6)"
    mine = edited(study, tmp_path, after(CHANGES, line))
    plain = tmp_path / "plain.yaml"
    plain.write_text(mine.read_text().replace("notebook: mine.ipynb", "horizon_months: 6"))
    pages = [build(file, tmp_path / "out", quick=True).page for file in (mine, plain)]
    pd.testing.assert_frame_equal(*(pd.read_csv(p.with_name("watchlist.csv")) for p in pages))
    assert "within 6 months" in pages[0].read_text(encoding="utf-8")


def test_a_setting_changed_too_late_stops_the_build(tmp_path):
    late = after("study.load()", "params = params.changed(seed=1)")
    with pytest.raises(InputError, match="Move that line above"):
        build(edited(STUDIES["cargo"], tmp_path, late), tmp_path / "out", quick=True)


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Runs cells in a live kernel, going on after an error, and returns what they showed."""
    monkeypatch.chdir(tmp_path)
    local = {"transport": "ipc", "ip": "kernel"} if os.name == "posix" else {}
    kernel = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **local)
    kernel.start_kernel()
    client = kernel.client()
    client.start_channels()
    client.wait_for_ready(timeout=60)

    def execute(*cells):
        messages = []
        for cell in cells:
            client.execute_interactive(cell, stop_on_error=False, output_hook=messages.append)
        contents = [message["content"] for message in messages]
        shown = [each["data"] for each in contents if "data" in each]
        texts = [each.get("text/html") or each["text/plain"] for each in shown]
        return texts, [each["evalue"] for each in contents if "evalue" in each]

    yield execute
    client.stop_channels()
    kernel.shutdown_kernel(now=True)


def test_in_a_live_kernel_a_change_can_be_revised_and_a_failed_start_shows_nothing(execute):
    def cells(line=""):
        notebook = with_changes(STUDIES["counts"], after("study.load()", line))
        return [cell.source for cell in notebook.cells if cell.cell_type == "code"][1:]

    def fitted(line):
        shown, errors = execute(*cells(line)[1:3], "len(study.dataset_.frame)")
        assert errors == []
        return "hunch" in " ".join(shown), int(shown[-1])

    small = f"parameter_file = {str(CHECKOUT / 'tests/counts/small.yaml')!r}"
    shown, errors = execute(small, "mine = 7", *cells())
    assert errors == []
    assert any('class="finding"' in text for text in shown)

    keep = "dataset = dataset.with_frame(dataset.frame.head({}))"
    feature = "; study.add_feature('hunch', lambda frame: frame['date'].dt.day)"
    assert fitted(keep.format(3000) + feature) == (True, 3000)
    assert fitted(keep.format(3500)) == (False, 3500)

    shown, errors = execute("parameter_file = 'mistyped.yaml'", *cells(), "mine")
    assert "mistyped.yaml" in errors[0]
    assert shown == ["7"]
