"""Fit many combinations of treatment and settings through joblib, on the same folds."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, KFold, ParameterGrid, check_cv
from sklearn.utils import _safe_indexing

from tailwatch.errors import InputError
from tailwatch.imbalanced.inputs import Features
from tailwatch.imbalanced.treatment import TrainingSet, Treatment, fitted, treated

Candidates = Iterable[dict[str, Any]] | Mapping[str, Sequence[Any]]
Split = tuple[np.ndarray, np.ndarray]


class Trial(NamedTuple):
    """One way to fit an estimator."""

    treatment: Treatment
    settings: dict[str, Any]


def listed(candidates: Candidates) -> list[dict[str, Any]]:
    """Each candidate's settings. A dict of lists stands for all their combinations."""
    found = list(ParameterGrid(candidates) if isinstance(candidates, Mapping) else candidates)
    if not found:
        raise InputError("There are no candidates. Give [{}] to try the estimator as it is.")
    return found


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


def validate(
    estimator: Any,
    trials: Sequence[Trial],
    features: Features,
    target: np.ndarray,
    folds: Sequence[Split],
) -> list[np.ndarray]:
    """For each fold, its test rows by trials: what each predicts after learning from the rest.

    Only training rows are treated, and each training part once, however many trials share it.
    """
    treatments = [trial.treatment for trial in trials]
    tasks = []
    for train, test in folds:
        sets = treated(_safe_indexing(features, train), target[train], treatments)
        held_out = _safe_indexing(features, test)
        tasks += [
            delayed(_predictions)(estimator, trial.settings, training, held_out)
            for trial, training in zip(trials, sets, strict=True)
        ]
    predicted = Parallel(prefer="threads")(tasks)
    starts = range(0, len(tasks), len(trials))
    return [np.column_stack(predicted[start : start + len(trials)]) for start in starts]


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
