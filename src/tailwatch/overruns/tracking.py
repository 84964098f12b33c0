"""From one report to the next: the watchlist, what changed, and the track record."""

from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from tailwatch.base.additions import carried_columns
from tailwatch.cycles import Cycle, Tracker
from tailwatch.evaluation.ranking import chance_in_top
from tailwatch.overruns import outcomes, reasons
from tailwatch.overruns.evaluate import coverage
from tailwatch.overruns.history import History, Timeline, month_numbers, periods, rises
from tailwatch.overruns.models.recommended import FORECASTS, RecommendedModel
from tailwatch.overruns.params import Overrun, Params

# For each order, what breaks ties, or stands in where there is no model.
TIES = {"expected_loss": ["size", "risk", "deadline"], "risk": ["deadline", "size"]}
COLUMNS = [
    *("rank", "project_id", "name", "month", "risk", "cost_risk", "schedule_risk"),
    *("reasons", "size", "expected_loss", "delay_p50", "delay_p80"),
    *("growth_p50", "growth_p80", "finish_p50", "finish_p80", "money_at_stake", "completion"),
    *("caution", "sector", "agency", "region", "previous_rank", "previous_risk"),
    *("previous_completion", "previous_expected_loss", "risk_change", "new"),
]
USUAL_WAIT = 0.75  # the quantile of its waits by which a project has reported; a judgement
MOVES = ("new", "returned", "completed", "stopped", "gone", "blank")  # in or out of the running
ABSENT = ("gone", "blank")
Model = RecommendedModel | None
AS_LISTED = {"project_id": "str", "month": "period[M]", "completion": "period[M]"}


def ranked(history: History, rows: pd.Series, model: Model, params: Params) -> pd.DataFrame:
    """The running projects among these reports. Without a model no forecast is claimed."""
    listed = rows & (history.panel["state"] == "running")
    whole, panel, features = history.panel, history.panel[listed], history.features[listed]
    forecast = model.predict(features) if model else features[[]].reindex(columns=FORECASTS)
    month, price = history.timeline.month[listed], params.delay_cost_percent
    # What makes a project unlike those that the backtest covers.
    cautions = {
        "too little history": features["observation_number"] < params.reference.first_report,
        "date left blank": panel["completion"].isna() & whole["completion"].notna().any(),
        "no cost": panel["cost"].isna() & whole["cost"].notna().any(),
        "no size": panel["size"].isna() & (not whole["size"].equals(whole["cost"])),
    }
    growth, delay = forecast["growth_mean"], forecast["delay_mean"]
    projects = panel.join(forecast).assign(
        project_id=panel["project_id"].astype("str"),
        name=_names(panel),
        month=periods(month),
        completion=periods(month + features["months_to_deadline"]),
        finish_p50=periods(month + forecast["months_to_finish_p50"]),
        finish_p80=periods(month + forecast["months_to_finish_p80"]),
        money_at_stake=panel["cost"],
        caution=_marked(cautions),
        deadline=-features["months_to_deadline"],
        expected_loss=outcomes.loss(panel["size"], growth, delay, price),
    )
    # A project with no size takes the place that it would have at the median size so far.
    size = panel["size"].fillna(whole["size"][whole["month"] <= panel["month"].max()].median())
    order = projects.assign(size=size, expected_loss=outcomes.loss(size, growth, delay, price))
    order = order.sort_values([params.rank_by, *TIES[params.rank_by]], ascending=False)
    return projects.loc[order.index].assign(rank=np.arange(1, len(projects) + 1))


def explained(
    history: History, projects: pd.DataFrame, earlier: pd.DataFrame | None, model: Model, top: int
) -> pd.DataFrame:
    """The list as given out: with reasons, changes since `earlier` and carried columns."""
    features = history.features.loc[projects.index]
    effects = model.effects(features) if model else features[[]]
    before = (projects.iloc[:0] if earlier is None else earlier).set_index("project_id")
    before = before[["rank", "risk", "completion", "expected_loss"]].add_prefix("previous_")
    rows = projects.join(before, "project_id", validate="1:1")
    entered = (rows["rank"] <= top) & ~(rows["previous_rank"] <= top)
    rows["reasons"] = pd.array(reasons.write(history, effects), "str")
    rows["risk_change"] = rows["risk"] - rows["previous_risk"]
    rows["new"] = entered & (earlier is not None)
    headers = carried(history.panel)
    more = rows.filter(["doubt", *headers]).rename(columns=headers)
    return rows[COLUMNS].join(more).reset_index(drop=True)


def carried(panel: pd.DataFrame) -> dict[str, str]:
    """The header in the list of each carried column: the user's own, unless it is taken."""
    return carried_columns(panel, taken=[*COLUMNS, "doubt"])


def changes(history: History, reports: pd.DataFrame) -> pd.DataFrame:
    """Each project that changed since the report before, with the most money first.

    Amounts are costs, or sizes where there are none. `amount_revised` + `amount_moved` (what joined
    or left) is the change in the running total. `reports`, as read, show a cost left blank.
    """
    before, now = _last_two_standings(history)
    ran, runs = before["state"] == "running", now["state"] == "running"
    read = reports[reports["month"] >= before["month"][ran].min()]
    priced = read[read.filter(["cost"]).gt(0).any(axis=1)].set_index(["project_id", "month"]).index
    gave, gives = (at.set_index("month", append=True).index.isin(priced) for at in (before, now))
    amount = "cost" if history.panel["cost"].notna().any() else "size"
    absent, followed = now["state"].isin(ABSENT), (ran | runs) & before["has_run"].eq(True)
    old, new = before[amount].where(followed), now[amount]
    revised = (new - old).where((new / old - 1).abs() > reasons.ROUNDING, 0)
    slip = (month_numbers(now["completion"]) - before["due"]).where(followed & ~absent)
    moved = new.fillna(0) * runs - old.fillna(0) * ran - revised
    revisions = {
        f"{amount} rise": revised > 0,
        f"{amount} cut": revised < 0,
        f"{amount} first given": old.isna() & new.notna(),
        "cost left blank": pd.Series(gave & ~gives, now.index),
        "slip": slip > 0,
        "earlier date": slip < 0,
        "date first given": before["due"].isna() & now["due"].notna(),
        "date left blank": before["completion"].notna() & now["completion"].isna(),
    }
    cases = [
        (ran & runs, _marked(revisions)),
        (runs & followed, "returned"),
        (runs, "new"),
        (ran & (now["state"] == "other"), "stopped"),
        (ran, now["state"]),
        ((now["state"] == "blank") & (now["month"] != before["month"]), "blank"),
        ((now["state"] == "completed") & before["state"].isin(["other", *ABSENT]), "completed"),
    ]
    listed = now["agency"][now["reporting"] & ~absent]
    rows = pd.DataFrame(index=now.index).assign(
        change=pd.Series("", now.index).case_when(cases),
        cost_before=before["cost"],
        cost_now=now["cost"].mask(absent),
        completion_before=periods(before["due"]),
        completion_now=now["completion"].mask(absent).dt.to_period("M"),
        name=_names(now.reset_index()).array,
        **now[["agency", "sector", "region"]],
        size_before=before["size"],
        size_now=now["size"].mask(absent),
        month_before=before["month"].dt.to_period("M"),
        slip_months=slip,
        amount_revised=revised,
        amount_moved=moved.mask(ran & runs & old.notna(), 0),
        whole_agency=absent & now["agency"].notna() & ~now["agency"].isin(listed),
        stake=revised.abs() + moved.abs(),
    )
    rows = rows[rows["change"] != ""].sort_values(["stake", "slip_months"], ascending=False)
    return rows.drop(columns="stake").reset_index().astype({"project_id": "str"})


def _last_two_standings(history: History) -> list[pd.DataFrame]:
    """Each project's last report as of the portfolio's last two; the only one stands for both.

    Projects may report in different months, so one is gone only when it has missed its usual
    turn. Waits are counted in the portfolio's reports, which may be any months apart.
    """
    timeline = history.timeline
    turn = pd.factorize(timeline.month, sort=True)[0]
    panel = history.panel.assign(turn=turn, wait=timeline.change(turn))
    panel["due"] = timeline.latest(month_numbers(panel["completion"]))
    panel["has_run"] = timeline.total(panel["state"] == "running") > 0
    waits = panel.groupby("project_id")["wait"]
    usual = waits.quantile(USUAL_WAIT, interpolation="lower").where(waits.count() > 1)
    usual = usual.fillna(panel["wait"].median()).fillna(1)
    standings = []
    for report in (max(turn.max() - 1, 0), turn.max()):
        last = panel[turn <= report].drop_duplicates("project_id", keep="last")
        last = last.set_index("project_id").reindex(usual.index)
        reporting = report - last["turn"] < usual
        gone = ~reporting & last["state"].isin(["running", "blank"])
        state = last["state"].astype("str").mask(gone, "gone")
        standings.append(last.assign(state=state, reporting=reporting))
    return standings


def latest(panel: pd.DataFrame) -> pd.DataFrame:
    """The last value of each column that each project gave."""
    rows = panel.groupby("project_id", as_index=False).last().astype(AS_LISTED)
    return rows.assign(name=_names(rows)).rename(columns=carried(panel))


def unreported(last: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Projects running within the last horizon, and absent or empty in the latest report."""
    now, empty = last["month"].max(), last["state"] == "blank"
    silent = empty | ((last["state"] == "running") & (last["month"] < now))
    why = np.where(empty, "its last report is empty", "no later report")
    rows = last[["project_id", "name"]].assign(last_report=last["month"], why=why)
    return rows[silent & (last["month"] >= now - horizon)].reset_index(drop=True)


def _names(panel: pd.DataFrame) -> pd.Series:
    return panel["name"].astype("str").fillna(panel["project_id"].astype("str"))


def _marked(marks: dict[str, pd.Series]) -> pd.Series:
    """For each row, the names of the marks that it has."""
    frame = pd.DataFrame(marks)
    return pd.Series([", ".join(compress(marks, row)) for row in frame.values], frame.index, "str")


_TERMS = ["horizon_months", "cost_percent", "schedule_months"]  # of an overrun, when it was issued
_SEEN = ["overran", "settled", "delay_months", "cost_growth"]


class OverrunsTracker(Tracker):
    """In the track record, `overran` is 1 or 0 so far, and blank with no report since.

    It is `settled` once the whole window is known.
    """

    kept = (
        {"project_id": "str", "name": "str", "month": "period[M]", "headline": "bool"}
        | dict.fromkeys(["rank", "risk", "size", "expected_loss"], "float")
        | dict.fromkeys(["delay_p50", "delay_p80", "growth_p50", "growth_p80", *_TERMS], "float")
        | {"money_at_stake": "float", "completion": "period[M]"}
    )

    def __init__(
        self, cycle: Cycle, watchlist: pd.DataFrame, panel: pd.DataFrame, params: Params
    ) -> None:
        super().__init__(cycle)
        self._watchlist, self._panel, self._params = watchlist, panel, params

    def to_issue(self) -> pd.DataFrame:
        terms = {"horizon_months": self._params.horizon_months, **dict(self._params.overrun)}
        return self.listed.assign(**terms)[[*self.kept, "dismissed"]]

    @cached_property
    def last_order(self) -> pd.DataFrame:
        """The projects of the last list that were not dismissed; with none, of the last report."""
        if self.cycle.previous is None:
            return self._watchlist.dropna(subset="previous_rank").sort_values("previous_rank")
        rows = self.cycle.earlier({"project_id": "str", "rank": "float", "dismissed": "bool"})
        rows = rows[(rows["issued"] == self.cycle.previous) & ~rows["dismissed"]]
        return rows.sort_values("rank")

    def summary(self) -> pd.DataFrame:
        """One row per earlier list, the latest first: its headline beside the rest."""
        lists = {}
        for issued, rows in self.track_record.groupby("issued"):
            top, settled = rows[rows["headline"]], rows[rows["settled"]]
            largest = chance_in_top(rows["size"].fillna(0), len(top), rows["issued"])
            lost, horizon = rows["loss"].sum() or np.nan, rows["horizon_months"].iloc[0]
            lists[issued] = {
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
        return pd.DataFrame(reversed(lists.values()))

    def _mark(self) -> pd.DataFrame:
        stake = "expected_loss" if self._watchlist["expected_loss"].notna().any() else "size"
        places = self._params.capacity
        return self.cycle.mark(self._watchlist, "project_id", stake=stake, places=places)

    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        panel = self._panel[["project_id", "month", "cost", "completion", "size", "state"]]
        known = issued[issued["project_id"].isin(panel["project_id"].cat.categories)]
        if known.empty:
            return issued.assign(**dict.fromkeys(_SEEN, np.nan) | {"settled": False}, loss=np.nan)
        start = _starting_values(known, panel)
        lists = known.groupby([*_TERMS, "month"]).groups
        seen = [_seen_since(start.loc[rows], panel, *key[:-1]) for key, rows in lists.items()]
        rows, price = issued.join(pd.concat(seen)[_SEEN]), self._params.delay_cost_percent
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
    labels, timeline = outcomes.label(reports, int(horizon), overrun), Timeline.of(reports)
    rows = np.flatnonzero(reports.index.isin(["start"], level=0))
    seen = rises(reports, rows, timeline.last_within(horizon, rows)).dropna(how="all")
    seen["overran"] = labels["event_month"].notna().to_numpy(float)[seen.index]
    seen["settled"] = labels["outcome"].notna().to_numpy()[seen.index]
    return seen.set_axis(reports.index[seen.index].droplevel())
