"""Telling a month's total, dated its first or last day, from an ordinary day."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.rows import codes, day, days, slices
from tailwatch.tables.table import Table

_BASELINE_DAYS = 10
# Times an ordinary day. Where no daily rows lead up to the date, less is proof enough.
_MONTH_AT_LEAST, _AMONG_DAYS_AT_LEAST, _PLAINLY = 6, 10, 15
# Fewer units than this could surge together by chance.
_CROWD = 10


def monthly_totals(
    table: Table, counts: Sequence[str], *, unit: str, time: str, region: pd.Series | None = None
) -> Table:
    """Set aside the rows that are totals for a month.

    A date is judged by the ten days before it (at the start of the data, the first ten), so later
    days change no verdict. Each `region` may have turned daily at its own time.
    """
    frame = table.frame
    if frame.empty:
        return table
    units, when = codes(frame[unit]), days(frame[time])
    total = np.nansum(frame[list(counts)].to_numpy(float), axis=1)
    regions = np.zeros(units.max() + 1, np.int64)
    if region is not None:
        regions[units] = codes(region[frame.index])
    monthly = _monthly(units, when, total, regions)
    if not monthly.any():
        return table
    period = " to ".join(dict.fromkeys([day(when[monthly].min()), day(when[monthly].max())]))
    return table.set_aside(monthly, "total for a whole month").repaired(
        f"Set aside {fmt.plural(monthly.sum(), 'row')} holding a whole month's total ({period})."
    )


def _monthly(
    units: np.ndarray, when: np.ndarray, total: np.ndarray, regions: np.ndarray
) -> np.ndarray:
    by_day = {int(when[rows[0]]): rows for rows in slices(when)}
    dates = pd.to_datetime(list(by_day), unit="D")
    edges = np.array(list(by_day))[dates.is_month_start | dates.is_month_end]
    daily = np.setdiff1d(list(by_day), edges)
    if not len(daily):
        return np.full(len(when), True)

    def largest(date: int) -> np.ndarray:
        """Each unit's largest row, which a repeated row does not change; NaN without one."""
        values = np.full(len(regions), np.nan)
        np.fmax.at(values, units[by_day[date]], total[by_day[date]])
        return values

    monthly = np.zeros(len(when), bool)
    habits: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    for date in edges:
        before = int(daily.searchsorted(date))
        span = daily[max(before - _BASELINE_DAYS, 0) :][:_BASELINE_DAYS]
        usual = np.ma.masked_invalid([largest(d) for d in span]).mean(axis=0).filled(np.nan)
        usual = np.maximum(usual, 1)
        ratio = largest(date) / usual
        isolated = before == 0 or date - daily[before - 1] > 7
        verdict = _as_a_crowd(ratio, regions, isolated=isolated)
        # A unit that gave a total a month ago may go on doing so after the others have stopped.
        for was_total, was_large in (habits[d] for d in range(date - 31, date - 27) if d in habits):
            verdict |= was_total & (ratio >= _MONTH_AT_LEAST) | was_large & (ratio >= _PLAINLY)
        habits[date] = verdict & ~np.isnan(largest(date)), ratio >= _PLAINLY

        rows = by_day[date]
        own = units[rows]
        # The day's own row may stand beside the total.
        ordinary = (total[rows] < 3 * usual[own]) & (ratio[own] >= _MONTH_AT_LEAST) & (not isolated)
        monthly[rows] = verdict[own] & ~ordinary
        large = ~monthly[rows] & (total[rows] >= _AMONG_DAYS_AT_LEAST * usual[own])
        for others in _months_around(date, by_day) if large.any() else ():
            sums = np.bincount(units[others], total[others] * ~monthly[others], len(regions))[own]
            sums = sums - total[rows] * (when[others[0]] <= date <= when[others[-1]])
            monthly[rows] |= large & (total[rows] == sums)
    return monthly


def _as_a_crowd(ratio: np.ndarray, regions: np.ndarray, *, isolated: bool) -> np.ndarray:
    """By unit: whether the typical unit of its region, or else of all, has a month's worth."""
    least = _MONTH_AT_LEAST if isolated else _AMONG_DAYS_AT_LEAST
    known = pd.Series(ratio).dropna()
    if isolated:
        overall = known.empty or known.median() >= least
    elif len(known) >= _CROWD:
        overall = known.median() >= least
    else:
        overall = len(known) >= 3 and known.min() >= _PLAINLY
    by_region = known.groupby(regions[known.index]).agg(["median", "size"])
    own = by_region.loc[by_region["size"] >= _CROWD, "median"] >= least
    return np.array(own.reindex(regions, fill_value=overall), bool)


def _months_around(date: int, by_day: dict[int, np.ndarray]) -> list[np.ndarray]:
    """The rows of the date's own month and, for a 1st, of the month before."""
    months = np.unique(np.array([date - 1, date], "M8[D]").astype("M8[M]"))
    spans = (np.arange(month, month + 1, dtype="M8[D]").astype(int) for month in months)
    found = ([by_day[d] for d in span if d in by_day] for span in spans)
    return [np.concatenate(rows) for rows in found if rows]
