"""The sentences and tables of the overruns page: the answer first, then the evidence."""

from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd

from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import Estimate, Verdict
from tailwatch.overruns import folds, tracking
from tailwatch.overruns.evaluate import FEWEST_REPORTS, METRICS, Scored
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.figures import label
from tailwatch.overruns.history import month_dates
from tailwatch.overruns.study import Overruns, OverrunsEvidence
from tailwatch.report import Field, Glossary, Panel, ResultTable, Traces, fmt, say, show, words
from tailwatch.report.markup import Html

# What is worth saying. All are judgements.
MOST_RISERS, LEAST_RISE = 5, 0.05  # in risk, since the report before
LEAST_GROWTH, LEAST_DELAY = 0.001, 0.05  # of the portfolio: a share of its cost, and months
NEARLY_ALL = 0.9  # of the projects, on one list

NOT_MEASURED = "Not measured: too few past reports can be tested."
_AMOUNTS = {"delay": "further delay", "growth": "cost growth", "finish": "the finish month"}
_RISKS = {"risk": "the risk", "cost_risk": "the cost risk", "schedule_risk": "the delay risk"}
_RIVALS = {
    "reference": "the published reference model",
    "deadline": "taking the nearest deadline first",
    "base_rate": "giving the past overrun rate to all",
}


def _interval(estimate: Estimate, digits: int = 3) -> str:
    write = partial(fmt.number, digits=digits)
    return fmt.interval(estimate.value, estimate.low, estimate.high, write)


_COLUMNS = Glossary("overruns", {"estimate": _interval, "method": label})


def _money_columns(study: Overruns) -> Glossary:
    """The glossary for labels that name the unit, or say that a forecast has shown no skill."""
    unit = study.params.unit or None
    size, money = ("Cost", unit) if _sized_by_cost(study) else ("Size", None)
    remarks = {name: None if name in _skilful(study) else "no tested skill" for name in _AMOUNTS}
    return Glossary("overruns", None, size=size, unit=unit, money=money, **remarks)


def _sized_by_cost(study: Overruns) -> bool:
    return bool(study.panel_["size"].equals(study.panel_["cost"]))


def _skilful(study: Overruns) -> tuple[str, ...]:
    return study.model_.validation_.skilful if study.model_ else ()


def _forecasts(projects: pd.DataFrame) -> list[str]:
    """The figures that this panel's columns allow. The risk is split only if it has two kinds."""
    amounts = [name for name in _AMOUNTS if projects[f"{name}_p50"].notna().any()]
    risks = list(_RISKS) if {"delay", "growth"} <= set(amounts) else ["risk"]
    return [*risks, *amounts] if projects["risk"].notna().any() else []


def finding(study: Overruns, projects: pd.DataFrame) -> list[str]:
    left_out = "“{}” holds the future, so it was left out of the model."
    return [*_headline(study, projects), *(left_out.format(plain(n)) for n in study.left_out_)]


def _headline(study: Overruns, projects: pd.DataFrame) -> list[str]:
    params, month = study.params, fmt.month(study.month_)
    top, running = projects[projects["headline"]], fmt.plural(len(projects), "running project")
    if projects.empty:
        return [f"No project is running in the report of {month}, so there is no watchlist."]
    if projects["risk"].isna().all():
        by_date = params.rank_by == "risk" or projects["size"].nunique() < 2
        dated = by_date and projects["completion"].notna().any()
        rule = "nearest or most overdue completion date first" if dated else "largest first"
        return [
            f"No model can be tested: {folds.obstacle(study.outcomes_, params.horizon_months)}.",
            f"So the {running} of {month} are ranked by a rule, {rule}, and nothing is forecast.",
        ]
    whole = projects["expected_loss"].sum()
    if len(top) == len(projects):
        claim = "about {risk:count} can be expected to overrun"
    elif params.rank_by == "risk" or not whole > 0:
        claim = "about {risk:count} of the {top:count} to review first can be expected to overrun"
    else:
        claim = (
            "the {top:count} to review first {top:holds|hold} {share:percent} of the loss expected"
        )
    share = top["expected_loss"].sum() / (whole or 1)
    claim = say(claim, top=len(top), risk=top["risk"].sum(), share=share)
    within = f"within {fmt.plural(params.horizon_months, 'month')} of {month}"
    return [f"Of {running}, {claim} {within}.", _portfolio_outlook(study)]


def _portfolio_outlook(study: Overruns) -> str:
    total, growth, delay = study.portfolio_.iloc[0], "", ""
    if total["growth"] >= LEAST_GROWTH * total["cost"]:
        growth = (
            "costs should grow by {share:percent.1}, or {growth:compact}[ {unit}] "
            "(80% range {growth_low:compact} to {growth_high:compact})"
        )
    elif pd.notna(total["growth"]):
        growth = "costs should hardly grow"
    if total["delay"] >= LEAST_DELAY:
        delay = (
            "dates should slip by {delay:number.1} months "
            "({delay_low:number.1} to {delay_high:number.1})"
        )
    elif pd.notna(total["delay"]):
        delay = "dates should hardly move"
    unit = (study.params.unit or None) if _sized_by_cost(study) else None
    share = total["growth"] / (total["cost"] or 1)
    claims = say(", and ".join(filter(None, [growth, delay])), **total, share=share, unit=unit)
    return f"Over the portfolio, {claims}." if claims else ""


def watchlist(study: Overruns, projects: pd.DataFrame) -> ResultTable:
    """A forecast is among the main columns only if it has shown skill."""
    given, skilful = _forecasts(projects), _skilful(study)
    asked_for = ["risk"] if study.params.rank_by == "risk" else []
    risks = " ".join(name for name in _RISKS if name in given and name in (*skilful, *asked_for))
    columns = (
        f"rank name project_id agency size expected_loss completion {risks} delay_p50 delay_p80 "
        "growth_p50 growth_p80 finish_p50 finish_p80 reasons doubt"
    )
    detail = [f"{name}_p50 {name}_p80" for name in _AMOUNTS if name not in skilful]
    detail += [name for name in risks.split() if name != "risk"]
    detail.append("project_id finish_p80 caution sector region previous_rank")
    if projects.filter(["doubt"])[: study.params.capacity].isna().all(axis=None):
        detail.append("doubt")  # no blank column beside the projects in view
    return ResultTable(
        projects,
        _money_columns(study).fields(projects, columns, detail=" ".join(detail)),
        caption="Projects to review first",
        sheet="Watchlist",
        file="watchlist.csv",
        limit=study.params.capacity,
        carried=list(tracking.carried(study.panel_).values()),
        traces=_traces(study.panel_[study.panel_["project_id"].isin(projects["project_id"])]),
    )


def _traces(reports: pd.DataFrame) -> Traces:
    charts = {
        "Cost": {"cost": "Cost", "expenditure": "Spent"},
        "Due": {"completion": "Due"},
        "Built": {"built": "Built"},
    }
    reports = reports.astype({"project_id": "str", "month": "period[M]", "completion": "period[M]"})
    reports["built"] = reports["physical_progress"] / 100
    panels = []
    for title, series in charts.items():
        if given := {name: text for name, text in series.items() if reports[name].notna().any()}:
            panels.append(Panel(title, given, "steps", percent=title == "Built"))
    return Traces(reports, "project_id", "month", panels)


def key(study: Overruns, projects: pd.DataFrame) -> list[str]:
    """What the list's columns mean, and which of them have shown no skill."""
    params, given = study.params, _forecasts(projects)
    if not given or study.model_ is None:
        return []
    prices, limits, floors = [], [], []
    if "growth" in given:
        prices.append("its expected cost growth")
        limits.append(f"a cost at least {params.overrun.cost_percent:g}% higher")
    if "delay" in given:
        prices.append(f"{params.delay_cost_percent:g}% for each year of expected delay")
        limits.append(
            f"a date at least {fmt.plural(params.overrun.schedule_months, 'month')} later"
        )
        if (projects["completion"] < projects["month"]).any():
            floors.append("the months overdue")
    latest = study.features_[study.panel_["month"] == study.month_.start_time]
    if "growth" in given and (latest["overspent"] > 0).any():
        floors.append("the money overspent")
    unproven = [(_RISKS | _AMOUNTS)[name] for name in given if name not in _skilful(study)]
    rule = "the deadline rule" if "delay" in given else "one rate for all"
    values = {
        "size": "cost" if _sized_by_cost(study) else "size",
        "horizon": params.horizon_months,
        "prices": " plus ".join(prices) or None,
        "limits": " or ".join(limits) or "an overrun",
        "floors": " or ".join(floors) or None,
        "unproven": fmt.listing(unproven, "or") or None,
        "count": len(unproven),
        "rule": rule if study.model_.validation_.shares["risk"] < 0.5 else None,
    }
    sentences = [
        "Expected loss is a project's {size} times {prices}, within {horizon:# month}.",
        "Risk is the chance of {limits}.",
        "Half of such projects stay within P50, and four in five within P80." if prices else "",
        "They are never less than {floors} already, while risk and expected loss count only the "
        "revisions that reports are likely to show.",
        "Tested on this portfolio's recent years, the model showed no clear skill for {unproven}, "
        "so {count:it is|they are} kept out of the list's main columns.",
        "The model has not clearly beaten {rule} here, so the risks mostly follow that.",
    ]
    return [say(sentence, **values) for sentence in sentences]


def cautions(study: Overruns, projects: pd.DataFrame) -> list[str]:
    """Who is on the list with less to go on, and who is not on it."""
    counts = {
        "Ranked with a caution, for having under three reports, a blank date or no cost: "
        "{n:# project}.": (projects["caution"] != "").sum(),
        "Running until recently but absent or empty in this report, and so not ranked: "
        "{n:# project}, listed in unreported.csv.": len(study.unreported_),
    }
    return [say(sentence, n=count) for sentence, count in counts.items() if count]


def portfolio(study: Overruns) -> ResultTable | None:
    rows = study.portfolio_
    if rows["expected_loss"].isna().all():
        return None
    fields = _money_columns(study).fields(rows, "group by projects size expected_loss growth delay")
    if rows["growth"].iloc[0] < LEAST_GROWTH * rows["cost"].iloc[0]:
        del fields["growth"]
    rows = rows.sort_values("expected_loss", ascending=False, kind="stable")
    caption = "What is at stake, by agency and by sector"
    return ResultTable(
        rows, fields, caption=caption, sheet="Portfolio", file="portfolio.csv", limit=10
    )


def portfolio_key(study: Overruns) -> list[str]:
    rows = study.portfolio_
    if rows["expected_loss"].isna().all():
        return ["Nothing is forecast, so there are no totals."]
    both = {"agency", "sector"} <= set(rows["by"])
    return [
        "Each project counts once under its agency and once under its sector." if both else "",
        "Delay is averaged by size." if rows["delay"].count() else "",
        "Ranges are 80%, and allow for projects slipping together in a bad year.",
    ]


def risers(study: Overruns, projects: pd.DataFrame) -> Html | None:
    if "risk" not in _skilful(study):
        return None
    rose = projects[projects["risk_change"] >= LEAST_RISE].nlargest(MOST_RISERS, "risk_change")
    caption = f"Largest rises in risk since {fmt.month(study.previous_month_)}"
    return _COLUMNS.table(rose, "name rank previous_risk risers/risk reasons", caption)


def since_issued(lists: pd.DataFrame) -> Html | None:
    """How the lists that were really given out have turned out."""
    if lists.empty:
        return None
    # The latest list that is complete, or else the one that has had longest to come true.
    complete = lists[lists["months_seen"] >= lists["horizon_months"]]
    row = dict(complete.iloc[0] if len(complete) else lists.iloc[-1])
    sentences = [
        "The list of {issued:month} put {listed:# project} first.",
        "After {months_seen:count} of its {horizon_months:# month}, {overran:count} of them had "
        "overrun[ and {silent:count} had not reported][; {expected:count} were expected to by "
        "the end].",
        "They held {loss_share:percent} of the loss; the same number of largest projects held "
        "{largest_share:percent}.",
    ]
    text = show.text(*(say(each, **row, silent=row["no_news"] or None) for each in sentences))
    main = (
        "issued months_seen listed expected issued/overran no_news issued/loss_share largest_share"
    )
    detail = "others_overran delay_p80_held growth_p80_held"
    table = _COLUMNS.table(lists, main, "How earlier lists turned out", detail, limit=6)
    return Html(f"{text}{table}")


def answer_metrics(study: Overruns, issued: pd.DataFrame) -> dict[str, Any]:
    return {
        "forecast": study.portfolio_.head(1),
        "validation": study.model_ and study.model_.validation_,
        "folds": _calendar(study.folds_),
        "issued": issued,
    }


def trust(evidence: OverrunsEvidence) -> list[str]:
    """The verdict on the list first, then on its risks and its amounts."""
    pooled, tested = evidence.pooled, evidence.backtest
    if tested.empty:
        return ["There is no evidence yet of how often this list is right."]
    if pooled is None:
        sentence = (
            "How often such a list is right is not known: {reports:# past report} could be tested, "
            "and {overruns:count} led to an overrun."
        )
        return [say(sentence, reports=len(tested), overruns=tested["outcome"].sum())]
    verdicts = _against(pooled.paired, "roc_auc", ["deadline", *evidence.models])
    sentences = [
        _list_verdict(evidence),
        f"At telling which projects overrun (ROC-AUC {fmt.number(pooled.area('recommended'))}), "
        f"the risks were {verdicts}.",
    ]
    for name, text in (("delay", "delay"), ("growth", "cost growth")):
        if found := evidence.accuracy.get(name):
            change, verdict = (
                found.ratio.value - 1,
                words.than(found.verdict, "one forecast for all"),
            )
            if found.verdict != "unclear":
                verdict += (
                    f", missing by {fmt.percent(abs(change))} {'more' if change > 0 else 'less'}"
                )
            held = fmt.percent(found.p80_held)
            sentences.append(
                f"Forecasts of {text} were {verdict}, and P80 held {held} of the time."
            )
    return sentences


def _against(paired: Comparison, metric: str, rivals: list[str]) -> str:
    grouped: dict[Verdict, list[str]] = {}
    for rival in rivals:
        if rival in paired.methods and rival != "recommended":
            verdict = paired.verdict(metric, "recommended", rival)
            grouped.setdefault(verdict, []).append(_RIVALS.get(rival, f"“{rival}”"))
    return ", and ".join(
        words.than(verdict, fmt.listing(names, "or" if verdict == "unclear" else "and"))
        for verdict, names in grouped.items()
    )


def _list_verdict(evidence: OverrunsEvidence) -> str:
    lists, order, places = evidence.lists, evidence.order, evidence.params.capacity
    if lists is None or pd.isna(ours := lists.paired.estimate("loss_share", order).value):
        return ""
    if lists.by_lot["loss_share"] > NEARLY_ALL:
        return f"A list of {places} takes in nearly every project, so its order was not tested."
    largest = lists.paired.estimate("loss_share", "size").value
    verdict = lists.paired.verdict("loss_share", order, "size")
    return (
        f"In the backtest, the top {places} held {fmt.percent(ours)} of the loss: "
        f"{words.than(verdict, 'taking the largest first')} ({fmt.percent(largest)})."
    )


def past_lists(evidence: OverrunsEvidence) -> list[str]:
    lists, order = evidence.lists, evidence.order
    if lists is None:
        return [NOT_MEASURED]
    overran, unknown = lists.paired.estimate("overran", order).value, lists.unknown[order]
    entries = fmt.plural(lists.entries[order], "entry", "entries")
    opening = f"The lists of {fmt.plural(lists.months, 'test month')} had {entries}"
    if pd.isna(overran):
        return [f"{opening}, and no outcome among them became known."]
    known = f"The outcome never became known for {fmt.count(unknown)}. Of the rest,"
    return [
        f"{opening}. {known if round(unknown) else 'Every outcome became known:'}",
        f"{fmt.percent(overran)} overran, against a stated risk of "
        f"{fmt.percent(lists.stated[order])} on average.",
    ]


def lists_table(evidence: OverrunsEvidence) -> Html | None:
    if (lists := evidence.lists) is None:
        return None
    figures = lists.paired.table("size").set_index(["metric", "method"])
    rows = pd.DataFrame({"unknown": lists.unknown.round()})
    for name in lists.paired.metrics:
        rows[[name, f"{name}_low", f"{name}_high"]] = figures.loc[name, ["value", "low", "high"]]
    rows["verdict"] = figures.loc["loss_share", "verdict"].drop("size")
    ours = {"expected_loss": "Recommended: expected loss", "recommended": "Recommended: risk"}
    rows = rows.rename(ours | {"size": "Largest first"}).rename(label)
    rows = pd.concat([rows, pd.DataFrame(lists.by_lot, ["At random"])]).reset_index(names="order")
    caption = f"The top {evidence.params.capacity} of each test month"
    return _COLUMNS.table(rows, "order loss_share lists/verdict overran unknown", caption)


def _calendar(plan: pd.DataFrame) -> pd.DataFrame:
    months = ["train_until", "test_from", "test_to"]
    return plan.assign(**{n: pd.PeriodIndex(month_dates(plan[n]), freq="M") for n in months})


def folds_table(plan: pd.DataFrame) -> Html | None:
    columns = "fold test_from test_to train_rows purged_rows test_rows test_overruns"
    return _COLUMNS.table(_calendar(plan), columns, "The folds", limit=len(plan))


def amounts_table(evidence: OverrunsEvidence) -> Html | None:
    rows = []
    for name, found in evidence.accuracy.items():
        rule = "The project's stated date" if name == "finish" else "One forecast for all"
        forecast = _AMOUNTS[name].removeprefix("the ").capitalize()
        rows.append(vars(found) | {"forecast": forecast, "rule": rule})
    columns = "forecast rule ratio verdict p50_held p80_held reports"
    return _COLUMNS.table(pd.DataFrame(rows), columns, "Each forecast against its rule")


def portfolio_ranges(ranges: pd.DataFrame) -> str:
    parts = []
    for name, text in (("growth", "cost growth"), ("delay", "delay")):
        if len(rows := ranges[ranges[name] > 0]):
            held = rows[f"{name}_actual"].between(rows[f"{name}_low"], rows[f"{name}_high"])
            parts.append(f"{text} in {held.sum()} of {len(rows)}")
    sentence = "The portfolio's 80% range held its {parts:listing} test months."
    return say(sentence, parts=parts or None)


def skill(evidence: OverrunsEvidence) -> list[str]:
    if (pooled := evidence.pooled) is None:
        return [NOT_MEASURED]
    share, area = pooled.overruns / pooled.rows, _interval(pooled.estimate("recommended"), 2)
    sentences = [
        f"On {fmt.plural(pooled.rows, 'past report')}, {fmt.percent(share)} of them followed by an "
        f"overrun, the recommended model's ROC-AUC is {area}. As probabilities (Brier score), its "
        f"risks were {_against(pooled.paired, 'brier', [*evidence.models, 'base_rate'])}."
    ]
    for kind, risk in (("cost", "The cost risk"), ("schedule", "The delay risk")):
        count, alone = evidence.kinds[f"{kind}_overruns"], evidence.kinds[f"{kind}_roc_auc"]
        if 0 < count < FEWEST_REPORTS:
            sentences.append(f"{risk} cannot be judged on {fmt.plural(count, 'such overrun')}.")
        elif 0 < count < pooled.overruns:
            sentences.append(f"{risk} alone has ROC-AUC {fmt.number(alone)}.")
    return sentences


def lead_time(evidence: OverrunsEvidence) -> str:
    params, table = evidence.params, evidence.capacity
    if table.empty:
        return NOT_MEASURED
    rows = table[table["top"] == str(params.capacity)].set_index("method")
    if not rows.loc["recommended", "events_warned"] > 0:
        return f"The {params.capacity} riskiest of each report gave warning of no overrun."
    sentence = (
        "Reviewing the {params.capacity} riskiest of each report would have given warning of "
        "{ours.events_warned:percent} of overruns, on average {ours.lead_months:number.1} months "
        "ahead (reference model: {theirs.events_warned:percent}[, {theirs.lead_months:number.1} "
        "months]). A warning is counted from the first alert in a tested month, at most "
        "{params.horizon_months:# month} before the report that shows the overrun."
    )
    return say(sentence, params=params, ours=rows.loc["recommended"], theirs=rows.loc["reference"])


def capacity_table(capacity: pd.DataFrame) -> Html | None:
    """One row per list length and measure, so that methods are compared along a row."""
    measures = {
        "precision": ("Listed that overran", fmt.percent),
        "recall": ("Overruns listed", fmt.percent),
        "lead_months": ("Months of warning", partial(fmt.number, digits=1)),
    }
    rows = pd.DataFrame(
        {"top": f"Top {top}", "measure": text, **part.set_index("method")[measure].map(write)}
        for top, part in capacity.groupby("top", sort=False)
        for measure, (text, write) in measures.items()
    )
    methods = {method: Field(label(method)) for method in capacity["method"]}
    caption = "What each length of list caught, with the riskiest first"
    return show.table(rows, _COLUMNS.fields(rows, "top measure") | methods, caption=caption)


def motion(halves: Scored | None) -> str:
    if halves is None:
        return NOT_MEASURED
    if not {"motion", "state"} <= set(halves.paired.methods):
        return "Not measured: the whitelist holds only one of the two kinds of feature."
    alone = halves.paired.difference("roc_auc", "motion", "state")
    added = halves.paired.difference("roc_auc", "reference", "state")
    return (
        f"Movement was {words.than(alone.verdict(higher_is_better=True), 'standing')}: using it in "
        f"its place changes ROC-AUC by {_interval(alone)}, and adding it by {_interval(added)}."
    )


def leak(evidence: OverrunsEvidence) -> str:
    if evidence.plan.empty:
        return NOT_MEASURED
    opening = "Every score on this page comes from models that knew only what was known then."
    if (effect := evidence.leak) is None:
        return f"{opening} The last fold cannot show what a leak would have done."
    honest, leaky = (fmt.number(effect.area(name)) for name in ("reference", "unpurged"))
    change = _interval(effect.paired.difference("roc_auc", "unpurged", "reference"))
    purged = fmt.plural(evidence.plan["purged_rows"].iloc[-1], "report")
    return (
        f"{opening} Had the last fold also learnt from {purged} whose outcome was still unknown, "
        f"the reference model's ROC-AUC would have read {leaky} in place of {honest}, a change of "
        f"{change}."
    )


def unseen(withheld: Scored | None) -> str:
    if withheld is None:
        return "There are too few reports to test on projects that were kept out of training."
    areas = (f"{label(n)} {_interval(withheld.estimate(n), 2)}" for n in withheld.paired.methods)
    return (
        "ROC-AUC on a fifth of the projects, kept out of training altogether "
        f"({fmt.plural(withheld.rows, 'test report')}): {'; '.join(areas)}."
    )


def thresholds(evidence: OverrunsEvidence) -> str:
    if evidence.pooled is None:
        return NOT_MEASURED
    sentence = (
        "For precision, recall and false alerts, a model alerts at a risk of {risk:percent} or "
        "more[, and the deadline rule when completion is due within {horizon:# month}]."
    )
    horizon = evidence.params.horizon_months if "deadline" in evidence.methods else None
    return say(sentence, risk=evidence.params.alert_risk, horizon=horizon)


def scores_table(scores: pd.DataFrame, *, pooled: bool) -> Html | None:
    rows = scores[(scores["fold"] == 0) == pooled]
    columns = "method roc_auc pr_auc brier precision recall false_alert_rate"
    columns, caption = (
        (columns, "All folds together") if pooled else (f"fold {columns}", "Fold by fold")
    )
    return _COLUMNS.table(rows, columns, caption, limit=30, file="scores.csv")


def gains_table(pooled: Scored | None) -> Html | None:
    if pooled is None:
        return None
    rows = pd.DataFrame(
        {"rival": rival} | {m: pooled.paired.difference(m, "recommended", rival) for m in METRICS}
        for rival in pooled.paired.methods[1:]
    )
    caption = "The recommended model less each rival, on the same reports"
    return _COLUMNS.table(rows, "rival gain/roc_auc gain/pr_auc gain/brier", caption)


def segments_table(evidence: OverrunsEvidence, column: str) -> Html | None:
    """By `sector` or by `cost_tier`."""
    rows, params, caption = (
        evidence.segments[column],
        evidence.params,
        "ROC-AUC in the largest sectors",
    )
    if column == "cost_tier" and len(rows):
        tiers = ["Smallest third", "Middle third", "Largest third"]
        if cuts := [f"{fmt.compact(cut)} {params.unit}".strip() for cut in params.cost_tiers]:
            between = [f"{low} to {high}" for low, high in pairwise(cuts)]
            tiers = [f"Under {cuts[0]}", *between, f"{cuts[-1]} or more"]
        rows, caption = (
            rows.assign(segment=[tiers[int(t)] for t in rows["segment"]]),
            "ROC-AUC by cost",
        )
    fields = _COLUMNS.fields(rows, f"{column}/segment segment/rows overruns")
    for method in rows.columns.drop(list(fields)):
        fields[method] = Field(label(method), None if method == "recommended" else fmt.number)
    return show.table(rows, fields, caption=caption)


def evidence_metrics(evidence: OverrunsEvidence) -> dict[str, Any]:
    names = "scores accuracy portfolio capacity calibration kinds drift segments"
    metrics = {name: getattr(evidence, name) for name in names.split()}
    for name in ("lists", "pooled", "unseen", "ablation", "leak"):
        found, baseline = getattr(evidence, name), "size" if name == "lists" else "reference"
        metrics[name] = found and vars(found) | {"paired": found.paired.table(baseline)}
    return metrics
