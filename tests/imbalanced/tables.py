"""Small tables with a long upper tail."""

import numpy as np
import pandas as pd


def skewed(size=300, seed=0):
    """Features of every kind, and a log-normal target that follows `size`."""
    rng = np.random.default_rng(seed)
    amount = rng.normal(size=size)
    features = pd.DataFrame(
        {
            "size": amount,
            "loss": rng.normal(-100, 5, size).astype("float32"),
            "count": rng.poisson(1, size).astype("uint8"),
            "nullable": pd.array(rng.integers(-3, 3, size), dtype="Int64"),
            "flag": rng.random(size) < 0.3,
            "kind": pd.Categorical(rng.choice(["b", "a"], size), ["b", "unused", "a"], True),
            "text": rng.choice(["x", "y", "z"], size),
            "object": pd.Series(rng.choice(["p", "q"], size), dtype=object),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9, size=size), "D"),
        }
    )
    return features, pd.Series(np.exp(amount + rng.normal(0, 0.2, size)), name="y")
