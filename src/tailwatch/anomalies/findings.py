"""The sentences and tables of the Aadhaar and counts reports, in the words of the user's data."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from tailwatch.anomalies import figures, overview
from tailwatch.anomalies.alerts import amount, carried_names, heading
from tailwatch.anomalies.checks import RIVALS
from tailwatch.anomalies.evaluate import METRIC
from tailwatch.anomalies.layout import UNGROUPED, Layout
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.report import Card, Field, Glossary, Panel, ResultTable, Traces, fmt, say, words
from tailwatch.report.markup import Html

MOST_CARDS = 6
MOST_CHARTED = 5000  # past this many rows, the page has no room for their charts
FEWEST_IN_BAND = 10  # plants
OUTCOMES = {
    "again": "Went on, or came back",
    "ended": "Back within its usual range",
    "unheard": "No counts since",
    "unchecked": "Cannot be checked on this data",
    "withdrawn": "No longer in the counts",
}
METHODS = {
    "recommended": "Recommended",
    "reference": "Reference",
    "ears_c2": "EARS C2",
    "naive": "Naive rule",
}


def summary(study: AnomalyStudy, alerts: pd.DataFrame) -> Iterator[str]:
    """The headline, which counts findings alone, and where to look first."""
    layout, scan, findings = study.layout_, study.scan_, alerts[alerts["headline"]]
    rarity = scan.rarity.value[overview.current(scan, study.params.alerts), : len(scan.places)]
    judged = pd.DataFrame(rarity).notna().any().sum()
    units = fmt.plural(judged, layout.word(layout.unit), layout.word("units"))
    known = {"units": units if len(scan.places) > 1 else None, "window": _window(study)}
    if not findings.empty:
        top = findings.iloc[0]
        yield say(
            "{count:# finding}[ among {units}] in the {window}.", count=len(findings), **known
        )
        where = _name(layout, top) if len(scan.places) > 1 else None
        when, why = _when(layout, top), top["reason"]
        yield say("Look first at [{where}, ]{when}. {why}", where=where, when=when, why=why)
    elif not judged:
        yield say("Nothing could be judged in the {window}: there is too little history.", **known)
    elif alerts["dismissed"].any():
        yield say("Your reviews dismiss every finding[ among {units}] in the {window}.", **known)
    else:
        yield say("Nothing beyond chance[ among {units}] in the {window}.", **known)


def cards(study: AnomalyStudy, alerts: pd.DataFrame) -> list[Card]:
    """The first current findings, each with its reason and its chart."""
    layout, first = study.layout_, alerts[alerts["headline"]].head(MOST_CARDS)
    courses = overview.courses(study.scan_, study.episodes_.loc[first.index])
    return [
        Card(
            _name(layout, alert),
            f"{_when(layout, alert)}. {alert['reason']}",
            figures.episode(layout, courses[courses["alert"] == at], alert),
        )
        for at, alert in first.iterrows()
    ]


def on_findings(study: AnomalyStudy, alerts: pd.DataFrame) -> Iterator[str]:
    """What a finding is, and how to read its chart."""
    yield say(
        "A finding is a rise or fall that stands out even after allowing for all the {units} and"
        " {period}s searched, at a false discovery rate of {rate:percent}.",
        units=study.layout_.word("units"),
        period=study.layout_.period,
        rate=study.params.alerts.false_discovery_rate,
    )
    if alerts["headline"].any():
        yield (
            "It is a reason to look, not evidence of wrongdoing. A move of everything at once comes"
            " first, then the largest excess or shortfall. In the charts, bars are counts, the line"
            " is the number expected, and the finding is shaded."
        )


def on_calendar(study: AnomalyStudy) -> Iterator[str]:
    """Which calendar effects this log is long enough to show."""
    layout, dates, place = study.layout_, study.scan_.dates, study.params.holidays
    if layout.period in ("day", "week") and place:
        yield f"Expected counts allow for the public holidays of {place}."
    elif layout.period in ("day", "week"):
        yield "No holidays are set, so one can be a finding. Add a line like 'holidays: US'."
    if (dates[-1] - dates[0]).days < 2 * 365:
        yield "A yearly season takes two years to learn, and this log is shorter."
    yield f"No score draws on a later {layout.period}, so adding data changes none."


def on_sensitivity(study: AnomalyStudy, changes: pd.DataFrame) -> Iterator[str]:
    """How large a spike the quietest and the busiest units would have needed."""
    layout = study.layout_
    if changes.empty:
        yield f"No {layout.word(layout.unit)} could be judged in the {_window(study)}."
        return
    first = changes[changes["view"] == changes["view"].iloc[0]]
    needs = [
        f"{_times(band['spike'])} where the usual count is {band['volume'].lower()}"
        for _, band in first.iloc[[0, -1]].drop_duplicates().iterrows()
    ]
    yield say(
        "To be a finding, one {period}'s {name} would typically have had to reach this multiple of"
        " the number expected: {needs:listing}. Smaller changes look like chance, so the lack of a"
        " finding does not rule them out.",
        period=layout.period,
        name=layout.word(first["view"].iloc[0]),
        needs=needs,
    )


def on_track_record(study: AnomalyStudy, record: pd.DataFrame) -> str:
    if record.empty:
        return "No finding has been issued before. Later reports will say how these turned out."
    outcomes = record["outcome"].value_counts()
    return say(
        "Of {count:# finding} issued earlier, {again:count} went on or came back ({share:percent})"
        "[, while {others:percent} of other {units} had a finding since]."
        "[ Today's data no longer shows {withdrawn:count}.]"
        "[ It does not cover the dates of {unchecked:count}.]",
        count=len(record),
        again=outcomes.get("again", 0),
        share=(record["outcome"] == "again").mean(),
        others=record["others_again"].mean(),
        units=study.layout_.word("units"),
        withdrawn=outcomes.get("withdrawn"),
        unchecked=outcomes.get("unchecked"),
    )


def metrics(study: AnomalyStudy, alerts: pd.DataFrame) -> dict[str, Any]:
    return {
        "train_until": study.train_until_,
        "episodes": len(alerts),
        "current_episodes": alerts["current"].sum(),
        "findings": alerts["finding"].sum(),
        "current_findings": (alerts["current"] & alerts["finding"]).sum(),
        "levels": study.scores_["level"].value_counts(normalize=True),
    }


def current_findings(study: AnomalyStudy, alerts: pd.DataFrame) -> ResultTable:
    return _episodes(study, alerts[alerts["current"] & alerts["finding"]], "Current findings", 20)


def earlier_findings(study: AnomalyStudy, alerts: pd.DataFrame) -> ResultTable:
    return _episodes(study, alerts[~alerts["current"] & alerts["finding"]], "Earlier findings", 10)


def within_chance(study: AnomalyStudy, alerts: pd.DataFrame) -> ResultTable:
    rows = alerts[alerts["current"] & ~alerts["finding"]]
    return _episodes(study, rows, "Current episodes within chance", 10)


def _episodes(study: AnomalyStudy, rows: pd.DataFrame, caption: str, limit: int) -> ResultTable:
    layout = study.layout_
    shown = f"{_places(layout, rows)} first_date last_date observed expected reason"
    detail = f"excess q_value peak_risk level {layout.region or ''} members"
    courses = overview.courses(study.scan_, study.episodes_.loc[rows.index[:MOST_CHARTED]])
    series = {"observed": "Counted", "expected": "Expected"}
    panel = Panel(f"Count a {layout.period}", series, "bars")
    return ResultTable(
        rows.assign(alert=rows.index),
        _glossary(layout).fields(rows, shown, detail=detail),
        caption=caption,
        limit=limit,
        file="alerts.csv",
        carried=list(carried_names(study.scores_, study.alerts_).values()),
        traces=Traces(courses, "alert", "date", [panel], shade=("first_date", "last_date")),
    )


def totals(study: AnomalyStudy, alerts: pd.DataFrame, area: str) -> ResultTable | None:
    """Totals by the layout's `group` or `region`; none if the data does not name them."""
    layout, findings = study.layout_, alerts[alerts["headline"] & (alerts["scope"] != "all")]
    by = layout.areas[::-1] if area == layout.group else [area]
    rows = overview.totals(study.scan_, findings, study.params.alerts, by)
    if rows[area].isna().all() or (rows[area] == UNGROUPED).all():
        return None
    fields = _glossary(layout).fields(
        rows, f"{' '.join(by)} findings totals/excess units reporting"
    )
    fields |= {f"total_{name}": Field(heading(layout, name), fmt.count) for name in layout.totals}
    title = f"By {layout.word(area)}"
    return ResultTable(
        rows, fields, caption=f"{title}, in the {_window(study)}", sheet=title, limit=10
    )


def sensitivity(study: AnomalyStudy, changes: pd.DataFrame) -> Html | None:
    rows = changes.assign(
        spike=changes["spike"].map(_times),
        rise=changes["rise"].map(_times),
        drop=changes["drop"].map(
            lambda left: "Not even 100%" if pd.isna(left) else f"{1 - left:.0%}"
        ),
    )
    caption = "The smallest change that would be a finding"
    return _glossary(study.layout_).table(rows, "view volume units spike rise drop", caption)


def track_record(study: AnomalyStudy, record: pd.DataFrame) -> ResultTable | None:
    if record.empty:
        return None
    entries = f"{_places(study.layout_, record)} issued first_date last_date excess outcome"
    fields = _glossary(study.layout_).fields(record, entries)
    rows = record.sort_values("issued", ascending=False, kind="stable")
    return ResultTable(rows, fields, caption="Track record", limit=10, file="track_record.csv")


def verdict(evidence: AlertEvidence) -> Iterator[str]:
    """Ours beside each rival, and its limit in quiet units."""
    grades = evidence.grades
    if grades is None:
        yield "The method is untested on this data: too few anomalies were planted to judge it."
    else:
        paired, rivals = grades.comparison, dict[Any, list[str]]()
        for method in grades.methods[1:]:
            theirs = f"{RIVALS.get(method, method)} ({paired.estimate(METRIC, method).value:.2f})"
            rivals.setdefault(paired.verdict(METRIC, "recommended", method), []).append(theirs)
        yield say(
            "On {plants:count} anomalies planted in this data, average precision is"
            " {ours.value:number} ({ours.low:number} to {ours.high:number}): {comparisons}.",
            plants=len(grades.plants),
            ours=paired.estimate(METRIC, "recommended"),
            comparisons="; ".join(
                words.than(key, fmt.listing(them)) for key, them in rivals.items()
            ),
        )
        shares = grades.plants[grades.methods].mean().round(2)
        if shares.max() > shares["recommended"]:
            yield say(
                "On lists of equal length, though, {rival} catches {theirs:percent} of them, and"
                " ours {ours:percent}.",
                rival=RIVALS.get(shares.idxmax(), shares.idxmax()),
                theirs=shares.max(),
                ours=shares["recommended"],
            )
        bands = grades.caught_by("volume")
        bands = bands[bands["plants"] >= FEWEST_IN_BAND]
        if len(bands) > 1:
            ends = (
                f"{b[METRIC]:.2f} with {b['volume'].lower()}"
                for _, b in bands.iloc[[0, -1]].iterrows()
            )
            period = evidence.study.layout_.period
            yield f"It depends on the usual count a {period}: {fmt.listing(ends)}."
    yield evidence.not_run or ""


def on_audit(evidence: AlertEvidence) -> Iterator[str]:
    study = evidence.study
    if evidence.grades:
        yield f"A random order would score {fmt.number(evidence.grades.chance)}."
    if len(study.scores_) > study.params.audit.rows:
        yield say(
            "The audit uses random {units} that hold about {some:count} of the {rows:# row}.",
            units=study.layout_.word("units"),
            some=study.params.audit.rows,
            rows=len(study.scores_),
        )


def comparison(evidence: AlertEvidence) -> Html | None:
    rows = evidence.scores if evidence.grades else None
    caption = "Finding planted anomalies, with 95% intervals"
    return _glossary(evidence.study.layout_).table(rows, "method value caught", caption)


def caught(evidence: AlertEvidence, trait: str) -> ResultTable | None:
    """The share of plants caught, by `volume`, `size` or `kind`."""
    if (grades := evidence.grades) is None:
        return None
    rows, glossary = grades.caught_by(trait), _glossary(evidence.study.layout_)
    fields = glossary.fields(rows, f"{trait} plants")
    fields |= {name: Field(METHODS.get(name, name), fmt.percent) for name in grades.methods}
    fields |= glossary.fields(rows, METRIC)
    return ResultTable(rows, fields, caption=f"Plants caught, by {trait}")


def audit_metrics(evidence: AlertEvidence) -> dict[str, Any]:
    grades, traits = evidence.grades, ("volume", "size", "kind")
    by_trait = {f"by_{trait}": grades and grades.caught_by(trait) for trait in traits}
    return {"audit": {"methods": evidence.scores, **by_trait}}


def _glossary(layout: Layout) -> Glossary:
    formats: dict[str, Any] = {
        "quantity": amount,
        "q": lambda value: "<0.001" if value < 0.001 else fmt.number(value, 3),
        "view": partial(heading, layout),
        "outcome": OUTCOMES.__getitem__,
        "method": lambda name: METHODS.get(name, name),
        "times": lambda size: f"{size:g}×",
    }
    headings = {name: heading(layout, name) for name in ("unit", "units", "group")}
    return Glossary(
        "anomalies", formats, period=layout.period, lasting=overview.LASTING, **headings
    )


def _places(layout: Layout, rows: pd.DataFrame) -> str:
    grouped = (rows[layout.group].dropna() != UNGROUPED).any()
    return f"{layout.unit} {layout.group}" if grouped else layout.unit


def _window(study: AnomalyStudy) -> str:
    layout, last = study.layout_, study.scan_.dates[-1]
    periods = len(study.scan_.dates[overview.current(study.scan_, study.params.alerts)])
    if layout.period == "day":
        periods = study.params.alerts.current_days
    span = fmt.plural(periods, layout.period).removeprefix("1 ")
    return f"{span} {'to' if periods > 1 else 'of'} {_date(layout, last)}"


def _name(layout: Layout, alert: pd.Series) -> str:
    return say(
        "[{noun} ]{unit}[ and {others:count} nearby][ ({group})]",
        noun=heading(layout, layout.unit) if alert[layout.unit].isdigit() else None,
        unit=alert[layout.unit],
        others=alert["units"] - 1 if alert["kind"] == "spread" else None,
        group=alert[layout.group] if _is_placed(layout, alert) else None,
    )


def _is_placed(layout: Layout, alert: pd.Series) -> bool:
    named_for_it = alert["scope"] == "group" and alert["kind"] != "spread"
    return alert[layout.group] != UNGROUPED and not named_for_it


def _date(layout: Layout, date: pd.Timestamp) -> str:
    return fmt.month(date) if layout.period in ("month", "quarter") else fmt.day(date)


def _when(layout: Layout, alert: pd.Series) -> str:
    return " to ".join(
        dict.fromkeys(_date(layout, alert[end]) for end in ("first_date", "last_date"))
    )


def _times(factor: float) -> str:
    return "over 100×" if pd.isna(factor) else f"{fmt.rounded(factor, 2)}×"
