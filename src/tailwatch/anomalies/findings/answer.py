"""What was found, in the words of the user's data."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwatch.anomalies import figures
from tailwatch.anomalies.alerts import overview
from tailwatch.anomalies.layout import UNGROUPED, Layout, recent
from tailwatch.common import fmt
from tailwatch.report import Card

if TYPE_CHECKING:
    from tailwatch.anomalies.study import AnomalyStudy

MOST_CARDS = 6


def summary(study: "AnomalyStudy", alerts: pd.DataFrame, swings: pd.DataFrame) -> Iterator[str]:
    """The headline, which counts findings alone, and where to look first."""
    layout, settings = study.layout_, study.params.alerts
    findings, last = alerts[alerts["headline"]], study.scores_["date"].iloc[-1]
    rows = overview.current_rows(study.scores_, settings)
    judged = set(rows.loc[rows["risk"].notna(), layout.unit]) | set(
        overview.members(layout, findings)
    )
    among = f"among {_units(layout, len(judged))} in the {window(study)}"
    apart = ", apart from what your reviews dismiss" * bool(alerts["dismissed"].any())
    if findings.empty:
        yield f"Nothing beyond chance {among}{apart}."
    else:
        yield f"{fmt.plural(len(findings), 'finding')} {among}."
        top = findings.iloc[0]
        yield f"Look first at {name(layout, top)}, {when(top)}. {top['reason']}"
    current = swings[recent(swings["last_date"], last, settings.current_days)]
    if len(current):
        swing = current.loc[(current["observed"] - current["typical"]).abs().idxmax()]
        where = re.sub("^(Most|Several) ", lambda word: word[0].lower(), swing["where"])
        whole = "as a whole" if where == UNGROUPED else f"in {where}"
        yield (
            f"Separately, {layout.word(swing['side'])} {whole} were"
            f" {fmt.percent(abs(swing['change']))} {'above' if swing['change'] > 0 else 'below'}"
            f" typical, {when(swing)}."
        )


def cards(study: "AnomalyStudy", alerts: pd.DataFrame) -> list[Card]:
    """The first current findings, each with its reason and its chart."""
    layout, first = study.layout_, alerts[alerts["headline"]].head(MOST_CARDS)
    courses = overview.courses(layout, study.scores_, first)
    return [
        Card(
            name(layout, alert),
            f"{when(alert)}. {alert['reason']}",
            figures.episode(layout, courses[courses["alert"] == at], alert),
        )
        for at, alert in first.iterrows()
    ]


def on_findings(study: "AnomalyStudy", alerts: pd.DataFrame) -> str:
    """What a finding is, and how to read its chart."""
    layout, rate = study.layout_, fmt.percent(study.params.alerts.false_discovery_rate)
    text = (
        f"A finding is an episode that stands out even after allowing for all the"
        f" {layout.word('units')} and {layout.period}s searched, at a false discovery rate"
        f" of {rate}."
    )
    return text + (
        " It is a reason to look, not evidence of wrongdoing."
        " Those with the largest excess or shortfall come first. In the charts, bars are counts,"
        " the line is the number expected, and the finding is shaded."
    ) * bool(alerts["headline"].any())


def on_sensitivity(study: "AnomalyStudy", changes: pd.DataFrame) -> Iterator[str]:
    """How large a spike the quietest and the busiest units would have needed."""
    layout = study.layout_
    if changes.empty:
        yield f"No {layout.word(layout.unit)} could be judged in the {window(study)}."
        return
    first = changes[changes["view"] == changes["view"].iloc[0]]
    needs = [
        f"{times(band['spike'])} where there are {band['volume'].lower()} a {layout.period}"
        for _, band in first.iloc[[0, -1]].drop_duplicates().iterrows()
    ]
    yield (
        f"To be a finding, one {layout.period}'s {layout.word(first['view'].iloc[0])} would"
        f" typically have had to reach this multiple of those expected: {fmt.listing(needs)}."
    )
    yield "Smaller changes look like chance, so the lack of a finding does not rule them out."


def on_track_record(study: "AnomalyStudy", record: pd.DataFrame | None) -> str:
    if record is None:
        return "No finding has been issued before. Later reports will say how these turned out."
    layout, outcomes = study.layout_, record["outcome"].value_counts()
    return (
        f"Of {fmt.plural(len(record), 'finding')} issued earlier, {outcomes.get('again', 0):,} went"
        f" on or came back ({fmt.percent((record['outcome'] == 'again').mean())}), while"
        f" {fmt.percent(record['others_again'].mean())} of other {layout.word('units')} had a"
        f" finding since. On today's data, {outcomes.get('withdrawn', 0):,} would not be issued."
    )


def on_fitting(study: "AnomalyStudy") -> str:
    return (
        f"Scales are learnt on the data up to {fmt.day(study.train_until_)}. No score draws on a"
        f" later {study.layout_.period}, so adding data changes none."
    )


def on_warnings(study: "AnomalyStudy") -> str:
    """What an early warning is, and how little it has foretold."""
    layout, settings = study.layout_, study.params.alerts
    text = (
        f"An early warning is a rise in risk of more than {settings.warning_rise:g} over"
        f" {fmt.plural(settings.warning_days, 'day')}, short of High Risk."
    )
    after = overview.alerts_after(layout, study.scores_)
    if len(after) < 2:
        return text
    return (
        f"{text} In this data, a Normal {layout.period} with one was followed by Monitor or above"
        f" {fmt.percent(after.loc[True], 1)} of the time, and one without"
        f" {fmt.percent(after.loc[False], 1)}."
    )


def on_swings(study: "AnomalyStudy", swings: pd.DataFrame) -> str:
    return (
        f"The data holds {fmt.plural(len(swings), 'swing')}, in which the volume of a whole"
        f" {study.layout_.word(study.layout_.group)} rose or fell at least"
        f" {study.params.alerts.district_swing:g}-fold against what was typical."
    )


def metrics(study: "AnomalyStudy", alerts: pd.DataFrame) -> dict[str, Any]:
    return {
        "train_until": study.train_until_,
        "episodes": len(alerts),
        "current_episodes": alerts["current"].sum(),
        "findings": alerts["finding"].sum(),
        "current_findings": (alerts["current"] & alerts["finding"]).sum(),
        "levels": study.scores_["level"].value_counts(normalize=True),
    }


def window(study: "AnomalyStudy") -> str:
    layout, last = study.layout_, study.scores_["date"].iloc[-1]
    periods = fmt.plural(layout.periods(study.params.alerts.current_days), layout.period)
    written = fmt.month if layout.period == "month" else fmt.day
    return f"{periods.removeprefix('1 ')} to {written(last)}"


def name(layout: Layout, alert: pd.Series) -> str:
    others = f" and {fmt.plural(alert['units'] - 1, 'other')}" * int(alert["units"] > 1)
    group = f" ({alert[layout.group]})" * (alert[layout.group] != UNGROUPED)
    return f"{alert[layout.unit]}{others}{group}"


def when(alert: pd.Series) -> str:
    return " to ".join(dict.fromkeys(fmt.day(alert[end]) for end in ("first_date", "last_date")))


def times(factor: float) -> str:
    return "over 100×" if pd.isna(factor) else f"{factor:.{int(factor < 10)}f}×"


def _units(layout: Layout, count: int) -> str:
    return fmt.plural(count, layout.word(layout.unit), layout.word("units"))
