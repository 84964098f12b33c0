"""Fit many combinations of treatment and settings through joblib, on the same folds."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, KFold, ParameterGrid, check_cv

from tailwatch.errors import InputError
from tailwatch.imbalanced.inputs import Features, take
from tailwatch.imbalanced.selection import column_rmse
from tailwatch.imbalanced.treatment import TrainingSet, Treatment, fitted, treated

Candidates = Iterable[dict[str, Any]] | Mapping[str, Sequence[Any]]
Split = tuple[np.ndarray, np.ndarray]
_FEWEST_KEPT = 4


class Trial(NamedTuple):
    """One way to fit an estimator."""

    treatment: Treatment
    settings: dict[str, Any]


class Average(NamedTuple):
    """Fitted models, and each one's share of their prediction."""

    models: list[Any]
    shares: list[float]

    def predict(self, X: Any) -> np.ndarray:
        return np.average([model.predict(X) for model in self.models], 0, self.shares)


def listed(candidates: Candidates) -> list[dict[str, Any]]:
    """Each candidate's settings. A dict of lists stands for all their combinations."""
    found = list(ParameterGrid(candidates) if isinstance(candidates, Mapping) else candidates)
    if not found:
        raise InputError("There are no candidates. Give [{}] to try the estimator as it is.")
    return found


def splits(
    cv: Any, features: Features, target: np.ndarray, groups: ArrayLike | None, seed: int | None
) -> list[Split]:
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


class Part(NamedTuple):
    """One fold: its training rows under each treatment, by the treatment's `id`, and the rest."""

    training: dict[int, TrainingSet]
    held_out: Features


def prepare(
    treatments: Sequence[Treatment], features: Features, target: np.ndarray, folds: Sequence[Split]
) -> list[Part]:
    """Only training rows are treated, and each training part once, however many trials share it."""
    parts = []
    for train, test in folds:
        sets = treated(take(features, train), target[train], treatments)
        parts.append(Part(dict(zip(map(id, treatments), sets, strict=True)), take(features, test)))
    return parts


def predict_all(estimator: Any, tasks: Iterable[tuple[Trial, Part]]) -> list[np.ndarray]:
    """What each trial predicts for its part's held-out rows, after learning from the rest."""
    return Parallel(prefer="threads")(
        delayed(_predictions)(estimator, settings, part.training[id(treatment)], part.held_out)
        for (treatment, settings), part in tasks
    )


def validate(
    estimator: Any,
    trials: Sequence[Trial],
    features: Features,
    target: np.ndarray,
    folds: Sequence[Split],
) -> np.ndarray:
    """The folds' test rows, one fold after another, by trials: what each predicts."""
    parts = prepare([trial.treatment for trial in trials], features, target, folds)
    predicted = predict_all(estimator, [(trial, part) for trial in trials for part in parts])
    return np.concatenate([np.empty(0), *predicted]).reshape(-1, sum(len(b) for _, b in folds)).T


def race(
    estimator: Any,
    trials: Sequence[Trial],
    features: Features,
    target: np.ndarray,
    folds: Sequence[Split],
) -> np.ndarray:
    """As `validate`, but only the better half on the last fold go on. The rest are infinite."""
    last = validate(estimator, trials, features, target, folds[-1:])
    ranked = np.argsort(column_rmse(last, target[folds[-1][1]]), kind="stable")
    kept = ranked[: max(_FEWEST_KEPT, len(trials) // 2)]
    predicted = np.full((sum(len(test) for _, test in folds), len(trials)), np.inf)
    predicted[-len(last) :, kept] = last[:, kept]
    if others := folds[:-1]:
        finalists = [trials[number] for number in kept]
        predicted[: -len(last), kept] = validate(estimator, finalists, features, target, others)
    return predicted


def fit_each(
    estimator: Any, trials: Sequence[Trial], features: Features, target: np.ndarray
) -> list[Any]:
    """A model for each trial, fitted on all the rows."""
    sets = treated(features, target, [trial.treatment for trial in trials])
    return Parallel(prefer="threads")(
        delayed(fitted)(estimator, trial.settings, training)
        for trial, training in zip(trials, sets, strict=True)
    )


def _predictions(
    estimator: Any, settings: dict[str, Any], training: TrainingSet, held_out: Features
) -> np.ndarray:
    return fitted(estimator, settings, training).predict(held_out)
