"""A cross-validated search over candidates and treatments that balances training rows only."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from tailwatch.errors import InputError
from tailwatch.evaluation.regression import Metric, median_error
from tailwatch.imbalanced.inputs import Features, as_examples
from tailwatch.imbalanced.treatment import TrainingSet, Treatment, fitted, treated

Split = tuple[np.ndarray, np.ndarray]


class BalancedSearchCV(RegressorMixin, BaseEstimator):
    """Choose each treatment's best candidate, and the best treatment, by cross-validation.

    Each training part is resampled once, however many candidates there are, and validation rows
    are never resampled or weighted. Fits run through joblib.

    Parameters
    ----------
    estimator : any regressor; it needs `sample_weight` only for treatments with a weighter.
    candidates : settings for it: a list of dicts, a `ParameterGrid` or a `ParameterSampler`.
    treatments : `Treatment`s by name; by default only `plain`.
    cv : a number of shuffled folds, a scikit-learn splitter, or (train, test) positions.
    loss : `loss(actual, predicted)`, averaged over the folds; the lowest wins.
    random_state : shuffles the folds when `cv` is a number.

    Attributes
    ----------
    cv_results_ : a frame with a row for each `treatment` and `candidate`: `params` and `loss`.
    choices_ : the winning row for each treatment, indexed by it.
    estimators_ : each treatment's winner, refitted on all the rows.
    cv_predictions_ : the winners' validation predictions, a column each, indexed by row position.
    best_treatment_, best_params_, best_estimator_ : the overall winner, which `predict` uses.
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[dict[str, Any]] = ({},),
        *,
        treatments: Mapping[str, Treatment] | None = None,
        cv: Any = 4,
        loss: Metric = median_error,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.candidates = candidates
        self.treatments = treatments
        self.cv = cv
        self.loss = loss
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search, then refit each treatment's winner on all of `X`.

        Rows with the same label in `groups` share a fold.
        """
        features, target = as_examples(X, y)
        treatments = self.treatments or {"plain": Treatment()}
        candidates = list(self.candidates)
        folds = splits(self.cv, features, target, groups, self.random_state)
        self.n_features_in_ = features.shape[1]

        parts = [
            (training, _safe_indexing(features, test))
            for train, test in folds
            for training in treated(
                _safe_indexing(features, train), target[train], treatments.values()
            )
        ]
        predicted = Parallel(prefer="threads")(
            delayed(_predictions)(self.estimator, settings, *part)
            for part in parts
            for settings in candidates
        )
        results = pd.DataFrame(
            [(name, n, c) for name in treatments for n, c in enumerate(candidates)],
            columns=["treatment", "candidate", "params"],
        )
        trials = [predicted[trial :: len(results)] for trial in results.index]
        results["loss"] = [
            np.mean([self.loss(target[test], p) for (_, test), p in zip(folds, t, strict=True)])
            for t in trials
        ]
        winners = results.groupby("treatment", sort=False)["loss"].idxmin()
        self.cv_results_ = results
        self.choices_ = results.loc[winners].set_index("treatment")
        self.cv_predictions_ = pd.DataFrame(
            {name: np.concatenate(trials[trial]) for name, trial in winners.items()},
            index=np.concatenate([test for _, test in folds]),
        ).sort_index(kind="stable")

        models = Parallel(prefer="threads")(
            delayed(fitted)(self.estimator, settings, training)
            for settings, training in zip(
                self.choices_["params"], treated(features, target, treatments.values()), strict=True
            )
        )
        self.estimators_ = dict(zip(treatments, models, strict=True))
        self.best_treatment_ = self.choices_["loss"].idxmin()
        self.best_params_ = self.choices_["params"][self.best_treatment_]
        self.best_estimator_ = self.estimators_[self.best_treatment_]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The overall winner's prediction for each row."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    def predict_each(self, X: Any) -> pd.DataFrame:
        """A column of predictions for each treatment, indexed by row position."""
        check_is_fitted(self)
        return pd.DataFrame({name: model.predict(X) for name, model in self.estimators_.items()})


def splits(
    cv: Any, features: Features, target: np.ndarray, groups: ArrayLike | None, seed: int | None
) -> list[Split]:
    """The (train, test) row positions that `cv` stands for. No row may be on both sides."""
    if isinstance(cv, Integral):
        cv = (KFold if groups is None else GroupKFold)(cv, shuffle=True, random_state=seed)
    positions = np.arange(len(target))
    found = [(positions[a], positions[b]) for a, b in check_cv(cv).split(features, target, groups)]
    if any(np.isin(test, train).any() for train, test in found):
        raise InputError("A split has the same row in its training and its test part.")
    return found


def _predictions(
    estimator: Any, settings: dict[str, Any], training: TrainingSet, validation: Features
) -> np.ndarray:
    return fitted(estimator, settings, training).predict(validation)
