"""The recommended model: one design for every panel, trusted as far as its rehearsal earns."""

from functools import partial
from typing import Self

import pandas as pd

from tailwatch.overruns.history import Past
from tailwatch.overruns.models.forecaster import Forecaster
from tailwatch.overruns.models.rehearsal import REPORTS, TREES, Rehearsal
from tailwatch.overruns.params import Recommended


class RecommendedModel:
    """`risk_only` saves time where nothing else is scored. The risks are the same."""

    def __init__(
        self, settings: Recommended, horizon: int, seed: int, *, risk_only: bool = False
    ) -> None:
        self.risk_only = risk_only
        self.settings = settings
        self.horizon = horizon
        self.seed = seed

    def fit(self, past: Past) -> Self:
        if past.history.horizon != self.horizon:
            raise ValueError("The model and the history must have the same horizon.")
        fit = partial(Forecaster, seed=self.seed, risk_only=self.risk_only)
        self.rehearsal_ = Rehearsal.of(past, partial(fit, trees=TREES, most=REPORTS), self.seed)
        self.parts_ = fit(past, self.settings.trees, self.settings.max_reports)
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
