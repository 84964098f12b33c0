"""Small tables of pincode-days, and the files that would hold them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tailwatch.aadhaar.load import LAYOUT as WHOLE
from tailwatch.aadhaar.params import COUNTS, SIDES, Params

LAYOUT = replace(WHOLE, families=SIDES)
COVERAGE = [f"{side}_coverage" for side in SIDES]
START = pd.Timestamp("2025-03-03")
TRAIN_UNTIL = START + pd.Timedelta(days=27)


def day(number):
    return START + pd.Timedelta(days=number)


def table(rows, columns=COUNTS):
    """Pincode-days from (day number, pincode, *values) tuples, in the loader's shape."""
    frame = pd.DataFrame(rows, columns=["date", "pincode", *columns])
    frame = frame.astype(dict.fromkeys(columns, float) | {"pincode": str})
    frame = frame.assign(
        date=frame["date"].map(day), state="State", latitude=np.nan, longitude=np.nan
    )
    frame[COVERAGE] = 1.0
    frame["district"] = "District " + frame["pincode"].str[:3]
    labels = dict.fromkeys(["pincode", "state", "district"], "category")
    return frame.astype(labels).sort_values(["date", "pincode"], ignore_index=True)


def steady(pincodes=24, days=50, means=(12, 13, 4, 21), seed=0):
    """Poisson counts in two districts, 600xxx and 700xxx."""
    rng = np.random.default_rng(seed)
    names = [600_001 + number // 2 + 100_000 * (number % 2) for number in range(pincodes)]
    return table([(number, name, *rng.poisson(means)) for number in range(days) for name in names])


def at(days, pincode, *numbers):
    """A mask of one pincode's rows on the given days."""
    return (days["pincode"] == pincode) & days["date"].isin([day(number) for number in numbers])


def side_file(days, side):
    return days[["date", "state", "district", "pincode", *SIDES[side]]].astype(
        dict.fromkeys(["state", "district", "pincode"], object)
    )


def write(folder, **inputs):
    """Parameters for the given frames, each written as the CSV of that input."""
    for name, frame in inputs.items():
        frame.to_csv(folder / f"{name}.csv", index=False, date_format="%Y-%m-%d")
    return Params().changed(data={name: folder / f"{name}.csv" for name in inputs})
