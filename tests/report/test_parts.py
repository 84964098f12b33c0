import base64
import json

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup
from openpyxl import load_workbook

from tailwatch import Counts
from tailwatch.common.registry import RESULTS_VARIABLE
from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.comparison import Estimate
from tailwatch.report import Card, Chart, Field, Report, ResultTable, Within, fmt, show, theme
from tests.hidden import packed

HOSTILE = '<script>alert(1)</script> "Phase <II>" $1 and $2 राजमार्ग 港口'


def soup(html):
    return BeautifulSoup(str(html), "html.parser")


def decoded(address):
    return base64.b64decode(address.partition(",")[2]).decode("utf-8-sig")


def test_users_text_stays_text_in_every_part():
    figure, axes = theme.canvas()
    axes.set_xlabel(HOSTILE)
    chart = Chart(figure, HOSTILE, HOSTILE, values=pd.DataFrame({HOSTILE: [HOSTILE]}))
    parts = [
        show.text(HOSTILE),
        show.tiles({HOSTILE: HOSTILE}),
        show.charts(chart),
        show.cards([Card(HOSTILE, HOSTILE, chart)]),
        show.checks([Check(HOSTILE, "warn", HOSTILE)]),
        show.table(pd.DataFrame({HOSTILE: [HOSTILE]}), caption=HOSTILE),
        show.table(pd.DataFrame({"a": [1]}), {"a": Field("A", meaning=HOSTILE)}, caption="c"),
    ]
    for part in map(soup, parts):
        assert part.script is None
        assert HOSTILE in part.text
    assert soup(parts[2]).img["alt"] == HOSTILE
    assert HOSTILE in soup(decoded(chart.image())).text


def test_a_table_shows_its_first_rows_without_its_script():
    frame = pd.DataFrame({"name": ["=1+1", "b", "c"], "risk": [0.413, np.nan, 0.1], "private": 1})
    fields = {"name": Field("Project"), "risk": Field("Risk", fmt.percent)}
    table = soup(show.table(frame, fields, caption="List", limit=2))
    assert [cell.text for cell in table.select("td")] == ["=1+1", "41%", "b", "–"]
    assert "first 2 of 3 rows" in table.text


def test_a_total_of_shares_is_given_to_the_script_as_a_percentage():
    fields = {"share": Field("Share", fmt.percent), "cargo": Field("Cargo", fmt.count)}
    rows = pd.DataFrame({"share": [0.2, 0.3], "cargo": [5, 6]})
    table = soup(show.table(rows, fields, caption="List", totals=list(fields)))
    columns = json.loads(table.find("result-table")["data-layout"])["columns"]
    assert [column["total"] for column in columns] == [["", "%", 100], ["", "", 1]]


def test_huge_content_does_not_swell_the_page():
    figure, axes = theme.canvas()
    axes.scatter(*np.random.default_rng(0).normal(size=(2, 8000)))
    assert len(Chart(figure, "t", "a").image()) < 300_000
    assert len(show.table(pd.DataFrame({"name": ["x" * 10**6]}), caption="c")) < 2000


def test_log_axes_are_labelled_in_plain_numbers():
    figure, axes = theme.canvas()
    axes.set(xscale="log", xlim=(0.1, 1e6))
    labels = {text.text for text in soup(decoded(Chart(figure, "t", "a").image())).select("text")}
    assert {"0.1", "1,000", "10k", "1m"} <= labels


def test_metrics_are_strict_json_and_a_workbook_says_when_it_is_simulated(tmp_path, monkeypatch):
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    scores = pd.DataFrame({"auc": [Estimate(0.7, np.nan, np.inf)]}, pd.Index(["ours"], name="who"))
    metrics = {"scores": scores, "rows": np.int64(3), "day": pd.Timestamp("2024-03-01")}
    report = Report(Counts(simulation={"size": 1400, "days": 70}).fit())
    report._metrics = lambda: metrics
    report.finish()
    assert load_workbook(tmp_path / "results.xlsx")["About"]["A2"].value.startswith("Simulated")
    assert json.loads((tmp_path / "metrics.json").read_text())["metrics"] == {
        "scores": [{"who": "ours", "auc": {"value": 0.7, "low": None, "high": None}}],
        "rows": 3,
        "day": "2024-03-01",
    }


def test_an_inner_table_is_a_sheet_only_if_it_names_one(tmp_path, monkeypatch):
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    report = Report(Counts(simulation={"size": 1400, "days": 70}).fit())
    rows, fields = pd.DataFrame({"id": ["a"]}), {"id": Field("Id")}
    for outer, sheet in (("Days", "Calls"), ("Weeks", None)):
        within = Within(ResultTable(rows, fields, caption=f"In {outer}", sheet=sheet), "id")
        report.table(ResultTable(rows, fields, caption=outer, within=within))
    report.finish()
    book = load_workbook(tmp_path / "results.xlsx")
    assert book.sheetnames == ["Days", "Calls", "Weeks", "About"]


def test_a_table_points_to_its_file_only_where_files_are_written(tmp_path, monkeypatch):
    rows = pd.DataFrame({"name": ["a"]})
    monkeypatch.delenv(RESULTS_VARIABLE, raising=False)
    assert "list.csv" not in show.table(rows, caption="Names", file="list.csv")
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    assert "list.csv" in show.table(rows, caption="Names", file="list.csv")


def test_a_nested_table_packs_no_row_that_belongs_to_none_of_the_outer_ones():
    calls = pd.DataFrame({"port": ["ours", "theirs"], "ship": ["Alpha", "Secret"]})
    within = Within(ResultTable(calls, {"ship": Field("Ship")}, caption="Calls"), "port")
    html = ResultTable(calls[:1], {"port": Field("Port")}, caption="Ports", within=within).html()
    assert "Alpha" in packed(html)
    assert "Secret" not in packed(html) + str(html)
