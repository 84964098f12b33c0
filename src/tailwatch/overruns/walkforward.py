"""The backtest, and the recommended model's rivals in it.

Each fold's reports are predicted by models that know only what was known when the fold began.
"""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.additions import AddedModel
from tailwatch.overruns.features import reference
from tailwatch.overruns.folds import can_learn
from tailwatch.overruns.history import History, Past
from tailwatch.overruns.models.estimators import Encoder, boost
from tailwatch.overruns.models.recommended import reference_class
from tailwatch.overruns.params import PUBLISHED, Reference, refuse_leaks

FACTS = ["outcome", "kind", "delay_months", "cost_growth", "net_growth", "months_until_event"]
_AS_IN_LIGHTGBM = "learning_rate min_child_samples subsample subsample_freq colsample_bytree"


class Model(Protocol):
    def fit(self, past: Past) -> Self: ...

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """A `risk` for each row, and whatever else the model can say."""


Models = Mapping[str, Model]


@dataclass
class ReferenceModel:
    """The published LightGBM, on finished windows from a project's `first_report` on.

    No early stopping, calibration or threshold is fitted, so none can see the gap months.
    """

    settings: Reference
    seed: int

    def fit(self, past: Past) -> Self:
        settings, outcomes = self.settings, past.history.outcomes
        refuse_leaks(settings.features)
        features = past.history.features[past.known & outcomes["eligible"]]
        # Numbered as they appear in training, so that a later sector renumbers nothing.
        self.sectors_ = features["sector_clean"].dropna().unique().tolist()
        self.booster_ = boost(
            self._matrix(features),
            outcomes["outcome"][features.index].to_numpy(),
            categorical_feature=np.flatnonzero(np.isin(settings.features, "sector_clean")).tolist(),
            num_iterations=settings.trees,
            seed=self.seed,
            objective="binary",
            max_depth=settings.depth,
            num_leaves=settings.leaves,
            **settings.model_dump(include=set(_AS_IN_LIGHTGBM.split())),
        )
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        risk = self.booster_.predict(self._matrix(features), num_threads=1)
        return pd.DataFrame({"risk": risk}, index=features.index)

    def _matrix(self, features: pd.DataFrame) -> np.ndarray:
        codes = features["sector_clean"].cat.set_categories(self.sectors_).cat.codes
        numbers = features.assign(sector_clean=codes.where(codes >= 0))
        return numbers[list(self.settings.features)].to_numpy(float)


@dataclass
class OwnModel:
    """A user's estimator, fitted on finished windows with the recommended model's inputs."""

    estimator: Any
    seed: int

    def fit(self, past: Past) -> Self:
        self.encoder_ = Encoder(features := past.history.features[past.known])
        outcome = past.history.outcomes["outcome"][past.known].to_numpy(int)
        model = AddedModel(self.estimator, "risk", self.seed)
        self.model_ = model.fit(self.encoder_(features).values, outcome)
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        risk = self.model_.predict(self.encoder_(features).values)
        return pd.DataFrame({"risk": risk}, features.index)


def replay(
    history: History, plan: pd.DataFrame, models: Models, withheld: Any = None
) -> pd.DataFrame:
    """Every running project in the test months, with each model's and rule's forecast.

    The outcome is blank where it never became known. Reports marked in `withheld` are kept out of
    training, and only they are forecast.
    """
    predictions = _predict(history, plan, models, withheld)
    frames = history.panel, history.features, history.outcomes
    panel, features, outcomes = (frame.loc[predictions.index] for frame in frames)
    known = outcomes["at_risk"] & outcomes["outcome"].notna()
    outcomes["months_until_event"] = outcomes["event_month"] - outcomes["month"]
    parts = [
        panel[["project_id"]].assign(month=panel["month"].dt.to_period("M")),
        predictions.pop("fold"),
        outcomes.loc[known, FACTS],
        reference.baselines(features, getattr(models.get("reference"), "settings", PUBLISHED)),
        (0 - features["months_to_deadline"].astype(float)).rename("deadline"),  # sooner is riskier
        predictions,
        panel[["size", "cost", "sector"]].assign(tested=known & outcomes["eligible"]),
    ]
    return pd.concat(parts, axis=1).sort_index()


def backtest(
    history: History, plan: pd.DataFrame, models: Models, withheld: Any = None
) -> pd.DataFrame:
    return tested(replay(history, plan, models, withheld))


def tested(replayed: pd.DataFrame) -> pd.DataFrame:
    """The replay's tested reports: a project's third or later, with a known outcome."""
    return replayed[replayed["tested"]].drop(columns="tested").astype({"outcome": int})


def withhold(panel: pd.DataFrame, share: float, seed: int) -> np.ndarray:
    """This share of the projects, each drawn from its own id so that no other project matters."""
    ids = panel["project_id"].cat
    draws = pd.util.hash_array(ids.categories.to_numpy(object), hash_key=f"{seed:016d}")
    return (draws / 2.0**64 < share)[ids.codes]


def unpurged(history: History, fold: pd.Series, model: Model, rows: pd.Index) -> pd.Series:
    """These rows' risks from a model that also learns the outcomes not yet known in this fold."""
    month = history.timeline.month
    hindsight = Past(history, int(month.max()), month <= fold["train_until"])
    return _fit_predict(model, hindsight, rows)["risk"]


def _fit_predict(model: Model, past: Past, rows: pd.Index) -> pd.DataFrame:
    """Fit a copy, so that one configured model can serve every fold at once."""
    return copy(model).fit(past).predict(past.history.features.loc[rows])


def _predict(history: History, plan: pd.DataFrame, models: Models, withheld: Any) -> pd.DataFrame:
    """The running projects of each fold, with its predictions, base rate and reference class."""
    running = (history.panel["state"] == "running").to_numpy()
    allowed, wanted = (True, running) if withheld is None else (~withheld, running & withheld)
    jobs, shared, outcomes, month = [], [], history.outcomes, history.timeline.month
    for _, fold in plan.iterrows():
        past = Past(history, fold["test_from"], allowed & (month <= fold["train_until"]))
        rows = outcomes.index[wanted & (month >= fold["test_from"]) & (month <= fold["test_to"])]
        if len(rows) and can_learn(known := outcomes["outcome"][past.known & outcomes["eligible"]]):
            jobs.append((past, rows))
            same = {"fold": fold["fold"], "base_rate": known.mean(), **reference_class(past)}
            shared.append(pd.DataFrame(same, rows))
    if not jobs:
        return pd.DataFrame(np.nan, outcomes.index[:0], ["fold", "base_rate", *models])
    tasks = (delayed(_fit_predict)(model, *job) for model in models.values() for job in jobs)
    forecasts = iter(Parallel(prefer="threads")(tasks))
    by_model = [pd.concat(islice(forecasts, len(jobs))).rename(columns={"risk": n}) for n in models]
    return pd.concat([*by_model, pd.concat(shared)], axis=1)
