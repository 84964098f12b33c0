"""Open the files and sheets of one input, and find each column in each of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd

from tailwatch.common import limits
from tailwatch.common.params import DataSection, Frame
from tailwatch.errors import InputError
from tailwatch.tables.dates import is_date, looks_like_dates, month_in
from tailwatch.tables.formats import read_sheets
from tailwatch.tables.headers import Column, Sought, fold, match_headers
from tailwatch.tables.numbers import Numerals, looks_numeric
from tailwatch.tables.sheet import Cells, Sheet, Stack, is_missing
from tailwatch.tables.table import Source
from tailwatch.tables.totals import summary_rows
from tailwatch.tables.workbook import refuse_misspelt_sheets

Files = Sequence[Path | Frame]
_FEWEST_COLUMNS_FOR_NOTES = 3


@dataclass
class Part:
    """One file or sheet, and where in it each column is."""

    name: str
    sheet: Sheet
    furniture: pd.Series
    like_totals: np.ndarray
    positions: dict[str, list[int]] = field(default_factory=dict)
    own: dict[str, Cells] = field(default_factory=dict)
    numerals: dict[str, Numerals] = field(default_factory=dict)

    @property
    def at(self) -> str:
        """How messages point at the header."""
        name, line = self.sheet.origin.name, self.sheet.header_line
        return f"{name}, row {line}" if line else name

    @cached_property
    def lines(self) -> np.ndarray:
        """The row numbers of data and furniture together."""
        at = np.searchsorted(self.sheet.lines, self.furniture.index)
        return np.insert(self.sheet.lines, at, self.furniture.index)

    @cached_property
    def blank(self) -> Cells:
        """What stands for a column that is not here."""
        return self.sheet.columns[0].filled_with("", "")

    def source_of(self, name: str, choice: int) -> Cells:
        """A column's first, second... source."""
        sources = self.positions.get(name, [])
        return self.sheet.columns[sources[choice]] if choice < len(sources) else self.blank

    def source(self) -> Source:
        used = {name: [cells.header] for name, cells in self.own.items()}
        used |= {name: [self.sheet.header[i] for i in at] for name, at in self.positions.items()}
        taken = {"", *chain(*used.values()), *(cells.header for cells in self.own.values())}
        ignored = sorted(header for header in self.sheet.header if header not in taken)
        return Source(self.name, self.sheet.origin, self.lines, used, ignored)


def open_parts(
    files: Files, columns: Sequence[Column], options: DataSection, across: str | None, tidy: bool
) -> list[Part]:
    """Each file or sheet, with its furniture stripped unless it is known to be `tidy`."""
    headers = {c: options.columns.get(c.name, (c.name, *c.aliases)) for c in columns}
    names = [*chain(*headers.values()), *options.features, *options.carry]
    sought = Sought.of(names, (group for column, group in headers.items() if column.needed))
    dated = [names for c, names in headers.items() if c.key and c.kind in ("month", "date", "time")]
    parts: list[Part] = []
    for file, name in zip(files, _names(files), strict=True):
        for sheet in read_sheets(file, sought, options):
            sheet, furniture, like_totals = strip_furniture(sheet, tidy, options.breaks)
            if dated and set(map(fold, dated[0])).isdisjoint(map(fold, sheet.header)):
                if options.month_from:
                    sheet = _with_month(sheet, dated[0][0], file, options.month_from)
                else:
                    sheet = with_dates_down(sheet, dated[0][0], across)
            parts.append(Part(replace(sheet.origin, file=name).name, sheet, furniture, like_totals))
        total = sum(len(part.sheet.lines) for part in parts)
        limits.enforce(file, total, limits.ROWS, "rows, with the files before it")
    refuse_misspelt_sheets([part.sheet.origin for part in parts], options.sheet)
    return parts


def _with_month(sheet: Sheet, header: str, file: Path | Frame, where: str) -> Sheet:
    """Give a report that has no column for its month one, from its name or title."""
    origin = sheet.origin
    folder = [file.parent.name] if isinstance(file, Path) else []
    texts = {"file": [file.name, *folder], "sheet": [origin.sheet or ""], "title": origin.title}
    if not (month := month_in(texts[where])):
        place = "the text above its header" if where == "title" else f"the {where}'s name"
        raise InputError(
            f"{origin.name}: data.month_from is {where}, but {place} does not give one month "
            f"('{' '.join(texts[where][:1])[:80]}'). Write it there as 2024-03 or March 2024."
        )
    column = sheet.columns[0].filled_with(header, month)
    return Sheet(replace(origin, month=month), sheet.header_line, [*sheet.columns, column])


def with_dates_down(sheet: Sheet, header: str, amount: str | None) -> Sheet:
    """A table with a column for each date, as one with a row for each of its rows and dates."""
    corner, *rest = sheet.columns
    # A pivot table does not name its first column, which holds the dates or what they run across.
    if amount and rest and corner.header in ("", "Row Labels"):
        if is_date(rest[0].header):
            sheet = replace(sheet, columns=[replace(corner, header="unit"), *rest])
        elif looks_like_dates(corner.values):
            return replace(sheet, columns=[replace(corner, header=header), *rest])
    others = [cells for cells in sheet.columns if not is_date(cells.header)]
    wide = [cells for cells in sheet.columns if is_date(cells.header)]
    if len(wide) < 2 and not (wide and amount and sheet.columns[0] is not wide[0]):
        return sheet
    if not amount:
        raise InputError(
            f"{sheet.origin.name}: the dates run across the columns, from '{wide[0].header}' to "
            f"'{wide[-1].header}'. Unpivot the table, so that one column '{header}' holds them."
        )
    rows, which = np.divmod(np.arange(len(sheet.lines) * len(wide)), len(wide))
    lines, stack, file = sheet.lines[rows], Stack(wide), sheet.origin.name
    codes = stack.per_row(np.arange(len(stack.values))).reshape(len(wide), -1).T.ravel()
    columns = [
        *(replace(cells, codes=cells.codes[rows], lines=lines) for cells in others),
        Cells(file, header, pd.Series([cells.header for cells in wide]), which, lines),
        Cells(file, amount, stack.values, codes, lines, any(c.native_numbers for c in wide)),
    ]
    return replace(sheet, columns=columns)


def match_columns(
    parts: list[Part], columns: Sequence[Column], options: DataSection, may_lack_mapped: bool
) -> None:
    """Find the columns. An optional one that is mapped need be in only one of the files."""
    headers = [set(map(fold, part.sheet.header)) for part in parts]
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
        part.positions = match_headers(part.sheet.header, wanted, mapping, part.at)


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
        names += (h for h in part.source().ignored if h not in taken and fold(h) not in known)
    return sorted(set(names), key=lambda name: (fold(name), name))


def _names(files: Files) -> list[str]:
    """File names, with as much of their folders as tells them apart."""
    paths = [file.parts if isinstance(file, Path) else (file.name,) for file in files]
    depth = next(n for n in count(1) if len({path[-n:] for path in paths}) == len(set(paths)))
    return ["/".join(path[-depth:]) for path in paths]


def strip_furniture(
    sheet: Sheet, only_blanks: bool = False, choices: Mapping | None = None
) -> tuple[Sheet, pd.Series, np.ndarray]:
    """The data rows; by row number, the reason for each other; and those kept but like totals."""
    empty = [(cells.values == "").to_numpy() for cells in sheet.columns]
    blank = _rows_where(sheet, empty)
    found = {"blank row": blank & (not sheet.header_line)}  # in a frame, `row` stays the position
    kept, suspect = ~blank, np.zeros_like(blank)
    if not only_blanks:
        headers = [(cells.values == cells.header).to_numpy() for cells in sheet.columns]
        found["repeated header row"] = _rows_where(sheet, headers) & kept
        kept &= ~found["repeated header row"]
        found["note or heading"] = _notes(sheet, empty, kept)
        kept &= ~found["note or heading"]
        proven, suspect = summary_rows(sheet, kept)
        suspect, choice = suspect | proven, (choices or {}).get("totals_row")
        found["totals row"] = {None: proven, "mend": suspect, "keep": np.zeros_like(kept)}[choice]
        kept &= ~found["totals row"]
    reasons = [pd.Series(why, sheet.lines[rows], dtype="str") for why, rows in found.items()]
    like_totals = sheet.lines[suspect & kept]
    if not kept.all():
        sheet = replace(sheet, columns=[cells.rows(kept) for cells in sheet.columns])
    return sheet, pd.concat(reasons).sort_index(), like_totals


def _rows_where(sheet: Sheet, chosen: list[np.ndarray]) -> np.ndarray:
    """Rows that hold a chosen value in every column."""
    rows = np.full(len(sheet.lines), all(values.any() for values in chosen))
    for cells, values in zip(sheet.columns, chosen, strict=True):
        if rows.any():
            rows &= cells.per_row(values)
    return rows


def _notes(sheet: Sheet, empty: list[np.ndarray], data: np.ndarray) -> np.ndarray:
    """Rows that hold nothing but some words, which no fuller row has in that column."""
    notes, width = np.zeros(len(data), bool), len(sheet.columns)
    if width < _FEWEST_COLUMNS_FOR_NOTES or sum(values.any() for values in empty) < width - 1:
        return notes
    blanks = sum(cells.per_row(values) for cells, values in zip(sheet.columns, empty, strict=True))
    lone = data & (blanks == width - 1)
    for cells in sheet.columns if lone.any() and (data & ~lone).any() else ():
        only_alone = np.bincount(cells.codes[data & ~lone], minlength=len(cells.values)) == 0
        texts = cells.values[only_alone]
        words = texts[~is_missing(texts) & ~looks_numeric(texts)]
        if len(words) and not looks_like_dates(words):
            notes |= lone & np.isin(cells.codes, words.index)
    return notes
