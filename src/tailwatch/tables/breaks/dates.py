"""Breaks in who reports when: rows dated far from the rest, and an export that lacks units."""

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.policy import FEW, SEVERAL, THIN, Verdict, days, settle
from tailwatch.tables.table import Table

_YEAR, _FORTNIGHT = 365, 14  # days
_TENTH = 0.1  # of the rows or units: a judgement of what is still a small part
_SLIPS = 0.005  # of the rows: a judgement of how many may be mistyped


def stray_dates(table: Table, time: str, unit: str | None = None) -> Table:
    """Settle the few rows that a long gap parts from all the others, at either end.

    `unit` is given where each unit has one row a date, so that a mistyped date leaves a hole.
    """
    for sign, side in ((1, "after"), (-1, "before")):
        dated, when = table.frame[time].notna().to_numpy(), sign * days(table.frame[time])
        sizes = pd.Series(when[dated]).value_counts().sort_index()
        if not (found := _far_end(sizes)):
            continue
        edge, gap, thin = found
        rows, largest = dated & (when > edge), sizes[sizes.index > edge].max()
        few = largest <= max(1, thin) and rows.sum() <= max(FEW, _SLIPS * dated.sum())
        wrong_year = _fills_a_hole(table.frame[time], table.frame.get(unit), rows, few)
        wrong_year |= when[rows] - edge > SEVERAL * _YEAR
        verdict: Verdict = "doubtful"
        if few and gap > _YEAR / 2 and wrong_year.all():
            verdict = "proven"
        elif side == "after" and (largest <= thin or wrong_year.all()):
            verdict = "undecided"  # these rows would be the latest report
        elif gap <= _YEAR / 2:
            continue
        seen = fmt.say("{n:# row is|# rows are} dated {gap:# day}", n=rows.sum(), gap=gap)
        seen += f" or more {side} the rest, from {fmt.day(table.frame[time][rows].min())}"
        table = settle(table, "stray_date", verdict, rows, seen, column=time)
    return table


def _far_end(sizes: pd.Series) -> tuple[int, int, float] | None:
    """From the rows on each date: the last date of the body, the gap, and a thin date's rows."""
    dates, counts = sizes.index.to_numpy(), sizes.to_numpy()
    gaps, beyond = np.diff(dates), counts.sum() - np.cumsum(counts)[:-1]
    for at in np.flatnonzero(((beyond <= _TENTH * counts.sum()) & (gaps >= _FORTNIGHT))[1:]) + 1:
        thin, tail = THIN * np.median(counts[: at + 1][-_FORTNIGHT:]), counts[at + 1 :]
        periods = round(gaps[at] / np.quantile(gaps[:at], 1 - _TENTH))
        if (periods > 1 and tail.max() <= thin) or (periods >= SEVERAL and len(tail) <= FEW):
            return dates[at], gaps[at], thin
    return None


def _fills_a_hole(
    times: pd.Series, units: pd.Series | None, rows: np.ndarray, few: bool
) -> np.ndarray:
    """For each of the rows: whether, in another year, its date is one that its unit lacks.

    Without units every date has room, so the row must also be written among the others.
    """
    dates = times.dt.normalize()
    calendar = pd.date_range(dates[~rows].min(), dates[~rows].max())
    if few and units is not None and units.nunique() > 1:  # they cannot fill a day that all lack
        calendar = calendar.intersection(dates[~rows].unique())
    day = dates.dt.month * 100 + dates.dt.day
    room = day[rows].map((calendar.month * 100 + calendar.day).value_counts())
    if units is not None:
        return np.array(room > dates.mask(rows).groupby([units, day]).transform("nunique")[rows])
    body = dates.index[~rows]
    return np.array((room > 0) & (room.index > body.min()) & (room.index < body.max()))


def partial_export(
    table: Table, *, unit: str, time: str, noun: str, expected: pd.Series | None = None
) -> Table:
    """Say so when the latest reports lack far more units than usually leave. Nothing is changed.

    `expected` marks the rows after which a unit should report again.
    """
    frame = table.frame[[time, unit]].drop_duplicates().sort_values(time, kind="stable")
    report = frame[time].rank(method="dense") - 1
    sizes = report.value_counts().sort_index().to_numpy()
    # How many reports each row's unit then misses, so that units which skip some are usual too.
    missed = report.groupby(frame[unit]).shift(-1).fillna(np.inf) - report - 1
    missed = missed if expected is None else missed[expected[missed.index]]
    for back in range(min(FEW, len(sizes) - 1), 0, -1):
        at = len(sizes) - 1 - back
        lost = (missed >= back).groupby(report).agg(["sum", "size", "mean"]).reindex(range(at + 1))
        gone, held, share = lost.iloc[-1]
        usual = lost["mean"][:at].fillna(0).median() if at else _TENTH
        shrunk = back == 1 or sizes[-1] <= (1 - _TENTH / 2) * sizes[at]
        if shrunk and gone >= FEW and share >= _TENTH + 2 * usual:
            return table.repaired(
                f"The latest export looks partial: it lacks {gone:,.0f} of the {held:,.0f} {noun}"
                f" listed for {fmt.day(frame[time][report == at].iloc[0])} ({share:.0%})."
            )
    return table
