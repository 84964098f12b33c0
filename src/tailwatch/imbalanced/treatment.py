"""Ways of treating a training set, and a regressor that applies one as it is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from tailwatch.imbalanced.inputs import Features, as_fitted, training_examples
from tailwatch.imbalanced.lds import LDS
from tailwatch.imbalanced.smogn import SMOGN


@dataclass(frozen=True)
class Treatment:
    """A resampler (with `fit_resample`), then a weighter (with `fit_weights`); None skips one."""

    resampler: Any = None
    weighter: Any = None

    def __sklearn_clone__(self) -> Self:
        # Its parts are cloned when used. Copying them here would hide which are shared.
        return self


class TrainingSet(NamedTuple):
    """Rows ready to be learnt from."""

    features: Features
    target: np.ndarray
    weights: np.ndarray | None


def four_treatments(smogn: Any, lds: Any) -> dict[str, Treatment]:
    """Neither, each and both, named `plain`, `smogn`, `lds` and `smogn_lds`."""
    return {
        "plain": Treatment(),
        "smogn": Treatment(resampler=smogn),
        "lds": Treatment(weighter=lds),
        "smogn_lds": Treatment(smogn, lds),
    }


def graded_treatments(smogn: SMOGN, lds: LDS) -> dict[str, dict[str, Treatment]]:
    """SMOGN, LDS and both, each at several named strengths up to the one given."""
    keeping = clone(smogn).set_params(under_sample=False)
    halfway = clone(smogn).set_params(sampling=smogn.reach / 2)
    mild, medium, half = (clone(lds).set_params(power=lds.power * p) for p in (0.3, 0.6, 0.5))
    return {
        "smogn": {
            "every row kept": Treatment(keeping),
            "halfway": Treatment(halfway),
            "full": Treatment(smogn),
        },
        "lds": {
            "mild": Treatment(weighter=mild),
            "medium": Treatment(weighter=medium),
            "full": Treatment(weighter=lds),
        },
        "smogn_lds": {"mild": Treatment(keeping, half), "full": Treatment(smogn, lds)},
    }


def treated(
    features: Features, target: np.ndarray, treatments: Sequence[Treatment]
) -> list[TrainingSet]:
    """The rows under each treatment. A treatment or a resampler that recurs is applied once."""
    resampled = {id(None): (features, target)}
    sets = {}
    for key, treatment in {id(treatment): treatment for treatment in treatments}.items():
        resampler, weighter = treatment.resampler, treatment.weighter
        if id(resampler) not in resampled:
            fresh = clone(resampler)
            if isinstance(fresh, SMOGN):
                # A fold without rare rows is ordinary here, and would warn once for each fold.
                fresh.set_params(warn=False)
            resampled[id(resampler)] = fresh.fit_resample(features, target)
        rows, labels = resampled[id(resampler)]
        weights = None if weighter is None else clone(weighter).fit_weights(labels)
        sets[key] = TrainingSet(rows, labels, weights)
    return [sets[id(treatment)] for treatment in treatments]


def fitted(estimator: Any, settings: dict[str, Any], training: TrainingSet) -> Any:
    """A copy of the estimator with these settings, fitted on the training set."""
    model = clone(estimator).set_params(**clone(settings, safe=False))
    weights = {} if training.weights is None else {_weight_parameter(model): training.weights}
    model.fit(training.features, training.target, **weights)
    return model


def _weight_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    return "sample_weight"


class Wrapper(RegressorMixin, BaseEstimator):
    """A regressor around an `estimator`, which decides whether features may have gaps."""

    estimator: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


class BalancedRegressor(Wrapper):
    """Any regressor, trained on resampled and weighted rows; prediction touches neither.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> model = BalancedRegressor(Ridge(), resampler=SMOGN(random_state=0), weighter=LDS())
    >>> model.fit(X, np.exp(X[:, 0])).predict(X).shape
    (200,)
    """

    def __init__(self, estimator: Any, *, resampler: Any = None, weighter: Any = None) -> None:
        self.estimator = estimator
        self.resampler = resampler
        self.weighter = weighter

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Resample, weight the resampled labels, and fit `estimator_`."""
        features, target = training_examples(self, X, y)
        [training] = treated(features, target, [Treatment(self.resampler, self.weighter)])
        self.estimator_ = fitted(self.estimator, {}, training)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row."""
        features = as_fitted(self, X)
        return self.estimator_.predict(features)
