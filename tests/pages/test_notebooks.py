import ast
import json
import re

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tailwatch.build.notebook import tags, without_evidence
from tailwatch.build.run import build
from tailwatch.common.registry import CHECKOUT

RESULT_COLUMNS = {
    "overruns": {
        "backtest": "project_id month fold outcome baseline_state baseline_kinetic deadline "
        "reference recommended",
        "watchlist": "rank project_id name month risk cost_risk schedule_risk reasons",
    },
    "cargo": {
        "backtest": "row target split fold actual naive reference recommended low high",
        "forecast": "row target probability prediction low high",
    },
    "imbalanced": {"backtest": "row fold actual plain smogn lds smogn_lds recommended"},
    "aadhaar": {
        "scores": "date pincode reference_risk reference_level risk level early_warning reason",
        "alerts": "pincode district first_date last_date peak_risk reason current q_value finding",
    },
    "counts": {
        "scores": "date unit risk level early_warning reason",
        "alerts": "unit group first_date last_date peak_risk reason current q_value finding",
    },
}


def test_a_stored_notebook_is_steps_without_outputs_or_definitions(study):
    cells = [c for c in nbformat.read(study.notebook, 4).cells if c.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    nodes = [node for cell in cells for node in ast.walk(ast.parse(cell.source))]
    assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes)


def test_a_run_writes_the_promised_files(study, report):
    for name, columns in RESULT_COLUMNS[study.name].items():
        table = pd.read_csv(report / f"{name}.csv")
        assert set(columns.split()) <= set(table)
        assert len(table)
    summary = json.loads((report / "metrics.json").read_bytes())
    assert summary["simulated"]
    assert summary["finding"]
    assert summary["checks"]
    set_aside = pd.read_csv(report / "set_aside.csv")
    rows = pd.DataFrame(summary["data"]["rows"])
    assert rows["read"].sum() == rows["used"].sum() + len(set_aside)


def test_the_page_is_clean_and_opens_with_the_finding(report):
    cells = nbformat.read(report / "report.ipynb", 4).cells
    assert not [o for cell in cells for o in cell.get("outputs", []) if o.output_type == "stream"]
    html = (report / "report.html").read_text(encoding="utf-8")
    assert len(html.encode()) < 3_000_000
    assert str(CHECKOUT) not in html
    assert str(report.parent) not in html
    page = BeautifulSoup(html, "html.parser")
    assert "Simulated data" in page.header.text
    assert page.section.select_one(".finding")
    assert page.select("img")
    assert all(image["alt"] for image in page.select("img"))
    for code in page.select("details.code, footer"):
        code.decompose()
    assert not re.search(r"\b(nan|NaN|NaT|inf|None(?! of))\b", page.main.get_text(" "))


@pytest.mark.usefixtures("no_kernel")
def test_new_prose_title_and_workers_refit_nothing(study, small, report, tmp_path, monkeypatch):
    notebook = nbformat.read(study.notebook, 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("## A remark\nAdded by the analyst."))
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    settings = re.sub(r"(?m)^(title|workers):.*$", "", small.read_text())
    params = tmp_path / "mine.yaml"
    params.write_text(f"{settings}\ntitle: Mine\nworkers: 2\nnotebook: mine.ipynb\n")
    cache = report.parents[1] / "cache" / study.name
    fitted = set(cache.rglob("*.step"))

    monkeypatch.setenv("TAILWATCH_CACHE", str(cache))
    again = build(params, tmp_path / study.name).page.parent

    assert fitted
    assert set(cache.rglob("*.step")) == fitted
    assert "Added by the analyst." in (again / "report.html").read_text(encoding="utf-8")
    for table in report.glob("*.csv"):
        assert (again / table.name).read_bytes() == table.read_bytes()


def test_a_notebook_imports_only_the_public_modules_and_has_its_steps(study):
    cells = nbformat.read(study.notebook, 4).cells
    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    code = "\n".join(cell.source for cell in code_cells)
    imported = set(re.findall(r"(?:from|import) (tailwatch[.\w]*)", code))
    assert imported <= {"tailwatch", "tailwatch.report", "tailwatch.imbalanced"}
    assert sum(bool(re.search("(?m)^(from|import) ", cell.source)) for cell in code_cells) == 1
    assert code.count("study.evaluate()") == 1  # without the cache, a second would fit again
    quick = without_evidence(cells)
    assert any("steps" in tags(cell) for cell in cells)
    assert not any("steps" in tags(cell) or "###" in cell.source for cell in quick)
