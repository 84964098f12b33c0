"""Choose among validation predictions: the least error on rare rows that costs little overall.

Predictions come as rows by alternatives, and every function here judges each column.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

# Each 1% added to the overall error must take at least this many per cent off the rare error.
PRICE = 1.75
# Steep but finite, so that an average may start past the tolerance and be drawn back inside it.
_PRICE_PAST_TOLERANCE = 10
_EVENNESS = 0.05  # how strongly a blend is drawn towards equal shares
_STRETCHES_TRIED = 6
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

        The first column must be the cheapest: without rare rows, nothing is traded.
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


def best_average(predicted: np.ndarray, actual: np.ndarray, count: int) -> list[int]:
    """The columns, picked one at a time, whose average has the least RMSE."""
    every, cost = np.arange(predicted.shape[1]), partial(column_rmse, actual=actual)
    return pick_members(predicted, cost, count, first=every, later=every)


def best_blend(predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """The columns' shares, adding up to 1, with about the least RMSE."""
    misses, count = predicted - actual[:, None], predicted.shape[1]
    misses = misses / (np.linalg.norm(misses, axis=0).min() or np.linalg.norm(misses) or 1)
    # The last row asks for a total of 1. It sets only the solution's scale, which is undone.
    system = np.vstack([misses, np.sqrt(_EVENNESS) * np.eye(count), np.ones(count)])
    shares = nnls(system, np.r_[np.zeros(len(system) - 1), 1])[0]
    return shares / shares.sum()


class Shift(NamedTuple):
    """A constant added to predictions, and their mean squared error on rare rows with it."""

    amount: np.ndarray
    rare_error: np.ndarray


def best_shift(
    misses: np.ndarray,
    rare: np.ndarray,
    cost: np.ndarray | float,
    weights: np.ndarray | None = None,
) -> Shift:
    """The naive rule: the constant that helps `rare` rows most at each overall mean squared `cost`.

    Any move towards a tail wins on rows picked for being extreme, so this is the error to beat.

    >>> best_shift(np.array([-1.0, -1, -1, 3]), np.array([0, 0, 0, 1]), cost=4).amount.item()
    1.0
    """
    weights = np.ones(len(misses)) if weights is None else weights
    if not (rare := rare * weights).any():
        return Shift(np.zeros_like(cost), np.full_like(cost, np.nan))
    bias, rare_bias = (misses @ w / w.sum() for w in (weights, rare))
    room = np.sqrt(np.maximum(cost - (misses - bias) ** 2 @ weights / weights.sum(), 0))
    amount = np.clip(rare_bias, bias - room, bias + room)
    return Shift(amount, (misses - rare_bias) ** 2 @ rare / rare.sum() + (rare_bias - amount) ** 2)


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


def stretches(most: float, target: np.ndarray) -> list[Stretch]:
    """Stretches from none to `most`, away from the target's median and within its range."""
    centre, low, high = np.quantile(target, [0.5, 0, 1])
    return [Stretch(amount, centre, low, high) for amount in np.linspace(0, most, _STRETCHES_TRIED)]
