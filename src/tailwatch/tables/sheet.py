"""A file's table as text cells, whatever its format, and the ways a cell can hold no value."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CellError

from tailwatch.common import fmt
from tailwatch.errors import InputError

_END_OF_FILE = "\x1a\0"  # as DOS and fixed-size records mark it
_EXACT_INTEGERS = 2**53
# Stands for a workbook cell whose formula was saved without its result.
NO_RESULT = "#NO RESULT!"

_BLANK = ["", "-", "--", "---", "–", "—", "."]
# What programs write for an empty cell, and people for one that they cannot fill.
_NULL = ["na", "nan", "nat", "null", "none", "<na>", "\\n", "(null)", "(blank)"]
_NOT_AVAILABLE = ["#n/a", "#n/d", "#nv", "#n/b", "#н/д"]
_UNKNOWN = [
    *_NOT_AVAILABLE,
    *("?", "??", "..", "...", "n.a.", "n.a", "n/a", "n/d", "n.d.", "n/k", "tba", "tbc", "tbd"),
    *("unk", "unknown", "not known", "not available", "not applicable", "not reported"),
    *("not recorded", "no data", "missing"),
]
# #REF!, #DIV/0! and #NAME? in any language, LibreOffice's Err:502, and a column too narrow.
_ERROR = r"#[^a-z0-9]{2,20}0?[!?]|Err:[0-9]{3}|#{4,}"


def is_missing(texts: pd.Series) -> pd.Series:
    """Cells with no value, where a number or a date should be."""
    return texts.str.lower().isin([*_BLANK, *_NULL, *_UNKNOWN]) | is_error(texts)


def is_error(texts: pd.Series) -> pd.Series:
    """Cells that failed to compute, and so hide whatever value they should have."""
    likely = texts.str.startswith(("#", "Err:"))
    return texts.str.fullmatch(_ERROR) if likely.any() else likely


def is_no_label(texts: pd.Series) -> pd.Series:
    """Cells with no value even where NA could be a name."""
    return is_error(texts) | texts.str.lower().isin(_NOT_AVAILABLE)


def is_unknown(texts: pd.Series) -> pd.Series:
    """Of a column's distinct texts, those that say more than a blank does.

    NA or NULL is just how the blanks were written, in a column with no other way to say nothing.
    """
    lower = texts.str.lower()
    says_nothing = lower.isin(_BLANK).any() or lower.str.fullmatch("0(?:[.,]0*)?").any()
    return lower.isin(_UNKNOWN + _NULL if says_nothing else _UNKNOWN) | is_error(texts)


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
    merged_numbers: tuple[tuple[str, int], ...] = ()

    @property
    def name(self) -> str:
        return f"{self.file} [{self.sheet}]" if self.shares_file else self.file


@dataclass(frozen=True)
class Cells:
    """One column: its distinct texts, and which of them each row holds.

    Logs repeat themselves, so parsing each distinct text once is what makes reading fast.
    """

    file: str
    header: str
    values: pd.Series
    codes: np.ndarray
    lines: np.ndarray
    native_numbers: bool = False

    def rows(self, kept: np.ndarray) -> Self:
        """Only these rows, and only the texts that they hold."""
        codes = self.codes[kept]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        values = self.values[used].reset_index(drop=True)
        renumbered = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return replace(self, values=values, codes=renumbered, lines=self.lines[kept])

    def filled_with(self, header: str, text: str) -> Self:
        """A column of the same rows that holds one text throughout."""
        codes = np.zeros(len(self.lines), np.int32)
        return type(self)(self.file, header, pd.Series([text], dtype="str"), codes, self.lines)

    @cached_property
    def missing(self) -> pd.Series:
        """Which values stand for no number or date."""
        return is_missing(self.values)

    @cached_property
    def uses(self) -> np.ndarray:
        """How many rows hold each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    def per_row(self, per_value: pd.Series | np.ndarray) -> np.ndarray:
        return np.asarray(per_value)[self.codes]

    def first(self, chosen: pd.Series | np.ndarray) -> tuple[int, str]:
        """The row number and text of the first cell among the chosen values."""
        row = self.per_row(chosen).argmax()
        return int(self.lines[row]), self.values.iloc[self.codes[row]]

    def refuse(self, wrong: pd.Series | np.ndarray, problem: str, remedy: str) -> None:
        """Stop at the first row that holds one of the wrong values, if any does."""
        if wrong.any():
            line, text = self.first(wrong)
            where, others = place(self.file, line, self.header), self.per_row(wrong).sum() - 1
            raise InputError(f"{where}: '{text[:80]}' {problem}{more_rows(others)}. {remedy}")


class Stack:
    """One column of several files. `values` holds each file's distinct texts, end to end."""

    def __init__(self, files: Sequence[Cells]) -> None:
        self.files = files
        self.values = pd.concat([cells.values for cells in files], ignore_index=True)
        self.file = np.repeat(np.arange(len(files)), [len(cells.values) for cells in files])

    @property
    def missing(self) -> np.ndarray:
        return np.concatenate([cells.missing for cells in self.files])

    @property
    def uses(self) -> np.ndarray:
        return np.concatenate([cells.uses for cells in self.files])

    def split(self, per_value: pd.Series | np.ndarray) -> list[np.ndarray]:
        """Each file's share of something that is known for every value."""
        ends = np.cumsum([len(cells.values) for cells in self.files])
        return np.split(np.asarray(per_value), ends[:-1])

    def per_row(self, per_value: pd.Series | np.ndarray) -> np.ndarray:
        rows = list(map(Cells.per_row, self.files, self.split(per_value)))
        return rows[0] if len(rows) == 1 else np.concatenate(rows)

    def rows_with(self, chosen: pd.Series | np.ndarray) -> np.ndarray:
        """Which rows hold a chosen value; a single False if none does."""
        return self.per_row(chosen) if chosen.any() else np.array(False)

    def refuse(self, wrong: pd.Series | np.ndarray, problem: str, remedy: str) -> None:
        for cells, values in zip(self.files, self.split(wrong), strict=True):
            cells.refuse(values, problem, remedy)


@dataclass(frozen=True)
class Sheet:
    """The columns under a file's header row. Rows are numbered as a spreadsheet shows them."""

    origin: Origin
    header_line: int
    columns: list[Cells]

    @classmethod
    def of(
        cls,
        origin: Origin,
        header_line: int,
        header: list[str],
        text: Sequence[pa.ChunkedArray],
        native: Sequence[bool] | None = None,
    ) -> Self:
        lines = np.arange(len(text[0]), dtype=np.int32) + (header_line + 1)

        def cells(name: str, column: pa.ChunkedArray, native: bool) -> Cells:
            coded = column.combine_chunks()
            trimmed = pc.utf8_trim_whitespace(pc.ascii_rtrim(coded.dictionary, _END_OF_FILE))
            values, codes = pd.Series(trimmed, dtype="str"), coded.indices.to_numpy()
            return Cells(origin.name, " ".join(name.split()), values, codes, lines, native)

        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            columns = pool.map(cells, header, text, native or repeat(False))
        return cls(origin, header_line, list(columns))

    @property
    def header(self) -> list[str]:
        return [cells.header for cells in self.columns]

    @property
    def lines(self) -> np.ndarray:
        return self.columns[0].lines


def place(file: str, line: int, header: str) -> str:
    """How every message points at a cell."""
    return f"{file}, row {line}, column '{header}'"


def more_rows(count: int) -> str:
    return f" (and {fmt.plural(count, 'more row')})" if count else ""


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case float() | np.floating():
            return str(int(value)) if value.is_integer() and -1e21 < value < 1e21 else str(value)
        case datetime():
            return value.isoformat(" ", "seconds")[:19].removesuffix(" 00:00:00")
        case pd.Period():
            return as_text(value.start_time)
        case CellError():
            return value.value
        case bytes():
            return value.decode(errors="backslashreplace")
    return str(value)


def encoded(column: pd.Series | pd.Index) -> tuple[pa.ChunkedArray, bool]:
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
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes.astype(np.int32), texts)]), native


def _texts(distinct: pd.Index) -> pa.Array:
    """`as_text` of each value, without a Python loop for the usual types."""
    if isinstance(distinct, pd.DatetimeIndex):
        seconds = pa.array(distinct.tz_localize(None).to_numpy().astype("M8[s]"))
        return pc.replace_substring(seconds.cast(pa.string()), " 00:00:00", "")
    if distinct.dtype.kind == "f":
        numbers = distinct.to_numpy()
        whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) <= _EXACT_INTEGERS)
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, digits, pa.array(numbers).cast(pa.string()))
    if distinct.dtype.kind in "iu":
        return pa.array(distinct.to_numpy()).cast(pa.string())
    return pa.array(map(as_text, distinct.tolist()), pa.string())
