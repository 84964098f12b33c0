import time
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.pipeline import make_pipeline
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV

from tailwatch.errors import InputError
from tailwatch.imbalanced import SMOGN, UnchangedWarning, smogn_bins
from tests.imbalanced.tables import skewed

FROM_50 = [(10, 0), (50, 1)]


def with_rare_rows(features, targets, common=2000, **settings):
    """The synthetic rows made from these rare ones, and their seeds among them."""
    rare = pd.DataFrame(features)
    X = pd.concat([rare, rare.iloc[[0] * common]])
    sampler = SMOGN(relevance=FROM_50, random_state=0, **settings)
    X_new, y_new = sampler.fit_resample(X, np.r_[targets, np.zeros(common)])
    new = sampler.synthetic_
    return X_new[new], y_new[new], sampler.sample_indices_[new]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [40, 40, 40]),
        ({"sampling": 0.5}, [22, 70, 28]),
        ({"under_sample": False}, [40, 100, 40]),
    ],
)
def test_each_run_moves_towards_an_equal_share(settings, expected):
    y = np.r_[np.linspace(-60, -50, 4), np.linspace(-1, 1, 100), np.linspace(50, 60, 16)]
    sampler = SMOGN(relevance=[(-50, 1), (0, 0), (50, 1)], random_state=0, **settings)
    _, y_new = sampler.fit_resample(y[:, None], y)
    assert np.histogram(y_new, [-60, -2, 2, 60])[0].tolist() == expected
    assert set(y[abs(y) > 2]) <= set(y_new)


def test_near_neighbours_are_interpolated_and_the_target_follows():
    x = np.array([0.0, 1, 10, 11, 20, 21])
    X_new, y_new, seeds = with_rare_rows({"x": x}, 50 + x**2, k_neighbors=1)
    left = x[seeds // 2 * 2]
    assert ((left <= X_new["x"]) & (X_new["x"] <= left + 1)).all()
    assert y_new == pytest.approx(np.interp(X_new["x"], x, 50 + x**2))
    assert (X_new["x"] - left).std() == pytest.approx(12**-0.5, rel=0.1)


def test_a_category_from_one_parent_draws_the_target_to_that_parent():
    far_apart = {f"x{n}": [0, 0, 1, 1, 1, 1] for n in range(9)}
    features = far_apart | {"kind": list("abcccc")}
    X_new, y_new, seeds = with_rare_rows(features, [50, 60, 70, 70, 70, 70], k_neighbors=1)
    pair = seeds < 2
    assert set(zip(X_new["kind"][pair], y_new[pair], strict=True)) == {("a", 50), ("b", 60)}


def test_far_neighbours_get_noise_and_categories_by_frequency():
    # Every row is a corner of its own, so that no neighbour is within half the median distance.
    x = np.arange(8.0)
    features = pd.DataFrame(np.eye(8)).assign(x=x, kind=list("aaaaaabb"))
    X_new, y_new, seeds = with_rare_rows(features, 50 + 2 * x, perturbation=0.05)
    inner = (seeds > 0) & (seeds < 7)
    assert (X_new["x"] - x[seeds])[inner].std() == pytest.approx(0.05 * x.std(), rel=0.1)
    assert (y_new - 50 - 2 * x[seeds])[inner].std() == pytest.approx(0.1 * x.std(), rel=0.1)
    assert (X_new["kind"][seeds >= 6] == "a").mean() == pytest.approx(0.75, abs=0.08)


@given(st.integers(0, 1000), st.floats(0, 1))
def test_rare_targets_of_at_most_100_give_none_above_100(seed, perturbation):
    rng = np.random.default_rng(seed)
    features = {"x": rng.random(12), "kind": rng.choice(["a", "b"], 12)}
    targets = np.r_[100, 100, rng.uniform(90, 100, 10)]
    _, y_new, _ = with_rare_rows(features, targets, 200, perturbation=perturbation)
    assert 90 <= y_new.min() <= y_new.max() <= 100


@pytest.mark.parametrize(
    "index", [np.random.default_rng(0).permutation(300), range(1000, 1300), ["same"] * 300]
)
def test_the_index_changes_nothing(index):
    X, y = skewed()
    expected = SMOGN(random_state=0).fit_resample(X, y)
    X_new, y_new = SMOGN(random_state=0).fit_resample(X.set_axis(index), y.set_axis(index))
    assert_frame_equal(X_new, expected[0])
    assert_series_equal(y_new, expected[1])


def test_column_order_changes_nothing():
    X, y = skewed()
    X_new, _ = SMOGN(random_state=0).fit_resample(X.iloc[:, ::-1], y)
    assert_frame_equal(X_new.iloc[:, ::-1], SMOGN(random_state=0).fit_resample(X, y)[0])


def test_columns_keep_their_types_and_kinds_of_value():
    X, y = skewed()
    X_new, y_new = SMOGN(perturbation=1, random_state=0).fit_resample(X, (10 * y).astype(int))
    assert_series_equal(X_new.dtypes, X.dtypes)
    assert (y_new.name, y_new.dtype) == ("y", int)
    for name in X.columns.drop(["size", "loss"]):
        assert set(X_new[name]) <= set(X[name])


def test_codes_named_as_categorical_are_not_interpolated():
    features = {"code": [10, 90] * 6, "x": np.arange(12.0)}
    X_new, *_ = with_rare_rows(features, np.arange(50, 62), categorical_features=["code"])
    assert set(X_new["code"]) == {10, 90}


def test_negative_features_are_not_clipped():
    X, y = skewed()
    sampler = SMOGN(random_state=0)
    losses = sampler.fit_resample(X, y)[0]["loss"][sampler.synthetic_]
    assert losses.max() < -80
    assert losses.is_unique


def test_duplicate_rare_rows_and_a_constant_column_stay_as_they_are():
    X_new, y_new, _ = with_rare_rows({"x": [2.5] * 5, "constant": 0.1}, [70] * 5)
    assert X_new.drop_duplicates().to_numpy().tolist() == [[2.5, 0.1]]
    assert set(y_new) == {70}


def test_missing_features_bring_no_new_gaps():
    X, y = skewed()
    X = X.drop(columns=["count", "flag"])
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.2)
    sampler = SMOGN(random_state=0)
    X_new, _ = sampler.fit_resample(X, y)
    new = sampler.synthetic_
    assert new.sum() > 50
    assert X_new[new].notna().all(axis=None)
    kept = X.iloc[sampler.sample_indices_[~new]].reset_index(drop=True)
    assert X_new[~new].isna().equals(kept.isna())


def test_a_column_that_no_rare_row_has_is_not_invented():
    blank = {"number": np.nan, "whole": pd.array([None] * 4, "Int64"), "text": None}
    X_new, y_new, _ = with_rare_rows({"x": [1.0, 2, 3, 4]} | blank, [50, 60, 70, 80])
    assert X_new.isna().mean().tolist() == [0, 1, 1, 1]
    assert np.isfinite(y_new).all()


@pytest.mark.parametrize(
    ("y", "settings", "reason"),
    [
        (np.linspace(0, 1, 300), {}, "no target is rare"),
        (np.ones(300), {}, "no target is rare"),
        (np.r_[np.linspace(0, 1, 299), 50], {"threshold": 1, "relevance": FROM_50}, "no other"),
        (np.arange(300.0), {"relevance": FROM_50}, "already have their share"),
        (np.arange(50.0, 350), {"relevance": FROM_50}, "every target is rare"),
    ],
)
def test_nothing_to_balance_returns_the_data_with_the_reason(y, settings, reason):
    X, _ = skewed()
    sampler = SMOGN(**settings)
    with pytest.warns(UnchangedWarning, match=reason):
        X_new, y_new = sampler.fit_resample(X, y)
    assert_frame_equal(X_new, X)
    assert y_new.tolist() == y.tolist()
    assert reason in sampler.reason_


def test_nine_zeros_in_ten_are_balanced_against_the_rest():
    X, y = skewed()
    _, y_new = SMOGN(random_state=0).fit_resample(X, y.where(y.index < 30, 0))
    assert ((y_new == 0).sum(), (y_new > 0).sum()) == (150, 150)


def test_without_under_sampling_every_original_row_is_kept():
    X, y = skewed()
    X_new, y_new = SMOGN(under_sample=False, random_state=0).fit_resample(X, y)
    assert len(X_new) > len(X)
    assert_frame_equal(X_new[: len(X)], X)
    assert_series_equal(y_new[: len(X)], y)


def test_the_seed_alone_decides_the_output_and_the_input_is_untouched():
    X, y = skewed()
    first, again, other = (SMOGN(random_state=seed).fit_resample(X, y)[0] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert_frame_equal(X, skewed()[0])


def test_28000_rows_by_59_columns_take_seconds_and_no_square_matrix():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(28_000, 59)), np.r_[np.zeros(20_000), rng.uniform(50, 99, 8000)]
    tracemalloc.start()
    start = time.thread_time()
    _, y_new = SMOGN(relevance=FROM_50, random_state=0).fit_resample(X, y)
    seconds, peak = time.thread_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (y_new >= 50).sum() == 14_000
    assert seconds < 10
    assert peak < 8000**2 * 8 / 4


def test_arrays_give_arrays_with_the_same_rows_as_a_frame():
    X, y = skewed()
    mixed = X[["size", "text"]]
    X_new, y_new = SMOGN(random_state=0).fit_resample(mixed.to_numpy(), y.tolist())
    expected = SMOGN(random_state=0).fit_resample(mixed, y.to_frame())
    assert X_new.tolist() == expected[0].to_numpy().tolist()
    assert y_new.tolist() == expected[1]["y"].tolist()


def test_it_resamples_for_fitting_only_in_an_imbalanced_learn_pipeline():
    X, y = skewed()
    pipeline = make_pipeline(SMOGN(random_state=0), DummyRegressor())
    predicted = clone(pipeline).fit(X, y).predict(X)
    assert predicted == pytest.approx([SMOGN(random_state=0).fit_resample(X, y)[1].mean()] * len(X))
    assert make_pipeline(SMOGN(random_state=0)).fit(X, y)[-1].synthetic_.any()
    search = GridSearchCV(pipeline, {"smogn__sampling": ["balance", 0.1]}, cv=2).fit(X, y)
    assert search.best_params_ == {"smogn__sampling": 0.1}


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [2]], ["a", "b"], "must hold numbers"),
        ([[1], [2]], [1, np.nan], "missing or infinite in 1 rows"),
        ([[1], [2]], [1], "2 rows but the target 1"),
        ([1, 2], [1, 2], "rows by columns"),
        (pd.DataFrame({"ratio": [1, np.inf]}), [1, 2], "'ratio' holds infinity"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], "Two columns are named 'a'"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(InputError, match=message):
        SMOGN().fit_resample(X, y)


def test_a_bad_setting_is_named():
    with pytest.raises(ValueError, match="'k_neighbors' parameter"):
        SMOGN(k_neighbors=0).fit_resample(*skewed())


def test_retyped_headers_change_no_row():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(200, 3)), columns=["NO3", "mxPH", "m_z"])
    target = np.exp(features["NO3"])
    retyped = features.set_axis(["no3", "Mx Ph", "M Z"], axis="columns")
    first, second = (SMOGN(random_state=0).fit_resample(X, target)[0] for X in (features, retyped))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("kind", [bool, "uint8", float])
@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
def test_dummies_stay_a_set_that_the_table_holds(kind, drop_first, scaled):
    X, y = skewed()
    dummies = pd.get_dummies(X["text"], dtype=kind, drop_first=drop_first)
    dummies = (dummies - dummies.mean()) / dummies.std() if scaled else dummies
    X_new, _ = SMOGN(random_state=0).fit_resample(dummies.join(X[["size", "loss"]]), y)
    assert len(X_new[dummies.columns].drop_duplicates()) == 3


def test_numbers_held_as_objects_are_interpolated_and_stay_objects():
    X, y = skewed()
    X = X[["size", "nullable"]]
    X_new, _ = SMOGN(random_state=0).fit_resample(X.astype(object), y)
    assert_frame_equal(X_new, SMOGN(random_state=0).fit_resample(X, y)[0].astype(object))


def test_whole_numbers_are_counted_in_bins_of_their_own():
    bins = smogn_bins([1, 1, 1, 3], [1, 3, 3, 3])
    assert bins.to_dict() == {"before": {1: 3, 2: 0, 3: 1}, "after": {1: 1, 2: 0, 3: 3}}
