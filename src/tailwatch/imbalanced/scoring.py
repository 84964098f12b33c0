"""Scorers for `GridSearchCV` and `cross_val_score` that look at the rare targets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import make_scorer

from tailwatch.evaluation.regression import rmse, sera
from tailwatch.imbalanced.inputs import as_target
from tailwatch.imbalanced.relevance import Rarity


def sera_scorer(y: ArrayLike | None = None, *, rarity: Rarity | None = None) -> Any:
    """Minus the squared error-relevance area.

    Relevance comes from `rarity`'s points, or else from the box plot of `y`. Without either, each
    test fold draws a box plot of its own.
    """
    return make_scorer(_sera, greater_is_better=False, like=y, rarity=rarity or Rarity())


def rare_rmse_scorer(y: ArrayLike | None = None, *, rarity: Rarity | None = None) -> Any:
    """Minus the RMSE of the rare rows, which are defined as for `sera_scorer`.

    A fold without any scores 0 for every candidate, so that the other folds decide.
    """
    return make_scorer(_rare_rmse, greater_is_better=False, like=y, rarity=rarity or Rarity())


def _sera(y_true: ArrayLike, y_pred: ArrayLike, like: ArrayLike | None, rarity: Rarity) -> float:
    actual = as_target(y_true)
    relevance = rarity.relevance(actual if like is None else like)
    return sera(relevance(actual))(actual, np.ravel(y_pred))


def _rare_rmse(
    y_true: ArrayLike, y_pred: ArrayLike, like: ArrayLike | None, rarity: Rarity
) -> float:
    actual = as_target(y_true)
    rare = rarity.rows(actual, like)
    return rmse(actual, np.ravel(y_pred), rare) if rare.any() else 0.0
