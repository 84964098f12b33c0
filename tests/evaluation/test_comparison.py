import numpy as np
import pytest

from tailwatch.evaluation.comparison import Comparison, Estimate, resampled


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
    differences = iter([0, low, high])

    def figures(_):
        difference = next(differences)
        return [[difference, 0], [-difference, 0]]

    names = ["gain", "loss"], ["ours", "rule"]
    paired = Comparison(figures, range(3), *names, seed=0, higher_is_better=["gain"], draws=2)
    assert [paired.verdict(metric, "ours", "rule") for metric in paired.metrics] == [verdict] * 2
