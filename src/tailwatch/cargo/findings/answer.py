"""The finding, the lists that a planner acts on, and the record of earlier forecasts."""

from collections.abc import Sequence

import pandas as pd

from tailwatch.cargo.evaluate import record
from tailwatch.cargo.figures import names
from tailwatch.cargo.load.calls import ALL_CARGO
from tailwatch.cargo.models.days import Schedule
from tailwatch.report import Field, Panel, ResultTable, Traces, fmt

_DAYS_SHOWN = 14
_TO = Field("To", str.capitalize)


def headline(forecast: pd.DataFrame, schedule: Schedule, level: float) -> list[str]:
    """What is coming, and the busiest day."""
    if forecast.empty:
        return ["No expected calls were given, so nothing is forecast; the method is only tested."]
    calls = forecast[~forecast["dismissed"]].drop_duplicates("row")
    if calls.empty:
        return ["Every expected call has been dismissed."]
    totals = schedule.totals[schedule.totals["cargo"] == ALL_CARGO]
    moves = [f"{each.target} about {names.tonnes(each.expected)}" for each in totals.itertuples()]
    first, last = (fmt.day(calls["eta"].agg(end)) for end in ("min", "max"))
    when = f" on {first}" if first == last else f" from {first} to {last}"
    count = fmt.plural(len(calls), "call")
    coming = f"The {count} expected{when * (first != fmt.MISSING)} should {fmt.listing(moves)}."
    days = schedule.days[schedule.days["cargo"] == ALL_CARGO]
    if days["day"].nunique() < 2:
        return [coming]
    peak = days.loc[days["expected"].idxmax()]
    with_logged = days["expected"] + days["alongside"]
    busiest = days.loc[with_logged.idxmax()]
    besides = (
        f"With the ships already in the log, {busiest['target']} peaks on"
        f" {fmt.day(busiest['day'])}, at about {names.tonnes(with_logged.max())}."
    )
    return [
        coming,
        f"Their {peak['target']} peaks on {fmt.day(peak['day'])}, at about"
        f" {names.tonnes(peak['expected'])} ({fmt.percent(level)} range:"
        f" {names.amount(peak['low'])} to {names.tonnes(peak['high'])}).",
        *[besides] * bool(busiest["day"] != peak["day"]),
    ]


def tiles(forecast: pd.DataFrame, schedule: Schedule, level: float) -> dict[str, str]:
    figures = {}
    for total in schedule.totals[schedule.totals["cargo"] == ALL_CARGO].itertuples():
        span = f"{names.tonnes(total.low)} to {names.tonnes(total.high)}"
        label = f"To {total.target} ({fmt.percent(level)} range: {span})"
        figures[label] = names.tonnes(total.expected)
    for target, calls in forecast[~forecast["dismissed"]].groupby("target"):
        label = f"Calls expected to {target}, of {fmt.count(len(calls))}"
        figures[label] = f"about {fmt.count(calls['probability'].sum())}"
    return figures


def guide(forecast: pd.DataFrame, log: pd.DataFrame, level: float) -> str:
    if forecast.empty:
        return (
            "To forecast, name a file of coming calls under data.expected in the parameter file."
            " It needs the same columns as the log, without the tonnes."
        )
    when = (
        "and are spread over the days on which like ships in the log arrived and worked"
        if log.filter(["ata", "atd"]).notna().any(axis=None)
        else "on the day of its ETA, since the log has no actual arrivals or departures"
    )
    return (
        f"Expected tonnes count each call by its chance of moving cargo, {when}. Search for a day"
        " to get the ships that add up to its tonnes. A range is meant to hold the true figure"
        f" {fmt.percent(level)} of the time, and leaves out calls that are not yet in the list."
    )


def ships(
    forecast: pd.DataFrame, schedule: Schedule, cargoes: pd.DataFrame, carried: Sequence[str]
) -> ResultTable | None:
    """A row for each ship, target and day of work: day by day, the most tonnes first."""
    if schedule.ships.empty:
        return None
    calls = forecast.drop(columns="expected")
    rows = schedule.ships.merge(calls, on=["row", "target"], validate="m:1")
    rows = rows.sort_values(["day", "expected"], ascending=[True, False])
    # In words, so that a search for a date finds the day of work alone.
    rows["due"] = (rows["day"] - rows["eta"].dt.normalize()).dt.days.map(_due)
    leading = {"day": Field("Day", fmt.day), "target": _TO}
    leading["expected"] = Field("Expected that day (t)", fmt.count)
    fields = _call_fields(forecast, leading) | {"due": Field("Its ETA", detail=True)}
    return _listed(rows, fields, cargoes, carried, "Ships by working day", "forecast_ships.csv")


def calls(
    forecast: pd.DataFrame, cargoes: pd.DataFrame, carried: Sequence[str]
) -> ResultTable | None:
    """A row for each call and target, by expected tonnes so that no unlikely cargo leads."""
    if forecast.empty:
        return None
    leading = {"eta": Field("ETA", fmt.day), "target": _TO}
    leading["expected"] = Field("Expected in all (t)", fmt.count)
    fields = _call_fields(forecast, leading)
    rows = forecast.sort_values("expected", ascending=False, kind="stable")
    return _listed(rows, fields, cargoes, carried, "Calls, the largest first", "forecast.csv")


def days(schedule: Schedule, level: float) -> ResultTable | None:
    rows = schedule.days[schedule.days["cargo"] == ALL_CARGO]
    if rows.empty:
        return None
    fields = _day_fields(level) | {"calls": Field("Calls due", fmt.count)}
    if rows["alongside"].any():
        fields["alongside"] = Field("Besides, from ships already logged (t)", fmt.count)
    if not rows["listed"].all():
        fields["listed"] = Field(
            "The list covers this day", lambda listed: "Yes" if listed else "Only stragglers"
        )
    if not rows["by_eta"].equals(rows["expected"]):
        fields["by_eta"] = Field("Whole cargo of the calls due (t)", fmt.count, detail=True)
    return ResultTable(
        rows.sort_values(["day", "target"]),
        fields,
        caption="Tonnes by day",
        sheet="Days",
        file="forecast_days.csv",
        limit=_DAYS_SHOWN,
    )


def cargo_types(schedule: Schedule, level: float) -> ResultTable | None:
    rows = schedule.days[(schedule.days["cargo"] != ALL_CARGO) & (schedule.days["expected"] > 0)]
    if rows.empty:
        return None
    return ResultTable(
        rows.sort_values(["day", "target", "expected"], ascending=[True, True, False]),
        {"cargo": Field("Cargo")} | _day_fields(level),
        caption="Tonnes by day and cargo type",
        sheet="Cargo types",
        file="forecast_days.csv",
        limit=8,
    )


def record_in_words(past: pd.DataFrame, level: float) -> list[str]:
    """How the calls forecast in earlier cycles turned out."""
    sentences = []
    for score in record.summary(past, ["target"]).query("arrived > 0").itertuples():
        sentences.append(
            f"Of {fmt.plural(score.calls, 'earlier forecast')} of {score.target},"
            f" {fmt.count(score.arrived)} can now be checked: {names.tonnes(score.expected)} were"
            f" expected and {names.tonnes(score.actual)} moved."
        )
        if score.cargoes:
            sentences[-1] += (
                f" A cargo was missed by {names.tonnes(score.miss)} on average, against"
                f" {names.tonnes(score.naive_miss)} for the naive rule, and the"
                f" {fmt.percent(level)} range held for {score.held} of {fmt.count(score.cargoes)}."
            )
    waiting = "None of the calls forecast earlier is in the log yet."
    return sentences or [waiting if len(past) else "There is no earlier forecast to check."]


def record_by_issue(past: pd.DataFrame) -> ResultTable | None:
    if past.empty:
        return None
    fields = {
        "issued": Field("Log up to", fmt.day),
        "target": _TO,
        "calls": Field("Calls forecast", fmt.count),
        "arrived": Field("Arrived", fmt.count),
        "absent": Field("Never came", fmt.count, detail=True),
        "expected": Field("Expected of those (t)", names.amount),
        "actual": Field("Moved (t)", names.amount),
        "miss": Field("Average miss (t)", names.amount),
        "naive_miss": Field("Naive rule's miss (t)", names.amount),
        "cargoes": Field("Cargoes", fmt.count, detail=True),
        "held": Field("Within their range", fmt.count, detail=True),
    }
    rows = record.summary(past).sort_values(["issued", "target"], ascending=[False, True])
    caption = "Earlier forecasts against the log"
    return ResultTable(rows, fields, caption=caption, sheet="Track record", limit=6)


def _due(days: int) -> str:
    side = "earlier" if days > 0 else "later"
    return f"{fmt.plural(abs(days), 'day')} {side}" if days else "That day"


def _day_fields(level: float) -> dict[str, Field]:
    expected = Field(f"Expected, with {fmt.percent(level)} range (t)", fmt.count, ("low", "high"))
    return {"day": Field("Day", fmt.day), "target": _TO, "expected": expected}


def _call_fields(forecast: pd.DataFrame, leading: dict[str, Field]) -> dict[str, Field]:
    named = forecast["vesselid"].notna().any()
    fields = {
        **({"vesselid": Field("Vessel")} if named else {"row": Field("Row", fmt.count)}),
        **leading,
        "probability": Field("Chance", fmt.percent),
        "prediction": Field("Whole cargo if any (t)", names.amount, ("low", "high")),
        "cargo": Field("Likely cargo"),
        "vesseldwt": Field("Deadweight (t)", fmt.count, detail=True),
        "caveat": Field("Less sure because", detail=True),
    }
    empty = forecast.replace({"caveat": {"": None}}).isna().all()
    return {name: field for name, field in fields.items() if not empty.get(name, False)}


def _listed(
    rows: pd.DataFrame,
    fields: dict[str, Field],
    cargoes: pd.DataFrame,
    carried: Sequence[str],
    caption: str,
    file: str,
) -> ResultTable:
    panel = Panel("The vessel's earlier cargoes (t)", {"tonnes": "Tonnes"}, "bars")
    named = cargoes.dropna(subset="vesselid")
    return ResultTable(
        rows,
        fields,
        caption=caption,
        sheet=caption,
        file=file,
        limit=10,
        carried=carried,
        traces=Traces(named, ("vesselid", "target"), "eta", [panel]) if len(named) else None,
    )
