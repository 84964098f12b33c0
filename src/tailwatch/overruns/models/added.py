"""A user's scikit-learn estimator, given what the recommended model is given."""

from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.base.additions import seeded
from tailwatch.overruns.history import Past
from tailwatch.overruns.models.inputs import Inputs


class AddedModel:
    """It learns from finished windows, on inputs with no blanks. A regressor's output is a risk."""

    def __init__(self, estimator: Any, seed: int) -> None:
        self.estimator, self.seed = estimator, seed

    def fit(self, past: Past) -> Self:
        rows = past.known
        features, outcome = past.history.features[rows], past.history.outcomes["outcome"][rows]
        self.inputs_, model = Inputs(features), seeded(self.estimator, self.seed)
        self.model_ = model.fit(self.inputs_(features).values, outcome.astype(int).to_numpy())
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        inputs = self.inputs_(features).values
        if hasattr(self.model_, "predict_proba"):
            risk = self.model_.predict_proba(inputs)[:, 1]
        elif hasattr(self.model_, "decision_function"):
            risk = (1 + np.tanh(self.model_.decision_function(inputs))) / 2
        else:
            risk = np.clip(self.model_.predict(inputs), 0, 1)
        return pd.DataFrame({"risk": risk}, features.index)
