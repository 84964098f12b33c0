import numpy as np
import pandas as pd
import pytest

from tailwatch import Overruns
from tailwatch.overruns import tracking
from tests.overruns.panels import assembled, drawn, history_of

COLUMNS = ["project_id", "month", "agency", "cost", "completion", "status"]
TWO_REPORTS = [
    ("dearer", "2024-02", "Rail", 100, "2026-01", "Running"),
    ("dearer", "2024-03", "Rail", 130, "2026-06", "Running"),
    ("cheaper", "2024-02", "Rail", 200, "2026-01", "Running"),
    ("cheaper", "2024-03", "Rail", 190, "2025-12", "Running"),
    ("same", "2024-02", "Rail", 300, "2026-01", "Running"),
    ("same", "2024-03", "Rail", 300, "2026-01", "Running"),
    ("done", "2024-02", "Rail", 40, "2024-03", "Running"),
    ("done", "2024-03", "Rail", 44, "2024-03", "Completed"),
    ("halted", "2024-02", "Rail", 50, "2026-01", "Running"),
    ("halted", "2024-03", "Rail", 50, "2026-01", "Cancelled"),
    ("priced", "2024-02", "Rail", None, "2026-01", "Running"),
    ("priced", "2024-03", "Rail", 7, "2026-01", "Running"),
    ("back", "2024-01", "Rail", 60, "2026-01", "Running"),
    ("back", "2024-03", "Rail", 61, "2026-01", "Running"),
    ("fresh", "2024-03", "Rail", 500, "2028-01", "Running"),
    ("absent", "2024-02", "Roads", 70, "2026-01", "Running"),
    ("empty", "2024-02", "Roads", 80, "2026-01", "Running"),
    ("empty", "2024-03", "Roads", None, None, None),
]


@pytest.fixture(scope="module")
def spelt_out():
    return Overruns().fit(pd.DataFrame(TWO_REPORTS, columns=COLUMNS))


def test_each_change_is_named_with_its_revision_apart_from_what_joined_or_left(spelt_out):
    rows = spelt_out.changes_.set_index("project_id")
    assert rows[["change", "amount_revised", "amount_moved"]].T.to_dict("list") == {
        "fresh": ["new", 0, 500],
        "empty": ["blank", 0, -80],
        "absent": ["gone", 0, -70],
        "back": ["returned", 1, 60],
        "halted": ["stopped", 0, -50],
        "done": ["completed", 4, -44],
        "dearer": ["cost rise, slip", 30, 0],
        "cheaper": ["cost cut, earlier date", -10, 0],
        "priced": ["cost first given", 0, 7],
    }
    dearer = rows.loc["dearer", "cost_before":"completion_now"]
    assert list(map(str, dearer)) == ["100.0", "130.0", "2026-01", "2026-06"]
    assert rows.loc[["empty", "absent"], ["cost_now", "completion_now"]].isna().all(axis=None)
    assert list(rows.index[rows["whole_agency"]]) == ["empty", "absent"]


def changes_of(panel):
    return tracking.changes(history_of(panel), panel).set_index("project_id")


@pytest.mark.parametrize("seed", range(6))
def test_revisions_and_moves_add_up_to_the_change_in_the_running_total(seed):
    reports = drawn(seed, projects=60).drop_duplicates("project_id").drop(columns="month")
    rng = np.random.default_rng(seed)
    before, now = (
        reports.sample(45, random_state=rng).assign(
            month=month,
            cost=rng.choice([100, 150], 45),
            status=rng.choice(["Running", "Completed", "Cancelled"], 45, p=[0.8, 0.1, 0.1]),
        )
        for month in ("2024-01", "2024-02")
    )
    rows = changes_of(assembled(pd.concat([before, now], ignore_index=True)))
    old, new = (each.query("status == 'Running'")["cost"] for each in (before, now))
    assert (rows["amount_revised"] + rows["amount_moved"]).sum() == new.sum() - old.sum()
    joined = rows["change"].isin(["new", "returned"]).sum()
    assert len(old) + joined - (rows["amount_moved"] < 0).sum() == len(new)


def test_a_proposal_is_listed_with_no_figure_while_the_history_is_too_short(spelt_out):
    rows = spelt_out.outside_view({"name": "Tram", "cost": 5})
    assert (rows["name"].tolist(), rows["cost_p50"].count()) == (["Tram"], 0)


def test_a_first_report_has_no_changes_and_sizes_stand_in_for_costs():
    reports = pd.DataFrame(TWO_REPORTS, columns=COLUMNS).rename(columns={"cost": "size"})
    assert Overruns(as_of="2024-01").fit(reports).changes_.empty
    rows = Overruns().fit(reports).changes_.set_index("project_id")
    dearer = rows.loc["dearer", ["change", "size_now", "amount_revised"]]
    assert dearer.tolist() == ["size rise, slip", 130, 30]


def test_projects_that_report_in_different_months_are_gone_only_after_their_turn():
    months = pd.period_range("2023-01", "2023-12", freq="M").astype("str")
    rows = [(f"P{n}", month, 100.0) for n in range(6) for month in months[n % 3 :: 3]]
    reports = pd.DataFrame(rows[:-1], columns=["project_id", "month", "cost"])  # P5 misses December
    reports["cost"] += np.where(reports["month"] == "2023-12", 25, 0)
    assert changes_of(assembled(reports))["change"].to_dict() == {"P5": "gone", "P2": "cost rise"}
