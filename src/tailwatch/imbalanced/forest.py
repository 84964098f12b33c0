"""Quantile regression forests (Meinshausen, "Quantile Regression Forests", JMLR 7, 2006).

A row's target is distributed like the targets of the training rows that share its leaves.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse


def find_leaves(trees: Iterable[Any], matrix: np.ndarray) -> np.ndarray:
    """Rows by fitted scikit-learn trees: each row's leaf, numbered through the whole forest."""
    single, grown = matrix.astype(np.float32, copy=False), [tree.tree_ for tree in trees]
    starts = np.cumsum([0, *(tree.node_count for tree in grown[:-1])], dtype=np.int32)
    return np.column_stack([tree.apply(single).astype(np.int32) for tree in grown]) + starts


def leaf_means(leaves: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each leaf, the weighted mean of each column of its training rows' `values`."""
    members = _indicator(leaves, leaves.max() + 1).T.multiply(weights).tocsr()
    totals = members.sum(axis=1)[:, None]
    return members @ values / np.where(totals > 0, totals, 1)


def forest_mean(leaves: np.ndarray, by_leaf: np.ndarray) -> np.ndarray:
    """For each row, the mean over the trees of its leaf's entry in `by_leaf`.

    >>> leaves = np.array([[0, 2], [0, 3], [1, 3]])
    >>> forest_mean(leaves, leaf_means(leaves, np.array([[0], [4], [8]]), np.ones(3))).tolist()
    [[1.0], [4.0], [7.0]]
    """
    return _indicator(leaves, len(by_leaf)) @ by_leaf / leaves.shape[1]


def _indicator(leaves: np.ndarray, count: int) -> sparse.csr_array:
    starts = np.arange(0, leaves.size + 1, leaves.shape[1])
    return sparse.csr_array((np.ones(leaves.size), leaves.ravel(), starts), (len(leaves), count))


class LeafMembers:
    """The training rows in each leaf, sorted by `keys`. `leaves` and `keys` are rows by trees.

    Both methods add an axis of `count` training rows, and start again at the end of a leaf.

    >>> members = LeafMembers(np.array([[0], [1], [0], [0]]), np.array([[3], [0], [1], [2]]))
    >>> members.first(np.array([0, 1]), 2).tolist()
    [[2, 3], [1, 1]]
    >>> members.after(np.array([3]), np.array([0]), 3).tolist()
    [[0, 2, 0]]
    """

    def __init__(self, leaves: np.ndarray, keys: np.ndarray) -> None:
        self._sorted = np.lexsort((keys.T, leaves.T)).astype(np.int32)
        self._starts = np.r_[0, np.bincount(leaves.ravel()).cumsum()].astype(np.int32)

    def first(self, leaves: np.ndarray, count: int) -> np.ndarray:
        """The first rows in each of these leaves."""
        start, end = self._starts[leaves, None], self._starts[leaves + 1, None]
        return self._sorted.ravel()[start + np.arange(count) % (end - start)]

    def after(self, rows: np.ndarray, trees: np.ndarray, count: int) -> np.ndarray:
        """The other rows that follow each training row in its leaf of the tree given for it."""
        place = trees * self._sorted.shape[1] + np.argsort(self._sorted)[trees, rows]
        leaves = np.searchsorted(self._starts, place, "right") - 1
        start, end = self._starts[leaves, None], self._starts[leaves + 1, None]
        steps = 1 + np.arange(count) % np.maximum(end - start - 1, 1)
        return self._sorted.ravel()[start + (place[:, None] - start + steps) % (end - start)]
