"""Amounts that are in a table twice: the same record again, a month's sum, a running total."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.policy import (
    FEW,
    MOSTLY,
    SEVERAL,
    Verdict,
    codes,
    days,
    files,
    marked,
    settle,
    slices,
)
from tailwatch.tables.table import Table

# Counts that match are worth log(1 + count) each, since 1 and 1 often agree by chance. A judgement.
_CONVINCING = 6
_RISES_TO_A_FALL = 30  # a total so far falls only by a correction; a judgement
_OPENING = 2  # times the next steps: a running total starts at one step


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
        record = pd.util.hash_pandas_object(
            pd.concat([content, ids[content.index]], axis=1), index=False
        )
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
    copies = frame[period].groupby(list(frame), dropna=False).size()
    alike = copies[copies > 1].value_counts().max()
    return again & (alike >= max(2 * SEVERAL, MOSTLY * len(copies)))


def _overlaps(table: Table, time: str, content: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The rows that another file has, where over the period shared the two are the same, or alike.

    The file with more columns, or else the earlier, holds the originals.
    """
    file, when = files(table), table.frame[time].to_numpy()
    same, alike = np.zeros((2, len(file)), bool)
    earlier = content[:0].value_counts()
    for rows in sorted(slices(file), key=lambda rows: -len(table.sources[file[rows[0]]].used)):
        own = content.iloc[rows]
        held = earlier.reindex(own, fill_value=0).to_numpy()
        seen = own.groupby(own).cumcount().to_numpy() < held
        if seen.any():
            shared = (when[rows] >= when[rows[seen]].min()) & (when[rows] <= when[rows[seen]].max())
            if (own.groupby(own).transform("size") == held)[shared].mean() >= MOSTLY:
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
    keys = [time, unit, *(name for name in labels if name in table.frame)]
    shared = table.frame.duplicated([time, unit], keep=False).to_numpy()
    rows = table.frame.loc[shared, [*keys, *counts]].assign(_file=files(table)[shared])
    copies = rows.duplicated([*keys, *counts])
    if len(keys) > 2:
        copies |= _relisted(rows[~copies], keys, list(counts)).reindex(rows.index, fill_value=False)
    settled = repeated(table, marked(table, np.flatnonzero(shared)[copies]))
    rows = rows[~copies]
    named = rows[keys[2:]].apply(lambda names: names.str.lower().str.replace(r"\W", "", regex=True))
    clashes = rows.assign(**named).duplicated(keys, keep=False)
    if len(keys) > 2:  # a file without the names clashes with any listing
        unnamed = rows[keys[2:]].isna().any(axis=1).groupby([rows[time], rows[unit]])
        clashes |= unnamed.transform("any") & (
            rows.groupby(keys[:2])["_file"].transform("nunique") > 1
        )
    clashing = settled.frame.index.isin(rows.index[clashes])
    # A publisher lists a few places twice. More than that are two downloads mixed.
    on_the_day = pd.Series(clashing).groupby(days(settled.frame[time])).transform
    mixed = (on_the_day("sum") >= 2 * FEW) & (on_the_day("mean") >= MOSTLY / 2)
    if clashing.any() and (not labels or mixed.any()):
        settled.refuse_clashes([time, unit], among=rows.index[clashes])
    return settled.flag(clashing, "listed twice with different counts, which were added")


def _relisted(rows: pd.DataFrame, keys: list[str], counts: list[str]) -> pd.Series:
    """Rows equal to an earlier listing's, or to a file's sum, too often for that to be chance."""
    place, (time, _, *labels) = keys[:2], keys
    listing = rows.groupby([*labels, "_file"], dropna=False).ngroup()
    rank = [-listing.map(listing.value_counts()), rows["_file"], rows[labels].isna().sum(axis=1)]
    rows = rows.assign(_listing=listing).iloc[np.lexsort([listing, *rank])]
    sums = rows.groupby([*place, "_file"], sort=False)[counts].transform("sum")
    summed = rows[place].join(sums).assign(_file=rows["_file"])
    twin = rows.duplicated([*place, *counts]) | (
        summed["_file"] != summed.groupby([*place, *counts])["_file"].transform("first")
    )
    later = rows["_listing"] != rows.groupby(place)["_listing"].transform("first")
    weight = np.log1p(rows[counts].abs()).sum(axis=1)
    weights = pd.DataFrame({"same": weight * twin, "all": weight * (later | twin)})
    copies = pd.Series(False, rows.index)
    for by, least in (
        (["_listing"], _CONVINCING),
        (["_listing", time], 2.5 * _CONVINCING),
        (["_file", time], 2.5 * _CONVINCING),
    ):
        total = weights.groupby([rows[name] for name in by]).transform("sum")
        copies |= twin & (total["same"] >= np.maximum(least, MOSTLY * total["all"]))
    return copies


def month_sums(table: Table, counts: Sequence[str], *, unit: str, time: str) -> np.ndarray:
    """The rows, dated a month's first or last day, that equal the sum of the unit's other days."""
    frame = table.frame
    month = frame[time].to_numpy("M8[M]").astype(np.int64)
    total = pd.Series(np.nansum(frame[list(counts)].to_numpy(float), axis=1))
    when, key = days(frame[time]), codes(frame[unit]) * 2**20 + month
    first = when == month.astype("M8[M]").astype("M8[D]").astype(np.int64)
    last = when + 1 == (month + 1).astype("M8[M]").astype("M8[D]").astype(np.int64)
    found, sums = np.zeros(len(frame), bool), total.groupby(key).sum()
    busy = (total > 0).groupby(key).sum() > SEVERAL
    for at in slices(np.where(first | last, when, when.min() - 1)):
        at = at[first[at] | last[at]]
        value = total.to_numpy()[at]
        own, before = (sums.where(busy).reindex(key[at] - back).to_numpy() for back in (0, 1))
        found[at] = (value > 0) & ((2 * value == own) | (first[at] & (value == before)))
        sums = sums.sub((total[at] * found[at]).groupby(key[at]).sum(), fill_value=0)
    return found


def month_totals(table: Table, rows: np.ndarray, verdict: Verdict = "proven") -> Table:
    """Settle rows that hold a whole month's counts."""
    seen = fmt.say("{rows:# row holds|# rows hold} as much as a whole month", rows=rows.sum())
    return settle(table, "month_total", verdict, rows, seen)


def running_total(table: Table, name: str, *, unit: str, time: str, stated: bool = False) -> Table:
    """Settle a column that hardly ever falls. `stated`: the user says that rows are period totals.

    It is proven to be a total so far if it starts, or regularly restarts, at the size of one step.
    """
    rows = table.frame[[unit, time, name]].dropna().sort_values(time, kind="stable")
    value, units, dates = rows[name], rows[unit], rows[time]
    step = value.groupby(units).diff()
    ahead = pd.concat([step.groupby(units).shift(-n) for n in range(1, FEW + 1)], axis=1)
    ahead = ahead.median(axis=1).fillna(step.groupby(units).shift())
    opening = value[step.isna()].sum() <= _OPENING * ahead[step.isna()].sum()
    restart = ((step < 0).groupby(dates).transform("mean") >= MOSTLY) & (
        value.groupby(dates).transform("sum") <= _OPENING * ahead.groupby(dates).transform("sum")
    )
    rises, falls = (step > 0).sum(), ((step < 0) & ~restart).sum()
    if rises <= max(_RISES_TO_A_FALL * falls, SEVERAL * restart.sum(), _RISES_TO_A_FALL / 2):
        return table
    seen = f"'{name}' hardly ever falls, like a running total"
    if stated and "running_total" not in table.choices:
        return table.repaired(f"{seen}, but is taken as given because data.rows says totals.")

    def mend(table: Table) -> Table:
        consecutive = dates.rank(method="dense").groupby(units).diff() == 1
        from_zero = restart | ((dates == dates.min()) & opening & restart.any())
        counts = step.where(consecutive).mask(from_zero, value)
        fell = counts.index[counts < 0]
        table = table.flag(counts.isna(), f"no earlier {name} to subtract, so not judged")
        table = table.flag(counts < 0, f"running total of {name} falls, read as a correction")
        table = table.doubted(pd.Series(f"Check the data: the total of {name} falls.", fell))
        return table.with_frame(table.frame.assign(**{name: counts}))

    verdict: Verdict = "proven" if opening or dates[restart].nunique() > 1 else "undecided"
    everywhere = table.frame[name].notna()
    return settle(table, "running_total", verdict, everywhere, seen, column=name, mend=mend)
