"""The page: every unit can be looked up, and a part holds its own and nothing of another's."""

import json
import re

import pandas as pd
import pytest

from tailwatch import Counts
from tailwatch.anomalies.findings import Selection
from tailwatch.common.registry import RESULTS_VARIABLE
from tailwatch.report import Report
from tests.counts.helpers import day, flat, log
from tests.hidden import drawn, packed

TOWNS = [f"Town {number}" for number in range(3)]


@pytest.fixture(scope="module")
def rows():
    """Everything falls on day 57, one town rises on day 52, and one shop spikes on day 50."""
    means = flat(60, mean=200)
    means[57] *= 0.4
    means[52, 10:20] *= 2
    means[50, 1] *= 4
    rows = log(means)
    shop = rows["unit"].str[1:].astype(int)
    # S001 was Bea's when it spiked, and is now Asha's.
    is_asha = (shop % 2 == 1) & ((shop != 1) | (rows["date"] > day(55)))
    return rows.assign(owner=is_asha.map({True: "Asha", False: "Bea"}))


def parts(rows, column, folder, monkeypatch):
    """For each part: all its text, unpacked, and its workbook."""
    monkeypatch.setenv(RESULTS_VARIABLE, str(folder))
    settings = {"data": {"carry": "owner"}, "alerts": {"false_discovery_rate": 0.001}}
    report = Report.of(Counts(split_by=column, **settings).fit(rows))
    report.finish()
    found = {}
    for file in (folder / "by").glob("*.json"):
        html = "".join(json.loads(file.read_bytes())["sections"].values())
        book = pd.read_excel(file.with_suffix(".xlsx"), None, engine="openpyxl")
        assert drawn(html)
        assert packed(html)
        plain = re.sub(r"[\w+/]{40,}", "", html)
        sheets = "".join(sheet.to_csv() for sheet in book.values())
        found[file.stem] = plain + drawn(html) + packed(html) + sheets, book
    return found


def test_a_towns_part_has_its_own_findings_and_its_share_of_a_fall_everywhere(
    rows, tmp_path, monkeypatch
):
    found, fall = parts(rows, "group", tmp_path, monkeypatch), rows[rows["date"] == day(57)]
    for town, (text, book) in found.items():
        assert set(re.findall(r"S\d{3}\b", text)) == set(rows.query("group == @town")["unit"])
        assert set(re.findall(r"Town \d", text)) == {town}
        assert "All units" not in text
        assert f"{fall['sales'].sum():,}" not in text
        assert f"Sales: {fall.query('group == @town')['sales'].sum():,} against" in text
        lately = rows.query("group == @town and date >= @day(46)")["sales"].sum()
        assert book["By unit"]["Sales"].sum() == book["By group"]["Sales"].sum() == lately
    books = [found[town][1] for town in TOWNS]
    assert [list(book["Current findings"]["Unit"]) for book in books] == [
        ["This page's units", "S001"],
        ["This page's units", "All of Town 1"],
        ["This page's units"],
    ]
    assert books[2]["About"].iloc[0, 0] == "1 finding among 10 units in the 14 days to 29 Feb 2024."
    assert "It was part of a wider move" in books[2]["About"].iloc[1, 0]


def test_a_carried_column_parts_a_towns_finding_and_hides_an_earlier_owner(
    rows, tmp_path, monkeypatch
):
    found = parts(rows, "owner", tmp_path, monkeypatch)
    for name, other, remainder in (("Asha", "Bea", 1), ("Bea", "Asha", 0)):
        text = found[name][0]
        assert {int(shop) % 2 for shop in re.findall(r"S(\d{3})\b", text)} == {remainder}
        assert other not in text
        assert "All of" not in text
    shares = pd.concat(book["Current findings"] for _, book in found.values())
    town = rows.query("group == 'Town 1' and date == @day(52)")["sales"].sum()
    assert shares.groupby("From")["Counted"].sum()[day(52)] == town
    assert list(found["Asha"][1]["Current findings"]["Unit"]) == [
        *["This page's units"] * 2,
        "S001",
    ]


def test_every_unit_and_group_has_its_history_and_every_episode_has_a_home(rows):
    study = Counts(data={"measures": "sales"}).fit(rows)
    whole = Selection.of(study, study.tracker().listed)
    for area in ("unit", "group"):
        assert set(whole.totals(area, day(46))[area]) == set(rows[area])
        history = whole.histories(area).set_index([area, "date"])["total_sales"]
        assert history.to_dict() == rows.groupby([area, "date"])["sales"].sum().to_dict()
    assert set(whole.within("unit").index) == set(study.predict().index)
    assert "All of Town 1" in set(whole.within("unit").query("_owner == 'S015'")["unit"])


def test_over_a_hundred_measures_are_each_looked_up_without_a_warning():
    rows = log(flat(30, 2))
    more = {f"sales {number}": rows["sales"] + number for number in range(1, 110)}
    study = Counts().fit(rows.join(pd.DataFrame(more)))
    totals = Selection.of(study, study.tracker().listed).totals("unit", day(0)).set_index("unit")
    assert (
        totals["total_sales 109"].to_dict()
        == (rows.groupby("unit")["sales"].sum() + 30 * 109).to_dict()
    )


def test_a_report_follows_a_new_fit(rows):
    study = Counts(data={"measures": "sales"}).fit(rows)
    report = Report.of(study)
    assert "among 30 units" in report.findings()
    study.fit(rows.query("group == 'Town 0'"))
    assert "among 10 units" in report.findings()


def test_a_unit_that_left_long_ago_can_be_looked_up_in_a_log_without_findings():
    rows = log(flat(100, 20)).query("unit != 'S003' or date <= @day(2)")
    study = Counts(alerts={"monitor": 0.98, "high_risk": 0.99}).fit(rows)
    gone = Selection.of(study, study.tracker().listed).totals("unit", day(86)).set_index("unit")
    assert gone.loc["S003", ["last_count", "total_sales"]].tolist() == [day(2), 0]
    assert "By group" in Report.of(study).lookup()
