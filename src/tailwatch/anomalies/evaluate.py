"""The audit's grades: how many plants each method caught, beside two simple rules."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, codes
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import Verdict
from tailwatch.evaluation.ranking import Ranking

METRICS = ["average_precision", "caught"]
VOLUMES = (3, 10, 30, 100, 1000)
FEWEST_PLANTS = 20
DRAWS = 200
# With fewer units than this to resample, their weeks are resampled instead.
FEWEST_UNITS = 10
EARS_BASELINE, EARS_GUARD = 7, 2
# A flat baseline would otherwise make one more count infinitely strange.
LEAST_SPREAD = 1.0
NAIVE_ROWS = 14


def ears_c2(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """Standard deviations, either way, from the unit's 7 rows that end three rows earlier."""
    totals = _totals(layout, days)
    past = _past(layout, days, totals, EARS_GUARD, EARS_BASELINE)
    mean, spread = (each.droplevel(0).sort_index() for each in (past.mean(), past.std()))
    return ((totals - mean).abs() / spread.clip(lower=LEAST_SPREAD)).max(axis=1).to_numpy()


def naive(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """How many times the highest of the unit's last 14 rows."""
    totals = _totals(layout, days) + 1
    highest = _past(layout, days, totals, 0, NAIVE_ROWS).max().droplevel(0).sort_index()
    return (totals / highest).max(axis=1).to_numpy()


RULES = {"ears_c2": ears_c2, "naive": naive}


def _totals(layout: Layout, days: pd.DataFrame) -> pd.DataFrame:
    families = layout.families.items()
    totals = {name: days[measures].sum(axis=1, min_count=1) for name, measures in families}
    return pd.DataFrame(totals).reset_index(drop=True)


def _past(layout: Layout, days: pd.DataFrame, totals: pd.DataFrame, guard: int, rows: int) -> Any:
    units = codes(days[layout.unit])
    return totals.groupby(units).shift(guard + 1).groupby(units).rolling(rows, 3)


def volume_bands(typical: pd.Series) -> pd.Series:
    between = (f"{low:,} to {high:,}" for low, high in pairwise(VOLUMES))
    labels = [f"Under {VOLUMES[0]}", *between, f"{VOLUMES[-1]:,} or more"]
    return pd.cut(typical, [0, *VOLUMES, np.inf], right=False, labels=labels)


@dataclass(frozen=True, repr=False)
class Grades:
    """`plants` says which methods caught each plant, and `comparison` has their METRICS.

    We catch a plant if it falls in a finding of its unit. Every other method may name as many
    unit-days as those findings cover, so that none catches more just by naming more.
    """

    comparison: Comparison
    plants: pd.DataFrame

    @classmethod
    def of(cls, trials: pd.DataFrame, unit: str, methods: list[str], seed: int) -> Self | None:
        """None when too little could be planted. Unscored rows rank last."""
        planted = trials["plant"] >= 0
        by_plant = trials[planted].assign(row=np.flatnonzero(planted)).groupby("plant")
        if by_plant.ngroups < FEWEST_PLANTS:
            return None
        scores = trials[methods].dropna(axis=1, how="all").fillna(-np.inf)
        named = scores.rank(ascending=False, method="first") <= trials["finding"].sum()
        caught = named.assign(recommended=trials["finding"])[planted].groupby(trials["plant"]).any()
        rankings = [Ranking(_steps(scores[name], planted), planted) for name in scores]
        rows, apart = by_plant["row"].first().to_numpy(), [unit]
        if trials[unit].nunique() < FEWEST_UNITS:
            apart.append(trials["date"].dt.to_period("W"))

        def metrics(weights: np.ndarray) -> list[Any]:
            shares = weights[rows] @ caught.to_numpy() / max(weights[rows].sum(), 1)
            return [[ranking.areas(weights)[1] for ranking in rankings], shares]

        groups = trials.groupby(apart).ngroup()
        paired = Comparison.of(
            metrics, groups, METRICS, list(scores), seed=seed, higher_is_better=METRICS, draws=DRAWS
        )
        return cls(paired, by_plant[["kind", "size", "volume"]].first().join(caught))

    @property
    def caught(self) -> pd.Series:
        """How many plants each method caught, ours first."""
        return self.plants[list(self.comparison.methods)].sum()

    def verdict(self, rival: str) -> Verdict:
        """Whether we caught clearly more plants. Average precision decides nothing."""
        return self.comparison.verdict("caught", "recommended", rival)

    def caught_by(self, trait: str) -> pd.DataFrame:
        """The share of plants that each method caught, by `kind`, `size` or `volume`."""
        groups = self.plants.groupby(trait)
        return groups[self.caught.index].mean().assign(plants=groups.size()).reset_index()

    def __repr__(self) -> str:
        return f"Of {len(self.plants):,} .plants, each method .caught: {self.caught.to_dict()}."


def _steps(scores: pd.Series, planted: pd.Series) -> np.ndarray:
    """Average precision changes only at the scores of plants, so the others need no own rank."""
    return np.searchsorted(np.unique(scores[planted]), scores, side="right")
