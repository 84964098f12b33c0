"""A real event of any size, anywhere in clean data, is there after loading, or the run asks."""

import numpy as np
import pandas as pd
import pytest

from tailwatch import Aadhaar, Cargo, Counts, Imbalanced, Overruns
from tests.tables.breaks.logs import calls, counts, loaded_or_asked, panel, published, scaled

SEEDS = range(6)
REMARKS = ["Total outage", "All tills down", "Max", "Total", "count verified", "Average day"]


def size(rng):
    """Round factors as often as others, since those look like changes of unit."""
    return (
        rng.choice([10, 100, 1000, 0.1, 0.01]) if rng.random() < 0.5 else 10 ** rng.uniform(-2, 3)
    )


def surge(log, rng, first_days=True):
    """Some units, or all, for some days: often at a month's edge or the log's end."""
    dates, units = log["date"].drop_duplicates(), log["unit"].unique()
    edges = dates[dates.dt.is_month_end | (dates.dt.is_month_start & first_days)]
    start = rng.choice([dates.iloc[-1], rng.choice(edges), rng.choice(dates[dates.dt.day > 1])])
    during = log["date"].between(
        start, pd.Timestamp(start) + pd.Timedelta(days=rng.choice([0, 2, 30]))
    )
    hit = log["unit"].isin(rng.choice(units, rng.choice([1, 3, len(units)]), replace=False))
    event = scaled(log, during & hit, size(rng), "count").round({"count": 0})
    return event.assign(remark=np.where(during & hit, rng.choice(REMARKS), ""))


@pytest.mark.parametrize("seed", [*SEEDS, 153])
def test_counts(seed):
    rng = np.random.default_rng(seed)
    log = surge(counts(seed, places=rng.choice([4, 12])), rng)
    if seed % 3 == 0:  # the last days come after a pause
        resumed = log["date"] > "2025-05-18"
        log.loc[resumed, "date"] += pd.Timedelta(days=rng.choice([17, 200, 330]))
    frame = loaded_or_asked(Counts, log, measures="count").frame
    assert frame["count"].tolist() == log["count"].tolist()


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_a_burst_of_equal_events(seed):
    rng = np.random.default_rng(seed)
    log = counts(seed, places=4, level=2)
    log = log.loc[log.index.repeat(log["count"].astype(int))].reset_index(drop=True)
    log["count"] = rng.integers(100, 90_000, len(log))
    log = log.iloc[[*log.index, *[rng.choice(log.index)] * rng.choice([5, 30, 900])]]
    log = log.assign(reference=np.arange(len(log))) if seed % 2 else log
    frame = loaded_or_asked(Counts, log, measures="count", rows="events").frame
    assert frame["count"].sum() == log["count"].sum()


@pytest.mark.parametrize("seed", SEEDS)
def test_aadhaar(seed):
    """The log's first 1st is ordinary, so its publisher has already turned to daily rows."""
    rng = np.random.default_rng(seed)
    clean = counts(seed, places=12, first="2025-02-20")
    log = pd.concat([clean[:120], surge(clean[120:], rng)])
    frame = loaded_or_asked(Aadhaar, published(log)).frame
    assert frame["bio_age_17_"].tolist() == log["count"].tolist()


@pytest.mark.parametrize("seed", range(12))
def test_overruns(seed):
    """A lasting revision of a few projects, with their spending or without."""
    rng = np.random.default_rng(seed)
    clean = panel(seed, projects=rng.choice([8, 30]), months=14)
    hit = rng.choice(clean["project_id"].unique(), rng.choice([1, 1, 3, 4]), replace=False)
    rows = clean["project_id"].isin(hit) & (clean["month"] >= rng.choice(clean["month"][1:14]))
    revised = scaled(clean, rows, size(rng), *["cost", "expenditure"][: rng.integers(1, 3)])
    frame = loaded_or_asked(Overruns, revised).frame
    np.testing.assert_allclose(frame[["cost", "expenditure"]], revised[["cost", "expenditure"]])


@pytest.mark.parametrize("seed", SEEDS)
def test_cargo(seed):
    """For a call, a week or a season, ships come fuller, up to their deadweight, or emptier."""
    rng = np.random.default_rng(seed)
    log = scaled(calls(seed), True, rng.choice([1, 0.1]), "discharge")
    start = rng.integers(len(log))
    rows = (log.index >= start) & (log.index < start + rng.choice([1, 8, 80]))
    log["discharge"] = scaled(log, rows, size(rng), "discharge")["discharge"].clip(
        upper=log["vesseldwt"]
    )
    if seed % 3 == 0:
        log.loc[log.index[-3:], "eta"] += pd.Timedelta(days=rng.choice([21, 200]))
    frame = loaded_or_asked(Cargo, log).frame
    assert frame["discharge1"].sum() == pytest.approx(log["discharge"].sum())


@pytest.mark.parametrize("seed", SEEDS)
def test_imbalanced(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"kind": rng.choice(["a", "b"], 80), "x": rng.random(80), "y": rng.gamma(2, 9, 80)}
    )
    rows = table.index.isin(rng.choice(80, rng.choice([1, 3]))) if seed % 2 else table.index >= 60
    table = scaled(table, rows, size(rng), "y").assign(note=np.where(rows, rng.choice(REMARKS), ""))
    frame = loaded_or_asked(
        lambda data: Imbalanced(target="y", data=data), table[:60], table[60:]
    ).frame
    np.testing.assert_allclose(frame["y"], table["y"])
