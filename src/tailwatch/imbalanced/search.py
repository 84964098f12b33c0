"""A cross-validated search over candidates and treatments that balances training rows only."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.evaluation.regression import Metric, median_error
from tailwatch.imbalanced.inputs import Features, as_fitted, training_examples
from tailwatch.imbalanced.treatment import Treatment, Wrapper
from tailwatch.imbalanced.trials import (
    Candidates,
    Part,
    Split,
    Trial,
    fit_each,
    listed,
    predict_all,
    prepare,
    splits,
)


class TreatmentSearch(Wrapper):
    """A search that ends with a model for each treatment, and names the best of them."""

    random_state: int | None
    choices_: pd.DataFrame
    estimators_: dict[str, Any]
    best_treatment_: str

    def predict(self, X: Any) -> np.ndarray:
        """The best treatment's prediction for each row."""
        features = as_fitted(self, X)
        return self.estimators_[self.best_treatment_].predict(features)

    def predict_each(self, X: Any) -> pd.DataFrame:
        """A column of predictions for each treatment, indexed by row position."""
        features = as_fitted(self, X)
        return pd.DataFrame(
            {name: model.predict(features) for name, model in self.estimators_.items()}
        )


class BalancedSearchCV(TreatmentSearch):
    """Choose each treatment's best candidate, and the best treatment, by cross-validation.

    Each training part is resampled once, however many candidates there are, and validation rows
    are never resampled or weighted. Fits run through joblib.

    Parameters
    ----------
    estimator : any regressor; it needs `sample_weight` only for treatments with a weighter.
    candidates : settings for it: a list of dicts, a dict of lists or a `ParameterSampler`.
    treatments : `Treatment`s by name; by default only `plain`.
    cv : a number of shuffled folds, a scikit-learn splitter, or (train, test) positions.
    loss : `loss(actual, predicted)`, averaged over the folds; the lowest wins.
    prune : drop a candidate once its losses must add up to more than a rival's. The winner is the
        same for any loss that starts at 0 and grows with each error; a dropped candidate's is NaN.
    random_state : shuffles the folds when `cv` is a number.

    Attributes
    ----------
    cv_results_ : a frame with a row for each `treatment` and `candidate`: `params` and `loss`.
    choices_ : the winning row for each treatment, indexed by it.
    estimators_ : each treatment's winner, refitted on all the rows.
    best_treatment_, best_params_, best_estimator_ : the overall winner, which `predict` uses.
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Candidates = ({},),
        *,
        treatments: Mapping[str, Treatment] | None = None,
        cv: Any = 4,
        loss: Metric = median_error,
        prune: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.candidates = candidates
        self.treatments = treatments
        self.cv = cv
        self.loss = loss
        self.prune = prune
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search, then refit each treatment's winner on all of `X`.

        Rows with the same label in `groups` share a fold.
        """
        features, target = training_examples(self, X, y)
        treatments = self.treatments or {"plain": Treatment()}
        candidates = listed(self.candidates)
        folds = splits(self.cv, features, target, groups, self.random_state)

        results = pd.DataFrame(
            [(name, n, c) for name in treatments for n, c in enumerate(candidates)],
            columns=["treatment", "candidate", "params"],
        )
        trials = [Trial(t, settings) for t in treatments.values() for settings in candidates]
        losses = self._losses(trials, len(candidates), features, target, folds)
        self.cv_results_ = results.assign(loss=losses.mean(axis=0))

        winners = self.cv_results_.groupby("treatment", sort=False)["loss"].idxmin()
        models = fit_each(self.estimator, [trials[n] for n in winners], features, target)
        self.choices_ = self.cv_results_.loc[winners].set_index("treatment")
        self.estimators_ = dict(zip(treatments, models, strict=True))
        self.best_treatment_ = self.choices_["loss"].idxmin()
        self.best_params_ = self.choices_["params"][self.best_treatment_]
        self.best_estimator_ = self.estimators_[self.best_treatment_]
        return self

    def _losses(
        self,
        trials: list[Trial],
        rivals: int,
        features: Features,
        target: np.ndarray,
        folds: list[Split],
    ) -> np.ndarray:
        """Folds by trials. Each run of `rivals` trials competes for one treatment."""
        losses = np.full((len(folds), len(trials)), np.nan)
        parts = prepare([trial.treatment for trial in trials], features, target, folds)

        def run(wanted: np.ndarray) -> None:
            cells = np.argwhere(wanted & np.isnan(losses))
            predicted = predict_all(self.estimator, [(trials[n], parts[f]) for f, n in cells])
            for (fold, number), column in zip(cells, predicted, strict=True):
                losses[fold, number] = self.loss(target[folds[fold][1]], column)

        if not self.prune:
            run(np.array(True))
            return losses

        def least(totals: np.ndarray) -> np.ndarray:
            return np.nanmin(totals.reshape(-1, rivals), axis=1).repeat(rivals)

        floors = np.array(
            [
                [self._floor(trial, part, target[test]) for trial in trials]
                for part, (_, test) in zip(parts, folds, strict=True)
            ]
        )
        alive = floors.sum(axis=0) == least(floors.sum(axis=0))
        # The first fold comes twice: for the likeliest, and then for any others still in the race.
        for done in (1, *range(1, len(folds) + 1)):
            run((np.arange(len(folds)) < done)[:, None] & alive)
            so_far = losses[:done].sum(axis=0)
            run(so_far == least(so_far))
            at_best = np.where(np.isnan(losses), floors, losses).sum(axis=0)
            alive = at_best <= least(losses.sum(axis=0))
        return losses

    def _floor(self, trial: Trial, part: Part, actual: np.ndarray) -> float:
        """The least loss possible, for an estimator that can tell its `reach` before a fit."""
        if not hasattr(self.estimator, "reach"):
            return 0
        training = part.training[id(trial.treatment)]
        model = copy(self.estimator).set_params(**trial.settings)
        return self.loss(actual, actual.clip(*model.reach(training.target, training.weights)))
