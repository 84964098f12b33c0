"""How well a score puts the positive cases first, and how often its chances come true."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

_ROWS_PER_BIN, _MOST_BINS = 40, 10


class Ranking:
    """Scores sorted once, so that areas under many row weights are cheap. Ties share their places.

    >>> Ranking([0.9, 0.5, 0.5, 0.1], [1, 1, 0, 0]).areas()[0]
    0.875
    """

    def __init__(self, score: ArrayLike, outcome: ArrayLike) -> None:
        scores, positive = -np.asarray(score, dtype=float), np.asarray(outcome, dtype=bool)
        # Only the scores of positives matter. Each has three cells: the negatives between it and
        # the one before, those tied with it, and the positives. A missing score comes last.
        levels = np.unique(scores[positive])
        level = np.searchsorted(levels, scores)
        tied = np.searchsorted(levels, scores, "right") > level
        self._levels = len(levels) + 1
        self._cell = level + self._levels * (tied.astype(int) + positive)

    def areas(self, weights: np.ndarray | None = None) -> tuple[float, float]:
        """ROC-AUC and average precision; NaN unless both outcomes occur."""
        above, tied, hits = np.bincount(self._cell, weights, 3 * self._levels).reshape(3, -1)
        hits_so_far, misses_so_far = hits.cumsum(), (above + tied).cumsum()
        positives, negatives = hits_so_far[-1], misses_so_far[-1]
        if not (positives and negatives):
            return np.nan, np.nan
        outranked = np.einsum("i,i", hits, misses_so_far) - np.einsum("i,i", hits, tied) / 2
        precision = hits_so_far / (hits_so_far + misses_so_far + np.finfo(float).tiny)
        average = np.einsum("i,i", hits, precision) / positives
        return float(1 - outranked / (positives * negatives)), float(average)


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


def reliability(probability: pd.Series, outcome: pd.Series) -> pd.DataFrame:
    """Mean `predicted` and `observed` in bins of about equal `rows`. Ties share a bin."""
    bins = int(np.clip(len(outcome) // _ROWS_PER_BIN, 1, _MOST_BINS))
    place = (probability.rank(method="min") - 1) * bins // max(len(outcome), 1)
    grouped = pd.DataFrame({"predicted": probability, "observed": outcome}).groupby(place)
    return grouped.mean().assign(rows=grouped.size()).reset_index(drop=True)
