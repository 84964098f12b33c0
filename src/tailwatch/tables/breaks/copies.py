"""Downloads that overlap, so that the same rows arrive twice under whatever names."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.breaks.rows import codes, days, files, marked, slices
from tailwatch.tables.headers import fold
from tailwatch.tables.table import Table

_REASON = "repeats a row of an overlapping download"
_MOSTLY = 0.8
_FEWEST_PASTED = 10
# A match between counts is worth the logarithm of their size: 1 and 1 often agree by chance.
_CONVINCING, _BEYOND_DOUBT = 6, 15
# More clashes than this are two downloads mixed, not a place listed twice.
_CLASHES_TOLERATED = 0.01


def overlaps(table: Table, time: str, columns: Sequence[str]) -> Table:
    """Set aside rows that another file already has, going by `time` and these columns alone.

    Two files overlap when they mostly agree over the period that they share. The rows of the file
    with more columns are kept.
    """
    names = [time, *(name for name in columns if name in table.frame)]
    if any(table.frame[name].dtype.kind == "f" for name in names):
        table = _pasted_twice(table, time)
    if len(table.sources) < 2:
        return table
    frame, keys = table.frame, table.frame[names]
    file, when = files(table), frame[time].to_numpy("M8[s]").astype(np.int64)
    # Numbering equal rows within a file keeps events that really happened twice.
    content = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    content = content + pd.Series(file).groupby([file, content]).cumcount().to_numpy(np.uint64)
    rank = np.argsort(np.argsort([-len(source.used) for source in table.sources], kind="stable"))
    order = np.argsort(rank[file], kind="stable")
    seen = marked(table, order[pd.Series(content[order]).duplicated().to_numpy()])
    copies = np.zeros(len(frame), bool)
    for rows in slices(file):
        if seen[rows].any():
            span = when[rows[seen[rows]]]
            shared = rows[(when[rows] >= span.min()) & (when[rows] <= span.max())]
            copies[rows] = seen[rows] & (seen[shared].mean() >= _MOSTLY)
    return _without(table, copies)


def _pasted_twice(table: Table, time: str) -> Table:
    """Two equal rows may be two events, but not when a whole period is doubled within a file."""
    frame = table.frame.assign(_file=files(table))
    again = frame.duplicated()
    period = frame[time].between(frame.loc[again, time].min(), frame.loc[again, time].max())
    if again.sum() < max(_FEWEST_PASTED, _MOSTLY * (period & ~again).sum()):
        return table
    times = frame[period].groupby(list(frame), dropna=False).size()
    if times[times > 1].value_counts(normalize=True).max() < _MOSTLY:
        return table  # like events come in ones, twos and threes; pasted rows all as often
    return _told(table, again.to_numpy()).set_aside(again, "exact duplicate")


def repeated_counts(
    table: Table, counts: Sequence[str], *, unit: str, time: str, labels: Sequence[str] = ()
) -> Table:
    """Keep each count once, where a unit may also be listed under several `labels` on one day.

    Such listings are added up later. One that merely repeats another is set aside, and two
    downloads that disagree stop the run.
    """
    labels = [name for name in labels if name in table.frame]
    shared = _unit_days(table.frame, unit, time).duplicated(keep=False).to_numpy()
    exact, elsewhere = _exact_copies(table, shared)
    table, shared = _told(table, elsewhere).set_aside(exact, "exact duplicate"), shared[~exact]
    rows = _listings(table, shared, counts, unit, time, labels)
    copies = _repeats(rows, counts)
    _refuse_revisions(table, rows, copies, counts[0], time)
    table = _without(table, table.frame.index.isin(rows.index[copies]))
    rows = rows[~copies]

    clashes = rows.index[rows.duplicated(["place", "label"], keep=False)] if labels else []
    if len(clashes) > _CLASHES_TOLERATED * len(table.frame):
        table.unique_by([time, unit, *labels])
    reason = "listed twice with different counts, which were added"
    return table.flag(table.frame.index.isin(clashes), reason)


def _exact_copies(table: Table, shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows equal to an earlier one, and those of them whose original is in another file."""
    at, rows = np.flatnonzero(shared), table.frame[shared]
    exact = marked(table, at[rows.duplicated().to_numpy()])
    if len(table.sources) < 2:
        return exact, np.zeros_like(exact)
    in_own_file = rows.assign(_file=files(table)[at]).duplicated().to_numpy()
    return exact, exact & marked(table, at[~in_own_file])


def _without(table: Table, copies: np.ndarray) -> Table:
    return _told(table, copies).set_aside(copies, _REASON)


def _told(table: Table, copies: np.ndarray) -> Table:
    if not copies.any():
        return table
    file = table.locate(table.frame.index[copies][:1])["file"].iloc[0]
    return table.repaired(
        f"Downloads overlap: set aside {fmt.plural(copies.sum(), 'repeated row')}, first in {file}."
    )


def _unit_days(frame: pd.DataFrame, unit: str, time: str) -> pd.Series:
    return pd.Series(codes(frame[unit]) * 2**20 + days(frame[time]), frame.index)


def _listings(
    table: Table, shared: np.ndarray, counts: Sequence[str], unit: str, time: str, labels: list[str]
) -> pd.DataFrame:
    """The rows that share a unit and day (a `place`), the likeliest originals first.

    A `listing` is one spelling of the labels in one file.
    """
    frame = table.frame
    label, folded, blanks = (np.zeros(len(frame), np.int64) for _ in range(3))
    for name in labels:
        numbers, names = pd.factorize(frame[name], use_na_sentinel=False)
        plain = pd.factorize(np.array([fold(str(text)) for text in names]))[0]
        label, folded = label * len(names) + numbers, folded * len(names) + plain[numbers]
        blanks += frame[name].isna().to_numpy()
    file = files(table)
    listing = pd.factorize(label * len(table.sources) + file)[0]
    rows = frame.loc[shared, list(counts)].fillna(0)
    weight = np.log1p(rows.abs()).sum(axis=1)
    rows = rows.set_axis(range(len(counts)), axis=1).assign(
        place=_unit_days(frame[shared], unit, time),
        day=days(frame[time])[shared],
        weight=weight,
        rarity=-np.bincount(listing)[listing[shared]],
        label=label[shared],
        folded=folded[shared],
        blanks=blanks[shared],
        file=file[shared],
        listing=listing[shared],
    )
    rows = rows[rows.duplicated("place", keep=False)]
    return rows.sort_values(["blanks", "file", "rarity", "listing"], kind="stable")


def _repeats(rows: pd.DataFrame, counts: Sequence[str]) -> np.ndarray:
    """Rows equal to an earlier listing's, or to a file's sum, too often for that to be chance."""
    values = list(range(len(counts)))
    later = rows["listing"] != rows.groupby("place")["listing"].transform("first")
    twin = rows.duplicated(["place", *values])
    # A download without the labels may have added up the listings.
    sums = rows.groupby(["place", "file"], sort=False)[values].sum().reset_index()
    repeated = sums.loc[sums.duplicated(["place", *values]), ["place", "file"]]
    twin |= pd.MultiIndex.from_frame(rows[["place", "file"]]).isin(
        pd.MultiIndex.from_frame(repeated)
    )
    weights = pd.DataFrame({"same": rows["weight"] * twin, "all": rows["weight"] * (later | twin)})
    copies = np.zeros(len(rows), bool)
    for by, enough in ((["listing"], _CONVINCING), (["listing", "day"], _BEYOND_DOUBT)):
        total = weights.groupby([rows[name] for name in by]).transform("sum")
        copies |= twin & (total["same"] >= np.maximum(enough, _MOSTLY * total["all"]))
    # Once a file's day is known to be a copy, its small counts are copies too.
    known = (rows["weight"] * copies).groupby([rows["file"], rows["day"]]).transform("sum")
    elsewhere = rows["file"] != rows.groupby("place")["file"].transform("first")
    return np.asarray(copies | (twin & elsewhere & (known >= _BEYOND_DOUBT)))


def _refuse_revisions(
    table: Table, rows: pd.DataFrame, copies: np.ndarray, count: str, time: str
) -> None:
    """Stop where a file gives most of a day again, under the same names or none, but revised."""
    first = rows.groupby("place")[["file", "folded", "blanks"]].transform("first")
    alike = (rows["folded"] == first["folded"]) | (rows["blanks"] > first["blanks"])
    again = (rows["file"] != first["file"]) & alike
    if not (again & ~copies).any():
        return
    exports = pd.Series(files(table) * 2**20 + days(table.frame[time]), table.frame.index)
    export = exports[rows.index]
    repeated = (again | copies).groupby(export).transform("sum")
    whole_day = repeated >= np.maximum(3, _MOSTLY * export.map(exports.value_counts()))
    if (revised := again & ~copies & whole_day).any():
        other = table.sources[first.loc[revised, "file"].iloc[0]].name
        problem = f"this place and day are also in {other}, with a different value"
        table.refuse(revised, count, problem, "The downloads overlap: keep each day in one of them")
