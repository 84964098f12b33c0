"""The report's test of itself: plant anomalies in copies of the data, and score the copies."""

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, by_side, codes
from tailwatch.aadhaar.evaluate import planting
from tailwatch.aadhaar.models import detector
from tailwatch.aadhaar.params import Audit

NAIVE_ROWS = 7
VOLUMES = {"Under 10": 0, "10 to 49": 10, "50 or more": 50}


def run(
    recommended: detector.Detector,
    reference: detector.Detector,
    days: pd.DataFrame,
    train_until: pd.Timestamp,
    settings: Audit,
    seed: int,
) -> pd.DataFrame:
    """One row per pincode-day on trial: its plant (-1 for none) and every engine's score.

    Days on trial come after training, so the fitted detectors serve as they are. They have every
    count that the data has at all, so that both methods are judged on the same rows.
    """
    rng = np.random.default_rng(seed)
    days = planting.excerpt(days, settings.rows, rng)
    complete = days[COUNTS].dropna(axis=1, how="all").notna().all(axis=1)
    on_trial = complete & (days["date"] > train_until)
    typical = days[COUNTS].sum(axis=1)[on_trial].groupby(days["pincode"]).transform("median")
    volume = pd.cut(typical, [*VOLUMES.values(), np.inf], right=False, labels=list(VOLUMES))
    trials = [
        pd.concat(
            [
                copy[["pincode", "plant", "kind", "size"]].assign(volume=volume, naive=naive(copy)),
                detector.score(recommended, copy)[list(recommended.engines)],
                detector.score(reference, copy).add_prefix("reference_"),
            ],
            axis=1,
        )[on_trial]
        for copy in planting.copies(days, on_trial, settings, rng)
    ]
    return pd.concat(trials, ignore_index=True) if trials else pd.DataFrame({"plant": []})


def naive(days: pd.DataFrame) -> pd.Series:
    """The rule of thumb: how many times above or below its last seven days either side is."""
    totals = pd.DataFrame(by_side(days[COUNTS].to_numpy()), days.index)
    pincodes = codes(days["pincode"])
    past = totals.groupby(pincodes).shift().groupby(pincodes).rolling(NAIVE_ROWS, 1).mean()
    return np.exp(np.log((totals + 1) / (past.droplevel(0) + 1)).abs().max(axis=1))
