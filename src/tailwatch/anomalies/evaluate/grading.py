"""What the audit shows: each method's average precision, and the plants that it caught."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import Ranking

METRIC = "average_precision"
FEWEST_PLANTS = 20
DRAWS = 200
# With fewer units than this to resample, their weeks are resampled instead.
FEWEST_UNITS = 10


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
        apart = [unit, trials["date"].dt.to_period("W")][
            : 1 + (trials[unit].nunique() < FEWEST_UNITS)
        ]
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
