"""The notebook's own cells, run on awkward panels."""

import ast
import json
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tailwatch.report import Report
from tailwatch.studies import RESULTS_VARIABLE
from tests.overruns.panels import QUICK

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "overruns.ipynb"
HOSTILE = '=HYPERLINK("x") <script>alert(1)</script> $a^$ दिल्ली'
BARE = ["project_id", "month", "cost", "completion"]


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Runs the notebook in this process on some reports, and gives what it shows."""
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    monkeypatch.setattr("tailwatch.overruns.evaluate.DRAWS", 20)
    monkeypatch.setattr("tailwatch.overruns.watchlist.CHARTED", 1)
    monkeypatch.setattr("tailwatch.cache.cached", lambda step: step)
    monkeypatch.setattr(f"{Report.__module__}.parallel.configure", lambda *_: None)

    def run(reports, **settings):
        reports.to_csv(tmp_path / "reports.csv", index=False)
        settings |= {"data": {"reports": "reports.csv"}, **QUICK}
        (tmp_path / "params.yaml").write_text(json.dumps(settings))
        names, shown = {"parameter_file": tmp_path / "params.yaml"}, []
        for cell in nbformat.read(NOTEBOOK, 4).cells:
            if cell.cell_type == "code" and "parameters" not in cell.metadata.get("tags", ()):
                *steps, last = ast.parse(cell.source).body
                exec(ast.unparse(steps), names)
                run_last = eval if isinstance(last, ast.Expr) else exec
                shown.append(run_last(ast.unparse(last), names) or "")
        soup = BeautifulSoup("".join(shown), "html.parser")
        assert not re.search(r"\b(nan|None|NaT|inf)\b", soup.get_text(" "))
        return soup

    return run


def test_hostile_names_stay_text(page, reports, tmp_path):
    hostile = reports.assign(
        **{
            column: HOSTILE + reports[column]
            for column in ("project_id", "name", "sector", "agency")
        }
    )
    soup = page(hostile, money_unit="$ <b> $", horizon_months=6)
    assert not soup.find_all(["script", "b"])
    assert HOSTILE in soup.get_text()
    assert pd.read_csv(tmp_path / "watchlist.csv")["name"].str.startswith("'=").all()


def test_a_single_report_gets_a_rule_based_list_that_says_so(page, reports, tmp_path):
    text = page(reports.loc[reports["month"] == "2018-01", BARE]).get_text()
    assert "ranked by a rule" in text
    assert "ROC-AUC" not in text
    assert pd.read_csv(tmp_path / "backtest.csv").empty
    assert len(pd.read_csv(tmp_path / "watchlist.csv")) == (reports["month"] == "2018-01").sum()


def test_a_stray_late_report_is_pointed_out(page, reports):
    stray = reports.head(1).assign(month="2091-01")
    assert "set as_of to 2020-12" in page(pd.concat([reports, stray])[BARE]).get_text()


def test_a_finished_portfolio_has_no_list(page, reports):
    finished = reports["status"].mask(reports["month"] == "2020-12", "Completed")
    assert "No project is running" in page(reports.assign(status=finished)).get_text()


def test_a_test_period_with_no_overrun_claims_no_skill(page, reports):
    calm = reports[BARE].copy()
    calm.loc[calm["month"] >= "2019-01", ["cost", "completion"]] = 100, "2030-01"
    text = page(calm, folds=[{"test_from": "2019-01", "test_to": "2019-03"}]).get_text()
    assert "How often such a list is right is not known" in text


def test_one_long_project_is_enough_for_a_page(page):
    months = pd.period_range("1980-01", periods=500, freq="M")
    due = (months.asfreq("Y-DEC").year // 3 * 3 + 4).astype(str) + "-01"
    reports = pd.DataFrame({"project_id": "A", "month": months, "cost": 5, "completion": due})
    assert "Of the 1 project to review first" in page(reports).get_text()
