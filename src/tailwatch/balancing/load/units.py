"""Stop at a file whose numbers are in another unit than the rest."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tailwatch.errors import InputError
from tailwatch.tables import Table

_FEWEST_VALUES = 5
_LEAST_FACTOR = 50


def refuse_mixed(table: Table, names: Iterable[str]) -> None:
    """Compare each of the table's files with the others."""
    if len(table.sources) < 2:
        return
    file = table.file_of(table.frame.index)
    for number in reversed(range(len(table.sources))):
        rows, others = table.frame[file == number], table.frame[file != number]
        remedy = "If the difference is real, put all the rows in one file."
        _refuse(table.sources[number].name, rows, others, names, "the other files", remedy)


def refuse_unlike(new: Table, known: pd.DataFrame, names: Iterable[str]) -> None:
    """Compare each file of rows to predict with the rows learnt from."""
    file = new.file_of(new.frame.index)
    for number, source in enumerate(new.sources):
        rows, remedy = new.frame[file == number], "If it is real, list the column under 'ignore'."
        _refuse(source.name, rows, known, names, "the table", remedy, beyond_all=True)


def _refuse(
    file: str,
    rows: pd.DataFrame,
    others: pd.DataFrame,
    names: Iterable[str],
    place: str,
    remedy: str,
    *,
    beyond_all: bool = False,
) -> None:
    """With `beyond_all`, typical values must lie where none of the others does.

    New rows may be a few chosen from one end of the table, which one file among several is not.
    """
    for name in (name for name in names if others[name].dtype.kind == "f"):
        here, there = (frame[name].abs().replace(0, np.nan).dropna() for frame in (rows, others))
        if min(len(here), len(there)) < _FEWEST_VALUES:
            continue
        typical, usual = here.median(), there.median()
        low, high = there.quantile([0, 1] if beyond_all else [0.02, 0.98])
        if max(typical / usual, usual / typical) >= _LEAST_FACTOR and not low <= typical <= high:
            raise InputError(
                f"{file}, column '{name}': values are typically {typical:,.6g}, and {usual:,.6g} in"
                f" {place}. That looks like another unit: convert them. {remedy}"
            )
