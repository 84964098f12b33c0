import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from tailwatch.evaluation.regression import compare, mae, median_error, on_rows, rmse, sera

ACTUAL, PREDICTED = [10, 20, 30, 40], [11, 17, 30, 48]


def test_metrics_on_misses_of_1_3_0_and_8():
    assert mae(ACTUAL, PREDICTED) == 3
    assert median_error(ACTUAL, PREDICTED) == 2
    assert rmse(ACTUAL, PREDICTED) == pytest.approx((74 / 4) ** 0.5)
    assert on_rows(mae, [False, True, False, True])(ACTUAL, PREDICTED, [5, 1, 5, 4]) == 7


def test_sera_is_the_area_under_squared_error_by_relevance_cut_off():
    relevance, squared = np.array([0.2, 0.9, 1, 0.35]), np.array([1, 9, 0, 64])
    cuts = np.linspace(0, 1, 10_001)
    area = np.trapezoid([squared[relevance >= cut].sum() for cut in cuts], cuts)
    assert sera(relevance)(ACTUAL, PREDICTED) == pytest.approx(area, rel=1e-3)


@given(st.lists(st.tuples(st.integers(-99, 99), st.integers(0, 4)), min_size=1))
def test_a_weight_counts_as_that_many_copies(rows):
    misses, copies = np.array([*rows, (7, 1)]).T
    repeated = np.abs(np.repeat(misses, copies))
    assert mae(misses, 0, copies) == pytest.approx(repeated.mean())
    assert median_error(misses, 0, copies) == np.median(repeated)
    assert rmse(misses, 0, copies) == pytest.approx(np.sqrt((repeated**2).mean()))


def test_fractional_weights_give_what_scikit_learn_gives():
    actual, predicted, weights = np.random.default_rng(0).lognormal(size=(3, 50))
    for ours, theirs in ((mae, mean_absolute_error), (rmse, root_mean_squared_error)):
        expected = theirs(actual, predicted, sample_weight=weights)
        assert ours(actual, predicted, weights) == pytest.approx(expected)


@pytest.mark.parametrize("metric", [mae, median_error, rmse])
def test_a_metric_on_no_rows_is_undefined(metric):
    assert np.isnan(on_rows(metric, [False] * 4)(ACTUAL, PREDICTED))


def test_the_comparison_is_paired():
    misses = np.random.default_rng(0).exponential(10, 50)
    predictions = pd.DataFrame({"closer": 0.99 * misses, "base": misses, "further": misses + 0.1})
    table = compare(np.zeros(50), predictions, {"mae": mae}, baseline="base", seed=0)
    closer, base, further = table.itertuples()
    assert table["verdict"].tolist() == ["better", "unclear", "worse"]
    assert base.low < closer.value < further.value < base.high
    assert (closer.ratio_low, closer.ratio_high) == pytest.approx((0.99, 0.99))
    assert (further.difference_low, further.difference_high) == pytest.approx((0.1, 0.1))


def test_copies_within_a_group_add_no_certainty():
    misses = pd.DataFrame({"base": np.arange(20.0)})
    once = compare(np.zeros(20), misses, {"mae": mae}, baseline="base", seed=0)
    copies = misses.loc[misses.index.repeat(5)]
    grouped = compare(
        np.zeros(100), copies, {"mae": mae}, baseline="base", seed=0, groups=copies.index
    )
    pd.testing.assert_frame_equal(grouped, once)
