"""Predict each fold's reports with a model that knows only what was known when the fold began."""

from collections.abc import Mapping
from copy import copy
from typing import Protocol, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.overruns.folds import can_learn
from tailwatch.overruns.history import History, Past
from tailwatch.overruns.models import rules
from tailwatch.overruns.models.reference import ReferenceModel
from tailwatch.overruns.params import MOTION_FEATURES, STATE_FEATURES

WITHHELD_SHARE = 0.2
_OUTCOME_COLUMNS = ["outcome", "kind", "cost_growth", "delay_months"]


class Model(Protocol):
    def fit(self, past: Past) -> Self: ...

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """A `risk` for each row, and whatever else the model can say."""


def replay(
    history: History,
    plan: pd.DataFrame,
    models: Mapping[str, Model],
    withheld: np.ndarray | None = None,
) -> pd.DataFrame:
    """Every running project in the test months, with each model's and rule's forecast.

    The outcome is blank where it never became known. Reports marked in `withheld` are kept out of
    training, and only they are forecast.
    """
    running = (history.panel["state"] == "running").to_numpy()
    predictions = _predict(history, plan, models, running, withheld)
    rows = predictions.index
    panel, outcomes = history.panel.loc[rows], history.outcomes.loc[rows]
    features = history.features.loc[rows]
    known = outcomes["at_risk"] & outcomes["outcome"].notna()
    happened = outcomes[_OUTCOME_COLUMNS].assign(
        months_until_event=outcomes["event_month"] - outcomes["month"]
    )
    parts = [
        panel[["project_id"]].assign(month=panel["month"].dt.to_period("M")),
        predictions[["fold"]],
        happened[known],
        rules.scores(features),
        predictions.drop(columns="fold"),
        panel[["size", "cost", "sector"]].assign(cost_tier=features["scale_bucket"]),
        (known & outcomes["eligible"]).rename("tested"),
    ]
    return pd.concat(parts, axis=1).sort_index()


def backtest(
    history: History,
    plan: pd.DataFrame,
    models: Mapping[str, Model],
    withheld: np.ndarray | None = None,
) -> pd.DataFrame:
    """The replay's tested reports: a project's third or later, with a known outcome."""
    return tested(replay(history, plan, models, withheld))


def tested(replayed: pd.DataFrame) -> pd.DataFrame:
    return replayed[replayed["tested"]].drop(columns="tested").astype({"outcome": int})


def withhold(panel: pd.DataFrame, seed: int) -> np.ndarray:
    """A fifth of the projects, each drawn from its own id so that no other project matters."""
    ids = panel["project_id"].cat
    draws = pd.util.hash_array(ids.categories.to_numpy(object), hash_key=f"{seed:016d}")
    return (draws / 2.0**64 < WITHHELD_SHARE)[ids.codes]


def ablation(history: History, plan: pd.DataFrame, model: ReferenceModel) -> pd.DataFrame:
    """The reference model's risks from its `state` features alone, and its `motion` ones."""
    models = {}
    for group, members in {"state": STATE_FEATURES, "motion": MOTION_FEATURES}.items():
        if names := [name for name in model.whitelist if name in members]:
            models[group] = ReferenceModel(model.settings.changed(features=names), model.seed)
    return _predict(history, plan, models, _testable(history), None)[list(models)]


def unpurged(history: History, plan: pd.DataFrame, model: Model) -> pd.Series:
    """The last fold's risks from a model that cheats: it learns outcomes not yet known."""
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
    history: History,
    plan: pd.DataFrame,
    models: Mapping[str, Model],
    wanted: np.ndarray,
    withheld: np.ndarray | None,
) -> pd.DataFrame:
    """The wanted rows of each fold, with its base rate, reference class and predictions."""
    jobs, shared = [], []
    for _, fold in plan.iterrows():
        allowed = history.timeline.month <= fold["train_until"]
        rows = wanted & _inside(history, fold)
        if withheld is not None:
            allowed, rows = allowed & ~withheld, rows & withheld
        past = Past(history, fold["test_from"], allowed)
        known = history.outcomes["outcome"][past.testable]
        if can_learn(known) and rows.any():
            jobs.append((past, rows))
            same = {"fold": fold["fold"], "base_rate": known.mean(), **rules.reference_class(past)}
            shared.append(pd.DataFrame(same, history.panel.index[rows]))
    if not jobs:
        return pd.DataFrame(
            columns=["fold", "base_rate", *models], index=history.panel.index[:0], dtype=float
        )
    forecasts = Parallel(prefer="threads")(
        delayed(_fit_predict)(model, *job) for model in models.values() for job in jobs
    )
    by_model = [
        pd.concat(forecasts[place * len(jobs) : (place + 1) * len(jobs)]).rename(
            columns={"risk": name}
        )
        for place, name in enumerate(models)
    ]
    return pd.concat([*by_model, pd.concat(shared)], axis=1)
