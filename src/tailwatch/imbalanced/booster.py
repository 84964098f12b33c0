"""Grow trees with the least work around them. XGBoost is slow to import, so only this does."""

from typing import Any

import numpy as np
import xgboost


class _Booster(xgboost.Booster):
    def _assign_dmatrix_features(self, data: xgboost.DMatrix) -> None:
        """The matrix is nameless, and comparing names before each tree costs a tenth of a fit."""


def grown(settings: dict[str, Any], trees: int, matrix: np.ndarray, **rows: Any) -> xgboost.Booster:
    """A booster on one thread. `rows` are the matrix's `label` and weights."""
    data = xgboost.DMatrix(matrix, nthread=1, **rows)
    # On a small table `xgboost.train` spends a seventh of its time on callbacks and copying.
    booster = _Booster(settings | {"nthread": 1}, [data])
    for tree in range(trees):
        booster.update(data, tree)
    return booster
