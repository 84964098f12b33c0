"""XGBoost for small tables and many fits, and the space that its settings are drawn from."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import xgboost
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import ParameterSampler
from sklearn.utils.validation import check_is_fitted

from tailwatch.imbalanced.encoding import TreeEncoder
from tailwatch.imbalanced.inputs import as_examples, as_features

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
        features, target = as_examples(X, y)
        self.n_features_in_ = features.shape[1]
        self.encoder_ = TreeEncoder(features, target)
        # XGBoost makes no split that gains under 1e-6, so a target in tiny units would get none.
        # Dividing by a power of two, penalties included, changes nothing else.
        self.unit_ = min(1.0, 2.0 ** np.frexp(target.std())[1])
        rows = xgboost.DMatrix(
            self.encoder_(features), target / self.unit_, weight=sample_weight, nthread=1
        )
        settings = self.get_params() | {
            "gamma": self.gamma / self.unit_**2,
            "reg_alpha": self.reg_alpha / self.unit_,
            "nthread": 1,
        }
        trees = settings.pop("n_estimators")
        if favoured := settings.pop("feature_weights"):
            rows.set_info(feature_weights=[favoured.get(name, 1) for name in self.encoder_.levels])
        # On a small table `xgboost.train` spends a seventh of its time on callbacks and copying.
        self.booster_ = xgboost.Booster(settings, [rows])
        for tree in range(trees):
            self.booster_.update(rows, tree)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row."""
        check_is_fitted(self)
        predicted = self.booster_.inplace_predict(self.encoder_(as_features(X)))
        return predicted.astype(float) * self.unit_
