"""Simulated update counts, written with the faults of the published files.

Place names are invented, and pincodes count down from 999999, which no civilian area uses.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator

from tailwatch.aadhaar.params import COUNTS, SIDES, Data, Params
from tailwatch.anomalies.params import Simulation
from tailwatch.tables import write_csv

FIRST_DAY = pd.Timestamp("2025-06-01")
DISTRICT_PINCODES = 40
STATES = ["Uttar Sagar", "Dakshin Vana", "Purva Giri"]
_STARTS = ["Tarun", "Veda", "Kanak", "Meghan", "Neel", "Suvan"]
_NAMES = [start + end for end in ("pur", "garh", "nagar", "kot") for start in _STARTS]
# Per count, in the order of COUNTS.
SHARE_OF_UPDATES = np.array([0.25, 0.25, 0.06, 0.44])
DISPERSION = np.array([0.12, 0.04, 0.04, 0.03])
SATURDAY = np.array([1.7, 0.8, 1.5, 0.9])
SUNDAY = np.array([0.2, 0.35, 0.35, 0.4])


def write(folder: Path, params: Params) -> Data:
    """Write both sides and the pincodes' coordinates."""
    rng, settings = np.random.default_rng(params.seed), params.simulation
    places = _places(max(settings.size // settings.days, 1), rng)
    dates = pd.date_range(FIRST_DAY, periods=settings.days)
    means = _means(places, dates, rng) * _anomalies(len(places), settings, rng)
    counts = rng.poisson(means * rng.gamma(1 / DISPERSION, DISPERSION, means.shape))

    placed = places.sample(frac=0.95, random_state=rng)
    write_csv(placed[["pincode", "latitude", "longitude"]], folder / "coordinates.csv")
    for side, of_side in zip(SIDES, np.split(counts, len(SIDES), axis=2), strict=True):
        write_csv(_published(side, of_side, places, rng), folder / f"{side}.csv")
    return Data.model_validate({name: folder / f"{name}.csv" for name in (*SIDES, "coordinates")})


def _places(pincodes: int, rng: Generator) -> pd.DataFrame:
    area, within = np.divmod(np.arange(pincodes), DISTRICT_PINCODES)
    centres = rng.uniform([19, 75], [25, 83], (area.max() + 1, 2))
    position = (centres[area] + rng.normal(0, 0.18, (pincodes, 2))).round(5)
    names = [f"{name} {lap + 1}" if lap else name for lap in range(len(centres)) for name in _NAMES]
    return pd.DataFrame(position, columns=["latitude", "longitude"]).assign(
        area=area,
        state=np.array(STATES)[area // 5 % len(STATES)],
        district=[names[number] for number in area],
        pincode=999_999 - DISTRICT_PINCODES * area - within,
    )


def _means(places: pd.DataFrame, dates: pd.DatetimeIndex, rng: Generator) -> np.ndarray:
    """Ordinary updates per (day, pincode, count)."""
    days, pincodes, area = len(dates), len(places), places["area"].to_numpy()
    size = rng.lognormal(np.log(28), 0.9, (pincodes, 1))
    means = size * SHARE_OF_UPDATES * rng.lognormal(0, 0.3, (pincodes, len(COUNTS)))
    means = means * _drift((days, pincodes, 1), 0.12, rng)
    means *= _drift((days, area.max() + 1, len(COUNTS)), 0.2, rng)[:, area]
    means *= rng.lognormal(0, 0.1, (days, area.max() + 1, 1))[:, area]
    means[dates.day_of_week == 5] *= SATURDAY
    # Some centres open on Sundays and holidays, and others hardly do.
    closed = (dates.day_of_week == 6) | (rng.random(days) < 0.02)
    means[closed] *= SUNDAY * rng.lognormal(0, 0.4, (pincodes, 1))
    # School drives raise children's biometric updates through the year.
    means[..., 0] *= np.linspace(0.7, 1.5, days)[:, None]
    outage = days * 3 // 4
    means[outage : outage + 2, :, 2:] *= 0.1
    return means


def _drift(shape: tuple[int, ...], spread: float, rng: Generator) -> np.ndarray:
    memory = 0.97
    steps = rng.normal(0, spread * np.sqrt(1 - memory**2), shape)
    for day in range(1, len(steps)):
        steps[day] += memory * steps[day - 1]
    return np.exp(steps)


def _anomalies(pincodes: int, settings: Simulation, rng: Generator) -> np.ndarray:
    """Factors that are 1 except in camps, batches of updates and shutdowns."""
    factors = np.ones((settings.days, pincodes, len(COUNTS)), np.float32)
    groups, mean_days = [[0], [0, 1], [2, 3], [3], [0, 1, 2, 3]], 2.5
    for _ in range(round(settings.anomalies * settings.days * pincodes / mean_days)):
        start, length = rng.integers(settings.days), rng.geometric(1 / mean_days)
        factor = rng.uniform(2, 7) if rng.random() < 0.8 else rng.uniform(0.03, 0.2)
        moved = groups[rng.integers(len(groups))]
        factors[start : start + length, rng.integers(pincodes), moved] = factor
    return factors


def _published(side: str, counts: np.ndarray, places: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """One side's counts (day, pincode, 2) as its file lists them."""
    dates = pd.date_range(FIRST_DAY, periods=len(counts))
    months = pd.date_range(end=FIRST_DAY, periods=3, freq="MS")[:-1]
    monthly = rng.poisson(30 * counts.mean(axis=0), (len(months), *counts.shape[1:]))
    listed = (counts.sum(axis=2) > 0) & (rng.random(counts.shape[:2]) > 0.04)
    if side == "demographic":
        listed[len(dates) * 5 // 10 : len(dates) * 6 // 10] = False
    day, place = np.nonzero(np.concatenate([monthly.sum(axis=2) > 0, listed]))
    values = np.concatenate([monthly, counts])[day, place]

    # Some pincode-days are split between two spellings of their district.
    split = np.flatnonzero((rng.random(len(day)) < 0.03) & (values.min(axis=1) > 1))
    moved = np.maximum(rng.binomial(values[split] - 1, 0.3), 1)
    values[split] -= moved
    misspelt = places["district"].str.replace("a", "aa", n=1) + " *"
    relisted = places.assign(state=places["state"].str.upper(), district=misspelt)
    labels = pd.concat([places, relisted])[["state", "district", "pincode"]].astype("category")
    rows = labels.iloc[np.concatenate([place, place[split] + len(places)])].reset_index(drop=True)
    written = months.append(dates).strftime("%d-%m-%Y")
    rows.insert(0, "date", pd.Categorical.from_codes(np.concatenate([day, day[split]]), written))
    rows[SIDES[side]] = np.concatenate([values, moved])
    repeats = rows.sample(frac=0.2 if side == "biometric" else 0.0, random_state=rng)
    rows = pd.concat([rows, repeats]).sample(frac=1, random_state=rng)
    return rows.rename(columns={"demo_age_17_": "Demo_age_17+"})
