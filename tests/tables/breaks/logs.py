"""Clean logs for the tests to break."""

import re

import numpy as np
import pandas as pd

from tailwatch.errors import InputError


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
            "project_id": np.repeat([f"P{n:02}" for n in range(projects)], months),
            "month": np.tile(pd.date_range("2020-01", periods=months, freq="MS"), projects),
            "cost": cost.ravel(),
            "expenditure": (cost * built / 100).round(2).ravel(),
            "physical_progress": built.ravel(),
            "completion": pd.Timestamp("2025-06-01"),
        }
    )


def counts(seed=0, places=24, first="2025-03-03", last="2025-05-20", level=20):
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product(
        [pd.date_range(first, last), range(100, 100 + places)], names=["date", "unit"]
    ).to_frame(index=False)
    return rows.assign(
        count=rng.poisson(level, len(rows)).astype(float),
    )


def published(log):
    """A log of counts, as Aadhaar's publisher writes it."""
    return pd.DataFrame(
        {
            "date": log["date"],
            "district": np.where(log["unit"] % 2, "North End", "South End"),
            "pincode": 600_000 + log["unit"],
            "bio_age_5_17": log["count"] // 4,
            "bio_age_17_": log["count"].round(),
        }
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
            "vesselid": vessel,
            "vesseldwt": fleet[vessel],
            "discharge": (fleet[vessel] * fill * (rng.random(size) < 0.67)).round(),
        }
    )


def scaled(frame, rows, factor, *columns):
    return frame.assign(**{name: frame[name] * np.where(rows, factor, 1) for name in columns})


def loaded(study, *files, breaks=None, **data):
    return study(data=data | {"breaks": breaks or {}}).load(list(files))


def loaded_or_asked(study, *files, **data):
    """The dataset; after a stop, which must offer the choice, the one that 'keep' gives."""
    try:
        return loaded(study, *files, **data)
    except InputError as error:
        kind = re.search(r"breaks: \{(\w+): keep\}", str(error))
        if not kind:
            raise
        return loaded(study, *files, breaks={kind[1]: "keep"}, **data)
