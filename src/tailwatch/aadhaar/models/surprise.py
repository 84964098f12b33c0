"""The count-surprise engine: the odds that a pincode's counts have left their usual level."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwatch.aadhaar.counts import COUNTS, codes, days_since_previous, each_day
from tailwatch.aadhaar.features.departures import DISPERSION, EXPECTED
from tailwatch.aadhaar.features.negative_binomial import CUSHION, log_ratio
from tailwatch.aadhaar.models.engine import Engine

# Which counts move together (in the order of COUNTS), and how likely that is beforehand.
PATTERNS = {
    (1, 0, 0, 0): 1,
    (0, 1, 0, 0): 1,
    (0, 0, 1, 0): 1,
    (0, 0, 0, 1): 1,
    (1, 0, 1, 0): 1,
    (0, 1, 0, 1): 1,
    (1, 1, 0, 0): 3,
    (0, 0, 1, 1): 3,
    (1, 1, 1, 1): 3,
}
# By what factor they move. Centres shut for ordinary reasons, so a drop needs more evidence.
FACTORS = {2.2: 1, 3.5: 1, 6.0: 1, 0.25: 0.2, 0.07: 0.2}
STARTS = 0.01
CONTINUES = 0.5
# Below these log odds, one day is no more normal than another.
PLAINLY_NORMAL = -12.0


@dataclass
class Surprise(Engine):
    """The log odds that today's counts come from a shifted level, not the expected one.

    This is the forward pass of a hidden Markov model whose states are "normal" and each pattern
    at each factor. Evidence carries over from day to day, so a modest shift that lasts adds up,
    while an ordinary day after a spike is recognised as ordinary at once.
    """

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        counts, expected, dispersion = (
            features[columns].to_numpy() for columns in (COUNTS, EXPECTED, DISPERSION)
        )
        pincodes, kept = codes(features["pincode"]), CONTINUES ** days_since_previous(features)
        share = np.outer(list(FACTORS.values()), list(PATTERNS.values())).ravel()
        starts = STARTS * share / share.sum()
        belief = np.zeros((pincodes.max() + 1, len(starts)))
        log_odds = np.empty(len(features))
        for _, day in each_day(features):
            prior = belief[pincodes[day]] * kept[day, None]
            prior += starts * (1 - prior.sum(axis=1, keepdims=True))
            evidence = _evidence(counts[day], expected[day], dispersion[day].astype(float))
            strongest = evidence.max(axis=1, keepdims=True)
            shifted = prior * np.exp(evidence - strongest)
            total = shifted.sum(axis=1, keepdims=True)
            odds = strongest + np.log(total / (1 - prior.sum(axis=1, keepdims=True)))
            belief[pincodes[day]] = shifted / total * expit(odds)
            log_odds[day] = odds[:, 0]
        return np.maximum(log_odds[rows], PLAINLY_NORMAL)


def _evidence(counts: np.ndarray, expected: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    patterns = np.array(list(PATTERNS), float).T
    counts, expected = counts + CUSHION, expected + CUSHION
    each = (np.nan_to_num(log_ratio(counts, expected, dispersion, factor)) for factor in FACTORS)
    return np.hstack([ratios @ patterns for ratios in each])
