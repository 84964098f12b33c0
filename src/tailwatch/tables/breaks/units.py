"""Amounts that may be in another unit, or mistyped.

Amounts are handled as base-10 logarithms, so a `shift` of 2 is a factor of 100. The evidence is a
project's own earlier reports where there are any, and otherwise the level of the other rows. Either
way `_settle_shifts` words the break and converts it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.params import BreakKind
from tailwatch.tables.breaks.policy import (
    FEW,
    MOSTLY,
    SEVERAL,
    THIN,
    Verdict,
    codes,
    days,
    files,
    marked,
    settle,
    slices,
)
from tailwatch.tables.table import Table

# Factors, all of them judgements.
_EXACT, _ROUGHLY = np.log10([1.01, 1.3])  # an amount that was rounded; one that was also revised
_LEAST_UNIT = np.log10(3)  # a smaller factor on every project may be a real uplift
_GROWTH = np.log10(20)  # spending multiplies by itself in its first months
FAR = np.log10(50)  # between the levels of two sets of rows that have nothing in common
_DIP, _SPIKE = np.log10([1.5, 2])  # smaller revisions are really made and withdrawn
_DATE_MOVE = 3 * 365  # days
_LARGEST_SHARE, _SMALL_PERCENT = 1.05, 1.5
_OWN_REPORTS = "than in the same projects' other reports"


class _History(NamedTuple):
    """The usable rows by project, then time: their positions, projects, and steps from the last."""

    rows: np.ndarray
    project: np.ndarray
    step: np.ndarray

    @classmethod
    def of(cls, table: Table, values: np.ndarray, unit: str, time: str) -> "_History":
        rows = np.flatnonzero(~np.isnan(values))
        projects = codes(table.frame[unit])[rows]
        order = np.lexsort((days(table.frame[time])[rows], projects))
        rows, projects = rows[order], projects[order]
        step = np.diff(values[rows], prepend=np.nan)
        return cls(rows, projects, np.where(np.diff(projects, prepend=-1), np.nan, step))


def magnitudes(values: pd.Series) -> np.ndarray:
    """Base-10 logarithms; NaN where the value is not positive."""
    return np.asarray(np.log10(values.where(values > 0).to_numpy(float)))


def _settle_shifts(
    table: Table,
    kind: BreakKind,
    verdict: Verdict,
    shifts: Mapping[str, np.ndarray],
    against: str,
) -> Table:
    """Settle the rows that are shifted in the first of these columns. Mending converts them all."""
    name = next(iter(shifts))
    rows = (shifts[name] != 0) & (table.frame[name].abs() > 0).to_numpy()
    if not rows.any():
        return table

    usual = pd.Series(shifts[name][rows]).mode()[0]
    seen = fmt.say(
        "{name} is {mostly}about {factor:compact} times {size} {against} in {rows:# row}",
        name=_words(name),
        mostly="" if (shifts[name][rows] == usual).all() else "most often ",
        factor=10 ** abs(usual),
        size="larger" if usual > 0 else "smaller",
        against=against,
        rows=rows.sum(),
    )
    return settle(
        table, kind, verdict, rows, seen, column=name, mend=lambda t: _converted(t, shifts)
    )


def _converted(table: Table, shifts: Mapping[str, np.ndarray]) -> Table:
    for name, shift in shifts.items():
        amounts = table.frame[name].to_numpy(float) / 10.0**shift
        moved = (shift != 0) & (np.abs(amounts) > 0)
        # Rounding off the division's last bits keeps an unchanged amount equal to its neighbours.
        scale = 10.0 ** (11 - np.floor(np.log10(np.abs(amounts[moved]))))
        amounts[moved] = np.round(amounts[moved] * scale) / scale
        table = table.flag(moved, f"{_words(name)} in another unit, converted")
        table = table.with_frame(table.frame.assign(**{name: amounts}))
    return table


def unit_of_rows(
    table: Table,
    names: Sequence[str],
    logs: np.ndarray,
    against: str,
    *,
    least: float = FAR,
    time: str | None = None,
) -> Table:
    """Settle a file, a period or a heap of rows whose level is `least` from that of the rest.

    `logs` are near 0 in an ordinary row. Such rows vary too much to prove a factor.
    """
    known = np.flatnonzero(~np.isnan(logs))
    values = logs[known]
    when = days(table.frame[time])[known] if time else None
    for found in _parts(values, files(table)[known], when, least):
        if min(found.sum(), (~found).sum()) < SEVERAL:
            continue
        part = max(found, ~found, key=lambda rows: abs(np.median(values[rows])))
        rest = np.median(values[~part])
        shift = np.median(values[part]) - rest
        clear = (values - rest - shift / 2) * shift > 0
        mixed = clear[~part].mean()
        # A port that moves small parcels too has them in every period, and some fall in a row.
        by_chance = len(known) * max(mixed, 1e-3) ** (clear & part).sum() > 1e-6
        if abs(shift) >= least and min(clear[part].mean(), 1 - mixed) >= MOSTLY and not by_chance:
            shifts = dict.fromkeys(names, np.round(shift) * marked(table, known[part]))
            return _settle_shifts(table, "unit_change", "undecided", shifts, against)
    return table


def _parts(
    logs: np.ndarray, file: np.ndarray, when: np.ndarray | None, least: float
) -> Iterator[np.ndarray]:
    """Masks worth testing: each file; and, given dates, the furthest periods and separate heaps."""
    if len(logs) < 2 * SEVERAL:
        return
    low, middle, high = np.quantile(logs, [0.25, 0.5, 0.75])
    for rows in slices(file):
        if max(high - np.median(logs[rows]), np.median(logs[rows]) - low) >= least * MOSTLY:
            yield file == file[rows[0]]
    if when is None:
        return
    order = np.argsort(when, kind="stable")
    for beyond in (logs < high - least * 0.7, logs > low + least * 0.7):
        score = np.append(0, np.cumsum(np.where(beyond[order], 1, -1)))
        end = int((score - np.minimum.accumulate(score)).argmax())
        yield np.isin(np.arange(len(logs)), order[score[: end + 1].argmin() : end])
    # Rows scattered in thousands form a second heap, with next to nothing half way to it.
    for away in (middle - logs, logs - middle):
        heap, between = np.abs(away - 3) <= 0.5, np.abs(away - 2.25) <= 0.25
        if heap.sum() >= max(len(logs) / 50, SEVERAL * between.sum()):
            yield away > 2


def unit_of_column(table: Table, name: str, shift: float | np.ndarray, against: str) -> Table:
    """Settle a column, or some rows of it, that is `shift` from its yardstick."""
    shifts = np.broadcast_to(np.round(np.nan_to_num(shift)), len(table.frame))
    return _settle_shifts(table, "unit_change", "undecided", {name: shifts}, against)


def unit_of_reports(table: Table, columns: Sequence[str], *, unit: str, time: str) -> Table:
    """Settle the changes of unit in a panel, by file or period, and by project for a while.

    The first column leads. The others are in its unit, and may change with it or by themselves.
    """
    names = [name for name in columns if name in table.frame and (table.frame[name] > 0).any()]
    if not names:
        return table
    lead, *others = names
    shift, verdict = _shared_shifts(table, magnitudes(table.frame[lead]), unit, time)
    shifts = _with_followers(table, names, shift, unit, time, each=False)
    table = _settle_shifts(table, "unit_change", verdict, shifts, _OWN_REPORTS)

    logs = magnitudes(table.frame[lead])
    projects = table.frame[unit].groupby(files(table)).transform("nunique").to_numpy()
    level = np.where(projects >= SEVERAL, logs - np.nanmedian(logs), np.nan)
    table = unit_of_rows(table, names, level, "than in the other files")

    shifts = _with_followers(table, names, _slips(table, lead, unit, time), unit, time, each=True)
    table = _settle_shifts(table, "jump", "proven", shifts, "than before and after")
    for name in others:
        over = magnitudes(table.frame[name]) - magnitudes(table.frame[lead])
        logs = magnitudes(table.frame[name])
        shift, verdict = _shared_shifts(table, logs, unit, time, started=over > -FAR)
        table = _settle_shifts(table, "unit_change", verdict, {name: shift}, _OWN_REPORTS)
        over = pd.Series(magnitudes(table.frame[name]) - magnitudes(table.frame[lead]))
        if over.count() >= SEVERAL and over.median() >= _GROWTH:
            table = unit_of_column(table, name, over.quantile(0.95), f"than the {_words(lead)}")
    return table


def _shared_shifts(
    table: Table, logs: np.ndarray, unit: str, time: str, started: np.ndarray | None = None
) -> tuple[np.ndarray, Verdict]:
    """Each row's shift, shared by its whole file and period and decided from earlier ones.

    It is proven if it is a power of ten. `started` is for an amount that grows by itself, and
    marks the rows that are far enough along to be compared with.
    """
    units, when, file = codes(table.frame[unit]), days(table.frame[time]), files(table)
    least, exact = (_LEAST_UNIT, _EXACT) if started is None else (_GROWTH, _ROUGHLY)
    standing, shifts = np.full(units.max() + 1, np.nan), np.zeros(len(logs))
    by_file: dict[int, float] = {}
    shift, proven, size = 0.0, True, 0
    for rows in slices(when * len(table.sources) + file):
        shift = by_file.get(file[rows[0]], shift)
        steps = logs[rows] - standing[units[rows]]
        steps = steps[~np.isnan(steps)]
        if len(steps) and abs((step := float(np.median(steps))) - shift) >= least:
            agreeing = np.sum(np.abs(steps - step) <= max(_ROUGHLY, abs(step - shift) / SEVERAL))
            whole = agreeing >= SEVERAL and len(rows) > THIN * size
            if agreeing >= (1 - THIN) * len(steps) and (whole or abs(step) <= _ROUGHLY):
                is_power = np.mean(np.abs(steps - round(step)) <= exact) >= THIN
                is_power |= abs(step) <= _ROUGHLY  # back in the first unit
                shift, proven = round(step) if is_power else step, proven and bool(is_power)
        shifts[rows] = by_file[file[rows[0]]] = shift
        kept = rows[~np.isnan(logs[rows]) & (started is None or started[rows])]
        standing[units[kept]], size = logs[kept] - shift, len(rows)
    # The opening year sets the unit, so that neither one odd first file nor a later one can.
    opening = when <= max(when.min() + 365, np.unique(when)[:FEW][-1])
    tally = pd.Series(shifts[opening][np.argsort(when[opening])]).value_counts(sort=False)
    return shifts - tally.idxmax(), "proven" if proven else "undecided"


def _with_followers(
    table: Table, names: Sequence[str], shift: np.ndarray, unit: str, time: str, *, each: bool
) -> dict[str, np.ndarray]:
    """The first column's shift for each that jumps with it: in `each` project, or in most."""
    shifts = {names[0]: shift}
    for name in names[1:] if shift.any() else ():
        rows, project, step = _History.of(table, magnitudes(table.frame[name]), unit, time)
        jump = np.diff(shift[rows], prepend=0)
        follows = pd.Series(np.abs(step - jump) < np.abs(step)).where((jump != 0) & ~np.isnan(step))
        share = follows.astype(float).groupby(project * each).transform("mean")
        shifts[name] = shift * marked(table, rows[~(share < 0.5)])
    return shifts


def _slips(table: Table, name: str, unit: str, time: str) -> np.ndarray:
    """The shifts of projects that leave by an exact power of ten, and come back by it.

    Tenfold revisions are really made and withdrawn, so those must be undone by the next report.
    """
    rows, project, step = _History.of(table, magnitudes(table.frame[name]), unit, time)
    power, shifts = np.nan_to_num(np.round(step)), np.zeros(len(table.frame))
    moves, returned = np.flatnonzero(power), -1
    for away, back in pairwise(moves):
        if away == returned or project[away] != project[back] or power[away] != -power[back]:
            continue
        undone = back == away + 1 and abs(step[away] + step[back]) <= _ROUGHLY
        if abs(step[away] - power[away]) <= _EXACT and (undone or abs(power[away]) > 1):
            shifts[rows[away:back]], returned = power[away], back
    return shifts


def blips(table: Table, name: str, *, unit: str, time: str) -> Table:
    """Settle each report whose amount or date jumps, where the next report undoes the jump.

    It is set aside, since mending it would tell that report what came next.
    """
    column = table.frame[name]
    is_date = column.dtype.kind == "M"
    values = np.where(column.notna(), days(column), np.nan) if is_date else magnitudes(column)
    rows, _, step = _History.of(table, values, unit, time)
    large = np.abs(step) >= _DATE_MOVE if is_date else (step <= -_DIP) | (step >= _SPIKE)
    away = large & (np.abs(step + np.roll(step, -1)) <= THIN * np.abs(step))
    for at in np.flatnonzero(away[1:]):
        away[at + 1] = not away[at]  # in 9, 1, 9, 1, 9 the middle 9 is a return
    if not away.any():
        return table
    worst = int(np.where(away, np.abs(step), 0).argmax())
    path = map(fmt.month if is_date else fmt.compact, column.iloc[rows[worst - 1 : worst + 2]])
    seen = fmt.say(
        "{name} jumps and comes straight back in {count:# report}, as in project {whose}: {path}",
        name=_words(name),
        count=away.sum(),
        whose=table.frame[unit].iloc[rows[worst]],
        path=" → ".join(path),
    )
    return settle(table, "blip", "proven", marked(table, rows[away]), seen)


def jumps(table: Table, columns: Sequence[str], *, unit: str, time: str) -> Table:
    """Settle lasting moves of tenfold or more in the first column. The others may move with it."""
    name, frame = columns[0], table.frame
    names = [column for column in columns if column in frame]
    rows, project, step = _History.of(table, magnitudes(frame[name]), unit, time)
    when, power = days(frame[time])[rows], np.nan_to_num(np.round(step))
    exact = pd.Series((power != 0) & (np.abs(step - power) <= _EXACT))
    # In a large panel, slips of the pen coincide.
    enough = np.maximum(FEW, exact.groupby(when).transform("size") / 500)
    together = (exact & (exact.groupby([when, power]).transform("sum") >= enough)).to_numpy()
    alone = (np.abs(step) >= 1 - _EXACT) & ~together

    def shifts(moves: np.ndarray) -> dict[str, np.ndarray]:
        shift = np.zeros(len(frame))
        shift[rows] = pd.Series(power * moves).groupby(project).cumsum()
        return _with_followers(table, names, shift, unit, time, each=True)

    against = f"than before, for {fmt.plural(len(set(project[together])), 'project')} at once,"
    table = _settle_shifts(table, "unit_change", "undecided", shifts(together), against)
    amounts, dates, said = (
        frame[name].to_numpy(),
        frame[time],
        pd.Series(index=frame.index, dtype="str"),
    )
    said.iloc[rows[alone]] = [
        f"Check the data: {_words(name)} went from {fmt.compact(amounts[rows[at - 1]])} to"
        f" {fmt.compact(amounts[rows[at]])} in {fmt.month(dates.iloc[rows[at]])}, which is taken"
        " as given but may be a change of unit."
        for at in np.flatnonzero(alone)
    ]
    doubts = said[dates.sort_values().index].groupby(frame[unit]).ffill().dropna()
    whose = frame[unit].iloc[rows[alone][np.argsort(-when[alone], kind="stable")]].unique()
    seen = fmt.say(
        "{name} moves tenfold or more, and stays there, for {count:project|projects} {whose}",
        name=_words(name),
        count=len(whose),
        whose=fmt.listing(map(str, whose), most=FEW),
    )
    return settle(
        table,
        "jump",
        "doubtful",
        marked(table, rows[alone]),
        seen,
        mend=lambda table: _converted(table, shifts(alone)),
        doubts=doubts,
    )


def shares(table: Table, name: str, spent: pd.Series, *, unit: str, time: str) -> Table:
    """Settle progress that may be in shares, such as 0.41, where percentages are expected.

    A cell with a percent sign is a percentage. So is one that agrees with the share `spent`.
    """
    values, units = table.frame[name].to_numpy(), codes(table.frame[unit])
    given = values > 0
    small = given & (values <= _SMALL_PERCENT) & ~table.in_percent(name)
    by_project = pd.Series(np.where(given, values, np.nan)).groupby(units).transform
    low = small & (by_project("max") <= _SMALL_PERCENT).to_numpy()
    agreement = (magnitudes(spent) - magnitudes(table.frame[name]))[low]  # 0 for shares, else -2
    low &= np.sum(agreement < -1) <= np.sum(agreement >= -1)

    def settled(verdict: Verdict, rows: np.ndarray) -> Table:
        seen = f"{_words(name)} looks like shares, such as 0.41, in {fmt.plural(rows.sum(), 'row')}"
        shifts = {name: -2.0 * rows}
        return settle(
            table, "shares", verdict, rows, seen, column=name, mend=lambda t: _converted(t, shifts)
        )

    if low[given].all():
        fractional = (values[given] % 1 > 0).any()
        return settled(
            "proven" if values[given].max(initial=0) <= _LARGEST_SHARE else "undecided",
            low & fractional,
        )
    joined = _continuing(table, np.where(given, values, np.nan), small, unit, time)
    export = days(table.frame[time]) * len(table.sources) + files(table)
    tally = (
        pd.DataFrame({"given": given, "small": small, "joined": joined})
        .groupby(export)
        .transform("sum")
    )
    whole = (
        small
        & (
            (tally["small"] >= MOSTLY * tally["given"])
            & (tally["joined"] >= np.maximum(FEW, THIN * tally["given"]))
        ).to_numpy()
    )
    whole |= small & np.isin(units, units[whole]) & joined
    table = settled("proven", whole)
    habitual = (by_project("max") <= _LARGEST_SHARE) & (by_project("nunique") >= SEVERAL)
    rest = ~whole & (joined | (low & habitual.to_numpy()))
    many = len(set(units[rest])) >= max(FEW, THIN * len(set(units[given])))
    return settled("undecided" if many else "doubtful", rest)


def _continuing(
    table: Table, values: np.ndarray, small: np.ndarray, unit: str, time: str
) -> np.ndarray:
    """Runs of small values that, times 100, carry on from the percentage before or into the next.

    Progress that was reset to under 1% does not.
    """
    rows, _, step = _History.of(table, values, unit, time)
    value, small = values[rows], small[rows]
    before, after = value - step, value + np.roll(step, -1)
    run = np.cumsum(np.isnan(step) | (small != np.roll(small, 1)))
    carries_on = (
        (before >= SEVERAL) & (100 * value >= before - 1) & (100 * value <= before + 100 * THIN)
    )
    leads_in = (after >= SEVERAL) & (np.abs(after - 100 * value) <= SEVERAL)
    leads_in &= np.bincount(run, step > 0)[run] >= FEW - 1
    return marked(table, rows[np.bincount(run, small & (carries_on | leads_in))[run] > 0])


def _words(column: str) -> str:
    return column.replace("_", " ")
