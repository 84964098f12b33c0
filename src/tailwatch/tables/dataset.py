"""Everything that a study read: its cleaned frame, and the account of how it got there."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self, TypeVar

import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.common.fmt import listing, say
from tailwatch.common.params import DataSection, StudyParams
from tailwatch.errors import InputError
from tailwatch.tables.table import Table

_Params = TypeVar("_Params", bound=StudyParams)
_Data = TypeVar("_Data", bound=DataSection)
Ledger = Literal["aside", "flags"]
_MOST_COLUMNS = 20
_LEFT_OUT = "left out after reading"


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
        return say(
            "{kind} of {rows:# row}[ from {first} to {last}], with {aside:# row} set aside"
            "[ and {repairs:# note} in .repairs].\n.frame has {columns}.",
            kind="A simulated dataset" if self.simulated else "A dataset",
            rows=len(self.frame),
            first=self.period and str(self.period[0])[:10],
            last=self.period and str(self.period[1])[:10],
            aside=self.accounts()["set_aside"].sum(),
            repairs=len(self.repairs) or None,
            columns=listing(map(str, self.frame), most=_MOST_COLUMNS),
        )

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
        changes: dict[str, Any] = {"tables": tables, "edits": tuple(edits)}
        if self.describe:
            changes["notes"] = tuple(self.describe(frame))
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
            if not keys and position == 0:
                tables[name] = table.set_aside(table.frame.index.isin(rows.index), _LEFT_OUT)
            elif keys and set(keys) <= set(table.frame):
                held, gone = (pd.MultiIndex.from_frame(f[keys]) for f in (table.frame, rows))
                tables[name] = table.set_aside(held.isin(gone), _LEFT_OUT)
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
            found = {ours: theirs for one in table.sources for ours, theirs in one.used.items()}
            columns = [n if h == [n] else f"{n} (from {' or '.join(h)})" for n, h in found.items()]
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
