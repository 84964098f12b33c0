from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch import Imbalanced
from tailwatch.balancing.params import Params

SMALL = Params.read(Path(__file__).with_name("small.yaml"))


def study(**settings):
    return Imbalanced(SMALL, **{"target": "cost"} | settings)


def bills(rows, seed=0):
    """Only large machines can have a fault, which makes the bill several times as high."""
    rng = np.random.default_rng(seed)
    size, kind = rng.random(rows), rng.choice(["pump", "fan"], rows)
    fault = (size > 0.8) & (rng.random(rows) < 0.5)
    cost = 10 + 5 * size + rng.normal(0, 1, rows) + fault * rng.uniform(20, 30, rows)
    jobs = [f"J{seed}-{n}" for n in range(rows)]
    return pd.DataFrame({"cost": cost, "size": size, "kind": kind, "job": jobs})


def dated(table, per_day=4):
    days = pd.to_timedelta(np.arange(len(table)) // per_day, unit="D")
    return table.assign(day=pd.Timestamp("2024-01-01") + days)
