"""The Aadhaar report's sentences and table layouts."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from tailwatch.aadhaar import figures
from tailwatch.aadhaar.evaluate import alerts as alert_tables
from tailwatch.aadhaar.evaluate import reasons
from tailwatch.aadhaar.evaluate.grading import METHODS, Grades
from tailwatch.aadhaar.params import Params
from tailwatch.evaluation.intervals import Estimate
from tailwatch.report import Card, Field, fmt, theme

ENGINES = {
    "surprise": "Count surprise",
    "behaviour": "Behaviour (forest)",
    "structure": "Structure (autoencoder)",
    "trend": "Trend (LSTM)",
    "neighbours": "Neighbours",
}
_RIVALS = {
    "reference": "a method based on ratios (the reference)",
    "naive": "comparing each day with the week before",
}
_FINE_PERCENT = partial(fmt.percent, digits=2)


def _change(share: float) -> str:
    return ("+" if share > 0 else "") + fmt.percent(share)


def _fine_interval(estimate: Estimate) -> str:
    return fmt.interval(estimate.value, estimate.low, estimate.high, partial(fmt.number, digits=3))


ALERTS = {
    "pincode": Field("Pincode"),
    "district": Field("District"),
    "first_date": Field("From"),
    "last_date": Field("To"),
    "level": Field("Level"),
    "peak_risk": Field("Peak risk", fmt.number),
    "observed": Field("Updates", fmt.count),
    "expected": Field("Expected", partial(fmt.number, digits=1)),
    "reason": Field("Reason"),
}
WARNINGS = {
    "pincode": Field("Pincode"),
    "district": Field("District"),
    "date": Field("Day"),
    "risk": Field("Risk", fmt.number),
    "rise": Field("Rise in risk", fmt.number),
    "reason": Field("Reason"),
}
SWINGS = {
    "where": Field("Where"),
    "side": Field("Updates", str.capitalize),
    "first_date": Field("From"),
    "last_date": Field("To"),
    "observed": Field("Counted", fmt.count),
    "typical": Field("Typical", fmt.count),
    "change": Field("Change", _change),
}
COMPARISON = {
    "method": Field("Method", theme.label),
    "precision": Field("Average precision"),
    "caught": Field("Plants caught, equal lists", fmt.percent),
    "caught_at_monitor": Field("Plants caught at its own Monitor level", fmt.percent),
    "other_alerts": Field("Other days on alert", _FINE_PERCENT),
}
LEVELS = {
    "method": Field("Method", theme.label),
    "scored": Field("Pincode-days scored", fmt.count),
    "Monitor": Field("Monitor", _FINE_PERCENT),
    "High Risk": Field("High Risk", _FINE_PERCENT),
    "early_warning": Field("Early warning", _FINE_PERCENT),
    "small_at_top": Field("Small counts in top 100", fmt.percent),
    "small_overall": Field("Small counts overall", fmt.percent),
}
_COLUMNS = {
    "kind": Field("Kind of plant"),
    "size": Field("Size", lambda size: f"{size:g}×"),
    "volume": Field("Pincode's updates a day"),
    "plants": Field("Plants", fmt.count),
    **{method: Field(theme.label(method), fmt.percent) for method in METHODS},
    "engine": Field("Engine", ENGINES.__getitem__),
    "weight": Field("Weight", fmt.percent),
    "scored": Field("Days it scores", fmt.percent),
    "alone": Field("Average precision alone"),
    "adds": Field("Adds to the other four", _fine_interval),
    "kept_without": Field("Top 100 kept without it", fmt.percent),
    "kept_doubled": Field("Top 100 kept at double weight", fmt.percent),
}


def fields(table: pd.DataFrame | None) -> dict[str, Field]:
    """The layout of an audit table, whose columns depend on what could be measured."""
    return {name: field for name, field in _COLUMNS.items() if table is not None and name in table}


def comparison(grades: Grades | None) -> pd.DataFrame | None:
    """The methods side by side."""
    return None if grades is None else grades.methods.reset_index()


def summary(
    scores: pd.DataFrame, alerts: pd.DataFrame, grades: Grades | None, params: Params
) -> Iterator[str]:
    """The finding, and how far to trust it."""
    current = alerts[alerts["current"]]
    days, last = fmt.plural(params.alerts.current_days, "day"), fmt.day(scores["date"].max())
    pincodes = fmt.plural(scores["pincode"].nunique(), "pincode")
    if current.empty:
        yield f"No unusual activity was found among {pincodes} in the {days} to {last}."
    else:
        high = current.loc[current["level"] == "High Risk", "pincode"].nunique()
        yield (
            f"{fmt.count(current['pincode'].nunique())} of {pincodes} had unusual activity in the"
            f" {days} to {last}, {fmt.count(high) if high else 'none'} at High Risk."
        )
        top = current.iloc[0]
        yield (
            f"Look first at {top['pincode']} ({top['district']}), {_when(top)}:"
            f" {reasons.NAMES[top['view']].lower()} came to {fmt.count(top['observed'])} against"
            f" {fmt.count(top['expected'])} expected."
        )
    yield _trust(grades)
    yield "An anomaly is a reason to look, not evidence of fraud."


def cards(scores: pd.DataFrame, alerts: pd.DataFrame, limit: int = 9) -> list[Card]:
    """The highest current alerts, each with its reason and its chart."""
    return [
        Card(
            f"{alert['pincode']}, {alert['district']}",
            f"{alert['level']}, {_when(alert)}. {alert['reason']}",
            figures.episode(alert_tables.course(scores, alert), alert["pincode"]),
        )
        for _, alert in alerts[alerts["current"]].head(limit).iterrows()
    ]


def on_cards(shown: list[Card], params: Params) -> str | None:
    """How to read an alert."""
    if not shown:
        return None
    return (
        "Bars are updates counted, the line is the number expected, and the alert's days are"
        f" shaded. Risk runs from 0 to 1: Monitor starts at {params.alerts.monitor:g} and High Risk"
        f" at {params.alerts.high_risk:g}. About 1 ordinary day in 100 reaches 0.4 by chance, so"
        " start from the top."
    )


def on_warnings(warnings: pd.DataFrame, params: Params) -> str:
    """How many early warnings there are, and what one is."""
    days = fmt.plural(params.alerts.warning_days, "day")
    return (
        f"An early warning is a rise in risk of more than {params.alerts.warning_rise:g} over"
        f" {days}, short of High Risk. In the last {days}, {fmt.plural(len(warnings), 'pincode')}"
        " with no current alert had one."
    )


def on_swings(swings: pd.DataFrame, params: Params) -> str:
    """How many district swings there were, and what one is."""
    return (
        f"The data holds {fmt.plural(len(swings), 'swing')}: days when a district's volume rose or"
        f" fell at least {params.alerts.district_swing:g}-fold against what is typical for the"
        " weekday."
    )


def on_audit(grades: Grades | None) -> Iterator[str]:
    """What was planted, and plain verdicts on the rivals."""
    if grades is None:
        yield _trust(grades)
        return
    yield (
        f"{fmt.plural(len(grades.plants), 'anomaly', 'anomalies')} were planted in"
        f" copies of the data. Ranking days at random would give an average precision of"
        f" {fmt.number(grades.chance)}."
    )
    wording = {"better": "better than", "worse": "worse than", "unclear": "not clearly better than"}
    for method, gain in grades.methods["gain"].drop("recommended").items():
        yield (
            f"Ours is {wording[gain.verdict(higher_is_better=True)]} the"
            f" {theme.label(method).lower()}, by {fmt.interval(gain.value, gain.low, gain.high)}."
        )
    if "reference" not in grades.methods.index:
        yield "The reference needs both sides, so it scored nothing here."


def on_engines(engines: pd.DataFrame) -> str | None:
    """Which engines clearly help or hurt."""
    if "adds" not in engines:
        return None
    verdicts = engines["adds"].map(lambda adds: adds.verdict(higher_is_better=True))
    wording = {
        "better": "Clearly improves on the other four",
        "unclear": "Makes no clear difference beside the other four",
        "worse": "Worsens the mix",
    }
    return " ".join(
        f"{words}: {fmt.listing(engines.loc[verdicts == verdict, 'engine'])}."
        for verdict, words in wording.items()
        if (verdicts == verdict).any()
    )


def on_fitting(training: pd.DataFrame, params: Params) -> str:
    """What the models learnt from, and any sampling."""
    rows, limit = len(training), params.model.fit_rows
    sampled = f" Each is fitted on a random {fmt.count(limit)} of them at most." * (rows > limit)
    return (
        f"Both methods learn from the {fmt.plural(rows, 'pincode-day')} up to"
        f" {fmt.day(training['date'].max())}, so adding later days changes no score.{sampled}"
    )


def on_excerpt(days: pd.DataFrame, params: Params) -> str | None:
    """Says so when the audit used part of the data."""
    if len(days) <= params.audit.rows:
        return None
    return (
        f"The audit uses randomly chosen districts holding about {fmt.count(params.audit.rows)}"
        f" of the {fmt.count(len(days))} pincode-days."
    )


def _trust(grades: Grades | None) -> str:
    if grades is None:
        return "The method is untested on this data: too few anomalies were planted to judge it."
    shares = grades.methods["caught"].map(fmt.percent)
    rivals = [f"{shares[name]} for {_RIVALS[name]}" for name in shares.index[1:]]
    return (
        "When made-up two- to tenfold changes were planted in this data, these alerts caught"
        f" {shares['recommended']}, against {fmt.listing(rivals)}."
    )


def _when(alert: pd.Series) -> str:
    first, last = alert["first_date"], alert["last_date"]
    return fmt.day(last) if first == last else f"{fmt.day(first)} to {fmt.day(last)}"
