import numpy as np
import pandas as pd
import pytest

from tailwatch import Overruns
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


def portfolio(months=8, projects=12):
    """Steady projects, in which nothing overruns."""
    rows = [
        monthly(
            cost=[100.0 + 37 * number] * months,
            physical_progress=list(range(10 + number, 10 + number + 3 * months, 3)),
            project_id=f"P{number:02d}",
            status="Running",
        )
        for number in range(projects)
    ]
    return pd.concat(rows, ignore_index=True)


def later(reports):
    return reports["month"] >= "2020-05"


def with_totals(reports):
    totals = reports.groupby("month", as_index=False)["cost"].sum().assign(project_id="Total")
    return pd.concat([reports, totals]).sort_values("month", kind="stable")


UNTIDY = {
    "costs in another unit": lambda r: r.assign(cost=r["cost"].mask(later(r), r["cost"] * 100)),
    "progress in shares": lambda r: r.assign(
        physical_progress=r["physical_progress"] / np.where(later(r), 100, 1)
    ),
    "an id in lower case": lambda r: r.assign(
        project_id=r["project_id"].mask(later(r) & (r["project_id"] == "P03"), "p03")
    ),
    "a dash for a status": lambda r: r.assign(status=r["status"].mask(later(r), "-")),
    "monthly totals": with_totals,
    "a mistyped year": lambda r: pd.concat([r, r.tail(1).assign(month="2091-01")]),
    "an earlier report in each month": lambda r: pd.concat(
        [r.assign(month=r["month"] + "-20"), r.assign(month=r["month"] + "-05", cost=1.0)]
    ),
}


@pytest.mark.parametrize("kind", UNTIDY)
def test_an_untidy_file_gives_the_panel_of_the_clean_one(tmp_path, kind):
    clean, untidy = (
        loaded(reports, tmp_path).frame.astype({"project_id": "str"})
        for reports in (portfolio(), UNTIDY[kind](portfolio()))
    )
    pd.testing.assert_frame_equal(untidy, clean)


def test_a_dip_that_comes_straight_back_makes_no_overrun(tmp_path):
    dataset = loaded(monthly(cost=[34.0, 34.0, 2.1, 34.7, 34.7]), tmp_path)
    assert dataset.frame["cost"].tolist() == [34, 34, 34.7, 34.7]
    assert outcomes.label(dataset.frame, 2, Overrun())["outcome"].sum() == 0
    assert "comes straight back" in dataset.repairs[0]


def test_a_partial_latest_export_is_stated(tmp_path):
    reports = portfolio(projects=30)
    lost = (reports["month"] == "2020-08") & (reports["project_id"] < "P10")
    assert "lacks 10 of the 30 projects" in loaded(reports[~lost], tmp_path).repairs[0]


def test_projects_that_often_skip_a_report_are_no_partial_export(tmp_path):
    reports = portfolio(months=24, projects=60)
    skipping = reports[np.random.default_rng(0).random(len(reports)) > 0.25]
    assert not loaded(skipping, tmp_path).repairs


def test_a_revised_cost_of_zero_means_not_revised(tmp_path):
    reports = monthly(revised=[0, 0, 120]).rename(columns={"cost": "first"})
    data = {"columns": {"cost": ["revised", "first"]}}
    assert loaded(reports, tmp_path, data=data).frame["cost"].tolist() == [100, 100, 120]


def test_a_missed_header_is_not_taken_for_a_panel_without_costs(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'Budget'"):
        loaded(monthly(cost=[1, 2]).rename(columns={"cost": "Budget"}), tmp_path)


def test_a_header_renamed_in_one_file_or_in_all_is_never_passed_over():
    reports = monthly(cost=[1, 2], status="Ongoing")
    first, second = reports[:1], reports[1:]
    with pytest.raises(InputError, match="no column 'cost' in frame 2"):
        Overruns().load([first, second.rename(columns={"cost": "Value"})])
    [gap] = Overruns().load([first, second.rename(columns={"status": "Stage"})]).repairs
    assert "no column 'status' in frame 2" in gap
    [gap] = Overruns().load(reports.rename(columns={"cost": "Value"})).repairs
    assert "only delay counts" in gap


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
        ({}, r"holds 'Late' and 'Open', which could"),
        ({"status": {"running": ["Open"]}}, r'running: \["Open", "Late"\]'),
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
        ({"cost": [0, 0], "completion": None}, {}, "one of the two is needed"),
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
