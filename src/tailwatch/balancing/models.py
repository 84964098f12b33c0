"""The recommended model, the search over SMOGN and LDS, and their nested tests."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from tailwatch import imbalanced
from tailwatch.balancing.features import Examples
from tailwatch.balancing.params import Params
from tailwatch.base.additions import AddedModel
from tailwatch.imbalanced import ForwardFolds, LeaningRegressor, Rarity
from tailwatch.imbalanced.search import splits
from tailwatch.imbalanced.tradeoff import resampled_errors

TREATMENTS = ("smogn", "lds", "smogn_lds")
# Limits on time, all by judgement.
MAX_BIN = 128
MAX_RATE, MIN_TREES = 0.1, 40  # for a slow learner that is given fewer trees
MAX_DUMMIES = 30  # of one column, for an added model
MAX_COLUMNS, MAX_ROWS_SHUFFLED = 30, 500

# The XGBoost settings were chosen on five benchmark tables (docs/results.md). None depends on
# the target's unit, as `gamma` would.
SPACE = {
    "max_depth": stats.randint(2, 9),
    "learning_rate": stats.loguniform(0.005, 0.2),
    "min_child_weight": stats.loguniform(1, 30),
    "subsample": stats.uniform(0.5, 0.5),
    "colsample_bynode": stats.uniform(0.2, 0.8),
    "reg_lambda": stats.loguniform(0.5, 30),
}
# Tried first: a few random draws would often miss the cautious end or the flexible one.
GRID = [
    (6, 0.04, 10, 0.6, 0.4, 10),
    (4, 0.15, 2, 0.8, 0.5, 2),
    (2, 0.015, 10, 0.6, 0.4, 5),
    (7, 0.08, 1, 0.8, 0.3, 2),
    (6, 0.015, 5, 0.6, 0.25, 10),
    (3, 0.05, 10, 0.6, 0.5, 5),
    (6, 0.15, 1, 0.9, 0.8, 1),
    (3, 0.006, 5, 0.6, 0.4, 5),
]


def design(params: Params) -> Params:
    """The parameters that shape a model, and no others, so that a new title refits nothing."""
    return Params(**params.model_dump(include={"rare", "smogn", "lds", "search", "seed", "time"}))


def fit(examples: Examples, design: Params) -> LeaningRegressor:
    """The recommended method."""
    model = LeaningRegressor(**_shared(design), max_stretch=design.search.max_stretch)
    return model.fit(examples.features, examples.target, examples.groups, units=examples.units)


def recipe(model: LeaningRegressor) -> pd.DataFrame:
    """A row for each model in the blend, with what is done to the blend."""
    names = ["LightGBM", "Extra trees", "Kernel ridge"]
    return pd.DataFrame({"model": names, "share": model.shares_.array, **_steps(model)})


def most_used_columns(model: LeaningRegressor) -> list[str]:
    """By the forest's gain. A wide table has too many to list, or to shuffle."""
    gains = sum(tree.compute_feature_importances() for tree, _ in model.members_.forest)
    used = pd.Series(gains, model.members_.encoder.names)
    return list(used[used > 0].nlargest(MAX_COLUMNS).index)


def nested_test(examples: Examples, design: Params, columns: list[str]) -> tuple:
    """The recommended method, fitted whole on each training part, with its choice to lean or not.

    It gives the test rows' predictions, and `expected` with each of `columns` shuffled in turn.
    """
    jobs = [delayed(_test)(*fold, design, columns) for fold in _outer_folds(examples, design)]
    rows, shuffled = zip(*Parallel(prefer="threads")(jobs), strict=True)
    tested = pd.concat(part.assign(fold=fold) for fold, part in enumerate(rows, start=1))
    rarity, actual = Rarity(**dict(design.rare)), tested["actual"]
    tested["rare"] = rarity.rows(actual, examples.target)
    tested["relevance"] = rarity.relevance(examples.target)(actual)
    return tested.rename(columns={"prediction": "recommended"}), pd.concat(shuffled)


def _test(training: Examples, test: Examples, design: Params, columns: list[str]) -> tuple:
    """`cost` is the model's mean squared error on its inner folds."""
    model, rng = fit(training, design), np.random.default_rng(design.seed)
    cost = np.mean((model.validated_["prediction"] - model.validated_["actual"]) ** 2)
    known = {"actual": test.target, "unit": test.units, "mean": training.target.mean()}
    rows = model.predict_each(test.features).set_axis(test.target.index)
    some = test.features.sample(min(len(rows), MAX_ROWS_SHUFFLED), random_state=rng)
    shuffled = pd.DataFrame(index=some.index)
    for name in columns:
        variant = some.copy(deep=False)
        variant[name] = some[name].array.take(rng.permutation(len(some)))
        shuffled[name] = model.predict_each(variant)["expected"].to_numpy()
    return rows.assign(**known, cost=cost, **_steps(model)), shuffled


def references(examples: Examples, design: Params, costs: pd.Series) -> pd.DataFrame:
    """XGBoost on the outer folds: `plain`, and with each treatment, tuned in the training part.

    `naive` adds to `plain` the best constant whose mean squared error there is the fold's cost.
    """
    settings, tuning, seed = dict(design.rare) | dict(design.smogn), design.search, design.seed
    smogn = imbalanced.SMOGN(relevance=settings.pop("points"), **settings, random_state=seed)
    grid = [dict(zip(SPACE, values, strict=True)) for values in GRID]
    drawn = imbalanced.xgboost_candidates(tuning.candidates, seed=seed, always=grid, space=SPACE)
    search = imbalanced.TradeOffSearchCV(
        imbalanced.BoostedTrees(max_bin=MAX_BIN, random_state=seed),
        [_with_fewer_trees(candidate, tuning.trees) for candidate in drawn],
        treatments=imbalanced.graded_treatments(smogn, imbalanced.LDS(**dict(design.lds))),
        shortlist=tuning.shortlist,
        members=tuning.members,
        **_shared(design),
    )
    parts = []
    for (training, test), cost in zip(_outer_folds(examples, design), costs, strict=True):
        search.fit(training.features, training.target, training.groups)
        rows = search.predict_each(test.features).set_axis(test.target.index)
        plain = resampled_errors(search.validated_.assign(unit=0), ["plain"], seed)["plain"]
        parts.append(rows.assign(naive=rows["plain"] + np.nan_to_num(plain.best_shift(cost)[0][0])))
    return pd.concat(parts)


def added_model(examples: Examples, design: Params, estimator: Any) -> pd.Series:
    """The analyst's own regressor on the outer folds, given filled numbers and dummies."""
    frame, model, parts = examples.features.copy(), AddedModel(estimator, "amount", design.seed), []
    for name, column in examples.features.select_dtypes("category").items():
        frame[name] = column.cat.set_categories(column.value_counts().index[:MAX_DUMMIES])
    coded = examples._replace(features=pd.get_dummies(frame, dtype=float))
    for training, test in _outer_folds(coded, design):
        medians = training.features.median().fillna(0)
        known, new = (part.features.fillna(medians).to_numpy() for part in (training, test))
        parts.append(pd.Series(model.fit(known, training.target).predict(new), test.target.index))
    return pd.concat(parts)


def _outer_folds(examples: Examples, design: Params) -> list[tuple[Examples, Examples]]:
    """Each fold's training and test rows."""
    cv = ForwardFolds(design.search.folds) if design.time else design.search.folds
    folds = splits(cv, examples.features, examples.target, examples.groups, design.seed)
    return [(examples.take(train), examples.take(test)) for train, test in folds]


def _shared(design: Params) -> dict[str, Any]:
    """What `LeaningRegressor` and `TradeOffSearchCV` both take."""
    search, rarity = design.search, Rarity(**dict(design.rare))
    cv = ForwardFolds(search.inner_folds) if design.time else search.inner_folds
    return {"rarity": rarity, "cv": cv, "random_state": design.seed, "tolerance": search.tolerance}


def _with_fewer_trees(settings: dict[str, Any], trees: int) -> dict[str, Any]:
    """A slow learner gets as far, and is as accurate, with fewer trees that take longer steps."""
    distance = settings["learning_rate"] * trees
    fewer = min(trees, max(MIN_TREES, round(distance / MAX_RATE)))
    return settings | {"n_estimators": fewer, "learning_rate": distance / fewer}


def _steps(model: LeaningRegressor) -> dict[str, Any]:
    """`chosen` is the column of `predict_each` that is the prediction."""
    leaned = {"chosen": "leaned", "lean": model.lean_, "stretch": model.stretch_}
    return leaned if model.gain_.helps else {"chosen": "expected", "lean": 0.0, "stretch": 0.0}
