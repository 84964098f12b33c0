"""Amounts that may be in another unit, or mistyped.

Amounts are handled as base-10 logarithms, so a `shift` of 2 is a factor of 100. The evidence is a
project's own earlier reports where there are any, and otherwise the level of the other rows. Either
way `_settle_shifts` words the break and converts it.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.params import BreakKind
from tailwatch.tables import breaks
from tailwatch.tables.breaks import FEW, MOSTLY, SEVERAL, THIN, Verdict, days, files, settle
from tailwatch.tables.table import Table

Names = Sequence[str]
Shifts = Mapping[str, np.ndarray]  # by column, for each row

# Factors, all of them judgements.
_EXACT, _ROUGHLY = np.log10([1.01, 1.3])  # an amount that was rounded; one that was also revised
_LEAST_UNIT = np.log10(3)  # a smaller factor on every project may be a real uplift
_GROWTH = np.log10(20)  # spending multiplies by itself in its first months
FAR = np.log10(50)  # between the levels of two sets of rows that have nothing in common
_DIP, _SPIKE = np.log10([1.5, 2])  # smaller revisions are really made and withdrawn
_DATE_MOVE = 3 * 365  # days
_COINCIDE = 0.002  # of the projects in a report
_LARGEST_SHARE, _SMALL_PERCENT, _FEW_POINTS = 1.05, 1.5, 5  # of progress, as written
_OWN_REPORTS = "than in the same projects' other reports"


def magnitudes(values: pd.Series) -> np.ndarray:
    """Base-10 logarithms; NaN where the value is not positive."""
    return np.asarray(np.log10(values.where(values > 0).to_numpy(float)))


def _steps(values: np.ndarray, projects: pd.Series) -> pd.Series:
    """Each known value less the project's last one, by position. A panel is sorted by project."""
    known = pd.Series(values).dropna()
    return known.groupby(projects.cat.codes.to_numpy()[known.index]).diff()


def _per_row(table: Table, values: pd.Series) -> np.ndarray:
    """Values that are given for some positions, with 0 at the others."""
    return np.bincount(values.index, values, len(table.frame))


def _settle_shifts(
    table: Table, kind: BreakKind, verdict: Verdict, shifts: Shifts, against: str
) -> Table:
    """Settle the rows that are shifted in the first of these columns. Mending converts them all."""
    name, shift = next(iter(shifts.items()))
    if not (rows := (shift != 0) & (table.frame[name].abs() > 0).to_numpy()).any():
        return table
    usual = pd.Series(shift[rows]).mode()[0]
    size = f"about {fmt.compact(10 ** abs(usual))} times {'larger' if usual > 0 else 'smaller'}"
    seen = f"{_words(name)} is {size} {against} in {fmt.plural(rows.sum(), 'row')}"
    for _, dates in table.frame[rows].select_dtypes("datetime").iloc[:, :1].items():
        seen += f" dated {' to '.join(dict.fromkeys(map(fmt.day, (dates.min(), dates.max()))))}"
    return settle(table, kind, verdict, rows, seen, name, partial(_converted, shifts))


def _converted(shifts: Shifts, table: Table) -> Table:
    for name, shift in shifts.items():
        amounts = table.frame[name].to_numpy(float) / 10.0**shift
        moved = (shift != 0) & (np.abs(amounts) > 0)
        # Rounding off the division's last bits keeps an unchanged amount equal to its neighbours.
        amounts[moved] = [float(f"{amount:.12g}") for amount in amounts[moved]]
        table = table.flag(moved, f"{_words(name)} in another unit, converted")
        table = table.with_frame(table.frame.assign(**{name: amounts}))
    return table


def unit_of_rows(
    table: Table, names: Names, logs: np.ndarray, against: str, least: float = FAR, time: str = ""
) -> Table:
    """Settle a file, a period or a heap of rows whose level is `least` from that of the rest.

    `logs` are near 0 in an ordinary row. Such rows vary too much to prove a factor.
    """
    known = np.flatnonzero(~np.isnan(logs))
    values, when = logs[known], days(table.frame[time])[known] if time else None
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
            shifts = dict.fromkeys(names, _per_row(table, pd.Series(round(shift), known[part])))
            return _settle_shifts(table, "unit_change", "undecided", shifts, against)
    return table


def _parts(
    logs: np.ndarray, file: np.ndarray, when: np.ndarray | None, least: float
) -> Iterator[np.ndarray]:
    """Masks worth testing: outlying files; and, given dates, outlying periods and heaps."""
    if len(logs) < 2 * SEVERAL:
        return
    low, middle, high = np.quantile(logs, [0.25, 0.5, 0.75])
    by_file = pd.Series(logs).groupby(file).transform
    level = by_file("median").where(by_file("size") >= SEVERAL)
    yield np.asarray(level <= level.max() - least * MOSTLY)
    yield np.asarray(level >= level.min() + least * MOSTLY)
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


def unit_of_reports(table: Table, columns: Names, *, unit: str, time: str) -> Table:
    """Settle the changes of unit in a sorted panel: by file or period, and in single reports.

    The first column leads. The others are in its unit, and may change with it or by themselves.
    """
    names = [name for name in columns if name in table.frame and (table.frame[name] > 0).any()]
    if not names:
        return table
    (lead, *others), projects = names, table.frame[unit]
    shift, verdict = _shared_shifts(table, lead, unit, time)
    shifts = _with_followers(table, names, shift, projects, each=False)
    table = _settle_shifts(table, "unit_change", verdict, shifts, _OWN_REPORTS)

    # Files with no project in common have only their sizes to be compared by.
    logs, file = magnitudes(table.frame[lead]), pd.Series(files(table), projects.index)
    apart = file.groupby(projects).transform("nunique") == 1
    apart &= projects[apart].groupby(file).transform("nunique") >= SEVERAL
    level = np.where(apart, logs - np.nanmedian(logs), np.nan)
    table = unit_of_rows(table, names, level, "than in the other files")

    slips = _slips(table, lead, projects) * (shift == 0)  # the others are settled
    shifts = _with_followers(table, names, slips, projects, each=True)
    table = _settle_shifts(table, "jump", "proven", shifts, "than before and after")
    for name in others:
        started = table.frame[name] / table.frame[lead] > 10**-FAR
        shift, verdict = _shared_shifts(table, name, unit, time, started.to_numpy())
        table = _settle_shifts(table, "unit_change", verdict, {name: shift}, _OWN_REPORTS)
        over = pd.Series(magnitudes(table.frame[name]) - magnitudes(table.frame[lead]))
        if over.count() >= SEVERAL and over.median() >= _GROWTH:
            table = unit_of_column(table, name, over.quantile(MOSTLY), f"than the {_words(lead)}")
    return table


def _shared_shifts(
    table: Table, name: str, unit: str, time: str, started: np.ndarray | None = None
) -> tuple[np.ndarray, Verdict]:
    """Each row's shift, shared by its whole file and period and decided from earlier ones.

    It is proven if it is a power of ten. `started` is for an amount that grows by itself, and
    marks the rows that are far enough along to be compared with.
    """
    logs, when, file = magnitudes(table.frame[name]), days(table.frame[time]), files(table)
    units = table.frame[unit].cat.codes.to_numpy(int)
    least, exact = (_LEAST_UNIT, _EXACT) if started is None else (_GROWTH, _ROUGHLY)
    standing, shifts = np.full(units.max() + 1, np.nan), np.zeros(len(logs))
    by_file: dict[int, float] = {}
    shift, proven, size = 0.0, True, 0
    for rows in breaks.slices(when * len(table.sources) + file):
        shift = by_file.get(file[rows[0]], shift)
        steps = logs[rows] - standing[units[rows]]
        steps = steps[~np.isnan(steps)]
        if len(steps) and abs((step := float(np.median(steps))) - shift) >= least:
            agreeing = np.sum(np.abs(steps - step) <= max(_ROUGHLY, abs(step - shift) / SEVERAL))
            whole, back = agreeing >= SEVERAL and len(rows) > THIN * size, abs(step) <= _ROUGHLY
            if agreeing >= (1 - THIN) * len(steps) and (whole or back):
                is_power = back or bool(np.mean(np.abs(steps - round(step)) <= exact) >= THIN)
                shift, proven = round(step) if is_power else step, proven and is_power
        shifts[rows] = by_file[file[rows[0]]] = shift
        kept = rows[~np.isnan(logs[rows]) & (started is None or started[rows])]
        standing[units[kept]], size = logs[kept] - shift, len(rows)
    # The opening year sets the unit, so that neither one odd first file nor a later one can.
    opening = when <= max(when.min() + 365, np.unique(when)[:FEW][-1])
    tally = pd.Series(shifts[opening][np.argsort(when[opening])]).value_counts(sort=False)
    return shifts - tally.idxmax(), "proven" if proven else "undecided"


def _with_followers(
    table: Table, names: Names, shift: np.ndarray, projects: pd.Series, *, each: bool
) -> Shifts:
    """The first column's shift for each that jumps with it: in `each` project, or in most."""
    shifts = {names[0]: shift}
    for name in names[1:] if shift.any() else ():
        step = _steps(magnitudes(table.frame[name]), projects)
        jump = np.diff(shift[step.index], prepend=0)
        gain = np.sign(step.abs() - (step - jump).abs())  # 1 where the shift explains the step
        by = projects.cat.codes.to_numpy()[step.index] if each else np.zeros(len(step))
        shifts[name] = shift * _per_row(table, gain.groupby(by).transform("sum") >= 0)
    return shifts


def _slips(table: Table, name: str, projects: pd.Series) -> np.ndarray:
    """The shift of each report that leaves by a power of ten, where the next report undoes that."""
    step = _steps(magnitudes(table.frame[name]), projects)
    power, back = step.round(), step.shift(-1)
    exact = np.minimum((step - power).abs(), (back + power).abs()) <= _EXACT
    away = _departures((power != 0) & exact & ((step + back).abs() <= _ROUGHLY))
    return _per_row(table, power.where(away, 0))


def _departures(undone: pd.Series) -> pd.Series:
    """Of the steps that the next one undoes, those that leave: in 9, 1, 9, 1, 9 the 9s return."""
    return undone & (undone.groupby((~undone).cumsum()).cumsum() % 2 == 1)


def blips(table: Table, name: str, *, unit: str) -> Table:
    """Settle each report whose amount or date jumps, where the next report undoes the jump.

    It is set aside, since mending it would tell that report what came next.
    """
    column, is_date = table.frame[name], table.frame[name].dtype.kind == "M"
    values = np.where(column.notna(), days(column), np.nan) if is_date else magnitudes(column)
    step = _steps(values, table.frame[unit])
    large = step.abs() >= _DATE_MOVE if is_date else (step <= -_DIP) | (step >= _SPIKE)
    if table.choices.get("jump") == "keep" and not is_date:  # these were kept as jumps already
        large &= step.abs() < 1 - _EXACT
    away = _departures(large & ((step + step.shift(-1)).abs() <= THIN * step.abs()))
    if not away.any():
        return table
    worst = int((step.abs() * away).argmax())
    rows = step.index[worst - 1 : worst + 2]
    path = " → ".join(map(fmt.month if is_date else fmt.compact, column.iloc[rows]))
    seen = (
        f"{_words(name)} jumps and comes straight back in {fmt.plural(away.sum(), 'report')}, as in"
        f" project {table.frame[unit].iloc[rows[0]]} ({path})"
    )
    return settle(table, "blip", "proven", _per_row(table, away) > 0, seen)


def jumps(table: Table, columns: Names, *, unit: str, time: str) -> Table:
    """Settle lasting moves of tenfold or more in the first column. The others may move with it."""
    frame, name, names = table.frame, columns[0], [c for c in columns if c in table.frame]
    step = _steps(magnitudes(frame[name]), frame[unit])
    if not (step.abs() >= 1 - _EXACT).any():
        return table
    known, power = frame.iloc[step.index].set_axis(step.index), step.round().fillna(0)
    exact = (power != 0) & ((step - power).abs() <= _EXACT)
    # In a large panel, slips of the pen coincide.
    enough = np.maximum(FEW, _COINCIDE * exact.groupby(known[time]).transform("size"))
    together = exact.groupby([known[time], power]).transform("sum") >= enough
    alone = (step.abs() >= 1 - _EXACT) & ~together

    def shifts(moves: pd.Series) -> Shifts:
        shift = _per_row(table, (power * moves).groupby(known[unit]).cumsum())
        return _with_followers(table, names, shift, frame[unit], each=True)

    against = f"than before, for {known[unit][together].nunique()} projects at once,"
    table = _settle_shifts(table, "unit_change", "undecided", shifts(together), against)
    moves = known[[unit, time]].assign(old=known[name].shift(), new=known[name])[alone]
    said = [
        f"Check the data: {_words(name)} went from {fmt.compact(old)} to {fmt.compact(new)} in"
        f" {fmt.month(month)}, which is taken as given but may be a change of unit."
        for _, month, old, new in moves.to_numpy()
    ]
    doubts = pd.Series(said, frame.index[moves.index], "str").reindex(frame.index)
    doubts = doubts.groupby(frame[unit]).ffill().dropna()
    ids = moves.sort_values(time)[unit][::-1].astype(str).unique()
    whose = f"{fmt.write(len(ids), 'project|projects')} {fmt.listing(ids, most=FEW)}"
    seen = f"{_words(name)} moves tenfold or more for {whose}"
    rows, mend = _per_row(table, alone) > 0, partial(_converted, shifts(alone))
    return settle(table, "jump", "doubtful", rows, seen, name, mend, doubts)


def shares(table: Table, name: str, spent: pd.Series, *, unit: str, time: str) -> Table:
    """Settle progress that may be in shares, such as 0.41, where percentages are expected.

    A cell with a percent sign is a percentage. So is one that agrees with the share `spent`.
    """
    value, projects = table.frame[name].where(table.frame[name] > 0), table.frame[unit]
    small = (value <= _SMALL_PERCENT) & ~table.in_percent(name)
    highest = value.groupby(projects).transform("max")
    low = small & (highest <= _SMALL_PERCENT)
    ratio = (spent / value)[low].dropna()  # near 1 for shares, and near 0.01 for percentages
    low &= (ratio < 0.1).sum() <= len(ratio) / 2
    verdict: Verdict
    if low.sum() == value.count():
        rows = low & (value % 1 > 0).any()
        verdict = "proven" if value.max() <= _LARGEST_SHARE else "undecided"
    else:
        rows = _continuing(value.dropna(), small, projects).reindex(value.index, fill_value=False)
        export = pd.DataFrame({"small": small, "rows": rows})[value > 0]
        by = days(table.frame[time]) * len(table.sources) + files(table)
        export = export.groupby(by[value > 0]).transform("mean").reindex(value.index)
        whole = small & (export["small"] >= MOSTLY) & (export["rows"] >= THIN)
        if projects[whole].nunique() >= FEW:
            rows, verdict = rows | whole, "proven"
        else:  # also the projects that advance report after report and never pass 1
            count = projects[value > 0].nunique()
            many = projects[rows].nunique() >= max(FEW, _COINCIDE * count)
            steps = value[low].groupby(projects[low]).transform("nunique").reindex(value.index)
            rows |= (steps >= SEVERAL) & (highest <= _LARGEST_SHARE)
            many |= projects[rows].nunique() >= max(FEW, THIN * count)
            verdict = "undecided" if many else "doubtful"
    seen = f"{_words(name)} looks like shares, such as 0.41, in {fmt.plural(rows.sum(), 'row')}"
    mend = partial(_converted, {name: -2.0 * rows.to_numpy()})
    return settle(table, "shares", verdict, rows, seen, name, mend)


def _continuing(value: pd.Series, small: pd.Series, projects: pd.Series) -> pd.Series:
    """Runs of small values that, times 100, carry on from the percentage before or into the next.

    Progress that was reset to under 1% does not.
    """
    before, after = (value.groupby(projects).shift(by) for by in (1, -1))
    small = small[value.index]
    run = (before.isna() | (small != small.shift())).cumsum()
    carries_on = (before >= _FEW_POINTS) & (100 * value - before).between(-1, 100 * THIN)
    leads_in = (after >= _FEW_POINTS) & ((after - 100 * value).abs() <= _FEW_POINTS)
    leads_in = leads_in[small] & (value[small].groupby(run[small]).transform("nunique") >= FEW)
    return (carries_on[small] | leads_in).groupby(run[small]).transform("any")


def _words(column: str) -> str:
    return column.replace("_", " ")
