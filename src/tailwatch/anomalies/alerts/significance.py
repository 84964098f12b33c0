"""How often chance alone would give an episode, and which episodes are therefore findings.

An episode's `chance` is the number of episodes at least as strong that pure noise would put in a
search of this many units and days.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tailwatch.anomalies.models.surprise import Surprise

# The searches share one false discovery rate, in these parts.
SHARES = {"unit": 0.88, "silence": 0.04, "neighbours": 0.04, "group": 0.04}
SIMULATED_UNITS, SIMULATED_DAYS = 3000, 20
APART = 3
# Means vary as this power of a normal variable: between a gamma (3) and a lognormal (infinity).
# The two differ most in very noisy logs, where the heavier tail is the safe one to assume.
POWER, HEAVIER = 4, 5
# Simulated peaks are counted down to this many. Being a log likelihood ratio, the score's tail
# then thins by a factor of e with each further unit.
FEWEST_PEAKS = 60
# The degrees of freedom are the square of a unit's rows over this.
SETTLING = 12
# The log odds of a day that is no evidence either way.
EVEN_ODDS = -4.6


class NullScores:
    """The surprise engine's scores on noise drawn around the data's own expected counts."""

    def __init__(self, engine: Surprise, features: pd.DataFrame, seed: int) -> None:
        rng = np.random.default_rng(seed)
        rows = features.iloc[rng.integers(len(features), size=SIMULATED_UNITS)]
        _, *forecasts = (values.astype(float) for values in engine.arrays(rows))
        mean, dispersion = np.nan_to_num(forecasts[:2], nan=1)
        spread = np.sqrt(np.log1p(dispersion))
        power = POWER * np.exp(np.minimum(HEAVIER * np.nanmedian(forecasts[1]) ** 2, 5))
        values, vectors = np.linalg.eigh(engine.kinship_ + np.eye(mean.shape[1]))
        mixing = (vectors * np.sqrt(values.clip(0))).T
        belief = np.zeros((len(rows), len(engine.starts_)))
        odds = np.full((SIMULATED_DAYS + 2 * APART, len(rows)), -np.inf)
        for day in range(APART, SIMULATED_DAYS + APART):
            shocks = rng.normal(size=mean.shape) @ mixing
            root = 1 + spread * (shocks - (1 - 1 / power) * spread / 2) / power
            counts = rng.poisson(mean * root.clip(0) ** power)
            odds[day], belief = engine.next_day(belief, engine.evidence(counts, *forecasts))
        # Peaks within a few days of a higher one belong to its episode.
        around = sliding_window_view(odds, 2 * APART + 1, axis=0).max(axis=2)
        self.peaks = np.sort(around[around == odds[APART:-APART]])

    def rate(self, log_odds: np.ndarray) -> np.ndarray:
        """The share of days on which noise has an episode that peaks at least so high."""
        counted = np.minimum(log_odds, self.peaks[-FEWEST_PEAKS])
        higher = len(self.peaks) - np.searchsorted(self.peaks, counted)
        return higher / (SIMULATED_UNITS * SIMULATED_DAYS) * np.exp(counted - log_odds)


def tempered(log_odds: np.ndarray, earlier_rows: np.ndarray) -> np.ndarray:
    """Discounted as by Student's t, since a few rows say little about how much a unit varies."""
    freedom = np.maximum(earlier_rows, 1) ** 2 / SETTLING
    evidence = np.maximum(log_odds - EVEN_ODDS, 0)
    return log_odds - evidence + freedom / 2 * np.log1p(2 * evidence / freedom)


def q_values(chance: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's: the least false discovery rate at which each would be listed.

    >>> q_values(np.array([0.3, 0.01, 0.25, 40])).round(3).tolist()
    [0.1, 0.01, 0.1, 1.0]
    """
    order = np.argsort(chance, kind="stable")
    rates = chance[order] / np.arange(1, len(chance) + 1)
    q = np.empty(len(chance))
    q[order] = np.minimum.accumulate(rates[::-1])[::-1]
    return np.minimum(q, 1)
