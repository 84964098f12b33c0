"""results.xlsx: a report's lists, for people who work in a spreadsheet."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from tailwatch.common import fmt
from tailwatch.report.fields import FieldValues
from tailwatch.report.result_table import ResultTable

MOST_ROWS = 200_000
_ABOUT = "About"
_WIDTHS = (9, 60)
_FIRST_EXCEL_DAY = pd.Timestamp("1900-03-01")


def write_workbook(path: Path, tables: Sequence[ResultTable], about: Sequence[str]) -> None:
    """A sheet for each table, then one with the sentences in `about`."""
    with path.open("wb") as file, Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same results, the same bytes
        sentences = list(about)
        for table in _with_inner(tables):
            name = _free_name(table.sheet or table.caption, [*book.sheetnames, _ABOUT])
            _write_table(book, book.add_worksheet(name), table)
            sentences.append(f"{name}: {table.caption}. {_extent(table)}")
            columns, marks = table.columns(table.rows)
            fields = (column.field for column in (*columns, *marks.values()))
            sentences += [f"    {each.label}: {each.meaning}" for each in fields if each.meaning]
        sheet = book.add_worksheet(_ABOUT)
        sheet.set_column(0, 0, 110, book.add_format({"text_wrap": True, "valign": "top"}))
        for row, sentence in enumerate(sentences):
            sheet.write_string(row, 0, sentence)


def _with_inner(tables: Sequence[ResultTable]) -> Iterator[ResultTable]:
    """Each table, followed by any within it that names a sheet."""
    for table in tables:
        yield table
        if table.within and table.within.table.sheet:
            yield from _with_inner([table.within.table])


def _extent(table: ResultTable) -> str:
    rows = fmt.plural(len(table.rows), "row")
    if len(table.rows) <= MOST_ROWS:
        return f"{rows}."
    rest = f"; every row is in {table.file}" if table.file else ""
    return f"The first {fmt.count(MOST_ROWS)} of {rows}{rest}."


def _free_name(wanted: str, taken: list[str]) -> str:
    """Excel allows 31 characters, few signs, and no two names that differ only in case."""
    stem = re.sub(r"[\[\]:*?/\\'\s]+", " ", wanted).strip() or "List"
    names = [stem[:31], *(f"{stem[:27]} {number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _write_table(book: Workbook, sheet: Any, table: ResultTable) -> None:
    rows = table.rows.head(MOST_ROWS)
    fields, marks = table.columns(rows)
    columns = [(field, each) for field in (*fields, *marks.values()) for each in field.plain()]
    heading = book.add_format({"bold": True, "bg_color": "#f4f6f9", "bottom": 1})
    for at, (field, values) in enumerate(columns):
        sheet.write_string(0, at, str(values.name), heading)
        style = book.add_format({"num_format": _number_format(field, values)})
        longest = 14 if field.measured or field.dated else values.str.len().fillna(0).max()
        sheet.set_column(at, at, np.clip(np.fmax(len(str(values.name)) + 4, longest), *_WIDTHS))
        if isinstance(values.dtype, pd.PeriodDtype):
            values = values.dt.to_timestamp()
        for row, value in values.dropna().items():
            _write_cell(sheet, row + 1, at, value, style)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, len(rows), len(columns) - 1)


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    # Never `sheet.write`, which would make formulas and links out of the user's text.
    if isinstance(value, pd.Timestamp) and value >= _FIRST_EXCEL_DAY:
        sheet.write_datetime(row, column, value.tz_localize(None), style)
    elif not isinstance(value, str | pd.Timestamp) and np.isfinite(value):
        sheet.write_number(row, column, value, style)
    elif value != "":
        sheet.write_string(row, column, str(value), style)


def _number_format(field: FieldValues, values: pd.Series) -> str:
    if field.dated:
        if isinstance(values.dtype, pd.PeriodDtype) or field.field.format is fmt.month:
            return "mmm yyyy"
        timed = (values.dropna() != values.dropna().dt.normalize()).any()
        return "d mmm yyyy hh:mm" if timed else "d mmm yyyy"
    if not field.measured:
        return "@"
    if field.in_percent:
        return "0.0%"
    if field.field.format is fmt.as_given:
        return "General"
    sizes = values.dropna().abs()
    if (sizes % 1 == 0).all() or sizes.median() >= 100:
        return "#,##0"
    return "#,##0.00" if sizes.median() >= 0.1 else "General"
