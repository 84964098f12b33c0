"""Balancing after training: each prediction leans towards the rare values that its row may have."""

from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from tailwatch.imbalanced.forest import Forest
from tailwatch.imbalanced.inputs import Features, as_fitted, take, training_examples
from tailwatch.imbalanced.outcomes import Outcomes, limits
from tailwatch.imbalanced.relevance import Rarity
from tailwatch.imbalanced.selection import TradeOff, best_average, best_blend, best_shift, stretches
from tailwatch.imbalanced.smooth import Smooth
from tailwatch.imbalanced.treatment import Treatment, Wrapper
from tailwatch.imbalanced.trials import (
    Average,
    Candidates,
    Trial,
    fit_each,
    listed,
    race,
    splits,
)

_LEANS = np.r_[0, np.geomspace(0.05, 100, 50)]


class LeaningRegressor(Wrapper):
    """The least error on rare rows at a bounded overall cost, with a range and a chance for each.

    The best average of the candidates, `plain`, is blended with a forest and a kernel ridge into
    each row's `expected` value. Validation misses and the forest then give the row's possible
    outcomes, and `leaned` is their mean when rare ones weigh more. A row that cannot be rare does
    not lean, which a shift or a resampling cannot promise.

    Parameters
    ----------
    estimator, candidates, cv, random_state : as for `BalancedSearchCV`.
    rarity, tolerance, members, max_stretch : as for `TradeOffSearchCV`.

    Attributes
    ----------
    validation_ : the folds' test rows by candidates, as predicted there; infinite if dropped.
    choices_ : a row for each candidate in `plain`: its `candidate`, `params` and `share`.
    shares_ : the shares of `plain`, the forest and the kernel ridge in `expected`.
    lean_ : a rare outcome weighs 1 + `lean_` times as much as another.
    stretch_ : the `Stretch` that `predict` applies to `leaned`.
    shift_ : the constant that helps `plain` most on rare rows at the overall cost of `predict`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> rows = LeaningRegressor(Ridge()).fit(X, np.exp(X[:, 0])).predict_each([[0], [2.5]])
    >>> (rows["rare_chance"] > 0.5).tolist()
    [False, True]
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Candidates = ({},),
        *,
        rarity: Rarity | None = None,
        tolerance: float = 0.04,
        members: int = 3,
        max_stretch: float = 0.1,
        cv: Any = 4,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.candidates = candidates
        self.rarity = rarity
        self.tolerance = tolerance
        self.members = members
        self.max_stretch = max_stretch
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Make every choice on the folds, then refit. Rows with one `groups` label share a fold."""
        features, target = training_examples(self, X, y)
        folds = splits(self.cv, features, target, groups, self.random_state)
        actual = target[np.concatenate([test for _, test in folds])]

        trials = [Trial(Treatment(), settings) for settings in listed(self.candidates)]
        self.validation_ = race(self.estimator, trials, features, target, folds)
        picks = best_average(self.validation_, actual, self.members)
        numbers, counts = np.unique(picks, return_counts=True)
        picked, shares = [trials[number] for number in numbers], list(counts / len(picks))
        self.plain_ = Average(fit_each(self.estimator, picked, features, target), shares)
        self.choices_ = pd.DataFrame(
            {"candidate": numbers, "params": [trial.settings for trial in picked], "share": shares}
        )

        self.forest_, self.smooth_, *by_fold = Parallel(prefer="threads")(
            [
                *(delayed(kind)(features, target, self.random_state) for kind in (Forest, Smooth)),
                *(delayed(_held_out)(features, target, *fold, self.random_state) for fold in folds),
            ]
        )
        forest, likes, smooth = map(np.concatenate, zip(*by_fold, strict=True))
        plain = self.validation_[:, picks].mean(axis=1)
        self._choose(np.column_stack([plain, forest, smooth]), likes, actual, target)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's prediction: leaned, then stretched."""
        return self.predict_each(X)["prediction"].to_numpy()

    def predict_each(self, X: Any) -> pd.DataFrame:
        """By row position: the `prediction`, a 90% range from `low` to `high`, and `rare_chance`.

        The steps come too, `plain`, `expected` and `leaned`, and `naive`: `plain` plus `shift_`.
        """
        parts, likes = self._parts(X)
        plain, expected = parts[:, 0], self._blended(parts)
        prospects = self.outcomes_(expected, likes)
        leaned = expected + prospects.lean(self.lean_)
        prediction = self.stretch_(leaned)
        unusual = self.chance_share_ * (prospects.rare_chance - self.rare_share_)
        return pd.DataFrame(
            {
                "prediction": prediction,
                "low": np.minimum(prospects.low, prediction),
                "high": np.maximum(prospects.high, prediction),
                "rare_chance": (self.rare_share_ + unusual).clip(0, 1),
                "plain": plain,
                "expected": expected,
                "leaned": leaned,
                "naive": plain + self.shift_,
            }
        )

    def predict_expected(self, X: Any) -> np.ndarray:
        """`expected` alone: the least error over all rows."""
        return self._blended(self._parts(X)[0])

    def _parts(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """A column for each model in the blend, and the forest's likes."""
        features = as_fitted(self, X)
        forest, likes = self.forest_(features)
        parts = [self.plain_.predict(features), forest, self.smooth_(features)]
        return np.column_stack(parts), likes

    def _blended(self, parts: np.ndarray) -> np.ndarray:
        return np.sum(parts * self.shares_, axis=1).clip(*self.limits_)

    def _choose(
        self, parts: np.ndarray, likes: np.ndarray, actual: np.ndarray, target: np.ndarray
    ) -> None:
        rarity = self.rarity or Rarity()
        self.limits_ = limits(target)
        self.shares_ = best_blend(parts, actual)
        plain, expected = parts[:, 0], self._blended(parts)
        self.outcomes_ = Outcomes(expected, likes, actual, target, rarity)
        prospects = self.outcomes_(expected, likes, validation=True)

        # Chances keep only as much of their distance from the usual rate as came true.
        self.rare_share_ = rarity.rows(target).mean()
        said, seen = prospects.rare_chance, rarity.rows(actual, target)
        self.chance_share_ = _share(said - self.rare_share_, seen - self.rare_share_)

        emphasis = rarity.emphasis(actual, target)
        trade = TradeOff(actual, plain, emphasis, self.tolerance)
        leaned = np.column_stack([expected + prospects.lean(lean) for lean in _LEANS])
        best = trade.best(leaned)
        options = stretches(self.max_stretch, target)
        stretched = np.column_stack([stretch(leaned[:, best]) for stretch in options])
        last = trade.best(stretched)
        self.lean_, self.stretch_ = float(_LEANS[best]), options[last]
        cost = np.mean((stretched[:, last] - actual) ** 2)
        self.shift_ = float(best_shift(actual - plain, emphasis, cost).amount)


def _held_out(
    features: Features, target: np.ndarray, train: np.ndarray, test: np.ndarray, seed: int | None
) -> tuple[np.ndarray, ...]:
    training, rows = (take(features, train), target[train], seed), take(features, test)
    return *Forest(*training)(rows), Smooth(*training)(rows)


def _share(step: np.ndarray, wanted: np.ndarray) -> float:
    """How much of each row's `step`, from none to all, comes closest to what was `wanted`."""
    return float(np.clip(step @ wanted / (step @ step), 0, 1)) if step.any() else 0.0
