"""Which rows could give each other's target away, and so must share a fold."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tailwatch.balancing.params import Params

_COARSE = 0.02
_LARGEST_SHARE = 0.5


class Groups(NamedTuple):
    """A number for each row, and the date columns whose rows are, and cannot be, kept together."""

    numbers: np.ndarray
    dates: list[str]
    tangled: list[str]


def fewest_groups(params: Params) -> int:
    return 2 * max(params.search.folds, params.search.inner_folds)


def row_groups(frame: pd.DataFrame, params: Params) -> Groups:
    """Rows are tied by `group`, or else by being copies, and then by each date that they share.

    Numbers follow the order of the rows. Under `time`, folds are cut by time and no date is tied.
    """
    numbers = pd.factorize(frame[params.group] if params.group else twins(frame))[0]
    dates, tangled = [], []
    for name in [] if params.time else frame.select_dtypes("datetime"):
        tied = _tied(numbers, pd.factorize(frame[name].dt.normalize())[0])
        sizes = np.bincount(tied)
        if len(sizes) >= fewest_groups(params) and sizes.max() <= _LARGEST_SHARE * len(frame):
            numbers = tied
            dates.append(name)
        else:
            tangled.append(name)
    return Groups(numbers, dates, tangled)


def twins(frame: pd.DataFrame) -> pd.Series:
    """One label for identical rows, unless the table is so coarse that rows match by chance."""
    shares = (column.value_counts(normalize=True, dropna=False) for _, column in frame.items())
    chance_twins_per_row = len(frame) * math.prod((share**2).sum() for share in shares)
    return pd.util.hash_pandas_object(frame, index=chance_twins_per_row > _COARSE)


def _tied(groups: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The groups, merged wherever they have a day in common."""
    dated, nodes = days >= 0, groups.max() + days.max() + 2
    links = (groups[dated], groups.max() + 1 + days[dated])
    graph = coo_array((np.ones(dated.sum()), links), shape=(nodes, nodes))
    return pd.factorize(connected_components(graph, directed=False)[1][groups])[0]
