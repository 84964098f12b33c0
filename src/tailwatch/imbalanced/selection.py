"""Choose among validation predictions: the least error on rare rows that costs little overall.

Predictions come as rows by alternatives, and every function here judges each column.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Each 1% added to the overall error must take at least this many per cent off the rare error.
PRICE = 1.75
# Steep but finite, so that an average may start past the tolerance and be drawn back inside it.
_PRICE_PAST_TOLERANCE = 10
_TINY = 1e-100  # two errors of zero have a ratio of 1


def column_rmse(
    predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray | float = 1
) -> np.ndarray:
    return np.sqrt(np.mean(weights * (predicted.T - actual) ** 2, axis=-1))


@dataclass(frozen=True)
class TradeOff:
    """Judges predictions against the `baseline`'s. `emphasis` weights rows in the rare error."""

    actual: np.ndarray
    baseline: np.ndarray
    emphasis: np.ndarray
    tolerance: float

    def ratios(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Overall and rare RMSE over the baseline's. Without rare rows, the second is 1."""
        return self._ratio(predicted, 1), self._ratio(predicted, self.emphasis)

    def cost(self, predicted: np.ndarray) -> np.ndarray:
        """Below 0 for a trade worth making."""
        overall, rare = self.ratios(predicted)
        excess = np.maximum(overall - 1 - self.tolerance, 0)
        return np.log(rare) + PRICE * np.log(overall) + _PRICE_PAST_TOLERANCE * excess

    def best(self, predicted: np.ndarray) -> int:
        """The first column with the lowest cost among those within the tolerance.

        The baseline must be the first column: without rare rows, nothing is traded.
        """
        if not self.emphasis.any():
            return 0
        allowed = self._ratio(predicted, 1) <= 1 + self.tolerance + 1e-9
        return int(np.where(allowed, self.cost(predicted), np.inf).argmin())

    def _ratio(self, predicted: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        own, base = (column_rmse(p, self.actual, weights) for p in (predicted, self.baseline))
        return (own + _TINY) / (base + _TINY)


def pick_members(
    predicted: np.ndarray,
    cost: Callable[[np.ndarray], np.ndarray],
    count: int,
    *,
    first: np.ndarray,
    later: np.ndarray,
) -> list[int]:
    """Columns picked one at a time, each the one that most lowers the cost of their average.

    `first` lists the columns that may be picked first, and `later` those that may follow.
    """
    picks: list[int] = []
    for size in range(1, count + 1):
        offered = later if picks else first
        averages = (predicted[:, picks].sum(axis=1, keepdims=True) + predicted[:, offered]) / size
        picks.append(int(offered[cost(averages).argmin()]))
    return picks


@dataclass(frozen=True)
class Stretch:
    """Moves predictions further from `centre` by `amount`, but never past `low` or `high`.

    Trees shrink extremes towards the middle even on rows that they have learnt well, where
    resampling and weights change little.

    >>> Stretch(0.5, centre=10, low=0, high=100)(np.array([2.0, 10, 20, 120])).tolist()
    [0.0, 10.0, 25.0, 120.0]
    """

    amount: float
    centre: float
    low: float
    high: float

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        moved = predicted + self.amount * (predicted - self.centre)
        return moved.clip(np.minimum(predicted, self.low), np.maximum(predicted, self.high))
