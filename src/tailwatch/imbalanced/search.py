"""Cross-validated searches that resample and weight training rows only.

A treatment is a way to balance those rows. A trial is one candidate's settings under one treatment.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone
from sklearn.model_selection import GroupKFold, KFold, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline

from tailwatch.errors import InputError
from tailwatch.evaluation.regression import Metric, median_error
from tailwatch.imbalanced import inputs
from tailwatch.imbalanced.inputs import Features
from tailwatch.imbalanced.smogn import SMOGN


@dataclass(frozen=True)
class Treatment:
    """A resampler (with `fit_resample`), then a weighter (with `fit_weights`); None skips one."""

    resampler: Any = None
    weighter: Any = None

    def __sklearn_clone__(self) -> Self:
        return self  # its parts are cloned when used; copies here would hide which are shared


def four_treatments(smogn: Any, lds: Any) -> dict[str, Treatment]:
    """Neither, each and both, named `plain`, `smogn`, `lds` and `smogn_lds`."""
    return {
        "plain": Treatment(),
        "smogn": Treatment(resampler=smogn),
        "lds": Treatment(weighter=lds),
        "smogn_lds": Treatment(smogn, lds),
    }


class WeightedRows(NamedTuple):
    features: Features
    target: np.ndarray
    weights: np.ndarray | None = None

    def fit(self, estimator: Any, settings: dict[str, Any]) -> Any:
        """A copy of the estimator with these settings, fitted on these rows."""
        model = last = clone(estimator).set_params(**clone(settings, safe=False))
        prefix = ""
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            prefix += f"{name}__"
        weights = {} if self.weights is None else {f"{prefix}sample_weight": self.weights}
        model.fit(self.features, self.target, **weights)
        return model

    def fit_predict(self, estimator: Any, settings: dict[str, Any], test: Features) -> np.ndarray:
        return self.fit(estimator, settings).predict(test)


class TrainingPart:
    """Rows to learn from. Each resampler and weighter runs once, however many trials share it."""

    def __init__(self, features: Features, target: np.ndarray) -> None:
        self.features, self.target = features, target
        self._sets = {(id(None), id(None)): WeightedRows(features, target)}

    def treated(self, treatment: Treatment) -> WeightedRows:
        resampler, weighter = treatment.resampler, treatment.weighter
        if (key := (id(resampler), id(weighter))) in self._sets:
            return self._sets[key]
        if weighter is not None:
            rows = self.treated(Treatment(resampler))
            rows = rows._replace(weights=clone(weighter).fit_weights(rows.target))
        else:
            resampler = clone(resampler)
            if isinstance(resampler, SMOGN):  # a fold without rare rows is ordinary
                resampler.set_params(warn=False)
            rows = WeightedRows(*resampler.fit_resample(self.features, self.target))
        return self._sets.setdefault(key, rows)


@dataclass(repr=False, eq=False)
class Wrapper(RegressorMixin, inputs.Estimator):
    estimator: Any


@dataclass(kw_only=True, repr=False, eq=False)
class BalancedRegressor(Wrapper):
    """Any regressor, trained on resampled and weighted rows; prediction touches neither.

    Attributes
    ----------
    estimator_ : the fitted copy of `estimator`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from tailwatch.imbalanced import LDS
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> model = BalancedRegressor(Ridge(), resampler=SMOGN(random_state=0), weighter=LDS())
    >>> model.fit(X, np.exp(X[:, 0])).predict(X).shape
    (200,)
    """

    resampler: Any = None
    weighter: Any = None

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Resample, weight the resampled labels, and fit `estimator_`."""
        rows = TrainingPart(*inputs.training_examples(self, X, y))
        training = rows.treated(Treatment(self.resampler, self.weighter))
        self.estimator_ = training.fit(self.estimator, {})
        return self

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row."""
        features = inputs.as_fitted(self, X)
        return self.estimator_.predict(features)


@dataclass(frozen=True)
class ForwardFolds:
    """The latest `tested` share of the rows in `n_splits` blocks, each learnt from all before it.

    `groups` holds each row's time, in any row order. Rows with the same time stay together, so few
    different times give fewer folds.

    >>> times = [5, 1, 2, 3, 3, 4]
    >>> [test.tolist() for _, test in ForwardFolds(2).split(times, groups=times)]
    [[3, 4], [0, 5]]
    """

    n_splits: int = 4
    tested: float = 0.6

    def split(
        self, X: Any, y: Any = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of each fold's training and test rows."""
        times, ranks = np.unique([] if groups is None else groups, return_inverse=True)
        if len(times) < 2:
            raise InputError("Forward folds need each row's time in groups, and two or more times.")
        shares = np.linspace(1 - self.tested, 1, self.n_splits, endpoint=False)
        starts = np.sort(ranks)[(shares * len(ranks)).astype(int)]
        # Two times to learn from leave room for an inner fold.
        starts = np.unique(starts.clip(min(2, len(times) - 1)))
        for start, end in zip(starts, [*starts[1:], len(times)], strict=True):
            yield np.flatnonzero(ranks < start), np.flatnonzero((ranks >= start) & (ranks < end))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: ArrayLike | None = None) -> int:
        return self.n_splits if groups is None else len(list(self.split(X, y, groups)))


def splits(
    cv: Any, features: Features, target: np.ndarray, groups: ArrayLike | None, seed: int | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The (train, test) row positions that `cv` stands for. No row or group is on both sides."""
    if isinstance(cv, Integral):
        cv = KFold(cv, shuffle=True, random_state=seed)
    if groups is not None and type(cv) is KFold:
        cv = GroupKFold(cv.n_splits, shuffle=cv.shuffle, random_state=cv.random_state)
    positions = np.arange(len(target))
    found = [(positions[a], positions[b]) for a, b in check_cv(cv).split(features, target, groups)]
    units = positions if groups is None else pd.factorize(np.asarray(groups))[0]
    if any(np.isin(units[test], units[train]).any() for train, test in found):
        shared = "row" if groups is None else "row or group"
        raise InputError(f"A split has the same {shared} in its training and its test part.")
    return found


class Trial(NamedTuple):
    """A candidate's `params` under the `steps` of one named strength of a named treatment."""

    treatment: str
    strength: str
    candidate: int
    params: dict[str, Any]
    steps: Treatment


@dataclass(repr=False, eq=False)
class TreatmentSearch(Wrapper):
    """A search that ends with a model for each treatment; `BalancedSearchCV` describes it."""

    candidates: Iterable[dict[str, Any]] | Mapping[str, Sequence[Any]] = ({},)
    _: KW_ONLY
    cv: Any = 4
    random_state: int | None = 0

    def predict(self, X: Any) -> np.ndarray:
        """The best treatment's prediction for each row."""
        features = inputs.as_fitted(self, X)
        return self.estimators_[self.best_treatment_].predict(features)

    def predict_each(self, X: Any) -> pd.DataFrame:
        """A column of predictions for each treatment, indexed by row position."""
        features = inputs.as_fitted(self, X)
        return pd.DataFrame({name: m.predict(features) for name, m in self.estimators_.items()})


class CrossValidation:
    """A search's rows and folds. `actual` has the folds' test targets in turn."""

    def __init__(self, search: TreatmentSearch, X: Any, y: ArrayLike, groups: Any) -> None:
        features, target = inputs.training_examples(search, X, y)
        given = search.candidates
        self.candidates = list(ParameterGrid(given) if isinstance(given, Mapping) else given)
        if not self.candidates:
            raise InputError("There are no candidates. Give [{}] to try the estimator as it is.")
        folds = splits(search.cv, features, target, groups, search.random_state)
        self.estimator, self.whole = search.estimator, TrainingPart(features, target)
        self.training = [TrainingPart(features.take(a, axis=0), target[a]) for a, _ in folds]
        self.tests = [WeightedRows(features.take(b, axis=0), target[b]) for _, b in folds]
        self.actual = np.concatenate([test.target for test in self.tests])

    def trials(
        self, treatments: Mapping[str, Mapping[str, Treatment]], only: Sequence[int] | None = None
    ) -> list[Trial]:
        """Each strength of each treatment with each candidate, or `only` those numbered."""
        numbers = range(len(self.candidates)) if only is None else only
        return [
            Trial(name, strength, number, self.candidates[number], steps)
            for name, strengths in treatments.items()
            for strength, steps in strengths.items()
            for number in numbers
        ]

    def validate(self, trials: Sequence[Trial], folds: Sequence[int]) -> np.ndarray:
        """The test rows of these folds, one fold after another, by trials: what each predicts."""
        jobs = []
        for trial, fold in product(trials, folds):
            job = delayed(self.training[fold].treated(trial.steps).fit_predict)
            jobs.append(job(self.estimator, trial.params, self.tests[fold].features))
        predicted = np.concatenate([np.empty(0), *Parallel(prefer="threads")(jobs)])
        return predicted.reshape(len(trials), sum(len(self.tests[f].target) for f in folds)).T

    def losses(self, loss: Metric, trials: Sequence[Trial], fold: int) -> list[float]:
        return [loss(self.tests[fold].target, each) for each in self.validate(trials, [fold]).T]

    def best_case(self, trial: Trial, fold: int) -> np.ndarray:
        """The best that a trial could predict in a fold, as far as is known unfitted."""
        if not hasattr(self.estimator, "prediction_bounds"):
            return self.tests[fold].target
        rows = self.training[fold].treated(trial.steps)
        model = copy(self.estimator).set_params(**trial.params)
        return self.tests[fold].target.clip(*model.prediction_bounds(rows.target, rows.weights))

    def refit(self, trials: Iterable[Trial]) -> list[Any]:
        """A model for each trial, fitted on all the rows."""
        jobs = [delayed(self.whole.treated(t.steps).fit)(self.estimator, t.params) for t in trials]
        return Parallel(prefer="threads")(jobs)


@dataclass(kw_only=True, repr=False, eq=False)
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
    prune : skip the remaining folds for a candidate that can no longer win, and give it a loss of
        NaN. The winner is the same, for any loss that does not fall as a miss grows.
    random_state : shuffles the folds when `cv` is a number.

    Attributes
    ----------
    cv_results_ : a frame with a row for each `treatment` and `candidate`: `params` and `loss`.
    choices_ : the winning row for each treatment, indexed by it.
    estimators_ : each treatment's winner, refitted on all the rows.
    best_treatment_, best_params_, best_estimator_ : the overall winner, which `predict` uses.
    """

    treatments: Mapping[str, Treatment] | None = None
    loss: Metric = median_error
    prune: bool = False

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search, then refit the winners. Rows with the same `groups` label share a fold."""
        cv = CrossValidation(self, X, y, groups)
        treatments = self.treatments or {"plain": Treatment()}
        trials = cv.trials({name: {"full": steps} for name, steps in treatments.items()})
        if self.prune:
            rivals = ([t for t in trials if t.treatment == name] for name in treatments)
            losses = np.ravel([_branch_and_bound(cv, each, self.loss) for each in rivals])
        else:
            by_fold = (cv.losses(self.loss, trials, fold) for fold in range(len(cv.tests)))
            losses = np.mean(list(by_fold), axis=0)
        self.cv_results_ = pd.DataFrame(trials)[["treatment", "candidate", "params"]]
        self.cv_results_["loss"] = losses

        winners = self.cv_results_.groupby("treatment", sort=False)["loss"].idxmin()
        self.choices_ = self.cv_results_.loc[winners].set_index("treatment")
        self.estimators_ = dict(zip(treatments, cv.refit(trials[n] for n in winners), strict=True))
        self.best_treatment_ = self.choices_["loss"].idxmin()
        self.best_params_ = self.choices_["params"][self.best_treatment_]
        self.best_estimator_ = self.estimators_[self.best_treatment_]
        return self


def _branch_and_bound(cv: CrossValidation, trials: list[Trial], loss: Metric) -> np.ndarray:
    """Each trial's loss, or NaN once its best case in the remaining folds cannot win."""
    folds = range(len(cv.tests))
    losses = np.array(
        [[loss(cv.tests[f].target, cv.best_case(t, f)) for f in folds] for t in trials]
    )
    fitted, least = np.zeros(losses.shape, dtype=bool), losses.sum(axis=1).min()

    def run(wanted: np.ndarray, fold: int) -> None:
        numbers = np.flatnonzero(wanted & ~fitted[:, fold])
        losses[numbers, fold] = cv.losses(loss, [trials[n] for n in numbers], fold)
        fitted[numbers, fold] = True

    # The first fold comes twice: for the lowest bounds, then for any others that can still win.
    for fold in (0, *folds):
        run(losses.sum(axis=1) <= least, fold)
        so_far = np.where(fitted[:, fold], losses[:, : fold + 1].sum(axis=1), np.inf)
        for later in folds:  # the leader finishes, and sets the total to beat
            run(so_far == so_far.min(), later)
        least = losses[fitted.all(axis=1)].sum(axis=1).min()
    return np.where(fitted.all(axis=1), losses.mean(axis=1), np.nan)


@dataclass(frozen=True)
class NestedResult:
    """What a nested search predicted and chose. Folds count from 0.

    `predictions` has a row for each test row, under the features' index: `fold`, `actual`, a
    column for each treatment, and `recommended`, what that fold's search itself predicts.
    `choices` holds each `fold`'s `choices_`, and whether the `treatment` was `recommended` there.
    """

    predictions: pd.DataFrame
    choices: pd.DataFrame

    def __repr__(self) -> str:
        return f"A nested search: .predictions for {len(self.predictions):,} rows, and .choices."


def nested_search(
    search: TreatmentSearch, X: Any, y: ArrayLike, *, cv: Any = 4, groups: ArrayLike | None = None
) -> NestedResult:
    """Run `search` on the training part of each outer split, and predict its test part.

    `cv` is a number of shuffled folds, a scikit-learn splitter, or (train, test) positions.
    Training rows reach the search in the order given, with their `groups`.
    """
    features, target = inputs.as_examples(X, y)
    predictions, choices = [], []
    for fold, (train, test) in enumerate(splits(cv, features, target, groups, search.random_state)):
        inner_groups = None if groups is None else np.asarray(groups)[train]
        inner = clone(search).fit(features.take(train, axis=0), target[train], inner_groups)
        held_out = features.take(test, axis=0)
        each = inner.predict_each(held_out).assign(recommended=inner.predict(held_out))
        known = pd.DataFrame({"fold": fold, "actual": target[test]})
        predictions.append(known.join(each).set_axis(test))
        won = inner.choices_.index == inner.best_treatment_
        choices.append(inner.choices_.assign(recommended=won))

    tested = pd.concat(predictions).sort_index(kind="stable")
    tested.index = pd.DataFrame(features).index[tested.index]
    return NestedResult(tested, pd.concat(dict(enumerate(choices)), names=["fold"]).reset_index())
