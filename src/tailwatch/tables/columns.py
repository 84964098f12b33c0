"""One column's typed values, from all the files and sheets of an input."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.common.params import DataSection
from tailwatch.tables.dates import Dates, local_midnights, looks_like_dates
from tailwatch.tables.headers import NUMBER_KINDS, Column, Kind
from tailwatch.tables.labels import is_rounded_id, parse_labels
from tailwatch.tables.numbers import Numerals, decimal_mark
from tailwatch.tables.sheet import ERROR, NO_LABEL, NO_RESULT, Cells, Sheet, matches, stack

DATE_UNITS = {"month": "M8[M]", "date": "M8[D]", "time": "M8[s]"}
_ERROR_CELL = "error cell in {}, read as unknown"
_KEEP_IDS = "Export the table again with that column as text."
_ROUNDED_IDS = "Values of {} that a spreadsheet rounded, like 2.35E+11, are left out. " + _KEEP_IDS
_MIDNIGHTS = (
    "Times in {} are local midnights in UTC, across a clock change: read as local days"
    " ('utc_midnight: keep' in data.breaks overrules this)."
)
# Judgements, by which a column is typed from its content.
_MOSTLY, _STRAY_SHARE, _PADDED_CODES = 0.8, 0.02, 0.05
_FEW_NUMBERS, _FEW_WORDS, _SERIAL_DIGITS = 20, 5, 7
_SERIAL_HEADER = r"(?i)(?<![a-z])(id|no|nr|number|code|ref|imo|mmsi|account|tel|fax|mobile)\b|phone"


@dataclass
class Part:
    """One file or sheet: the sources `found` for each defined column, and the user's `own`.

    `numerals` has all its columns of numbers, since one may show the decimal mark of another.
    """

    name: str
    sheet: Sheet
    found: dict[str, list[Cells]] = field(default_factory=dict)
    own: dict[str, Cells] = field(default_factory=dict)
    numerals: dict[str, Numerals] = field(default_factory=dict)

    @cached_property
    def mark(self) -> str | None:
        return decimal_mark(self.numerals.values(), self.sheet.origin.delimiter)


@dataclass(frozen=True)
class Parsed:
    """A value for each row, the rows where it is unknown, and the rows to flag, by reason.

    `habit` is what later rows are read by: the categories, the decimal mark, or the dates' texts.
    """

    values: np.ndarray | pd.Categorical
    unknown: Any = np.False_
    flags: dict[str, np.ndarray] = field(default_factory=dict)
    repairs: tuple[str, ...] = ()
    habit: Any = ()
    percent: Any = np.False_


@dataclass(frozen=True)
class Parser:
    """Gives the columns of these parts their types, with the `habits` of an earlier table."""

    parts: list[Part]
    options: DataSection
    habits: Mapping[str, Any]

    def defined(self, column: Column) -> Parsed:
        """A study's column, from the first filled of its sources. A misfit cell stops the run."""
        found = [(part.found.get(column.name, []), part.sheet) for part in self.parts]
        sources = [
            stack([own[choice] if choice < len(own) else s.filled_with() for own, s in found])
            for choice in range(max(len(own) for own, _ in found))
        ]
        if column.kind in NUMBER_KINDS or column.kind in DATE_UNITS:
            each = (self._measure(column, cells) for cells in sources)
            parsed = reduce(lambda first, second: _first_filled(first, second, column.zero), each)
        else:
            by_file = zip(*(cells.files for cells in sources), strict=True)
            parsed = self._labels(column, stack([reduce(_first_text, one) for one in by_file]))
        return replace(parsed, unknown=parsed.unknown | _lacking(sources[0]))

    def inferred(self, header: str, kind: Kind) -> Parsed:
        """One of the user's own columns. A misfit cell is flagged, and read as missing."""
        cells, habit = own_cells(header, self.parts), self.habits.get(header, ())
        if kind == "category":
            labels = parse_labels(cells, kind, habit)
            return Parsed(labels, _lacking(cells), habit=labels.categories)
        if kind == "number":
            each = list(self._numbers(cells, habit))
            values = np.concatenate([numerals.values(mark or "comma") for numerals, mark in each])
            guessed = np.concatenate([numerals.ambiguous & (not mark) for numerals, mark in each])
            noun, guess, key, habit = "number", "decimal comma", "decimal", each[-1][1] or "comma"
        else:
            cells, habit = _after_earlier(cells, habit)
            values, guessed = Dates(cells).loosely(self.options.date_order)
            noun, guess, key = "date", "order of day and month", "date_order"
        stray = cells.rows_with(pd.isna(values) & ~cells.missing)
        flags = {
            f"not a {noun} in {{}}, read as blank": stray,
            f"{guess} in {{}} is a guess, which data.{key} overrides": cells.rows_with(guessed),
        }
        unknown = stray | _lacking(cells) | cells.rows_with(cells.unknown)
        return Parsed(cells.per_row(values), unknown, flags, habit=habit)

    def _numbers(self, cells: Cells, usual: Any = None) -> Iterator[tuple[Numerals, str | None]]:
        """Each file's numbers and decimal mark. For 1,234, earlier rows or other columns decide."""
        for part, one in zip(self.parts, cells.files, strict=True):
            numerals = part.numerals.get(one.header) or Numerals(one)
            given = None if one.native_numbers else self.options.decimal
            yield numerals, given or numerals.evidence or usual or part.mark

    def _labels(self, column: Column, cells: Cells) -> Parsed:
        errors, rounded = cells.rows_with(matches(cells.values, NO_LABEL)), np.array(False)
        if column.kind == "id":
            rounded = is_rounded_id(cells.values)
            cells.refuse(rounded & column.key, "is an id that a spreadsheet has rounded", _KEEP_IDS)
        flags = {_ERROR_CELL: errors}
        flags["{} in scientific notation, read as blank"] = cells.rows_with(rounded)
        labels = parse_labels(cells, column.kind, self.habits.get(column.name, ()))
        repairs = (_ROUNDED_IDS,) if rounded.any() else ()
        return Parsed(labels, errors, flags, repairs, labels.categories)

    def _measure(self, column: Column, cells: Cells) -> Parsed:
        """Numbers or dates from one source."""
        for one in (one for one in cells.files if one.missing.all()):
            problem = "is a formula saved without its result"
            remedy = "Open the workbook in Excel or LibreOffice and save it again."
            one.refuse(matches(one.values, NO_RESULT), problem, remedy)
        unknown = cells.rows_with(cells.unknown)
        flags = {_ERROR_CELL: unknown.any() & cells.rows_with(matches(cells.values, ERROR))}
        if column.kind in NUMBER_KINDS:
            values = np.concatenate([n.checked(mark, column) for n, mark in self._numbers(cells)])
            percent = cells.rows_with(matches(cells.values, ".*%"))
            return Parsed(cells.per_row(values), unknown, flags, percent=percent)
        cells, habit = _after_earlier(cells, self.habits.get(column.name, ()))
        at_end = column.kind != "time"  # a report or a deadline goes by its quarter's last month
        times, placeholder = Dates(cells).checked(self.options.date_order, quarters_end=at_end)
        flags["placeholder date in {}, read as blank"] = cells.rows_with(placeholder)
        in_utc = self.options.breaks.get("utc_midnight") == "keep"
        local = times if in_utc else local_midnights(times)
        values = cells.per_row(local.astype(DATE_UNITS[column.kind]).astype("M8[s]"))
        return Parsed(values, unknown, flags, () if local is times else (_MIDNIGHTS,), habit)


def own_cells(header: str, parts: list[Part]) -> Cells:
    return stack([part.own.get(header) or part.sheet.filled_with() for part in parts])


def as_written(cells: Cells) -> pd.Categorical:
    codes, texts = pd.factorize(cells.values.mask(cells.values.isin(["", NO_RESULT])), sort=True)
    return pd.Categorical.from_codes(cells.per_row(codes), texts)


def _after_earlier(cells: Cells, earlier: list[Cells]) -> tuple[Cells, list[Cells]]:
    """Earlier files' dates decide how these are read, as if given with them but with no rows."""
    rowless = np.zeros(0, np.int32)
    texts = [replace(one, codes=rowless, lines=rowless) for one in cells.files]
    return stack([*earlier, *cells.files]), [*earlier, *texts]


def _lacking(cells: Cells) -> np.ndarray:
    """The rows of the files that do not have a column."""
    return cells.rows_with(np.array([not one.header for one in cells.files])[cells.file_of])


def _first_filled(first: Parsed, second: Parsed, zero: bool) -> Parsed:
    """An error cell does not give way: it may hide a value, which the next column is not."""
    empty = pd.isna(first.values) & ~first.flags[_ERROR_CELL]
    if not zero:
        empty |= first.values == 0
    values = np.where(empty, second.values, first.values)
    unknown = pd.isna(values) & (first.unknown | second.unknown)
    flags = {why: rows | second.flags[why] & empty for why, rows in first.flags.items()}
    percent = np.where(empty, second.percent, first.percent)
    return Parsed(values, unknown, flags, first.repairs + second.repairs, first.habit, percent)


def _first_text(first: Cells, second: Cells) -> Cells:
    empty = first.per_row(matches(first.values, f"|{NO_LABEL}"))
    codes = np.where(empty, second.codes + len(first.values), first.codes)
    values = pd.concat([first.values, second.values], ignore_index=True)
    return replace(first, values=values, codes=codes).rows(np.full(len(codes), True))


def infer(cells: Cells) -> Kind:
    """The kind of a column that no study defines: whichever loses least."""
    if not (filled := ~cells.missing).any():
        return "number"
    if looks_like_dates(cells, filled):
        return "time"
    numeric = Numerals(replace(cells, header="")).fits
    if not numeric.any() or _are_codes(cells, numeric):
        return "category"
    words = cells.uses[filled & ~numeric].sum() / cells.uses[filled].sum()
    if cells.values[numeric].nunique() <= _FEW_NUMBERS:  # 1, 2, 3, 4 and 5+ are all categories
        return "number" if words <= _STRAY_SHARE else "category"
    few_words = cells.values[filled & ~numeric].nunique() <= _FEW_WORDS
    return "number" if few_words or words <= 1 - _MOSTLY else "category"


def _are_codes(cells: Cells, numeric: np.ndarray) -> bool:
    """Digits that name a thing and measure nothing, such as 007 or a phone number."""
    numbers, uses = cells.values[numeric], cells.uses[numeric]
    if not matches(numbers, r"\+?[0-9]+").all():
        return False
    padded = matches(numbers, "[0+][0-9]+")
    if padded.sum() > 1 and uses[padded].sum() >= _PADDED_CODES * uses.sum():
        return True
    widths = numbers.str.len()
    if not _SERIAL_DIGITS <= widths.min() == widths.max() or len(numbers) < _MOSTLY * uses.sum():
        return False
    same_prefix, has_words = numbers.str[:3].nunique() == 1, (~numeric & ~cells.missing).any()
    return bool(same_prefix or has_words or re.search(_SERIAL_HEADER, cells.header))
