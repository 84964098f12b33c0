"""A forest that says what rows like a given one turned out to be."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from tailwatch.imbalanced.encoding import TreeEncoder
from tailwatch.imbalanced.inputs import Features

TREES = 60
# Each tree of a longer table grows on a sample, so that time and memory stay bounded.
MOST_ROWS = 8000
_GAP = 0.25  # a blank stands this share of its column's range below the least value


class Likes(NamedTuple):
    """For each row, the forest's `mean`, and from each tree the target of one row in its leaf."""

    mean: np.ndarray
    targets: np.ndarray


class Forest:
    """Extremely randomised trees, grown in full (Geurts and others, 2006; Meinshausen, 2006)."""

    @config_context(skip_parameter_validation=True)
    def __init__(self, features: Features, target: np.ndarray, seed: int | None) -> None:
        self.encoder = TreeEncoder(features, target)
        self._centre, self._unit = target.mean(), target.std() or 1.0
        known = np.ma.masked_invalid(self.encoder(features))
        span = known.ptp(axis=0).filled(0)
        self._blank = known.min(axis=0).filled(0) - _GAP * np.where(span, span, 1)
        matrix, scaled = self._matrix(features), (target - self._centre) / self._unit
        rng = np.random.RandomState(seed)
        # scikit-learn's own forest spends longer copying a small tree's settings than growing it.
        self._trees, self._drawn = [], []
        for _ in range(TREES):
            rows = rng.permutation(len(target))[:MOST_ROWS]
            sample, grower = matrix[rows], ExtraTreeRegressor(max_features=0.6, random_state=rng)
            tree = grower.fit(sample, scaled[rows], check_input=False).tree_
            by_leaf = np.zeros(tree.node_count)
            by_leaf[tree.apply(sample)] = target[rows]
            self._trees.append(tree)
            self._drawn.append(by_leaf)

    @property
    def reliance(self) -> dict[Any, float]:
        """How much of the trees' gain comes from each column."""
        gains = np.mean([tree.compute_feature_importances() for tree in self._trees], axis=0)
        return dict(zip(self.encoder.levels, gains, strict=True))

    def __call__(self, features: Features) -> Likes:
        matrix = self._matrix(features)
        total, targets = np.zeros(len(matrix)), []
        for tree, by_leaf in zip(self._trees, self._drawn, strict=True):
            leaves = tree.apply(matrix)
            total += tree.value[leaves, 0, 0]
            targets.append(by_leaf[leaves])
        return Likes(self._centre + self._unit * total / TREES, np.column_stack(targets))

    def _matrix(self, features: Features) -> np.ndarray:
        """Given blanks, these trees stop early at a column that is mostly blank."""
        matrix = self.encoder(features)
        return np.where(np.isnan(matrix), self._blank, matrix).astype(np.float32)
