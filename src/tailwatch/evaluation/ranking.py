"""How well a score puts the positive cases first. Tied scores share their places evenly."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Ranking:
    """Scores sorted once, so that the areas under many sets of row weights are cheap.

    >>> Ranking([0.9, 0.5, 0.5, 0.1], [1, 1, 0, 0]).areas()[0]
    0.875
    """

    def __init__(self, score: ArrayLike, outcome: ArrayLike) -> None:
        levels, level = np.unique(-np.asarray(score, dtype=float), return_inverse=True)
        self._cell = 2 * level + np.asarray(outcome, dtype=int)
        self._cells = 2 * len(levels)

    def areas(self, weights: np.ndarray | None = None) -> tuple[float, float]:
        """ROC-AUC and average precision; NaN unless both outcomes occur."""
        counts = np.bincount(self._cell, weights, self._cells)
        misses, hits = counts[::2], counts[1::2]
        if not (hits.any() and misses.any()):
            return np.nan, np.nan
        hits_so_far = hits.cumsum()
        alerts_so_far = np.maximum(hits_so_far + misses.cumsum(), np.finfo(float).tiny)
        roc = (misses * (hits_so_far - hits / 2)).sum() / (hits_so_far[-1] * misses.sum())
        return float(roc), float((hits * hits_so_far / alerts_so_far).sum() / hits_so_far[-1])


def chance_in_top(score: pd.Series, places: int | pd.Series, lists: pd.Series) -> pd.Series:
    """Each row's chance of being among the first `places` of its list, if ties are drawn by lot.

    >>> chance_in_top(pd.Series([9, 5, 5, 1]), 2, pd.Series(["May"] * 4)).tolist()
    [1.0, 0.5, 0.5, 0.0]
    """
    first, last = (score.groupby(lists).rank(end, ascending=False) for end in ("min", "max"))
    return ((places - first + 1) / (last - first + 1)).clip(0, 1)


def alert_rates(alert: ArrayLike, outcome: ArrayLike) -> dict[str, float]:
    """Precision, recall and the share of negatives alerted. An alert may be a chance, 0 to 1."""
    alerts, positive = np.asarray(alert, dtype=float), np.asarray(outcome, dtype=bool)
    hits = alerts[positive].sum()
    shares = {
        "precision": (hits, alerts.sum()),
        "recall": (hits, positive.sum()),
        "false_alert_rate": (alerts[~positive].sum(), (~positive).sum()),
    }
    return {name: part / whole if whole else np.nan for name, (part, whole) in shares.items()}
