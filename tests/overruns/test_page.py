"""The notebook's own cells, run on awkward panels."""

import json
import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from tailwatch.build.notebook import tags, without_evidence
from tailwatch.common.registry import ISSUED_VARIABLE, RESULTS_VARIABLE
from tailwatch.overruns import evaluate
from tests.hidden import drawn, packed
from tests.in_process import run_cell
from tests.overruns.panels import QUICK, one_fold

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "overruns.ipynb"
HOSTILE = '=HYPERLINK("x") <script>alert(1)</script> $a^$ दिल्ली'
BARE = ["project_id", "month", "cost", "completion"]


def sheets(file):
    return pd.read_excel(file, None, engine="openpyxl")


@pytest.fixture
def page(tmp_path, monkeypatch):
    """Runs the notebook in this process on some reports, and gives what it shows."""
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    monkeypatch.setenv(ISSUED_VARIABLE, str(tmp_path / "issued"))
    monkeypatch.setitem(evaluate._paired.keywords, "draws", 20)

    def run(reports, data=(), quick=False, **settings):
        if "split_by" not in settings:  # drawing is slow, and only the parts' test reads it
            monkeypatch.setattr("tailwatch.report.show.Chart.image", lambda _: "")
        reports.to_csv(tmp_path / "reports.csv", index=False)
        settings |= {"data": {"reports": "reports.csv", **dict(data)}, **QUICK}
        (tmp_path / "params.yaml").write_text(json.dumps(settings))
        names, shown = {"parameter_file": tmp_path / "params.yaml"}, []
        monkeypatch.setattr("IPython.display.display", shown.append)
        cells = nbformat.read(NOTEBOOK, 4).cells
        for cell in without_evidence(cells) if quick else cells:
            if cell.cell_type == "code" and "parameters" not in tags(cell):
                shown.append(run_cell(cell.source, names))
        rich = (each._repr_mimebundle_() for each in shown if hasattr(each, "_repr_mimebundle_"))
        soup = BeautifulSoup("".join(each.get("text/html", "") for each in rich), "html.parser")
        assert not re.search(r"\b(nan|None|NaT|inf)\b", soup.get_text(" "))
        run.names = names
        return soup

    return run


def test_hostile_names_stay_text_and_the_steps_add_up(page, reports, tmp_path):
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

    # The notebook's own arithmetic gives the study's figures.
    top, share, motion, window = map(page.names.get, ("top", "share", "motion", "window"))
    assert top["size"][0] * share == pytest.approx(top["expected_loss"][0])
    assert window["delay_months"].max() == page.names["then"]["delay_months"]
    assert motion["A_fin"].count()
    assert motion["acceleration"].tolist() == pytest.approx(
        [*motion["A_fin"]], abs=1e-4, nan_ok=True
    )


def test_a_single_report_gets_a_rule_based_list_that_says_so(page, reports, tmp_path):
    text = page(reports.loc[reports["month"] == "2018-01", BARE]).get_text()
    assert "ranked by a rule" in text
    assert "ROC-AUC" not in text
    assert pd.read_csv(tmp_path / "backtest.csv").empty
    assert len(pd.read_csv(tmp_path / "watchlist.csv")) == (reports["month"] == "2018-01").sum()


def test_a_panel_without_dates_forecasts_cost_alone(page, reports):
    text = page(reports[BARE].drop(columns="completion"), folds=one_fold("2019-06")).text
    assert "running projects to cost" in text
    assert "Delay P" not in text


def test_a_size_that_is_not_money_gives_the_loss_no_unit(page, reports, tmp_path):
    sized = reports[BARE].drop(columns="cost").assign(size=50 + reports.index // 100)
    text = page(sized, money_unit="MW", folds=one_fold("2019-06")).text
    assert "running projects to slip" in text
    assert "Size (MW)" in text
    assert "than taking the 20 largest" in text
    assert not re.search("Expected loss|Cost rise P", text)
    assert sheets(tmp_path / "results.xlsx")["Watchlist"]["Share of delay"].sum() == pytest.approx(
        1
    )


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
    text = page(reports.assign(status=finished).query("month >= '2020-10'")).get_text()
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


def test_what_changed_leads_until_something_can_be_forecast(page, tmp_path):
    before = pd.DataFrame(
        {
            "project_id": ["Tunnel", "Depot", "Bridge", "Ferry"],
            "agency": ["Water", "Water", "Roads", "Roads"],
            "month": "2024-01",
            "cost": [900, 200, 300, 100],
            "completion": "2026-06",
        }
    )
    now = before[:2].assign(month="2024-04", cost=[1400, 170], completion=["2026-06", "2027-01"])
    soup = page(pd.concat([before, now]), quick=True, money_unit="m")
    assert soup.select_one(".headline").text == (
        "Since Jan 2024, costs rose by a net 470 m, and 1 date slipped."
    )
    assert "lacks 2 projects (400 m), including all of Roads" in soup.select_one(".finding").text
    assert soup.select_one(".values tbody").get_text(" ").split() == [
        "Tunnel",
        "500",
        "Depot",
        "−30",
    ]
    assert "Depot (7 months)" in soup.text
    assert soup.text.index("Every change") < soup.text.index("Projects to review first")
    book = sheets(tmp_path / "results.xlsx")
    assert book["Changes"]["Revised by (m)"].sum() == 470
    assert set(book["Other projects"]["Project"]) == {"Bridge", "Ferry"}
    assert len(pd.read_csv(tmp_path / "changes.csv")) == 4


def test_a_part_marks_what_is_new_to_its_own_list_and_a_blank_cost_is_told(page, tmp_path):
    before = pd.DataFrame({"project_id": list("ABCD"), "agency": list("XXYY"), "month": "2024-01"})
    before = before.assign(cost=[900, 800, 300, 100], completion="2026-06")
    now = before.assign(month="2024-04", cost=[None, 1000, 2000, 100])
    for was_issued in (False, True):
        if was_issued:
            (tmp_path / "issued" / "2024-04.csv").unlink()
            page(before, quick=True, capacity=1)
        page(pd.concat([before, now]), quick=True, capacity=1, split_by="agency")
        books = (tmp_path / name for name in ("results.xlsx", "by/X.xlsx", "by/Y.xlsx"))
        lists = (sheets(book)["Watchlist"] for book in books)
        assert [
            [*rows["Id"][rows["New"].isin(["New", "Yes", True])]] if "New" in rows else []
            for rows in lists
        ] == [
            ["C"],
            ["B"],
            [],
        ]
    changes = pd.read_csv(tmp_path / "changes.csv", index_col="project_id")
    assert changes["change"].to_dict() == {
        "C": "cost rise",
        "B": "cost rise",
        "A": "cost left blank",
    }


def test_parts_hold_only_their_own_and_add_up_to_the_whole(page, reports, watch, tmp_path):
    named = reports.assign(name=reports["agency"] + " " + reports["name"])
    doubted = (named["project_id"] == watch["project_id"][0]) & (named["month"] == "2020-12")
    named.loc[doubted, "cost"] *= 30
    soup = page(named, quick=True, split_by="agency")
    assert "Check the data" in soup.select_one('td[data-label="Warning signs"]').text
    whole, books = sheets(tmp_path / "results.xlsx"), []
    for file in sorted((tmp_path / "by").glob("*.json")):
        html = "".join(json.loads(file.read_text())["sections"].values())
        hidden = packed(html) + drawn(html)
        books.append(book := sheets(file.with_suffix(".xlsx")))
        everything = f"{html} {hidden} {[sheet.to_csv() for sheet in book.values()]}"
        assert set(re.findall(r"Agency \d", everything)) == {file.stem}
        assert book["Watchlist"]["Rank"].tolist() == list(range(1, len(book["Watchlist"]) + 1))
        assert ("rests on a doubted value" in html) == (file.stem == watch["agency"][0])
        assert f"expect the {len(book['Watchlist'])} running projects" in html
    assert len(books) == 3
    for sheet in ("Watchlist", "Changes", "Other projects"):
        assert sorted(pd.concat(book[sheet]["Id"] for book in books)) == sorted(whole[sheet]["Id"])
    assert {*whole["Watchlist"]["Id"], *whole["Other projects"]["Id"]} == {*reports["project_id"]}
    totals = ["Projects", "Cost", "Cost change", "Expected loss"]
    added = sum(book["Portfolio"].loc[0, totals] for book in books)
    assert added.tolist() == pytest.approx(whole["Portfolio"].loc[0, totals].tolist())
