"""Every running project in a report, ranked, beside the list of the report before."""

import numpy as np
import pandas as pd

from tailwatch.overruns.folds import can_learn
from tailwatch.overruns.history import History, Past
from tailwatch.overruns.history.timeline import month_dates
from tailwatch.overruns.load.panel import CARRIED
from tailwatch.overruns.models import forecaster, portfolio, reasons
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.outcomes import FIRST_TESTED_REPORT
from tailwatch.overruns.params import Params, Recommended

# What decides the order, and then what breaks ties or stands in where there is no model.
ORDER = {
    "expected_loss": ["expected_loss", "size", "risk", "deadline"],
    "risk": ["risk", "deadline", "size"],
}
COLUMNS = [
    *("rank", "project_id", "name", "month", "risk", "cost_risk", "schedule_risk"),
    *("months_to_event", "reasons", "size", "expected_loss", "delay_p50", "delay_p80"),
    *("growth_p50", "growth_p80", "finish_p50", "finish_p80", "money_at_stake", "completion"),
    *("caution", "sector", "agency", "region", "previous_rank", "previous_risk"),
    *("previous_completion", "previous_expected_loss", "risk_change", "new"),
]
_COMPARED = ["rank", "risk", "completion", "expected_loss"]


def fitted(
    history: History, month: int, settings: Recommended, seed: int
) -> RecommendedModel | None:
    """The model that a user would have had in that month, if enough was known for one."""
    past = Past(history, month)
    if not can_learn(history.outcomes["outcome"][past.known]):
        return None
    return RecommendedModel(settings, history.horizon, seed).fit(past)


def ranked(
    history: History, rows: pd.Series, model: RecommendedModel | None, params: Params
) -> pd.DataFrame:
    """The running projects among these reports. Without a model no forecast is claimed."""
    listed = rows & (history.panel["state"] == "running")
    panel, features = history.panel[listed], history.features[listed]
    month = history.outcomes.loc[listed, "month"]
    blank = [*forecaster.COLUMNS, "delay_swing", "growth_swing"]
    forecast = model.predict(features) if model else pd.DataFrame(np.nan, panel.index, blank)
    months_on = {
        "month": 0,
        "completion": features["months_to_deadline"],
        "finish_p50": forecast["months_to_finish_p50"],
        "finish_p80": forecast["months_to_finish_p80"],
    }
    projects = panel.join(forecast).assign(
        **{
            name: pd.PeriodIndex(month_dates(month + on), freq="M")
            for name, on in months_on.items()
        },
        project_id=panel["project_id"].astype("str"),
        name=_names(panel),
        money_at_stake=panel["cost"],
        caution=_cautions(history.panel, panel, features["observation_number"]),
        deadline=-features["months_to_deadline"],
        expected_loss=lambda rows: portfolio.expected_loss(rows, params.delay_cost_percent),
    )
    projects = projects.sort_values(ORDER[params.rank_by], ascending=False)
    return projects.assign(rank=np.arange(1, len(projects) + 1))


def explained(
    history: History,
    projects: pd.DataFrame,
    earlier: pd.DataFrame | None,
    model: RecommendedModel | None,
    capacity: int,
) -> pd.DataFrame:
    """The list as given out: with reasons, changes since `earlier` and carried columns."""
    features = history.features.loc[projects.index]
    effects = model.effects(features) if model and len(features) else features[[]]
    facts = features.join(projects[["agency", "region", "expenditure", "physical_progress"]])
    before = (projects.iloc[:0] if earlier is None else earlier).set_index("project_id")
    rows = projects.join(before[_COMPARED].add_prefix("previous_"), "project_id", validate="1:1")
    entered = (rows["rank"] <= capacity) & ~(rows["previous_rank"] <= capacity)
    rows = rows.assign(
        reasons=pd.array(reasons.explain(facts, effects, history.horizon), "str"),
        risk_change=rows["risk"] - rows["previous_risk"],
        new=entered & (earlier is not None),
    )
    headers = carried(history.panel)
    return rows[COLUMNS].join(rows[list(headers)].rename(columns=headers)).reset_index(drop=True)


def carried(panel: pd.DataFrame) -> dict[str, str]:
    """The header in the list of each carried column: the user's own, unless it is taken."""
    taken = {*COLUMNS, "headline", "dismissed", "review", "review_note"}
    headers = {name: name.removeprefix(CARRIED) for name in panel if name.startswith(CARRIED)}
    return {name: header + " (as given)" * (header in taken) for name, header in headers.items()}


def unreported(history: History) -> pd.DataFrame:
    """Projects running within the last horizon, and absent or empty in the latest report."""
    panel, age = history.panel, history.outcomes["month"].max() - history.outcomes["month"]
    last = ~panel["project_id"].duplicated(keep="last")
    silent = (panel["state"] == "blank") | ((panel["state"] == "running") & (age > 0))
    panel = panel[last & silent & (age <= history.horizon)]
    return (
        panel[["project_id"]]
        .assign(
            name=_names(panel),
            last_report=panel["month"].dt.to_period("M"),
            why=np.where(panel["state"] == "blank", "its last report is empty", "no later report"),
        )
        .reset_index(drop=True)
    )


def _names(panel: pd.DataFrame) -> pd.Series:
    return panel["name"].astype("str").fillna(panel["project_id"].astype("str"))


def _cautions(whole: pd.DataFrame, panel: pd.DataFrame, reports: pd.Series) -> pd.Series:
    """What makes a project unlike those that the backtest covers."""
    marks = {
        "too little history": reports < FIRST_TESTED_REPORT,
        "date left blank": panel["completion"].isna() & whole["completion"].notna().any(),
        "no cost": panel["cost"].isna() & whole["cost"].notna().any(),
    }
    rows = zip(*marks.values(), strict=True)
    text = [
        ", ".join(mark for mark, holds in zip(marks, row, strict=True) if holds) for row in rows
    ]
    return pd.Series(text, panel.index, "str")
