"""The notebook's own cells, run on awkward panels."""

import ast
import json
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tailwatch.common.registry import ISSUED_VARIABLE, RESULTS_VARIABLE
from tailwatch.report import Report
from tests.overruns.panels import QUICK, one_fold

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "overruns.ipynb"
HOSTILE = '=HYPERLINK("x") <script>alert(1)</script> $a^$ दिल्ली'
BARE = ["project_id", "month", "cost", "completion"]


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Runs the notebook in this process on some reports, and gives what it shows."""
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    monkeypatch.setenv(ISSUED_VARIABLE, str(tmp_path / "issued"))
    monkeypatch.setattr("tailwatch.overruns.evaluate.DRAWS", 20)
    monkeypatch.setattr(f"{Report.__module__}.parallel.configure", lambda *_: None)

    def run(reports, data=(), quick=False, **settings):
        reports.to_csv(tmp_path / "reports.csv", index=False)
        settings |= {"data": {"reports": "reports.csv", **dict(data)}, **QUICK}
        (tmp_path / "params.yaml").write_text(json.dumps(settings))
        names, shown = {"parameter_file": tmp_path / "params.yaml"}, []
        monkeypatch.setattr("IPython.display.display", shown.append)
        skipped = False
        for cell in nbformat.read(NOTEBOOK, 4).cells:
            tags = cell.metadata.get("tags", ())
            if cell.cell_type == "markdown" and cell.source.startswith("## "):
                skipped = quick and not {"evidence", "steps"}.isdisjoint(tags)
            if cell.cell_type == "code" and "parameters" not in tags:
                if skipped and "report.finish" not in cell.source:
                    continue
                *steps, last = ast.parse(cell.source).body
                exec(ast.unparse(steps), names)
                run_last = eval if isinstance(last, ast.Expr) else exec
                shown.append(run_last(ast.unparse(last), names))
        rich = (each._repr_mimebundle_() for each in shown if hasattr(each, "_repr_mimebundle_"))
        soup = BeautifulSoup("".join(each.get("text/html", "") for each in rich), "html.parser")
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
    soup = page(hostile, money_unit="$ <u> $", horizon_months=6, folds=one_fold("2019-06"))
    assert not soup.select("u, script:not([type])")
    assert HOSTILE in soup.get_text()
    assert pd.read_csv(tmp_path / "watchlist.csv")["name"].str.startswith("'=").all()


def test_a_single_report_gets_a_rule_based_list_that_says_so(page, reports, tmp_path):
    text = page(reports.loc[reports["month"] == "2018-01", BARE]).get_text()
    assert "ranked by a rule" in text
    assert "ROC-AUC" not in text
    assert pd.read_csv(tmp_path / "backtest.csv").empty
    assert len(pd.read_csv(tmp_path / "watchlist.csv")) == (reports["month"] == "2018-01").sum()


@pytest.mark.parametrize(("absent", "unsaid"), [("cost", "Cost rise P"), ("completion", "Delay P")])
def test_a_panel_needs_only_one_of_costs_and_dates(page, reports, tmp_path, absent, unsaid):
    text = page(reports[BARE].drop(columns=absent), folds=one_fold("2019-06")).get_text()
    assert "running projects to" in text
    assert unsaid not in text
    assert pd.read_csv(tmp_path / "watchlist.csv")["expected_loss"].notna().all()


def test_three_cycles_remember_their_lists_and_obey_reviews(page, reports, watch, tmp_path):
    def cycle(month, **data):
        text = page(reports[reports["month"] <= month], data, quick=True, capacity=5).get_text()
        return text, pd.read_csv(tmp_path / "watchlist.csv")

    _, first = cycle("2019-06")
    kept = (tmp_path / "issued" / "2019-06.csv").read_bytes()
    _, second = cycle("2020-05")
    arrivals = set(second["project_id"].head()) - set(first["project_id"].head())
    assert set(second.loc[second["new"], "project_id"]) == arrivals != set()

    leader = watch["project_id"][0]
    (tmp_path / "reviews.csv").write_text(f"id,status,note\n{leader},dismissed,Agreed in May\n")
    text, third = cycle("2020-12", reviews="reviews.csv")
    assert third["headline"].head(7).tolist() == [False, *[True] * 5, False]
    assert third["review_note"][0] == "Agreed in May"
    assert (tmp_path / "issued" / "2019-06.csv").read_bytes() == kept
    assert "The list of Jun 2019 put 5 projects first. After 12 of its 12 months" in text

    record = pd.read_csv(tmp_path / "track_record.csv")
    assert record["issued"].value_counts().to_dict() == {
        "2019-06": len(first),
        "2020-05": len(second),
    }
    due = reports.assign(due=pd.PeriodIndex(reports["completion"], freq="M")).dropna(subset="due")
    then = due[due["month"] == "2019-06"].set_index("project_id")["due"]
    window = due[due["month"].between("2019-07", "2020-06")].groupby("project_id")["due"].max()
    both = then.index.intersection(window.index).intersection(first["project_id"])
    delays = record[record["issued"] == "2019-06"].set_index("project_id")["delay_months"]
    assert delays[both].tolist() == [(window[each] - then[each]).n for each in both]


def test_a_finished_portfolio_has_no_list(page, reports):
    finished = reports["status"].mask(reports["month"] == "2020-12", "Completed")
    text = page(reports.assign(status=finished), quick=True).get_text()
    assert "shows no running project" in text


def test_a_test_period_with_no_overrun_claims_no_skill(page, reports):
    steady = reports.loc[reports["month"] <= "2019-01", BARE]
    steady.loc[steady["month"] >= "2018-01", ["cost", "completion"]] = 100, "2030-01"
    text = page(steady, folds=one_fold("2018-01")).get_text()
    assert "How often such a list is right is not known" in text


def test_one_long_project_is_enough_for_a_page(page):
    months = pd.period_range("1980-01", periods=240, freq="M")
    due = (months.asfreq("Y-DEC").year // 3 * 3 + 4).astype(str) + "-01"
    reports = pd.DataFrame({"project_id": "A", "month": months, "cost": 5, "completion": due})
    text = page(reports, folds=[{"test_from": "1995-01", "test_to": "1997-12"}]).get_text()
    assert "expect the 1 running project to" in text
    assert "its order was not tested" in text
