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

_PROSE_LENGTH = 40
_LONGEST_HELD = 4000  # characters, so that one runaway name cannot swell the page
_FIGURES = 7  # of a computed number in a download; all 17 would double the size of a row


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
        return fmt.MISSING if pd.isna(value) is True else str((self.format or as_text)(value))


class FieldValues:
    """One field over the rows of a table. It is `measured` if it holds quantities."""

    def __init__(self, field: Field, rows: pd.DataFrame, name: str) -> None:
        self.field, self.name = field, name
        self._columns = [_typed(rows[each]) for each in (name, *(field.span or ()))]
        dtype = self._columns[0].dtype
        self.measured = dtype.kind in "iuf"
        self.dated = dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)

    @cached_property
    def texts(self) -> list[str]:
        values, write = self._columns[0], self.field.write
        if self.field.span:
            ranges = zip(*self._columns, strict=True)
            return [fmt.interval(value, low, high, write) for value, low, high in ranges]
        if values.dtype == object:
            return [write(value) for value in values]
        codes, distinct = pd.factorize(values)
        return np.array([*map(write, distinct), fmt.MISSING], object)[codes].tolist()

    @cached_property
    def kind(self) -> str:
        """How the column is aligned and wrapped."""
        if self.measured or self.dated:
            return "number"
        return "prose" if max(map(len, self.texts), default=0) > _PROSE_LENGTH else "word"

    @property
    def narrowest(self) -> int:
        """The width in characters that the column needs when it wraps between words."""
        words = " ".join({self.field.label, *self.texts}).split(" ")
        return 18 if self.kind == "prose" else max(map(len, words))

    @property
    def affixes(self) -> tuple[str, str, int]:
        """What the format writes before and after a number, and its factor: 100 for a percent."""
        written = re.fullmatch(r"(\D*)(2|200)(?:\.0+)?(\D*)", self.field.write(2))
        return (written[1], written[3], int(written[2]) // 2) if written else ("", "", 1)

    @property
    def plain(self) -> dict[str, pd.Series]:
        """By header: numbers and dates as they are, with the ends of any range; others as text."""
        if self.kind != "number":
            return {self.field.label: pd.Series(self.texts, dtype=object)[self._columns[0].notna()]}
        headers = (self.field.label + end for end in ("", ", low", ", high"))
        return dict(zip(headers, self._columns, strict=False))

    @property
    def cells(self) -> list[tuple[str, ...]]:
        """For each row its text, and then any numbers or dates as a CSV file has them."""
        texts = [t if len(t) <= _LONGEST_HELD else f"{t[:_LONGEST_HELD]}…" for t in self.texts]
        exact = []
        for column in self._columns if self.kind == "number" else ():
            if column.dtype.kind == "f" and self.field.format is not fmt.as_given:
                column = pd.Series(significant(column.to_numpy(float), _FIGURES, decimals=2))
            exact.append(
                [text.removesuffix(".0") for text in column.astype("str").fillna("").tolist()]
            )
        return list(zip(texts, *exact, strict=True))


def significant(values: np.ndarray, figures: int, decimals: int = 0) -> np.ndarray:
    """The values to so many significant figures, but to no fewer decimal places than `decimals`.

    >>> significant(np.array([0.012345, 12345.6, 0]), 3).tolist()
    [0.0123, 12346.0, 0.0]
    """
    with np.errstate(all="ignore"):
        scale = 10 ** np.clip(figures - 1 - np.floor(np.log10(np.abs(values))), decimals, 300)
        return np.round(values * scale) / scale


def as_times(column: pd.Series) -> pd.Series:
    """Periods become their first moments."""
    return column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column


def _typed(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return column.reset_index(drop=True).infer_objects()


def as_text(value: Any) -> str:
    """The format of a value that was given none."""
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    if isinstance(value, Real):
        return fmt.count(value) if float(value).is_integer() else fmt.rounded(value)
    if isinstance(value, pd.Period) and value.freqstr == "M":
        return fmt.month(value)
    return fmt.day(value) if isinstance(value, pd.Timestamp) else str(value)
