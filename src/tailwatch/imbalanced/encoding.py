"""Any frame as the nameless matrix that a tree learner wants."""

from typing import Any

import numpy as np
import pandas as pd

from tailwatch.imbalanced.inputs import (
    Features,
    as_frame,
    categories,
    columns_by_name,
    is_quantity,
    quantities,
)

# The rank of a smaller category would mostly repeat its own rows' targets, as an id's does.
MIN_CATEGORY_ROWS = 5


class TreeEncoder:
    """Numbers keep their order, and each category becomes its rank by mean training target.

    Columns are matched by name, so their order is free and their names may hold anything. A
    category that training seldom or never saw counts as missing.
    """

    def __init__(self, features: Features, target: np.ndarray) -> None:
        columns = columns_by_name(as_frame(features))
        self.levels = {n: None if _is_ordered(c) else _ranked_levels(c, target) for n, c in columns}
        self._origins = {
            n: _nearest_zero(_numbers(c)) for n, c in columns if self.levels[n] is None
        }

    def __call__(self, features: Features) -> np.ndarray:
        frame = as_frame(features)
        matrix = np.empty((len(frame), len(self.levels)), dtype=np.float32)
        for position, (name, rank_of) in enumerate(self.levels.items()):
            if rank_of is None:
                matrix[:, position] = _numbers(frame[name]) - self._origins[name]
            else:
                codes, levels = categories(frame[name])
                ranks = [rank_of.get(level, np.nan) for level in levels]
                matrix[:, position] = np.append(ranks, np.nan)[codes]
        return matrix


def _is_ordered(column: pd.Series) -> bool:
    return is_quantity(column) or column.dtype.kind in "Mm"


def _numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    return quantities(column.dt.total_seconds() if column.dtype.kind == "m" else column)


def _nearest_zero(numbers: np.ndarray) -> float:
    """Measured from here, numbers far from zero keep their detail in single precision."""
    known = numbers[~np.isnan(numbers)]
    return float(np.clip(0, known.min(), known.max())) if known.size else 0.0


def _ranked_levels(column: pd.Series, target: np.ndarray) -> dict[Any, int]:
    codes, levels = categories(column)
    known = codes >= 0
    counts = np.bincount(codes[known], minlength=len(levels))
    order = np.argsort(np.bincount(codes[known], target[known]) / counts, kind="stable")
    ranked = order[counts[order] >= MIN_CATEGORY_ROWS]
    return {level: rank for rank, level in enumerate(levels.take(ranked))}
