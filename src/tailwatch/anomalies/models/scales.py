"""From an engine's raw score to one between 0 and 1. Scales are learnt on the training period."""

from dataclasses import dataclass
from typing import Self

import numpy as np

# Quantiles of the training scores, as rarity: 1 is one day in 10, 2 is one in 100.
RARITIES = np.linspace(0, 1.7, 35)
TAIL_FROM = 20


@dataclass
class MinMax:
    """0 at the lowest training score and 1 at the highest."""

    def fit(self, scores: np.ndarray) -> Self:
        """Note the range of the training scores."""
        self.low_, self.range_ = scores.min(), np.ptp(scores) or 1.0
        return self

    def transform(self, scores: np.ndarray) -> np.ndarray:
        """Scores beyond the training range stop at its ends."""
        return np.clip((scores - self.low_) / self.range_, 0, 1)


@dataclass
class TailScale:
    """How rare a score is among ordinary days: 0.4 is one in 100, and 0.7 about one in 3,000.

    The top 2% of training scores play no part, since they hold the anomalies. Beyond that point
    the scale continues as an exponential tail, and never reaches 1, so extremes keep their order.
    `power` is applied to raw scores first, to give them such a tail. `least_tail` is the smallest
    rise in score that may count as ten times rarer: a short or dull training period would
    otherwise make every ripple an alert.
    """

    least_tail: float
    power: float = 1.0

    def fit(self, scores: np.ndarray) -> Self:
        """Note the quantiles of the training scores, and how fast their tail thins."""
        self.quantiles_ = np.quantile(scores**self.power, 1 - 10**-RARITIES)
        climb = self.quantiles_[-1] - self.quantiles_[TAIL_FROM]
        self.tail_ = max(climb / (RARITIES[-1] - RARITIES[TAIL_FROM]), self.least_tail)
        return self

    def transform(self, scores: np.ndarray) -> np.ndarray:
        """Near 0 for most days, so that a rise means something."""
        scores = scores**self.power
        # Read from the top down, so that a score shared by many days counts as common.
        rarity = np.interp(-scores, -self.quantiles_[::-1], RARITIES[::-1])
        rarity += np.maximum(scores - self.quantiles_[-1], 0) / self.tail_
        odds = 2 / 3 * (rarity / 2) ** 2.25
        return odds / (1 + odds)
