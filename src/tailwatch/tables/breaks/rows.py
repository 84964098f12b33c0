"""A table's rows as integer arrays, and the words for them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.tables.table import Table


def codes(labels: pd.Series) -> np.ndarray:
    """Labels as whole numbers from 0; a blank is one more label."""
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return labels.cat.codes.to_numpy(np.int64) + 1
    return pd.factorize(labels, use_na_sentinel=False)[0]


def days(dates: pd.Series) -> np.ndarray:
    """Days since 1970."""
    return dates.to_numpy("M8[D]").astype(np.int64)


def magnitudes(values: pd.Series) -> np.ndarray:
    """Base-10 logarithms; NaN where the value is not positive."""
    return np.asarray(np.log10(values.where(values > 0).to_numpy(float)))


def files(table: Table) -> np.ndarray:
    """Each row's position in `table.sources`."""
    return table.file_of(table.frame.index)


def slices(keys: np.ndarray) -> Iterator[np.ndarray]:
    """The positions of each key's rows, in the order of the keys."""
    # NumPy sorts small integers by radix, several times faster.
    offsets = keys - (keys.min() if len(keys) else 0)
    order = np.argsort(offsets.astype(np.min_scalar_type(offsets.max(initial=0))), kind="stable")
    starts = np.flatnonzero(np.diff(keys[order])) + 1
    return (order[a:b] for a, b in pairwise([0, *starts, len(keys)]) if b > a)


def histories(table: Table, usable: np.ndarray, unit: str, time: str) -> tuple[np.ndarray, ...]:
    """The positions of the usable rows by unit, then time, and which of them opens its unit."""
    rows = np.flatnonzero(usable)
    units, dates = codes(table.frame[unit])[rows], days(table.frame[time])[rows]
    order = np.argsort(units * 2**20 + dates, kind="stable")
    return rows[order], np.diff(units[order], prepend=-1) != 0


def marked(table: Table, positions: np.ndarray) -> np.ndarray:
    mask = np.zeros(len(table.frame), bool)
    mask[positions] = True
    return mask


def day(number: int) -> str:
    return fmt.day(np.datetime64(int(number), "D"))


def month(number: int) -> str:
    return fmt.month(pd.Timestamp(np.datetime64(int(number), "D")))


def words(column: str) -> str:
    return column.replace("_", " ")
