"""A change of unit in a log of loads, where each carrier's capacity is the yardstick.

Loads vary too much for a factor to be read off them exactly, so a change stops the run.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.rows import (
    codes,
    day,
    days,
    files,
    magnitudes,
    marked,
    slices,
)
from tailwatch.tables.table import Table

_FEWEST = 5
_STEP = np.log10(7)  # under ten, so that a factor of ten shows through the loads' own spread
_FAR = np.log10(200)  # barges and the largest tankers are nearer than this
_ORDINARY_SHIP = np.log10(30_000)
_THOUSANDTH = np.log10(0.002)
_OVERLOADED = np.log10(5)
_REMEDY = "Give every row in tonnes"


def in_tonnes(
    table: Table, columns: Sequence[str], *, capacity: str, unit: str, time: str
) -> Table:
    """Stop if part of the log is in another unit; set aside the odd row that must be."""
    frame = table.frame
    size = magnitudes(frame[capacity])
    _refuse_other_capacities(table, size, capacity, unit, time)
    slips = np.zeros(len(frame), bool)
    for name in (name for name in columns if name in frame):
        fill = magnitudes(frame[name]) - size
        known = np.flatnonzero(~np.isnan(fill))
        if not len(known):
            continue
        if len(known) >= _FEWEST and (usual := np.median(fill[known])) >= _OVERLOADED:
            problem = f"is about {fmt.compact(10**usual)} times the deadweight, so in another unit"
            table.refuse(fill >= _OVERLOADED, name, problem, _REMEDY)
        if (
            len(known) >= 2 * _FEWEST
            and usual > _THOUSANDTH - 1
            and fill[known].max() < _THOUSANDTH
        ):
            problem = "is never over 0.2% of the deadweight, so in another unit"
            table.refuse(~np.isnan(fill), name, problem, _REMEDY)
        _refuse_parts(table, fill, name, time, _STEP, " against the deadweight")
        _refuse_scattered(table, fill, name)
        slips |= fill >= _OVERLOADED
    if not slips.any():
        return table
    file, line = table.locate(frame.index[slips][:1]).iloc[0]
    return table.set_aside(slips, "cargo over five times the deadweight").repaired(
        f"Set aside {fmt.plural(slips.sum(), 'call')} with over five times the deadweight in"
        f" cargo, as in row {line} of {file}: one of the two is in another unit."
    )


def like_log(coming: Table, log: Table, capacity: str, *, unit: str) -> None:
    """Stop if the calls to forecast give capacity in another unit than the log does."""
    if capacity not in coming.frame:
        return
    size, past = magnitudes(coming.frame[capacity]), magnitudes(log.frame[capacity])
    if np.isnan(past).all():
        return
    apart = size - np.nanmedian(past)
    odd = (np.abs(apart) >= _FAR) & ((size < np.nanmin(past) - 1) | (size > np.nanmax(past) + 1))
    if unit in coming.frame and unit in log.frame:
        own = pd.Series(past).groupby(log.frame[unit].to_numpy(object)).median()
        change = size - own.reindex(coming.frame[unit].to_numpy(object)).to_numpy()
        differs = np.abs(change) >= _STEP
        if 2 * differs.sum() > np.sum(~np.isnan(change)) >= 3:
            apart, odd = change, differs
    if odd.any():
        problem = f"is {_times(np.median(apart[odd]))} than in the log, so in another unit"
        coming.refuse(odd, capacity, problem, _REMEDY)


def _times(shift: float) -> str:
    factor = 10 ** (round(shift) if abs(shift - round(shift)) < 0.2 else shift)
    direction = "larger" if shift > 0 else "smaller"
    return f"about {fmt.compact(max(factor, 1 / factor))} times {direction}"


def _refuse_other_capacities(
    table: Table, size: np.ndarray, capacity: str, unit: str, time: str
) -> None:
    _refuse_parts(table, size - _ORDINARY_SHIP, capacity, time, _FAR)
    if unit not in table.frame:
        return
    named = table.frame[unit].notna().to_numpy()
    vessels = pd.Series(np.where(named, size, np.nan)).groupby(codes(table.frame[unit]))
    change = size - vessels.transform("max").to_numpy()
    # Names are shared by unrelated ships, so only an exact power of ten counts.
    odd = (change <= -_STEP) & (np.abs(change - np.round(change)) <= 0.01)
    if odd.sum() >= max(_FEWEST, len(size) / 100):
        problem = (
            f"the unit changes: this is {_times(np.median(change[odd]))} than in other calls of the"
            " same vessel"
        )
        table.refuse(odd, capacity, problem, _REMEDY)


def _refuse_parts(
    table: Table, logs: np.ndarray, name: str, time: str, least: float, against: str = ""
) -> None:
    """Stop if a file or a period lies clear of the rest by `least`. Ordinary `logs` are near 0."""
    known = np.flatnonzero(~np.isnan(logs))
    values, when = logs[known], days(table.frame[time])[known]
    for found in _parts(values, files(table)[known], when, least):
        if min(found.sum(), (~found).sum()) < _FEWEST:
            continue
        part = max(found, ~found, key=lambda rows: abs(np.median(values[rows])))
        rest = np.median(values[~part])
        shift = np.median(values[part]) - rest
        clear = (values - rest - shift / 2) * shift > 0
        odd, mixed = clear & part, clear[~part].mean()
        # A port that moves small parcels too has them in every period.
        by_chance = len(known) * max(mixed, 1e-3) ** odd.sum() > 1e-6
        if abs(shift) >= least and clear[part].mean() >= 0.8 and mixed <= 0.2 and not by_chance:
            problem = (
                f"the unit changes: from {day(when[odd].min())} to {day(when[odd].max())} this is"
                f" {_times(shift)}{against} than in the rest of the log"
            )
            table.refuse(marked(table, known[odd]), name, problem, _REMEDY)


def _parts(
    logs: np.ndarray, file: np.ndarray, when: np.ndarray, least: float
) -> Iterator[np.ndarray]:
    """Masks worth testing: each file, and the periods that lie furthest below and above."""
    if len(logs) < 2 * _FEWEST:
        return
    low, high = np.quantile(logs, [0.25, 0.75])
    for rows in slices(file):
        if max(high - np.median(logs[rows]), np.median(logs[rows]) - low) >= least:
            yield file == file[rows[0]]
    order = np.argsort(when, kind="stable")
    for beyond in (logs < high - least * 0.7, logs > low + least * 0.7):
        score = np.append(0, np.cumsum(np.where(beyond[order], 1, -1)))
        end = int((score - np.minimum.accumulate(score)).argmax())
        part = np.zeros(len(logs), bool)
        part[order[score[: end + 1].argmin() : end]] = True
        yield part


def _refuse_scattered(table: Table, fill: np.ndarray, name: str) -> None:
    """Stop if loads form two heaps, a thousandfold apart, with next to nothing between."""
    known = fill[~np.isnan(fill)]
    full = known[(known > -1.3) & (known < _OVERLOADED)]
    if len(full) < _FEWEST:
        return
    for shift in (-3, 3):
        apart = fill - np.median(full)
        heap, between = np.abs(apart - shift) <= 0.5, np.abs(apart - shift * 0.75) <= 0.25
        if heap.sum() >= max(_FEWEST, len(known) / 50, 5 * between.sum()):
            problem = (
                f"the unit changes: this is {_times(shift)} against the deadweight than in the"
                " rest of the log"
            )
            table.refuse(heap, name, problem, _REMEDY)
