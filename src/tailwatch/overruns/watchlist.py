"""Every running project in the latest report, ranked, beside the list of the report before."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.overruns import reasons
from tailwatch.overruns.features import outlook
from tailwatch.overruns.folds import can_learn
from tailwatch.overruns.history import History
from tailwatch.overruns.models import rules, training
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.outcomes import FIRST_TESTED_REPORT
from tailwatch.overruns.timeline import month_dates

CHARTED = 6
_FORECASTS = ["risk", "cost_risk", "schedule_risk", "months_to_event"]


@dataclass(frozen=True)
class Watch:
    """`projects` is the list; `paths` has every report of the first few with a history.

    `unreported` were running within the last horizon, but are missing from the latest report.
    """

    projects: pd.DataFrame
    paths: pd.DataFrame
    unreported: pd.DataFrame
    month: pd.Period
    previous_month: pd.Period | None
    previous_size: int


def build(history: History, model: RecommendedModel | None) -> Watch:
    """Without a model, projects are ranked by the deadline rule and no risk is claimed.

    The earlier list comes from a model fitted as of its own month, so it is the list that the
    reader had then.
    """
    months = [int(month) for month in np.unique(history.outcomes["month"])[:-3:-1]]
    models = Parallel(prefer="threads")(
        delayed(_fitted)(model, _material(history, model, month)) for month in months
    )
    now, *before = (_ranked(history, *pair) for pair in zip(models, months, strict=True))
    earlier = (before[0] if before else now.iloc[:0]).set_index("project_id")
    now.insert(8, "reasons", pd.array(_reasons(history, models[0], now.index), "str"))
    projects = now.join(
        earlier[["rank", "risk", "completion"]].add_prefix("previous_"),
        "project_id",
        validate="1:1",
    ).reset_index(drop=True)
    charted = now[history.features.loc[now.index, "observation_number"] >= FIRST_TESTED_REPORT]
    periods = [pd.Period(ordinal=month, freq="M") for month in months]
    return Watch(
        projects.assign(risk_change=projects["risk"] - projects["previous_risk"]),
        _paths(history, models[0], charted["project_id"].head(CHARTED)),
        _unreported(history, months[0]),
        periods[0],
        periods[1] if before else None,
        len(earlier),
    )


def mark_new(watch: Watch, capacity: int) -> pd.DataFrame:
    """The list, with `new` true for those in the top `capacity` now and not in the list before."""
    projects = watch.projects
    entered = (projects["rank"] <= capacity) & ~(projects["previous_rank"] <= capacity)
    return projects.assign(new=entered & (watch.previous_month is not None))


def _material(
    history: History, model: RecommendedModel | None, month: int
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    lessons = history.lessons(month)
    if model is None or not can_learn(lessons["outcome"]):
        return None
    return training.material(model, history.features, lessons)


def _fitted(
    model: RecommendedModel | None, material: tuple[pd.DataFrame, pd.DataFrame] | None
) -> RecommendedModel | None:
    return copy(model).fit(*material) if model and material else None


def _forecast(model: RecommendedModel | None, features: pd.DataFrame) -> pd.DataFrame:
    if model is None or features.empty:
        return pd.DataFrame(np.nan, features.index, _FORECASTS)
    return model.predict(features)


def _ranked(history: History, model: RecommendedModel | None, month: int) -> pd.DataFrame:
    listed = (history.outcomes["month"] == month) & (history.panel["state"] == "running")
    panel, features = history.panel[listed], history.features[listed]
    due = pd.Series(
        month_dates(month + features["months_to_deadline"]), panel.index, name="completion"
    )
    ranked = pd.concat(
        [
            panel[["project_id"]],
            _names(panel),
            panel["month"].dt.to_period("M"),
            _forecast(model, features),
            panel["cost"].rename("money_at_stake"),
            due.dt.to_period("M"),
            _cautions(panel, features["observation_number"]),
            panel[["sector", "agency", "region"]],
            rules.scores(features)["deadline"],
        ],
        axis=1,
    ).sort_values(["risk", "deadline", "money_at_stake"], ascending=False)
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
    return ranked.drop(columns="deadline")


def _names(panel: pd.DataFrame) -> pd.Series:
    return panel["name"].astype("str").fillna(panel["project_id"].astype("str"))


def _cautions(panel: pd.DataFrame, reports: pd.Series) -> pd.Series:
    """What makes a project unlike those that the backtest covers."""
    marks = {
        "too little history": reports < FIRST_TESTED_REPORT,
        "date left blank": panel["completion"].isna(),
        "no cost": panel["cost"].isna(),
    }
    rows = zip(*marks.values(), strict=True)
    text = [
        ", ".join(mark for mark, holds in zip(marks, row, strict=True) if holds) for row in rows
    ]
    return pd.Series(text, panel.index, "str", "caution")


def _reasons(history: History, model: RecommendedModel | None, rows: pd.Index) -> list[str]:
    features = history.features.loc[rows, list(outlook.NAMES)]
    if model is None or features.empty:
        effects = pd.DataFrame({"deadline": 0.0}, rows)
    else:
        effects = model.effects(features)
    outcome = history.outcomes["outcome"].where(history.outcomes["at_risk"])
    rates = outcome.groupby(history.panel["sector"]).transform("mean")
    facts = features.join(history.panel[["agency", "region", "expenditure", "physical_progress"]])
    facts = facts.assign(sector_rate=rates.loc[rows], overall_rate=outcome.mean())
    facts["typical_cost"] = history.panel["cost"].median()
    written = reasons.explain(facts, effects)
    return [text or "too little is reported to give a reason" for text in written]


def _paths(history: History, model: RecommendedModel | None, ids: pd.Series) -> pd.DataFrame:
    panel = history.panel[history.panel["project_id"].isin(ids)]
    risk = _forecast(model, history.features.loc[panel.index])["risk"]
    columns = ["project_id", "month", "cost", "expenditure", "completion"]
    return panel[columns].assign(risk=risk.where(panel["state"] == "running"))


def _unreported(history: History, month: int) -> pd.DataFrame:
    panel, age = history.panel, month - history.outcomes["month"]
    last = ~panel["project_id"].duplicated(keep="last")
    silent = (panel["state"] == "blank") | ((panel["state"] == "running") & (age > 0))
    panel = panel[last & silent & (age <= history.horizon)]
    return panel[["project_id"]].assign(
        name=_names(panel), last_report=panel["month"].dt.to_period("M")
    )
