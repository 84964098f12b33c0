"""Bootstrap intervals that resample whole groups, and verdicts on paired differences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

LEVEL = 0.95
DRAWS = 500


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    def verdict(self, *, higher_is_better: bool) -> Literal["better", "worse", "unclear"]:
        """What a paired difference shows: unclear unless its interval excludes zero."""
        if self.low > 0 or self.high < 0:
            return "better" if (self.low > 0) == higher_is_better else "worse"
        return "unclear"


def resample_weights(groups: ArrayLike, *, seed: int, draws: int = DRAWS) -> Iterator[np.ndarray]:
    """For each bootstrap draw, how often each row appears when whole groups are resampled."""
    codes, labels = pd.factorize(pd.Series(groups), sort=True, use_na_sentinel=False)
    rng = np.random.default_rng(seed)
    for _ in range(draws):
        drawn = rng.integers(len(labels), size=len(labels))
        yield np.bincount(drawn, minlength=len(labels)).astype(float)[codes]


def bootstrap(
    statistic: Callable[[np.ndarray], ArrayLike],
    groups: ArrayLike,
    *,
    seed: int,
    draws: int = DRAWS,
) -> list[Estimate]:
    """Percentile intervals for the figures that `statistic` computes from row weights.

    All figures see the same draws, so a difference returned among them is a paired one.
    `groups` labels each row; pass `range(n)` for independent rows. Draws in which a figure is
    undefined (NaN) are left out of its interval.

    >>> errors = np.array([1.0, 2.0, 6.0])
    >>> bootstrap(lambda weights: np.average(errors, weights=weights), range(3), seed=0)[0].value
    3.0
    """
    values = np.atleast_1d(statistic(np.ones(len(pd.Series(groups)))))
    resampled = pd.DataFrame(
        [np.atleast_1d(statistic(w)) for w in resample_weights(groups, seed=seed, draws=draws)]
    )
    lows, highs = resampled.quantile([(1 - LEVEL) / 2, (1 + LEVEL) / 2]).to_numpy()
    return [Estimate(*map(float, figures)) for figures in zip(values, lows, highs, strict=True)]
