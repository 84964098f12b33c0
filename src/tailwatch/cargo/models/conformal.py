"""Prediction intervals, widened or narrowed until they hold on calls that were held out."""

import numpy as np
from numpy.typing import ArrayLike

HEADROOM = 1.05  # over the fullest ship, so that even its range can widen


def quantiles(draws: np.ndarray, coverage: float) -> np.ndarray:
    """The calls' lower bounds and their upper bounds, before calibration."""
    return np.quantile(draws, [(1 - coverage) / 2, (1 + coverage) / 2], axis=1)


def margin(draws: np.ndarray, actual: np.ndarray, fullest: np.ndarray, coverage: float) -> float:
    """How far both bounds must move, each as a share of its room: to nothing, and to a full ship.

    `draws` come from models that never saw these calls. A score is how far the cargo fell outside
    its range, and negative when it fell inside.
    """
    low, high = quantiles(draws, coverage)
    scores = np.maximum((low - actual) / low, (actual - high) / (HEADROOM * fullest - high))
    return conformal_quantile(scores, coverage)


def conformal_quantile(scores: np.ndarray, coverage: float) -> float:
    """The score of rank ceil((n + 1) x coverage); the largest when there are too few for that.

    >>> conformal_quantile(np.arange(1.0, 20), 0.9)
    18.0
    """
    rank = int(np.ceil(round((len(scores) + 1) * coverage, 9)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])


def interval(
    draws: np.ndarray, fullest: np.ndarray, *, margin: float, coverage: float
) -> tuple[np.ndarray, np.ndarray]:
    """The calls' calibrated bounds."""
    low, high = quantiles(draws, coverage)
    # Whole tonnes, outwards: a standard parcel on the bound must not miss it by rounding.
    return np.floor(low * (1 - margin)), np.ceil(high + margin * (HEADROOM * fullest - high))


def interval_score(actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float) -> float:
    """Winkler's score: a range's width, plus a price for each tonne by which it missed."""
    outside = np.abs(np.clip(actual, low, high) - np.asarray(actual))
    return float(np.mean(np.subtract(high, low) + 2 / (1 - level) * outside))
