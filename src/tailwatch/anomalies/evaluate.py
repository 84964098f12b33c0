"""The audit's grades: each method's average precision on plants, beside two simple rules."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, codes
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import Ranking

METRIC = "average_precision"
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


@dataclass(frozen=True)
class Grades:
    """`plants` has a row for each plant, saying which methods caught it."""

    comparison: Comparison
    plants: pd.DataFrame
    chance: float
    precision_by_volume: pd.Series

    @classmethod
    def of(
        cls, trials: pd.DataFrame, unit: str, methods: list[str], monitor: float, seed: int
    ) -> Self | None:
        """None when too little could be planted. Unscored rows rank last."""
        planted = trials["plant"] >= 0
        if trials.loc[planted, "plant"].nunique() < FEWEST_PLANTS:
            return None
        scores = trials[methods].dropna(axis=1, how="all").fillna(-np.inf)
        rankings = [Ranking(_steps(scores[name], planted), planted) for name in scores]
        apart = [unit]
        if trials[unit].nunique() < FEWEST_UNITS:
            apart.append(trials["date"].dt.to_period("W"))
        comparison = Comparison.of(
            lambda weights: [[ranking.areas(weights)[1] for ranking in rankings]],
            trials.groupby(apart).ngroup(),
            [METRIC],
            list(scores),
            seed=seed,
            higher_is_better=[METRIC],
            draws=DRAWS,
        )
        # Every method may name as many days as ours does, so that catching more is not just noise.
        places = (scores["recommended"] >= monitor).sum()
        listed = scores.rank(ascending=False, method="first") <= places
        designs = trials[planted].groupby("plant")[["kind", "size", "volume"]].first()
        by_volume = {
            volume: Ranking(ours, planted[ours.index]).areas()[1]
            for volume, ours in scores["recommended"].groupby(trials["volume"])
        }
        caught = listed[planted].groupby(trials["plant"]).any()
        return cls(comparison, designs.join(caught), planted.mean(), pd.Series(by_volume))

    @property
    def methods(self) -> list[str]:
        return list(self.comparison.methods)

    def caught_by(self, trait: str) -> pd.DataFrame:
        """The share of plants that each method caught, by `kind`, `size` or `volume`."""
        groups = self.plants.groupby(trait)
        shares = groups[self.methods].mean().assign(plants=groups.size())
        if trait == "volume":
            shares[METRIC] = self.precision_by_volume.reindex(shares.index).to_numpy()
        return shares.reset_index()


def _steps(scores: pd.Series, planted: pd.Series) -> np.ndarray:
    """Average precision changes only at the scores of plants, so the others need no own rank."""
    return np.searchsorted(np.unique(scores[planted]), scores, side="right")
