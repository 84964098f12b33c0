"""The tonnes that a call may move, read from the past calls most like it."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from tailwatch.cargo.calls import PORTS, ROUTE_AND_HANDLERS, labels, tonnes
from tailwatch.cargo.features import CallEncoder, deadweight

DRAWS = 500
LEAF_CALLS = 3  # the fewest in a leaf, and the number of analogues that each tree names
TREES_WITHOUT_ROUTE = 0.25
SPLIT_LEVELS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)  # trees predict "share is below this quantile"
SIZE_IN_SPLITS = 0.5  # and deadweight too, so that leaves hold ships of one size
HALF_WEIGHT_GAP = 0.1  # an analogue this far off in log deadweight counts half
SAME_CLASS_GAP = 0.05  # ships this close in log deadweight are sisters
FULL_LEVEL = 0.97  # the quantile of the log's shares that counts as a full ship
SAME_PORT_WEIGHT = 2  # for an analogue with the same previous port; again for the next port
MOST_OVERLOADED = 0.05  # the share of cargoes above deadweight that still passes for slips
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
        # Some trees ignore the route, so that two odd cargoes from one port cannot decide alone.
        plain = calls.drop(columns=list(ROUTE_AND_HANDLERS), errors="ignore")
        few = round(self.trees * TREES_WITHOUT_ROUTE)
        self._groves = [
            _Grove(view, moved > 0, self._share, trees=trees, seed=self.seed + number)
            for number, (view, trees) in enumerate([(calls, self.trees - few), (plain, few)])
        ]
        return self

    def ceiling(self, calls: pd.DataFrame) -> np.ndarray:
        """The most that each call can move."""
        return self._most_share * deadweight(calls)

    def draw(self, calls: pd.DataFrame) -> Draws:
        """Each call's outcomes at `DRAWS` evenly spaced quantiles, in rising order."""
        parts = [self._draw(calls.iloc[i : i + _BATCH]) for i in range(0, len(calls), _BATCH)]
        return Draws(*map(np.concatenate, zip(*parts, strict=True)))

    def _draw(self, calls: pd.DataFrame) -> Draws:
        analogue = np.hstack([grove.leaf_mates(calls) for grove in self._groves])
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

    def _port_weights(self, calls: pd.DataFrame, analogue: np.ndarray) -> np.ndarray:
        weights = np.ones(analogue.shape)
        for port in PORTS:
            theirs, names = pd.factorize(labels(self.analogues_, port))
            own = labels(calls, port)
            same = np.where(own == "", -1, names.get_indexer(own))[:, None] == theirs[analogue]
            weights[same] *= SAME_PORT_WEIGHT
        return weights


class _Grove:
    """Trees that sort the calls marked in `moved` by their `share` of deadweight."""

    def __init__(
        self, calls: pd.DataFrame, moved: np.ndarray, share: np.ndarray, *, trees: int, seed: int
    ) -> None:
        self.columns = list(calls)
        self.encoder = CallEncoder(indicator_calls=4, seed=seed)
        features = self.encoder.fit_transform(calls, share[:, None], moved)
        self.forest = ExtraTreesRegressor(
            trees, min_samples_leaf=LEAF_CALLS, max_features=1 / 3, random_state=seed, n_jobs=1
        ).fit(features, _split_targets(share, np.log(deadweight(calls)[moved])))
        leaves = self.forest.apply(features).T
        ties = np.random.default_rng(seed).random(leaves.shape)
        self.by_leaf = np.lexsort((ties, leaves))
        self.leaves = np.take_along_axis(leaves, self.by_leaf, axis=1)

    def leaf_mates(self, calls: pd.DataFrame) -> np.ndarray:
        """A few training rows from each call's leaf in each tree, however large that leaf is."""
        reached = self.forest.apply(self.encoder.transform(calls.filter(self.columns))).T
        return np.hstack(
            [
                rows[np.searchsorted(leaves, own)[:, None] + np.arange(LEAF_CALLS)]
                for rows, leaves, own in zip(self.by_leaf, self.leaves, reached, strict=True)
            ]
        )


def _split_targets(share: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Splits separate whole distributions, so that a few part cargoes do not steer them."""
    ranks = rankdata(share) / len(share)
    return np.c_[
        ranks[:, None] < SPLIT_LEVELS, SIZE_IN_SPLITS * (size - size.mean()) / (size.std() or 1)
    ]


def quantile_positions(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where in each row of `values` its weighted quantiles are.

    >>> quantile_positions(np.array([[30, 10, 20]]), np.array([[2, 1, 1]]), np.array([0.2, 0.6]))
    array([[1, 0]])
    """
    order = np.argsort(values, axis=1, kind="stable")
    reached = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    ranks = np.array([np.searchsorted(row, levels * row[-1]) for row in reached])
    return np.take_along_axis(order, ranks, axis=1)
