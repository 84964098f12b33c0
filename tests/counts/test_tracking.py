"""Findings of every scope are issued, dismissed and scored."""

import pandas as pd
import pytest

from tailwatch import Counts
from tests.counts.helpers import day, flat, log


def issue(rows, folder, **data):
    tracker = Counts(data=data).fit(rows).tracker(folder)
    tracker.cycle.issue(tracker.to_issue(), folder)
    return tracker


def outcomes(tracker):
    return sorted(tracker.track_record[["issued", "unit", "outcome"]].to_numpy().tolist())


def test_three_cycles(tmp_path):
    means = flat(100)
    means[[68, 69], [1, 2]] *= 4
    means[[78, 79], [1, 3]] *= 4
    means[[88, 89], [3, 4]] *= 3
    rows, seen, told = log(means).assign(review="Ann"), [], []
    reviews = pd.DataFrame({"unit": ["S003"], "status": "dismissed", "until": day(120)})
    for last, data in ((70, {}), (80, {}), (95, {"reviews": reviews})):
        tracker = issue(rows[rows["date"] <= day(last)], tmp_path, carry="review", **data)
        alerts = tracker.listed
        seen.append([sorted(alerts.loc[alerts[mark], "unit"]) for mark in ("new", "dismissed")])
        told.append(sorted(tracker.cycle.unseen))
    assert told == [["S001", "S002"], ["S001", "S003"], ["S004"]]
    assert seen == [[[], []], [["S001", "S003"], []], [["S004"], ["S003"]]]
    assert set(alerts.query("scope == 'unit'")["review (yours)"]) == {"Ann"}
    assert outcomes(tracker) == [
        [day(70), "S001", "again"],
        [day(70), "S002", "ended"],
        [day(80), "S001", "ended"],
        [day(80), "S003", "again"],
    ]


@pytest.fixture(scope="module")
def wide():
    means = flat(80)
    means[58] *= 2
    means[54, 10:20] *= 2
    means[55, 0] *= 4
    return log(means)


@pytest.mark.parametrize(
    ("name", "dismissed"),
    [
        ("all", "All units"),
        ("All units", "All units"),
        ("Town 1", "All of Town 1"),
        ("S000", "S000"),
    ],
)
def test_a_review_dismisses_only_what_it_names(wide, tmp_path, name, dismissed):
    reviews = pd.DataFrame({"id": [name], "status": "dismissed"})
    alerts = issue(wide[wide["date"] <= day(60)], tmp_path, reviews=reviews).listed
    assert alerts.loc[alerts["dismissed"], "unit"].tolist() == [dismissed]
    assert alerts["headline"].sum() == 2


def test_a_finding_is_withdrawn_only_when_its_counts_are(wide, tmp_path):
    issue(wide[wide["date"] <= day(60)], tmp_path)
    corrected = wide.assign(sales=wide["sales"].mask(wide["date"] == day(58), 40))
    later = Counts().fit(corrected).tracker(tmp_path).track_record
    assert dict(zip(later["unit"], later["outcome"], strict=True)) == {
        "All units": "withdrawn",
        "All of Town 1": "ended",
        "S000": "ended",
    }
    window = log(flat(120)).query("date > @day(70)")
    assert set(Counts().fit(window).tracker(tmp_path).track_record["outcome"]) == {"unchecked"}


def test_a_list_issued_by_the_last_release_is_scored(wide, tmp_path):
    (tmp_path / "2024-03-01.csv").write_text(
        "unit,group,kind,first_date,last_date,view,excess,members,headline,issue_format\n"
        "S000,Town 0,surge,2024-02-25,2024-02-25,sales,118.0,,True,1\n"
        "S011,Town 1,spread,2024-02-24,2024-02-24,sales,80.0,S011; S012,True,1\n"
        "S020,Town 2,surge,2024-02-20,2024-02-20,sales,90.0,,True,1\n"
    )
    record = Counts().fit(wide).tracker(tmp_path).track_record
    assert record[["scope", "outcome"]].to_numpy().tolist() == [
        ["unit", "ended"],
        ["group", "ended"],
        ["unit", "withdrawn"],
    ]
