"""Progress given as shares, such as 0.41, where percentages are expected."""

import numpy as np
import pandas as pd

from tailwatch.tables.breaks.rows import (
    codes,
    days,
    files,
    histories,
    magnitudes,
    marked,
    slices,
    words,
)
from tailwatch.tables.breaks.units import GROWING_STEP, converted, export_shifts, which_reports
from tailwatch.tables.table import Table

_LARGEST_SHARE = 1.5
_MANY_ADVANCES = 8
_USUAL_ADVANCE = 10  # points between two reports


def in_percent(table: Table, column: str, *, unit: str, time: str) -> Table:
    """Read shares as percentages, whether in the whole column or in some files, months or rows."""
    if column not in table.frame or not (table.frame[column] > 0).any():
        return table
    values = table.frame[column].to_numpy()
    small = (values > 0) & (values <= _LARGEST_SHARE)
    if _all_shares(values):
        sentence = f"{words(column).capitalize()} is given in shares, so 0.41 is read as 41%."
        return converted(table.repaired(sentence), column, -2.0 * small, flag=False)
    shares = small & (
        _by_file(table, values, unit)
        | _by_export(table, column, unit, time)
        | _by_habit(table, values, unit)
        | _by_project(table, values, unit, time)
    )
    if not shares.any():
        return table
    table = table.repaired(
        f"The unit of {words(column)} changes: {which_reports(table, shares, unit, time)} in"
        " shares, so 0.41 is read as 41% there."
    )
    return converted(table, column, -2.0 * shares)


def _all_shares(values: np.ndarray) -> bool:
    given = values[values > 0]
    fractional = (given % 1 > 0).any()
    return bool(fractional and given.max() <= _LARGEST_SHARE and np.mean(given <= 1) >= 0.8)


def _by_file(table: Table, values: np.ndarray, unit: str) -> np.ndarray:
    """Files whose projects have nothing but shares, in any file."""
    units, shares = codes(table.frame[unit]), np.zeros(len(values), bool)
    highest = pd.Series(values).groupby(units).transform("max").to_numpy()
    for rows in slices(files(table)):
        shares[rows] = _all_shares(np.append(values[rows], highest[rows])) and (
            len(np.unique(highest[rows])) >= 3
        )
    return shares


def _by_habit(table: Table, values: np.ndarray, unit: str) -> np.ndarray:
    """Projects that advance report after report and never pass 1, when others are far beyond."""
    units = codes(table.frame[unit])
    projects = pd.Series(values).groupby(units).agg(["max", "nunique"])
    highest = projects.loc[projects["nunique"] >= _MANY_ADVANCES, "max"]
    under, just_over = (highest <= 1.05).sum(), highest.between(1.05, 5, "right").sum()
    if under < max(3, len(highest) / 20, 4 * just_over):
        return np.zeros(len(values), bool)
    return np.isin(units, projects.index[(projects["max"] <= 1.05) & (projects["nunique"] >= 3)])


def _by_export(table: Table, column: str, unit: str, time: str) -> np.ndarray:
    shift = export_shifts(table, magnitudes(table.frame[column]), unit, time, GROWING_STEP)
    percent = (table.frame[column] > _LARGEST_SHARE).to_numpy()
    return np.asarray(shift <= (np.median(shift[percent]) if percent.any() else 0) - GROWING_STEP)


def _by_project(table: Table, values: np.ndarray, unit: str, time: str) -> np.ndarray:
    """Runs of small values that, times 100, carry on from the percentage before or into the next.

    Progress that was reset to under 1% does not.
    """
    rows, opens = histories(table, values > 0, unit, time)
    value, when = values[rows], days(table.frame[time])[rows]
    small = value <= _LARGEST_SHARE
    before = np.where(opens, np.nan, np.roll(value, 1))
    after = np.where(np.roll(opens, -1), np.nan, np.roll(value, -1))
    run = np.cumsum(opens | (small != np.roll(small, 1)))

    fell = small & (before >= 5) & (100 * value >= before - 1)
    fellows = pd.Series(fell).groupby(when).transform
    together = (fellows("sum") >= 3) & (fellows("mean") >= 0.05)
    carries_on = fell & (together.to_numpy() | (100 * value <= before + _USUAL_ADVANCE))
    advances = np.bincount(run, value > before)[run]
    leads_in = small & (after >= 20) & (np.abs(after - 100 * value) <= _USUAL_ADVANCE / 2)
    joined = np.bincount(run, carries_on | (leads_in & (advances >= 4)))[run] > 0
    return marked(table, rows[joined])
