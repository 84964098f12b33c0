"""XGBoost for small tables and many fits, and the space that its settings are drawn from."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import ParameterSampler
from sklearn.utils import Tags

from tailwatch.errors import InputError
from tailwatch.imbalanced.encoding import TreeEncoder
from tailwatch.imbalanced.inputs import as_fitted, take, training_examples

XGBOOST_SPACE = {
    "learning_rate": stats.loguniform(1e-4, 0.5),
    "max_depth": stats.nbinom(20, 0.5),
    "subsample": stats.beta(2.5, 1),
    "colsample_bytree": stats.beta(2.5, 1),
    "reg_lambda": stats.expon(scale=3),
    "min_child_weight": stats.nbinom(2, 0.4, loc=1),
    "gamma": stats.betaprime(2, 6, scale=10),
}


def xgboost_candidates(
    count: int,
    *,
    seed: int,
    always: Sequence[Mapping[str, Any]] = (),
    space: Mapping[str, Any] = XGBOOST_SPACE,
) -> list[dict[str, Any]]:
    """`count` settings for `BoostedTrees`: those in `always`, then random draws from `space`."""
    drawn = ParameterSampler(dict(space), count, random_state=seed)
    plain = [{name: np.asarray(value).item() for name, value in draw.items()} for draw in drawn]
    return [*map(dict, always), *plain][:count]


class BoostedTrees(RegressorMixin, BaseEstimator):
    """Squared-error XGBoost on one thread, for frames with any column names, types and order.

    The parameters are XGBoost's; `feature_weights` goes by column name, and is 1 for the rest.
    Text and category columns are encoded from the training rows alone, and a category that those
    seldom or never held counts as missing.
    """

    def __init__(
        self,
        *,
        n_estimators: int = 300,
        learning_rate: float = 0.05,
        max_depth: int = 6,
        min_child_weight: float = 1,
        subsample: float = 1,
        colsample_bytree: float = 1,
        colsample_bynode: float = 1,
        reg_lambda: float = 1,
        reg_alpha: float = 0,
        gamma: float = 0,
        tree_method: str = "hist",
        max_bin: int = 256,
        feature_weights: Mapping[Hashable, float] | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_child_weight = min_child_weight
        self.subsample = subsample
        self.colsample_bytree = colsample_bytree
        self.colsample_bynode = colsample_bynode
        self.reg_lambda = reg_lambda
        self.reg_alpha = reg_alpha
        self.gamma = gamma
        self.tree_method = tree_method
        self.max_bin = max_bin
        self.feature_weights = feature_weights
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees. Weights should average 1: `min_child_weight` is measured in them."""
        from tailwatch.imbalanced.booster import grown

        features, target = training_examples(self, X, y)
        weights = None if sample_weight is None else _checked(sample_weight, target)
        if weights is not None and not weights.all():
            used = np.flatnonzero(weights)
            features, target, weights = take(features, used), target[used], weights[used]
        self.encoder_ = TreeEncoder(features, target)
        # XGBoost works in single precision, and makes no split that gains under 1e-6. Centring,
        # and dividing by a power of two, penalties included, change nothing else.
        self.centre_ = np.average(target, weights=weights)
        self.unit_ = min(1.0, 2.0 ** np.frexp(target.std())[1])
        settings = self.get_params() | {
            "gamma": self.gamma / self.unit_**2,
            "reg_alpha": self.reg_alpha / self.unit_,
        }
        trees, favoured = settings.pop("n_estimators"), settings.pop("feature_weights")
        self.booster_ = grown(
            settings,
            trees,
            self.encoder_(features),
            label=(target - self.centre_) / self.unit_,
            weight=weights,
            feature_weights=[favoured.get(n, 1) for n in self.encoder_.levels]
            if favoured
            else None,
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row."""
        features = as_fitted(self, X)
        predicted = self.booster_.inplace_predict(self.encoder_(features))
        return self.centre_ + predicted.astype(float) * self.unit_

    def reach(self, y: np.ndarray, sample_weight: np.ndarray | None = None) -> tuple[float, float]:
        """Bounds that no prediction could pass after a fit to `y`; close only for slow learners.

        A tree moves a prediction by at most the learning rate times the largest residual.
        """
        centre = np.average(y, weights=sample_weight)
        growth = np.expm1(min(self.n_estimators * self.learning_rate, 50))
        furthest = growth * np.abs(y - centre).max()
        return centre - furthest, centre + furthest

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _checked(sample_weight: ArrayLike, target: np.ndarray) -> np.ndarray:
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != target.shape or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must hold one weight of 0 or more for each row.")
    if not weights.any():
        raise InputError("sample_weight is zero in every row.")
    return weights
