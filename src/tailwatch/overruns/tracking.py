"""The watchlist from one report to the next: its order, its reasons and its track record."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import compress
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.base.additions import carried_columns
from tailwatch.common import fmt
from tailwatch.cycles import Cycle, Tracker
from tailwatch.evaluation.ranking import chance_in_top
from tailwatch.overruns import outcomes
from tailwatch.overruns.evaluate import coverage
from tailwatch.overruns.features.outlook import TOPICS
from tailwatch.overruns.history import History, month_dates
from tailwatch.overruns.models import recommended
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.params import Overrun, Params
from tailwatch.tables import OWN

# What decides the order, and then what breaks ties or stands in where there is no model.
ORDER = {
    "expected_loss": ["expected_loss", "size", "risk", "deadline"],
    "risk": ["risk", "deadline", "size"],
}
COLUMNS = [
    *("rank", "project_id", "name", "month", "risk", "cost_risk", "schedule_risk"),
    *("reasons", "size", "expected_loss", "delay_p50", "delay_p80"),
    *("growth_p50", "growth_p80", "finish_p50", "finish_p80", "money_at_stake", "completion"),
    *("caution", "sector", "agency", "region", "previous_rank", "previous_risk"),
    *("previous_completion", "previous_expected_loss", "risk_change", "new"),
]

# What is worth giving as a reason. All are judgements.
MOST_REASONS = 3
NEAR_DEADLINE = 1.5  # horizons; a date is often moved some months before it is reached
LEAST_MONTHS, LEAST_POINTS = 3, 15  # idle or late; between shares built, spent and of time used
LEAST_GROWTH, LEAST_OVERSPEND, LEAST_EXCESS = 0.05, 0.01, 0.1
PACE_FACTOR, PACE_MARGIN = 1.25, 0.1  # by which the pace needed exceeds the recent one
# Effects on the log odds. A project's own fact is a warning unless it goes with less trouble in
# this portfolio; a label or a record of others only if it clearly goes with more.
LEAST_OWN_EFFECT, LEAST_CONTEXT_EFFECT = -0.1, 0.15

Facts = Mapping[str, Any]


def ranked(
    history: History, rows: pd.Series, model: RecommendedModel | None, params: Params
) -> pd.DataFrame:
    """The running projects among these reports. Without a model no forecast is claimed."""
    listed = rows & (history.panel["state"] == "running")
    panel, features = history.panel[listed], history.features[listed]
    blank = pd.DataFrame(np.nan, panel.index, recommended.COLUMNS)
    forecast = model.predict(features) if model else blank

    def months_on(months: Any) -> pd.PeriodIndex:
        return pd.PeriodIndex(month_dates(history.outcomes["month"][listed] + months), freq="M")

    growth, delay = forecast["growth_mean"], forecast["delay_mean"]
    projects = panel.join(forecast).assign(
        project_id=panel["project_id"].astype("str"),
        name=_names(panel),
        month=months_on(0),
        completion=months_on(features["months_to_deadline"]),
        finish_p50=months_on(forecast["months_to_finish_p50"]),
        finish_p80=months_on(forecast["months_to_finish_p80"]),
        money_at_stake=panel["cost"],
        caution=_cautions(history.panel, panel, features["observation_number"]),
        deadline=-features["months_to_deadline"],
        expected_loss=outcomes.loss(panel["size"], growth, delay, params.delay_cost_percent),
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
    before = before[["rank", "risk", "completion", "expected_loss"]].add_prefix("previous_")
    rows = projects.join(before, "project_id", validate="1:1")
    entered = (rows["rank"] <= capacity) & ~(rows["previous_rank"] <= capacity)
    rows = rows.assign(
        reasons=pd.array(reasons(facts, effects, history.horizon), "str"),
        risk_change=rows["risk"] - rows["previous_risk"],
        new=entered & (earlier is not None),
    )
    headers = carried(history.panel)
    more = rows.filter(["doubt", *headers]).rename(columns=headers)
    return rows[COLUMNS].join(more).reset_index(drop=True)


def carried(panel: pd.DataFrame) -> dict[str, str]:
    """The header in the list of each carried column: the user's own, unless it is taken."""
    return carried_columns(panel, taken=[*COLUMNS, "doubt"])


def unreported(history: History) -> pd.DataFrame:
    """Projects running within the last horizon, and absent or empty in the latest report."""
    panel, age = history.panel, history.outcomes["month"].max() - history.outcomes["month"]
    last = ~panel["project_id"].duplicated(keep="last")
    silent = (panel["state"] == "blank") | ((panel["state"] == "running") & (age > 0))
    panel = panel[last & silent & (age <= history.horizon)]
    why = np.where(panel["state"] == "blank", "its last report is empty", "no later report")
    columns = {"name": _names(panel), "last_report": panel["month"].dt.to_period("M"), "why": why}
    return panel[["project_id"]].assign(**columns).reset_index(drop=True)


def _names(panel: pd.DataFrame) -> pd.Series:
    return panel["name"].astype("str").fillna(panel["project_id"].astype("str"))


def _cautions(whole: pd.DataFrame, panel: pd.DataFrame, reports: pd.Series) -> pd.Series:
    """What makes a project unlike those that the backtest covers."""
    marks = {
        "too little history": reports < outcomes.FIRST_TESTED_REPORT,
        "date left blank": panel["completion"].isna() & whole["completion"].notna().any(),
        "no cost": panel["cost"].isna() & whole["cost"].notna().any(),
    }
    text = [", ".join(compress(marks, row)) for row in zip(*marks.values(), strict=True)]
    return pd.Series(text, panel.index, "str")


def reasons(facts: pd.DataFrame, effects: pd.DataFrame, horizon: int) -> list[str]:
    """For each row, a date or budget that is running out, then what raises its risk most.

    `facts` holds the features and labels; `effects` what each feature adds to the log odds.
    """
    own = {"pace": _pace, "slips": _slips, "revisions": _revisions, "spending": _spending}
    labels = [name for name in effects if name.startswith(OWN) or name == "status"]
    context = {group: partial(_record, group) for group in ("agency", "region")}
    context |= {name: partial(_label, name) for name in labels}
    writers: list[Callable[[Facts], str]] = [*own.values(), *context.values()]
    by_topic = [effects.filter(list(TOPICS.get(n, [n]))).sum(axis=1) for n in (*own, *context)]
    least = np.repeat([LEAST_OWN_EFFECT, LEAST_CONTEXT_EFFECT], [len(own), len(context)])
    sentences = []
    for row, effect in zip(facts.to_dict("records"), np.column_stack(by_topic), strict=True):
        strongest = [at for at in np.argsort(-effect, kind="stable") if effect[at] >= least[at]]
        signs = [_deadline(row, horizon), _overspent(row), *(writers[at](row) for at in strongest)]
        given = list(filter(None, signs))[:MOST_REASONS]
        sentences.append("; ".join(given) or "no warning sign in its reports")
    return sentences


def _months(count: float) -> str:
    return fmt.plural(count, "month")


def _last(verb: str, months: float) -> str:
    if isnan(months):
        return ""
    return f", last {verb} {_months(months)} ago" if months else f", last {verb} in this report"


def _deadline(facts: Facts, horizon: int) -> str:
    left = facts["months_to_deadline"]
    if not (left <= NEAR_DEADLINE * horizon or facts["built_behind_clock"] >= LEAST_POINTS):
        return ""
    when = f"due in {_months(left)}" if left > 0 else f"{_months(-left)} overdue"
    when = "due this month" if left == 0 else when
    for measure, column in (("built", "physical_progress"), ("spent", "expenditure")):
        if not isnan(facts[measure]) and not (measure == "spent" and facts["overspent"] > 0):
            stale = " when last reported" if isnan(facts[column]) else ""
            return f"{when}, {facts[measure]:.0f}% {measure}{stale}"
    return when


def _overspent(facts: Facts) -> str:
    over = facts["overspent"]
    if over >= 1:
        return f"has spent {over + 1:,.1f} times its cost"
    return f"has spent {over:.0%} more than its cost" if over >= LEAST_OVERSPEND else ""


def _pace(facts: Facts) -> str:
    measure, doing = ("spent", "spending") if isnan(facts["built"]) else ("built", "building")
    pace, needed = facts[f"{measure}_pace"], facts[f"{measure}_pace_needed"]
    if not needed > 0:
        return ""
    if (idle := facts[f"{measure}_months_idle"]) >= LEAST_MONTHS:
        return f"no {doing} reported for {_months(idle)}"
    if facts["months_to_deadline"] > 0 and needed >= PACE_FACTOR * pace + PACE_MARGIN:
        return f"{doing} {pace:z.1f}% a month, needs {needed:.1f}% to finish on time"
    return ""


def _spending(facts: Facts) -> str:
    if facts["spent_ahead_of_built"] >= LEAST_POINTS and not _overspent(facts):
        return f"{facts['spent']:.0f}% spent but {facts['built']:.0f}% built"
    return ""


def _slips(facts: Facts) -> str:
    late, last = facts["months_late"], _last("slipped", facts["months_since_slip"])
    return f"{_months(late)} behind its first date{last}" if late >= LEAST_MONTHS else ""


def _revisions(facts: Facts) -> str:
    growth, last = facts["cost_growth_so_far"], _last("raised", facts["months_since_cost_rise"])
    if growth >= 4:  # "5 times" reads better than "400% above"
        return f"cost {growth + 1:,.0f} times the original{last}"
    return f"cost {growth:.0%} above the original{last}" if growth >= LEAST_GROWTH else ""


def _record(group: str, facts: Facts) -> str:
    habits = {"moves dates": facts[f"{group}_slips"], "raises costs": facts[f"{group}_cost_rises"]}
    habit, excess = max(habits.items(), key=lambda item: item[1])
    if not excess >= LEAST_EXCESS:
        return ""
    return f"{facts[group]} {habit} in {100 * excess:.0f} more reports per 100 than average"


def _label(name: str, facts: Facts) -> str:
    value = facts[name]
    written = "blank" if pd.isna(value) else f"{value:,.4g}" if isinstance(value, float) else value
    return f"{name.removeprefix(OWN)}: {written}"


_TERMS = ["horizon_months", "cost_percent", "schedule_months"]  # of an overrun, when it was issued
_SEEN = ["overran", "settled", "delay_months", "cost_growth", "loss"]
_KEPT = {
    **{"project_id": "str", "name": "str", "month": "period[M]", "headline": "bool"},
    **dict.fromkeys(["rank", "risk", "size", "expected_loss"], "float"),
    **dict.fromkeys(["delay_p50", "delay_p80", "growth_p50", "growth_p80", *_TERMS], "float"),
    **{"money_at_stake": "float", "completion": "period[M]"},
}


class OverrunsTracker(Tracker):
    """In the track record, `overran` is 1 or 0 so far, and blank with no report since.

    It is `settled` once the whole window is known.
    """

    kept = _KEPT

    def __init__(
        self, cycle: Cycle, watchlist: pd.DataFrame, panel: pd.DataFrame, params: Params
    ) -> None:
        super().__init__(cycle)
        self._watchlist, self._panel, self._params = watchlist, panel, params

    def to_issue(self) -> pd.DataFrame:
        terms = {"horizon_months": self._params.horizon_months, **dict(self._params.overrun)}
        return self.listed.assign(**terms)[[*self.kept, "dismissed"]]

    def summary(self) -> pd.DataFrame:
        """One row per earlier list, the latest first: its headline beside the rest."""
        lists = []
        for issued, rows in self.track_record.groupby("issued"):
            top, settled = rows[rows["headline"]], rows[rows["settled"]]
            largest = chance_in_top(rows["size"].fillna(0), len(top), rows["issued"])
            lost, horizon = rows["loss"].sum() or np.nan, rows["horizon_months"].iloc[0]
            summary = {
                "issued": issued,
                "months_seen": min((self.cycle.date - issued).n, horizon),
                "horizon_months": horizon,
                "listed": len(top),
                "expected": top["risk"].sum(min_count=1),
                "overran": top["overran"].sum(),
                "no_news": top["overran"].isna().sum(),
                "others_overran": rows.loc[~rows["headline"], "overran"].mean(),
                "loss_share": top["loss"].sum() / lost,
                "largest_share": (largest * rows["loss"]).sum() / lost,
                "delay_p80_held": coverage(settled, "delay", "p80"),
                "growth_p80_held": coverage(settled, "growth", "p80"),
            }
            lists.append(summary)
        return pd.DataFrame(lists[::-1])

    def _mark(self) -> pd.DataFrame:
        stake = "expected_loss" if self._watchlist["expected_loss"].notna().any() else "size"
        places = self._params.capacity
        return self.cycle.mark(self._watchlist, "project_id", stake=stake, places=places)

    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        panel = self._panel[["project_id", "month", "cost", "completion", "size", "state"]]
        known = issued[issued["project_id"].isin(panel["project_id"].cat.categories)]
        if known.empty:
            return issued.assign(**dict.fromkeys(_SEEN, np.nan) | {"settled": False})
        start = _starting_values(known, panel)
        lists = known.groupby([*_TERMS, "month"]).groups
        seen = [_seen_since(start.loc[rows], panel, *key[:-1]) for key, rows in lists.items()]
        rows, price = issued.join(pd.concat(seen)), self._params.delay_cost_percent
        loss = outcomes.loss(start["size"], rows["cost_growth"], rows["delay_months"], price)
        return rows.assign(settled=rows["settled"].eq(True), loss=loss).sort_values("rank")


def _starting_values(issued: pd.DataFrame, panel: pd.DataFrame) -> pd.DataFrame:
    """The issued rows as reports, with the values that their overruns are measured from.

    They are those of the report as now read. Without that, they are as issued, unless the reports
    before and after both lie to one side: then the issued value was a blip, and the earlier stands.
    """
    keys, values = ["project_id", "month"], ["cost", "completion", "size"]
    rows = issued.assign(cost=issued["money_at_stake"], state="running")
    rows = rows[panel.columns].astype(panel.dtypes)
    now = rows[keys].join(panel.set_index(keys), keys)[values]
    # Each issued row is put, blank, just ahead of its month's report, and filled from either side.
    stacked = pd.concat({"issued": rows[keys], "panel": panel}).sort_values(keys)
    by_project = stacked.groupby("project_id")[values]
    before = by_project.ffill().loc["issued"].reindex(rows.index)
    after = by_project.bfill().loc["issued"].reindex(rows.index)
    then = rows[values]
    blip = ((then > before) & (then > after)) | ((then < before) & (then < after))
    return rows.assign(**now.fillna(then.mask(blip)).fillna(before))


def _seen_since(
    start: pd.DataFrame, panel: pd.DataFrame, horizon: float, cost: float, delay: float
) -> pd.DataFrame:
    """The outcomes so far of one list's rows, for those with a report in their window."""
    later = panel[panel["month"] > start["month"].max()]
    reports = pd.concat({"start": start, "later": later}).sort_values("project_id", kind="stable")
    overrun = Overrun(cost_percent=cost, schedule_months=int(delay))
    labels = outcomes.label(reports, int(horizon), overrun).loc["start"]
    amounts = outcomes.so_far(reports, int(horizon)).loc["start"].dropna(how="all")
    overran, settled = labels["event_month"].notna().astype(float), labels["outcome"].notna()
    return pd.DataFrame({"overran": overran, "settled": settled}).join(amounts, how="inner")
