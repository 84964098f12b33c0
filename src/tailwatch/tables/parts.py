"""Open the files and sheets of one input, and find each column in each of them."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch import limits
from tailwatch.errors import InputError
from tailwatch.params import DataSection, Frame
from tailwatch.tables.formats import read_grids
from tailwatch.tables.furniture import strip_furniture
from tailwatch.tables.grid import Cells, Grid
from tailwatch.tables.headers import Column, Sought, fold, held, match_headers, position_of
from tailwatch.tables.numbers import Numerals
from tailwatch.tables.table import Source


@dataclass
class Part:
    """One file or sheet, and where in it each column is."""

    name: str
    grid: Grid
    furniture: pd.Series
    positions: dict[str, list[int]] = field(default_factory=dict)
    own: dict[str, int] = field(default_factory=dict)
    numerals: dict[int, Numerals] = field(default_factory=dict)

    @property
    def at(self) -> str:
        """How messages point at the header."""
        name, line = self.grid.origin.name, self.grid.header_line
        return f"{name}, row {line}" if line else name

    @cached_property
    def lines(self) -> np.ndarray:
        """The row numbers of data and furniture together."""
        if self.furniture.empty:
            return self.grid.lines
        at = np.searchsorted(self.grid.lines, self.furniture.index)
        return np.insert(self.grid.lines, at, self.furniture.index)

    @property
    def unused(self) -> dict[int, str]:
        used = {*self.own.values(), *(i for sources in self.positions.values() for i in sources)}
        return {i: text for i, text in enumerate(self.grid.header) if text and i not in used}

    def cells(self, position: int | None) -> Cells:
        """A column; all blank for one that is not here."""
        if position is None:
            return self.grid.columns[0].filled_with("", "")
        return self.grid.columns[position]

    def position(self, name: str, choice: int) -> int | None:
        """Where a column's first, second... source is."""
        sources = self.positions.get(name, [])
        return sources[choice] if choice < len(sources) else None

    def find_own(self, headers: Collection[str]) -> None:
        for header in headers:
            if (position := position_of(self.grid.header, header, self.at)) is not None:
                self.own[header] = position

    def source(self) -> Source:
        header = self.grid.header
        used = {key: [header[i] for i in sources] for key, sources in self.positions.items()}
        own = {name: [header[i]] for name, i in self.own.items()}
        ignored = sorted(self.unused.values())
        return Source(self.name, self.grid.origin, self.lines, own | used, ignored)


def open_parts(
    files: Sequence[Path | Frame], columns: Sequence[Column], options: DataSection
) -> list[Part]:
    headers = {c: options.columns.get(c.name, (c.name, *c.aliases)) for c in columns}
    names = [*(name for group in headers.values() for name in group), *options.features]
    sought = Sought.of(names, (group for column, group in headers.items() if column.needed))
    parts: list[Part] = []
    for file, name in zip(files, _names(files), strict=True):
        for grid in read_grids(file, sought, options):
            parts.append(Part(grid.origin.called(name), *strip_furniture(grid)))
        total = sum(len(part.grid.lines) for part in parts)
        limits.enforce(file, total, limits.ROWS, "rows, with the files before it")
    return parts


def match_columns(
    parts: list[Part], columns: Sequence[Column], options: DataSection, may_lack_mapped: bool
) -> None:
    for part in parts:
        header = part.grid.header
        wanted = held(header, columns, options.columns) if may_lack_mapped else columns
        part.positions = match_headers(header, wanted, options.columns, part.at)
        if not len(part.grid.lines):
            raise InputError(f"{part.at}: the header has no rows under it. Export the table again.")


def unused_headers(parts: list[Part]) -> list[str]:
    """The headers that no column uses, each under the first of its spellings."""
    taken = {name for part in parts for name in part.positions}
    names: list[str] = []
    for part in parts:
        known = set(map(fold, names))
        names += (h for h in part.unused.values() if h not in taken and fold(h) not in known)
    return sorted(set(names), key=lambda name: (fold(name), name))


def _names(files: Sequence[Path | Frame]) -> list[str]:
    """File names, with as much of their folders as tells them apart."""
    paths = [file.absolute() for file in files if isinstance(file, Path)]
    if len({path.name for path in paths}) == len(paths):
        return [file.name for file in files]
    root = os.path.commonpath(paths)
    return [
        file.absolute().relative_to(root).as_posix() if isinstance(file, Path) else file.name
        for file in files
    ]
