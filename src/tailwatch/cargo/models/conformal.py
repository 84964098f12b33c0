"""Prediction intervals, widened or narrowed until they hold on calls that were held out."""

import numpy as np
from numpy.typing import ArrayLike

MIDDLE = (0.4, 0.45, 0.5, 0.55, 0.6)  # averaged, since a median of few parcel sizes jumps
HEADROOM = 1.05  # over the fullest ship, so that even its range can widen


def quantiles(draws: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each call's lower bound, middle and upper bound, before calibration."""
    low, high, *middle = np.quantile(draws, [(1 - coverage) / 2, (1 + coverage) / 2, *MIDDLE], 1)
    return low, np.mean(middle, axis=0), high


def margin(draws: np.ndarray, actual: np.ndarray, fullest: np.ndarray, coverage: float) -> float:
    """How far both bounds must move, each as a share of its room: to nothing, and to a full ship.

    `draws` come from models that never saw these calls. A score is how far the cargo fell outside
    its range, and negative when it fell inside.
    """
    low, _, high = quantiles(draws, coverage)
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
    draws: np.ndarray, fullest: np.ndarray, ceiling: np.ndarray, *, margin: float, coverage: float
) -> dict[str, np.ndarray]:
    """Each call's `prediction`, with `low` and `high` around it and within what it can carry."""
    low, middle, high = quantiles(draws, coverage)
    # Whole tonnes, outwards: a standard parcel on the bound must not miss it by rounding.
    low = np.floor(low * (1 - margin))
    high = np.ceil(high + margin * (HEADROOM * fullest - high))
    return {
        "prediction": middle,
        "low": np.clip(low, 0, middle),
        "high": np.maximum(np.minimum(high, ceiling), middle),
    }


def interval_score(actual: ArrayLike, low: ArrayLike, high: ArrayLike, level: float) -> float:
    """Winkler's score: a range's width, plus a price for each tonne by which it missed."""
    outside = np.abs(np.clip(actual, low, high) - np.asarray(actual))
    return float(np.mean(np.subtract(high, low) + 2 / (1 - level) * outside))
