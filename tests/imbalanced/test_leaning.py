import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, Ridge

from tailwatch.evaluation.regression import rmse
from tailwatch.imbalanced import ForwardFolds, LeaningRegressor, Rarity, leaning
from tailwatch.imbalanced.tradeoff import Errors


@given(st.integers(0, 1000), st.floats(1, 2))
def test_no_constant_at_the_same_cost_beats_the_best_shift(seed, extra):
    misses = np.random.default_rng(seed).lognormal(size=50) - 1
    rare, cost = misses > np.quantile(misses, 0.9), extra * np.mean(misses**2)
    errors = (misses - np.linspace(-10, 10, 20_001)[:, None]) ** 2
    searched = errors[errors.mean(axis=1) <= cost][:, rare].mean(axis=1).min()
    means = (np.mean(some**power) for some in (misses, misses[rare]) for power in (1, 2))
    assert Errors(*means).best_shift(cost)[1] == pytest.approx(searched, rel=0.01)


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60).filter(lambda t: len(set(t)) > 1))
def test_forward_folds_learn_from_every_earlier_row_and_no_other(times):
    times = np.array(times)
    folds = list(ForwardFolds(4).split(times, groups=times))
    for train, test in folds:
        assert len(train)
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == np.flatnonzero(times >= times[tested].min()).tolist()


def risky(rows, seed):
    """Three in ten of the rows with x over 0.8 get a jump of 10."""
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    jump = 10 * ((x > 0.8) & (rng.random(rows) < 0.3))
    return x[:, None], x + rng.normal(0, 0.5, rows) + jump


def test_only_rows_that_can_be_rare_are_moved_and_at_the_cost_allowed():
    model = LeaningRegressor(Ridge(), max_stretch=0).fit(*risky(2000, 0))
    X, y = risky(5000, 1)
    rows = model.predict_each(X)
    moved = rows["prediction"] - rows["expected"]
    assert moved[X[:, 0] < 0.6].abs().mean() < 0.05
    assert moved[X[:, 0] > 0.85].mean() > 0.5
    misses = y - rows["expected"]
    cost = np.mean((y - rows["prediction"]) ** 2)
    shift = misses.mean() + np.sqrt(cost - misses.var(ddof=0))  # the constant of the same cost
    assert cost**0.5 < 1.06 * rmse(y, rows["boosted"])
    assert rmse(y, rows["prediction"], y > 5) < 0.9 * rmse(y, rows["expected"] + shift, y > 5)


def test_rare_rows_of_a_few_groups_are_too_few_to_lean_on():
    X, y = risky(1000, 0)
    model = LeaningRegressor(Ridge(), cv=2)
    assert model.fit(X, y).gain_.helps
    rows = model.fit(X, y, units=np.arange(1000) % 10).predict_each(X)
    assert (model.gain_.rare_units, model.gain_.helps) == (10, False)
    assert rows["prediction"].equals(rows["expected"])


def test_a_shock_that_a_group_shares_is_not_taken_for_a_gain():
    rng, groups = np.random.default_rng(0), np.arange(240).repeat(40)
    x = rng.random(240)
    y = 30 * x + (rng.random(240) < 0.12) * rng.uniform(50, 60, 240)
    gain = LeaningRegressor(Ridge(), cv=2).fit(x[groups, None], y[groups], groups).gain_
    assert (gain.skilful, gain.rare_units >= 20, gain.helps) == (True, True, False)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1, 1e7)])
def test_the_targets_unit_and_origin_change_nothing(scale, offset):
    X, y = risky(300, 0)
    y = y + 100
    usual, other = (LeaningRegressor(Ridge()).fit(X, t).predict(X) for t in (y, y * scale + offset))
    assert np.abs((other - offset) / scale - usual).mean() < 0.1


def test_predictions_that_are_shrunk_towards_the_middle_get_stretched_back(monkeypatch):
    monkeypatch.setattr(leaning, "best_blend", lambda *_: [0, 0, 0, 1])
    monkeypatch.setattr(leaning, "LEANS", np.zeros(1))
    x = np.linspace(-1, 1, 401)[:, None]
    shrinking, rarity = Ridge(alpha=0.25 * (x**2).sum()), Rarity([(-1, 1), (0, 0), (1, 1)])
    model = LeaningRegressor(shrinking, rarity=rarity, max_stretch=0.2, tolerance=100).fit(
        x, x[:, 0]
    )
    assert model.stretch_ == 0.2
    assert model.predict_each([[0.25]])["leaned"][0] == pytest.approx(0.25 * 0.8 * 1.2)


def test_an_estimator_that_fits_best_gets_the_largest_share():
    X = np.random.default_rng(0).lognormal(size=(200, 3))
    assert LeaningRegressor(LinearRegression()).fit(X, X.sum(axis=1)).shares_["estimator"] > 0.9


def test_a_target_that_is_mostly_zero_gets_no_negative_value():
    X, y = risky(300, 0)
    rows = LeaningRegressor(Ridge(), cv=2).fit(X, np.where(y > 5, y, 0)).predict_each(X)
    assert rows["estimator"].min() < 0
    assert rows[["prediction", "expected", "low"]].min(axis=None) == 0
