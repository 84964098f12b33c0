import numpy as np
import pytest

from tailwatch.imbalanced.blend import Members, best_blend


def test_the_forests_draws_follow_the_distribution_at_each_row():
    rng = np.random.default_rng(0)
    X, new = rng.random((1000, 4)), rng.random((200, 4))
    y = np.where(X[:, 0] > 0.5, rng.normal(10, 2, 1000), 0)
    parts, draws = Members(X, y, None, seed=0, effort=2).grow(64).predict(new)
    assert parts[new[:, 0] > 0.6].mean().tolist() == pytest.approx([10, 10, 10], abs=0.5)
    quartiles = np.quantile(draws[new[:, 0] > 0.6], [0.25, 0.75])
    assert quartiles == pytest.approx([10 - 0.674 * 2, 10 + 0.674 * 2], abs=0.3)
    assert np.mean(draws[new[:, 0] < 0.4] == 0) > 0.95  # a half, for a forest with no skill


def test_the_kernel_ridge_follows_a_curve_and_does_not_extrapolate():
    x = np.linspace(-2, 2, 200)[:, None]
    parts, _ = Members(x, x[:, 0] ** 2, None, seed=0).grow(4).predict(np.c_[[-1, 0, 1.5, 50]])
    assert parts["ridge"].tolist() == pytest.approx([1, 0, 2.25, 4], abs=0.05)


def test_going_back_to_fewer_rounds_predicts_as_if_boosting_had_stopped_there():
    X = np.random.default_rng(0).random((300, 2))
    stopped, returned = (Members(X, X[:, 0], None, seed=0) for _ in range(2))
    early, late = stopped.grow(4).boosted(X), returned.grow(32).boosted(X)
    assert np.abs(late - X[:, 0]).mean() < np.abs(early - X[:, 0]).mean() / 2
    assert returned.grow(4).boosted(X).tolist() == early.tolist()


def test_the_blend_weighs_independent_errors_by_their_precision():
    errors = np.random.default_rng(0).normal(size=(20_000, 3)) * [1, 2, 100]
    precision = 1 / (np.array([1, 4, 10_000]) + 0.05)  # the penalty adds 0.05 to each variance
    shares = best_blend(errors, np.zeros(20_000))
    assert shares == pytest.approx(precision / precision.sum(), abs=0.01)
