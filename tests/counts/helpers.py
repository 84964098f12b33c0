"""Logs of an invented chain's shops."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")


def day(number):
    return START + pd.Timedelta(days=int(number))


def log(means, seed=0, step=1):
    """Poisson sales around means (periods, shops). Ten shops make a town, along a line."""
    period, shop = np.indices(np.shape(means)).reshape(2, -1)
    return pd.DataFrame(
        {
            "date": START + pd.to_timedelta(period * step, "D"),
            "unit": [f"S{number:03d}" for number in shop],
            "group": [f"Town {number // 10}" for number in shop],
            "sales": np.random.default_rng(seed).poisson(means).ravel(),
        }
    )


def flat(days=90, shops=30, mean=40.0):
    return np.full((days, shops), float(mean))


def findings(study):
    return study.predict().query("finding")
