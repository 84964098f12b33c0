"""A change of unit in a panel, where each project's earlier reports are the yardstick.

Amounts are handled as base-10 logarithms, so a `shift` of 2 is a factor of 100.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.rows import (
    codes,
    days,
    files,
    histories,
    magnitudes,
    marked,
    month,
    slices,
    words,
)
from tailwatch.tables.table import Table

_FEWEST = 3  # projects that must move together
_LEAST_SHARE = 0.002  # and of a large panel, in which slips of the pen coincide
_COST_STEP = np.log10(3)
GROWING_STEP = np.log10(20)  # spending and progress multiply by themselves in their first months
_EXACT = np.log10(1.01)
_ROUGHLY = np.log10(1.3)
_REVISED = np.log10(2)
_FILES_APART = np.log10(50)
_BARELY_STARTED = 0.02
_REMEDY = "Give every row in one unit"


def same_unit(table: Table, columns: Sequence[str], *, unit: str, time: str) -> Table:
    """Bring amounts into the unit of the opening reports, or stop where that cannot be known.

    The first column leads. The others are in its unit, and may change with it or by themselves.
    """
    names = [name for name in columns if name in table.frame and (table.frame[name] > 0).any()]
    if not names:
        return table
    logs = {name: magnitudes(table.frame[name]) for name in names}
    lead, *others = names
    shared = export_shifts(table, logs[lead], unit, time, _COST_STEP)
    own = _own_shifts(table, logs[lead] - shared, logs, unit, time)
    shifts, level = {lead: shared + own}, logs[lead] - shared - own
    _refuse_files_apart(table, level, lead, unit)
    for name in others:
        shift = sum(_if_followed(table, logs[name], part, unit, time) for part in (shared, own))
        value = logs[name] - shift
        started = value - level >= np.log10(_BARELY_STARTED)
        shifts[name] = shift + export_shifts(table, value, unit, time, GROWING_STEP, started)
        _refuse_column_apart(table, logs[name] - shifts[name] - level, name, lead)
    moved = {name: (shift != 0) & ~np.isnan(logs[name]) for name, shift in shifts.items()}
    changed = [name for name in names if moved[name].any()]
    if not changed:
        return table
    rows, shift = moved[changed[0]], shifts[changed[0]][moved[changed[0]]]
    usual = pd.Series(shift).mode()[0]
    rows, more = rows & (shifts[changed[0]] == usual), np.sum(shift != usual)
    table = table.repaired(
        f"The unit of {' and '.join(map(words, changed))} changes:"
        f" {which_reports(table, rows, unit, time)} {fmt.compact(10 ** abs(usual))} times"
        f" {'larger' if usual > 0 else 'smaller'} than the others, and converted to match them"
        + (f", like {more:,} more in other units." if more else ".")
    )
    for name in changed:
        table = converted(table, name, np.where(moved[name], shifts[name], 0))
    return table


def export_shifts(
    table: Table,
    logs: np.ndarray,
    unit: str,
    time: str,
    least: float,
    telling: np.ndarray | None = None,
) -> np.ndarray:
    """Each row's shift, shared by its whole file and period and decided from earlier ones.

    Only `telling` rows serve as a yardstick for later ones.
    """
    units, when, file = codes(table.frame[unit]), days(table.frame[time]), files(table)
    standing, shifts = np.full(units.max() + 1, np.nan), np.zeros(len(logs))
    by_file: dict[int, float] = {}
    shift = 0.0
    for rows in slices(when * len(table.sources) + file):
        shift = by_file.get(file[rows[0]], shift)
        steps = logs[rows] - standing[units[rows]]
        steps = steps[~np.isnan(steps)]
        if len(steps) and abs((step := float(np.median(steps))) - shift) >= least:
            agreeing = np.sum(np.abs(steps - step) <= max(_ROUGHLY, abs(step - shift) / 5))
            returning = abs(step) <= _ROUGHLY
            if agreeing >= max(1 if returning else _FEWEST, 0.75 * len(steps)):
                shift = round(step) if abs(step - round(step)) <= _ROUGHLY * least / 0.8 else step
        shifts[rows] = by_file[file[rows[0]]] = shift
        kept = rows[~np.isnan(logs[rows]) & (True if telling is None else telling[rows])]
        standing[units[kept]] = logs[kept] - shift
    if not shifts.any():
        return shifts
    # The opening year sets the unit, so that neither one odd first file nor a later one can.
    opening = when <= max(when.min() + 365, np.unique(when)[:3][-1])
    tally = pd.Series(shifts[opening][np.argsort(when[opening])]).value_counts(sort=False)
    return np.asarray(shifts - tally.idxmax())


def _own_shifts(
    table: Table, logs: np.ndarray, given: dict[str, np.ndarray], unit: str, time: str
) -> np.ndarray:
    """Shifts of single projects in the first of the `given` columns: steps by a power of ten.

    A step that is not exact, because of a revision at the same time, needs a witness: other
    projects, another column, or a size that no other project comes near.
    """
    name, *others = given
    rows, opens = histories(table, ~np.isnan(logs), unit, time)
    when, project = days(table.frame[time])[rows], np.cumsum(opens)
    step = np.where(opens, 0, np.diff(logs[rows], prepend=0))
    power = np.round(step)
    exact = (power != 0) & (np.abs(step - power) <= _EXACT)
    shifts = np.zeros(len(logs))
    near = (power != 0) & (np.abs(step - power) <= _REVISED)
    if not near.any():
        return shifts
    steady = ~np.isin(project, project[near & (np.abs(power) >= 2)])
    band = np.quantile(logs[rows[steady]], [0.02, 0.98]) if steady.any() else (-99, 99)
    outlandish = np.abs(logs[rows] - np.clip(logs[rows], *band)) >= 2
    witnessed = exact | outlandish | np.roll(outlandish, 1)
    for other in others:
        witnessed |= np.abs(np.diff(given[other][rows], prepend=0) - power) <= _REVISED
    kind = when * 1000 + power
    enough = np.maximum(_FEWEST, _LEAST_SHARE * pd.Series(when).groupby(when).transform("size"))
    together = (pd.Series(exact).groupby(kind).transform("sum") >= enough).to_numpy()
    slips = near & (together | (witnessed & (np.abs(power) >= 2)))
    # The way back needs no witness, however much was revised meanwhile.
    away = pd.Series(power).where(slips).groupby(project).transform("first").to_numpy()
    back = ~slips & (step / away < -0.6)
    slips, power = slips | back, np.where(back, -away, power)
    levels = pd.Series(np.where(slips, power, 0)).groupby(project).cumsum().to_numpy()
    touched = np.flatnonzero(np.isin(project, project[slips]))
    for part in slices(project[touched]):
        own = touched[part]
        shifts[rows[own]] = levels[own] - _right_level(levels[own], logs[rows[own]], *band)
    # A project first listed after its fellows changed unit could be in either.
    lasting = slips & together & np.isin(project, project[np.roll(opens, -1) & (levels != 0)])
    if lasting.any() and (opens & (when >= when[lasting].min())).any():
        problem = (
            f"the unit changes, by a factor of {fmt.compact(10 ** abs(power[lasting][0]))}, for"
            f" some projects and not for others from {month(when[lasting].min())}"
        )
        table.refuse(marked(table, rows[lasting]), name, problem, _REMEDY)
    return shifts


def _right_level(levels: np.ndarray, logs: np.ndarray, low: float, high: float) -> float:
    """The level at which the project is most like the others in size; else its opening one."""

    def doubt(level: float) -> tuple[float, int]:
        size = np.median(logs[levels == level])
        return max(low - _COST_STEP - size, size - high - _COST_STEP, 0), -sum(levels[:3] == level)

    return float(min(pd.unique(levels), key=doubt))


def _if_followed(
    table: Table, logs: np.ndarray, shift: np.ndarray, unit: str, time: str
) -> np.ndarray:
    """The leading column's shift, if this column jumps where that one does."""
    if not shift.any():
        return shift
    rows, opens = histories(table, ~np.isnan(logs), unit, time)
    step, jump = np.diff(logs[rows]), np.diff(shift[rows])
    at = (jump != 0) & ~opens[1:]
    follows = np.abs(step - jump)[at] < np.abs(step[at])
    return shift if 2 * follows.sum() >= len(follows) else np.zeros_like(shift)


def _refuse_files_apart(table: Table, logs: np.ndarray, name: str, unit: str) -> None:
    """Files with no project in common have only their sizes to be compared by."""
    if len(table.sources) < 2:
        return
    file = files(table)
    sizes = pd.Series(logs).groupby([file, codes(table.frame[unit])]).first().dropna()
    by_file = sizes.groupby(level=0).agg(["median", "size"]).query(f"size >= {2 * _FEWEST}")
    if len(by_file) < 2:
        return
    usual = by_file.loc[by_file["size"].idxmax()]
    apart = by_file["median"] - usual["median"]
    odd = apart.abs().idxmax()
    if abs(apart[odd]) >= _FILES_APART:
        problem = (
            f"amounts are about {fmt.compact(10 ** abs(apart[odd]))} times"
            f" {'larger' if apart[odd] > 0 else 'smaller'} than in"
            f" {table.sources[usual.name].name}, which looks like another unit"
        )
        table.refuse(file == odd, name, problem, f"{_REMEDY}, or join the files if they are")


def _refuse_column_apart(table: Table, over_lead: np.ndarray, name: str, lead: str) -> None:
    known = over_lead[~np.isnan(over_lead)]
    if len(known) >= 2 * _FEWEST and (usual := np.median(known)) >= GROWING_STEP:
        problem = f"is usually {fmt.compact(10**usual)} times the {words(lead)}, so in another unit"
        table.refuse(over_lead >= GROWING_STEP, name, problem, "Give both in one unit")


def converted(table: Table, name: str, shifts: np.ndarray, *, flag: bool = True) -> Table:
    """The table with the shifts taken out of a column."""
    values = table.frame[name].to_numpy(float)
    amounts = values / 10.0**shifts
    # Rounding off the division's last bits keeps an unchanged amount equal to its neighbours.
    at = np.flatnonzero(shifts)
    scale = 10.0 ** (11 - np.floor(np.log10(amounts[at])))
    amounts[at] = np.round(amounts[at] * scale) / scale
    table = table.flag((shifts != 0) & flag, f"{words(name)} in another unit, converted")
    return table.with_frame(table.frame.assign(**{name: amounts}))


def which_reports(table: Table, rows: np.ndarray, unit: str, time: str) -> str:
    units, when = table.frame.loc[rows, unit].unique(), days(table.frame[time])[rows]
    period = " to ".join(dict.fromkeys([month(when.min()), month(when.max())]))
    whose = f" of project {units[0]}" if len(units) == 1 else ""
    verb = "is" if rows.sum() == 1 else "are"
    return f"{fmt.plural(rows.sum(), 'report')}{whose} ({period}) {verb}"
