"""The search that tunes each treatment and picks one, and its nested test."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd
from scipy import stats

from tailwatch.balancing import params
from tailwatch.balancing.features import Examples
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BoostedTrees,
    NestedResult,
    Rarity,
    TradeOffSearchCV,
    graded_treatments,
    nested_search,
    xgboost_candidates,
)

TREATMENTS = ("plain", "smogn", "lds", "smogn_lds")
MAX_BIN = 128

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

    @classmethod
    def of(cls, given: params.Params) -> Self:
        return cls(given.rare, given.smogn, given.lds, given.search, given.seed)

    def rarity(self) -> Rarity:
        return Rarity(**dict(self.rare))

    def resampler(self) -> SMOGN:
        rare = dict(self.rare)
        return SMOGN(
            relevance=rare.pop("points"), **rare, **dict(self.smogn), random_state=self.seed
        )

    def weighter(self) -> LDS:
        return LDS(**dict(self.lds))

    def searcher(self) -> TradeOffSearchCV:
        """The whole method as a scikit-learn regressor."""
        return TradeOffSearchCV(
            BoostedTrees(n_estimators=self.search.trees, max_bin=MAX_BIN, random_state=self.seed),
            xgboost_candidates(self.search.candidates, seed=self.seed, always=LADDER, space=SPACE),
            treatments=graded_treatments(self.resampler(), self.weighter()),
            rarity=self.rarity(),
            tolerance=self.search.tolerance,
            shortlist=self.search.shortlist,
            members=self.search.members,
            max_stretch=self.search.max_stretch,
            cv=self.search.inner_folds,
            random_state=self.seed,
        )


def backtest(examples: Examples, design: Design) -> NestedResult:
    """Every row predicted by models that were tuned, balanced and chosen without it."""
    return nested_search(
        design.searcher(),
        examples.features,
        examples.target,
        cv=design.search.folds,
        groups=examples.groups,
    )


def final_choice(examples: Examples, design: Design) -> pd.DataFrame:
    """What the same search picks from all the rows: a row for each model in its average."""
    search = design.searcher().fit(examples.features, examples.target, examples.groups)
    chosen = search.choices_.loc[[search.best_treatment_]].reset_index()
    settings = pd.DataFrame(list(chosen.pop("params")))
    return chosen.join(settings)
