"""Look through the user's files: which input each is, and which header means which column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tailwatch.common.params import DataSection
from tailwatch.errors import InputError
from tailwatch.tables import Column
from tailwatch.tables.columns import infer
from tailwatch.tables.dates import Dates, month_in
from tailwatch.tables.formats import read_sheets
from tailwatch.tables.headers import Sought, fold, propose
from tailwatch.tables.numbers import Numerals
from tailwatch.tables.parts import strip_furniture, with_dates_down
from tailwatch.tables.sheet import Cells, Origin, Stack

Inputs = dict[str, tuple[Column, ...]]
Mapping = dict[str, list[str]]

_FILLERS = {"of", "the", "in", "date"}
# A header with one of these words is about the column, and is not the column.
_DERIVED = {"overrun", "change", "changes", "variance", "delay", "increase", "ratio", "remarks"}
# Reports often give one figure in several versions: the newest one filled is in force.
_VERSIONS = (
    {"anticipated", "forecast", "expected", "projected", "latest", "current", "likely"},
    {"revised"},
    {"original", "approved", "sanctioned", "baseline", "planned", "initial"},
)
_ANY_VERSION = set().union(*_VERSIONS)
_KINDS = {"number": "number", "count": "number", "month": "time", "date": "time", "time": "time"}
_LINE_UP = re.compile(r"(?i)line.?up|expected|upcoming|next|forecast")
# Judgements: shares of a column's rows and of two tables' headers, and the length of a line-up.
_OFTEN_BLANK, _REPEATS, _SAME_TABLE, _MOST_EXPECTED = 0.3, 0.9, 0.7, 100


@dataclass(frozen=True)
class Found:
    """A column of the user's table."""

    cells: Cells

    @cached_property
    def blank(self) -> float:
        missing = self.cells.missing | (self.cells.values == "0")
        return float(self.cells.uses[missing.to_numpy()].sum() / max(len(self.cells.codes), 1))

    @cached_property
    def kind(self) -> str:
        return infer(Stack([self.cells]))

    @property
    def numbers(self) -> np.ndarray:
        numerals = Numerals.scan(self.cells)
        return self.cells.per_row(numerals.values(numerals.evidence or "point"))

    @property
    def repeats(self) -> bool:
        return len(self.cells.values) < _REPEATS * len(self.cells.codes)

    def could_be(self, column: Column) -> bool:
        wanted = _KINDS.get(column.kind)
        if self.blank == 1 or wanted == self.kind:
            return True
        if wanted == "time" and self.kind == "number":  # 202403, or a spreadsheet's day number
            return bool(self.cells.values.str.fullmatch(r"(\d{5,6}|\d{8})(\.\d+)?|").all())
        return not wanted and self.kind != "time"


@dataclass(frozen=True)
class Surveyed:
    """A table found in a file, with how it would map to each input. It is taken for input `key`."""

    file: Path
    origin: Origin
    table: dict[str, Found]
    rows: int
    mappings: dict[str, Mapping]
    key: str = ""
    among_others: bool = False

    @property
    def mapping(self) -> Mapping:
        return self.mappings[self.key]

    @property
    def spare(self) -> dict[str, Found]:
        taken = {header for headers in self.mapping.values() for header in headers}
        return {header: found for header, found in self.table.items() if header not in taken}

    def codes(self, name: str) -> pd.Series:
        """A mapped column as numbers that tell its values apart; for times, their days."""
        if name not in self.mapping:
            return pd.Series(np.zeros(self.rows, int))
        found = self.table[self.mapping[name][0]]
        if name not in ("date", "month"):
            return pd.Series(found.cells.codes)
        days = Dates(Stack([found.cells])).loosely(None)[0].astype("M8[D]")
        texts = np.arange(len(days))  # where they are no dates, which the reader will explain
        return pd.Series(found.cells.per_row(texts if np.isnat(days).all() else days.astype(int)))

    @property
    def is_one_series(self) -> bool:
        labels = [found for found in self.spare.values() if found.kind == "category"]
        times = self.table[self.mapping["date"][0]] if "date" in self.mapping else None
        return self.codes("date").is_unique or bool(times and not (times.repeats or labels))


def survey(files: Sequence[Path], inputs: Inputs, to_do: list[str]) -> list[Surveyed]:
    """The tables to read. Why any other file could not be read is added to `to_do`."""
    opened = []
    for file in files:
        try:
            opened.append(_main_tables(file, inputs))
        except InputError as error:
            to_do.append(str(error))
    firsts = [tables[0] for tables in opened]
    if "expected" in inputs:
        keys = _calls_or_expected(firsts, inputs, to_do)
    else:
        keys = [max(inputs, key=lambda key: len(first.mappings[key])) for first in firsts]
    return [replace(t, key=key) for tables, key in zip(opened, keys, strict=True) for t in tables]


def _main_tables(file: Path, inputs: Inputs) -> list[Surveyed]:
    """The sheet that fits the study best, then those with much the same headers."""
    columns = [column for group in inputs.values() for column in group]
    sought = Sought.of(name for c in columns for name in (c.name, *c.aliases, *c.hints))
    tables = []
    for sheet in read_sheets(file, sought, _every_sheet(file)):
        sheet = strip_furniture(sheet)[0]
        if "counts" in inputs and "time" not in (Found(cells).kind for cells in sheet.columns):
            sheet = with_dates_down(sheet, "date", "count")
        table = {cells.header: Found(cells) for cells in sheet.columns if cells.header}
        mappings = {key: _proposed(table, group) for key, group in inputs.items()}
        tables.append(Surveyed(file, sheet.origin, table, len(sheet.lines), mappings))
    best = max(tables, key=lambda one: (max(map(len, one.mappings.values())), one.rows))
    alike = [best, *(one for one in tables if one is not best and _same_headers(one, best))]
    return [replace(one, among_others=len(tables) > len(alike)) for one in alike]


def _every_sheet(file: Path) -> DataSection:
    """Settings that open each visible sheet of a workbook."""
    try:
        with CalamineWorkbook.from_path(file) as book:
            about = book.sheets_metadata
    except (CalamineError, OSError):  # not a workbook, or one that the reader will explain
        return DataSection()
    return DataSection(sheet=tuple(s.name for s in about if s.visible == SheetVisibleEnum.Visible))


def _same_headers(one: Surveyed, other: Surveyed) -> bool:
    here, there = set(map(fold, one.table)), set(map(fold, other.table))
    return len(here & there) >= _SAME_TABLE * len(here | there)


def _calls_or_expected(tables: Sequence[Surveyed], inputs: Inputs, to_do: list[str]) -> list[str]:
    """A port's log holds tonnes, and a line-up of expected calls does not, or is named as one."""
    tonnes = {c.name for c in inputs["calls"] if c.kind == "number"}
    tonnes -= {column.name for column in inputs["expected"]}

    def has_tonnes(one: Surveyed) -> bool:
        headers = (one.mappings["calls"][name][0] for name in tonnes & set(one.mappings["calls"]))
        return any(one.table[header].blank < 1 for header in headers)

    logs = list(filter(has_tonnes, tables))
    if tables and not logs:
        longest = max(tables, key=lambda one: one.rows)
        logs = [
            t for t in tables if longest.rows > _MOST_EXPECTED and {*longest.table} <= {*t.table}
        ]
        to_do.append(
            "No column of tonnes was found. Check that data.calls is the log of past calls, and "
            "name its tonnes under data.columns, as 'discharge: [Ore, Coal]' or 'load: Tonnes'."
        )
    logs = [one for one in logs if not _LINE_UP.search(one.file.stem)] or logs
    return ["calls" if any(one is log for log in logs) else "expected" for one in tables]


def complete_keys(sheets: Sequence[Surveyed], inputs: Inputs) -> str | None:
    """Settle the dates and ids by the cells. Returns `data.month_from`, if that gives the date."""
    undated = []
    for sheet in sheets:
        needed = [column for column in inputs[sheet.key] if column.needed]
        date = next((c.name for c in needed if _KINDS.get(c.kind) == "time"), "")
        unit = next((c.name for c in inputs[sheet.key] if c.kind == "id" and c in needed), "")
        times = [header for header, found in sheet.spare.items() if found.kind == "time"]
        once_each = unit in sheet.mapping and not sheet.table[sheet.mapping[unit][0]].repeats
        if date and date not in sheet.mapping:
            if len(times) == 1 and not (once_each and date == "month"):
                sheet.mapping[date] = times
            elif date == "month":
                undated.append(sheet)
        if unit and date:
            _settle_unit(sheet, next(c for c in needed if c.name == unit), date)
    return _month_source(undated) if undated else None


def _settle_unit(sheet: Surveyed, column: Column, date: str) -> None:
    """What is followed over time has one row a date, or else a header like an id and many rows."""
    days, hinted = sheet.codes(date), sheet.mapping.get(column.name, [])
    if hinted and is_named(column, hinted[0]):
        return
    one_date = days.nunique() == 1

    def identifies(header: str) -> bool:
        found = sheet.table[header]
        if days.is_unique or found.kind == "time" or not (found.repeats or one_date):
            return False
        # An amount may differ within each date too, but it does not come back on most dates.
        is_regular = not one_date and 2 * sheet.rows >= len(found.cells.values) * days.nunique()
        pairs = pd.DataFrame({"day": days, "value": found.cells.codes})
        is_label = header in hinted or found.kind == "category" or is_regular
        return is_label and pairs.duplicated().mean() < 1 - _REPEATS

    headers = (*hinted, *sheet.spare, *sheet.mapping.get("group", ()))
    proven = list(filter(identifies, headers))
    hinted = [header for header in hinted if sheet.table[header].repeats or one_date]
    sheet.mapping.pop(column.name, None)
    if chosen := (hinted if days.is_unique or one_date else []) or proven[:1] or hinted:
        sheet.mapping[column.name] = chosen
    if "group" in sheet.mapping and not is_named(
        Column("group", "text"), sheet.mapping["group"][0]
    ):
        moves = sheet.codes("group").groupby(sheet.codes(column.name)).nunique() > 1
        if sheet.mapping["group"] == chosen or moves.mean() > 1 / 2:
            del sheet.mapping["group"]


def _month_source(sheets: Sequence[Surveyed]) -> str | None:
    """Where each table's own month is written, if anywhere."""
    texts = {
        "sheet": [[sheet.origin.sheet or ""] for sheet in sheets],
        "file": [[sheet.file.name, sheet.file.parent.name] for sheet in sheets],
        "title": [list(sheet.origin.title) for sheet in sheets],
    }
    months = {where: list(map(month_in, each)) for where, each in texts.items()}
    told_apart = {where: len(set(found)) for where, found in months.items() if all(found)}
    return max(told_apart, key=told_apart.__getitem__, default=None)


def is_named(column: Column, header: str) -> bool:
    """Whether the reader finds the column under this header without being told."""
    return fold(header) in map(fold, (column.name, *column.aliases))


def _proposed(table: dict[str, Found], columns: Sequence[Column]) -> Mapping:
    """The likeliest headers for each column that has any."""
    mapping = {c.name: [h] for c in columns for h in table if is_named(c, h)}
    by_name = {column.name: column for column in columns}
    pairs = [(c, by_name[name]) for c in columns if (name := f"original_{c.name}") in by_name]
    for current, original in pairs:
        others = {
            h for name, (h, *_) in mapping.items() if name not in (current.name, original.name)
        }
        spare = {header: found for header, found in table.items() if header not in others}
        mapping = _versions(spare, current, original, columns) | mapping

    def settle(name: str, header: str) -> None:
        taken = any(header in headers for headers in mapping.values())
        if name not in mapping and not taken and table[header].could_be(by_name[name]):
            mapping[name] = [header]

    # discharge2 is recognised as discharge1 is.
    scores = [
        (_score(by_name.get(re.sub(r"\d+$", "1", column.name), column), header), column, header)
        for column in columns
        for header in table
    ]
    for score, column, header in sorted(scores, key=lambda entry: -entry[0]):
        # One of several amounts, as a cargo type is, is rightly 0 in most rows.
        doubtful = table[header].blank > 1 - _OFTEN_BLANK and not column.name[-1].isdigit()
        if score > (0.5 if doubtful else 0):
            settle(column.name, header)
    for name, header in propose(list(table), [c for c in columns if c.needed]).items():
        if len(_words(header)) <= 2 and not _words(header) & _DERIVED:  # a misspelling
            settle(name, header)
    return {column.name: mapping[column.name] for column in columns if column.name in mapping}


def _words(text: str) -> set[str]:
    """The words of a header, without a unit in brackets."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    text = re.sub(r"[(\[](?![^)\]]*(?:original|revised|anticipated))[^)\]]*[)\]]", " ", text)
    words = set(re.findall(r"[^\W_]+", text))
    return words - _FILLERS or words


def _score(column: Column, header: str, unless: frozenset[str] = frozenset()) -> float:
    """How much of the header one of the column's names accounts for, if it is all there."""
    words = _words(header) - unless
    names = [_words(name) - unless for name in (column.name, *column.aliases, *column.hints)]
    if words & _DERIVED:
        return 0
    # Among equals, an earlier name is the surer one.
    return max(
        (len(n) / len(words) - at / 1000 for at, n in enumerate(names) if n and n <= words),
        default=0,
    )


def _versions(
    table: dict[str, Found], current: Column, original: Column, columns: Sequence[Column]
) -> Mapping:
    """`cost` and `original_cost` from such headers as Revised Cost and Original Cost."""
    plain = frozenset(_ANY_VERSION)
    rivals = [column for column in columns if column not in (current, original)]
    newest, revised, first = (
        max(
            (
                header
                for header, found in table.items()
                if _words(header) & version
                and found.could_be(current)
                and max(_score(current, header, plain), _score(original, header, plain))
                > max(_score(c, header, plain) for c in rivals if found.could_be(c))
            ),
            key=lambda header: _score(current, header, plain),
            default=None,
        )
        for version in _VERSIONS
    )
    if not (newest or revised) and any(
        _score(current, h) and h != first and table[h].could_be(current) for h in table
    ):
        return {original.name: [first]} if first else {}
    # Where the newest is nearly always given, a blank is a gap and not a return to the original.
    stands_alone = newest and not revised and table[newest].blank < _OFTEN_BLANK
    in_force = [newest] if stands_alone else [newest, revised, first]
    mapping = {current.name: in_force, original.name: [first]}
    return {
        name: given for name, headers in mapping.items() if (given := [h for h in headers if h])
    }
