import numpy as np
import pytest

from tailwatch.evaluation.comparison import Estimate, resampled


def test_interval_of_a_mean_matches_the_normal_formula():
    values = np.random.default_rng(1).normal(size=400)
    (means,) = resampled(lambda w: np.average(values, weights=w), range(400), seed=0, draws=2000)
    mean = Estimate.of(means)
    assert mean.value == pytest.approx(values.mean())
    assert mean.high - mean.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.08)


def test_groups_are_resampled_whole():
    for weights in resampled(lambda weights: weights, ["b", "a", "b", "c"], seed=0, draws=20).T:
        assert weights[0] == weights[2]
        assert weights[[0, 1, 3]].sum() == 3


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.1, 2, "better"), (-2, -0.1, "worse"), (-1, 1, "unclear"), (np.nan, np.nan, "unclear")],
)
def test_a_verdict_needs_an_interval_that_excludes_zero(low, high, verdict):
    assert Estimate(0, low, high).verdict(higher_is_better=True) == verdict
    assert Estimate(0, -high, -low).verdict(higher_is_better=False) == verdict
