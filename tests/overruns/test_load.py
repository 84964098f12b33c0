import numpy as np
import pandas as pd
import pytest

from tailwatch.errors import InputError
from tailwatch.overruns import load, outcomes
from tailwatch.overruns.params import Overrun, Params
from tests.overruns.panels import loaded


def monthly(**columns):
    rows = max(len(values) for values in columns.values() if isinstance(values, list))
    months = pd.period_range("2020-01", periods=rows, freq="M").astype(str)
    defaults = {"project_id": "A", "month": months, "cost": 100, "completion": "2030-01"}
    return pd.DataFrame(defaults | columns)


def flagged(dataset, words):
    listed = dataset.listed("flags")
    return listed.loc[listed["reason"].str.contains(words), "row"].tolist()


@pytest.mark.parametrize(
    ("columns", "returning", "lasting"),
    [
        ({"cost": [5, 500, 5, 5]}, [1], []),
        ({"cost": [500, 5, None, 5.2, 510]}, [1, 2, 3], []),
        ({"cost": [5, 5, 500]}, [], [2]),
        ({"cost": [5, 500, 500, 5], "project_id": list("AABB")}, [], [1, 3]),
        ({"cost": [5, 50, 5]}, [], []),
    ],
)
def test_a_hundredfold_cost_is_flagged(tmp_path, columns, returning, lasting):
    dataset = loaded(monthly(**columns), tmp_path)
    assert (flagged(dataset, "and back"), flagged(dataset, "and stays")) == (returning, lasting)


def test_spending_that_falls_is_flagged_across_a_blank_but_not_across_projects(tmp_path):
    reports = monthly(expenditure=[10, None, 8, 9, 1], project_id=list("AAAAB"))
    assert flagged(loaded(reports, tmp_path), "spending falls") == [2]


def test_only_earlier_reports_fill_a_gap(tmp_path):
    reports = monthly(
        cost=[0, 100, -1, 120],
        completion=[None, "2021-01", None, "2022-01"],
        sector=[None, "Power", None, "POWER "],
    )
    frame = loaded(reports, tmp_path).frame
    np.testing.assert_array_equal(frame["cost"], [np.nan, 100, 100, 120])
    np.testing.assert_array_equal(frame["original_cost"], [np.nan, 100, 100, 100])
    assert frame["completion"].isna().tolist() == [True, False, True, False]
    assert frame["original_completion"].dt.year.tolist()[1:] == [2021] * 3
    assert frame["sector"].cat.codes.tolist() == [-1, 0, 0, 0]


def test_two_different_reports_for_one_month_are_an_error(tmp_path):
    with pytest.raises(InputError, match=r"reports\.csv.*cost"):
        loaded(monthly(cost=[1, 2]).assign(month="2020-01"), tmp_path)


@pytest.mark.parametrize(
    ("status", "states"),
    [
        (
            {"running": ["open"], "completed": ["SHUT"], "other": ["late"]},
            ["running", "other", "other", "completed"],
        ),
        (
            {"running": ["Open", "Late"], "completed": ["Shut"]},
            ["running", "running", "running", "completed"],
        ),
    ],
)
def test_status_values_are_matched_ignoring_case(tmp_path, status, states):
    reports = monthly(status=["Open", "Late", None, "Shut"])
    assert loaded(reports, tmp_path, data={"status": status}).frame["state"].tolist() == states


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, r"holds 'Late', 'Open', which could"),
        ({"status": {"running": ["Opne"]}}, "Did you mean 'Open'"),
        ({"status": {"running": ["Open"], "completed": ["Lat"]}}, "Did you mean 'Late'"),
    ],
)
def test_an_unexplained_or_misspelt_status_is_an_error(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        loaded(monthly(status=["Open", "Late"]), tmp_path, data=data)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"completion": [None, None]}, {}, "no report gives a completion date"),
        ({"cost": [0, 0]}, {}, "no report gives a cost"),
        ({"cost": [1, 1]}, {"as_of": "2019-12"}, "Use 2020-01 or later"),
    ],
)
def test_nothing_to_work_with_is_an_error(tmp_path, columns, settings, message):
    with pytest.raises(InputError, match=message):
        loaded(monthly(**columns), tmp_path, **settings)


def test_progress_stored_as_a_share_is_read_as_percent(tmp_path):
    frame = loaded(monthly(physical_progress=[0.25, 1]), tmp_path).frame
    assert frame["physical_progress"].tolist() == [25, 100]


def test_a_missing_column_is_reported(tmp_path):
    notes = " ".join(loaded(monthly(expenditure=[1, 2]), tmp_path).notes)
    assert "Without physical progress" in notes
    assert "Without expenditure" not in notes


def test_the_simulator_has_its_size_its_untidiness_and_a_plausible_overrun_rate():
    params = Params().changed(simulation={"size": 20_000})
    dataset = load.load(params)
    assert dataset.accounts().iloc[0].tolist() == ["reports", 20_000, 19_960, 40]
    assert dataset.period == (pd.Period("2010-01", "M"), pd.Period("2025-12", "M"))
    assert flagged(dataset, "spending falls")
    assert len(dataset.frame["sector"].cat.categories) == 8
    labels = outcomes.label(dataset.frame, 12, Overrun())
    assert 0.2 < labels.loc[labels["eligible"], "outcome"].mean() < 0.45
    pd.testing.assert_frame_equal(load.load(params).frame, dataset.frame)


def test_a_horizon_shorter_than_the_gap_between_reports_is_explained(reports, tmp_path):
    yearly = reports[reports["month"].str.endswith("-01")]
    assert "horizon_months to 12" in loaded(yearly, tmp_path, horizon_months=6).notes[-1]
