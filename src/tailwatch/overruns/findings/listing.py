"""The top of the page: the finding, the watchlist and what changed."""

import pandas as pd

from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.intervals import Estimate
from tailwatch.overruns import figures
from tailwatch.overruns.evaluate import Comparison
from tailwatch.overruns.findings.evidence import standing
from tailwatch.overruns.params import Params
from tailwatch.overruns.watchlist import Watch
from tailwatch.report import Card, Field, fmt, show
from tailwatch.report.markup import Html

_RISERS = 5
_LONGEST_NAME = 90


def summary(
    watch: Watch,
    pooled: Comparison,
    hit_rates: dict[str, Estimate],
    checks: list[Check],
    params: Params,
) -> list[str]:
    sentences = _finding(watch, pooled, hit_rates, checks, params)
    if len(watch.projects) < watch.previous_size / 2:
        sentences.append(
            f"The report of {fmt.month(watch.previous_month)} had {fmt.count(watch.previous_size)} "
            f"running projects. If the latest is incomplete or misdated, set as_of to "
            f"{watch.previous_month}."
        )
    return sentences


def _finding(
    watch: Watch,
    pooled: Comparison,
    hit_rates: dict[str, Estimate],
    checks: list[Check],
    params: Params,
) -> list[str]:
    projects, month = watch.projects, fmt.month(watch.month)
    top, running = projects.head(params.capacity), fmt.plural(len(projects), "running project")
    if projects.empty:
        return [f"No project is running in the report of {month}, so there is no watchlist."]
    if not hit_rates:
        return [
            f"The panel is too short to test a model, so the {running} of {month} are ranked by a "
            "rule: nearest or most overdue completion date first.",
            "No risk is stated, and there is no evidence yet of how often this list is right. "
            "The section on the data says how much history is needed.",
        ]
    warned = sum(check.status == "warn" for check in checks)
    return [
        f"Of the {fmt.plural(len(top), 'project')} to review first, about "
        f"{fmt.count(top['risk'].sum())} can be expected to overrun within "
        f"{fmt.plural(params.horizon_months, 'month')} of {month}.",
        f"The full list has {running}.",
        *_track_record(pooled, hit_rates, params.capacity),
        f"Read the method checks: {warned} of {len(checks)} raise{'s' * (warned == 1)} a warning."
        * (warned > 0),
    ]


def _track_record(pooled: Comparison, hit_rates: dict[str, Estimate], capacity: int) -> list[str]:
    if not pooled.measured:
        return [
            f"How often such a list is right is not known: {fmt.plural(pooled.rows, 'past report')}"
            f" could be tested, and {fmt.count(pooled.overruns)} led to an overrun."
        ]
    hits, by_deadline = hit_rates["recommended"], hit_rates["deadline"].value
    return [
        f"In past reports, {fmt.percent(hits.value)} of the top {capacity} went on to overrun "
        f"(likely range {fmt.percent(hits.low)} to {fmt.percent(hits.high)}), against "
        f"{fmt.percent(by_deadline)} of the {capacity} nearest deadlines and "
        f"{fmt.percent(pooled.overruns / pooled.rows)} of all projects tested.",
        standing(pooled),
    ]


def key(projects: pd.DataFrame, params: Params) -> list[str]:
    """What the list's columns mean."""
    rule = params.overrun
    sentences = [
        f"An overrun is a cost at least {rule.cost_percent:g}% above today's, or a completion date "
        f"at least {fmt.plural(rule.schedule_months, 'month')} later, in any report of the next "
        f"{fmt.plural(params.horizon_months, 'month')}."
    ]
    unit = params.unit or "the unit of the input file"
    sentences.append(f"The budget at stake is the project's whole current cost, in {unit}.")
    if projects["risk"].notna().any():
        sentences.append(
            "“Likely in” is when a report would show it, if it comes. The reasons are what raises "
            "the risk most against a typical project; they are signs, not causes."
        )
    return sentences


def watchlist(projects: pd.DataFrame, params: Params) -> Html | None:
    unit = f" ({params.unit})" if params.unit else ""
    fields = {"rank": Field("Rank"), "project": Field("Project")}
    if projects["risk"].notna().any():
        fields |= {
            "risk": Field("Risk", fmt.percent),
            "cost_risk": Field("Cost risk", fmt.percent),
            "schedule_risk": Field("Delay risk", fmt.percent),
            "months_to_event": Field("Likely in", lambda months: fmt.plural(months, "month")),
        }
    fields |= {
        "money_at_stake": Field(f"Budget at stake{unit}", fmt.compact),
        "reasons": Field("Why"),
    }
    top = projects.head(params.capacity)
    marks = [
        ", ".join(filter(None, ["new" * new, caution]))
        for new, caution in zip(top["new"], top["caution"], strict=True)
    ]
    names = [
        f"{name} [{mark}]" if mark else name for name, mark in zip(_titles(top), marks, strict=True)
    ]
    return show.table(
        projects.assign(project=pd.Series(names, top.index, "str")),
        fields,
        caption="Projects to review first",
        limit=params.capacity,
        file="watchlist.csv",
    )


def coverage(watch: Watch) -> list[str]:
    """Who is on the list with less to go on, and who is not on it."""
    marked, missing = (watch.projects["caution"] != "").sum(), len(watch.unreported)
    sentences = []
    if marked:
        sentences.append(
            f"Ranked but marked, for having under three reports, a blank completion date or no "
            f"cost: {fmt.plural(marked, 'project')}. Past tests do not cover such projects."
        )
    if missing:
        sentences.append(
            f"Running until recently but absent from this report, and so not ranked: "
            f"{fmt.plural(missing, 'project')}, listed in unreported.csv."
        )
    return sentences


def movement(watch: Watch, projects: pd.DataFrame, capacity: int) -> str:
    if watch.previous_month is None:
        return "This is the first report, so there is no earlier list to compare with."
    return (
        f"Since the list of {fmt.month(watch.previous_month)}, the top {capacity} has "
        f"{fmt.plural(projects['new'].sum(), 'newcomer')}, marked “new” above."
    )


def risers(projects: pd.DataFrame) -> Html | None:
    top = projects[projects["risk_change"] >= 0.01].nlargest(_RISERS, "risk_change")
    fields = {
        "project": Field("Project"),
        "previous_risk": Field("Risk before", fmt.percent),
        "risk": Field("Risk now", fmt.percent),
        "rank": Field("Rank now"),
        "previous_completion": Field("Was due", fmt.month),
        "completion": Field("Now due", fmt.month),
        "reasons": Field("Why"),
    }
    return show.table(top.assign(project=_titles(top)), fields, caption="Largest rises in risk")


def cards(watch: Watch, unit: str) -> list[Card]:
    top, made = watch.projects[watch.projects["project_id"].isin(watch.paths["project_id"])], []
    for title, (_, project) in zip(_titles(top), top.iterrows(), strict=True):
        path = watch.paths[watch.paths["project_id"] == project["project_id"]]
        due = project["completion"]
        text = f"Due {fmt.month(due)}." if pd.notna(due) else "No completion date."
        if pd.notna(project["risk"]):
            text = f"Risk {fmt.percent(project['risk'])}. {text}"
        made.append(
            Card(f"{project['rank']}. {title}", text, figures.trajectory(path, title, unit))
        )
    return made


def _titles(projects: pd.DataFrame) -> list[str]:
    """Names repeat and ids are what people look up, so both are shown."""
    titles = []
    for name, code in zip(projects["name"], projects["project_id"], strict=True):
        title = name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "…"
        titles.append(title if name == code else f"{title} ({code[:_LONGEST_NAME]})")
    return titles
