"""The backtest, and the recommended model's rivals in it.

Each fold's reports are predicted by models that know only what was known when the fold began.
"""

from collections.abc import Mapping
from copy import copy
from itertools import islice
from typing import Any, Protocol, Self

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.additions import AddedModel
from tailwatch.overruns.features import reference
from tailwatch.overruns.folds import can_learn
from tailwatch.overruns.history import History, Past
from tailwatch.overruns.models.estimators import Encoder, boost
from tailwatch.overruns.models.recommended import reference_class
from tailwatch.overruns.outcomes import AMOUNTS
from tailwatch.overruns.params import (
    MOTION_FEATURES,
    PUBLISHED,
    STATE_FEATURES,
    Reference,
    refuse_leaks,
)

_OUTCOME_COLUMNS = ["outcome", "kind", *AMOUNTS.values(), "net_growth", "months_until_event"]


class Model(Protocol):
    def fit(self, past: Past) -> Self: ...

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """A `risk` for each row, and whatever else the model can say."""


Models = Mapping[str, Model]


class ReferenceModel:
    """The published LightGBM, on finished windows from a project's `first_report` on.

    No early stopping, calibration or threshold is fitted, so none can see the gap months.
    """

    def __init__(self, settings: Reference, seed: int) -> None:
        self.settings, self.seed, self.whitelist = settings, seed, list(settings.features)

    def fit(self, past: Past) -> Self:
        refuse_leaks(self.whitelist)
        rows, settings = past.testable, self.settings
        features = past.history.features.loc[rows, self.whitelist]
        outcome = past.history.outcomes["outcome"].to_numpy()[rows]
        # Numbered as they appear in training, so that a later category renumbers nothing.
        self.categories_ = {
            name: pd.Index(column.dropna().unique().tolist())
            for name, column in features.select_dtypes("category").items()
        }
        categorical = [self.whitelist.index(name) for name in self.categories_]
        self.booster_ = boost(
            lightgbm.Dataset(self._matrix(features), outcome, categorical_feature=categorical),
            settings.trees,
            self.seed,
            objective="binary",
            learning_rate=settings.learning_rate,
            max_depth=settings.depth,
            num_leaves=settings.leaves,
            min_child_samples=settings.min_child_samples,
            subsample=settings.subsample,
            subsample_freq=settings.subsample_freq,
            colsample_bytree=settings.colsample_bytree,
        )
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        risk = self.booster_.predict(self._matrix(features), num_threads=1)
        return pd.DataFrame({"risk": risk}, index=features.index)

    def _matrix(self, features: pd.DataFrame) -> np.ndarray:
        codes = {
            name: features[name].cat.set_categories(known).cat.codes.replace(-1, np.nan)
            for name, known in self.categories_.items()
        }
        return features[self.whitelist].assign(**codes).to_numpy(float)


class OwnModel:
    """A user's estimator, fitted on finished windows with the recommended model's inputs."""

    def __init__(self, estimator: Any, seed: int) -> None:
        self.estimator, self.seed = estimator, seed

    def fit(self, past: Past) -> Self:
        features = past.history.features[past.known]
        outcome = past.history.outcomes["outcome"][past.known].to_numpy(int)
        self.encoder_ = Encoder(features)
        model = AddedModel(self.estimator, "risk", self.seed)
        self.model_ = model.fit(self.encoder_(features).values, outcome)
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        risk = self.model_.predict(self.encoder_(features).values)
        return pd.DataFrame({"risk": risk}, features.index)


def replay(
    history: History, plan: pd.DataFrame, models: Models, withheld: np.ndarray | None = None
) -> pd.DataFrame:
    """Every running project in the test months, with each model's and rule's forecast.

    The outcome is blank where it never became known. Reports marked in `withheld` are kept out of
    training, and only they are forecast.
    """
    running = (history.panel["state"] == "running").to_numpy()
    if withheld is None:
        predictions = _predict(history, plan, models, running)
    else:
        predictions = _predict(history, plan, models, running & withheld, ~withheld)
    rows = predictions.index
    panel, outcomes = history.panel.loc[rows], history.outcomes.loc[rows]
    features = history.features.loc[rows]
    known = outcomes["at_risk"] & outcomes["outcome"].notna()
    outcomes["months_until_event"] = outcomes["event_month"] - outcomes["month"]
    parts = [
        panel[["project_id"]].assign(month=panel["month"].dt.to_period("M")),
        predictions[["fold"]],
        outcomes.loc[known, _OUTCOME_COLUMNS],
        reference.baselines(features, getattr(models.get("reference"), "settings", PUBLISHED)),
        (0 - features["months_to_deadline"].astype(float)).rename("deadline"),  # sooner is riskier
        predictions.drop(columns="fold"),
        panel[["size", "cost", "sector"]],
        (known & outcomes["eligible"]).rename("tested"),
    ]
    return pd.concat(parts, axis=1).sort_index()


def backtest(
    history: History, plan: pd.DataFrame, models: Models, withheld: np.ndarray | None = None
) -> pd.DataFrame:
    """The replay's tested reports: a project's third or later, with a known outcome."""
    return tested(replay(history, plan, models, withheld))


def tested(replayed: pd.DataFrame) -> pd.DataFrame:
    return replayed[replayed["tested"]].drop(columns="tested").astype({"outcome": int})


def withhold(panel: pd.DataFrame, share: float, seed: int) -> np.ndarray:
    """This share of the projects, each drawn from its own id so that no other project matters."""
    ids = panel["project_id"].cat
    draws = pd.util.hash_array(ids.categories.to_numpy(object), hash_key=f"{seed:016d}")
    return (draws / 2.0**64 < share)[ids.codes]


def ablation(history: History, plan: pd.DataFrame, model: ReferenceModel) -> pd.DataFrame:
    """The reference model's risks from its `state` features alone, and its `motion` ones."""
    models = {}
    for group, members in {"state": STATE_FEATURES, "motion": MOTION_FEATURES}.items():
        if names := [name for name in model.whitelist if name in members]:
            models[group] = ReferenceModel(model.settings.changed(features=names), model.seed)
    return _predict(history, plan, models, _testable(history))[list(models)]


def unpurged(history: History, plan: pd.DataFrame, model: Model) -> pd.Series:
    """The last fold's risks from a model that also learns outcomes that were not yet known."""
    if plan.empty or not plan["purged_rows"].iloc[-1]:
        return pd.Series(name="unpurged", dtype=float)
    fold, month = plan.iloc[-1], history.timeline.month
    hindsight = Past(history, int(month.max()), month <= fold["train_until"])
    rows = _testable(history) & _inside(history, fold)
    return _fit_predict(model, hindsight, rows)["risk"].rename("unpurged")


def _testable(history: History) -> np.ndarray:
    return (history.outcomes["eligible"] & history.outcomes["outcome"].notna()).to_numpy()


def _inside(history: History, fold: pd.Series) -> np.ndarray:
    return history.outcomes["month"].between(fold["test_from"], fold["test_to"]).to_numpy()


def _fit_predict(model: Model, past: Past, rows: np.ndarray) -> pd.DataFrame:
    """Fit a copy, so that one configured model can serve every fold at once."""
    return copy(model).fit(past).predict(past.history.features[rows])


def _predict(
    history: History, plan: pd.DataFrame, models: Models, wanted: np.ndarray, allowed: Any = True
) -> pd.DataFrame:
    """The wanted rows of each fold, with its predictions, base rate and reference class."""
    jobs, shared = [], []
    for _, fold in plan.iterrows():
        training = allowed & (history.timeline.month <= fold["train_until"])
        past, rows = Past(history, fold["test_from"], training), wanted & _inside(history, fold)
        known = history.outcomes["outcome"][past.testable]
        if can_learn(known) and rows.any():
            jobs.append((past, rows))
            same = {"fold": fold["fold"], "base_rate": known.mean(), **reference_class(past)}
            shared.append(pd.DataFrame(same, history.panel.index[rows]))
    if not jobs:
        return pd.DataFrame(np.nan, history.panel.index[:0], ["fold", "base_rate", *models])
    tasks = (delayed(_fit_predict)(model, *job) for model in models.values() for job in jobs)
    forecasts = iter(Parallel(prefer="threads")(tasks))
    by_model = [
        pd.concat(islice(forecasts, len(jobs))).rename(columns={"risk": name}) for name in models
    ]
    return pd.concat([*by_model, pd.concat(shared)], axis=1)
