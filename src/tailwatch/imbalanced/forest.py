"""A forest that says what rows like a given one turned out to be."""

from typing import NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from tailwatch.imbalanced.encoding import TreeEncoder
from tailwatch.imbalanced.inputs import Features

TREES = 60
# Each tree of a longer table grows on a sample, so that time and memory stay bounded.
MOST_ROWS = 8000


class Likes(NamedTuple):
    """For each row, the forest's `mean`, and from each tree the target of one row in its leaf."""

    mean: np.ndarray
    targets: np.ndarray


class Forest:
    """Extremely randomised trees, grown in full (Geurts and others, 2006; Meinshausen, 2006)."""

    def __init__(self, features: Features, target: np.ndarray, seed: int | None) -> None:
        self.encoder = TreeEncoder(features, target)
        self._centre, self._unit = target.mean(), target.std() or 1.0
        matrix = self.encoder(features)
        sampled = {"bootstrap": True, "max_samples": MOST_ROWS} if len(target) > MOST_ROWS else {}
        self.trees = ExtraTreesRegressor(
            TREES, max_features=0.6, random_state=seed, n_jobs=1, **sampled
        ).fit(matrix, (target - self._centre) / self._unit)
        rng = np.random.default_rng(seed)
        self._drawn = []
        for tree in self.trees.estimators_:
            rows = rng.permutation(len(target))
            by_leaf = np.zeros(tree.tree_.node_count)
            by_leaf[tree.tree_.apply(matrix)[rows]] = target[rows]
            self._drawn.append(by_leaf)

    def __call__(self, features: Features) -> Likes:
        matrix = self.encoder(features)
        total, targets = np.zeros(len(matrix)), []
        for tree, by_leaf in zip(self.trees.estimators_, self._drawn, strict=True):
            leaves = tree.tree_.apply(matrix)
            total += tree.tree_.value[leaves, 0, 0]
            targets.append(by_leaf[leaves])
        return Likes(self._centre + self._unit * total / TREES, np.column_stack(targets))
