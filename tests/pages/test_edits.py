"""Edits that an analyst makes in JupyterLab take effect or raise."""

import json

import nbformat
import pandas as pd
import pytest

from tailwatch.build.run import build
from tailwatch.common.registry import CHECKOUT, STUDIES
from tailwatch.errors import InputError

IDEAS = {
    "overruns": ("frame['cost'] % 7", "LogisticRegression"),
    "cargo": ("frame['eta'].dt.day_of_week", "Ridge"),
    "aadhaar": ("frame['date'].dt.day", "IsolationForest"),
    "counts": ("frame['date'].dt.day", "IsolationForest"),
    "imbalanced": ("frame['Duty'] ** 2", "Ridge"),
}


def edited(study, folder, after):
    """A parameter file whose notebook has a new cell after each one that holds a given text."""
    notebook = nbformat.read(study.notebook, 4)
    for text, line in after.items():
        at = next(
            at
            for at, cell in enumerate(notebook.cells)
            if cell.cell_type == "code" and text in cell.source
        )
        notebook.cells.insert(at + 1, nbformat.v4.new_code_cell(line))
    nbformat.write(notebook, folder / "mine.ipynb")
    settings = (CHECKOUT / "tests" / study.package / "small.yaml").read_text()
    (folder / "mine.yaml").write_text(f"{settings}\nnotebook: mine.ipynb\n")
    return folder / "mine.yaml"


@pytest.mark.usefixtures("no_kernel")
def test_a_setting_a_filter_a_feature_and_a_model_all_reach_the_page(study, tmp_path, monkeypatch):
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path / "cache"))
    feature, model = IDEAS[study.name]
    ideas = f"""
from sklearn import ensemble, linear_model
study.add_feature("hunch", lambda frame: {feature})
study.add_model("rival", (vars(ensemble) | vars(linear_model))["{model}"]())
dataset = dataset.with_frame(dataset.frame.iloc[7:])
"""
    edits = {"Params.read": "params = params.changed(seed=1)", "study.load()": ideas}
    outcome = build(edited(study, tmp_path, edits), tmp_path / "out")

    summary = json.loads(outcome.page.with_name("metrics.json").read_bytes())
    page = outcome.page.read_text(encoding="utf-8")
    assert summary["parameters"]["seed"] == 1
    assert any(sentence.startswith("7 of ") for sentence in summary["finding"])
    assert "rival" in json.dumps(summary["metrics"])
    assert page.lower().count(">rival") >= 1
    assert "Edited notebook" in page
    assert "has been edited" in outcome.remarks[0]
    assert not list((tmp_path / "cache").rglob("*.step"))


@pytest.mark.usefixtures("no_kernel")
def test_a_new_horizon_gives_what_the_parameter_file_would(tmp_path):
    study, line = STUDIES["overruns"], "params = params.changed(horizon_months=6)"
    mine = edited(study, tmp_path, {"Params.read": line})
    plain = tmp_path / "plain.yaml"
    plain.write_text(mine.read_text().replace("notebook: mine.ipynb", "horizon_months: 6"))
    pages = [build(file, tmp_path / "out", quick=True).page for file in (mine, plain)]
    pd.testing.assert_frame_equal(*(pd.read_csv(p.with_name("watchlist.csv")) for p in pages))
    assert "within 6 months" in pages[0].read_text(encoding="utf-8")


def test_a_setting_changed_too_late_stops_the_build(tmp_path):
    late = {"study.load()": "params = params.changed(seed=1)"}
    with pytest.raises(InputError, match="Move that line above"):
        build(edited(STUDIES["cargo"], tmp_path, late), tmp_path / "out", quick=True)
