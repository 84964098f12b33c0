"""Regression errors that take row weights, so that they bootstrap, and paired comparisons.

Every metric is `metric(actual, predicted, weights=None)`, and is NaN when no row has weight.
They equal scikit-learn's, whose checks of input make each call 15 to 70 times as slow; a report's
bootstraps make tens of thousands of calls.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.evaluation.comparison import DRAWS, Comparison, Statistic

Metric = Callable[..., float]


def mae(actual: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Mean absolute error."""
    return _mean(*_misses(actual, predicted, weights))


def rmse(actual: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Root mean squared error."""
    misses, weights = _misses(actual, predicted, weights)
    return _mean(misses**2, weights) ** 0.5


def median_error(
    actual: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None
) -> float:
    """Median absolute error. A weight must be whole: it counts as that many copies of its row."""
    misses, weights = _misses(actual, predicted, weights)
    return float(np.median(misses.repeat(weights.astype(int)))) if weights.any() else np.nan


def sera(relevance: ArrayLike) -> Metric:
    """The squared error-relevance area (Ribeiro and Moniz, 2020), given each row's relevance.

    It integrates, over cut-offs from 0 to 1, the squared error of the rows at least that relevant.
    A row counts until the cut-off passes its relevance, so the area is a weighted sum.

    >>> sera([0.0, 0.5, 1.0])([1, 2, 3], [5, 4, 0])
    11.0
    """

    def area(actual: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
        misses, weights = _misses(actual, predicted, weights)
        return float((weights * np.asarray(relevance) * misses**2).sum())

    return area


def on_rows(metric: Metric, rows: ArrayLike) -> Metric:
    """The metric on the rows marked true only, such as the rare ones.

    >>> on_rows(mae, [False, True])([1, 50], [2, 40])
    10.0
    """
    mask = np.asarray(rows, dtype=float)

    def limited(actual: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
        return metric(actual, predicted, mask if weights is None else mask * np.asarray(weights))

    return limited


def compare(
    actual: ArrayLike,
    predictions: pd.DataFrame,
    metrics: Mapping[str, Metric],
    *,
    baseline: str,
    seed: int,
    groups: ArrayLike | None = None,
    draws: int = DRAWS,
) -> pd.DataFrame:
    """Score each column of `predictions`, alone and paired against the `baseline` column.

    The table is `Comparison.table`'s. `groups` labels rows that are resampled together.
    """
    figures = statistic(actual, predictions, metrics)
    units = np.arange(len(predictions)) if groups is None else groups
    paired = Comparison(figures, units, list(metrics), list(predictions), seed=seed, draws=draws)
    return paired.table(baseline)


def statistic(actual: ArrayLike, predictions: pd.DataFrame, metrics: Mapping) -> Statistic:
    """Each metric of each column, as a function of the rows' weights."""
    truth, columns = np.asarray(actual, dtype=float), predictions.to_numpy(dtype=float).T.copy()
    return lambda weights: [[each(truth, c, weights) for c in columns] for each in metrics.values()]


def _misses(
    actual: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    misses = np.abs(np.asarray(actual, dtype=float) - np.asarray(predicted, dtype=float))
    return misses, np.ones(len(misses)) if weights is None else np.asarray(weights, dtype=float)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    total = weights.sum()
    return float((values * weights).sum() / total) if total else np.nan
