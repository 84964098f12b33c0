import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tailwatch.overruns import outcomes, portfolio
from tailwatch.overruns.history import History, Past, month_number
from tailwatch.overruns.params import Overrun
from tests.overruns.panels import assembled


def record_of(costs):
    """From yearly costs, a row per project."""
    reports = pd.DataFrame(costs).rename_axis("project_id").reset_index()
    reports = reports.melt("project_id", var_name="month", value_name="cost")
    panel = assembled(reports.assign(month=[f"{2010 + n}-01" for n in reports["month"]]))
    history = History(panel, panel[[]], outcomes.label(panel, 12, Overrun()), 12)
    return portfolio.record(Past(history, month_number("2030-01")))


def test_the_rule_counts_cuts_and_no_more_than_a_doubling():
    found = record_of([[100, 80, 80], [100, 120, 1200]])  # net 0, then 120 of 200; rises 20 and 120
    assert (found["growth_rule"], found["growth_cuts"]) == pytest.approx((0.3, 0.05))
    assert found["periods"] == 2


def forecasts(**columns):
    rows = {"size": [100.0, 300], "cost": [100.0, 300], "periods": 5, "project_id": ["A", "B"]}
    for name, mean in (("growth", [0.3, 0.1]), ("delay", [12.0, 4])):
        rows |= {f"{name}_mean": mean, f"{name}_sd": 0.0, f"{name}_variance": 0.01}
        rows |= {f"{name}_total": np.subtract(mean, 0.05)}
    return pd.DataFrame(rows | columns)


@pytest.mark.parametrize(
    ("rule", "expected"), [([0.25, 0.05], [20, 20]), (0.025, [5, 5]), (-0.1, [-10, -30])]
)
def test_a_net_rise_is_shared_by_expected_rises_and_a_net_cut_by_cost(rule, expected):
    rows = forecasts(growth_total=rule)
    assert portfolio.totals(rows, rows["project_id"])["growth"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("sd", "spread"), [(0.0, 0.1 * 400), (0.5, 0.5 * np.hypot(100, 300))])
def test_the_range_is_as_wide_as_past_years_or_as_its_projects_need(sd, spread):
    total = portfolio.totals(forecasts(growth_sd=sd), pd.Series(["All"] * 2)).iloc[0]
    expected = stats.t(6, 40, spread).interval(0.8)
    assert (total["growth_low"], total["growth_high"]) == pytest.approx(expected)


def test_the_range_holds_four_years_in_five_where_whole_years_differ():
    rng, held = np.random.default_rng(0), []
    for _ in range(20):
        costs = 100 * np.cumprod(1 + rng.normal(0.02, 0.03, 7) + rng.normal(0, 0.01, (9, 7)), 1)
        found = record_of(costs)
        rows = forecasts(**found, growth_total=found["growth_rule"])
        total = portfolio.totals(rows, pd.Series(["All"] * 2)).iloc[0]
        held.append(np.ptp(stats.norm(8, 12).cdf([total["growth_low"], total["growth_high"]])))
    assert np.mean(held) == pytest.approx(0.8, abs=0.1)


def test_groups_and_parts_add_up_to_the_whole(study, watch):
    whole, rows = study.portfolio_.iloc[0], study.portfolio_.set_index("group")
    for by in ("agency", "sector"):
        groups = rows[rows["by"] == by]
        assert groups["growth"].sum() == pytest.approx(whole["growth"])
        assert np.average(groups["delay"], weights=groups["size"]) == pytest.approx(whole["delay"])
    part = study.portfolio(watch.loc[watch["agency"] == "Agency 1", "project_id"])
    assert set(part["group"]) == {"All", "Agency 1", "Roads", "Rail"}
    assert part.iloc[0, 2:].tolist() == pytest.approx(rows.loc["Agency 1"].iloc[1:].tolist())


def test_each_test_month_is_set_beside_the_net_change_that_followed(study, evidence):
    month = evidence.portfolio.iloc[0]
    rows = evidence.replay[evidence.replay["month"] == month["month"]].dropna(subset="outcome")
    reports = study.panel_[study.panel_["month"] <= (month["month"] + 12).start_time]
    later = reports.groupby("project_id")["cost"].last()[rows["project_id"]]
    assert month["growth_actual"] == pytest.approx(later.sum() - rows["cost"].sum())
