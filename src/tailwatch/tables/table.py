"""A typed table, a study's dataset of such tables, and the account of every row read."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.common import fmt
from tailwatch.common.params import DataSection, StudyParams
from tailwatch.errors import InputError
from tailwatch.tables.headers import Kind, fold
from tailwatch.tables.sheet import Origin, as_text, more_rows, place

_Params = TypeVar("_Params", bound=StudyParams)
_Data = TypeVar("_Data", bound=DataSection)
Ledger = Literal["aside", "flags"]
_MOST_NAMES = 12
OWN = "own_"  # starts the name of each of `Table.features`, and of no column that a study defines
CARRIED = "carried_"  # starts the name of each column of `data.carry` in a cleaned frame
UNKNOWN, PERCENT = "unknown_", "percent_"


@dataclass(frozen=True)
class Source:
    """A file or sheet: the row number in it of each row read, and the headers used and ignored."""

    name: str
    origin: Origin
    lines: np.ndarray
    used: dict[str, list[str]]
    ignored: list[str]


@dataclass(frozen=True, repr=False)
class Table:
    """Rows in use, rows set aside and rows flagged. Methods return a new table.

    The frame's index, `row`, counts the data rows of the files from 0. `repairs` are sentences on
    what was done about breaks in the data. `inferred` gives the kind of each column that was typed
    by its content, and `habits` how it was written, so that new rows are read the same way.
    `choices` is `data.breaks`, and `doubts` has a sentence for each row whose values are doubted.
    """

    frame: pd.DataFrame
    sources: tuple[Source, ...]
    absent: tuple[str, ...] = ()
    aside: tuple[tuple[str, pd.DataFrame], ...] = ()
    flags: tuple[tuple[str, pd.DataFrame], ...] = ()
    repairs: tuple[str, ...] = ()
    inferred: Mapping[str, Kind] = field(default_factory=dict)
    habits: Mapping[str, Any] = field(default_factory=dict)
    choices: Mapping[Any, str] = field(default_factory=dict)
    doubts: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))
    # The user's own columns, and which cells are unknown or have a % sign, each under its prefix.
    _beside: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __repr__(self) -> str:
        return f"A table of {self.rows_read:,} rows read, with {len(self.frame):,} used in .frame"

    @property
    def rows_read(self) -> int:
        return sum(len(source.lines) for source in self.sources)

    @property
    def ignored(self) -> list[str]:
        return sorted({header for source in self.sources for header in source.ignored})

    @property
    def provenance(self) -> list[str]:
        """Sentences on the sheets and encodings read, and on what only some of the files have."""
        lists: dict[str, list[str]] = defaultdict(list)
        columns = dict.fromkeys(name for source in self.sources for name in source.used)
        for source in self.sources:
            origin = source.origin
            encoding = re.sub("^CP(?=125)", "Windows-", (origin.encoding or "").upper())
            lists["Sheets read"] += filter(None, [origin.sheet])
            lists["Sheets not read"] += origin.unread_sheets
            lists["Text encoding"] += filter(None, [encoding.removesuffix("-SIG")])
            if origin.month:
                lists["Dated by name or title"].append(f"{source.name} ({origin.month})")
            for column in (column for column in columns if column not in source.used):
                lists[f"No column {column}, so its values are unknown, in"].append(source.name)
        named = {k: fmt.listing(dict.fromkeys(v), most=_MOST_NAMES) for k, v in lists.items()}
        return [f"{label}: {names}." for label, names in named.items() if names]

    @property
    def features(self) -> pd.DataFrame:
        """The columns of `data.features` for the frame's rows: numbers, categories or times."""
        return self._with_prefix(OWN)

    @property
    def carried(self) -> pd.DataFrame:
        """The columns of `data.carry` for the frame's rows, as written and under their headers."""
        return self._with_prefix(CARRIED).rename(columns=lambda name: name.removeprefix(CARRIED))

    @property
    def own(self) -> pd.DataFrame:
        """The features, the carried columns, and `doubt` if any row has one."""
        own = self._with_prefix(OWN, CARRIED)
        doubts = self.doubts[self.doubts.index.isin(own.index)].astype("category")
        return own.assign(doubt=doubts) if len(doubts) else own

    def unknown(self, name: str) -> pd.Series:
        """The rows where this column is missing because it is unknown, and not blank."""
        return pd.Series(self._chosen(self._beside.get(UNKNOWN + name, False)), self.frame.index)

    def in_percent(self, name: str) -> np.ndarray:
        """The rows where this column is written with a percent sign."""
        return self._chosen(self._beside.get(PERCENT + name, False))

    def repaired(self, sentence: str) -> Self:
        """Record what was done about a break in the data, for the finding."""
        return replace(self, repairs=tuple(dict.fromkeys((*self.repairs, sentence))))

    def with_frame(self, frame: pd.DataFrame) -> Self:
        """The same rows with other values, columns or order."""
        if len(frame) != len(self.frame):
            raise ValueError("Rows leave a table only through set_aside, which records why.")
        return replace(self, frame=frame)

    def set_aside(self, mask: ArrayLike, reason: str) -> Self:
        """Stop using these rows."""
        if not (chosen := self._chosen(mask)).any():
            return self
        aside = (*self.aside, (reason, self.frame[chosen]))
        return replace(self, frame=self.frame[~chosen], aside=aside)

    def flag(self, mask: ArrayLike, reason: str) -> Self:
        """Keep these rows, and tell the reader that they look wrong."""
        if not (chosen := self._chosen(mask)).any():
            return self
        return replace(self, flags=(*self.flags, (reason, self.frame[chosen])))

    def refuse(self, mask: ArrayLike, column: str, problem: str, remedy: str) -> None:
        """Stop the run at the first of these rows, if there is one."""
        if (rows := self._chosen(mask)).any():
            where = self.place(self.frame.index[rows].min(), column)
            others = more_rows(rows.sum() - 1)
            raise InputError(f"{where}: {problem.rstrip('.')}{others}. {remedy.rstrip('.')}.")

    def refuse_merged(self, *names: str) -> None:
        """For amounts that are added up: stop at a merged cell, which would count in each row."""
        for source, name in product(self.sources, names):
            for header in source.origin.merged_numbers.keys() & source.used.get(name, ()):
                where = place(source.name, source.origin.merged_numbers[header], header)
                problem = "is merged with the row above, so it could belong to either or to each"
                raise InputError(f"{where}: the amount {problem}. Unmerge the cells.")

    def refuse_clashes(self, keys: Sequence[str], among: pd.Index | None = None) -> None:
        """Stop at two rows that share these keys and differ in another column."""
        rows = self.frame if among is None else self.frame[self.frame.index.isin(among)]
        distinct = rows[rows.duplicated(keys, keep=False)].drop_duplicates()
        if not (clashes := distinct.duplicated(keys)).any():
            return
        group = distinct.groupby(list(keys), dropna=False).ngroup()
        pair = distinct[group == group[clashes.idxmax()]][:2]
        column = pair.columns[pair.nunique(dropna=False) > 1][0 if among is None else -1]
        file, line = self.locate(pair.index).iloc[0]
        key = " and ".join(f"{name} {_shown(pair[name].iloc[0])}" for name in keys)
        values = "{} there, {} here".format(*map(_shown, pair[column]))
        problem = f"{key} are also in row {line} of {file}, with a different value ({values})"
        self.refuse(clashes, column, problem, "Keep the right row and delete the other")

    def followed_by(self, new: Self, replacing: Sequence[str] = ()) -> Self:
        """Two tables as read, as one. A new row replaces any with the same `replacing` columns."""

        def both(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
            labels = {*ours.select_dtypes("category"), *theirs.select_dtypes("category")}
            rows = pd.concat([ours, theirs.set_axis(theirs.index + self.rows_read)])
            return rows.assign(**{c: rows[c].astype("str").astype("category") for c in labels})

        table = replace(
            self,
            frame=both(self.frame, new.frame),
            sources=(*self.sources, *new.sources),
            aside=(*self.aside, *((why, both(at[:0], at)) for why, at in new.aside)),
            flags=(*self.flags, *((why, both(at[:0], at)) for why, at in new.flags)),
            repairs=(*self.repairs, *new.repairs),
            doubts=pd.concat([self.doubts, new.doubts.set_axis(new.doubts.index + self.rows_read)]),
            _beside=both(self._beside, new._beside),
        )
        if not replacing:
            return table
        is_new = pd.Series(table.frame.index >= self.rows_read, table.frame.index)
        keys = [table.frame[name] for name in replacing]
        again = is_new.groupby(keys, dropna=False).transform("any")
        return table.set_aside(again & ~is_new, "given again in the new rows")

    def locate(self, rows: ArrayLike) -> pd.DataFrame:
        """Each row's file, and its row number there as a spreadsheet shows it."""
        rows = np.asarray(rows)
        names = np.array([source.name for source in self.sources], dtype=object)
        lines = np.concatenate([source.lines for source in self.sources])
        return pd.DataFrame({"file": names[self.file_of(rows)], "file_row": lines[rows]}, rows)

    def file_of(self, rows: ArrayLike) -> np.ndarray:
        ends = np.cumsum([len(source.lines) for source in self.sources])
        return np.asarray(np.searchsorted(ends, np.asarray(rows), side="right"))

    def place(self, row: int, column: str) -> str:
        file, line = self.locate([row]).iloc[0]
        headers = self.sources[int(self.file_of(row))].used.get(column, [column])
        return place(file, line, " / ".join(headers))

    def _with_prefix(self, *prefixes: str) -> pd.DataFrame:
        return self._beside.filter(regex=f"^(?:{'|'.join(prefixes)})").reindex(self.frame.index)

    def _chosen(self, mask: ArrayLike) -> np.ndarray:
        if isinstance(mask, pd.Series):
            mask = mask.reindex(self.frame.index, fill_value=False).fillna(False)
        return np.full(len(self.frame), mask, dtype=bool)


def _shown(value: object) -> str:
    if pd.isna(value):
        return "blank"
    return f"'{value}'" if isinstance(value, str) else as_text(value)


@dataclass(frozen=True, repr=False)
class Dataset:
    """A study's cleaned `frame`, and the `tables` that it came from by their key under `data:`.

    `simulated` says whether the data is made up, `period` gives its first and last date, `params`
    how it was read, and `notes`, `repairs` and `edits` are sentences on what was done to it.
    `keys` are the columns that match the frame's rows to the tables' rows. Without them the frame
    shares its index with the first table. `unrepaired` has the tables before any cleaning, so that
    new rows can be cleaned with them as a fresh fit would. `describe` writes the notes again for
    an edited frame.
    """

    frame: pd.DataFrame
    tables: dict[str, Table]
    simulated: bool
    period: tuple[Any, Any] | None = None
    notes: tuple[str, ...] = ()
    describe: Callable[[pd.DataFrame], Iterable[str]] | None = None
    keys: tuple[str, ...] = ()
    params: StudyParams | None = None
    edits: tuple[str, ...] = ()
    unrepaired: dict[str, Table] = field(default_factory=dict)
    as_read: pd.DataFrame | None = None

    def __repr__(self) -> str:
        columns = fmt.listing(map(str, self.frame), most=20)
        return f"A dataset of {len(self.frame):,} rows; see .summary(). Its .frame has {columns}."

    @property
    def repairs(self) -> list[str]:
        """What was done about breaks in the data, and what the analyst changed after reading."""
        done = (sentence for table in self.tables.values() for sentence in table.repairs)
        return list(dict.fromkeys([*done, *self.edits]))

    def with_frame(self, frame: pd.DataFrame) -> Self:
        """The dataset with some rows left out or values changed; the account says so."""
        before = self.frame if self.as_read is None else self.as_read
        for name in (name for name in frame if name not in before):
            raise InputError(
                f"The column '{name}' was added to the cleaned frame, where no method would see it."
                f" Use study.add_feature('{name}', lambda frame: ...), or data.features."
            )
        for name in (name for name in before if name not in frame):
            raise InputError(f"The column '{name}' was removed from the cleaned frame. Keep it.")
        frame = _under_own_index(frame, before, list(self.keys or before))
        kept = before.index.isin(frame.index)
        frame = frame.loc[before.index[kept], before.columns]
        edits, tables = list(self.edits), self.tables
        if not kept.all():
            edits.append(f"{(~kept).sum():,} of {len(before):,} rows were left out after reading.")
            tables = self._without(before[~kept])
        if changed := [name for name in before if not frame[name].equals(before[name][kept])]:
            edits.append(f"Values were changed after reading, in {', '.join(changed)}.")
        if before.index.name is None:  # such an index is only a position
            frame = frame.reset_index(drop=True)
        notes = tuple(self.describe(frame)) if self.describe else self.notes
        changes: dict[str, Any] = {"tables": tables, "edits": tuple(edits), "notes": notes}
        if self.period:
            dates = frame.select_dtypes("datetime").iloc[:, 0]
            dates = dates.dt.to_period("M") if isinstance(self.period[0], pd.Period) else dates
            changes["period"] = dates.min(), dates.max()
        return replace(self, frame=frame, as_read=frame.copy(deep=False), **changes)

    def warn_of(self, new: "Table | Dataset") -> None:
        """Warn the caller of `predict` of each repair that the new rows have made necessary."""
        for repair in (repair for repair in new.repairs if repair not in self.repairs):
            warnings.warn(repair, stacklevel=4)

    def with_new(self, fresh: pd.DataFrame, is_new: ArrayLike) -> pd.DataFrame:
        """`fresh` has these rows and new ones, cleaned as one. The analyst's edits are put back."""
        if self.edits:
            labels = fresh.select_dtypes("category").columns
            fresh = pd.concat([self.frame, fresh[is_new]]).astype(dict.fromkeys(labels, "category"))
            fresh = fresh.drop_duplicates(list(self.keys), keep="last").sort_values(list(self.keys))
        return fresh.reset_index(drop=True)

    def _without(self, rows: pd.DataFrame) -> dict[str, Table]:
        tables, keys = dict(self.tables), list(self.keys)
        for position, (name, table) in enumerate(self.tables.items()):
            if set(keys) <= set(table.frame) and (keys or position == 0):
                held, gone = ((f.set_index(keys) if keys else f).index for f in (table.frame, rows))
                tables[name] = table.set_aside(held.isin(gone), "left out after reading")
        return tables

    def accounts(self) -> pd.DataFrame:
        """Per input: rows read = rows used + rows set aside."""
        rows = [
            (name, table.rows_read, len(table.frame), sum(len(rows) for _, rows in table.aside))
            for name, table in self.tables.items()
        ]
        return pd.DataFrame(rows, columns=["input", "read", "used", "set_aside"])

    def reasons(self, ledger: Ledger) -> pd.DataFrame:
        """How many rows were set aside, or flagged, for each reason."""
        entries = [
            (name, reason, len(rows))
            for name, table in self.tables.items()
            for reason, rows in getattr(table, ledger)
        ]
        counts = pd.DataFrame(entries, columns=["input", "reason", "rows"])
        return counts.groupby(["input", "reason"], as_index=False, sort=False).sum()

    def listed(self, ledger: Ledger) -> pd.DataFrame:
        """The rows set aside, or flagged: where each is, why, and its values as understood."""
        leading = ["input", "file", "file_row", "row", "reason"]
        parts = [
            table.locate(rows.index)
            .assign(input=name, row=rows.index, reason=reason)[leading]
            .join(rows.rename(columns={name: f"{name}_value" for name in leading}))
            for name, table in self.tables.items()
            for reason, rows in getattr(table, ledger)
        ]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=leading)

    def summary(self) -> str:
        """What was understood from the files, as `tailwatch check` prints it."""
        lines = ["Simulated data: the parameter file has no 'data:'."] if self.simulated else []
        ledgers = {"set aside": self.reasons("aside"), "flagged": self.reasons("flags")}
        for name, table in self.tables.items():
            used, read = len(table.frame), table.rows_read
            lines.append(f"{name}: {', '.join(source.name for source in table.sources)}")
            lines.append(f"  {read:,} rows read = {used:,} used + {read - used:,} set aside")
            for verb, counts in ledgers.items():
                entries = counts[counts["input"] == name].itertuples()
                lines += (f"    {entry.rows:,} {verb}: {entry.reason}" for entry in entries)
            lines += (f"  {line}" for line in table.provenance)
            found = {n: " or ".join(h) for one in table.sources for n, h in one.used.items()}
            columns = [n if fold(h) == fold(n) else f"{n} (from {h})" for n, h in found.items()]
            lists = {"Columns used": columns, "Optional columns absent": table.absent}
            lists["Columns ignored"] = table.ignored
            lines += (f"  {label}: {', '.join(names)}" for label, names in lists.items() if names)
        if self.period:
            lines.append("Period: {} to {}".format(*(str(end)[:10] for end in self.period)))
        return "\n".join([*lines, *self.repairs, *self.notes])


def _under_own_index(frame: pd.DataFrame, before: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Each row under the index that it had. Rows that were numbered afresh are found by `keys`."""
    known = frame.index.name == before.index.name and frame.index.isin(before.index).all()
    if frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame))):
        places = _identities(before[keys]).get_indexer(_identities(frame[keys]))
        if (places >= 0).all():
            frame, known = frame.set_axis(before.index[places]), True
        elif len(frame) < len(before):
            known = False
    if frame.empty or not known or not frame.index.is_unique:
        raise InputError(
            "The cleaned frame must keep at least one row, and each changed row its index, so "
            "leave out reset_index. To add rows, give them to fit with the others."
        )
    return frame


def _identities(rows: pd.DataFrame) -> pd.MultiIndex:
    hashes = pd.util.hash_pandas_object(rows, index=False).reset_index(drop=True)
    return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])


@contextmanager
def given_or_simulated(
    params: _Params, simulate: Callable[[Path, _Params], _Data]
) -> Iterator[_Data]:
    """The user's files, or else simulated ones that last as long as the block."""
    if params.data is not None:
        yield params.data  # type: ignore[misc]
    else:
        with TemporaryDirectory(prefix="tailwatch-") as folder:
            yield simulate(Path(folder), params)
