"""Rows that belong to the spreadsheet and not to the data: blanks, totals, notes, headers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from tailwatch.tables.grid import Grid
from tailwatch.tables.missing import is_missing
from tailwatch.tables.numbers import looks_numeric

_TOTAL = re.compile(r"(grand |sub[- ]?)?(totals?|sum|totaal|summe|gesamt)\b.*", re.IGNORECASE)
_FOOT_ROWS = 20


def strip_furniture(grid: Grid) -> tuple[Grid, pd.Series]:
    """The data rows, and by row number the reason for each other row that is not blank."""
    blank = _rows_where(grid, [cells.values == "" for cells in grid.columns])
    repeated = _rows_where(grid, [cells.values == cells.header for cells in grid.columns])
    reasons = dict.fromkeys(np.flatnonzero(repeated & ~blank).tolist(), "repeated header row")
    for row in islice(_filled_from_foot(blank), _FOOT_ROWS):
        if not (reason := _foot_reason(grid, row)):
            break
        reasons[row] = reason
    if not grid.header_line:  # in a frame, `row` stays each row's position
        reasons |= dict.fromkeys(np.flatnonzero(blank).tolist(), "blank row")
    by_line = pd.Series(list(reasons.values()), grid.lines[list(reasons)], dtype="str")
    kept = ~blank
    kept[list(reasons)] = False
    if not kept.all():
        grid = replace(grid, columns=[cells.rows(kept) for cells in grid.columns])
    return grid, by_line.sort_index()


def _filled_from_foot(blank: np.ndarray) -> Iterator[int]:
    return (row for row in reversed(range(len(blank))) if not blank[row])


def _rows_where(grid: Grid, chosen: list[pd.Series]) -> np.ndarray:
    """Rows that hold a chosen value in every column."""
    rows = np.full(len(grid.lines), all(values.any() for values in chosen))
    for cells, values in zip(grid.columns, chosen, strict=True):
        if rows.any():
            rows &= cells.per_row(values)
    return rows


def _foot_reason(grid: Grid, row: int) -> str | None:
    texts = pd.Series([cells.values.iloc[cells.codes[row]] for cells in grid.columns], dtype="str")
    words = texts[~is_missing(texts) & ~looks_numeric(texts)]
    if len(words) != 1:
        return None
    codes = grid.columns[words.index[0]].codes
    # A label that other rows share is a category that happens to be called "Total".
    if (codes == codes[row]).sum() > 1:
        return None
    if _TOTAL.fullmatch(words.iloc[0]):
        return "totals row"
    return "note under the table" if (texts != "").sum() == 1 and len(texts) > 2 else None
