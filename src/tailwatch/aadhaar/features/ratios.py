"""The reference method's four features."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from tailwatch.aadhaar.params import COUNTS
from tailwatch.anomalies.layout import Layout, codes

FEATURES = ["bio_demo_ratio", "rolling_mean", "rolling_std", "age_transition_skew"]
ROLLING_ROWS = 7


def ratios(days: pd.DataFrame) -> pd.DataFrame:
    """The four features, on the pincode-days that have both sides."""
    both = days.dropna(subset=COUNTS)
    young, old, demo_young, demo_old = (both[count] for count in COUNTS)
    ratio = (young + old) / (demo_young + demo_old + 1)
    rolling = ratio.groupby(codes(both["pincode"])).rolling(ROLLING_ROWS, min_periods=1)
    return both[["date", "pincode"]].assign(
        bio_demo_ratio=ratio,
        rolling_mean=rolling.mean().droplevel(0),
        rolling_std=rolling.std().droplevel(0).fillna(0),
        age_transition_skew=young / (old + 1),
    )


@dataclass
class Ratios:
    """The four features, standardised on the training period."""

    def fit(self, layout: Layout, days: pd.DataFrame) -> Self:
        """Learn each feature's mean and spread."""
        features = ratios(days)
        self.mean_ = features[FEATURES].mean().to_numpy()
        self.spread_ = features[FEATURES].std(ddof=0).replace(0, 1).to_numpy()
        return self

    def transform(self, days: pd.DataFrame) -> pd.DataFrame:
        """Standardised features, indexed like the rows of `days` that have both sides."""
        features = ratios(days)
        features[FEATURES] = (features[FEATURES] - self.mean_) / self.spread_
        return features
