"""The recommended model, the search over SMOGN and LDS, and their nested tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tailwatch.balancing import params
from tailwatch.balancing.features import Examples
from tailwatch.base.additions import AddedModel
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BoostedTrees,
    ForwardFolds,
    LeaningRegressor,
    Rarity,
    TradeOffSearchCV,
    graded_treatments,
    xgboost_candidates,
)
from tailwatch.imbalanced.search import splits

TREATMENTS = ("smogn", "lds", "smogn_lds")
# Limits on time, all by judgement.
MAX_BIN = 128
MAX_RATE, MIN_TREES = 0.1, 40  # for a slow learner that is given fewer trees
MAX_DUMMIES = 30  # of one column, for an added model
MAX_COLUMNS, MAX_ROWS_SHUFFLED = 30, 500

# The XGBoost settings were chosen on five benchmark tables (docs/imbalanced.md). None depends on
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
FIXED_GRID: list[dict[str, Any]] = [
    dict(zip(SPACE, values, strict=True))
    for values in [
        (6, 0.04, 10, 0.6, 0.4, 10),
        (4, 0.15, 2, 0.8, 0.5, 2),
        (2, 0.015, 10, 0.6, 0.4, 5),
        (7, 0.08, 1, 0.8, 0.3, 2),
        (6, 0.015, 5, 0.6, 0.25, 10),
        (3, 0.05, 10, 0.6, 0.5, 5),
        (6, 0.15, 1, 0.9, 0.8, 1),
        (3, 0.006, 5, 0.6, 0.4, 5),
    ]
]


@dataclass(frozen=True)
class Design:
    """The parameters that shape a model, and no others, so that a new title refits nothing."""

    rare: params.Rare
    smogn: params.Smogn
    lds: params.Lds
    search: params.Search
    seed: int
    forward: bool

    @classmethod
    def of(cls, given: params.Params) -> Self:
        return cls(given.rare, given.smogn, given.lds, given.search, given.seed, bool(given.time))

    def rarity(self) -> Rarity:
        return Rarity(**dict(self.rare))

    def search_settings(self) -> dict[str, Any]:
        """What `LeaningRegressor` and `TradeOffSearchCV` both take."""
        search, seed = self.search, self.seed
        drawn = xgboost_candidates(search.candidates, seed=seed, always=FIXED_GRID, space=SPACE)
        return {
            "estimator": BoostedTrees(max_bin=MAX_BIN, random_state=seed),
            "candidates": [_with_fewer_trees(settings, search.trees) for settings in drawn],
            "rarity": self.rarity(),
            "cv": self._folds(search.inner_folds),
            "random_state": seed,
            **search.model_dump(include={"tolerance", "members", "max_stretch"}),
        }

    def outer_folds(self, examples: Examples) -> Iterator[tuple[Examples, Examples]]:
        """Each fold's training and test rows."""
        cv, target = self._folds(self.search.folds), examples.target.to_numpy()
        for train, test in splits(cv, examples.features, target, examples.groups, self.seed):
            yield examples.take(train), examples.take(test)

    def _folds(self, count: int) -> int | ForwardFolds:
        return ForwardFolds(count) if self.forward else count


def fit(examples: Examples, design: Design) -> LeaningRegressor:
    """The recommended method."""
    model = LeaningRegressor(**design.search_settings())
    return model.fit(examples.features, examples.target, examples.groups, units=examples.units)


def recipe(model: LeaningRegressor) -> pd.DataFrame:
    """A row for each model in the average, with its settings and what is done to the average."""
    chosen, (plain, *shares) = model.choices_, model.shares_
    trees = chosen.assign(model="XGBoost", share=chosen["share"] * plain)
    trees = trees.drop(columns="params").join(pd.DataFrame(list(chosen["params"])))
    others = pd.DataFrame({"model": ["Extra trees", "Kernel ridge"], "share": shares})
    rows = pd.concat([trees, others]).query("share > 0").reset_index(drop=True)
    return rows.assign(**_steps(model))


def most_used_columns(model: LeaningRegressor) -> list[str]:
    """By the forest's gain. A wide table has too many to list, or to shuffle."""
    used = pd.Series(model.forest_.importances)
    return list(used[used > 0].nlargest(MAX_COLUMNS).index)


def nested_test(
    examples: Examples, design: Design, columns: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, list[np.ndarray]]:
    """The recommended method, fitted whole on each training part, with its choice to lean or not.

    It gives the test rows' predictions, `expected` with each of `columns` shuffled in turn, and
    what each fold's candidates predicted in its inner folds.
    """
    rows, shuffled, validations = [], [], []
    for fold, (training, test) in enumerate(design.outer_folds(examples), start=1):
        model = fit(training, design)
        predicted = model.predict_each(test.features).set_axis(test.target.index)
        known = {"fold": fold, "actual": test.target, "mean": training.target.mean()}
        rows.append(predicted.assign(**known, unit=test.units, **_steps(model)))
        shuffled.append(_shuffled(model, test.features, columns, design.seed))
        validations.append(model.validation_)
    tested = pd.concat(rows).rename(columns={"prediction": "recommended"})
    rarity, target = design.rarity(), examples.target
    tested["rare"] = rarity.rows(tested["actual"], target)
    tested["relevance"] = rarity.relevance(target)(tested["actual"])
    return tested, pd.concat(shuffled), validations


def treatments(examples: Examples, design: Design, validations: Sequence) -> pd.DataFrame:
    """SMOGN, LDS and both on the outer folds, each at the strength tuned in the training part."""
    settings = dict(design.rare) | dict(design.smogn)
    smogn = SMOGN(relevance=settings.pop("points"), **settings, random_state=design.seed)
    graded, parts = graded_treatments(smogn, LDS(**dict(design.lds))), []
    search = TradeOffSearchCV(
        **design.search_settings(), treatments=graded, shortlist=design.search.shortlist
    )
    for (training, test), plain in zip(design.outer_folds(examples), validations, strict=True):
        search.fit(training.features, training.target, training.groups, validation=plain)
        parts.append(search.predict_each(test.features).set_axis(test.target.index))
    return pd.concat(parts)[list(TREATMENTS)]


def added_model(examples: Examples, design: Design, estimator: Any) -> pd.Series:
    """The analyst's own regressor on the outer folds, given filled numbers and dummies."""
    dummies = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MAX_DUMMIES, sparse_output=False
    )
    filled = SimpleImputer(strategy="median", keep_empty_features=True)
    numbers, parts = list(examples.features.select_dtypes("number")), []
    prepare = ColumnTransformer([("numbers", filled, numbers)], remainder=dummies)
    model = AddedModel(make_pipeline(prepare, estimator), "amount", design.seed)
    for training, test in design.outer_folds(examples):
        model.fit(training.features, training.target)
        parts.append(pd.Series(model.predict(test.features), test.target.index))
    return pd.concat(parts)


def _with_fewer_trees(settings: dict[str, Any], trees: int) -> dict[str, Any]:
    """A slow learner gets as far, and is as accurate, with fewer trees that take longer steps."""
    distance = settings["learning_rate"] * trees
    fewer = min(trees, max(MIN_TREES, round(distance / MAX_RATE)))
    return settings | {"n_estimators": fewer, "learning_rate": distance / fewer}


def _steps(model: LeaningRegressor) -> dict[str, Any]:
    """`chosen` is the column of `predict_each` that is the prediction."""
    if not model.gain_.helps:
        return {"chosen": "expected", "lean": 0.0, "stretch": 0.0}
    return {"chosen": "leaned", "lean": model.lean_, "stretch": model.stretch_.amount}


def _shuffled(
    model: LeaningRegressor, features: pd.DataFrame, names: list[str], seed: int
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    some = features.iloc[rng.permutation(len(features))[:MAX_ROWS_SHUFFLED]]
    variants = [some.copy(deep=False) for _ in names]
    for name, variant in zip(names, variants, strict=True):
        variant[name] = some[name].array.take(rng.permutation(len(some)))
    predicted = model.predict_expected(pd.concat(variants)) if names else np.empty(0)
    return pd.DataFrame(predicted.reshape(len(names), len(some)).T, some.index, names)
