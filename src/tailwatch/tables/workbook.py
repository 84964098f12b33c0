"""Workbooks, read as they look in a spreadsheet program."""

import json
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from io import BytesIO
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter.utility import xl_cell_to_rowcol

from tailwatch.common import limits
from tailwatch.common.params import DataSection
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.headers import SEARCH_ROWS, Heading, Sought, find_heading, fold
from tailwatch.tables.sheet import NO_RESULT, Origin, Sheet, as_text

Place = tuple[int, int]
# How a cell shows other than its value, by row and column from 0: "%", "000" or an error's text.
Marks = dict[Place, str]

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')
_EMPTY_RESULT = re.compile(
    rb"(?:f>|<(?:\w+:)?f\b[^<>]*/>)\s*(?:<(?:\w+:)?v ?/>|<(?:\w+:)?v></[\w:]+>)?\s*</(?:\w+:)?c>"
)
# Judgements: the share of headers that makes two sheets one table, and likeness of a misspelt name.
_SHARED_HEADERS, _MISSPELT = 0.6, 0.8


def is_workbook(file: Path, start: bytes) -> bool:
    """From the file's first bytes, and for a zip file its members, which must be within limits."""
    if not start.startswith(b"PK\x03\x04"):
        return start.startswith(b"\xd0\xcf\x11\xe0")
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    unpacked = sum(member.file_size for member in members)
    limits.enforce(file.name, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
    return any(re.search(r"(workbook\.(xml|bin)|content\.xml)$", m.filename) for m in members)


def read_workbook(file: Path, sought: Sought, options: DataSection) -> list[Sheet]:
    """The sheet that holds the most expected headers, and those with more of the same table."""
    with file.open("rb") as stream:  # from a stream, calamine goes by the content and not the name
        book = CalamineWorkbook.from_filelike(stream)
    every = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    visible = [about.name for about in every if about.visible == SheetVisibleEnum.Visible]
    asked = options.sheet or ("*",)  # a hidden sheet must be asked for by name
    names = [s.name for s in every if _is_asked(s.name, asked, patterns=s.name in visible)]
    if options.sheet and not names:
        raise _no_sheet(file.name, asked, visible)
    found = {name: _Worksheet(file, book, name, sought) for name in names}
    headings = {name: sheet.heading for name, sheet in found.items() if any(sheet.heading.score)}
    filled = [name for name in headings if found[name].height > headings[name].row]
    if not headings:
        raise InputError(f"{file.name} is empty. Export the table again, with its header row.")
    scores = {name: heading.score for name, heading in headings.items()}
    best = max(scores, key=lambda name: (name in filled and scores[name][0] > 0, scores[name]))
    named = [name for name in filled if _is_asked(name, options.sheet, patterns=False)]
    alike = [n for n in filled if sought.every_sheet or _alike(headings[n], headings[best], sought)]
    chosen = [name for name in headings if name in (best, *named, *alike)]
    may_be_several = options.sheet or options.month_from in ("sheet", "title") or sought.every_sheet
    if len(chosen) > 1 and not may_be_several:
        listed = json.dumps(chosen, ensure_ascii=False)
        raise InputError(
            f"{file.name}: the sheets {', '.join(chosen)} all hold the expected columns. Set "
            f"data.sheet to the one to read or, to read them all, to {listed}."
        )
    unread = tuple(n for n in visible if n not in chosen and (n in filled or n not in found))
    origin = Origin(file.name, unread_sheets=unread, shares_file=len(chosen) > 1)
    return [found[name].sheet(origin) for name in chosen]


def refuse_misspelt_sheets(origins: Sequence[Origin], asked: Sequence[str]) -> None:
    """A name may be in none of the workbooks, unless it is nearly that of a sheet left unread."""
    read = [origin.sheet for origin in origins if origin.sheet]
    for entry, origin in product(asked, origins):
        is_read = any(_is_asked(name, [entry], patterns=True) for name in read)
        if not is_read and get_close_matches(entry, origin.unread_sheets, cutoff=_MISSPELT):
            raise _no_sheet(origin.file, [entry], origin.unread_sheets)


def _alike(sheet: Heading, best: Heading, sought: Sought) -> bool:
    """Whether a sheet holds more of the same table, even with one header renamed."""
    here, there = ({fold(name) for name in heading.names if name} for heading in (sheet, best))
    lacking = sum(here.isdisjoint(group) and not there.isdisjoint(group) for group in sought.needed)
    complete = sheet.score[0] == best.score[0] or (len(sought.needed) > 2 and not lacking)
    similar = lacking <= 1 and len(here & there) >= _SHARED_HEADERS * len(there)
    return sheet.score[0] > 0 and (complete or similar)


def _is_asked(sheet: str, asked: Sequence[str], *, patterns: bool) -> bool:
    name, entries = sheet.strip().casefold(), [entry.strip().casefold() for entry in asked]
    return name in entries or (patterns and any(fnmatchcase(name, entry) for entry in entries))


def _no_sheet(file: str, asked: Sequence[str], names: Sequence[str]) -> InputError:
    wanted = " or ".join(f"'{entry}'" for entry in asked)
    remedy = f"Set data.sheet to one or more of: {', '.join(names)}."
    return InputError(f"{file} has no sheet {wanted}.{did_you_mean(asked[0], names)} {remedy}")


class _Worksheet:
    def __init__(self, file: Path, book: CalamineWorkbook, name: str, sought: Sought) -> None:
        self.file, self.name = file, name
        content = _part(file, "content.xml")  # only ods has one
        self.values = book.get_sheet_by_name(name, load_merged_cells=not content)
        self.height, self.width = (last + 1 for last in self.values.end or (-1, -1))
        cells = self.height * self.width
        limits.enforce(file.name, cells, limits.WORKBOOK_CELLS, "cells in a sheet")
        self.ods_marks = _ods_marks(content, name) if content else None
        self.merged = self.ods_marks[1] if self.ods_marks else self.values.merged_cell_ranges
        top = [list(map(as_text, row)) for row in self._rows(SEARCH_ROWS)]
        down = [(a, b) for (a, column), (b, _) in self.merged if a < b and _filled(top, a, column)]
        self.heading: Heading = find_heading(top, sought.names, down)

    def sheet(self, origin: Origin) -> Sheet:
        limits.enforce_shape(self.file.name, self.height, self.width)
        names, title, rows = self.heading.names, self.heading.title, self._as_shown()
        repeats = {names[column]: row + 1 for row, column in self._fill_merged(rows)[::-1]}
        columns = list(zip(*rows[self.heading.row :], strict=True)) or [()] * len(names)
        origin = replace(origin, sheet=self.name, title=title, merged_numbers=repeats)
        return Sheet.of(origin, self.heading.row, names, [pd.Series(c, dtype="O") for c in columns])

    def _rows(self, count: int | None = None) -> list[list[Any]]:
        return self.values.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)

    def _as_shown(self) -> list[list[Any]]:
        """0.45 shown as 45% is 45%, and 7 shown as 007 is 007."""
        rows = self._rows()
        marks = self.ods_marks[0] if self.ods_marks else _xlsx_marks(self.file, self.name)
        for row, column in (at for at in marks if at[0] < self.height and at[1] < self.width):
            if (mark := marks[row, column]).strip("%0"):
                rows[row][column] = mark
            elif type(value := rows[row][column]) in (int, float):
                padded = as_text(value).zfill(len(mark))
                rows[row][column] = f"{value * 100:.15g}%" if mark == "%" else padded
        return rows

    def _fill_merged(self, rows: list[list[Any]]) -> list[Place]:
        """Give each row of a merged cell its value. Returns where that repeats a number."""
        # A row with nothing of its own is only the lower half of a tall one.
        has_own = [any(cell != "" for cell in row) for row in rows] if self.merged else []
        repeats = []
        for (first, column), (last, _) in self.merged:
            if first >= self.heading.row and _filled(rows, first, column):
                for row in (r for r in range(first + 1, min(last + 1, self.height)) if has_own[r]):
                    rows[row][column] = rows[first][column]
                    if re.search("[1-9]", as_text(rows[row][column])):
                        repeats.append((row, column))
        return sorted(repeats)


def _filled(rows: list[list[Any]], row: int, column: int) -> bool:
    return row < len(rows) and column < len(rows[row]) and rows[row][column] != ""


def _part(file: Path, name: str) -> bytes:
    """The topmost member of a zipped workbook that has this name; empty if none has."""
    if not zipfile.is_zipfile(file):
        return b""
    with zipfile.ZipFile(file) as archive:
        found = (p for p in archive.namelist() if PureWindowsPath(p).name.lower() == name.lower())
        return next(map(archive.read, sorted(found, key=len)), b"")


def _xlsx_marks(file: Path, sheet: str) -> Marks:
    """What calamine does not tell of a sheet, from its XML."""
    if not (book := _part(file, "workbook.xml")):  # xls and xlsb have none
        return {}
    links = {_plain(s)["name"]: _plain(s)["id"] for s in fromstring(book).iterfind("{*}sheets/*")}
    related = fromstring(_part(file, "workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in related}
    xml, formats = _part(file, PureWindowsPath(targets[links[sheet]]).name), _xlsx_formats(file)
    # Some programs store 0 for a formula that they did not compute, and leave it to Excel.
    unknown = ("", "0") if b'fullCalcOnLoad="1"' in book else ("",)
    uncomputed = b"f>" in xml and ("0" in unknown or _EMPTY_RESULT.search(xml))
    if not (uncomputed or any(f's="{style}"'.encode() in xml for style in formats)):
        return {}
    marks, row = {}, -1
    for element in (one for _, one in iterparse(BytesIO(xml)) if one.tag.endswith("}row")):
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            column = xl_cell_to_rowcol(name)[1] if (name := cell.get("r")) else column + 1
            is_text = cell.get("t") in ("str", "inlineStr") and len(cell) > 1  # "" is a result
            is_formula = cell.find("{*}f") is not None
            if is_formula and not is_text and cell.findtext("{*}v", "") in unknown:
                marks[row, column] = NO_RESULT
            elif code := formats.get(cell.get("s", "0")):
                marks[row, column] = "%" if "%" in code else code
        element.clear()
    return marks


def _xlsx_formats(file: Path) -> dict[str, str]:
    """The format of each cell style that shows a percentage or leading zeros."""
    styles = fromstring(_part(file, "styles.xml") or b"<none/>")
    custom = styles.iterfind("{*}numFmts/*")
    codes = _BUILT_IN_FORMATS | {f.get("numFmtId"): f.get("formatCode", "") for f in custom}
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/*"))
    bare = enumerate(_LITERAL.sub("", code) for code in used)
    return {str(style): code for style, code in bare if re.fullmatch("00+|.*%.*", code)}


def _ods_marks(xml: bytes, sheet: str) -> tuple[Marks, list[tuple[Place, Place]]]:
    """What calamine does not tell of a sheet, and the first and last cell of each merged run."""
    marks, merged, row, inside = Marks(), [], 0, False
    for event, element in iterparse(BytesIO(xml), ("start", "end")):
        if element.tag.endswith("}table") and event == "start":
            row, inside = 0, _plain(element).get("name") == sheet
        elif element.tag.endswith("}table-row") and event == "end":
            # Equal neighbours are stored once, with a count.
            height, column = int(_plain(element).get("number-rows-repeated", 1)), 0
            for cell in element if inside else ():
                about, text = _plain(cell), "".join(cell.itertext())
                width = int(about.get("number-columns-repeated", 1))
                kind = about.get("value-type", "formula" if "formula" in about and not text else "")
                if mark := {"percentage": "%", "error": text, "formula": NO_RESULT}.get(kind):
                    places = product(range(row, row + height), range(column, column + width))
                    marks |= dict.fromkeys(places, mark)
                if (rows := int(about.get("number-rows-spanned", 1))) > 1:
                    merged.append(((row, column), (row + rows - 1, column)))
                column += width
            row += height
            element.clear()
    return marks, merged


def _plain(element: Element) -> dict[str, str]:
    """An element's attributes without their namespaces."""
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}
