"""From one cycle to the next: what is new or dismissed, and how earlier forecasts turned out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.cargo.load.calls import labels, tonnes
from tailwatch.cargo.models.caveats import LOGGED
from tailwatch.cargo.params import Params
from tailwatch.cycles import Cycle

MOST_SLIP = pd.Timedelta(days=10)  # between the ETA that was forecast and the one in the log
_ISSUED = {
    "row": "int",
    "target": "str",
    "vessel": "str",
    "eta": "datetime64[s]",
    "caveat": "str",
    "dismissed": "bool",
    **dict.fromkeys(["probability", "prediction", "low", "high", "expected", "naive"], "float"),
}


def cycle(
    params: Params,
    log: pd.DataFrame,
    forecast: pd.DataFrame,
    carried: Sequence[str],
    folder: Path | None = None,
) -> Cycle:
    """This cycle. A review may name a vessel, or a value of a carried column."""
    known = pd.concat([forecast[["vesselid", *carried]], log.filter(["vesselid"]).astype("str")])
    return Cycle(params, log["eta"].max(), known, folder)


def marked(cycle: Cycle, forecast: pd.DataFrame) -> pd.DataFrame:
    """The forecast with the cycle's marks. A call's discharge and load share theirs."""
    forecast = forecast.assign(vessel=_vessel(forecast))
    tonnes_at_stake = forecast.groupby("row")["expected"].transform("sum")
    calls = forecast.assign(expected=tonnes_at_stake).drop_duplicates("row")
    marks = cycle.mark(calls, key="vessel", stake="expected").set_index("row")
    return forecast.join(marks[marks.columns.difference(forecast.columns, sort=False)], on="row")


def track_record(cycle: Cycle, log: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """Every call forecast in an earlier cycle, with its `outcome` and `actual` tonnes."""
    past = cycle.earlier(_ISSUED)
    fair = ~past["dismissed"] & ~past["caveat"].fillna("").str.contains(LOGGED)
    past = past[fair & past["target"].isin(targets)].drop(columns=["dismissed", "caveat"])
    past = past.merge(_arrivals(past, log), "left", on=["issued", "row"], validate="m:1")
    actual = pd.Series(np.nan, past.index)
    for target in targets:
        actual = actual.mask(past["target"] == target, past["logged_row"].map(tonnes(log, target)))
    overdue = past["eta"] + MOST_SLIP < log["eta"].max()
    outcome = np.select([actual.notna(), overdue], ["arrived", "never came"], "not yet")
    table = past.drop(columns="logged_row").assign(outcome=outcome, actual=actual)
    return table[["issued", *table.columns.drop("issued")]]


def summary(record: pd.DataFrame, by: Sequence[str] = ("issued", "target")) -> pd.DataFrame:
    """Over the calls that arrived: tonnes expected and moved, and the misses on their cargoes."""
    actual = record["actual"]
    cargo = actual.where(actual > 0)
    rows = record.assign(
        absent=record["outcome"] == "never came",
        expected=record["expected"].where(actual.notna()),
        cargo=cargo,
        miss=(cargo - record["prediction"]).abs(),
        naive_miss=(cargo - record["naive"]).abs(),
        held=cargo.between(record["low"], record["high"]),
    )
    sums = {name: (name, "sum") for name in ("absent", "expected", "actual", "held")}
    means = {name: (name, "mean") for name in ("miss", "naive_miss")}
    counts = {
        "calls": ("row", "size"),
        "arrived": ("actual", "count"),
        "cargoes": ("cargo", "count"),
    }
    return rows.groupby(list(by), as_index=False).agg(**counts, **sums, **means)


def _vessel(calls: pd.DataFrame) -> pd.Series:
    """What tells a ship from one file to the next: its id, or else its deadweight."""
    ids, size = labels(calls, "vesselid"), labels(calls, "vesseldwt").str.removesuffix(".0")
    return ids.mask(ids == "", size + " dwt")


def _arrivals(past: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    """For each issue, its calls paired one to one with logged calls of the nearest ETA."""
    calls = past.drop_duplicates(["issued", "row"])[["issued", "row", "vessel", "eta"]]
    logged = pd.DataFrame({"vessel": _vessel(log), "logged": log["eta"], "logged_row": log.index})
    pairs = calls.merge(logged, on="vessel")
    slip = (pairs["logged"] - pairs["eta"]).abs()
    # A call that was in the log at the time is the ship's visit before, not this one.
    since = (pairs["logged"].dt.normalize() > pairs["issued"]) | (slip == pd.Timedelta(0))
    pairs = pairs.assign(slip=slip)[since & (slip <= MOST_SLIP)].sort_values("slip", kind="stable")
    found, taken = {}, set()
    for issued, row, logged_row in pairs[["issued", "row", "logged_row"]].itertuples(index=False):
        if (issued, row) not in found and (issued, logged_row) not in taken:
            found[issued, row] = logged_row
            taken.add((issued, logged_row))
    keys = calls[["issued", "row"]]
    return keys.assign(logged_row=[found.get(key, np.nan) for key in keys.itertuples(index=False)])
