"""The one reader: files in, a typed table out."""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from tailwatch import limits
from tailwatch.errors import InputError, did_you_mean
from tailwatch.params import DataSection
from tailwatch.tables.dates import Dates
from tailwatch.tables.formats import read_grid
from tailwatch.tables.furniture import strip_furniture
from tailwatch.tables.grid import Cells, Grid, stacked
from tailwatch.tables.headers import Column, Kind, fold, held, match_headers
from tailwatch.tables.labels import parse_labels
from tailwatch.tables.numbers import Numerals, file_convention, is_missing, looks_numeric
from tailwatch.tables.table import Source, Table

_NUMBER_KINDS = ("number", "count")
_DATE_UNITS = {"month": "M8[M]", "date": "M8[D]", "time": "M8[s]"}
_MOSTLY_NUMBERS = 0.8


def read_table(
    files: Sequence[Path],
    columns: Sequence[Column],
    options: DataSection | None = None,
    *,
    others: bool = False,
    also_known: Collection[str] = (),
    may_lack_mapped: bool = False,
) -> Table:
    """Read the files, one under another, into the given columns.

    With `others`, every further column is kept under its own header, as numbers or categories.
    `also_known` names columns of the study's other inputs, which `options.columns` may map too.
    With `may_lack_mapped`, a mapped header may be absent unless its column is required.
    """
    options = options or DataSection()
    _refuse_unknown_mappings(options, [*(column.name for column in columns), *also_known])
    opened = _open_all(files, columns, options, may_lack_mapped)
    if others:
        columns = [*columns, *_other_columns(opened)]
    present = [c for c in columns if any(c.name in file.positions for file in opened)]
    for file in opened:
        file.scan_numbers(present)

    values, placeholders = {}, {}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parsed = pool.map(lambda column: _parse(column, opened, options), present)
    for column, result in zip(present, parsed, strict=True):
        values[column.name], placeholders[column.name] = result
    sources = tuple(file.source(name) for file, name in zip(opened, _names(files), strict=True))
    rows, furniture = _row_numbers(opened)
    table = Table(
        pd.DataFrame(values, index=rows, copy=False),
        sources,
        absent=tuple(column.name for column in columns if column not in present),
        aside=tuple(
            (str(why), pd.DataFrame(index=at.index)) for why, at in furniture.groupby(furniture)
        ),
    )
    for name, found in placeholders.items():
        table = table.flag(found, f"placeholder date in {name}, read as blank")
    return _with_keys(table, [column.name for column in present if column.key])


@dataclass
class _File:
    """An open file, and where in it each column is."""

    grid: Grid
    furniture: pd.Series
    positions: dict[str, list[int]]
    numerals: dict[int, Numerals]

    def scan_numbers(self, columns: Sequence[Column]) -> None:
        for column in (column for column in columns if column.kind in _NUMBER_KINDS):
            for position in self.positions.get(column.name, ()):
                self.numerals[position] = Numerals.scan(self.grid.columns[position])

    def cells(self, name: str, choice: int) -> Cells:
        """A column's first, second... source; all blank where this file has none."""
        if name in self.positions:
            return self.grid.columns[self.positions[name][choice]]
        lines = self.grid.lines
        return Cells(self.grid.file, name, pd.Series([""]), np.zeros(len(lines), np.int32), lines)

    @cached_property
    def lines(self) -> np.ndarray:
        """The row numbers of data and furniture together."""
        if self.furniture.empty:
            return self.grid.lines
        at = np.searchsorted(self.grid.lines, self.furniture.index)
        return np.insert(self.grid.lines, at, self.furniture.index)

    @property
    def unused(self) -> list[int]:
        used = {position for sources in self.positions.values() for position in sources}
        return [i for i, text in enumerate(self.grid.header) if text and i not in used]

    def source(self, name: str) -> Source:
        header = self.grid.header
        used = {key: [header[i] for i in sources] for key, sources in self.positions.items()}
        return Source(name, self.lines, used, sorted(header[i] for i in self.unused))


def _refuse_unknown_mappings(options: DataSection, known: list[str]) -> None:
    for name in options.columns:
        if name not in known:
            hint = did_you_mean(name, known) or f" Known: {', '.join(dict.fromkeys(known))}."
            raise InputError(f"Unknown parameter 'data.columns.{name}'.{hint}")


def _open_all(
    files: Sequence[Path], columns: Sequence[Column], options: DataSection, may_lack_mapped: bool
) -> list[_File]:
    names = [n for c in columns for n in options.columns.get(c.name, (c.name, *c.aliases))]
    opened: list[_File] = []
    for path in map(Path, files):
        grid, furniture = strip_furniture(read_grid(path, names, options.sheet))
        at = f"{path.name}, row {grid.header_line}" if grid.header_line else path.name
        wanted = held(grid.header, columns, options.columns) if may_lack_mapped else columns
        positions = match_headers(grid.header, wanted, options.columns, at)
        if not len(grid.lines):
            raise InputError(f"{at}: the header has no rows under it. Export the table again.")
        opened.append(_File(grid, furniture, positions, {}))
        total = sum(len(file.grid.lines) for file in opened)
        limits.enforce(path, total, limits.ROWS, "rows, with the files before it")
    return opened


def _other_columns(opened: list[_File]) -> list[Column]:
    """Claim the headers that no column uses, each typed by what most of its cells hold."""
    taken = {name for file in opened for name in file.positions}
    headers = {file.grid.header[i] for file in opened for i in file.unused}
    names = sorted(headers - taken, key=lambda name: (fold(name), name))
    wanted = [Column(name, "text") for name in names]
    for file in opened:
        unused = set(file.unused)
        spare = [text if i in unused else "" for i, text in enumerate(file.grid.header)]
        file.positions |= match_headers(spare, wanted, {}, file.grid.file.name)
    return [Column(name, _infer([file.cells(name, 0) for file in opened])) for name in names]


def _infer(files: list[Cells]) -> Kind:
    if any(cells.values.str.fullmatch("0[0-9]+").any() for cells in files):
        return "category"  # 007 is a code
    filled = sum(cells.per_row(~is_missing(cells.values)).sum() for cells in files)
    numeric = sum(cells.per_row(looks_numeric(cells.values)).sum() for cells in files)
    return "number" if numeric >= _MOSTLY_NUMBERS * filled else "category"


def _parse(
    column: Column, opened: list[_File], options: DataSection
) -> tuple[np.ndarray | pd.Categorical, np.ndarray]:
    """The column's values, from the first filled of its sources, and its placeholder rows."""
    choices = range(len(options.columns.get(column.name, [column.name])))
    if column.kind in _NUMBER_KINDS:
        numbers = [
            stacked([_numbers(column, file, choice, options.decimal) for file in opened])
            for choice in choices
        ]
        return reduce(_first_filled, numbers), np.array(False)
    sources = [[file.cells(column.name, choice) for file in opened] for choice in choices]
    if column.kind in _DATE_UNITS:
        times, found = zip(
            *(_dates(s, column.kind, options.date_order) for s in sources), strict=True
        )
        return reduce(_first_filled, times), reduce(np.logical_or, found)
    merged = [reduce(_first_filled_text, cells) for cells in zip(*sources, strict=True)]
    return parse_labels(merged, column.kind), np.array(False)


def _numbers(column: Column, file: _File, choice: int, decimal: str | None) -> np.ndarray:
    if column.name not in file.positions:
        return np.full(len(file.grid.lines), np.nan)
    numerals = file.numerals[file.positions[column.name][choice]]
    cells, whole = numerals.cells, column.kind == "count"
    convention = (
        (None if cells.native_numbers else decimal)
        or numerals.evidence
        or file_convention(list(file.numerals.values()), file.grid.delimiter)
    )
    numbers = numerals.parse(convention, whole=whole)
    if whole or not column.negative:
        cells.refuse(numbers < 0, "is negative", "Correct it, or leave it blank if it is unknown.")
    if whole:
        cells.refuse(numbers % 1 > 0, "is not a whole count", "Correct it, or set data.decimal.")
    return cells.per_row(numbers)


def _dates(files: list[Cells], kind: Kind, order: str | None) -> tuple[np.ndarray, np.ndarray]:
    scans = [Dates.scan(cells) for cells in files]
    times, placeholders = [], []
    for scan in scans:
        parsed, found = scan.parse(scan.order(order, scans))
        times.append(scan.cells.per_row(parsed.astype(_DATE_UNITS[kind]).astype("M8[s]")))
        placeholders.append(scan.cells.per_row(found))
    return stacked(times), stacked(placeholders)


def _first_filled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(first), second, first)


def _first_filled_text(first: Cells, second: Cells) -> Cells:
    codes = np.where(
        first.per_row(first.values == ""), second.codes + len(first.values), first.codes
    )
    values = pd.concat([first.values, second.values], ignore_index=True)
    return Cells(first.file, first.header, values, codes, first.lines).rows(
        np.full(len(codes), True)
    )


def _names(files: Sequence[Path]) -> list[str]:
    """File names, with as much of their folders as tells them apart."""
    paths = [Path(file).absolute() for file in files]
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]


def _row_numbers(opened: list[_File]) -> tuple[pd.Index, pd.Series]:
    """The `row` of each data row, and the reason for each row of furniture by its `row`."""
    parts, start = [], 0
    for file in opened:
        parts.append(
            file.furniture.set_axis(start + np.searchsorted(file.lines, file.furniture.index))
        )
        start += len(file.lines)
    furniture = pd.concat(parts)
    return pd.RangeIndex(start, name="row").delete(furniture.index), furniture


def _with_keys(table: Table, keys: list[str]) -> Table:
    for name in keys:
        blank = table.frame[name].isna()
        if blank.all():
            table.refuse(blank, name, "no row has a value", "Fill it in, or map another column")
        table = table.set_aside(blank, f"no {name}")
    return table
