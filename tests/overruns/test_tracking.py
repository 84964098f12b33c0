"""An issued row is scored on the reports since, whatever has become of its own report."""

import numpy as np
import pandas as pd
import pytest

from tailwatch import Overruns
from tailwatch.cycles import Cycle
from tailwatch.overruns.tracking import OverrunsTracker
from tests.overruns.panels import assembled, params_for

ISSUED = "2024-02"
BEFORE, AFTER = ("2024-01", 100, "2025-08"), ("2024-03", 100, "2025-08")
LAST = ("2025-02", 110, "2027-08")  # ends the window, 10% dearer and 24 months later


def scored(tmp_path, issued, reports, project="A"):
    """The track record of a row issued with this cost and date, given today's reports."""
    cost, completion = issued
    listed = {
        **{"project_id": "A", "month": ISSUED, "rank": 1, "headline": True, "size": cost or 100},
        **{"money_at_stake": cost, "completion": completion, "issue_format": 1},
        **{"horizon_months": 12, "cost_percent": 5, "schedule_months": 3},
    }
    pd.DataFrame([listed]).dropna(axis=1).to_csv(tmp_path / f"{ISSUED}.csv", index=False)
    frame = pd.DataFrame(reports, columns=["month", "cost", "completion"])
    frame["project_id"] = project
    params, panel = params_for(frame, tmp_path / "data"), assembled(frame)
    cycle = Cycle(params, pd.Period("2025-02"), panel[["project_id"]], tmp_path)
    return OverrunsTracker(cycle, pd.DataFrame(), panel, params).track_record.iloc[0]


@pytest.mark.parametrize(
    ("issued", "reports"),
    [
        pytest.param((100, "2025-08"), [BEFORE, (ISSUED, 100, "2025-08"), AFTER], id="as it was"),
        pytest.param((300, "2025-08"), [BEFORE, AFTER], id="a spike in cost, set aside"),
        pytest.param((10, "2025-08"), [BEFORE, AFTER], id="a dip in cost, set aside"),
        pytest.param((100, "2035-08"), [BEFORE, AFTER], id="a mistyped date, set aside"),
        pytest.param((300, "2025-08"), [BEFORE, (ISSUED, 100, "2025-08"), AFTER], id="corrected"),
        pytest.param((100, "2035-08"), [BEFORE, (ISSUED, 100, None), AFTER], id="date now blank"),
        pytest.param((100, "2025-08"), [AFTER], id="a rolling export has dropped it"),
        pytest.param((None, None), [BEFORE, AFTER], id="a list of 0.2.0, with no cost or date"),
        pytest.param((300, "2025-08"), [("2024-01", 100, "2024-08"), AFTER], id="a slip it showed"),
    ],
)
def test_the_overrun_is_measured_from_the_true_cost_and_date(tmp_path, issued, reports):
    row = scored(tmp_path, issued, [*reports, LAST])
    seen = ["overran", "settled", "delay_months", "cost_growth", "loss"]
    assert row[seen].tolist() == pytest.approx([1, True, 24, 0.1, 100 * (0.1 + 2 * 0.05)])


def test_the_return_from_a_dip_is_no_overrun(tmp_path):
    row = scored(tmp_path, (10, "2020-08"), [BEFORE, AFTER])
    assert row[["overran", "settled", "loss"]].tolist() == [0, False, 0]


@pytest.mark.parametrize(
    ("issued", "reports"), [((100, "2025-08"), [BEFORE]), ((None, None), [AFTER, LAST])]
)
def test_with_no_report_since_or_nothing_to_measure_from_there_is_no_verdict(
    tmp_path, issued, reports
):
    row = scored(tmp_path, issued, reports)
    assert np.isnan(row["overran"])
    assert not row["settled"]


def test_a_project_that_has_left_the_files_stays_in_the_record_with_no_verdict(tmp_path):
    row = scored(tmp_path, (100, "2025-08"), [BEFORE, AFTER, LAST], project="B")
    assert row["project_id"] == "A"
    assert np.isnan(row["overran"])


def test_a_project_listed_first_for_a_blip_is_scored_once_the_blip_is_known(tmp_path):
    months = pd.period_range("2023-01", "2024-05", freq="M").astype("str")
    reports = pd.concat(
        pd.DataFrame({"project_id": f"P{n}", "month": months, "cost": 100 + n}) for n in range(20)
    ).assign(completion="2025-08")
    ours = reports["project_id"] == "P0"
    reports.loc[ours & (reports["month"] == ISSUED), "cost"] = 1000
    reports.loc[ours & (reports["month"] >= "2024-04"), "completion"] = "2027-08"
    then = Overruns().fit(reports[reports["month"] <= ISSUED]).tracker(tmp_path)
    then.cycle.issue(then.to_issue(), tmp_path)
    now = Overruns().fit(reports).tracker(tmp_path)
    first = now.track_record.iloc[0]
    assert first[["project_id", "overran", "delay_months", "loss"]].tolist() == ["P0", 1, 24, 10]
    assert now.summary().loc[0, ["overran", "no_news", "loss_share"]].tolist() == [1, 0, 1]
