"""Clean logs for the tests to break."""

import numpy as np
import pandas as pd

from tailwatch.common.params import Frame
from tailwatch.tables import Column, read_table

PANEL = {"unit": "project", "time": "month"}
DAILY = {"unit": "place", "time": "date"}
_KINDS = {
    **dict.fromkeys(["project", "place", "vessel"], "id"),
    **dict.fromkeys(["month", "due"], "month"),
    **{"date": "date", "eta": "time", "district": "text"},
}


def table(*files):
    names = dict.fromkeys(name for file in files for name in file)
    return read_table(
        [Frame(file, f"{letter}.csv") for letter, file in zip("abcdefghijkl", files, strict=False)],
        [Column(name, _KINDS.get(name, "number")) for name in names],
    )


def panel(seed=0, projects=20, months=30):
    """Costs that are revised now and then, by up to 60%."""
    rng = np.random.default_rng(seed)
    revisions = np.where(
        rng.random((projects, months)) < 0.08, rng.uniform(1, 1.6, (projects, months)), 1
    )
    cost = (rng.lognormal(6, 1, (projects, 1)) * revisions.cumprod(axis=1)).round(1)
    built = rng.uniform(0.2, 3, (projects, months)).cumsum(axis=1).round(1)
    return pd.DataFrame(
        {
            "project": np.repeat([f"P{n:02}" for n in range(projects)], months),
            "month": np.tile(pd.date_range("2020-01", periods=months, freq="MS"), projects),
            "cost": cost.ravel(),
            "spent": (cost * built / 100).round(2).ravel(),
            "built": built.ravel(),
            "due": pd.Timestamp("2025-06-01"),
        }
    )


def counts(seed=0, places=24, first="2025-03-03", last="2025-05-20", level=20):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product(
        [pd.date_range(first, last), range(100, 100 + places)], names=["date", "place"]
    ).to_frame(index=False)
    return rows.assign(
        district=np.where(rows["place"] % 2, "North End", "South End"),
        young=rng.poisson(level / 4, len(rows)),
        old=rng.poisson(level, len(rows)),
    )


def calls(seed=0, size=240):
    """Barges to bulkers; a third carry nothing, and one in ten a small parcel."""
    rng = np.random.default_rng(seed)
    fleet = (10 ** rng.uniform(3.3, 5.3, 50)).round(-2)
    vessel = rng.integers(0, 50, size)
    fill = np.where(rng.random(size) < 0.1, 10 ** rng.uniform(-2, -1, size), rng.beta(5, 2, size))
    return pd.DataFrame(
        {
            "eta": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.exponential(20, size).cumsum().round(), "h"),
            "vessel": vessel,
            "dwt": fleet[vessel],
            "tonnes": (fleet[vessel] * fill * (rng.random(size) < 0.67)).round(),
        }
    )


def scaled(frame, rows, factor, *columns):
    return frame.assign(**{name: frame[name] * np.where(rows, factor, 1) for name in columns})


def untouched(result):
    return not (result.aside or result.repairs)
