"""The analyst's own outlier detector, as an engine."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.anomalies.models.engine import Engine
from tailwatch.errors import InputError

SCORERS = ("score_samples", "decision_function")


def refuse_unless_detector(name: str, model: Any) -> None:
    from sklearn.base import BaseEstimator, is_classifier

    supervised = isinstance(model, BaseEstimator) and is_classifier(model)
    if supervised or not any(hasattr(model, scorer) for scorer in SCORERS):
        raise InputError(
            f"The model '{name}' must be an outlier detector, since counts come without labels: one"
            " with score_samples or decision_function, such as IsolationForest() or"
            " LocalOutlierFactor(novelty=True)."
        )


@dataclass
class Added(Engine):
    """A scikit-learn or PyOD detector, given each unit-day's departures and runs."""

    model: Any

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        inputs, self.model_ = self._matrix(features, None)[rows], deepcopy(self.model)
        if getattr(self.model_, "random_state", 0) is None:
            self.model_.random_state = seed
        self.model_.fit(inputs)
        # Libraries disagree on whether a high score is strange or ordinary.
        together = np.cov(self._raw(inputs), abs(inputs).max(axis=1))[0, 1]
        self.sign_ = -1 if together < 0 else 1

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        return self.sign_ * self._raw(self._matrix(features, None)[rows])

    def _raw(self, inputs: np.ndarray) -> np.ndarray:
        scorer = next(name for name in SCORERS if hasattr(self.model_, name))
        return getattr(self.model_, scorer)(inputs)
