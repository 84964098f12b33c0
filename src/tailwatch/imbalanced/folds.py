"""Folds that test on later rows only."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tailwatch.errors import InputError


@dataclass(frozen=True)
class ForwardFolds:
    """The latest `tested` share of the rows in `n_splits` blocks, each learnt from all before it.

    `groups` holds each row's time, in any row order. Rows with the same time stay together, so few
    different times give fewer folds.

    >>> times = [5, 1, 2, 3, 3, 4]
    >>> [test.tolist() for _, test in ForwardFolds(2).split(times, groups=times)]
    [[3, 4], [0, 5]]
    """

    n_splits: int = 4
    tested: float = 0.6

    def split(
        self, X: Any, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of each fold's training and test rows."""
        times, ranks = np.unique([] if groups is None else groups, return_inverse=True)
        if len(times) < 2:
            raise InputError("Forward folds need each row's time in groups, and two or more times.")
        shares = np.linspace(1 - self.tested, 1, self.n_splits, endpoint=False)
        starts = np.sort(ranks)[(shares * len(ranks)).astype(int)]
        # Two times to learn from leave room for an inner fold.
        starts = np.unique(starts.clip(min(2, len(times) - 1)))
        for start, end in zip(starts, [*starts[1:], len(times)], strict=True):
            yield np.flatnonzero(ranks < start), np.flatnonzero((ranks >= start) & (ranks < end))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: ArrayLike | None = None) -> int:
        return self.n_splits if groups is None else len(list(self.split(X, y, groups)))
