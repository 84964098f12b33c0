"""Breaks in who reports when: rows dated far from the rest, and an export that lacks units."""

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.policy import FEW, SEVERAL, THIN, Verdict, codes, days, settle, slices
from tailwatch.tables.table import Table

_YEAR, _FORTNIGHT = 365, 14  # days
_TENTH = 0.1  # of the rows or units: a judgement of what is still a small part


def stray_dates(table: Table, time: str, unit: str | None = None) -> Table:
    """Settle the few rows that a long gap parts from all the others, at either end.

    `unit` is given where each unit has one row a date, so that a mistyped date leaves a hole.
    """
    for sign, side in ((1, "after"), (-1, "before")):
        dated = table.frame[time].notna().to_numpy()
        when = sign * days(table.frame[time])
        sizes = pd.Series(when[dated]).value_counts().sort_index()
        if not (found := _far_end(sizes)):
            continue
        edge, gap, usual_size = found
        rows, strays = dated & (when > edge), sizes[sizes.index > edge]
        thin = strays.max() <= THIN * usual_size
        holes = _fills_a_hole(table.frame, rows, time, unit)
        few = strays.max() <= max(1, THIN * usual_size) and rows.sum() <= max(
            FEW, dated.sum() / 200
        )
        # Without units every date has room, so a hole is proof only for a very few rows.
        telling = holes & (unit is not None or rows.sum() <= max(1, THIN * usual_size))
        verdict: Verdict
        if few and gap > _YEAR / 2 and (telling | (when[rows] - edge > 2 * _YEAR)).all():
            verdict = "proven"
        elif sign > 0 and (thin or gap > 2 * _YEAR or (unit and holes.all())):
            verdict = "undecided"  # these rows would be the latest report
        elif gap > _YEAR / 2:
            verdict = "doubtful"
        else:
            continue
        seen = fmt.say(
            "{rows:# row is|# rows are} dated {gap:# day} or more {side} the rest, from {day:day}",
            rows=rows.sum(),
            gap=gap,
            side=side,
            day=table.frame.loc[rows, time].min(),
        )
        table = settle(table, "stray_date", verdict, rows, seen, column=time)
    return table


def _far_end(sizes: pd.Series) -> tuple[int, int, float] | None:
    """From the rows on each date: the last date of the body, the gap, and its usual rows a date."""
    dates, counts = sizes.index.to_numpy(), sizes.to_numpy()
    gaps, beyond = np.diff(dates), counts.sum() - np.cumsum(counts)[:-1]
    for at in np.flatnonzero((beyond <= _TENTH * counts.sum()) & (gaps >= _FORTNIGHT)):
        if not at:
            continue
        usual_size, tail = np.median(counts[: at + 1][-_FORTNIGHT:]), counts[at + 1 :]
        skipped = gaps[at] / np.quantile(gaps[:at], 1 - _TENTH)
        if (skipped > 1.5 and tail.max() <= THIN * usual_size) or (
            skipped >= SEVERAL and len(tail) <= FEW
        ):
            return dates[at], gaps[at], usual_size
    return None


def _fills_a_hole(frame: pd.DataFrame, rows: np.ndarray, time: str, unit: str | None) -> np.ndarray:
    """For each of the rows: whether, in another year, its date is one that its unit lacks."""
    when, body = frame[time].dt.normalize(), frame[time][~rows].dt.normalize()
    fits = np.zeros(rows.sum(), bool)
    for year in range(body.min().year, body.max().year + 1):
        moved = pd.Series([day + pd.DateOffset(year=year) for day in when[rows]])
        room = moved.between(body.min(), body.max()).to_numpy()
        if unit:
            held = pd.MultiIndex.from_arrays([frame[unit], when])[when.isin(moved) & ~rows]
            room = room & ~pd.MultiIndex.from_arrays([frame[unit][rows], moved]).isin(held)
        fits |= room
    return fits


def partial_export(
    table: Table, *, unit: str, time: str, noun: str, expected: pd.Series | None = None
) -> Table:
    """Say so when the latest reports lack far more units than usually leave. Nothing is changed.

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
    for at in range(max(len(held) - FEW, 0), len(held)):
        lost = np.array([(counts >= len(held) - at).sum() for counts in missed[:0:-1]])
        usual = np.median(lost[:at] / np.maximum(held[:at], 1)) if at else _TENTH
        shrunk = at == len(held) - 1 or len(reports[-1]) <= (1 - _TENTH / 2) * len(reports[at])
        if shrunk and lost[at] >= max(FEW, (_TENTH + 2 * usual) * held[at]):
            return table.repaired(
                f"The latest export looks partial: it lacks {lost[at]:,} of the {held[at]:,} {noun}"
                f" open on {fmt.day(frame[time].iloc[reports[at][0]])} ({lost[at] / held[at]:.0%})."
            )
    return table
