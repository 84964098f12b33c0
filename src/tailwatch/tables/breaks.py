"""The one policy on breaks in the data, and the searches in rows. `scales` searches amounts.

A search only says what it saw and how sure that is. `settle` does the rest:

- proven: mend it, and say so;
- doubtful: the values stand, and the doubt is shown on those rows;
- undecided, where the two readings give different reports: stop, and give both.

`data.breaks` replaces any of the three with the user's own choice.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.params import BreakKind
from tailwatch.errors import InputError
from tailwatch.tables.headers import fold
from tailwatch.tables.table import Table

Verdict = Literal["proven", "doubtful", "undecided"]

# These are judgements, checked on the public data sets that the studies' pages name.
FEW = 3  # rows or units that must agree before it is more than a coincidence
SEVERAL = 5  # values from which a median is trusted
MOSTLY = 0.8  # the share of a file or period that stands for the whole of it
THIN = 0.25  # of the usual rows: a date that has no more is not a whole report
ROUNDING = 2e-3  # of a total whose figures were rounded afterwards
# Counts that match are worth log(1 + count) each, since 1 and 1 often agree by chance. A judgement.
_CONVINCING = 6
_RISES_TO_A_FALL = 30  # a total so far falls only by a correction; a judgement
_HALF_A_MONTH = 15  # days with a count; a real day has equalled the sum of a sparser month
# A running total starts at one step: times the next steps, on one date and over all its starts.
_OPENING, _USUAL_OPENING = 2, 1.3
_YEAR, _FORTNIGHT = 365, 14  # days
_TENTH = 0.1  # of the rows or units: a judgement of what is still a small part
_SLIPS = 0.005  # of the rows: a judgement of how many may be mistyped

# For each kind: the reading under which the data is right, the other, and what mending does.
_READINGS: dict[BreakKind, tuple[str, str, str]] = {
    "totals_row": ("they are records", "they sum up others", "set aside"),
    "repeated_record": ("they are separate records", "they were given twice", "counted once"),
    "month_total": ("they are one day's counts", "they cover a month", "set aside"),
    "running_total": ("each is one period's count", "each is a total so far", "read as increases"),
    "copied_side": (
        "both counts are real",
        "one file copies the other",
        "only the count that is nearer its usual level is checked",
    ),
    "stray_date": ("the dates are right", "they are mistyped", "set aside"),
    "partial_period": ("the period is whole", "the export is cut off", "set aside"),
    "negative_count": ("the fall is real", "it is a correction", "read as a correction, unchecked"),
    "unit_change": ("the amounts are real", "they are in another unit", "converted"),
    "jump": ("the move is real", "it is in another unit", "converted"),
    "blip": ("the move was real", "it was a slip", "set aside"),
    "shares": ("0.41 means 0.41%", "0.41 means 41%", "multiplied by 100"),
    "impossible_cargo": ("the figures are right", "one is mistyped", "set aside"),
    "unknown_cargo": ("no cargo moved", "the cargo was not recorded", "set aside"),
}
# What a doubted row says of itself. It gives no figure of other rows, which may be in another part.
_DOUBTS = {
    "totals_row": "a row is labelled as a total",
    "repeated_record": "a row repeats another, and both are counted",
    "stray_date": "the date is far from the rest",
    "shares": "progress looks like a share, such as 0.41, and is read as a percentage",
    "impossible_cargo": "the cargo is over five times the deadweight",
}
_SET_ASIDE_AS = {
    "totals_row": "totals row",
    "repeated_record": "exact duplicate",
    "month_total": "total for a whole month",
    "stray_date": "date far outside the rest",
    "partial_period": "in a partial period",
    "blip": "a value jumps for one report and comes straight back",
    "impossible_cargo": "cargo over five times the deadweight",
    "unknown_cargo": "cargo not recorded",
}


def settle(
    table: Table,
    kind: BreakKind,
    verdict: Verdict,
    rows: np.ndarray | pd.Series,
    seen: str,
    column: str | None = None,
    mend: Callable[[Table], Table] | None = None,
    doubts: pd.Series | None = None,
) -> Table:
    """Apply the policy to the `rows` that show a break. `seen` says what they show, as a clause.

    Mending sets the rows aside, unless `mend` does something else. `doubts` words the doubt for
    each row that it bears on, where its kind has no general wording.
    """
    if not (rows := np.asarray(rows, bool)).any():
        return table
    found = table.frame.index[rows]
    real, fault, mending = _READINGS[kind]
    choice = table.choices.get(kind, "mend" if verdict == "proven" else None)
    file, row = table.locate([found.min()]).iloc[0]
    where = f"row {row} of {file}" if len(found) == 1 else f"from row {row} of {file}"
    other = f"'{kind}: {'keep' if choice else 'mend'}' in data.breaks overrules this"
    setting = "as data.breaks asks" if kind in table.choices else other
    done = mending if choice == "mend" else "taken as given"
    told = f"{seen[:1].upper()}{seen[1:]}: {done} ({where}; {setting})."
    if choice == "mend":
        table = mend(table) if mend else table.set_aside(rows, _SET_ASIDE_AS[kind])
    if choice:
        return table.repaired(told)
    if verdict == "doubtful":
        if doubts is None:
            doubts = pd.Series(f"Check the data: {_DOUBTS[kind]}.", found)
        if len(table.doubts):
            doubts = pd.concat([table.doubts, doubts]).groupby(level=0).agg(" ".join)
        return replace(table, doubts=doubts).flag(rows, f"doubted ({kind})").repaired(told)
    where = table.place(found.min(), column or table.frame.columns[0])
    # The line has the choices made so far, so that it can replace the one that is there.
    line = "breaks: {" + "".join(f"{key}: {value}, " for key, value in table.choices.items()) + kind
    raise InputError(
        f"{where}: {seen}. Either {real}, or {fault}, and the report depends on which. Correct the"
        " data, or choose with data.breaks, by putting one of these lines under 'data:'.\n"
        f"  {line}: keep}}  # {real}: taken as given\n"
        f"  {line}: mend}}  # {fault}: {mending}"
    )


def days(dates: pd.Series) -> np.ndarray:
    """Days since 1970."""
    return dates.to_numpy("M8[D]").astype(np.int64)


def files(table: Table) -> np.ndarray:
    """Each row's position in `table.sources`."""
    return table.file_of(table.frame.index)


def slices(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each key's rows, in the order of the keys."""
    return list(pd.Series(keys).groupby(keys).indices.values())


def repeated(table: Table, rows: np.ndarray | pd.Series, verdict: Verdict = "proven") -> Table:
    """Settle rows that repeat another."""
    seen = fmt.say("{rows:# row repeats|# rows repeat} another", rows=np.sum(rows))
    return settle(table, "repeated_record", verdict, rows, seen)


def repeated_events(
    table: Table, time: str, columns: Sequence[str], ids: pd.Series | None = None
) -> Table:
    """Count each event once. Rows that are equal in `time` and `columns` may still be two events.

    They are one if they share an id too, or if a whole period is repeated, in one file or in two.
    """
    names = [time, *(name for name in columns if name in table.frame)]
    content = pd.util.hash_pandas_object(table.frame[names], index=False)
    if ids is not None:
        record = content + ids[content.index]
        copies = record.groupby([record, files(table)]).transform("size")
        # An "id" that comes a hundred times is a customer's or a batch's, and not the event's.
        table = repeated(table, record.duplicated() & (copies <= FEW) & (ids != 0))
    elif table.frame[names].select_dtypes("float").nunique().max() >= 2 * SEVERAL:
        table = repeated(table, _pasted_again(table, time))
    if len(table.sources) < 2:
        return table
    same, alike = _overlaps(table, time, content[table.frame.index])
    if ids is not None:  # the ids differ, but each export may number its own rows
        return repeated(table, same & (same.sum() >= 2 * SEVERAL), "undecided")
    return repeated(table, same | alike, "undecided" if alike.any() else "proven")


def _pasted_again(table: Table, time: str) -> pd.Series:
    """Like events come in ones, twos and threes; the rows of a pasted period all come as often."""
    frame = table.frame.assign(_file=files(table))
    again = frame.duplicated()
    period = frame[time].between(frame.loc[again, time].min(), frame.loc[again, time].max())
    copies = frame[period].rename_axis(None).groupby(list(frame), dropna=False).size()
    alike = copies[copies > 1].value_counts().max()
    return again & (alike >= max(2 * SEVERAL, MOSTLY * len(copies)))


def _overlaps(table: Table, time: str, content: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The rows that another file has, where over the period shared the two are the same, or alike.

    The file with more columns, or else the earlier, holds the originals.
    """
    file, when = files(table), table.frame[time].to_numpy()
    same, alike = np.zeros((2, len(file)), bool)
    earlier = content[:0].value_counts()
    for rows in sorted(slices(file), key=lambda at: -len(table.sources[file[at[0]]].used)):
        own = content.iloc[rows]
        held = earlier.reindex(own, fill_value=0).to_numpy()
        seen = own.groupby(own).cumcount().to_numpy() < held
        if seen.any():
            shared = (when[rows] >= when[rows[seen]].min()) & (when[rows] <= when[rows[seen]].max())
            # One row many times over is a burst, which may be split evenly between two files.
            varied = own[seen].nunique() >= min(FEW, seen.sum())
            if varied and (own.groupby(own).transform("size") == held)[shared].mean() >= MOSTLY:
                same[rows] = seen
            elif seen[shared].mean() >= MOSTLY:
                alike[rows] = seen
        earlier = earlier.add(own[~(same | alike)[rows]].value_counts(), fill_value=0)
    return same, alike


def repeated_counts(
    table: Table, counts: Sequence[str], *, unit: str, time: str, labels: Sequence[str] = ()
) -> Table:
    """Count each unit's date once, where it may be listed under several `labels` and added up.

    A listing is a copy if its counts match another's too often for chance. Two that disagree stop
    the run, unless their labels differ or they are rare.
    """
    tolerant = bool(labels)
    place, labels = [time, unit], [name for name in labels if name in table.frame]
    if not (twice := table.frame.duplicated(place, keep=False)).any():
        return table
    rows = table.frame.loc[twice, [*place, *labels, *counts]].assign(_file=files(table)[twice])
    names = {name: rows[name].map(fold, na_action="ignore").factorize()[0] for name in labels}
    folded, record = rows.assign(**names), [*place, *labels, *counts]
    elsewhere = folded.duplicated(record) & ~folded.duplicated([*record, "_file"])
    copies = rows.duplicated(record) | elsewhere
    if labels:
        copies[~copies] = _relisted(rows[~copies], place, labels, list(counts))
    table, rows = repeated(table, table.frame.index.isin(rows.index[copies])), rows[~copies]
    clashes = folded[~copies].duplicated([*place, *labels], keep=False)
    # A file without the names clashes with any listing in another.
    places = rows.assign(_nameless=rows[labels].isna().any(axis=1)).groupby(place)
    clashes |= places["_nameless"].transform("any") & (places["_file"].transform("nunique") > 1)
    clashing = pd.Series(table.frame.index.isin(rows.index[clashes]), table.frame.index)
    # A publisher lists a few places twice. Much of a day is two downloads mixed.
    by_day = clashing.groupby(table.frame[time]).agg(["sum", "mean"])
    if not tolerant or ((by_day["sum"] > SEVERAL) & (by_day["mean"] >= MOSTLY / 2)).any():
        table.refuse_clashes(place, among=rows.index[clashes])
    return table.flag(clashing, "listed twice with different counts, which were added")


def _relisted(
    rows: pd.DataFrame, place: list[str], labels: list[str], counts: list[str]
) -> pd.Series:
    """Rows equal to an earlier listing's, or to a file's sum, too often for that to be chance."""
    listing = rows.groupby([*labels, "_file"], dropna=False).ngroup()
    rank = [-listing.map(listing.value_counts()), rows["_file"], rows[labels].isna().sum(axis=1)]
    rows = rows.assign(_listing=listing).iloc[np.lexsort([listing, *rank])]
    twin = rows.duplicated([*place, *counts])
    if rows["_file"].nunique() > 1:
        sums = rows.assign(**rows.groupby([*place, "_file"])[counts].transform("sum"))
        twin |= sums["_file"] != sums.groupby([*place, *counts])["_file"].transform("first")
    later = rows["_listing"] != rows.groupby(place)["_listing"].transform("first")
    weight = np.log1p(rows[counts].abs()).sum(axis=1)
    weights = pd.DataFrame({"same": weight * twin, "all": weight * (later | twin)})
    copies = pd.Series(False, rows.index)
    # There are many days to choose from, so a match on one alone must be better.
    for by, times in (["_listing"], 1), (["_listing", place[0]], FEW), (["_file", place[0]], FEW):
        total = weights.groupby([rows[name] for name in by]).transform("sum")
        copies |= twin & (total["same"] >= np.maximum(times * _CONVINCING, MOSTLY * total["all"]))
    return copies


def month_sums(table: Table, counts: Sequence[str], *, unit: str, time: str) -> np.ndarray:
    """The rows, dated a month's first or last day, that equal the sum of its other rows."""
    units, dates = table.frame[unit].cat.codes, table.frame[time]
    total = pd.Series(np.nansum(table.frame[list(counts)], axis=1), units.index).replace(0, np.nan)
    large = total > 2 * total.groupby(units).transform("mean")
    large[large] = dates[large].dt.is_month_start | dates[large].dt.is_month_end
    rest = units.isin(units[large]) & ~large
    first, month = dates[large].dt.is_month_start, dates.to_numpy("M8[M]").astype(int)
    sums = total[rest].groupby([units[rest], month[rest]]).sum(min_count=_HALF_A_MONTH)
    own, before = (sums.reindex([units[large], month[large] - back]).to_numpy() for back in (0, 1))
    equal = (total[large] == own) | (first & (total[large] == before))
    # Among many surges, or among small counts, one equals a month's sum by chance.
    equal &= equal.groupby(dates[large]).transform("mean") >= THIN
    large[large] = equal & (np.log1p(total[large][equal].abs()).sum() >= _CONVINCING)
    return np.asarray(large)


def summing_units(table: Table, names: Sequence[str], *, unit: str, time: str) -> Table:
    """Settle a unit that is the sum of all the others on most dates, whatever it is called."""
    amounts, units = table.frame.filter(names), table.frame[unit]
    by_date = amounts.where(amounts > 0).groupby(table.frame[time]).transform
    sums = (by_date("count") > FEW) & np.isclose(2 * amounts, by_date("sum"), ROUNDING)
    for name, is_sum in sums.loc[:, sums.sum() >= FEW].items():
        # Figures that never change may agree by chance, date after date.
        varied = amounts[name][is_sum].groupby(units[is_sum]).nunique() >= FEW
        for whose in (one for one in varied.index[varied] if is_sum[units == one].mean() >= MOSTLY):
            seen = f"'{whose}' is the sum of all the others"
            return settle(table, "totals_row", "proven", units == whose, seen)
    return table


def month_totals(table: Table, rows: np.ndarray, verdict: Verdict = "proven") -> Table:
    """Settle rows that hold a whole month's counts."""
    seen = fmt.say("{rows:# row is|# rows are} as large as a whole month's total", rows=rows.sum())
    return settle(table, "month_total", verdict, rows, seen)


def running_total(table: Table, name: str, *, unit: str, time: str, stated: bool = False) -> Table:
    """Settle a column that hardly ever falls. `stated`: the user says that rows are period totals.

    It is proven to be a total so far if it starts, or regularly restarts, at the size of one step.
    """
    rows = table.frame[[unit, time, name]].dropna().sort_values(time, kind="stable")
    value, units, dates = rows[name], rows[unit], rows[time]
    step = value.groupby(units).diff()
    if (step < 0).sum() >= MOSTLY * (step > 0).sum():  # as in most logs
        return table
    ahead = pd.concat([step.groupby(units).shift(-n) for n in range(1, FEW + 1)], axis=1)
    ahead = ahead.mean(axis=1).fillna(step.groupby(units).shift())
    excess = value - _OPENING * ahead
    opening = excess[step.isna()].sum() <= 0
    restart = (step < 0).groupby(dates).transform("mean") >= MOSTLY
    restart &= excess.groupby(dates).transform("sum") <= 0
    rises, falls = (step > 0).sum(), (step < 0) & ~restart
    if rises <= max(_RISES_TO_A_FALL * max(falls.sum(), 1 / 2), 2 * restart.sum()):
        return table
    seen = f"'{name}' hardly ever falls, like a running total"
    if stated and "running_total" not in table.choices:
        return table.repaired(f"{seen}, but is taken as given because data.rows says totals.")

    def mend(table: Table) -> Table:
        gap = dates.rank(method="dense").groupby(units).diff()
        periods = (gap / gap.median()).round().clip(lower=1)
        from_zero = restart | ((dates == dates.min()) & opening & restart.any())
        counts = (step / periods).mask(from_zero, value)
        table = table.flag(counts.isna(), f"no earlier {name} to subtract, so not checked")
        table = table.flag(periods > 1, f"increase in {name} over a gap, read as its mean")
        table = table.flag(counts < 0, f"running total of {name} falls, read as a correction")
        return table.with_frame(table.frame.assign(**{name: counts}))

    # A total that loses half of itself is not being corrected: it may be a count that dropped.
    collapses = (falls & (-step > np.maximum(value, FEW * step.median()))).any()
    starts = restart if dates[restart].nunique() > 1 else step.isna()
    proven = (value - _USUAL_OPENING * ahead)[starts].sum() <= 0 and not collapses
    verdict: Verdict = "proven" if proven else "undecided"
    return settle(table, "running_total", verdict, table.frame[name].notna(), seen, name, mend)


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
