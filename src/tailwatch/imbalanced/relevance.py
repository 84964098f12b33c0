"""Relevance: how much each target value matters, from 0 (ordinary) to 1 (rare and extreme).

The curve follows Ribeiro (2011). The scorers suit `GridSearchCV` and `cross_val_score`.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline
from sklearn.metrics import make_scorer

from tailwatch.errors import InputError
from tailwatch.evaluation.regression import rmse, sera
from tailwatch.imbalanced.inputs import as_target

Tails = Literal["both", "high", "low"]
# A judgement: nearly rare rows get some weight, so that a choice does not rest on a few rows.
WEIGHT_POWER = 20


class Relevance:
    """A monotone cubic between `(target, relevance)` points, level at each and beyond the ends.

    A third value in each point sets the slope there (Ribeiro, 2011), as far as the curve stays
    monotone between neighbouring points.

    >>> Relevance([(10, 0), (20, 1)])([5, 15, 30]).tolist()
    [0.0, 0.5, 1.0]
    """

    def __init__(self, points: ArrayLike) -> None:
        form = "Relevance points must be (target, relevance) pairs, such as [(10, 0), (20, 1)]."
        try:
            table = np.array(points, dtype=float, ndmin=2)
        except (TypeError, ValueError):
            raise InputError(form) from None
        if table.shape[1:] not in ((2,), (3,)) or not np.isfinite(table).all():
            raise InputError(form)
        if ((table[:, 1] < 0) | (table[:, 1] > 1)).any():
            raise InputError("Each relevance must lie between 0 and 1.")
        table = table[np.argsort(table[:, 0])]
        if (np.diff(table[:, 0]) == 0).any():
            raise InputError("Two relevance points have the same target value. Keep one.")
        if table.shape[1] == 2 or len(table) == 1:
            self.points = np.column_stack([table[:, :2], np.zeros(len(table))])
            return
        # Monotone if each slope is from 0 to 3 times both secants beside it (Fritsch and Carlson).
        limits = 3 * np.pad(np.diff(table[:, 1]) / np.diff(table[:, 0]), 1, mode="edge")
        for limit in (limits[:-1], limits[1:]):
            table[:, 2] = table[:, 2].clip(np.minimum(limit, 0), np.maximum(limit, 0))
        self.points = table

    def __call__(self, y: ArrayLike) -> np.ndarray:
        """The relevance of each value."""
        values, relevance, slopes = self.points.T
        within = np.clip(np.asarray(y, dtype=float), values[0], values[-1])
        if len(values) == 1:
            return np.full(within.shape, relevance[0])
        # Rounding keeps a point's own relevance exact, as a threshold of 1 needs.
        return CubicHermiteSpline(values, relevance, slopes)(within).round(12).clip(0, 1)

    def __repr__(self) -> str:
        return f"Relevance({self.points.tolist()})"


@dataclass(frozen=True)
class Rarity:
    """What counts as rare: beyond the box plot's fences, or else by `points` and `threshold`."""

    points: ArrayLike | Relevance | None = None
    threshold: float = 0.8
    tails: Tails = "both"
    coefficient: float = 1.5

    def relevance(self, y: ArrayLike) -> Relevance:
        """By `points`, or else 0 at the median of `y` and 1 from a whisker with outliers beyond it.

        Where ties put a whisker on the median itself, relevance reaches 1 at the first outlier.
        """
        if self.points is not None:
            return self.points if isinstance(self.points, Relevance) else Relevance(self.points)
        target = as_target(y)
        median, outlying = np.median(target), self.rows(target)
        points = [(median, 0.0)]
        for direction in (-1, 1):
            outwards = direction * target
            side = outwards > direction * median
            outliers, inside = outwards[side & outlying], outwards[side & ~outlying]
            if outliers.size:
                points.append((direction * (inside.max() if inside.size else outliers.min()), 1.0))
        return Relevance(points)

    def rows(self, y: ArrayLike, like: ArrayLike | None = None) -> np.ndarray:
        """Which of `y` are rare among targets `like` these; by default, among themselves."""
        if self.points is not None:
            return self.relevance(y)(y) >= self.threshold
        target = as_target(y)
        low, high = self.fences(target if like is None else like)
        return (target < low) | (target > high)

    def fences(self, y: ArrayLike) -> tuple[float, float]:
        """The box plot's: `coefficient` box lengths past the box, at the `tails` that count."""
        lower, upper = np.quantile(as_target(y), [0.25, 0.75])
        reach = self.coefficient * (upper - lower)
        low, high = lower - reach, upper + reach
        return {"low": (low, np.inf), "high": (-np.inf, high), "both": (low, high)}[self.tails]

    def weights(self, y: ArrayLike, like: ArrayLike) -> np.ndarray:
        """Each value's weight in the rare error: 1 if rare, else relevance ** WEIGHT_POWER."""
        return np.maximum(self.rows(y, like), self.relevance(like)(y) ** WEIGHT_POWER)


def beyond_fences(y: ArrayLike, *, tails: Tails = "both", coefficient: float = 1.5) -> np.ndarray:
    """Which values a box plot would draw as outliers: `coefficient` box lengths past the box.

    >>> beyond_fences([1, 2, 3, 4, 50]).tolist()
    [False, False, False, False, True]
    """
    return Rarity(tails=tails, coefficient=coefficient).rows(y)


def sera_scorer(y: ArrayLike | None = None, *, rarity: Rarity | None = None) -> Any:
    """Minus the squared error-relevance area.

    Relevance comes from `rarity`'s points, or else from the box plot of `y`. Without either, each
    test fold draws a box plot of its own.
    """
    return make_scorer(_sera, greater_is_better=False, like=y, rarity=rarity or Rarity())


def rare_rmse_scorer(y: ArrayLike | None = None, *, rarity: Rarity | None = None) -> Any:
    """Minus the RMSE of the rare rows, which are defined as for `sera_scorer`.

    A fold without any scores 0 for every candidate, so that the other folds decide.
    """
    return make_scorer(_rare_rmse, greater_is_better=False, like=y, rarity=rarity or Rarity())


def _sera(y_true: ArrayLike, y_pred: ArrayLike, like: Any, rarity: Rarity) -> float:
    actual, relevance = as_target(y_true), rarity.relevance(y_true if like is None else like)
    return sera(relevance(actual))(actual, np.ravel(y_pred))


def _rare_rmse(y_true: ArrayLike, y_pred: ArrayLike, like: Any, rarity: Rarity) -> float:
    rare = rarity.rows(actual := as_target(y_true), like)
    return rmse(actual, np.ravel(y_pred), rare) if rare.any() else 0.0
