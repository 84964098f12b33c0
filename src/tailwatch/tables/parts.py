"""Open the files and sheets of one input, and find each column in each of them."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.common import limits
from tailwatch.common.params import DataSection, Frame
from tailwatch.errors import InputError
from tailwatch.tables.formats import read_grids
from tailwatch.tables.furniture import strip_furniture
from tailwatch.tables.grid import Cells, Grid
from tailwatch.tables.headers import Column, Sought, fold, match_headers, position_of
from tailwatch.tables.months import month_in
from tailwatch.tables.numbers import Numerals
from tailwatch.tables.sheets import refuse_misspelt_sheets
from tailwatch.tables.source import Source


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
    files: Sequence[Path | Frame], columns: Sequence[Column], options: DataSection, tidy: bool
) -> list[Part]:
    """Each file or sheet, with its furniture stripped unless it is known to be `tidy`."""
    headers = {c: options.columns.get(c.name, (c.name, *c.aliases)) for c in columns}
    names = [*chain(*headers.values()), *options.features, *options.carry]
    sought = Sought.of(names, (group for column, group in headers.items() if column.needed))
    parts: list[Part] = []
    for file, name in zip(files, _names(files), strict=True):
        for grid in read_grids(file, sought, options):
            stripped = strip_furniture(grid, only_blanks=tidy)
            parts.append(Part(grid.origin.called(name), *stripped))
            if options.month_from:
                _add_month(parts[-1], file, headers, options.month_from)
        total = sum(len(part.grid.lines) for part in parts)
        limits.enforce(file, total, limits.ROWS, "rows, with the files before it")
    refuse_misspelt_sheets([part.grid.origin for part in parts], options.sheet)
    return parts


def _add_month(
    part: Part, file: Path | Frame, headers: Mapping[Column, Sequence[str]], where: str
) -> None:
    """Give a report that has no column for its month one, from its name or title."""
    grid, origin = part.grid, part.grid.origin
    dated = [names for c, names in headers.items() if c.key and c.kind in ("month", "date")]
    if not dated or not set(map(fold, dated[0])).isdisjoint(map(fold, grid.header)):
        return
    folder = [file.parent.name] if isinstance(file, Path) else []
    texts = {"file": [file.name, *folder], "sheet": [origin.sheet or ""], "title": origin.title}
    if not (month := month_in(texts[where])):
        place = "the text above its header" if where == "title" else f"the {where}'s name"
        raise InputError(
            f"{origin.name}: data.month_from is {where}, but {place} does not give one month "
            f"('{' '.join(texts[where][:1])[:80]}'). Write it there as 2024-03 or March 2024."
        )
    column = grid.columns[0].filled_with(dated[0][0], month)
    part.grid = Grid(replace(origin, month=month), grid.header_line, [*grid.columns, column])


def match_columns(
    parts: list[Part], columns: Sequence[Column], options: DataSection, may_lack_mapped: bool
) -> None:
    """Find the columns. An optional one that is mapped need be in only one of the files."""
    headers = [set(map(fold, part.grid.header)) for part in parts]
    for part, here in zip(parts, headers, strict=True):
        mapping = {name: _held(sources, here, headers) for name, sources in options.columns.items()}
        wanted = [
            column
            for column in columns
            if column.needed
            or column.name not in mapping
            or not here.isdisjoint(sources := set(map(fold, mapping[column.name])))
            or not (may_lack_mapped or any(sources & other for other in headers))
        ]
        part.positions = match_headers(part.grid.header, wanted, mapping, part.at)


def _held(sources: Sequence[str], here: set[str], headers: list[set[str]]) -> Sequence[str]:
    """Of a list of headers that no file has two of, the one here: they are one column, renamed."""
    folded = set(map(fold, sources))
    renamed = folded <= set().union(*headers) and all(len(folded & one) < 2 for one in headers)
    return [source for source in sources if renamed and fold(source) in here] or sources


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
