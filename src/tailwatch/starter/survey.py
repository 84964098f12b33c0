"""Look through the user's files: which input each is, which sheets hold it, and what dates it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tailwatch.common.params import DataSection
from tailwatch.errors import InputError
from tailwatch.starter.mapping import Found, Mapping, by_content, found_in, proposed
from tailwatch.tables import Column
from tailwatch.tables.formats import read_grids
from tailwatch.tables.furniture import strip_furniture
from tailwatch.tables.grid import Grid, Origin
from tailwatch.tables.headers import Sought, fold
from tailwatch.tables.months import month_in

Inputs = dict[str, tuple[Column, ...]]
_SAME_TABLE = 0.7


@dataclass(frozen=True)
class Sheet:
    """A table found in a file, taken for the input `key`."""

    file: Path
    origin: Origin
    table: dict[str, Found]
    key: str
    mapping: Mapping
    among_others: bool


def survey(files: Sequence[Path], inputs: Inputs) -> tuple[list[Sheet], dict[Path, str]]:
    """The tables to read, and why each of the other files could not be read."""
    columns = [column for group in inputs.values() for column in group]
    sought = Sought.of(name for c in columns for name in (c.name, *c.aliases, *c.hints))
    sheets, unread, most = [], {}, dict.fromkeys(inputs, 0)
    opened = {}
    for file in files:
        try:
            opened[file] = _main_tables(read_grids(file, sought, _every_sheet(file)), inputs)
        except InputError as error:
            unread[file] = str(error)
    for tables in opened.values():
        most = {key: max(most[key], len(tables[0][2][key])) for key in inputs}
    for file, tables in opened.items():
        # Expected calls fit the log's columns too, but fewer of them than the log does.
        fits = tables[0][2]
        key = max(inputs, key=lambda key: (len(fits[key]), len(fits[key]) == most[key]))
        sheets += [
            Sheet(file, origin, table, key, mappings[key], others)
            for origin, table, mappings, others in tables
        ]
    return sheets, unread


def month_source(sheets: Sequence[Sheet]) -> str | None:
    """Where each table's own month is written, if anywhere."""
    texts = {
        "sheet": [[sheet.origin.sheet or ""] for sheet in sheets],
        "file": [[sheet.file.name, sheet.file.parent.name] for sheet in sheets],
        "title": [list(sheet.origin.title) for sheet in sheets],
    }
    months = {where: [month_in(text) for text in each] for where, each in texts.items()}
    told_apart = {where: len(set(found)) for where, found in months.items() if all(found)}
    return max(told_apart, key=told_apart.__getitem__, default=None)


def complete_keys(sheets: Sequence[Sheet], inputs: Inputs) -> str | None:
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
    grids: list[Grid], inputs: Inputs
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
