"""Bootstrap intervals that resample whole groups, and verdicts on paired differences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

LEVEL = 0.95
DRAWS = 500
Verdict = Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, figures: np.ndarray) -> Self:
        """From a figure followed by its resamples, of which the undefined ones are left out."""
        defined = figures[1:][~np.isnan(figures[1:])]
        ends = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
        low, high = np.quantile(defined, ends) if len(defined) else (np.nan, np.nan)
        return cls(float(figures[0]), float(low), float(high))

    def verdict(self, *, higher_is_better: bool) -> Verdict:
        """What a paired difference shows: unclear unless its interval excludes zero."""
        if self.low > 0 or self.high < 0:
            return "better" if (self.low > 0) == higher_is_better else "worse"
        return "unclear"


def resampled(
    statistic: Callable[[np.ndarray], ArrayLike], groups: ArrayLike, *, seed: int, draws: int
) -> np.ndarray:
    """A row for each of the statistic's figures: on all rows, then on each bootstrap draw.

    The statistic takes row weights: how often each row appears when whole `groups` are resampled.
    """
    codes, labels = pd.factorize(pd.Series(groups), sort=True, use_na_sentinel=False)
    rng, figures = np.random.default_rng(seed), [np.ravel(statistic(np.ones(len(codes))))]
    for _ in range(draws):
        drawn = np.bincount(rng.integers(len(labels), size=len(labels)), minlength=len(labels))
        figures.append(np.ravel(statistic(drawn.astype(float)[codes])))
    return np.column_stack(figures).astype(float)


def bootstrap(
    statistic: Callable[[np.ndarray], ArrayLike],
    groups: ArrayLike,
    *,
    seed: int,
    draws: int = DRAWS,
) -> list[Estimate]:
    """Percentile intervals for the figures that are `resampled`, all on the same draws.

    >>> errors = np.array([1.0, 2.0, 6.0])
    >>> bootstrap(lambda weights: np.average(errors, weights=weights), range(3), seed=0)[0].value
    3.0
    """
    return [Estimate.of(row) for row in resampled(statistic, groups, seed=seed, draws=draws)]
