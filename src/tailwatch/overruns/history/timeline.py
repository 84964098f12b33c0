"""Arithmetic along each project's reports, on flat arrays.

Every result for a row is computed from that project's rows up to it and from nothing else, to the
last bit: no running float total crosses from one project into the next.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Columns = dict[str, np.ndarray]


_MEAN_MONTH = 2_629_746  # seconds; no month begins more than a few days from its mean place


def month_numbers(dates: pd.Series) -> np.ndarray:
    """Months since January 1970 for dates on the first of a month, NaN where there is none."""
    seconds = dates.to_numpy("datetime64[s]")
    months = seconds.view(np.int64).astype(np.float32)
    np.rint(np.divide(months, _MEAN_MONTH, out=months), out=months)
    months[np.isnat(seconds)] = np.nan
    return months


def month_number(month: str | pd.Timestamp) -> int:
    """One month as its number.

    >>> month_number("1971-03")
    14
    """
    return int(pd.Period(month, "M").ordinal)


def month_dates(numbers: ArrayLike) -> np.ndarray:
    """The first day of each numbered month, NaT for NaN."""
    return np.asarray(numbers, dtype=float).astype("datetime64[M]").astype("datetime64[s]")


def ratio(top: ArrayLike, bottom: np.ndarray) -> np.ndarray:
    """The quotient, NaN unless the divisor is positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _floats(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else values.astype(float)


class Timeline:
    """Rows sorted by group, then by month; a group is usually a project."""

    def __init__(self, group: np.ndarray, month: np.ndarray) -> None:
        self.group = group
        self.month = month
        self.rows = np.arange(len(group), dtype=np.int32)
        self.starts = np.flatnonzero(np.r_[True, group[1:] != group[:-1]])
        self.lengths = np.diff(self.starts, append=len(group))
        self.first_row = np.repeat(self.starts.astype(np.int32), self.lengths)

    @classmethod
    def of(cls, panel: pd.DataFrame) -> "Timeline":
        return cls(panel["project_id"].cat.codes.to_numpy(), month_numbers(panel["month"]))

    @cached_property
    def report_number(self) -> np.ndarray:
        """1 for a project's first report."""
        return self.rows - self.first_row + 1

    @cached_property
    def gap(self) -> np.ndarray:
        """Months since the previous report."""
        return self.change(self.month)

    def previous(self, values: np.ndarray) -> np.ndarray:
        shifted = np.roll(_floats(values), 1)
        shifted[self.starts] = np.nan
        return shifted

    def following(self, values: np.ndarray) -> np.ndarray:
        """The next report's value. It looks ahead: for outcomes and flags, never features."""
        shifted = np.roll(_floats(values), -1)
        shifted[self.starts - 1] = np.nan
        return shifted

    def change(self, values: np.ndarray) -> np.ndarray:
        values = _floats(values)
        steps = np.empty_like(values)
        np.subtract(values[1:], values[:-1], out=steps[1:])
        steps[self.starts] = np.nan
        return steps

    def latest(self, values: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        """The value at the latest row so far where `where` holds; by default, where it is given."""
        where = ~np.isnan(values) if where is None else where
        source = np.maximum.accumulate(np.where(where, self.rows, -1))
        return np.where(source >= self.first_row, values.take(source), np.nan)

    def earliest(self, values: np.ndarray) -> np.ndarray:
        """The first value given so far."""
        given = ~np.isnan(values)
        return self.latest(values, given & (self.total(given) == 1))

    def total(self, whole_numbers: np.ndarray) -> np.ndarray:
        """The running sum of whole numbers, which floats add exactly. NaN counts as 0."""
        values = np.where(np.isnan(whole_numbers), 0.0, whole_numbers)
        running = np.cumsum(values, dtype=float)
        return running - np.repeat(running[self.starts] - values[self.starts], self.lengths)

    def mean_of_three(self, values: np.ndarray) -> np.ndarray:
        """The mean of the values given in this report and the two before it."""
        given = ~np.isnan(values)
        filled = np.where(given, values, 0)
        total, count = filled.copy(), given.astype(np.int8)
        for lag in (1, 2):
            own = self.report_number[lag:] > lag
            total[lag:] += filled[:-lag] * own
            count[lag:] += given[:-lag] & own
        with np.errstate(invalid="ignore"):
            return np.divide(total, count, out=total)

    def smoothed(self, values: np.ndarray, alpha: float) -> np.ndarray:
        """The exponentially weighted mean, which starts at the first value and skips blanks."""
        result = values.copy()
        for rows in self._steps:
            before, now = result[rows - 1], values[rows]
            blend = alpha * now + (1 - alpha) * before
            result[rows] = np.where(np.isnan(blend), np.fmax(before, now), blend)
        return result

    def fading_total(self, values: np.ndarray, half_life: float) -> np.ndarray:
        """The running sum, in which a value counts half after `half_life` months."""
        result = np.where(np.isnan(values), 0.0, values)
        kept = np.exp2(-self.gap / half_life)
        for rows in self._steps:
            result[rows] += kept[rows] * result[rows - 1]
        return result

    def months_ago(self, months: int) -> np.ndarray:
        """The latest row at least that many months older, or else the project's first row."""
        return np.maximum(np.searchsorted(self.key, self.key - months, "right") - 1, self.first_row)

    @cached_property
    def key(self) -> np.ndarray:
        """Rises along the rows, by the months between reports and by far more between groups."""
        return (self.group.astype(np.int64) << 20) + self.month.astype(np.int64)

    @cached_property
    def _steps(self) -> list[np.ndarray]:
        """Every group's second row, then every group's third, and so on."""
        steps, rows, left = [], self.starts, self.lengths
        while (more := left > 1).any():
            rows, left = rows[more] + 1, left[more] - 1
            steps.append(rows)
        return steps
