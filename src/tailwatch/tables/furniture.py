"""Rows that belong to the spreadsheet and not to the data: blanks, totals, notes, headers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tailwatch.tables.dates import looks_like_dates
from tailwatch.tables.grid import Grid
from tailwatch.tables.missing import is_missing
from tailwatch.tables.numbers import looks_numeric
from tailwatch.tables.totals import summary_rows

_FEWEST_COLUMNS_FOR_NOTES = 3


def strip_furniture(grid: Grid, *, only_blanks: bool = False) -> tuple[Grid, pd.Series]:
    """The data rows, and by row number the reason for each other row that is not blank."""
    empty = [(cells.values == "").to_numpy() for cells in grid.columns]
    blank = _rows_where(grid, empty)
    found = {}
    if not grid.header_line:  # in a frame, `row` stays each row's position
        found["blank row"] = blank
    kept = ~blank
    if not only_blanks:
        headers = [(cells.values == cells.header).to_numpy() for cells in grid.columns]
        found["repeated header row"] = _rows_where(grid, headers) & kept
        kept &= ~found["repeated header row"]
        found["note or heading"] = _notes(grid, empty, kept)
        kept &= ~found["note or heading"]
        found["totals row"] = summary_rows(grid, kept)
        kept &= ~found["totals row"]
    reasons = [pd.Series(why, grid.lines[rows], dtype="str") for why, rows in found.items()]
    if not kept.all():
        grid = replace(grid, columns=[cells.rows(kept) for cells in grid.columns])
    return grid, pd.concat(reasons or [pd.Series(dtype="str")]).sort_index()


def _rows_where(grid: Grid, chosen: list[np.ndarray]) -> np.ndarray:
    """Rows that hold a chosen value in every column."""
    rows = np.full(len(grid.lines), all(values.any() for values in chosen))
    for cells, values in zip(grid.columns, chosen, strict=True):
        if rows.any():
            rows &= cells.per_row(values)
    return rows


def _notes(grid: Grid, empty: list[np.ndarray], data: np.ndarray) -> np.ndarray:
    """Rows that hold nothing but some words, which no fuller row has in that column."""
    notes, width = np.zeros(len(data), bool), len(grid.columns)
    if width < _FEWEST_COLUMNS_FOR_NOTES or sum(values.any() for values in empty) < width - 1:
        return notes
    blanks = sum(cells.per_row(values) for cells, values in zip(grid.columns, empty, strict=True))
    lone = data & (blanks == width - 1)
    for cells in grid.columns if lone.any() and (data & ~lone).any() else ():
        only_alone = np.bincount(cells.codes[data & ~lone], minlength=len(cells.values)) == 0
        texts = cells.values[only_alone]
        words = texts[~is_missing(texts) & ~looks_numeric(texts)]
        if len(words) and not looks_like_dates(words):
            notes |= lone & np.isin(cells.codes, words.index)
    return notes
