"""XGBoost for small tables and many fits, and the space that its settings are drawn from."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import RegressorMixin
from sklearn.model_selection import ParameterSampler

from tailwatch.errors import InputError
from tailwatch.imbalanced.inputs import Estimator, TreeEncoder, as_fitted, training_examples

SMALL_CELLS = 10_000  # by judgement: a fit to fewer leaves a few megabytes of histograms behind
# The search space of the cargo study's reference method.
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


@dataclass(kw_only=True, repr=False, eq=False)
class BoostedTrees(RegressorMixin, Estimator):
    """Squared-error XGBoost on one thread, for frames with any column names, types and order.

    The parameters are XGBoost's; `feature_weights` goes by column name, and is 1 for the rest.
    Text and category columns are encoded from the training rows alone, and a category that those
    seldom or never held counts as missing.

    Attributes
    ----------
    booster_ : the XGBoost `Booster`, fitted to `encoder_(X)` and to (y - `centre_`) / `unit_`.
    """

    n_estimators: int = 300
    learning_rate: float = 0.05
    max_depth: int = 6
    min_child_weight: float = 1
    subsample: float = 1
    colsample_bytree: float = 1
    colsample_bynode: float = 1
    reg_lambda: float = 1
    reg_alpha: float = 0
    gamma: float = 0
    tree_method: str = "hist"
    max_bin: int = 256
    feature_weights: Mapping[Hashable, float] | None = None
    random_state: int = 0

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the trees. Weights should average 1: `min_child_weight` is measured in them."""
        import xgboost  # slow to import

        features, target = training_examples(self, X, y)
        weights = np.ones_like(target) if sample_weight is None else np.asarray(sample_weight)
        if weights.shape != target.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("sample_weight must hold one weight of 0 or more for each row.")
        if not (used := np.flatnonzero(weights)).size:
            raise InputError("sample_weight is zero in every row.")
        if len(used) < len(target):
            features, target, weights = features.take(used, axis=0), target[used], weights[used]

        self.encoder_ = TreeEncoder(features, target)
        # XGBoost works in single precision, and makes no split that gains under 1e-6. Centring,
        # and dividing by a power of two, penalties included, change nothing else.
        self.centre_ = np.average(target, weights=weights)
        self.unit_ = min(1.0, 2.0 ** np.frexp(target.std())[1])
        settings = self.get_params()
        rounds, favoured = settings.pop("n_estimators"), settings.pop("feature_weights")
        settings |= {"gamma": self.gamma / self.unit_**2, "reg_alpha": self.reg_alpha / self.unit_}
        odds = [favoured.get(name, 1) for name in self.encoder_.names] if favoured else None
        inputs, labels = self.encoder_(features), (target - self.centre_) / self.unit_
        rows = xgboost.DMatrix(inputs, labels, weight=weights, feature_weights=odds, nthread=1)

        # xgboost.train compares column names (the matrix has none) in every round, and frees its
        # histograms by saving and reloading the model. Together that is a quarter of a small fit.
        self.booster_ = xgboost.Booster(settings | {"nthread": 1}, [rows])
        vars(self.booster_)["_assign_dmatrix_features"] = lambda _: None
        for tree in range(rounds):
            self.booster_.update(rows, tree)
        del vars(self.booster_)["_assign_dmatrix_features"]
        if inputs.size > SMALL_CELLS:
            self.booster_.reset()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row."""
        features = as_fitted(self, X)
        predicted = self.booster_.inplace_predict(self.encoder_(features))
        return self.centre_ + predicted.astype(float) * self.unit_

    def prediction_bounds(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[float, float]:
        """Bounds that no prediction could pass after a fit to `y`; close only for slow learners.

        A tree moves a prediction by at most the learning rate times the largest residual, so all
        of them by (exp(trees x rate) - 1) times the first largest residual.
        """
        centre = np.average(y, weights=weights)
        growth = np.expm1(min(self.n_estimators * self.learning_rate, 50))  # 50 avoids overflow
        furthest = growth * np.abs(y - centre).max()
        return centre - furthest, centre + furthest
