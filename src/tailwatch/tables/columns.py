"""One column's typed values, from all the files and sheets of an input."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
import pandas as pd

from tailwatch.common.params import DataSection
from tailwatch.tables.dates import Dates, local_midnights, looks_like_dates
from tailwatch.tables.headers import NUMBER_KINDS, Column, Kind
from tailwatch.tables.labels import is_rounded_id, parse_labels, spelt_like
from tailwatch.tables.numbers import Numerals, looks_numeric
from tailwatch.tables.parts import Part
from tailwatch.tables.sheet import NO_RESULT, Cells, Stack, is_error, is_no_label, is_unknown
from tailwatch.tables.table import Habit

_DATE_UNITS = {"month": "M8[M]", "date": "M8[D]", "time": "M8[s]"}
_ERROR = "error cell in {}, read as unknown"
_PLACEHOLDER = "placeholder date in {}, read as blank"
_ROUNDED = "{} in scientific notation, read as blank"
_KEEP_IDS = "Export the table again with that column as text."
_ROUNDED_IDS = "Values of {} that a spreadsheet rounded, like 2.35E+11, are left out. " + _KEEP_IDS
_STRAY = {"number": "not a number in {}, read as blank", "time": "not a date in {}, read as blank"}
_GUESSED = {
    "number": "decimal comma in {} is a guess, which data.decimal overrides",
    "time": "order of day and month in {} is a guess, which data.date_order overrides",
}
_MIDNIGHTS = (
    "Times in {} are local midnights in UTC, across a clock change: read as local days"
    " ('utc_midnight: keep' in data.breaks overrules this)."
)
_NONE = np.False_  # for no rows
# Judgements, by which a column is typed from its content.
_MOSTLY, _STRAY_SHARE, _PADDED_CODES = 0.8, 0.02, 0.05
_FEW_NUMBERS, _FEW_WORDS, _SERIAL_DIGITS = 20, 5, 7
_SERIAL_HEADER = re.compile(
    r"(?<![a-z])(id|no|nr|number|code|ref|imo|mmsi|account|tel|fax|mobile)\b|phone", re.IGNORECASE
)

Habits = Mapping[str, Habit]
Rows = np.ndarray | np.bool


@dataclass(frozen=True)
class Parsed:
    """A value for each row, the rows where it is unknown, and the rows to flag, by reason."""

    values: np.ndarray | pd.Categorical
    unknown: Rows = _NONE
    flags: dict[str, np.ndarray] = field(default_factory=dict)
    repairs: tuple[str, ...] = ()
    habit: Habit = ()
    percent: Rows = _NONE


def parse_defined(
    column: Column, parts: list[Part], options: DataSection, habits: Habits
) -> Parsed:
    """A study's column, from the first filled of its sources. A cell that does not fit stops it."""
    choices = range(max(len(part.positions.get(column.name, ())) for part in parts))
    sources = [Stack([part.source_of(column.name, choice) for part in parts]) for choice in choices]
    if column.kind in NUMBER_KINDS or column.kind in _DATE_UNITS:
        each = [_measure(column, cells, parts, options, habits) for cells in sources]
        parsed = reduce(lambda first, second: _first_filled(first, second, column.zero), each)
    else:
        by_file = zip(*(cells.files for cells in sources), strict=True)
        cells = Stack([reduce(_first_filled_text, one) for one in by_file])
        parsed = _labels(column, cells, habits.get(column.name, ()))
    return replace(parsed, unknown=parsed.unknown | _lacking(sources[0]))


def parse_inferred(
    kind: Kind, header: str, parts: list[Part], options: DataSection, habits: Habits
) -> Parsed:
    """One of the user's own columns. A cell that does not fit its kind is flagged and missing."""
    cells, habit = own_cells(header, parts), habits.get(header, ())
    lacking, usual = _lacking(cells), next(iter(habit), None)
    if kind == "category":
        labels = spelt_like(parse_labels(cells, kind), habit, kind)
        return Parsed(labels, lacking, habit=labels.categories)
    if kind == "number":
        each = list(map(partial(_numerals, options, usual), parts, cells.files))
        values = np.concatenate([numerals.values(mark or "comma") for numerals, mark in each])
        guessed = np.concatenate([numerals.marked(".,") & (not mark) for numerals, mark in each])
        written = each[-1][1] or "comma"
    else:
        values, guessed, written = Dates(cells).loosely(options.date_order or usual)
    stray = cells.rows_with(pd.isna(values) & ~cells.missing)
    flags = {_STRAY[kind]: stray, _GUESSED[kind]: cells.rows_with(guessed)}
    return Parsed(cells.per_row(values), stray | lacking | _unknown(cells), flags, habit=[written])


def as_written(header: str, parts: list[Part]) -> pd.Categorical:
    cells = own_cells(header, parts)
    codes, texts = pd.factorize(cells.values.mask(cells.values.isin(["", NO_RESULT])), sort=True)
    return pd.Categorical.from_codes(cells.per_row(codes), texts)


def own_cells(header: str, parts: list[Part]) -> Stack:
    return Stack([part.own.get(header) or part.blank for part in parts])


def _lacking(cells: Stack) -> np.ndarray:
    """The rows of the files that do not have a column."""
    return cells.rows_with(np.array([not one.header for one in cells.files])[cells.file])


def _unknown(cells: Stack) -> np.ndarray:
    each = [is_unknown(one.values) if one.missing.any() else one.missing for one in cells.files]
    return cells.rows_with(np.concatenate(each))


def _labels(column: Column, cells: Stack, habit: Collection[str]) -> Parsed:
    flags = {_ERROR: cells.rows_with(is_no_label(cells.values))}
    if column.kind == "id":
        rounded = is_rounded_id(cells.values)
        cells.refuse(rounded & column.key, "is an id that a spreadsheet has rounded", _KEEP_IDS)
        flags[_ROUNDED] = cells.rows_with(rounded)
    repairs = (_ROUNDED_IDS,) if flags.get(_ROUNDED, _NONE).any() else ()
    labels = spelt_like(parse_labels(cells, column.kind), habit, column.kind)
    return Parsed(labels, flags[_ERROR], flags, repairs, labels.categories)


def _measure(
    column: Column, cells: Stack, parts: list[Part], options: DataSection, habits: Habits
) -> Parsed:
    """Numbers or dates from one source."""
    for one in (one for one in cells.files if one.missing.all()):
        remedy = "Open the workbook in Excel or LibreOffice and save it again."
        one.refuse(one.values == NO_RESULT, "is a formula saved without its result", remedy)
    flags = {_ERROR: cells.rows_with(is_error(cells.values))}
    if column.kind in NUMBER_KINDS:
        each = map(partial(_numerals, options, None), parts, cells.files)
        values = np.concatenate([numerals.checked(mark, column) for numerals, mark in each])
        percent = cells.rows_with(cells.values.str.endswith("%"))
        return Parsed(cells.per_row(values), _unknown(cells), flags, percent=percent)
    dates, habit = Dates(cells), habits.get(column.name, ())
    at_end = column.kind != "time"  # a report or a deadline goes by its quarter's last month
    times, placeholder = dates.checked(options.date_order, habit, quarters_end=at_end)
    flags[_PLACEHOLDER] = cells.rows_with(placeholder)
    in_utc = options.breaks.get("utc_midnight") == "keep"
    local, stamps = (times, []) if in_utc else local_midnights(times, habit)
    repairs = () if local is times else (_MIDNIGHTS,)
    values = cells.per_row(local.astype(_DATE_UNITS[column.kind]).astype("M8[s]"))
    return Parsed(values, _unknown(cells), flags, repairs, [*(dates.habit or habit), *stamps])


def _numerals(
    options: DataSection, usual: str | None, part: Part, cells: Cells
) -> tuple[Numerals, str | None]:
    """A number column and its decimal mark. For one such as 1,234, the rest of the file decides."""
    numerals = part.numerals.get(cells.header) or Numerals.scan(cells)
    if mark := (None if cells.native_numbers else options.decimal) or numerals.evidence or usual:
        return numerals, mark
    if shown := {other.evidence for other in part.numerals.values()} - {None}:
        return numerals, shown.pop() if len(shown) == 1 else None
    doubt = any(other.dots_look_like_thousands for other in part.numerals.values())
    return numerals, None if doubt or part.sheet.origin.delimiter == ";" else "point"


def _first_filled(first: Parsed, second: Parsed, zero: bool) -> Parsed:
    """An error cell does not give way: it may hide a value, which the next column is not."""
    empty = pd.isna(first.values) & ~first.flags[_ERROR]
    if not zero:
        empty |= first.values == 0
    values = np.where(empty, second.values, first.values)
    unknown = pd.isna(values) & (first.unknown | second.unknown)
    flags = {why: rows | second.flags[why] & empty for why, rows in first.flags.items()}
    percent = np.where(empty, second.percent, first.percent)
    return Parsed(values, unknown, flags, first.repairs + second.repairs, percent=percent)


def _first_filled_text(first: Cells, second: Cells) -> Cells:
    empty = first.per_row((first.values == "") | is_no_label(first.values))
    codes = np.where(empty, second.codes + len(first.values), first.codes)
    values = pd.concat([first.values, second.values], ignore_index=True)
    return replace(first, values=values, codes=codes).rows(np.full(len(codes), True))


def infer(cells: Stack) -> Kind:
    """The kind of a column that no study defines: whichever loses least."""
    texts, uses = cells.values[~cells.missing], cells.uses[~cells.missing]
    numeric = looks_numeric(texts).to_numpy()
    if texts.empty:
        return "number"
    if looks_like_dates(texts):
        return "time"
    header = max(one.header for one in cells.files)
    if not numeric.any() or _are_codes(texts[numeric], uses[numeric], header, numeric.all()):
        return "category"
    words = uses[~numeric].sum() / uses.sum()
    if texts[numeric].nunique() <= _FEW_NUMBERS:  # 1, 2, 3, 4 and 5+ are all kept as categories
        return "number" if words <= _STRAY_SHARE else "category"
    few_words = texts[~numeric].nunique() <= _FEW_WORDS
    return "number" if few_words or words <= 1 - _MOSTLY else "category"


def _are_codes(numbers: pd.Series, uses: np.ndarray, header: str, all_numeric: bool) -> bool:
    """Digits that name a thing and measure nothing, such as 007 or a phone number."""
    if not numbers.str.fullmatch(r"\+?[0-9]+").all():
        return False
    padded = numbers.str.fullmatch(r"[0+][0-9]+").to_numpy()
    if padded.sum() > 1 and uses[padded].sum() >= _PADDED_CODES * uses.sum():
        return True
    widths = numbers.str.len()
    if not _SERIAL_DIGITS <= widths.min() == widths.max() or len(numbers) < _MOSTLY * uses.sum():
        return False
    same_prefix = numbers.str[:3].nunique() == 1
    return same_prefix or not all_numeric or bool(_SERIAL_HEADER.search(header))
