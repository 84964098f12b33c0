"""A typed table, with the ledger that accounts for every row read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.common import fmt
from tailwatch.errors import InputError
from tailwatch.tables.headers import Kind
from tailwatch.tables.sheet import Origin, more_rows, place

_MOST_NAMES = 12
# Starts the name of each of `Table.features`, and of no column that a study defines.
OWN = "own_"
# Starts the name of each column of `data.carry` in a cleaned frame.
CARRIED = "carried_"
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

    def refuse_clashes(self, keys: list[str], among: pd.Index | None = None) -> None:
        """Stop at two rows that share these keys and differ in another column."""
        rows = self.frame if among is None else self.frame[self.frame.index.isin(among)]
        distinct = rows[rows.duplicated(keys, keep=False)].drop_duplicates()
        if not (clashes := distinct.duplicated(keys)).any():
            return
        pair = distinct[distinct[keys].eq(distinct.loc[clashes.idxmax(), keys]).all(axis=1)][:2]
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
        names = [name for name in self._beside if name.startswith(prefixes)]
        return self._beside[names].reindex(self.frame.index)

    def _chosen(self, mask: ArrayLike) -> np.ndarray:
        if isinstance(mask, pd.Series):
            mask = mask.reindex(self.frame.index, fill_value=False).fillna(False)
        return np.full(len(self.frame), mask, dtype=bool)


def _shown(value: object) -> str:
    if pd.isna(value):
        return "blank"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.15g}" if isinstance(value, float) else f"'{value}'"
