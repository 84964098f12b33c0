"""One column's typed values, from all the files and sheets of an input."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pandas as pd

from tailwatch.common.params import DataSection
from tailwatch.tables.dates import Dates, looks_like_dates
from tailwatch.tables.headers import Column, Kind
from tailwatch.tables.labels import is_rounded_id, parse_labels, spelt_like
from tailwatch.tables.numbers import Numerals, file_convention, looks_numeric
from tailwatch.tables.parts import Part
from tailwatch.tables.sheet import NO_RESULT, Cells, is_error, is_no_label, is_unknown, stacked
from tailwatch.tables.table import Habit

NUMBER_KINDS = ("number", "count")
_DATE_UNITS = {"month": "M8[M]", "date": "M8[D]", "time": "M8[s]"}
_ERROR = "error cell in {}, read as unknown"
_PLACEHOLDER = "placeholder date in {}, read as blank"
_ROUNDED = "{} in scientific notation, read as blank"
_KEEP_IDS = "Export the table again with that column as text."
_ROUNDED_IDS = (
    f"Values of {{}} that a spreadsheet rounded, like 2.35E+11, are left out. {_KEEP_IDS}"
)
_STRAY = {"number": "not a number in {}, read as blank", "time": "not a date in {}, read as blank"}
_GUESSED = {
    "number": "decimal comma in {} is a guess, which data.decimal overrides",
    "time": "order of day and month in {} is a guess, which data.date_order overrides",
}
_NONE = np.array(False)

Positions = Sequence[int | None]


@dataclass(frozen=True)
class Parsed:
    """A value for each row, the rows where it is unknown, and the rows to flag, by reason."""

    values: np.ndarray | pd.Categorical
    unknown: np.ndarray = field(default_factory=lambda: _NONE)
    flags: dict[str, np.ndarray] = field(default_factory=dict)
    repairs: tuple[str, ...] = ()
    habit: Habit = ()


def parse_defined(
    column: Column, parts: list[Part], options: DataSection, habit: Habit = ()
) -> Parsed:
    """A study's column, from the first filled of its sources. A cell that does not fit stops it."""
    choices = range(max(len(part.positions.get(column.name, ())) for part in parts))
    sources = [[part.position(column.name, choice) for part in parts] for choice in choices]
    if column.kind in NUMBER_KINDS or column.kind in _DATE_UNITS:
        each = [_measure(column, parts, positions, options, habit) for positions in sources]
        parsed = reduce(lambda first, second: _first_filled(first, second, column.zero), each)
    else:
        cells = zip(*(_cells(parts, positions) for positions in sources), strict=True)
        parsed = _labels(column, [reduce(_first_filled_text, choice) for choice in cells])
    return replace(parsed, unknown=parsed.unknown | _lacking(parts, sources[0]))


def parse_inferred(
    kind: Kind, header: str, parts: list[Part], options: DataSection, habit: Habit = ()
) -> Parsed:
    """One of the user's own columns. A cell that does not fit its kind is flagged and missing."""
    positions = [part.own.get(header) for part in parts]
    files, lacking = _cells(parts, positions), _lacking(parts, positions)
    if kind == "category":
        labels = spelt_like(parse_labels(files, kind), habit)
        return Parsed(labels, lacking, habit=labels.categories)
    if kind == "number":
        each = [_loose_numbers(p, i, options, habit) for p, i in zip(parts, positions, strict=True)]
    else:
        scans = [Dates.scan(cells) for cells in files]
        each = [
            scan.loosely(options.date_order or next(iter(habit), None), scans) for scan in scans
        ]
    values, guessed, conventions = zip(*each, strict=True)
    stray = _rows(files, [pd.isna(v) & ~c.missing for v, c in zip(values, files, strict=True)])
    return Parsed(
        stacked([cells.per_row(v) for cells, v in zip(files, values, strict=True)]),
        stray | lacking | _missing_rows(files, is_unknown),
        {_STRAY[kind]: stray, _GUESSED[kind]: _rows(files, guessed)},
        habit=conventions[-1:],
    )


def as_written(header: str, parts: list[Part]) -> pd.Categorical:
    files = _cells(parts, [part.own.get(header) for part in parts])
    texts = pd.concat([cells.values for cells in files], ignore_index=True)
    numbers, distinct = pd.factorize(texts.mask(texts.isin(["", NO_RESULT])), sort=True)
    starts = np.cumsum([0, *(len(cells.values) for cells in files)])
    codes = stacked([c.per_row(numbers[start:]) for start, c in zip(starts, files, strict=False)])
    return pd.Categorical.from_codes(codes, distinct)


def _cells(parts: list[Part], positions: Positions) -> list[Cells]:
    return [part.cells(position) for part, position in zip(parts, positions, strict=True)]


def _lacking(parts: list[Part], positions: Positions) -> np.ndarray:
    """The rows of the files that do not have a column."""
    lacking = [position is None for position in positions]
    return np.repeat(lacking, [len(part.sheet.lines) for part in parts]) if any(lacking) else _NONE


def _rows(files: Sequence[Cells], chosen: Sequence[pd.Series | np.ndarray]) -> np.ndarray:
    """Which rows hold a chosen value."""
    if not any(values.any() for values in chosen):
        return _NONE
    return stacked([cells.per_row(values) for cells, values in zip(files, chosen, strict=True)])


def _missing_rows(files: Sequence[Cells], how: Callable[[pd.Series], pd.Series]) -> np.ndarray:
    """The rows whose value is missing in a certain way."""
    return _rows(files, [how(c.values) if c.missing.any() else c.missing for c in files])


def _labels(column: Column, files: list[Cells]) -> Parsed:
    failed = _rows(files, [is_no_label(cells.values) for cells in files])
    flags = {_ERROR: failed}
    if column.kind == "id":
        rounded = [is_rounded_id(cells.values) for cells in files]
        for cells, lost in zip(files, rounded, strict=True) if column.key else ():
            cells.refuse(lost, "is an id that a spreadsheet has rounded", _KEEP_IDS)
        flags[_ROUNDED] = _rows(files, rounded)
    repairs = (_ROUNDED_IDS,) if flags.get(_ROUNDED, _NONE).any() else ()
    return Parsed(parse_labels(files, column.kind), failed, flags, repairs)


def _measure(
    column: Column, parts: list[Part], at: Positions, options: DataSection, habit: Habit
) -> Parsed:
    """Numbers or dates from one source."""
    files = _cells(parts, at)
    for cells in files:
        if cells.missing.all():
            cells.refuse(
                cells.values == NO_RESULT,
                "is a formula that was saved without its result",
                "Open the workbook in Excel or LibreOffice and save it again.",
            )
    flags = {_ERROR: _missing_rows(files, is_error)}
    if column.kind in NUMBER_KINDS:
        values = [_numbers(column, p, i, options) for p, i in zip(parts, at, strict=True)]
    else:
        scans = [Dates.scan(cells) for cells in files]
        times, found = zip(
            *(s.checked(options.date_order, scans, habit) for s in scans), strict=True
        )
        values = [time.astype(_DATE_UNITS[column.kind]).astype("M8[s]") for time in times]
        flags[_PLACEHOLDER] = _rows(files, found)
        habit = sorted(set().union(*(scan.evidence for scan in scans)))
    per_row = stacked([cells.per_row(v) for cells, v in zip(files, values, strict=True)])
    return Parsed(per_row, _missing_rows(files, is_unknown), flags, habit=habit)


def _convention(
    numerals: Numerals, part: Part, options: DataSection, usual: str | None = None
) -> str | None:
    return (
        (None if numerals.cells.native_numbers else options.decimal)
        or numerals.evidence
        or usual
        or file_convention(list(part.numerals.values()), part.sheet.origin.delimiter)
    )


def _numbers(column: Column, part: Part, position: int | None, options: DataSection) -> np.ndarray:
    if position is None:
        return np.array([np.nan])
    numerals = part.numerals[position]
    cells, whole = numerals.cells, column.kind == "count"
    numbers = numerals.checked(_convention(numerals, part, options), whole=whole)
    if whole or not column.negative:
        cells.refuse(numbers < 0, "is negative", "Correct it, or leave it blank if it is unknown.")
    if whole:
        cells.refuse(numbers % 1 > 0, "is not a whole count", "Correct it, or set data.decimal.")
    return numbers


def _loose_numbers(
    part: Part, position: int | None, options: DataSection, habit: Habit
) -> tuple[np.ndarray, np.ndarray, str]:
    """A number for each distinct value, which of them rest on a guess, and the decimal mark."""
    if position is None:
        return np.array([np.nan]), np.array([False]), "point"
    numerals = part.numerals[position]
    known = _convention(numerals, part, options, next(iter(habit), None))
    convention = known or "comma"
    guessed = np.zeros(len(numerals.bare), bool) if known else numerals.marked.to_numpy()
    return numerals.values(convention), guessed, convention


def _first_filled(first: Parsed, second: Parsed, zero: bool) -> Parsed:
    """An error cell does not give way: it may hide a value, which the next column is not."""
    empty = pd.isna(first.values) & ~first.flags[_ERROR]
    if not zero:
        empty |= first.values == 0
    values = np.where(empty, second.values, first.values)
    unknown = pd.isna(values) & (first.unknown | second.unknown)
    flags = {why: rows | second.flags[why] & empty for why, rows in first.flags.items()}
    return Parsed(values, unknown, flags)


def _first_filled_text(first: Cells, second: Cells) -> Cells:
    empty = first.per_row((first.values == "") | is_no_label(first.values))
    codes = np.where(empty, second.codes + len(first.values), first.codes)
    values = pd.concat([first.values, second.values], ignore_index=True)
    return replace(first, values=values, codes=codes).rows(np.full(len(codes), True))


_MOSTLY = 0.8
_STRAY_SHARE = 0.02
_FEW_NUMBERS = 20
_FEW_WORDS = 5
_PADDED_CODES = 0.05
_SERIAL_DIGITS = 7
_SERIAL_HEADER = re.compile(
    r"(?<![a-z])(id|no|nr|number|code|ref|imo|mmsi|account|tel|fax|mobile)\b|phone", re.IGNORECASE
)


def infer(files: Sequence[Cells]) -> Kind:
    """Numbers, times or categories, whichever loses least."""
    texts = pd.concat([cells.values for cells in files], ignore_index=True)
    uses = np.concatenate([cells.uses for cells in files])
    filled = ~np.concatenate([cells.missing for cells in files])
    texts, uses = texts[filled], uses[filled]
    numeric = looks_numeric(texts).to_numpy()
    if texts.empty:
        return "number"
    if looks_like_dates(texts):
        return "time"
    if not numeric.any() or _are_codes(
        texts[numeric], uses[numeric], files[0].header, numeric.all()
    ):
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
