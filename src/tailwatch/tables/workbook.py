"""Workbooks, read as they look in a spreadsheet program."""

import re
import sys
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from tailwatch.common import limits
from tailwatch.common.params import DataSection
from tailwatch.tables.grid import Grid, Origin
from tailwatch.tables.headers import Sought
from tailwatch.tables.heading import SEARCH_ROWS, Heading, find_heading
from tailwatch.tables.markup import Marks, Ods, Place, Xlsx
from tailwatch.tables.sheets import choose_sheets, sheets_to_open
from tailwatch.tables.typed import as_text, encoded


def read_workbook(file: Path, sought: Sought, options: DataSection) -> list[Grid]:
    with ExitStack() as opened:
        markup = None
        if zipfile.is_zipfile(file):
            markup = _markup(file, opened.enter_context(zipfile.ZipFile(file)))
        # From a stream, calamine goes by the content and not by the file's name.
        book = CalamineWorkbook.from_filelike(opened.enter_context(file.open("rb")))
        every = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        visible = [about.name for about in every if about.visible == SheetVisibleEnum.Visible]
        names = sheets_to_open(file.name, [about.name for about in every], visible, options.sheet)
        found = {name: _Sheet(file, book, name, markup, sought) for name in names}
        headings = {
            name: sheet.heading for name, sheet in found.items() if any(sheet.heading.score)
        }
        filled = [name for name in headings if found[name].height > headings[name].row]
        chosen = choose_sheets(file.name, headings, filled, sought, options)
        unread = tuple(n for n in visible if n not in chosen and (n in filled or n not in found))
        origin = Origin(file.name, unread_sheets=unread, shares_file=len(chosen) > 1)
        return [found[name].grid(origin) for name in chosen]


def _markup(file: Path, archive: zipfile.ZipFile) -> Xlsx | Ods | None:
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.enforce(file, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
    if "content.xml" in archive.namelist():
        return Ods(archive)
    return Xlsx(archive) if any(n.endswith("workbook.xml") for n in archive.namelist()) else None


class _Sheet:
    def __init__(
        self,
        file: Path,
        book: CalamineWorkbook,
        name: str,
        markup: Xlsx | Ods | None,
        sought: Sought,
    ) -> None:
        self.file, self.name, self.markup = file, name, markup
        is_ods = isinstance(markup, Ods)
        try:
            self.values = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        except CalamineError as error:
            too_many = "limit exceeded" in str(error)  # calamine's own limit, which is above ours
            limits.enforce(file, too_many * sys.maxsize, limits.WORKBOOK_CELLS, "cells in a sheet")
            raise
        self.height, self.width = (last + 1 for last in self.values.end or (-1, -1))
        limits.enforce(file, self.height * self.width, limits.WORKBOOK_CELLS, "cells in a sheet")
        self.merged = self.marks.merged if is_ods else self.values.merged_cell_ranges
        top = [list(map(as_text, row)) for row in self._rows(SEARCH_ROWS)]
        down = [(a, b) for (a, column), (b, _) in self.merged if a < b and _filled(top, a, column)]
        self.heading: Heading = find_heading(top, sought.names, down)

    @cached_property
    def marks(self) -> Marks:
        return self.markup.marks(self.name) if self.markup else Marks()

    def grid(self, origin: Origin) -> Grid:
        limits.enforce_shape(self.file, self.height, self.width)
        names = self.heading.names
        rows = self._as_shown()
        repeats = {names[column]: row + 1 for row, column in self._fill_merged(rows)[::-1]}
        columns = list(zip(*rows[self.heading.row :], strict=True)) or [()] * len(names)
        text, native = zip(*(encoded(pd.Series(c, dtype=object)) for c in columns), strict=True)
        origin = replace(
            origin, sheet=self.name, title=self.heading.title, merged_numbers=(*repeats.items(),)
        )
        return Grid.of(origin, self.heading.row, names, text, native)

    def _rows(self, count: int | None = None) -> list[list[Any]]:
        return self.values.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)

    def _as_shown(self) -> list[list[Any]]:
        """0.45 shown as 45% is 45, and 7 shown as 007 is 007."""
        rows = self._rows()
        for row, column in self.marks.percent:
            if _filled(rows, row, column) and type(rows[row][column]) in (int, float):
                rows[row][column] = float(f"{rows[row][column] * 100:.15g}")
        for (row, column), digits in self.marks.padded.items():
            if _filled(rows, row, column) and type(rows[row][column]) in (int, float):
                rows[row][column] = as_text(rows[row][column]).zfill(digits)
        for (row, column), text in self.marks.replaced.items():
            if row < self.height and column < self.width:
                rows[row][column] = text
        return rows

    def _fill_merged(self, rows: list[list[Any]]) -> list[Place]:
        """Give each row of a merged cell its value. Returns where that repeats a number."""
        # A row with nothing of its own is only the lower half of a tall one.
        has_own = [any(cell != "" for cell in row) for row in rows] if self.merged else []
        repeats = []
        for (first, column), (last, _) in self.merged:
            if first >= self.heading.row and _filled(rows, first, column):
                value, lower = rows[first][column], range(first + 1, min(last + 1, self.height))
                for row in filter(has_own.__getitem__, lower):
                    rows[row][column] = value
                    repeats += [(row, column)] * bool(re.search("[1-9]", as_text(value)))
        return sorted(repeats)


def _filled(rows: list[list[Any]], row: int, column: int) -> bool:
    return row < len(rows) and column < len(rows[row]) and rows[row][column] != ""
