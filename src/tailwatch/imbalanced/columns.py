"""A frame of any column types as numbers and category codes, and back with its types intact."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.errors import InputError
from tailwatch.imbalanced.inputs import categories, columns_by_name, is_quantity, quantities


class Columns:
    """`numbers` holds the frame's quantities and `codes` its other columns, each by name.

    `flags` marks the codes of two-valued columns, which may be one category's dummies.
    """

    def __init__(self, frame: pd.DataFrame, categorical: Collection[Hashable]) -> None:
        if unknown := [name for name in categorical if name not in frame.columns]:
            raise InputError(f"categorical_features names '{unknown[0]}', which is not a column.")
        self._header = frame.columns
        self._quantities: dict[Hashable, pd.Series] = {}
        self._categories: dict[Hashable, pd.Series] = {}
        numbers, flags = [], []
        for name, column in columns_by_name(frame):
            values = quantities(column) if is_quantity(column) else None
            is_flag = column.dtype.kind == "b" or (values is not None and _has_two_values(values))
            if values is None or is_flag or name in categorical:
                self._categories[name] = column
                flags.append(is_flag)
            else:
                self._quantities[name] = column
                numbers.append(values)

        self.numbers = np.array(numbers).reshape(len(numbers), len(frame)).T
        self.flags = np.array(flags, dtype=bool)
        self.codes = np.empty((len(frame), len(self._categories)), dtype=np.intp, order="F")
        self._levels = []
        for position, column in enumerate(self._categories.values()):
            self.codes[:, position], levels = categories(column)
            self._levels.append(levels)

    def rebuilt(self, kept: np.ndarray, numbers: np.ndarray, codes: np.ndarray) -> pd.DataFrame:
        """The `kept` rows exactly as they were, followed by new ones."""
        columns = {
            name: extended(column, kept, new)
            for (name, column), new in zip(self._quantities.items(), numbers.T, strict=True)
        }
        all_codes = np.concatenate([self.codes[kept], codes])
        for position, (name, column) in enumerate(self._categories.items()):
            values = self._levels[position].take(all_codes[:, position], allow_fill=True)
            columns[name] = pd.Series(values, dtype=column.dtype, copy=False)
        frame = pd.DataFrame({name: columns[name] for name in self._header}, copy=False)
        return frame.set_axis(self._header, axis="columns")


def _has_two_values(numbers: np.ndarray) -> bool:
    if len({value for value in numbers[:8].tolist() if value == value}) > 2:
        return False
    return len(pd.unique(numbers[~np.isnan(numbers)])) == 2


def extended(column: pd.Series, kept: np.ndarray, new: np.ndarray) -> Any:
    """The column's `kept` values followed by `new` ones of the same type."""
    if column.dtype == object:
        typed = extended(pd.Series(pd.array(pd.to_numeric(column).tolist())), kept[:0], new)
        return np.concatenate([column.to_numpy()[kept], typed.to_numpy(object, na_value=np.nan)])
    new = np.rint(new) if column.dtype.kind in "iub" else new
    if isinstance(column.dtype, np.dtype):
        return np.concatenate([column.to_numpy()[kept], new.astype(column.dtype)])
    parts = [column.iloc[kept], pd.Series(new).astype(column.dtype)]
    return pd.concat(parts, ignore_index=True).array
