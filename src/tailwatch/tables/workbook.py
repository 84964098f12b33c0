"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
from python_calamine import CalamineWorkbook

from tailwatch import limits
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.grid import Grid, Origin
from tailwatch.tables.headers import HEADER_SEARCH_ROWS, header_score

# Percent (Excel's built-in formats 9 and 10, or a custom one) and leading zeros.
_TELLING_FORMAT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="(?:[^"]*%[^"]*|00+)"')


@dataclass(frozen=True)
class _Layout:
    """What the top of a sheet says about it."""

    name: str
    score: tuple[int, int]
    header_line: int
    cells: int


def read_workbook(file: Path, expected: Collection[str], sheet: str | None) -> Grid:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.enforce(file, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
        styles = (name for name in archive.namelist() if name.endswith("styles.xml"))
        formats_matter = any(_TELLING_FORMAT.search(archive.read(name)) for name in styles)
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        layout = _choose(file, [_layout(found, expected) for found in workbook.worksheets], sheet)
        limits.enforce(file, layout.cells, limits.WORKBOOK_CELLS, "cells in a sheet")
        # calamine reads values many times faster, but only openpyxl sees number formats.
        with CalamineWorkbook.from_path(file) as values:
            cells = values.get_sheet_by_name(layout.name, load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False)
        if formats_matter:
            _apply_formats(rows, workbook[layout.name])

    columns = list(zip(*rows[layout.header_line - 1 :], strict=True))
    limits.enforce_shape(file, len(rows), len(columns))
    text = [pa.chunked_array([list(map(_text, column[1:]))], pa.string()) for column in columns]
    native = [any(isinstance(v, float) and v % 1 for v in column) for column in columns]
    header = [_text(column[0]) for column in columns]
    return Grid.of(Origin(file.name, layout.name), layout.header_line, header, text, native=native)


def _layout(sheet: Any, expected: Collection[str]) -> _Layout:
    cells = (sheet.max_row or 0) * (sheet.max_column or 0)
    sheet.reset_dimensions()
    scores = [
        header_score((value for value in row if isinstance(value, str)), expected)
        for row in sheet.iter_rows(max_row=HEADER_SEARCH_ROWS, values_only=True)
    ] or [(0, 0)]
    return _Layout(sheet.title, max(scores), scores.index(max(scores)) + 1, cells)


def _choose(file: Path, layouts: list[_Layout], sheet: str | None) -> _Layout:
    names = [layout.name for layout in layouts]
    if sheet is not None and sheet not in names:
        raise InputError(
            f"{file.name} has no sheet '{sheet}'.{did_you_mean(sheet, names)} "
            f"Set data.sheet to one of: {', '.join(names)}."
        )
    filled = [found for found in layouts if any(found.score) and sheet in (None, found.name)]
    if not filled:
        raise InputError(f"{file.name} is empty. Export the table again, with its header row.")
    best = max(filled, key=lambda layout: layout.score)
    rivals = [layout.name for layout in filled if layout.score[0] == best.score[0] > 0]
    if len(rivals) > 1:
        raise InputError(
            f"{file.name}: the sheets {', '.join(rivals)} all hold the expected columns. "
            "Set data.sheet to the one to read, or combine them."
        )
    return best


def _apply_formats(rows: list[list[Any]], sheet: Any) -> None:
    """Make cells what their user sees: 0.45 shown as 45% is 45, and 7 shown as 007 is 007."""
    cells = (cell for row in sheet.iter_rows() for cell in row if type(cell.value) in (int, float))
    for cell in cells:
        if re.search(r"[0#]%", cell.number_format):
            rows[cell.row - 1][cell.column - 1] = float(f"{cell.value * 100:.15g}")
        elif re.fullmatch("00+", cell.number_format):
            rows[cell.row - 1][cell.column - 1] = _text(cell.value).zfill(len(cell.number_format))


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
