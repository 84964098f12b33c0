"""Look through the user's files: which input each is, and which header means which column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tailwatch.common.params import DataSection
from tailwatch.errors import InputError
from tailwatch.tables import Column
from tailwatch.tables.columns import infer
from tailwatch.tables.dates import month_in
from tailwatch.tables.formats import read_sheets
from tailwatch.tables.headers import Sought, fold, propose
from tailwatch.tables.parts import strip_furniture
from tailwatch.tables.sheet import Cells, Origin, Sheet, Stack, is_missing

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
_OFTEN_BLANK = 0.3


@dataclass(frozen=True)
class Found:
    """A column of the user's table."""

    cells: Cells

    @cached_property
    def blank(self) -> float:
        missing = is_missing(self.cells.values) | (self.cells.values == "0")
        return float(self.cells.uses[missing.to_numpy()].sum() / max(len(self.cells.codes), 1))

    @cached_property
    def kind(self) -> str:
        return infer(Stack([self.cells]))

    @property
    def repeats(self) -> bool:
        return len(self.cells.values) < 0.9 * len(self.cells.codes)

    def could_be(self, column: Column) -> bool:
        wanted = _KINDS.get(column.kind)
        if self.blank == 1 or wanted == self.kind:
            return True
        if wanted == "time" and self.kind == "number":  # 202403, or a spreadsheet's day number
            return bool(self.cells.values.str.fullmatch(r"(\d{5,6}|\d{8})(\.\d+)?|").all())
        return not wanted and self.kind != "time"


def found_in(grid: Sheet) -> dict[str, Found]:
    return {cells.header: Found(cells) for cells in grid.columns if cells.header}


def is_named(column: Column, header: str) -> bool:
    """Whether the reader finds the column under this header without being told."""
    return fold(header) in map(fold, (column.name, *column.aliases))


def proposed(table: dict[str, Found], columns: Sequence[Column]) -> Mapping:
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


def by_content(table: dict[str, Found], column: Column, mapping: Mapping) -> list[str]:
    """For a key that no header suggests: the first unclaimed column of codes, or of dates."""
    taken = {header for headers in mapping.values() for header in headers}
    wanted = {"id": "category", "category": "category"} | _KINDS
    spare = [h for h, found in table.items() if h not in taken and found.blank < _OFTEN_BLANK]
    fitting = [h for h in spare if table[h].kind == wanted.get(column.kind) != "number"]
    return fitting[:1]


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


Inputs = dict[str, tuple[Column, ...]]
_SAME_TABLE = 0.7


@dataclass(frozen=True)
class Surveyed:
    """A table found in a file, taken for the input `key`."""

    file: Path
    origin: Origin
    table: dict[str, Found]
    key: str
    mapping: Mapping
    among_others: bool


def survey(files: Sequence[Path], inputs: Inputs) -> tuple[list[Surveyed], dict[Path, str]]:
    """The tables to read, and why each of the other files could not be read."""
    columns = [column for group in inputs.values() for column in group]
    sought = Sought.of(name for c in columns for name in (c.name, *c.aliases, *c.hints))
    sheets, unread, most = [], {}, dict.fromkeys(inputs, 0)
    opened = {}
    for file in files:
        try:
            opened[file] = _main_tables(read_sheets(file, sought, _every_sheet(file)), inputs)
        except InputError as error:
            unread[file] = str(error)
    for tables in opened.values():
        most = {key: max(most[key], len(tables[0][2][key])) for key in inputs}
    for file, tables in opened.items():
        # Expected calls fit the log's columns too, but fewer of them than the log does.
        fits = tables[0][2]
        key = max(inputs, key=lambda key: (len(fits[key]), len(fits[key]) == most[key]))
        sheets += [
            Surveyed(file, origin, table, key, mappings[key], others)
            for origin, table, mappings, others in tables
        ]
    return sheets, unread


def month_source(sheets: Sequence[Surveyed]) -> str | None:
    """Where each table's own month is written, if anywhere."""
    texts = {
        "sheet": [[sheet.origin.sheet or ""] for sheet in sheets],
        "file": [[sheet.file.name, sheet.file.parent.name] for sheet in sheets],
        "title": [list(sheet.origin.title) for sheet in sheets],
    }
    months = {where: [month_in(text) for text in each] for where, each in texts.items()}
    told_apart = {where: len(set(found)) for where, found in months.items() if all(found)}
    return max(told_apart, key=told_apart.__getitem__, default=None)


def complete_keys(sheets: Sequence[Surveyed], inputs: Inputs) -> str | None:
    """Find the keys that no header suggests. Returns `data.month_from`, if that gives the date."""
    undated = []
    for sheet in sheets:
        keys = [c for c in inputs[sheet.key] if c.key and c.name not in sheet.mapping]
        for column in sorted(keys, key=lambda column: column.kind != "id"):
            ids = [sheet.mapping.get(c.name) for c in inputs[sheet.key] if c.key and c.kind == "id"]
            one_cycle = any(h and not sheet.table[h[0]].repeats for h in ids)
            if column.kind in ("month", "date") and one_cycle:
                undated.append(sheet)
            elif header := by_content(sheet.table, column, sheet.mapping):
                sheet.mapping[column.name] = header
    return month_source(undated) if undated else None


def _every_sheet(file: Path) -> DataSection:
    """Settings that open each visible sheet of a workbook."""
    try:
        with CalamineWorkbook.from_path(file) as book:
            about = book.sheets_metadata
    except (CalamineError, OSError):  # not a workbook, or one that the reader will explain
        return DataSection()
    return DataSection(sheet=tuple(s.name for s in about if s.visible == SheetVisibleEnum.Visible))


def _main_tables(
    grids: list[Sheet], inputs: Inputs
) -> list[tuple[Origin, dict[str, Found], dict[str, Mapping], bool]]:
    """The sheet that fits the study best, then those with much the same headers."""
    tables = [(grid.origin, found_in(strip_furniture(grid)[0])) for grid in grids]
    fits = [{key: proposed(table, group) for key, group in inputs.items()} for _, table in tables]
    sizes = [
        (max(map(len, fit.values())), len(g.lines)) for fit, g in zip(fits, grids, strict=True)
    ]
    best = sizes.index(max(sizes))
    headers = [set(map(fold, table)) for _, table in tables]
    alike = [
        at
        for at, here in enumerate(headers)
        if at != best and len(here & headers[best]) >= _SAME_TABLE * len(here | headers[best])
    ]
    return [(*tables[at], fits[at], len(grids) > 1 + len(alike)) for at in (best, *alike)]
