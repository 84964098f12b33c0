"""Everything that a study read: its cleaned frame, and the account of how it got there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeVar

import pandas as pd

from tailwatch.params import DataSection, StudyParams
from tailwatch.tables.table import Table

_Params = TypeVar("_Params", bound=StudyParams)
_Data = TypeVar("_Data", bound=DataSection)
Ledger = Literal["aside", "flags"]


@dataclass(frozen=True)
class Dataset:
    """A study's cleaned frame, and the tables that it came from by their key under `data:`."""

    frame: pd.DataFrame
    tables: dict[str, Table]
    simulated: bool
    period: tuple[Any, Any] | None = None
    notes: tuple[str, ...] = ()

    def accounts(self) -> pd.DataFrame:
        """Per input: rows read = rows used + rows set aside."""
        rows = [
            (name, table.rows_read, len(table.frame), sum(len(rows) for _, rows in table.aside))
            for name, table in self.tables.items()
        ]
        return pd.DataFrame(rows, columns=["input", "read", "used", "set_aside"])

    def reasons(self, ledger: Ledger) -> pd.DataFrame:
        """How many rows were set aside, or flagged, for each reason."""
        counts = pd.DataFrame(
            [(name, reason, len(rows)) for name, _, reason, rows in self._entries(ledger)],
            columns=["input", "reason", "rows"],
        )
        return counts.groupby(["input", "reason"], as_index=False, sort=False).sum()

    def listed(self, ledger: Ledger) -> pd.DataFrame:
        """The rows set aside, or flagged: where each is, why, and its values as understood."""
        leading = ["input", "file", "file_row", "row", "reason"]
        parts = [
            table.locate(rows.index)
            .assign(input=name, row=rows.index, reason=reason)[leading]
            .join(rows.rename(columns={name: f"{name}_value" for name in leading}))
            for name, table, reason, rows in self._entries(ledger)
        ]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=leading)

    def _entries(self, ledger: Ledger) -> Iterator[tuple[str, Table, str, pd.DataFrame]]:
        for name, table in self.tables.items():
            for reason, rows in getattr(table, ledger):
                yield name, table, reason, rows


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
