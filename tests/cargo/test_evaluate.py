import numpy as np
import pandas as pd
import pytest

from benchmarks.results.cargo import interval_score
from tailwatch.cargo import evaluate
from tailwatch.cargo.calls import cargoes
from tailwatch.cargo.params import Smogn
from tailwatch.evaluation.checks import chances_add_up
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
    check = evaluate.beats_naive(evaluate.accuracy(results(miss), CALLS, seed=0))
    assert check.status == status
    assert ("For discharge, the forecast is not clearly" in check.problem) == (status == "warn")


def test_a_tie_counts_for_neither_the_forecast_nor_the_rule():
    # The rule misses by 10, 20, ... 200 t.
    counts, _ = evaluate.coverage(results(50)).itertuples()
    assert (counts.cargoes, counts.closer, counts.further, counts.held) == (20, 15, 4, 17)


def test_coverage_is_given_for_all_cargoes_and_for_the_largest():
    coverage = evaluate.coverage(results(0))
    assert coverage[["held", "cargoes", "width"]].to_numpy().tolist() == [
        [17, 20, 1650],
        [1, 2, 1650],
    ]
    assert evaluate.call_ranges(coverage, 0.9).status == "pass"
    assert evaluate.call_ranges(coverage.assign(held=170, cargoes=200), 0.99).status == "warn"


def test_the_interval_score_is_the_width_and_twenty_times_each_miss():
    actual, low, high = pd.Series([5.0, 1, 12]), pd.Series([2.0] * 3), pd.Series([10.0] * 3)
    assert interval_score(actual, low, high, 0.9) == pytest.approx(8 + 20 * 3 / 3)


@pytest.mark.parametrize(("moved", "status"), [(95, "pass"), (80, "warn")])
def test_confident_chances_leave_little_room_for_their_count(moved, status):
    # 100 chances of 0.95 have a standard deviation of 2.2; a Poisson count's would be 9.7.
    calls = pd.DataFrame({"unit": range(100), "happened": np.arange(100) < moved})
    assert chances_add_up(calls.assign(event="loads", chance=0.95)).status == status


def test_cargo_in_other_units_than_deadweight_is_a_warning():
    for factor, status in ((1, "pass"), (7, "warn")):
        moved = cargoes(CALLS.assign(discharge1=CALLS["discharge1"] * factor), ["discharge"])
        assert evaluate.cargo_fits(moved).status == status


def test_each_balancing_is_scored_against_none_overall_and_on_rare_calls():
    actual = np.r_[np.linspace(100, 200, 18), 2000, 3000]
    tested = results(0).assign(actual=actual, plain=actual - np.where(actual > 1000, 500, 10))
    tested = tested.assign(smogn=actual, lds=actual, smogn_lds=actual + 100, before_split=actual)
    scores = evaluate.balancing(tested, CALLS, Smogn(coefficient=3, threshold=1), seed=0)
    both = evaluate.where(scores, method="smogn_lds").set_index("metric")
    assert both["difference"]["mae"] == pytest.approx(100 - 59)
    # The two outliers are rare, and so is 200, where the whisker ends.
    assert both["difference"]["rare_mae"] == pytest.approx(100 - (10 + 500 + 500) / 3)
    assert both["rare_calls"]["mae"] == 3
