"""The tonnes that a call may move, read from the past calls most like it."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import sklearn
from sklearn.tree import ExtraTreeRegressor

from tailwatch.cargo.features import WITH_PROFILE, CallEncoder, deadweight
from tailwatch.cargo.load.calls import ROUTE_AND_HANDLERS, labels, tonnes

DRAWS = 200
PARTS = 4  # each tree is grown without one of this many parts of the log
LEAF_CALLS = 2  # the fewest that a leaf is grown on
PLAIN_LEAF_CALLS = 6  # in the trees without the route, which fill in the tails
MATES = 4  # the analogues that each tree names
WITHOUT_ROUTE = 4  # one tree in this many, so that two odd cargoes from a port cannot decide alone
SPLIT_LEVELS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)  # trees predict "share is below this quantile"
SHARE_IN_SPLITS = 0.4  # and the share itself
SIZE_IN_SPLITS = 0.5  # and deadweight too, so that leaves hold ships of one size
HALF_WEIGHT_GAP = 0.1  # an analogue this far off in log deadweight counts half
SAME_CLASS_GAP = 0.05  # ships this close in log deadweight are sisters
FULL_LEVEL = 0.97  # the quantile of the log's shares that counts as a full ship
SAME_NAME_WEIGHT = 2  # for the same previous port; again for next port, stevedores and cargo
MOST_OVERLOADED = 0.05  # the share of cargoes above deadweight that still passes for slips
_BATCH = 1000


class Draws(NamedTuple):
    """Equally likely outcomes, calls by draws, and the position of the analogue behind each."""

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
        self._trees, rounds = zip(*self._grown(features), strict=True)
        self._mates = np.hstack(rounds)
        return self

    def ceiling(self, calls: pd.DataFrame) -> np.ndarray:
        """The most that each call can move."""
        return self._most_share * deadweight(calls)

    def fullest(self, calls: pd.DataFrame) -> np.ndarray:
        """What each call would move if it were as full as the fullest analogue."""
        return self._share.max() * deadweight(calls)

    def draw(self, calls: pd.DataFrame) -> Draws:
        """Each call's outcomes at `DRAWS` evenly spaced quantiles, in rising order."""
        views = self._views(self._encoder.transform(calls))
        mates = [tree.mates(views) for trees in self._trees for tree in trees]
        return self._drawn(calls, np.hstack(mates))

    def draw_held_out(self) -> Draws:
        """The analogues' own outcomes, each from other calls and trees grown without it."""
        return self._drawn(self.analogues_, self._mates)

    def _views(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return features, features[:, ~np.isin(self._encoder.sources, ROUTE_AND_HANDLERS)]

    def _grown(self, features: np.ndarray) -> Iterator[tuple[list["_Tree"], np.ndarray]]:
        """Rounds of trees, in each of which every analogue is left out once and gets its mates."""
        rng, views = np.random.default_rng(self.seed), self._views(features)
        outcomes = _split_targets(self._share, np.log(self._size))
        for number in range(1, -(-self.trees // PARTS) + 1):
            part = rng.permutation(len(features)) % PARTS
            plain = number % WITHOUT_ROUTE == 0
            trees = [_Tree(views, plain, outcomes, part != n, rng) for n in range(PARTS)]
            mates = np.empty((len(features), MATES), np.int32)
            for n, tree in enumerate(trees):
                mates[part == n] = tree.mates_of_own(part == n)
            yield trees, mates

    def _drawn(self, calls: pd.DataFrame, mates: np.ndarray) -> Draws:
        sizes, codes = deadweight(calls)[:, None], self._name_codes(calls)
        parts = []
        for rows in (slice(start, start + _BATCH) for start in range(0, len(calls), _BATCH)):
            size, analogue = sizes[rows], mates[rows]
            gap = np.log(size) - np.log(self._size)[analogue]
            shared = sum(own[rows, None] == theirs[analogue] for own, theirs in codes)
            weights = SAME_NAME_WEIGHT**shared / (1 + (gap / HALF_WEIGHT_GAP) ** 2)
            # Cargo is sold in standard parcels: within a size class it does not follow deadweight.
            share = self._share[analogue]
            carried = share * np.exp(-gap.clip(-SAME_CLASS_GAP, SAME_CLASS_GAP))
            # A full ship's cargo does: a smaller sister cannot be fuller than full.
            outcomes = size * np.minimum(carried, np.maximum(share, self._full_share))
            chosen = quantile_positions(outcomes, weights, (np.arange(DRAWS) + 0.5) / DRAWS)
            parts.append([np.take_along_axis(a, chosen, axis=1) for a in (outcomes, analogue)])
        return Draws(*map(np.concatenate, zip(*parts, strict=True)))

    def _name_codes(self, calls: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
        codes = []
        for column in calls.columns.intersection(WITH_PROFILE):
            theirs, names = pd.factorize(labels(self.analogues_, column))
            own = labels(calls, column)
            codes.append((np.where(own == "", -1, names.get_indexer(own)), theirs))
        return codes


class _Tree:
    """Grown on some of the analogues, and then holding all of them, shuffled within each leaf."""

    def __init__(
        self,
        views: tuple[np.ndarray, np.ndarray],
        plain: bool,
        outcomes: np.ndarray,
        grown_on: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.view = int(plain)
        features = views[self.view]
        self.tree = ExtraTreeRegressor(
            min_samples_leaf=PLAIN_LEAF_CALLS if plain else LEAF_CALLS,
            max_features=1 / 3,
            random_state=rng.integers(2**31),
        )
        with sklearn.config_context(skip_parameter_validation=True):
            self.tree.fit(features[grown_on], outcomes[grown_on], check_input=False)
        leaves = self.tree.tree_.apply(features)
        self.by_leaf = np.lexsort((rng.random(len(leaves)), leaves)).astype(np.int32)
        self.leaves = leaves[self.by_leaf].astype(np.int32)

    def mates(self, views: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """A few analogues from each call's leaf, however large that leaf is."""
        start, size = self._extent(self.tree.tree_.apply(views[self.view]))
        return self.by_leaf[start + np.arange(MATES) % size]

    def mates_of_own(self, chosen: np.ndarray) -> np.ndarray:
        """For analogues that the tree was not grown on: those that follow each in its leaf."""
        place = np.argsort(self.by_leaf)[chosen]
        start, size = self._extent(self.leaves[place])
        steps = 1 + np.arange(MATES) % (size - 1)
        return self.by_leaf[start + (place[:, None] - start + steps) % size]

    def _extent(self, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start = np.searchsorted(self.leaves, leaves)[:, None]
        return start, np.searchsorted(self.leaves, leaves, "right")[:, None] - start


def _split_targets(share: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Splits separate whole distributions, so that a few part cargoes do not steer them."""
    ranks = pd.Series(share).rank(pct=True).to_numpy()
    scaled = [(values - values.mean()) / (values.std() or 1) for values in (share, size)]
    below = ranks[:, None] < SPLIT_LEVELS
    return np.c_[below, SHARE_IN_SPLITS * scaled[0], SIZE_IN_SPLITS * scaled[1]]


def quantile_positions(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Where in each row of `values` its weighted quantiles are.

    >>> quantile_positions(np.array([[30, 10, 20]]), np.array([[2, 1, 1]]), np.array([0.2, 0.6]))
    array([[1, 0]])
    """
    order = np.argsort(values, axis=1)
    reached = np.take_along_axis(weights, order, axis=1).cumsum(axis=1)
    ranks = np.array([np.searchsorted(row, levels * row[-1]) for row in reached])
    return np.take_along_axis(order, ranks, axis=1)
