"""A table's columns: as text for the page, and as plain values for a spreadsheet."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.evaluation.intervals import Estimate
from tailwatch.tables.write import csv_lines

_PROSE_LENGTH = 40
_LONGEST_HELD = 4000  # characters, so that one runaway name cannot swell the page
_FIGURES = 7  # of a computed number in a download; all 17 would double the size of a row
_LEADING_NUMBER = re.compile(r"[<>+]?(−?[\d,]*\.?\d+)(?=$|[%× ])")


@dataclass(frozen=True)
class Field:
    """A table column: its plain label, and how to write its values.

    `span` names the two columns that hold the value's range. A `detail` is shown only when its
    row is opened. `meaning` explains the label, in a key under the table's caption.
    """

    label: str
    format: Callable[[Any], str] | None = None
    span: tuple[str, str] | None = None
    detail: bool = False
    meaning: str = ""

    def write(self, value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return fmt.MISSING
        return str((self.format or _default_format)(value))


class FieldValues:
    """One field over the rows of a table."""

    def __init__(self, field: Field, rows: pd.DataFrame, name: str) -> None:
        self.field, self.name = field, name
        self._values, *self._ends = (_typed(rows[each]) for each in (name, *(field.span or ())))
        self._estimates = self._values.dtype == object and any(
            isinstance(value, Estimate) for value in self._values
        )

    @property
    def measured(self) -> bool:
        """Whether these are quantities, which names, codes and dates are not."""
        return self._estimates or self._values.dtype.kind in "iuf"

    @property
    def dated(self) -> bool:
        return self._values.dtype.kind == "M" or isinstance(self._values.dtype, pd.PeriodDtype)

    @property
    def in_percent(self) -> bool:
        return any("%" in self.field.write(value) for value in self._values.dropna().head(20))

    @cached_property
    def texts(self) -> list[str]:
        write = self.field.write
        if self._ends:
            ranges = zip(self._values, *self._ends, strict=True)
            return [fmt.interval(value, low, high, write) for value, low, high in ranges]
        if self._values.dtype == object:
            return [write(value) for value in self._values]
        codes, distinct = pd.factorize(self._values)
        written = [*map(write, distinct), fmt.MISSING]
        return [written[code] for code in codes]

    @cached_property
    def kind(self) -> str:
        """How the column is aligned, wrapped and sorted."""
        filled = set(self.texts) - {"", fmt.MISSING}
        if self.measured or self.dated:
            return "number"
        if any(len(text) > _PROSE_LENGTH for text in filled):
            return "prose"
        return "number" if all(map(_LEADING_NUMBER.match, filled)) else "word"

    @property
    def narrowest(self) -> int:
        """The width in characters that the column needs when it wraps between words."""
        words = " ".join({self.field.label, *self.texts}).split(" ")
        return 18 if self.kind == "prose" else max(map(len, words))

    @property
    def affixes(self) -> tuple[str, ...]:
        """What the format writes before and after a number, such as its unit."""
        written = re.fullmatch(r"(\D*)2(?:\.0+)?(\D*)", self.field.write(2))
        return written.groups() if written else ("", "")

    @property
    def cells(self) -> list[tuple[str, ...]]:
        """For each row its text, and then any numbers or dates as a CSV file has them."""
        texts = [t if len(t) <= _LONGEST_HELD else f"{t[:_LONGEST_HELD]}…" for t in self.texts]
        values = []
        for column in self.plain() if self.measured or self.dated else ():
            if column.dtype.kind == "f" and self.field.format is not fmt.as_given:
                column = pd.Series(significant(column.to_numpy(float), _FIGURES, decimals=2))
            values.append([cell.strip('"') for cell in csv_lines(column.to_frame())[1:]])
        return list(zip(texts, *values, strict=True))

    def plain(self) -> list[pd.Series]:
        """Numbers and dates as they are, with a column for each end of a range; others as text."""
        if self._estimates:
            parts = ("value", "low", "high")
            columns = [
                pd.Series([getattr(each, part, None) for each in self._values], dtype=float)
                for part in parts
            ]
            columns[0] = columns[0].fillna(pd.to_numeric(self._values, errors="coerce"))
        elif self.measured or self.dated:
            columns = [self._values, *self._ends]
        else:
            columns = [pd.Series(self.texts, dtype="str").mask(self._values.isna())]
        labels = (self.field.label + end for end in ("", ", low", ", high"))
        return [column.rename(label) for column, label in zip(columns, labels, strict=False)]


def significant(values: np.ndarray, figures: int, decimals: int = 0) -> np.ndarray:
    """The values to so many significant figures, but to no fewer decimal places than `decimals`.

    >>> significant(np.array([0.012345, 12345.6, 0]), 3).tolist()
    [0.0123, 12346.0, 0.0]
    """
    with np.errstate(all="ignore"):
        scale = 10 ** np.clip(figures - 1 - np.floor(np.log10(np.abs(values))), decimals, 300)
        return np.round(values * scale) / scale


def _typed(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return column.reset_index(drop=True).infer_objects()


def _default_format(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    if isinstance(value, Real):
        return fmt.count(value) if float(value).is_integer() else fmt.rounded(value)
    if isinstance(value, Estimate):
        return fmt.interval(value.value, value.low, value.high)
    if isinstance(value, pd.Period) and value.freqstr == "M":
        return fmt.month(value)
    return fmt.day(value) if isinstance(value, pd.Timestamp) else str(value)
