"""The reference model: LightGBM on finished windows, from a project's third report on."""

from typing import Self

import numpy as np
import pandas as pd

from tailwatch.overruns.features.guard import refuse_leaks
from tailwatch.overruns.history import Past
from tailwatch.overruns.models import boosting
from tailwatch.overruns.params import REFERENCE_FEATURES, Reference


class ReferenceModel:
    """No early stopping, calibration or threshold is fitted, so none can see the gap months."""

    def __init__(self, settings: Reference, seed: int) -> None:
        self.settings = settings
        self.seed = seed
        self.whitelist = settings.features

    def fit(self, past: Past) -> Self:
        refuse_leaks(self.whitelist, REFERENCE_FEATURES)
        rows = past.testable
        features = past.history.features.loc[rows, list(self.whitelist)]
        outcome = past.history.outcomes["outcome"].to_numpy()[rows]
        self.columns_ = list(features.columns)
        # Numbered as they appear in training, so that a later category renumbers nothing.
        self.categories_ = {
            name: pd.Index(column.dropna().unique().tolist())
            for name, column in features.select_dtypes("category").items()
        }
        categorical = [self.columns_.index(name) for name in self.categories_]
        settings = self.settings
        self.booster_ = boosting.train(
            boosting.rows(self._matrix(features), outcome, categorical_feature=categorical),
            settings.trees,
            self.seed,
            objective="binary",
            learning_rate=settings.learning_rate,
            max_depth=settings.depth,
            num_leaves=settings.leaves,
            min_child_samples=settings.min_child_samples,
            subsample=settings.subsample,
            colsample_bytree=settings.colsample_bytree,
        )
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        risk = boosting.predict(self.booster_, self._matrix(features))
        return pd.DataFrame({"risk": risk}, index=features.index)

    def _matrix(self, features: pd.DataFrame) -> np.ndarray:
        codes = {
            name: features[name].cat.set_categories(known).cat.codes.replace(-1, np.nan)
            for name, known in self.categories_.items()
        }
        return features[self.columns_].assign(**codes).to_numpy(float)
