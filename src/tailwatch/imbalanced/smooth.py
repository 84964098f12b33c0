"""A smooth model, for the slopes and curves that trees can only follow in steps."""

import numpy as np
from sklearn import config_context
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler, TargetEncoder

from tailwatch.imbalanced.encoding import TreeEncoder
from tailwatch.imbalanced.forest import MOST_ROWS
from tailwatch.imbalanced.inputs import Features

_ROWS_PER_CENTRE, _CENTRES = 5, (100, 300)
_GAMMA = 0.4  # for the mean squared difference of two rows' standardised columns
_PENALTIES = np.geomspace(1e-3, 1e3, 13)
_PRIOR_ROWS = 5.0  # how far a category's mean is drawn towards the table's


class Smooth:
    """Ridge regression on the columns and on a Gaussian kernel, tuned by leaving one row out.

    A value beyond those learnt from counts as the nearest of them, so nothing is extrapolated.
    """

    @config_context(skip_parameter_validation=True, assume_finite=True)
    def __init__(self, features: Features, target: np.ndarray, seed: int | None) -> None:
        self._encoder = TreeEncoder(features, target)
        self._centre, self._unit = target.mean(), target.std() or 1.0
        rows = np.random.default_rng(seed).permutation(len(target))[:MOST_ROWS]
        matrix, scaled = self._encoder(features)[rows], (target[rows] - self._centre) / self._unit
        self._kinds = np.array([levels is not None for levels in self._encoder.levels.values()])
        if self._kinds.any():
            means = TargetEncoder(target_type="continuous", smooth=_PRIOR_ROWS)
            self._means = means.fit(matrix[:, self._kinds], scaled)
        numbers = self._numbers(matrix)
        self._filler = SimpleImputer(strategy="median", keep_empty_features=True).fit(numbers)
        self._reach = 2 * np.abs(self._from_median(numbers)).mean(axis=0)
        self._reach[self._reach == 0] = 1
        centres = min(np.clip(len(rows) // _ROWS_PER_CENTRE, *_CENTRES), len(rows))
        kernel = Nystroem(gamma=_GAMMA / matrix.shape[1], n_components=centres, random_state=seed)
        self._model = make_pipeline(
            MinMaxScaler(clip=True),
            StandardScaler(),
            make_union(kernel, FunctionTransformer()),
            RidgeCV(_PENALTIES if len(rows) > 1 else [1.0]),
        ).fit(self._squashed(numbers), scaled)

    def __call__(self, features: Features) -> np.ndarray:
        predicted = self._model.predict(self._squashed(self._numbers(self._encoder(features))))
        # The last digits of a matrix product depend on the batch and on the number of threads.
        return self._centre + self._unit * predicted.round(5)

    def _numbers(self, matrix: np.ndarray) -> np.ndarray:
        numbers = matrix.astype(float)
        if self._kinds.any():
            numbers[:, self._kinds] = self._means.transform(matrix[:, self._kinds])
        return numbers

    def _from_median(self, numbers: np.ndarray) -> np.ndarray:
        return self._filler.transform(numbers) - self._filler.statistics_

    def _squashed(self, numbers: np.ndarray) -> np.ndarray:
        """Long tails are drawn in, so that a few rows do not set a column's scale."""
        return np.arcsinh(self._from_median(numbers) / self._reach)
