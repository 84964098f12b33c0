import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.peers import overruns_groupby
from tailwatch.overruns import outcomes
from tailwatch.overruns.history import Past, month_number, month_numbers, periods
from tailwatch.overruns.params import Overrun
from tests.overruns.panels import assembled, drawn, history_of, one_project

YEAR = ["2020-01", "2020-07", "2021-01"]


def first_label(panel, horizon=12):
    return outcomes.label(panel, horizon, Overrun()).iloc[0]


@pytest.mark.parametrize(
    ("cost", "completion", "kind"),
    [
        ([100, 104.9, 100], ["2030-01", "2030-03", "2030-01"], "none"),
        ([1.1, 1.155, 1], ["2030-01"] * 3, "cost"),  # exactly 5%, which floats put just under
        ([100] * 3, ["2030-01", "2030-01", "2030-04"], "schedule"),
        ([100, 0, 120], ["2030-01", "2031-01", None], "both"),
    ],
)
def test_thresholds_are_inclusive_and_any_report_in_the_window_counts(cost, completion, kind):
    label = first_label(one_project(YEAR, cost=cost, completion=completion))
    assert (label["kind"], label["outcome"]) == (kind, kind != "none")


def test_size_and_first_month_are_kept():
    dates = ["2030-01", "2030-01", "2030-08"]
    label = first_label(one_project(YEAR, cost=[100, 130, 110], completion=dates))
    assert (label["cost_growth"], label["delay_months"]) == pytest.approx((0.3, 7))
    assert label["event_month"] == month_number("2020-07")


def test_a_shorter_horizon_does_not_see_a_later_slip():
    panel = one_project(YEAR, completion=["2030-01", "2030-01", "2031-01"])
    assert (first_label(panel, 6)["outcome"], first_label(panel, 12)["outcome"]) == (0, 1)


@pytest.mark.parametrize(
    "panel",
    [
        one_project(["2020-01", "2020-07"], cost=[100, 200]),  # the window is not over
        one_project(["2020-01", "2021-02"]),  # no report inside it
        one_project(YEAR, completion=[None, "2030-01", "2031-01"]),
    ],
)
def test_an_unknown_outcome_is_never_zero(panel):
    assert np.isnan(first_label(panel)["outcome"])


@pytest.mark.parametrize(("last_status", "outcome"), [("Completed", 0), ("Running", np.nan)])
def test_finishing_on_time_is_a_negative_but_vanishing_is_unknown(last_status, outcome):
    reports = {
        "project_id": ["A", "A", "B"],
        "month": ["2020-01", "2020-05", "2021-03"],
        "status": ["Running", last_status, "Running"],
    }
    label = first_label(assembled(pd.DataFrame(reports).assign(cost=1, completion="2020-05")))
    np.testing.assert_equal(label["outcome"], outcome)
    np.testing.assert_equal(label["known_from"], month_number("2021-03") + outcome)


def test_only_running_projects_from_their_third_report_are_eligible():
    months = [f"2020-0{month}" for month in range(1, 6)]
    panel = one_project(months, status=["Running"] * 3 + ["Suspended", "Running"])
    assert outcomes.label(panel, 12, Overrun())["eligible"].tolist() == [0, 0, 1, 0, 1]


@given(st.integers(0, 10_000), st.sampled_from([1, 6, 12]))
def test_labels_agree_with_plain_pandas(seed, horizon):
    panel = assembled(drawn(seed))
    expected = overruns_groupby.outcomes(panel, horizon)
    labels = outcomes.label(panel, horizon, Overrun())
    labels["kind"] = labels["kind"].cat.codes.replace(-1, np.nan)
    pd.testing.assert_frame_equal(labels[list(expected)], expected, check_dtype=False)


def test_every_month_of_a_millennium_gets_its_number():
    numbers = np.arange(month_number("1600-01"), month_number("2600-01"))
    np.testing.assert_array_equal(
        month_numbers(pd.Series(numbers.astype("M8[M]").astype("M8[s]"))), numbers
    )
    np.testing.assert_array_equal(periods(numbers).asi8, numbers)


def test_windows_say_how_much_of_each_was_observed():
    months = ["2020-01", "2020-04", "2020-09", "2020-11", "2021-06"]
    panel = one_project(months, cost=[100, 100, 150, 150, 300])
    past = Past(history_of(panel), month_number("2020-12"))
    windows = past.windows(np.flatnonzero(past.started))
    assert not past.known.any()
    assert windows["observed"].tolist() == [10, 7, 2]
    assert windows["event"].tolist() == [True, True, False]
    assert windows["event_free"].tolist() == [3, 0, 2]
    assert windows["event_by"].tolist()[:2] == [8, 5]
    growth = past.amounts(windows)["cost_growth"]
    assert growth.tolist() == pytest.approx([0.5 * 1.2**0.5, 0.5 * (12 / 7) ** 0.5, 0])
