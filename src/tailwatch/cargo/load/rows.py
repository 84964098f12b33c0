"""Tidy the rows of a log or of a list of expected calls, and set aside those that mislead."""

import re

import numpy as np
import pandas as pd

from tailwatch.cargo.load import products
from tailwatch.cargo.load.calls import BEFORE_ARRIVAL, cargo_columns, labels, tonnes
from tailwatch.cargo.params import TARGETS
from tailwatch.tables import Table

# Twenty times the largest ship ever built: such a figure is kilograms, or a slip of the hand.
MOST_TONNES = 10_000_000
_STRAY_ETA = pd.Timedelta(days=180)  # from the middle of the expected calls


def tidy(table: Table, log: pd.DataFrame) -> Table:
    calls = table.frame.copy()
    for name in calls.select_dtypes("number"):
        problem = f"is over {MOST_TONNES:,} tonnes"
        table.refuse(calls[name] > MOST_TONNES, name, problem, "Give tonnes, not kilograms")
    if "vesseldwt" in calls:
        calls["vesseldwt"] = calls["vesseldwt"].replace(0, np.nan)
        table = table.flag(calls["vesseldwt"].isna(), "deadweight blank or 0")
    if "stevedorenames" in calls:
        lists = calls["stevedorenames"].map(_name_list, na_action="ignore")
        calls["stevedorenames"] = lists.astype("str").astype("category")
    if "cargo" in calls:
        calls["cargo"] = products.respelt(calls["cargo"], log["cargo"])
    return table.with_frame(calls)


def without_unknown(table: Table, unknown: pd.Series) -> Table:
    """A call is left out whole, since the rest of its products would pass for its cargo."""
    unknown = unknown[table.frame.index]
    if not unknown.any():
        return table
    first = table.frame.index[unknown][:1]
    if unknown.mean() > 0.5:
        column = table.frame.loc[first[0], cargo_columns(table.frame)].isna().idxmax()
        problem = "the tonnes are not known, as in most of the log"
        table.refuse(unknown, column, problem, "Where that means no cargo, write 0")
    unknown = unknown.groupby(products.call_of(table.frame)).transform("any")
    file, line = table.locate(first).iloc[0]
    rows = "1 row" if unknown.sum() == 1 else f"{unknown.sum():,} rows"
    return table.set_aside(unknown, "cargo not recorded").repaired(
        f"Set aside {rows} with unknown tonnes, first row {line} of {file}."
    )


def without_copies(table: Table) -> Table:
    # Without an id, two equal rows may be sister ships; with another reference, two parcels.
    rows = pd.concat([table.frame, table.features, table.carried], axis=1, ignore_index=True)
    identified = labels(table.frame, "vesselid") != ""
    table = table.set_aside(identified & rows.duplicated(), "exact duplicate")
    visits = _visits(table.frame)
    file = pd.Series(table.file_of(visits.index), visits.index)
    # Files of discharges and of loads, or of one product each, may share a call.
    stated = (tonnes(table.frame, target)[visits.index] > 0 for target in TARGETS)
    keys = [visits["eta"], visits["vessel"], labels(table.frame, "cargo")[visits.index], *stated]
    revised = file < file.groupby(keys).transform("max")
    if not revised.any():
        return table
    return table.set_aside(revised, "the same call is in a later file").repaired(
        f"Calls that are in two files were taken from the later one: {revised.sum():,} in all."
    )


def without_stray_dates(table: Table) -> Table:
    eta = table.frame["eta"]
    stray = (eta - eta.median()).abs() > _STRAY_ETA
    if not 0 < stray.sum() <= max(1, len(eta) / 10) or len(eta) < 3:
        return table
    file, line = table.locate(eta.index[stray][:1]).iloc[0]
    return table.with_frame(table.frame.assign(eta=eta.mask(stray))).repaired(
        f"Expected calls dated months from the rest are in no day's tonnes: row {line} of {file}"
        f" says {eta[stray].iloc[0]:%Y-%m-%d}."
    )


def without_empty_columns(table: Table, log: pd.DataFrame) -> Table:
    """A blank may mean no cargo in the log; throughout a long list it means not known yet."""
    calls = table.frame
    shared = [c for c in BEFORE_ARRIVAL if c in calls and c in log and c != "vesselid"]
    empty = [column for column in shared if calls[column].isna().all()]
    # Dropped only where chance cannot have left so many calls blank.
    unlikely = [c for c in empty if log[c].isna().mean() ** len(calls) < 1e-6]
    return table.with_frame(calls.drop(columns=unlikely))


def flag_repeats(table: Table) -> Table:
    calls = table.frame[products.call_of(table.frame) == table.frame.index]
    return table.flag(_visits(calls).duplicated(), "same vessel and eta as an earlier row")


def _visits(calls: pd.DataFrame) -> pd.DataFrame:
    visits = calls[["eta"]].assign(vessel=labels(calls, "vesselid"))
    return visits[visits["vessel"] != ""].dropna()


def _name_list(text: str) -> str | None:
    return ",".join(sorted({name.strip() for name in re.split("[,;]", text)} - {""})) or None
