"""Any frame as the nameless matrix that a tree learner wants."""

import numpy as np
import pandas as pd

from tailwatch.errors import InputError
from tailwatch.imbalanced.inputs import Features, as_frame, columns_by_name, is_quantity

# The rank of a smaller category would mostly repeat its own rows' targets, as an id's does.
MIN_CATEGORY_ROWS = 5


class TreeEncoder:
    """Numbers stay as they are, and each category becomes its rank by mean training target.

    Columns are matched by name, so their order is free and their names may hold anything. A
    category that training seldom or never saw counts as missing.
    """

    def __init__(self, features: Features, target: np.ndarray) -> None:
        self.levels = {
            name: None if _is_ordered(column) else _ranked_levels(column, target)
            for name, column in columns_by_name(as_frame(features))
        }

    def __call__(self, features: Features) -> np.ndarray:
        frame = as_frame(features)
        if absent := [name for name in self.levels if name not in frame.columns]:
            raise InputError(f"The model was fitted with a column '{absent[0]}', which is absent.")
        matrix = np.empty((len(frame), len(self.levels)), dtype=np.float32)
        for position, (name, levels) in enumerate(self.levels.items()):
            column = frame[name]
            matrix[:, position] = _numbers(column) if levels is None else _ranks(column, levels)
        return matrix


def _is_ordered(column: pd.Series) -> bool:
    return is_quantity(column) or column.dtype.kind == "M"


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0, tz=column.dt.tz)) / pd.Timedelta(days=1)
    return column.to_numpy(dtype=float, na_value=np.nan)


def _ranked_levels(column: pd.Series, target: np.ndarray) -> pd.Index:
    codes, levels = column.array.factorize()
    known = codes >= 0
    counts = np.bincount(codes[known], minlength=len(levels))
    order = np.argsort(np.bincount(codes[known], target[known]) / counts, kind="stable")
    ranked = order[counts[order] >= MIN_CATEGORY_ROWS]
    return pd.Index(np.asarray(levels, dtype=object)[ranked], dtype=object)


def _ranks(column: pd.Series, levels: pd.Index) -> np.ndarray:
    codes, present = column.array.factorize()
    ranks = np.append(levels.get_indexer(np.asarray(present, dtype=object)), -1)[codes]
    return np.where(ranks < 0, np.nan, ranks)
