import numpy as np
import pandas as pd
import pytest

from tailwatch.cargo import checks, evaluate
from tailwatch.cargo.calls import vessel_types
from tailwatch.cargo.params import Smogn
from tailwatch.cargo.schedule import interval_score
from tailwatch.cargo.study import cargoes
from tests.cargo import logs

CALLS = logs.calls(
    vesseldwt=np.arange(1.0, 21) * 200,
    vesseltype=["2"] * 15 + ["Tanker"] * 4 + [None],
    discharge1=np.arange(1.0, 21) * 100,
)


def results(recommended_miss):
    actual = CALLS["discharge1"]
    return pd.DataFrame(
        {
            "row": CALLS.index,
            "target": "discharge",
            "split": "chronological",
            "actual": actual,
            "naive": actual * 1.1,
            "typical": 1050.0,
            "reference": actual - 500,
            "recommended": actual + recommended_miss,
            "without_route": np.nan,
            "low": 250.0,
            "high": 1900.0,
        }
    )


def test_errors_are_the_mean_the_median_and_that_of_the_largest_tenth():
    scores = evaluate.accuracy(results(10), CALLS, seed=0).query("baseline == 'reference'")
    naive = scores[scores["method"] == "naive"].set_index("metric")
    assert naive["value"].to_dict() == pytest.approx(
        {"mae": 105, "median_error": 105, "top_decile_mae": 195}
    )
    assert naive["difference"]["mae"] == pytest.approx(-395)


@pytest.mark.parametrize(
    ("miss", "status"),
    [(21, "pass"), (105, "warn"), (315, "warn")],
)
def test_the_page_says_when_the_forecast_is_not_better(miss, status):
    check = checks.beats_naive(evaluate.accuracy(results(miss), CALLS, seed=0))
    assert check.status == status
    assert ("For discharge, the forecast is not clearly" in check.problem) == (status == "warn")


def test_a_tie_counts_for_neither_the_forecast_nor_the_rule():
    # The rule misses by 10, 20, ... 200 t.
    [counts] = evaluate.latest(results(50)).itertuples()
    assert (counts.cargoes, counts.closer, counts.further, counts.held) == (20, 15, 4, 17)


def test_coverage_is_given_by_size_and_type_with_honest_bounds():
    coverage = evaluate.coverage(results(0), CALLS, 0.9)
    shares = coverage.set_index("group")["value"]
    assert shares[["All calls", "Largest tenth of cargoes"]].tolist() == [17 / 20, 1 / 2]
    assert shares[["Type 2", "Tanker", "Type not given"]].tolist() == [13 / 15, 1, 0]
    assert evaluate.where(coverage, group="Tanker")["low"].item() == pytest.approx(
        4 / (4 + 1.96**2), abs=1e-3
    )
    assert checks.call_ranges(coverage, 0.9).status == "pass"
    assert checks.call_ranges(coverage.assign(calls=200), 0.99).status == "warn"


def test_the_interval_score_is_the_width_and_twenty_times_each_miss():
    actual, low, high = pd.Series([5.0, 1, 12]), pd.Series([2.0] * 3), pd.Series([10.0] * 3)
    assert interval_score(actual, low, high, 0.9) == pytest.approx(8 + 20 * 3 / 3)


@pytest.mark.parametrize(("moved", "status"), [(95, "pass"), (80, "warn")])
def test_confident_chances_leave_little_room_for_their_count(moved, status):
    # 100 chances of 0.95 have a standard deviation of 2.2; a Poisson count's would be 9.7.
    hindcast = pd.DataFrame({"vessel": range(100), "actual": (np.arange(100) < moved) * 1.0})
    hindcast = hindcast.assign(target="load", probability=0.95, cargo_right=np.nan)
    assert evaluate.chance(hindcast)["foreseen"].item() == pytest.approx(95)
    assert checks.chances(hindcast).status == status


def test_thousands_of_vessel_types_fold_into_those_with_most_cargoes():
    moved = np.arange(3000) >= 2992
    calls = logs.calls(vesseltype=[f"kind {n}" for n in range(3000)], discharge1=moved * 1.0)
    types = vessel_types(calls)
    assert (types[~moved] == "Other types").all()
    assert types[moved].nunique() == 8


def test_cargo_in_other_units_than_deadweight_is_a_warning():
    for factor, status in ((1, "pass"), (7, "warn")):
        moved = cargoes(CALLS.assign(discharge1=CALLS["discharge1"] * factor), ["discharge"])
        assert checks.cargo_fits(moved).status == status


def test_each_balancing_is_scored_against_none_overall_and_on_rare_calls():
    actual = np.r_[np.linspace(100, 200, 18), 2000, 3000]
    tested = results(0).assign(actual=actual, plain=actual - np.where(actual > 1000, 500, 10))
    tested = tested.assign(smogn=actual, lds=actual, smogn_lds=actual + 100, before_split=actual)
    scores = evaluate.balancing(tested, CALLS, Smogn(coefficient=3, threshold=1), seed=0)
    both = evaluate.where(scores, baseline="plain", method="smogn_lds").set_index("metric")
    assert both["difference"]["mae"] == pytest.approx(100 - 59)
    # The two outliers are rare, and so is 200, where the whisker ends.
    assert both["difference"]["rare_mae"] == pytest.approx(100 - (10 + 500 + 500) / 3)
    assert both["rare_calls"]["mae"] == 3
