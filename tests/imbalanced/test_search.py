from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tailwatch import parallel
from tailwatch.errors import InputError
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BalancedRegressor,
    BalancedSearchCV,
    BoostedTrees,
    TradeOffSearchCV,
    Treatment,
    four_treatments,
    graded_treatments,
    nested_search,
    xgboost_candidates,
)
from tests.imbalanced.tables import skewed

ALPHAS = {"alpha": [1000, 0.1, 30]}


def balanced(estimator, candidates, **settings):
    treatments = four_treatments(SMOGN(random_state=0), LDS())
    return BalancedSearchCV(estimator, candidates, treatments=treatments, **settings)


def trade_off(estimator, candidates, **settings):
    treatments = graded_treatments(SMOGN(random_state=0), LDS())
    return TradeOffSearchCV(estimator, candidates, treatments=treatments, **settings)


either_search = pytest.mark.parametrize("searcher", [balanced, trade_off])


@pytest.fixture
def numeric():
    X, y = skewed()
    return X[["loss", "size"]].astype(float), y


@pytest.fixture
def resampled(monkeypatch):
    """The row labels of every table that reaches SMOGN, in order."""
    seen, original = [], SMOGN.fit_resample

    def recording(self, X, y):
        seen.append(set(X.index))
        return original(self, X, y)

    monkeypatch.setattr(SMOGN, "fit_resample", recording)
    return seen


def test_the_nested_search_equals_scikit_learns_own(numeric):
    X, y = numeric
    folds = KFold(4, shuffle=True, random_state=0)
    smogn, lds = SMOGN(random_state=0), LDS()
    theirs = GridSearchCV(
        BalancedRegressor(Ridge(), resampler=smogn, weighter=lds),
        {"estimator__alpha": ALPHAS["alpha"]},
        scoring="neg_median_absolute_error",
        cv=folds,
    )
    ours = BalancedSearchCV(Ridge(), ALPHAS, treatments={"both": Treatment(smogn, lds)})
    expected = cross_val_predict(theirs, X, y, cv=folds)
    assert nested_search(ours, X, y).predictions["both"].to_numpy() == pytest.approx(expected)
    losses = -theirs.fit(X, y).cv_results_["mean_test_score"]
    assert ours.fit(X, y).cv_results_["loss"].to_numpy() == pytest.approx(losses)
    assert ours.predict(X) == pytest.approx(theirs.predict(X))


def test_no_test_row_reaches_a_resampler_and_each_training_set_reaches_it_once(numeric, resampled):
    X, y = numeric
    folds = nested_search(balanced(Ridge(), ALPHAS), X, y).predictions["fold"]
    assert len(resampled) == 20
    for fold in range(4):
        *inner, refit = resampled[5 * fold : 5 * fold + 5]
        assert refit == set(folds.index[folds != fold])
        assert all(part < refit for part in inner)
        assert sorted(row for part in inner for row in refit - part) == sorted(refit)


@either_search
def test_test_targets_change_no_prediction_or_choice(searcher, numeric):
    X, y = numeric
    search, split = searcher(Ridge(), ALPHAS), [(range(225), range(225, 300))]
    before = nested_search(search, X, y, cv=split)
    after = nested_search(search, X, y.where(y.index < 225, 1e6 * y), cv=split)
    assert before.predictions.index.tolist() == list(range(225, 300))
    assert_frame_equal(*(r.predictions.drop(columns="actual") for r in (before, after)))
    assert_frame_equal(before.choices, after.choices)


def test_a_group_is_never_split_in_outer_or_inner_folds(numeric, resampled):
    X, y = numeric
    nested_search(balanced(Ridge(), [{}]), X, y, groups=X.index // 10)
    assert {n for rows in resampled for n in pd.Series([r // 10 for r in rows]).value_counts()} == {
        10
    }


def test_a_split_that_tests_on_training_rows_is_refused(numeric):
    with pytest.raises(InputError, match="same row"):
        nested_search(BalancedSearchCV(Ridge()), *numeric, cv=[(range(200), range(199, 300))])


@either_search
def test_recommended_is_the_treatment_chosen_in_its_fold(searcher, numeric):
    result = nested_search(searcher(Ridge(), [{}]), *numeric)
    winners = result.choices[result.choices["recommended"]].groupby("fold")["treatment"].unique()
    for fold, rows in result.predictions.groupby("fold"):
        assert rows["recommended"].equals(rows[winners[fold].item()])


@either_search
def test_workers_and_column_order_change_no_result(searcher):
    X, y = skewed()
    search = searcher(BoostedTrees(n_estimators=5), xgboost_candidates(2, seed=0), cv=2)
    with parallel.configure(1):
        alone = nested_search(search, X, y, cv=2)
    with parallel.configure(3):
        together = nested_search(search, X.iloc[:, ::-1], y, cv=2)
    assert_frame_equal(alone.predictions, together.predictions, check_exact=True)


@either_search
def test_it_clones_and_takes_a_pipeline_and_arrays(searcher, numeric):
    X, y = numeric
    search = searcher(make_pipeline(StandardScaler(), Ridge()), [{"ridge__alpha": 2}])
    from_arrays = clone(search).fit(X.to_numpy(), y.to_numpy()).predict_each(X.to_numpy())
    assert_frame_equal(from_arrays, search.fit(X, y).predict_each(X))
    assert from_arrays["lds"].max() > from_arrays["plain"].max()


@either_search
@pytest.mark.parametrize("y", [np.linspace(0, 1, 300), np.r_[np.zeros(298), 5, 9]])
def test_a_fold_with_nothing_to_balance_does_not_crash(searcher, numeric, y):
    predictions = nested_search(searcher(Ridge(), [{}]), numeric[0], y).predictions
    assert np.isfinite(predictions).all(axis=None)


def test_weights_are_worked_out_from_the_resampled_labels(numeric):
    model = BalancedRegressor(DummyRegressor(), resampler=SMOGN(random_state=0), weighter=LDS())
    _, labels = SMOGN(random_state=0).fit_resample(*numeric)
    expected = np.average(labels, weights=LDS().fit_weights(labels))
    assert model.fit(*numeric).predict(numeric[0])[0] == pytest.approx(expected)


def test_a_plain_k_fold_keeps_groups_whole_and_a_split_that_cuts_one_is_refused(numeric):
    groups = np.arange(300) % 20
    search = BalancedSearchCV(Ridge())
    folds = nested_search(search, *numeric, cv=KFold(3), groups=groups).predictions["fold"]
    assert folds.groupby(groups).nunique().max() == 1
    with pytest.raises(InputError, match="same row or group"):
        nested_search(search, *numeric, cv=[(range(200), range(200, 300))], groups=groups)


def test_pruning_drops_hopeless_candidates_and_changes_no_choice(numeric):
    constants = {"constant": [*np.linspace(0, 3, 13), 50]}
    whole, pruned = (
        balanced(DummyRegressor(strategy="constant"), constants, prune=prune).fit(*numeric)
        for prune in (False, True)
    )
    assert_frame_equal(pruned.choices_, whole.choices_)
    finished = pruned.cv_results_.dropna()
    assert_frame_equal(finished, whole.cv_results_.loc[finished.index])
    assert 13 not in set(finished["candidate"])


def test_pruning_keeps_a_winner_that_loses_the_first_folds():
    # The first two rows favour 10, and the other ten favour 0.
    y, search = np.r_[10, 6, np.zeros(10)], partial(BalancedSearchCV, cv=KFold(12), prune=True)
    pruned = search(DummyRegressor(strategy="constant"), {"constant": [10, 0]}).fit(y[:, None], y)
    assert pruned.best_params_ == {"constant": 0}


def test_trees_that_learn_too_slowly_to_win_are_never_grown(numeric, monkeypatch):
    features, target = numeric
    rates = {"learning_rate": [1e-4, 0.004, 0.02, 0.3]}
    whole = balanced(BoostedTrees(n_estimators=20), rates).fit(features, target)
    grown, fit = set(), BoostedTrees.fit

    def watched(model, X, y, sample_weight=None):
        grown.add(model.learning_rate)
        predicted = fit(model, X, y, sample_weight).predict(features)
        low, high = model.prediction_bounds(np.asarray(y), sample_weight)
        assert low <= predicted.min() <= predicted.max() <= high
        return model

    monkeypatch.setattr(BoostedTrees, "fit", watched)
    plain = clone(whole).set_params(prune=True, treatments={"plain": Treatment()})
    assert plain.fit(features, target).best_params_ == whole.choices_["params"]["plain"]
    assert 1e-4 not in grown
    monkeypatch.undo()
    pruned = clone(whole).set_params(prune=True).fit(features, target)
    assert_frame_equal(pruned.choices_, whole.choices_)


@pytest.mark.filterwarnings("error")
def test_searches_on_nothing_rare_are_silent_side_by_side(numeric):
    search, y = balanced(Ridge(), [{}], cv=2), np.linspace(0, 1, 300)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda _: clone(search).fit(numeric[0], y).best_treatment_, range(4))
    assert len(set(found)) == 1
