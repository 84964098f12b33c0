"""results.xlsx: a report's lists, for people who work in a spreadsheet."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter import Workbook

from tailwatch.common import fmt
from tailwatch.report.fields import FieldValues, as_times
from tailwatch.report.result_table import ResultTable

MOST_ROWS = 200_000
_FIRST_EXCEL_DAY = pd.Timestamp("1900-03-01")


def write_workbook(path: Path, tables: Iterable[ResultTable], about: Iterable[str]) -> None:
    """A sheet for each table, then one with the sentences in `about` and the columns' meanings."""
    with path.open("wb") as file, Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same results, the same bytes
        sentences = list(about)
        for table in tables:
            name = _free_name(table.sheet or table.caption, [*book.sheetnames, "About"])
            sheet, columns = book.add_worksheet(name), table.columns(table.rows.head(MOST_ROWS))
            _write_columns(book, sheet, columns)
            extent = fmt.plural(len(table.rows), "row")
            if len(table.rows) > MOST_ROWS:
                cut = "The first {most:,} of {extent}[; every row is in {file}]"
                extent = fmt.say(cut, most=MOST_ROWS, extent=extent, file=table.file)
            sentences.append(f"{name}: {table.caption}. {extent}.")
            fields = (column.field for column in columns)
            sentences += [f"    {each.label}: {each.meaning}" for each in fields if each.meaning]
        sheet = book.add_worksheet("About")
        sheet.set_column(0, 0, 110, book.add_format({"text_wrap": True, "valign": "top"}))
        for row, sentence in enumerate(sentences):
            sheet.write_string(row, 0, sentence)


def _free_name(wanted: str, taken: list[str]) -> str:
    """Excel allows 31 characters, few signs, and no two names that differ only in case."""
    stem = re.sub(r"[\[\]:*?/\\'\s]+", " ", wanted).strip() or "List"
    names = [stem[:31], *(f"{stem[:27]} {number}" for number in range(2, len(taken) + 2))]
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _write_columns(book: Workbook, sheet: Any, fields: list[FieldValues]) -> None:
    heading = book.add_format({"bold": True, "bg_color": "#f4f6f9", "bottom": 1})
    columns = [(field, *each) for field in fields for each in field.plain.items()]
    for at, (field, header, values) in enumerate(columns):
        sheet.write_string(0, at, header, heading)
        longest = 14 if field.kind == "number" else max(map(len, field.texts), default=0)
        sheet.set_column(at, at, min(max(9, len(header) + 4, longest), 60))
        style = book.add_format({"num_format": _number_format(field, values.dropna())})
        # Never `sheet.write`, which would make formulas and links out of the user's text.
        for row, value in as_times(values).dropna().items():
            if field.measured and math.isfinite(value):
                sheet.write_number(row + 1, at, value, style)
            elif field.dated and value.tz_localize(None) >= _FIRST_EXCEL_DAY:
                sheet.write_datetime(row + 1, at, value.tz_localize(None), style)
            elif value != "":
                sheet.write_string(row + 1, at, str(value), style)
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, sheet.dim_rowmax, len(columns) - 1)


def _number_format(field: FieldValues, values: pd.Series) -> str:
    if field.dated:
        if isinstance(values.dtype, pd.PeriodDtype) or field.field.format is fmt.month:
            return "mmm yyyy"
        return "d mmm yyyy" if (values == values.dt.normalize()).all() else "d mmm yyyy hh:mm"
    if not field.measured:
        return "@"
    if any("%" in field.field.write(value) for value in values.head(20)):
        return "0.0%"
    if field.field.format is fmt.as_given or 0 < values.abs().median() < 0.1:
        return "General"
    return "#,##0" if (values % 1 == 0).all() or values.abs().median() >= 100 else "#,##0.00"
