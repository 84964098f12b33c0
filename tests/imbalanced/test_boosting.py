import numpy as np
import pandas as pd
import psutil
import pytest
import xgboost

from tailwatch.errors import InputError
from tailwatch.imbalanced import LDS, BalancedRegressor, BoostedTrees, xgboost_candidates
from tests.imbalanced.tables import skewed


def sampled_trees(**settings):
    return BoostedTrees(n_estimators=30, subsample=0.8, colsample_bytree=0.6, **settings)


@pytest.mark.parametrize(("sign", "agrees"), [(1, True), (-1, False)])
def test_sample_weight_is_the_custom_objective_with_its_sign_corrected(sign, agrees):
    X, y = skewed()
    X, y = X[["size"]].to_numpy(), 1000 * y.to_numpy()
    weights = LDS().fit_weights(y)
    settings = {"max_depth": 3, "learning_rate": 0.1, "tree_method": "exact"}
    custom = xgboost.train(
        settings | {"base_score": np.average(y, weights=weights), "nthread": 1},
        xgboost.DMatrix(X, y),
        20,
        obj=lambda predicted, _: (sign * (predicted - y) * weights, weights),
    )
    model = BalancedRegressor(BoostedTrees(n_estimators=20, **settings), weighter=LDS()).fit(X, y)
    assert np.allclose(model.predict(X), custom.inplace_predict(X), rtol=1e-4) == agrees


def test_column_order_and_hostile_names_change_nothing():
    X, y = skewed()
    expected = sampled_trees().fit(X, y).predict(X)
    hostile = X.add_suffix(' <150Cr>, [₹] "लागत"')
    model = sampled_trees().fit(hostile.iloc[:, ::-1], y)
    assert model.predict(hostile).tolist() == expected.tolist()


def test_an_unseen_category_is_predicted_like_a_missing_one():
    X = pd.DataFrame({"kind": ["low", "high", None] * 20})
    model = BoostedTrees(learning_rate=0.5).fit(X, [1, 9, 5] * 20)
    coming = pd.DataFrame({"kind": pd.Categorical(["high", "new", None, "low"])})
    assert model.predict(coming) == pytest.approx([9, 5, 5, 1], abs=0.01)


def test_an_id_column_cannot_be_memorised():
    X, y = skewed()
    ids = pd.DataFrame({"id": X.index.astype(str)})
    assert np.ptp(BoostedTrees(n_estimators=20).fit(ids, y).predict(ids)) == 0


def test_a_target_in_tiny_units_is_learnt_as_well():
    X, y = skewed()
    unit = 2.0**-20
    usual = sampled_trees(gamma=0.5, reg_alpha=1).fit(X, y).predict(X)
    tiny = sampled_trees(gamma=0.5 * unit**2, reg_alpha=unit).fit(X, y * unit).predict(X)
    assert tiny / unit == pytest.approx(usual)


def test_a_favoured_column_is_in_every_tree():
    X, y = skewed()
    booster = sampled_trees(feature_weights={"size": 1e6}).fit(X, y).booster_
    position = sorted(X.columns).index("size")
    assert all(f"[f{position}<" in tree for tree in booster.get_dump())


def test_an_absent_column_is_named():
    X, y = skewed()
    with pytest.raises(InputError, match="column 'loss'"):
        sampled_trees().fit(X, y).predict(X.drop(columns="loss"))


def test_candidates_start_with_those_given_and_follow_their_distributions():
    first, *drawn = xgboost_candidates(1001, seed=0, always=[{"max_depth": 16}])
    draws = pd.DataFrame(drawn)
    means = {
        "max_depth": 20,
        "subsample": 2.5 / 3.5,
        "colsample_bytree": 2.5 / 3.5,
        "reg_lambda": 3,
        "min_child_weight": 1 + 2 * 0.6 / 0.4,
        "gamma": 10 * 2 / 5,
    }
    assert (first, len(drawn)) == ({"max_depth": 16}, 1000)
    assert draws[list(means)].mean().to_dict() == pytest.approx(means, rel=0.1)
    assert np.log(draws["learning_rate"]).mean() == pytest.approx(np.log(5e-5) / 2, rel=0.05)


def test_an_extra_column_is_refused_in_a_frame_and_in_an_array():
    X, y = skewed()
    with pytest.raises(InputError, match="without the column 'more'"):
        sampled_trees().fit(X, y).predict(X.assign(more=1))
    with pytest.raises(InputError, match=r"3 features.*expecting 2"):
        sampled_trees().fit(np.ones((300, 2)), y).predict(np.ones((300, 3)))


@pytest.mark.parametrize(
    "alter",
    [lambda X: X.astype(object).where(X.notna(), None), lambda X: X + 1e12],
    ids=["objects", "far from zero"],
)
def test_numbers_are_learnt_however_they_are_held(alter):
    X, y = skewed()
    X = (1000 * X[["size"]]).round().mask(np.c_[X.index < 5])
    expected = sampled_trees().fit(X, y).predict(X)
    assert sampled_trees().fit(alter(X), y).predict(alter(X)) == pytest.approx(expected, abs=1e-6)


def test_a_target_far_from_zero_keeps_its_detail():
    X, y = skewed()
    expected = sampled_trees().fit(X, y).predict(X)
    assert sampled_trees().fit(X, y + 1e9).predict(X) - 1e9 == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "kind",
    [
        "M8[ns]",
        "M8[s]",
        "datetime64[ns, Asia/Kolkata]",
        "timestamp[ns][pyarrow]",
        "date32[pyarrow]",
    ],
)
def test_dates_are_learnt_in_order_however_they_are_held(kind):
    days = pd.Series(pd.date_range("2024-01-01", periods=40)).mask(np.arange(40) < 10)
    X = (days.dt.tz_localize("UTC") if "Asia" in kind else days).astype(kind).to_frame("day")
    y = np.repeat([5, 1, 1, 9], 10)
    assert BoostedTrees(learning_rate=0.5).fit(X, y).predict(X) == pytest.approx(y, abs=0.01)


def test_a_model_of_a_wide_table_does_not_keep_its_histograms():
    # Each fit builds some 60 histograms of 300 columns by 256 bins by 16 bytes: 70 MB.
    X, process = np.random.default_rng(0).normal(size=(2000, 300)), psutil.Process()
    before = process.memory_info().rss
    models = [BoostedTrees(n_estimators=1, max_depth=7).fit(X, X[:, 0]) for _ in range(5)]
    assert (process.memory_info().rss - before) / len(models) < 35e6
