"""The tonnes that a call may move, read from the past calls most like it."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from tailwatch.cargo.calls import PORTS, labels, tonnes
from tailwatch.cargo.features import CallEncoder, deadweight

DRAWS = 500
LEAF_CALLS = 3
SPLIT_LEVELS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)
SIZE_IN_SPLITS = 0.5
HALF_WEIGHT_GAP = 0.1  # in log deadweight
SAME_CLASS_GAP = 0.05
FULL_LEVEL = 0.97
SAME_PORT_WEIGHT = 2
MOST_OVERLOADED = 0.05
_BATCH = 1000


class Draws(NamedTuple):
    """Equally likely outcomes, calls by draws, and the training row that each came from."""

    tonnes: np.ndarray
    analogue: np.ndarray


class AnalogueForest:
    """A quantile forest on the share of deadweight, with sister ships carrying the same tonnes."""

    def __init__(self, *, trees: int, seed: int) -> None:
        self.trees = trees
        self.seed = seed

    def fit(self, calls: pd.DataFrame, target: str) -> Self:
        """Learn from the calls that moved cargo; the others describe ports and stevedores."""
        moved = tonnes(calls, target).to_numpy()
        self.analogues_ = calls[moved > 0]
        self._size = deadweight(self.analogues_)
        share = moved[moved > 0] / self._size
        # A log whose cargo often exceeds the deadweight measures the two differently.
        self._most_share = 1 if np.mean(share > 1) <= MOST_OVERLOADED else np.inf
        self._share = np.minimum(share, self._most_share)
        self._full_share = np.quantile(self._share, FULL_LEVEL)
        self._encoder = CallEncoder(indicator_calls=4, seed=self.seed)
        features = self._encoder.fit_transform(calls, self._share[:, None], moved > 0)
        self._forest = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=LEAF_CALLS,
            max_features=1 / 3,
            random_state=self.seed,
            n_jobs=1,
        ).fit(features, self._split_targets())
        leaves = self._forest.apply(features).T
        ties = np.random.default_rng(self.seed).random(leaves.shape)
        self._by_leaf = np.lexsort((ties, leaves))
        self._leaves = np.take_along_axis(leaves, self._by_leaf, axis=1)
        return self

    def ceiling(self, calls: pd.DataFrame) -> np.ndarray:
        """The most that each call can move."""
        return self._most_share * deadweight(calls)

    def draw(self, calls: pd.DataFrame) -> Draws:
        """Each call's outcomes at `DRAWS` evenly spaced quantiles, in rising order."""
        features = self._encoder.transform(calls)
        starts = range(0, len(calls), _BATCH)
        parts = [self._draw(calls.iloc[i : i + _BATCH], features[i : i + _BATCH]) for i in starts]
        return Draws(*map(np.concatenate, zip(*parts, strict=True)))

    def _split_targets(self) -> np.ndarray:
        """Splits separate whole distributions, so that a few part cargoes do not steer them."""
        ranks = rankdata(self._share) / len(self._share)
        size = np.log(self._size)
        return np.c_[ranks[:, None] < SPLIT_LEVELS, SIZE_IN_SPLITS * size / (size.std() or 1)]

    def _draw(self, calls: pd.DataFrame, features: np.ndarray) -> Draws:
        analogue = self._leaf_mates(features)
        size = deadweight(calls)[:, None]
        gap = np.log(size / self._size[analogue])
        weights = self._port_weights(calls, analogue) / (1 + (gap / HALF_WEIGHT_GAP) ** 2)
        # Cargo is sold in standard parcels: within a size class it does not follow deadweight.
        share = self._share[analogue]
        carried = share * np.exp(-gap.clip(-SAME_CLASS_GAP, SAME_CLASS_GAP))
        # A full ship's cargo does: a smaller sister cannot be fuller than full.
        outcomes = size * np.minimum(carried, np.maximum(share, self._full_share))
        chosen = quantile_positions(outcomes, weights, (np.arange(DRAWS) + 0.5) / DRAWS)
        return Draws(*(np.take_along_axis(a, chosen, axis=1) for a in (outcomes, analogue)))

    def _leaf_mates(self, features: np.ndarray) -> np.ndarray:
        """A few training rows from the call's leaf in each tree, however large that leaf is."""
        trees = zip(self._by_leaf, self._leaves, self._forest.apply(features).T, strict=True)
        return np.hstack(
            [
                rows[np.searchsorted(leaves, reached)[:, None] + np.arange(LEAF_CALLS)]
                for rows, leaves, reached in trees
            ]
        )

    def _port_weights(self, calls: pd.DataFrame, analogue: np.ndarray) -> np.ndarray:
        weights = np.ones(analogue.shape)
        for port in PORTS:
            theirs, names = pd.factorize(labels(self.analogues_, port))
            own = labels(calls, port)
            same = np.where(own == "", -1, names.get_indexer(own))[:, None] == theirs[analogue]
            weights[same] *= SAME_PORT_WEIGHT
        return weights


def quantile_positions(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where in each row of `values` its weighted quantiles are.

    >>> quantile_positions(np.array([[30, 10, 20]]), np.array([[2, 1, 1]]), np.array([0.2, 0.6]))
    array([[1, 0]])
    """
    order = np.argsort(values, axis=1, kind="stable")
    reached = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    ranks = np.array([np.searchsorted(row, levels * row[-1]) for row in reached])
    return np.take_along_axis(order, ranks, axis=1)
