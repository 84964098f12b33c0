import numpy as np
import pytest

from tailwatch.imbalanced.leaning import Members, best_blend


def grown(X, y, rounds, effort=1):
    members = Members(X, y, None, seed=0, effort=effort)
    members.grow(rounds)
    return members


def test_the_forests_draws_follow_the_distribution_at_each_row():
    rng = np.random.default_rng(0)
    X, new = rng.random((1000, 4)), rng.random((200, 4))
    y = np.where(X[:, 0] > 0.5, rng.normal(10, 2, 1000), 0)
    parts, draws = grown(X, y, 64, effort=2).predict(new)
    assert parts[new[:, 0] > 0.6].mean().tolist() == pytest.approx([10, 10, 10], abs=0.5)
    quartiles = np.quantile(draws[new[:, 0] > 0.6], [0.25, 0.75])
    assert quartiles == pytest.approx([10 - 0.674 * 2, 10 + 0.674 * 2], abs=0.3)
    assert np.mean(draws[new[:, 0] < 0.4] == 0) > 0.95  # a half, for a forest with no skill


def test_the_kernel_ridge_follows_a_curve_and_does_not_extrapolate():
    x = np.linspace(-2, 2, 200)[:, None]
    parts, _ = grown(x, x[:, 0] ** 2, 4).predict(np.c_[[-1, 0, 1.5, 50]])
    assert parts["ridge"].tolist() == pytest.approx([1, 0, 2.25, 4], abs=0.05)


def test_growing_reports_the_watched_error_and_earlier_rounds_can_still_predict():
    X, new = np.random.default_rng(0).random((2, 300, 2))
    members = Members(X, 50 * X[:, 0], None, seed=0)
    members.watch(new, 50 * new[:, 0])
    errors = {rounds: members.grow(rounds) for rounds in (4, 32)}
    assert errors[32] < errors[4] / 4
    for rounds, error in errors.items():
        boosted = members.predict(new, rounds)[0]["boosted"]
        assert np.mean((boosted - 50 * new[:, 0]) ** 2) == pytest.approx(error, rel=1e-4)


def test_the_blend_weighs_independent_errors_by_their_precision():
    errors = np.random.default_rng(0).normal(size=(20_000, 3)) * [1, 2, 100]
    precision = 1 / (np.array([1, 4, 10_000]) + 0.05)  # the penalty adds 0.05 to each variance
    shares = best_blend(errors, np.zeros(20_000))
    assert shares == pytest.approx(precision / precision.sum(), abs=0.01)
