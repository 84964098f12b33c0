"""Prediction intervals, widened or narrowed until they hold on calls that were held out."""

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from tailwatch.cargo.calls import moving, tonnes
from tailwatch.cargo.models.analogues import AnalogueForest

CALIBRATION_FOLDS = 4


def quantiles(draws: np.ndarray, coverage: float) -> np.ndarray:
    """Three rows: each call's lower bound, median and upper bound, before calibration."""
    return np.quantile(draws, [(1 - coverage) / 2, 0.5, (1 + coverage) / 2], axis=1)


def calibrate(calls: pd.DataFrame, target: str, *, coverage: float, trees: int, seed: int) -> float:
    """The cross-conformal margin, as a share of the upper bound, so that it grows with the ship.

    Every score comes from a real call and a forest, encodings included, that never saw it. It
    is how far the cargo fell outside that forest's range, and negative when it fell inside.
    """
    scored = moving(calls, target)
    scores = []
    for _, test in KFold(CALIBRATION_FOLDS, shuffle=True, random_state=seed).split(scored):
        held_out = scored.iloc[test]
        forest = AnalogueForest(trees=trees // CALIBRATION_FOLDS, seed=seed)
        forest.fit(calls.drop(held_out.index), target)
        low, _, high = quantiles(forest.draw(held_out).tonnes, coverage)
        actual = tonnes(held_out, target).to_numpy()
        scores.append(np.maximum(low - actual, actual - high) / high)
    return conformal_quantile(np.concatenate(scores), coverage)


def conformal_quantile(scores: np.ndarray, coverage: float) -> float:
    """The score of rank ceil((n + 1) x coverage); the largest when there are too few for that.

    >>> conformal_quantile(np.arange(1.0, 20), 0.9)
    18.0
    """
    rank = int(np.ceil(round((len(scores) + 1) * coverage, 9)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])


def interval(
    draws: np.ndarray, ceiling: np.ndarray, *, margin: float, coverage: float
) -> dict[str, np.ndarray]:
    """Each call's `prediction`, with `low` and `high` around it and within what it can carry."""
    low, median, high = quantiles(draws, coverage)
    return {
        "prediction": median,
        "low": np.clip(low - margin * high, 0, median),
        "high": np.clip(high + margin * high, median, ceiling),
    }
