"""The recommended model, the search over SMOGN and LDS, and their nested tests."""

from collections.abc import Mapping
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
from tailwatch.base.additions import seeded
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
from tailwatch.imbalanced.trials import Split, splits

TREATMENTS = ("smogn", "lds", "smogn_lds")
MAX_BIN = 128
_SAFE_RATE, _FEWEST_TREES = 0.1, 40
_MOST_DUMMIES = 30
_MOST_COLUMNS_SHUFFLED, _MOST_ROWS_SHUFFLED = 30, 500

# No setting here depends on the target's unit, as `gamma` would.
SPACE = {
    "max_depth": stats.randint(2, 9),
    "learning_rate": stats.loguniform(0.005, 0.2),
    "min_child_weight": stats.loguniform(1, 30),
    "subsample": stats.uniform(0.5, 0.5),
    "colsample_bynode": stats.uniform(0.2, 0.8),
    "reg_lambda": stats.loguniform(0.5, 30),
}
# Tried first: a few random draws would often miss the cautious end or the flexible one.
LADDER: list[dict[str, Any]] = [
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

    def resampler(self) -> SMOGN:
        settings = dict(self.rare) | dict(self.smogn)
        points = settings.pop("points")
        return SMOGN(relevance=points, **settings, warn=False, random_state=self.seed)

    def weighter(self) -> LDS:
        return LDS(**dict(self.lds))

    def recommended(self) -> LeaningRegressor:
        """The recommended method as a scikit-learn regressor."""
        return LeaningRegressor(**self._search())

    def searcher(self) -> TradeOffSearchCV:
        """The search over SMOGN and LDS as a scikit-learn regressor."""
        treatments = graded_treatments(self.resampler(), self.weighter())
        shortlist = self.search.shortlist
        return TradeOffSearchCV(**self._search(), treatments=treatments, shortlist=shortlist)

    def outer_folds(self, examples: Examples) -> list[Split]:
        cv, target = self._folds(self.search.folds), examples.target.to_numpy()
        return splits(cv, examples.features, target, examples.groups, self.seed)

    def _search(self) -> dict[str, Any]:
        search, seed = self.search, self.seed
        candidates = xgboost_candidates(search.candidates, seed=seed, always=LADDER, space=SPACE)
        return {
            "estimator": BoostedTrees(max_bin=MAX_BIN, random_state=seed),
            "candidates": [_hastened(settings, search.trees) for settings in candidates],
            "rarity": self.rarity(),
            "tolerance": search.tolerance,
            "members": search.members,
            "max_stretch": search.max_stretch,
            "cv": self._folds(search.inner_folds),
            "random_state": seed,
        }

    def _folds(self, count: int) -> int | ForwardFolds:
        return ForwardFolds(count) if self.forward else count


@dataclass(frozen=True)
class Tested:
    """The recommended method on rows that it was tuned and chosen without, by their `row`.

    `shuffled` is `expected` for some of them with each column in turn shuffled, and `validations`
    is what each fold's candidates predicted in its inner folds.
    """

    rows: pd.DataFrame
    shuffled: pd.DataFrame
    validations: list[np.ndarray]


def fit(examples: Examples, design: Design) -> LeaningRegressor:
    return design.recommended().fit(examples.features, examples.target, examples.groups)


def recipe(model: LeaningRegressor) -> pd.DataFrame:
    """A row for each model in the average, with its settings and what is done to the average."""
    chosen, (plain, *others) = model.choices_, model.shares_
    trees = chosen.assign(model="XGBoost", share=chosen["share"] * plain)
    trees = trees.drop(columns="params").join(pd.DataFrame(list(chosen["params"])))
    rows = pd.concat(
        [trees, pd.DataFrame({"model": ["Extra trees", "Kernel ridge"], "share": others})]
    )
    steps = {"strength": "none", "lean": model.lean_, "stretch": model.stretch_.amount}
    return rows[rows["share"] > 0].assign(treatment=_chosen(model), **steps).reset_index(drop=True)


def nested_test(examples: Examples, design: Design, shuffle: list[str]) -> Tested:
    """Fit the whole method on each training part. `shuffle` names the columns to try without."""
    rows, shuffled, validations = [], [], []
    for fold, (train, test) in enumerate(design.outer_folds(examples), start=1):
        training, held_out = examples.take(train), examples.take(test)
        model = fit(training, design)
        known = {
            "fold": fold,
            "actual": held_out.target,
            "mean": training.target.mean(),
            "chosen": _chosen(model),
            "lean": model.lean_,
            "stretch": model.stretch_.amount,
        }
        predicted = model.predict_each(held_out.features).set_axis(held_out.target.index)
        rows.append(predicted.rename(columns={"prediction": "recommended"}).assign(**known))
        shuffled.append(_shuffled(model, held_out.features, shuffle, design.seed))
        validations.append(model.validation_)
    return Tested(pd.concat(rows), pd.concat(shuffled), validations)


def likeliest_to_matter(model: LeaningRegressor) -> list[str]:
    """The columns that the forest uses most; shuffling each one of a wide table would take long."""
    used = pd.Series(model.forest_.reliance)
    return list(used[used > 0].nlargest(_MOST_COLUMNS_SHUFFLED).index)


def treatments(examples: Examples, design: Design, validations: list[np.ndarray]) -> pd.DataFrame:
    """SMOGN, LDS and both on the outer folds, each at the strength tuned in the training part."""
    parts = []
    for (train, test), validation in zip(design.outer_folds(examples), validations, strict=True):
        training, held_out = examples.take(train), examples.features.iloc[test]
        search = design.searcher()
        search.fit(training.features, training.target, training.groups, validation=validation)
        parts.append(search.predict_each(held_out)[list(TREATMENTS)].set_axis(held_out.index))
    return pd.concat(parts)


def rivals(examples: Examples, design: Design, models: Mapping[str, Any]) -> pd.DataFrame:
    """The analyst's own regressors on the outer folds, given filled numbers and dummies."""
    features, parts = examples.features, []
    numbers = list(features.select_dtypes("number"))
    dummies = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MOST_DUMMIES, sparse_output=False
    )
    filled = SimpleImputer(strategy="median", keep_empty_features=True)
    prepare = ColumnTransformer([("numbers", filled, numbers)], remainder=dummies)
    for train, test in design.outer_folds(examples):
        training, held_out = examples.take(train), features.iloc[test]
        predicted = {
            name: seeded(make_pipeline(prepare, model), design.seed)
            .fit(training.features, training.target)
            .predict(held_out)
            for name, model in models.items()
        }
        parts.append(pd.DataFrame(predicted, held_out.index))
    return pd.concat(parts)


def _hastened(settings: dict[str, Any], trees: int) -> dict[str, Any]:
    """A slow learner gets as far, and is as accurate, with fewer trees that take longer steps."""
    distance = settings["learning_rate"] * trees
    fewer = min(trees, max(_FEWEST_TREES, round(distance / _SAFE_RATE)))
    return settings | {"n_estimators": fewer, "learning_rate": distance / fewer}


def _chosen(model: LeaningRegressor) -> str:
    """The column of `predict_each` that is stretched into the prediction."""
    return "leaned" if model.lean_ else "expected"


def _shuffled(
    model: LeaningRegressor, features: pd.DataFrame, names: list[str], seed: int
) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    some = features.iloc[rng.permutation(len(features))[:_MOST_ROWS_SHUFFLED]]
    variants = [some.copy(deep=False) for _ in names]
    for name, variant in zip(names, variants, strict=True):
        variant[name] = some[name].array.take(rng.permutation(len(some)))
    predicted = model.predict_expected(pd.concat(variants)) if names else np.empty(0)
    return pd.DataFrame(predicted.reshape(len(names), len(some)).T, some.index, names)
