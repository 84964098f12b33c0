"""The top of the page: the finding, the watchlist, the portfolio and the lists issued before."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwatch.overruns import folds
from tailwatch.overruns.evaluate import issued
from tailwatch.overruns.features.labels import plain
from tailwatch.overruns.findings.tables import calendar
from tailwatch.overruns.models import watchlist as listing
from tailwatch.report import Field, Panel, ResultTable, Traces, fmt, show
from tailwatch.report.markup import Html

if TYPE_CHECKING:
    from tailwatch.overruns.study import Overruns

_RISERS = 5
_RISE = 0.05
_LEANING = 0.5
_NOTICEABLE = 0.001  # of the portfolio's cost
_FIGURES = {
    "risk": "the risk",
    "cost_risk": "the cost risk",
    "schedule_risk": "the delay risk",
    "delay": "further delay",
    "growth": "cost growth",
    "finish": "the finish month",
}


def finding(study: "Overruns", projects: pd.DataFrame) -> list[str]:
    left_out = [
        f"“{plain(name)}” holds the future, so it was left out of the model."
        for name in study.left_out_
    ]
    return [*_headline(study, projects), *left_out]


def _headline(study: "Overruns", projects: pd.DataFrame) -> list[str]:
    params, month = study.params, fmt.month(study.month_)
    top, running = projects[projects["headline"]], fmt.plural(len(projects), "running project")
    if projects.empty:
        return [f"No project is running in the report of {month}, so there is no watchlist."]
    if projects["risk"].isna().all():
        by_date = projects["completion"].notna().any() and (
            params.rank_by == "risk" or projects["size"].nunique() < 2
        )
        rule = "nearest or most overdue completion date first" if by_date else "largest first"
        return [
            f"No model can be tested: {folds.obstacle(study.outcomes_, params.horizon_months)}.",
            f"So the {running} of {month} are ranked by a rule, {rule}, and nothing is forecast.",
        ]
    within = f"within {fmt.plural(params.horizon_months, 'month')} of {month}"
    first, whole = f"{fmt.count(len(top))} to review first", projects["expected_loss"].sum()
    count = fmt.count(top["risk"].sum())
    if len(top) == len(projects):
        opening = f"Of {running}, about {count} can be expected to overrun {within}."
    elif params.rank_by == "risk" or not whole > 0:
        opening = f"Of {running}, about {count} of the {first} can be expected to overrun {within}."
    else:
        share = fmt.percent(top["expected_loss"].sum() / whole)
        hold = "holds" if len(top) == 1 else "hold"
        opening = f"Of {running}, the {first} {hold} {share} of the loss expected {within}."
    return [opening, _outlook(study.portfolio_.iloc[0], study)]


def _outlook(total: pd.Series, study: "Overruns") -> str:
    parts, unit = [], f" {study.params.unit}".rstrip() if _sized_by_cost(study) else ""
    if total["growth"] >= _NOTICEABLE * total["cost"]:
        growth, low, high = (fmt.compact(total[f"growth{end}"]) for end in ("", "_low", "_high"))
        share = fmt.percent(total["growth"] / total["cost"], 1)
        parts.append(f"costs should grow by {share}, or {growth}{unit} (80% range {low} to {high})")
    elif pd.notna(total["growth"]):
        parts.append("costs should hardly grow")
    if total["delay"] < 0.05:
        parts.append("dates should hardly move")
    elif pd.notna(total["delay"]):
        ends = (total[f"delay{end}"] for end in ("_low", "_high"))
        low, high = (fmt.number(end, 1) for end in ends)
        parts.append(
            f"dates should slip by {fmt.number(total['delay'], 1)} months ({low} to {high})"
        )
    return f"Over the portfolio, {', and '.join(parts)}." if parts else ""


def _sized_by_cost(study: "Overruns") -> bool:
    return bool(study.panel_["size"].equals(study.panel_["cost"]))


def _shown(study: "Overruns") -> frozenset[str]:
    return study.model_.rehearsal_.shown if study.model_ else frozenset()


def _given(projects: pd.DataFrame) -> list[str]:
    """The figures that this panel's columns allow. The risk is split only if it has two kinds."""
    amounts = [
        name for name in ("delay", "growth", "finish") if projects[f"{name}_p50"].notna().any()
    ]
    kinds = ["cost_risk", "schedule_risk"] if {"delay", "growth"} <= set(amounts) else []
    return ["risk", *kinds, *amounts] if projects["risk"].notna().any() else []


def watchlist(study: "Overruns", projects: pd.DataFrame) -> ResultTable:
    unit = f" ({study.params.unit})" if study.params.unit else ""
    shown, given, by_risk = _shown(study), _given(projects), study.params.rank_by == "risk"
    months = partial(fmt.plural, noun="month")
    fields = {
        "rank": Field("Rank"),
        "name": Field("Project"),
        "project_id": Field("Id", detail=True),
        "agency": Field("Agency"),
        "size": Field(("Cost" if _sized_by_cost(study) else "Size") + unit, fmt.compact),
        "expected_loss": Field(f"Expected loss{unit}", fmt.compact),
        "completion": Field("Due", fmt.month),
    }
    risks = {"risk": "Risk", "cost_risk": "Cost risk", "schedule_risk": "Delay risk"}
    for name in (name for name in risks if name in given):
        if name in shown or (name == "risk" and by_risk):
            fields[name] = Field(risks[name], fmt.percent, detail=name != "risk")
    amounts: dict[str, tuple[str, Callable[[Any], str]]] = {
        "delay": ("Delay", months),
        "growth": ("Growth", fmt.percent),
        "finish": ("Finish", fmt.month),
    }
    for name in (name for name in amounts if name in given):
        label, write = amounts[name]
        for level in ("p50", "p80"):
            field = Field(
                f"{label} {level.upper()}", write, detail=(name, level) == ("finish", "p80")
            )
            untested = replace(field, label=f"{field.label} (no tested skill)", detail=True)
            fields[f"{name}_{level}"] = field if name in shown else untested
    fields |= {
        "reasons": Field("Warning signs"),
        "caution": Field("Caution", detail=True),
        "sector": Field("Sector", detail=True),
        "region": Field("Region", detail=True),
        "previous_rank": Field("Rank before", detail=True),
    }
    filled = [name for name in fields if (projects[name].notna() & (projects[name] != "")).any()]
    return ResultTable(
        projects,
        {name: fields[name] for name in filled or fields},
        caption="Projects to review first",
        sheet="Watchlist",
        file="watchlist.csv",
        limit=study.params.capacity,
        carried=list(listing.carried(study.panel_).values()),
        traces=_traces(study.panel_, projects),
    )


def _traces(panel: pd.DataFrame, projects: pd.DataFrame) -> Traces:
    reports = panel[panel["project_id"].isin(projects["project_id"])]
    charts = {
        "Cost": {"cost": "Cost", "expenditure": "Spent"},
        "Due": {"completion": "Due"},
        "Built": {"built": "Built"},
    }
    reports = reports.assign(
        project_id=reports["project_id"].astype("str"),
        month=reports["month"].dt.to_period("M"),
        completion=reports["completion"].dt.to_period("M"),
        built=reports["physical_progress"] / 100,
    )
    panels = []
    for label, series in charts.items():
        if given := {name: text for name, text in series.items() if reports[name].notna().any()}:
            panels.append(Panel(label, given, "steps", percent=label == "Built"))
    return Traces(reports, "project_id", "month", panels)


def key(study: "Overruns", projects: pd.DataFrame) -> list[str]:
    """What the list's columns mean, and which of them have earned no trust."""
    params, given, shown = study.params, _given(projects), _shown(study)
    if not given:
        return []
    rule, horizon = params.overrun, fmt.plural(params.horizon_months, "month")
    prices = {
        "growth": "its expected cost growth",
        "delay": f"{params.delay_cost_percent:g}% for each year of expected delay",
    }
    limits = {
        "growth": f"a cost at least {rule.cost_percent:g}% higher",
        "delay": f"a date at least {fmt.plural(rule.schedule_months, 'month')} later",
    }
    priced = " plus ".join(text for name, text in prices.items() if name in given)
    overrun = " or ".join(text for name, text in limits.items() if name in given) or "an overrun"
    size = "cost" if _sized_by_cost(study) else "size"
    sentences = [
        f"Expected loss is a project's {size} times {priced}, within {horizon}." * bool(priced),
        f"Risk is the chance of {overrun}.",
        "Half of such projects stay within P50, and four in five within P80." * bool(priced),
    ]
    latest = study.features_[study.panel_["month"] == study.month_.start_time]
    floors = {
        "delay": ("the months overdue", projects["completion"] < projects["month"]),
        "growth": ("the money overspent", latest["overspent"] > 0),
    }
    if held := [text for name, (text, rows) in floors.items() if name in given and rows.any()]:
        sentences.append(
            f"They are never less than {' or '.join(held)} already, while risk and expected loss "
            "count only the revisions that reports are likely to show."
        )
    if untested := [_FIGURES[name] for name in given if name not in shown]:
        sentences.append(
            "Rehearsed on this portfolio's recent years, the model showed no clear skill for "
            f"{fmt.listing(untested, 'or')}, so {'it is' if len(untested) == 1 else 'they are'} "
            "kept out of the list's main columns."
        )
    if study.model_ and study.model_.rehearsal_.trust.shares["risk"] < _LEANING:
        simple = "the deadline rule" if "delay" in given else "one rate for all"
        sentences.append(
            f"The model has not clearly beaten {simple} here, so the risks mostly follow that."
        )
    return sentences


def coverage(study: "Overruns", projects: pd.DataFrame) -> list[str]:
    """Who is on the list with less to go on, and who is not on it."""
    marked, missing = (projects["caution"] != "").sum(), len(study.unreported_)
    return [
        f"Ranked with a caution, for having under three reports, a blank date or no cost: "
        f"{fmt.plural(marked, 'project')}." * bool(marked),
        f"Running until recently but absent or empty in this report, and so not ranked: "
        f"{fmt.plural(missing, 'project')}, listed in unreported.csv." * bool(missing),
    ]


def portfolio(study: "Overruns") -> ResultTable | None:
    rows = study.portfolio_
    if rows["expected_loss"].isna().all():
        return None
    unit = f" ({study.params.unit})" if study.params.unit else ""
    money = unit if _sized_by_cost(study) else ""
    fields = {
        "group": Field("Group"),
        "by": Field("Split by", str.capitalize),
        "projects": Field("Projects"),
        "size": Field(("Cost" if _sized_by_cost(study) else "Size") + unit, fmt.compact),
        "expected_loss": Field(f"Expected loss{unit}", fmt.compact),
        "growth": Field(f"Cost growth{money}", fmt.compact, span=("growth_low", "growth_high")),
        "delay": Field(
            "Months of delay", partial(fmt.number, digits=1), span=("delay_low", "delay_high")
        ),
    }
    if not rows["growth"].iloc[0] >= _NOTICEABLE * rows["cost"].iloc[0]:
        del fields["growth"]
    return ResultTable(
        rows.sort_values("expected_loss", ascending=False, kind="stable"),
        {name: field for name, field in fields.items() if rows[name].notna().any()},
        caption="What is at stake, by agency and by sector",
        sheet="Portfolio",
        file="portfolio.csv",
        limit=10,
    )


def risers(study: "Overruns", projects: pd.DataFrame) -> Html | None:
    rose = projects[(projects["risk_change"] >= _RISE) & ("risk" in _shown(study))]
    fields = {
        "name": Field("Project"),
        "rank": Field("Rank"),
        "previous_risk": Field("Risk before", fmt.percent),
        "risk": Field("Risk now", fmt.percent),
        "reasons": Field("Warning signs"),
    }
    caption = f"Largest rises in risk since {fmt.month(study.previous_month_)}"
    return show.table(rose.nlargest(_RISERS, "risk_change"), fields, caption=caption)


def since_issued(study: "Overruns", track_record: pd.DataFrame) -> Html | None:
    """The lists that were really given out: the one test that no tuning can flatter."""
    lists = issued.summary(track_record, study.month_)
    if lists.empty:
        return None
    # The oldest list still open has had longest to come true, unless one is complete.
    over = lists["months_seen"] >= lists["horizon_months"]
    told = lists[over].iloc[0] if over.any() else lists.iloc[-1]
    seen = f"{told['months_seen']:.0f} of its {fmt.plural(told['horizon_months'], 'month')}"
    listed = fmt.plural(told["listed"], "project")
    sentences = [
        f"The list of {fmt.month(told['issued'])} put {listed} first.",
        f"After {seen}, {fmt.count(told['overran'])} of them had overrun"
        + f" and {fmt.count(told['no_news'])} had not reported" * bool(told["no_news"])
        + f"; {fmt.count(told['expected'])} were expected to by the end"
        * pd.notna(told["expected"])
        + ".",
        f"They held {fmt.percent(told['loss_share'])} of the loss; the same number of largest "
        f"projects held {fmt.percent(told['largest_share'])}." * pd.notna(told["loss_share"]),
    ]
    fields = {
        "issued": Field("List of", fmt.month),
        "months_seen": Field("Months seen"),
        "listed": Field("Put first"),
        "expected": Field("Expected to overrun", fmt.count),
        "overran": Field("Have overrun"),
        "no_news": Field("No report since"),
        "loss_share": Field("Share of loss", fmt.percent),
        "largest_share": Field("Largest first", fmt.percent),
        "others_overran": Field("Others that overran", fmt.percent, detail=True),
        "delay_p80_held": Field("Delay within P80", fmt.percent, detail=True),
        "growth_p80_held": Field("Growth within P80", fmt.percent, detail=True),
    }
    fields = {name: field for name, field in fields.items() if lists[name].notna().any()}
    table = show.table(lists, fields, caption="How earlier lists turned out", limit=6)
    return Html(f"{show.text(*sentences)}{table}")


def portfolio_key(study: "Overruns") -> str:
    if study.portfolio_["expected_loss"].isna().all():
        return "Nothing is forecast, so there are no totals."
    both = {"agency", "sector"} <= set(study.portfolio_["by"])
    return (
        "Each project counts once under its agency and once under its sector. " * both
        + "Delay is averaged by size. " * bool(study.portfolio_["delay"].count())
        + "Ranges are 80%, and allow for projects slipping together in a bad year."
    )


def metrics(study: "Overruns", track_record: pd.DataFrame) -> dict[str, Any]:
    """The answer's figures, for metrics.json."""
    rehearsal = study.model_ and study.model_.rehearsal_
    return {
        "forecast": study.portfolio_.head(1),
        "rehearsal": rehearsal and vars(rehearsal) | {"shown": sorted(rehearsal.shown)},
        "folds": calendar(study.folds_),
        "issued": issued.summary(track_record, study.month_),
    }
