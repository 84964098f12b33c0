"""The recommended model: one design for every panel, trusted as far as its rehearsal earns."""

from typing import Self

import pandas as pd

from tailwatch.overruns.history import Past
from tailwatch.overruns.models.forecaster import Forecaster
from tailwatch.overruns.models.rehearsal import Rehearsal
from tailwatch.overruns.params import Recommended


class RecommendedModel:
    def __init__(self, settings: Recommended, horizon: int, seed: int) -> None:
        self.settings = settings
        self.horizon = horizon
        self.seed = seed

    def fit(self, past: Past) -> Self:
        if past.history.horizon != self.horizon:
            raise ValueError("The model and the history must have the same horizon.")
        self.rehearsal_ = Rehearsal.of(past, self.seed)
        self.parts_ = Forecaster(past, self.settings.trees, self.settings.max_reports, self.seed)
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """The risk of any overrun and of each kind, how late and how much, and when it finishes."""
        swings = {f"{name}_swing": swing for name, swing in self.rehearsal_.swings.items()}
        return self.parts_.predict(features, self.rehearsal_.trust).assign(**swings)

    def effects(self, features: pd.DataFrame) -> pd.DataFrame:
        """What each feature adds to the hazard model's log odds, against the training mean."""
        if self.parts_.risk is None:
            return features[[]]
        names = self.parts_.inputs.names
        unusual = self.parts_.inputs(features).values - self.parts_.centre
        added = unusual * self.parts_.risk.hazard.effects_
        effects = pd.DataFrame(added[:, : len(names)], features.index, names)
        return effects.T.groupby(level=0).sum().T
