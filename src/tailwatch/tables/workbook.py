"""Excel workbooks."""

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
from tailwatch.tables.grid import Grid
from tailwatch.tables.headers import HEADER_SEARCH_ROWS, header_score

_FORMAT_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class _Layout:
    """What the top of a sheet says about it."""

    name: str
    score: tuple[int, int]
    header_line: int
    cells: int
    formats: dict[int, str]


def read_workbook(file: Path, expected: Collection[str], sheet: str | None) -> Grid:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limits.enforce(file, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
    layout = _choose(file, _survey(file, expected), sheet)
    limits.enforce(file, layout.cells, limits.WORKBOOK_CELLS, "cells in a sheet")

    with CalamineWorkbook.from_path(file) as workbook:
        rows = workbook.get_sheet_by_name(layout.name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )
    columns = list(zip(*rows[layout.header_line - 1 :], strict=True))
    limits.enforce_shape(file, len(rows), len(columns))
    text = [
        pa.chunked_array([[_text(v, layout.formats.get(i, "")) for v in column[1:]]], pa.string())
        for i, column in enumerate(columns)
    ]
    native = [any(isinstance(v, float) and v % 1 for v in column) for column in columns]
    header = [_text(column[0], "") for column in columns]
    return Grid.of(file, layout.header_line, header, text, native=native)


def _survey(file: Path, expected: Collection[str]) -> list[_Layout]:
    # calamine reads values many times faster, but only openpyxl sees number formats.
    with (
        warnings.catch_warnings(action="ignore"),
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as workbook,
    ):
        return [_layout(sheet, expected) for sheet in workbook.worksheets]


def _layout(sheet: Any, expected: Collection[str]) -> _Layout:
    cells = (sheet.max_row or 0) * (sheet.max_column or 0)
    sheet.reset_dimensions()
    top = list(sheet.iter_rows(max_row=_FORMAT_SAMPLE_ROWS))
    scores = [
        header_score((cell.value for cell in row if isinstance(cell.value, str)), expected)
        for row in top[:HEADER_SEARCH_ROWS]
    ] or [(0, 0)]
    header_line = scores.index(max(scores)) + 1
    formats = {
        position: cell.number_format
        for row in reversed(top[header_line:])
        for position, cell in enumerate(row)
        if isinstance(cell.value, int | float)
    }
    return _Layout(sheet.title, max(scores), header_line, cells, formats)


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


def _text(value: Any, number_format: str) -> str:
    """A cell as its user sees it: 0.45 shown as 45% is 45, and 7 shown as 007 is 007."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if number_format.endswith("%") and not number_format.endswith("\\%"):
        return f"{value * 100:.15g}"
    if value % 1:
        return repr(value)
    return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)
