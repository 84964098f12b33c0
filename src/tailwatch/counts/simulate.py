"""A simulated log of an invented bank's branches: daily withdrawals and disputed payments."""

from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.counts.params import Data, Params
from tailwatch.tables import write_csv

FIRST_DAY = pd.Timestamp("2025-01-06")
REGIONS = ["Northmoor", "Eastmere", "Southfell", "Westhollow", "Midvale"]
REGION_BRANCHES = 25
# Per measure: a typical branch's count on a weekday, and its dispersion.
MEASURES = {"withdrawals": (60, 0.02), "disputes": (3, 0.1)}
WEEK = np.array([1.15, 1.0, 0.95, 1.0, 1.3, 0.6, 0.25])
MEAN_DAYS = 2.5


def write(folder: Path, params: Params) -> Data:
    """Branches have weekly habits and slow waves; some are bursty, and a few rows are absent."""
    rng, settings = np.random.default_rng(params.seed), params.simulation
    days, branches = settings.days, max(settings.size // settings.days, 1)
    region = np.arange(branches) // REGION_BRANCHES
    typical, dispersion = np.array([*MEASURES.values()]).T
    time = np.arange(days)[:, None]
    waves = np.exp(0.25 * np.sin(2 * np.pi * (time / 150 + rng.random(branches))))
    week = (WEEK[:, None] * rng.lognormal(0, 0.15, (7, branches)))[time[:, 0] % 7]
    busy = rng.lognormal(0, 0.08, (days, region.max() + 1))[:, region]
    means = (rng.lognormal(0, 0.8, branches) * waves * week * busy)[..., None] * typical
    for _ in range(round(settings.anomalies * days * branches / MEAN_DAYS)):
        start, length = rng.integers(days), rng.geometric(1 / MEAN_DAYS)
        factor = rng.uniform(2, 7) if rng.random() < 0.8 else rng.uniform(0.03, 0.2)
        means[start : start + length, rng.integers(branches), rng.integers(len(typical))] *= factor
    spread = dispersion * np.where(rng.random((branches, 1)) < 0.1, 6, 1)
    counts = rng.poisson(means * rng.gamma(1 / spread, spread, means.shape))

    day, branch = np.nonzero(rng.random((days, branches)) > 0.01)
    centres = rng.uniform([44, 0], [50, 9], (region.max() + 1, 2))
    position = (centres[region] + rng.normal(0, 0.3, (branches, 2))).round(4)
    names = [f"{name} {n + 1}" if n else name for n in range(len(centres)) for name in REGIONS]
    places = pd.DataFrame({"branch": [f"B{n + 1:04d}" for n in range(branches)]})
    places["region"], places[["latitude", "longitude"]] = np.array(names)[region], position
    log = places.iloc[branch].assign(date=FIRST_DAY + pd.to_timedelta(day, "D"))
    log[list(MEASURES)] = counts[day, branch]
    write_csv(log, file := folder / "branches.csv")
    columns = {"unit": "branch", "group": "region"}
    return Data.model_validate({"counts": file, "columns": columns, "measures": list(MEASURES)})
