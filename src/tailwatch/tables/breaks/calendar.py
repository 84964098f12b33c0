"""Breaks in who reports when: a lone date, a partial export, places that stop together."""

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.rows import codes, day, days, files, month, slices
from tailwatch.tables.table import Table

_MONTH = 28  # days, at the least
_HALF_A_YEAR = 180
_NEIGHBOURS = 14  # dates that show what a date usually holds
_LOST_SHARE = 0.2
_FEWEST_LOST = 3
_BY_CHANCE = 0.001


def lone_dates(table: Table, time: str) -> Table:
    """Set aside the few rows dated far before or after all the others, as a wrong year is."""
    dated = table.frame[time].notna().to_numpy()
    when = days(table.frame[time])
    if not dated.any():
        return table
    origin = when[dated].min()
    per_day = np.bincount(when[dated] - origin)
    dates, sizes = np.flatnonzero(per_day) + origin, per_day[per_day > 0]
    if len(dates) < 3:
        return table
    # Logs often start thinly, and a stray early row does less harm: it must lie further out.
    first = dates[_strays(-dates[::-1], sizes[::-1], at_start=True)]
    last = dates[-1 - _strays(dates, sizes, at_start=False)]
    lone = dated & ((when < first) | (when > last))
    if not lone.any():
        return table
    name = month if np.diff(dates).min() >= _MONTH else day
    file, line = table.locate(table.frame.index[lone][:1]).iloc[0]
    return table.set_aside(lone, "date far outside the rest").repaired(
        f"Set aside {fmt.plural(lone.sum(), 'row')} dated outside the rest, {name(first)} to"
        f" {name(last)}: row {line} of {file} says {name(when[lone][0])}."
    )


def _strays(dates: np.ndarray, sizes: np.ndarray, *, at_start: bool) -> int:
    """How many of the last of these rising dates stand apart from the body of the data."""
    gaps, total = np.diff(dates), sizes.sum()
    beyond = total - np.cumsum(sizes)[:-1]
    for edge in np.flatnonzero(beyond <= total / 10):
        inside, tail = gaps[:edge], sizes[edge + 1 :]
        if not len(inside) or gaps[edge] < _NEIGHBOURS:
            continue
        usual_size = np.median(sizes[: edge + 1][-_NEIGHBOURS:])
        usual_gap, monthly = np.quantile(inside, 0.9), np.median(inside) >= _MONTH
        few = beyond[edge] <= max(3, total / 200)
        thin = few and tail.max() <= max(usual_size / 4, 0 if monthly else 3)
        if at_start:
            far = gaps[edge] >= max(2 * _MONTH, min(10 * usual_gap, 2 * usual_gap + 200))
        else:
            # One row would otherwise become the latest report of a whole portfolio.
            far = gaps[edge] >= 5 * usual_gap or (monthly and tail.max() <= usual_size / 15)
        misdated_day = not monthly and len(tail) <= 2 and gaps[edge] >= _HALF_A_YEAR
        if far and (thin or misdated_day):
            return len(tail)
    return 0


def partial_export(
    table: Table, *, unit: str, time: str, noun: str, expected: pd.Series | None = None
) -> Table:
    """Say so when the latest reports lack far more units than usually leave between two.

    `expected` marks the rows after which a unit should report again.
    """
    frame = table.frame
    units, when = codes(frame[unit]), days(frame[time])
    due = np.full(len(frame), True) if expected is None else expected[frame.index].to_numpy(bool)
    reports = list(slices(when))
    held = np.array([due[rows].sum() for rows in reports[:-1]])
    # How many reports each row's unit then misses, so that units which skip some are usual too.
    missed, next_seen = [], np.full(units.max(initial=0) + 1, np.inf)
    for at, rows in reversed(list(enumerate(reports))):
        missed.append(next_seen[units[rows[due[rows]]]] - at - 1)
        next_seen[units[rows]] = at
    for at in range(max(len(held) - 3, 0), len(held)):
        lost = np.array([(counts >= len(held) - at).sum() for counts in missed[:0:-1]])
        usual = np.median(lost[:at] / np.maximum(held[:at], 1)) if at else _LOST_SHARE / 2
        shrunk = len(reports[-1]) <= (1 - _LOST_SHARE / 4) * len(reports[at])
        if (shrunk or at == len(held) - 1) and lost[at] >= max(
            _FEWEST_LOST, (_LOST_SHARE / 2 + 2 * usual) * held[at]
        ):
            return table.repaired(
                f"The latest export looks partial: it lacks {lost[at]:,} of the {held[at]:,} {noun}"
                f" open in {month(when[reports[at][0]])} ({lost[at] / held[at]:.0%}), which are"
                " therefore not judged."
            )
    return table


def stopped(
    frame: pd.DataFrame, *, unit: str, time: str, until: pd.Timestamp | None = None
) -> pd.Series:
    """The last date of each unit that stopped reporting together with a fifth or more of all."""
    units, when = codes(frame[unit]), days(frame[time])
    last, silent, regular = _silences(units, when, until)
    gone = _together(last, silent, regular)
    rows = gone[units] & (when == last[units])
    return frame[rows].drop_duplicates(unit).set_index(unit)[time]


def stopped_places(
    table: Table,
    *,
    unit: str,
    time: str,
    noun: str,
    group: str | None = None,
    until: pd.Timestamp | None = None,
) -> Table:
    """Say so when many units, or all of a file's, stop together, or the last day lacks many.

    `until` is the last date of the study's other inputs. One unit falling silent is no break.
    """
    frame = table.frame
    if frame.empty:
        return table
    units, when = codes(frame[unit]), days(frame[time])
    last, silent, regular = _silences(units, when, until)
    gone = _together(last, silent, regular)
    for rows in slices(files(table)):
        members = np.bincount(units[rows], minlength=len(last)).astype(bool) & regular
        if members.sum() >= _FEWEST_LOST and silent[members].all():
            gone |= members
    if gone.any():
        where = _named(frame.loc[gone[units], group]) if group and group in frame else ""
        return table.repaired(
            f"{gone.sum():,} of {np.count_nonzero(np.bincount(units)):,} {noun}{where} stopped"
            f" reporting by {day(last[gone].max())}, so nothing is known of them since."
        )
    recent = np.flatnonzero(when > when.max() - 4 * _NEIGHBOURS)
    *before, latest = [len(np.unique(units[recent[rows]])) for rows in slices(when[recent])]
    fewest = min(before[-_NEIGHBOURS:]) if len(before) >= _FEWEST_LOST else 0
    if latest <= min((1 - _LOST_SHARE) * fewest, fewest - 2 * np.sqrt(fewest)):
        return table.repaired(
            f"The latest export looks partial: {day(when.max())} has {latest:,} {noun}, against"
            f" {np.median(before[-_NEIGHBOURS:]):,.0f} usually. The others are not judged that day."
        )
    return table


def _last_dates(units: np.ndarray, when: np.ndarray) -> np.ndarray:
    last = np.full(units.max(initial=0) + 1, when.min(initial=0))
    np.maximum.at(last, units, when)
    return last


def _silences(
    units: np.ndarray, when: np.ndarray, until: pd.Timestamp | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By unit: its last date, whether it is silent against its own habit, and if it has one."""
    dates = np.sort(pd.unique(when))
    if until is not None and len(dates) > 1:
        step = int(np.median(np.diff(dates)))
        dates = np.append(dates, np.arange(dates[-1] + step, days(pd.Series([until]))[0] + 1, step))
    last, first = _last_dates(units, when), -_last_dates(units, -when)
    start, end = np.searchsorted(dates, first), np.searchsorted(dates, last)
    reports = np.zeros(len(last), np.int64)
    for rows in slices(when):
        reports[units[rows]] += 1  # once a day, however many rows
    rate = reports / np.maximum(end - start + 3, reports + 2)
    missed = len(dates) - 1 - end
    return last, (missed >= 3) & ((1 - rate) ** missed < _BY_CHANCE), reports >= _NEIGHBOURS / 2


def _together(last: np.ndarray, silent: np.ndarray, regular: np.ndarray) -> np.ndarray:
    """The silent units whose last dates fall in a week that holds a fifth of the regular ones'."""
    gone = np.zeros(len(last), bool)
    silent = silent & regular
    for end in np.unique(last[silent]):
        week = silent & (last <= end) & (last > end - 7)
        if week.sum() >= max(_FEWEST_LOST, _LOST_SHARE * regular.sum()):
            gone |= week
    return gone


def _named(groups: pd.Series) -> str:
    names = sorted(map(str, groups.dropna().unique()))
    return f" (in {', '.join(names[:3])}{' and others' * (len(names) > 3)})" if names else ""
