import numpy as np
import pandas as pd
import pytest

from tailwatch import Overruns
from tailwatch.errors import InputError
from tailwatch.overruns import portfolio
from tests.overruns.panels import assembled, one_project


def lives(starts, planned, slip, growth, months, **labels):
    """Quarterly reports of projects whose slip and growth build up evenly until they finish."""
    ages = np.arange(0, months, 3)
    share = ages / (planned + slip)[:, None]
    seen = (starts[:, None] + ages < months) & (ages - 3 < (planned + slip)[:, None])
    project, share = np.nonzero(seen)[0], np.minimum(share, 1)[seen]
    due = (starts + planned)[project] + np.round(slip[project] * share).astype(int)
    reports = {
        "project_id": project.astype(str),
        "month": np.datetime64("2010-01") + (starts[:, None] + ages)[seen],
        "cost": 100 * (1 + growth[project] * share),
        "completion": np.datetime64("2010-01") + due,
        "status": np.where(share == 1, "Completed", "Running"),
    }
    return pd.DataFrame(reports | {name: values[project] for name, values in labels.items()})


def two_sectors(months=96, count=400):
    """Rail slips 24 months and grows by half in its four years; roads keep to their plan."""
    rail, starts = np.arange(count) % 2, 3 * (np.arange(count) // 2 % (months // 3))
    sector = np.where(rail, "Rail", "Roads")
    return lives(starts, 48 - 24 * rail, 24 * rail, rail / 2, months, sector=sector)


def test_a_value_between_two_reports_is_interpolated_and_none_is_given_beyond_the_last():
    months, due = ["2020-01", "2020-07", "2021-07", "2022-01"], ["2030-01", "2030-01", "2030-11"]
    panel = one_project(months, cost=[100, 100, 140, 90], completion=[*due, "2029-12"])
    found = portfolio.followed(panel).query("settled")
    assert found.set_index(["measure", "after"])["value"].to_dict() == pytest.approx(
        {("slip", "1 year"): 5, ("slip", "2 years"): -1}
        | {("growth", "1 year"): 0.2, ("growth", "2 years"): -0.1}
    )


def test_a_finished_project_counts_only_where_it_could_have_been_watched_unfinished():
    starts, planned = np.array([0, 0, 15]), np.array([3, 60, 3])
    panel = assembled(lives(starts, planned, np.full(3, 3), np.zeros(3), months=25))
    found = portfolio.followed(panel).query("measure == 'slip'")
    assert found.groupby("after")["project_id"].agg(list).to_dict() == {
        "1 year": ["0", "1"],
        "2 years": ["0", "1"],
        "completion": ["0", "1", "2"],
    }


def test_projects_that_leave_unfinished_do_not_hand_their_place_to_those_that_finished():
    late = np.arange(100) >= 40  # these slip 6 months a year, and half of them stop reporting
    reports = lives(0 * late, np.where(late, 24, 6), 24 * late, 0 * late, months=25)
    left = (reports["project_id"].astype(int) >= 70) & (reports["month"] > "2011-01")
    found = portfolio.outside_view(assembled(reports[~left])).set_index("after").loc["2 years"]
    assert found[["slip_p50", "slip_projects"]].tolist() == [12, 70]


def test_completion_is_not_flattered_by_those_that_finished_early_and_waits_for_enough():
    rng, count = np.random.default_rng(0), 1500
    starts, planned = 3 * rng.integers(32, size=count), rng.integers(12, 48, count)
    slip = np.round(planned * rng.lognormal(-1, 0.9, count))
    growth = 0.4 * slip / planned
    panel = assembled(lives(starts, planned, slip, growth, months=96))
    found = portfolio.outside_view(panel).set_index("after").loc["completion"]
    for name, truth in (("slip", slip), ("growth", growth)):
        figures = found[[f"{name}_p50", f"{name}_p80"]].tolist()
        assert figures == pytest.approx(np.quantile(truth, [0.5, 0.8]), rel=0.15)
    finished = panel.loc[panel["state"] == "completed", "project_id"].astype(int)
    assert np.quantile(slip[finished], 0.8) < 0.8 * found["slip_p80"]
    early = portfolio.outside_view(panel[panel["month"] < "2012-07"])
    assert early["after"].tolist() == ["1 year", "2 years"]


def test_sectors_are_used_only_where_they_won_the_replay():
    reports = two_sectors()
    tested = portfolio.replay(assembled(reports)).set_index(["measure", "after", "classes"])
    # One class says 0 and 6 months. Half of the projects miss P50 by 6, and the others P80.
    assert tested.loc[("slip", "1 year", "all"), "pinball"] == pytest.approx((1.5 + 0.6) / 2)
    assert tested.loc[("slip", "1 year", "sector"), "pinball"] == 0
    swapped = reports["sector"].map({"Rail": "Roads", "Roads": "Rail"})
    late = reports.groupby("project_id")["month"].transform("min") >= "2014-01"
    changed = assembled(reports.assign(sector=swapped.where(late, reports["sector"])))
    assert set(portfolio.outside_view(changed)["reference_class"]) == {"All"}


@pytest.fixture(scope="module")
def sectors(tmp_path_factory):
    typed = tmp_path_factory.mktemp("proposals") / "ideas.csv"
    typed.write_text(
        'Project,Type,Budget (m),End date\nTram, rail ,"1,000",June 2031\nPort,Sea,,\nIdea,,,\n'
    )
    reports = two_sectors(count=256).rename(columns={"sector": "Type"})
    settings = {"data": {"columns": {"sector": "Type"}}, "horizon_months": 60}  # too long to learn
    return Overruns(**settings).fit(reports, proposals=typed)


def test_typed_proposals_take_their_sectors_figures_or_else_those_of_all(sectors):
    rows = sectors.proposals_.query("years == 2").set_index("name")
    assert rows["slip_class"].to_dict() == {"Tram": "Rail", "Port": "All", "Idea": "All"}
    assert rows.loc["Tram", ["slip_p50", "cost_p50"]].tolist() == [12, 1250]
    assert str(rows.loc["Tram", "completion_p80"]) == "2032-06"
    assert rows.loc["Port", ["slip_p50", "slip_p80"]].tolist() == [0, 12]
    assert "In the proposals, 'Budget (m)' is read as cost." in sectors.dataset_.repairs


def test_proposals_are_taken_from_python_with_one_column_but_not_with_none(sectors):
    rows = sectors.outside_view(pd.DataFrame({"sector": ["Roads", "Rail"]})).query("years == 3")
    assert rows.set_index("name")["slip_p80"].to_dict() == {"Proposal 1": 0, "Proposal 2": 18}
    with pytest.raises(InputError, match="proposals need a column headed"):
        sectors.outside_view({"colour": "red"})
