"""The three models that are blended into a row's expected value, and their shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag, eigh
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn import clone, config_context
from sklearn.tree import ExtraTreeRegressor

from tailwatch.imbalanced.inputs import Features, TreeEncoder

# These were chosen on 15 public tables, for the least error in the time allowed.
BOOSTING = {"feature_fraction": 0.5, "lambda_l2": 2, "min_data_in_leaf": 2, "max_bin": 127}
BOOSTING |= {"bagging_fraction": 0.8, "bagging_freq": 1, "min_data_in_bin": 1}
LEARNING_RATE = 0.15
LEAVES_PER_ROOT, LEAVES = 1 / 3, (4, 63)  # a boosted tree's leaves go by the root of the row count
FOREST_TREES = 16
CENTRES = 100  # rows that the kernel measures distances from
# These were chosen on 16 other public targets and on simulated tables.
GAMMA = 0.4  # the kernel's, for the mean squared difference of two rows' standardised columns
BLEND_PENALTY = 0.05  # the ridge penalty that draws the blend towards equal shares
# The rest are judgements.
PENALTIES = np.geomspace(1e-3, 1e3, 13)  # tried for the kernel ridge
DEGREE_COST = 1.4  # of each degree of freedom there; at 1, a small table's noise may be fitted
FOREST_COLUMNS = 0.6  # the share tried at each split
FOREST_ROWS = 2000  # each tree of a longer table grows on a sample, to bound time and memory


class Members:
    """Boosted trees, a forest, a kernel ridge and any `estimator`, fitted to the same rows.

    For the ridge, columns are scaled by arcsinh, so that a few rows do not set their scale, and
    clipped, so that none is extrapolated. A blank is at the median, or for the forest below all.
    `effort` multiplies the number of trees and divides the learning rate. `grow` does the boosting.
    """

    @config_context(skip_parameter_validation=True)
    def __init__(
        self, features: Features, target: np.ndarray, estimator: Any, seed: int, effort: int = 1
    ) -> None:
        from lightgbm import Booster, Dataset  # slow to import

        self.encoder, self._target, self._effort = TreeEncoder(features, target), target, effort
        # Trees work in single precision, and make no split whose gain is tiny.
        self._centre, self._unit = target.mean(), target.std() or 1.0
        matrix, scaled = self.encoder(features), (target - self._centre) / self._unit
        leaves = int(np.clip(LEAVES_PER_ROOT * len(target) ** 0.5, *LEAVES))
        settings = BOOSTING | {"learning_rate": LEARNING_RATE / effort, "num_leaves": leaves}
        settings |= {"seed": seed, "num_threads": 1, "force_col_wise": True, "verbose": -1}
        self._booster = Booster(settings, Dataset(matrix, scaled, params=settings))

        self._median = np.ma.median(np.ma.masked_invalid(matrix), axis=0).filled(0).astype(float)
        centred = np.nan_to_num(matrix - self._median)
        self._scale = np.where(centred.any(axis=0), 2 * np.abs(centred).mean(axis=0), 1)
        columns = np.arcsinh(centred / self._scale)
        self._ends = columns.min(axis=0), columns.max(axis=0)
        self._deviation = np.where(centred.any(axis=0), columns.std(axis=0), 1)
        self._blank = np.nan_to_num(np.fmin.reduce(matrix)) - self._scale
        filled = np.nan_to_num(matrix, nan=self._blank)
        self.forest = list(_forest(filled, scaled, FOREST_TREES * effort, seed))
        self._ridge = KernelRidge(self._standard(matrix), scaled, seed)
        self._own = None if estimator is None else clone(estimator).fit(features, target)

    def watch(self, features: Features, target: np.ndarray) -> None:
        """Name the rows on which `grow` reports."""
        known, scaled = self._booster.train_set, (target - self._centre) / self._unit
        rows = known.create_valid(self.encoder(features), scaled, params=known.params)
        self._booster.add_valid(rows, "test")

    def grow(self, rounds: int) -> float:
        """Boost up to this many rounds, and give the watched rows' mean squared error."""
        for _ in range(self._booster.current_iteration(), rounds * self._effort):
            self._booster.update()
        return sum(result[2] for result in self._booster.eval_valid()) * self._unit**2

    def predict(self, features: Features, rounds: int | None = None) -> tuple[pd.DataFrame, Any]:
        """A column for each model, and the targets that the forest draws for each row."""
        matrix = self.encoder(features)
        filled, columns = np.nan_to_num(matrix, nan=self._blank), self._standard(matrix)
        draws = self._target[np.column_stack([at[tree.apply(filled)] for tree, at in self.forest])]
        boosted = self._booster.predict(matrix, num_iteration=rounds, num_threads=1)
        boosted, ridge = self._centre + self._unit * np.stack([boosted, self._ridge(columns)])
        parts = {"boosted": boosted, "forest": draws.mean(axis=1), "ridge": ridge}
        own = {} if self._own is None else {"estimator": self._own.predict(features)}
        return pd.DataFrame(parts | own), draws

    def _standard(self, matrix: np.ndarray) -> np.ndarray:
        columns = np.arcsinh(np.nan_to_num(matrix - self._median) / self._scale)
        return columns.clip(*self._ends) / self._deviation


def _forest(matrix: np.ndarray, target: np.ndarray, trees: int, seed: int) -> Iterator[tuple]:
    """Extremely randomised trees, grown in full, each with one training row for each leaf.

    A row's target is distributed like those of the rows in its leaves (Meinshausen, 2006).
    scikit-learn's own forest spends longer copying a small tree's settings than growing it.
    """
    rng = np.random.RandomState(seed)
    for _ in range(trees):
        rows = rng.permutation(len(target))[:FOREST_ROWS]
        model = ExtraTreeRegressor(max_features=FOREST_COLUMNS, random_state=rng)
        tree = model.fit(matrix[rows], target[rows], check_input=False).tree_
        members = np.zeros(tree.node_count, np.intp)
        members[tree.apply(matrix[rows])] = rows
        yield tree, members


class KernelRidge:
    """Ridge regression on the columns and on a Gaussian kernel, for the slopes that trees miss.

    The target's mean must be 0. The penalty is tuned by generalised cross-validation, in a fifth of
    the time that scikit-learn's RidgeCV took.
    """

    def __init__(self, matrix: np.ndarray, target: np.ndarray, seed: int) -> None:
        rows = np.random.default_rng(seed).permutation(len(target))[:CENTRES]
        self._centres = matrix[rows]
        terms = self._terms(matrix)
        kernel = terms[rows, : len(rows)] + 1e-6 * np.eye(len(rows))  # centres may be equal
        self._means = terms.mean(axis=0)
        terms -= self._means
        values, vectors = eigh(terms.T @ terms, block_diag(kernel, np.eye(matrix.shape[1])))
        products, inverses = target @ terms @ vectors, 1 / (values + PENALTIES[:, None])
        squares = target @ target - (inverses * (2 - values * inverses)) @ products**2
        freedom = np.maximum(len(target) - DEGREE_COST * (1 + inverses @ values), 1e-9)
        self._weights = vectors @ (products * inverses[np.argmin(squares / freedom**2)])

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        # The last digits of a matrix product depend on the batch and on the number of threads.
        return ((self._terms(matrix) - self._means) @ self._weights).round(5)

    def _terms(self, matrix: np.ndarray) -> np.ndarray:
        distances = cdist(matrix, self._centres, "sqeuclidean") / matrix.shape[1]
        return np.hstack([np.exp(-GAMMA * distances), matrix])


def best_blend(predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Stacking: the columns' shares, adding up to 1, by non-negative penalised least squares."""
    residuals, count = predicted - actual[:, None], predicted.shape[1]
    residuals /= np.linalg.norm(residuals, axis=0).min() or np.linalg.norm(residuals) or 1
    # The last row asks for a total of 1. It sets only the solution's scale, which is undone.
    system = np.vstack([residuals, np.sqrt(BLEND_PENALTY) * np.eye(count), np.ones(count)])
    shares = nnls(system, np.r_[np.zeros(len(system) - 1), 1])[0]
    return shares / shares.sum()
