"""A file's table as text cells, whatever its format, and the ways a cell can hold no value."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from tailwatch.common import fmt
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.headers import fold

NO_RESULT = "#NO RESULT!"  # stands for a workbook cell whose formula was saved without its result
_END_OF_FILE = "\x1a\0"  # as DOS and fixed-size records mark it

# #REF!, #DIV/0! and #NAME? in any language, LibreOffice's Err:502, and a column too narrow.
ERROR = r"#[^a-z0-9]{2,20}0?[!?]|Err:[0-9]{3}|#{4,}"
NO_LABEL = rf"{ERROR}|(?i:#n/[adb]|#nv|#н/д)"  # no value even where NA could be a name
_BLANK = r"-{0,3}|[–—.]"
_NULL = r"(?i:na[nt]?|null|none|<na>|\\n|\(null\)|\(blank\))"  # as programs write an empty cell
_UNKNOWN = (
    rf"{NO_LABEL}|\?\??|\.\.\.?|(?i:n\.a\.?|n\.d\.|n/[adk]|tb[acd]|unk|unknown|no data|missing"
    "|not (?:known|available|applicable|reported|recorded))"
)
MISSING = f"{_BLANK}|{_NULL}|{_UNKNOWN}"


def matches(texts: pd.Series, pattern: str) -> np.ndarray:
    """As `str.fullmatch`, which spends milliseconds on checking each pattern."""
    return np.asarray(pc.match_substring_regex(pa.array(texts), f"(?s)^(?:{pattern})$"), bool)


def edited(texts: pd.Series, chosen: np.ndarray, edit: Callable[[str], str]) -> pd.Series:
    """Run Python on just the texts that need it."""
    return texts.mask(chosen, texts[chosen].map(edit).astype("str")) if chosen.any() else texts


@dataclass(frozen=True)
class Cells:
    """One column: its distinct texts, which of them each row holds, and the rows' numbers.

    Logs repeat themselves, so parsing each distinct text once is what makes reading fast.
    """

    file: str
    header: str
    values: pd.Series
    codes: np.ndarray
    lines: np.ndarray
    native_numbers: bool = False
    stacked: Sequence["Cells"] = ()

    @property
    def files(self) -> Sequence["Cells"]:
        return self.stacked or [self]

    @cached_property
    def file_of(self) -> np.ndarray:
        """Each value's position in `files`."""
        return np.repeat(np.arange(len(self.files)), [len(one.values) for one in self.files])

    @cached_property
    def missing(self) -> np.ndarray:
        """Which values stand for no number or date."""
        return matches(self.values, MISSING)

    @property
    def unknown(self) -> np.ndarray:
        """Which values say more than a blank does. NA does, beside another way to say nothing."""
        if not (missing := self.missing).any():
            return missing
        beside = self.in_file_with(matches(self.values, f"{_BLANK}|0(?:[.,]0*)?"))
        return matches(self.values, _UNKNOWN) | (beside & matches(self.values, _NULL))

    @cached_property
    def uses(self) -> np.ndarray:
        """How many rows hold each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    def in_file_with(self, chosen: np.ndarray) -> np.ndarray:
        """Which values share their file with a chosen one."""
        return np.isin(self.file_of, self.file_of[chosen])

    def per_row(self, per_value: np.ndarray) -> np.ndarray:
        return per_value.take(self.codes)

    def rows_with(self, chosen: np.ndarray) -> np.ndarray:
        """Which rows hold a chosen value; a single False if none does."""
        return self.per_row(chosen) if chosen.any() else np.array(False)

    def rows(self, kept: np.ndarray | list[int]) -> Self:
        """Only these rows, and only the texts that they hold."""
        codes, used = pd.factorize(self.codes[kept], sort=True)
        values = self.values[used].reset_index(drop=True)
        return replace(self, values=values, codes=codes, lines=self.lines[kept])

    def example(self, chosen: np.ndarray) -> str:
        """The first cell among the chosen values, for a message."""
        row = self.per_row(chosen).argmax()
        return f"'{self.values[self.codes[row]]}' in row {self.lines[row]}"

    def refuse(self, wrong: np.ndarray, problem: str, remedy: str) -> None:
        """Stop at the first row that holds one of the wrong values, if any does."""
        if len(rows := np.flatnonzero(self.rows_with(wrong))):
            code = self.codes[rows[0]]
            own, text = self.files[self.file_of[code]], self.values[code][:80]
            where = place(own.file, self.lines[rows[0]], own.header)
            raise InputError(f"{where}: '{text}' {problem}{more_rows(len(rows) - 1)}. {remedy}")


def stack(files: Sequence[Cells]) -> Cells:
    """One column of several files, texts and rows end to end, under a header that one has."""
    if len(files) == 1:
        return files[0]
    starts = np.cumsum([0, *(len(one.values) for one in files[:-1])])
    values = pd.concat([one.values for one in files], ignore_index=True)
    codes = np.concatenate([one.codes + start for one, start in zip(files, starts, strict=True)])
    lines = np.concatenate([one.lines for one in files])
    return Cells(files[0].file, max(c.header for c in files), values, codes, lines, stacked=files)


@dataclass(frozen=True)
class Origin:
    """Where a table was found, and what was written above its header."""

    file: str
    sheet: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    title: tuple[str, ...] = ()
    unread_sheets: tuple[str, ...] = ()
    month: str | None = None
    shares_file: bool = False
    # For each header, the first row in which a merged cell repeats the number above it.
    merged_numbers: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.file} [{self.sheet}]" if self.shares_file else self.file


@dataclass(frozen=True)
class Sheet:
    """The columns under a file's header row. Rows are numbered as a spreadsheet shows them.

    `aside` gives, by row number, why each row that is no record has been taken out.
    `like_totals` are the numbers of the rows that look like totals and were left in.
    """

    origin: Origin
    header_line: int
    columns: list[Cells]
    aside: dict[int, str] = field(default_factory=dict)
    like_totals: Sequence[int] = ()

    @classmethod
    def of(cls, origin: Origin, header_line: int, header: list[str], data: Sequence) -> Self:
        """From a column of Arrow's dictionary type, or a pandas series, for each header."""
        lines = np.arange(len(data[0]), dtype=np.int32) + (header_line + 1)

        def cells(name: str, column: Any) -> Cells:
            is_text = isinstance(column, pa.ChunkedArray)
            coded, native = (column.combine_chunks(), False) if is_text else _encoded(column)
            trimmed = pc.utf8_trim_whitespace(pc.ascii_rtrim(coded.dictionary, _END_OF_FILE))
            values, codes = pd.Series(trimmed, dtype="str"), coded.indices.to_numpy()
            return Cells(origin.name, " ".join(name.split()), values, codes, lines, native)

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return cls(origin, header_line, list(pool.map(cells, header, data)))

    @property
    def header(self) -> list[str]:
        return [cells.header for cells in self.columns]

    @property
    def lines(self) -> np.ndarray:
        return self.columns[0].lines

    @property
    def at(self) -> str:
        """How messages point at the header."""
        return self.origin.name + (f", row {self.header_line}" if self.header_line else "")

    @property
    def listed(self) -> str:
        return f"The file has: {fmt.listing((text[:60] for text in self.header if text), most=40)}."

    @cached_property
    def folded(self) -> np.ndarray:
        """The headers without their case, spacing and punctuation."""
        return np.array(list(map(fold, self.header)), object)

    def find(self, name: str, key: str | None = None) -> list[Cells]:
        """The column with this header, or none. One that the parameter `key` names must be here."""
        found = np.flatnonzero(self.folded == fold(name)).tolist()
        found = [at for at in found if self.columns[at].header == name.strip()] or found
        if len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            remedy = "Rename or remove one."
            raise InputError(f"{self.at}: columns {places} are all headed '{name}'. {remedy}")
        if key and not found:
            hint = f"{did_you_mean(name, self.header)} {self.listed}"
            raise InputError(f"{self.at}: no column '{name}', which {key} names.{hint}")
        return [self.columns[at] for at in found]

    def filled_with(self, text: str = "", header: str = "") -> Cells:
        """A column that holds one text throughout. With no header, it stands for one not here."""
        codes = np.zeros(len(self.lines), np.int32)
        return Cells(self.origin.name, header, pd.Series([text], dtype="str"), codes, self.lines)


def place(file: str, line: int, header: str) -> str:
    """How every message points at a cell."""
    return f"{file}, row {line}, column '{header}'"


def more_rows(count: int) -> str:
    return f" (and {fmt.plural(count, 'more row')})" if count else ""


def as_text(value: Any) -> str:
    match value:
        case float() | np.floating() if value.is_integer() and -1e21 < value < 1e21:
            return str(int(value))
        case datetime():
            return value.isoformat(" ", "seconds")[:19].removesuffix(" 00:00:00")
        case pd.Period():
            return as_text(value.start_time)
        case CellError():
            return value.value
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def _encoded(column: pd.Series) -> tuple[pa.DictionaryArray, bool]:
    """The column as text, and whether it holds numbers, whose decimal mark is beyond doubt."""
    try:
        codes, distinct = column.factorize()
    except (TypeError, pa.ArrowNotImplementedError):  # lists, dicts and error cells
        hashable = column.map(lambda v: v if isinstance(v, float) else as_text(v), "ignore")
        codes, distinct = hashable.factorize()
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    texts = _texts(distinct)
    if (blank := codes < 0).any():
        codes, texts = np.where(blank, len(texts), codes), pa.concat_arrays([texts, pa.array([""])])
    native = distinct.dtype.kind == "f" or (
        distinct.dtype == object and any(isinstance(v, float | Decimal) and v % 1 for v in distinct)
    )
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), texts), native


def _texts(distinct: pd.Index) -> pa.Array:
    """`as_text` of each value, without a Python loop for the usual types."""
    if isinstance(distinct, pd.DatetimeIndex):
        seconds = pa.array(distinct.tz_localize(None).to_numpy().astype("M8[s]"))
        return pc.replace_substring(seconds.cast(pa.string()), " 00:00:00", "")
    if distinct.dtype.kind == "f":
        numbers = distinct.to_numpy()
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) <= 2**53)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, digits, pa.array(numbers).cast(pa.string()))
    if distinct.dtype.kind in "iu":
        return pa.array(distinct.to_numpy()).cast(pa.string())
    return pa.array(map(as_text, distinct.tolist()), pa.string())
