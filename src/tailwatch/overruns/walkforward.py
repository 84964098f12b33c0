"""Predict each fold's reports with a model that knows only what was known when the fold began."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.overruns.folds import can_learn
from tailwatch.overruns.history import History
from tailwatch.overruns.models import rules, training
from tailwatch.overruns.models.reference import ReferenceModel
from tailwatch.overruns.params import MOTION_FEATURES, STATE_FEATURES

WITHHELD_SHARE = 0.2
_OUTCOME_COLUMNS = ["outcome", "kind", "cost_growth", "delay_months"]


def backtest(
    history: History,
    plan: pd.DataFrame,
    models: Mapping[str, training.Model],
    withheld: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row per test report, with its outcome and every model's and rule's score.

    Reports marked in `withheld` are kept out of training, and only they are tested.
    """
    tested, predictions = _predict(history, plan, models, withheld)
    panel, outcomes = history.panel.loc[tested.index], history.outcomes.loc[tested.index]
    features = history.features.loc[tested.index]
    wait = outcomes["event_month"] - outcomes["month"]
    return pd.concat(
        [
            panel[["project_id"]].assign(month=panel["month"].dt.to_period("M")),
            tested[["fold"]],
            outcomes[_OUTCOME_COLUMNS].astype({"outcome": int}).assign(months_until_event=wait),
            rules.scores(features),
            predictions,
            tested[["base_rate"]],
            panel[["sector"]].assign(cost_tier=features["scale_bucket"]),
        ],
        axis=1,
    ).sort_index()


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
    return _predict(history, plan, models, None)[1]


def unpurged(history: History, plan: pd.DataFrame, model: ReferenceModel) -> pd.Series:
    """The last fold's risks from a model that cheats: it learns outcomes not yet known."""
    if plan.empty:
        return pd.Series(name="unpurged", dtype=float)
    fold = plan.iloc[-1]
    hindsight = history.lessons(int(history.outcomes["month"].max()))
    lessons = hindsight[hindsight["month"] <= fold["train_until"]]
    test = history.features[_tested(history, fold)]
    material = training.material(model, history.features, lessons)
    return training.fit_predict(model, *material, test)["risk"].rename("unpurged")


def _tested(history: History, fold: pd.Series) -> pd.Series:
    outcomes = history.outcomes
    inside = outcomes["month"].between(fold["test_from"], fold["test_to"])
    return inside & outcomes["eligible"] & outcomes["outcome"].notna()


def _predict(
    history: History,
    plan: pd.DataFrame,
    models: Mapping[str, training.Model],
    withheld: np.ndarray | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test rows with their fold and its training base rate, and the models' predictions."""
    tested = pd.DataFrame({"fold": 0, "base_rate": np.nan}, history.outcomes.index)
    parts = []
    for _, fold in plan.iterrows():
        lessons, test = history.lessons(fold["test_from"]), _tested(history, fold)
        lessons = lessons[lessons["month"] <= fold["train_until"]]
        if withheld is not None:
            lessons, test = lessons[~withheld[lessons.index]], test & withheld
        known = lessons.loc[lessons["eligible"], "outcome"]
        if can_learn(known) and test.any():
            tested.loc[test, ["fold", "base_rate"]] = fold["fold"], known.mean()
            parts.append((lessons, test))
    if not parts:
        return tested.iloc[:0], pd.DataFrame(
            columns=list(models), index=tested.index[:0], dtype=float
        )
    risks = Parallel(prefer="threads")(
        delayed(training.fit_predict)(
            model, *training.material(model, history.features, lessons), history.features[test]
        )
        for model in models.values()
        for lessons, test in parts
    )
    by_model = [
        pd.concat(risks[place * len(parts) : (place + 1) * len(parts)]).rename(
            columns={"risk": name}
        )
        for place, name in enumerate(models)
    ]
    return tested[tested["fold"] > 0], pd.concat(by_model, axis=1)
