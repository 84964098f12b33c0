"""The finding, and the tables that a planner acts on."""

import pandas as pd

from tailwatch.cargo.evaluate import ALL_CALLS
from tailwatch.cargo.figures import words
from tailwatch.cargo.outlook import ALL_CARGO, Outlook
from tailwatch.report import Field, fmt, show
from tailwatch.report.markup import Html

_LARGEST_CALLS = 12
_DAYS_SHOWN = 14


def summary(
    outlook: Outlook, accuracy: pd.DataFrame, coverage: pd.DataFrame, level: float
) -> list[str]:
    """What is coming, how the forecast did on later calls, and how often its ranges held."""
    targets = accuracy["target"].unique()
    held = [
        words.row(coverage, target=target, split="chronological", group=ALL_CALLS)["value"]
        for target in targets
    ]
    shares = [f"{fmt.percent(share)} of {t}s" for share, t in zip(held, targets, strict=True)]
    return [
        _coming(outlook),
        *(_record(accuracy, target, first=target == targets[0]) for target in targets),
        f"The {fmt.percent(level)} range given for each call held for {fmt.listing(shares)}.",
    ]


def tiles(outlook: Outlook, level: float) -> dict[str, str]:
    figures = {}
    for total in outlook.totals[outlook.totals["cargo"] == ALL_CARGO].itertuples():
        span = f"{words.tonnes(total.low)} to {words.tonnes(total.high)}"
        label = f"To {total.target} ({fmt.percent(level)} range: {span})"
        figures[label] = words.tonnes(total.expected)
    for target, calls in outlook.calls.groupby("target"):
        label = f"Calls expected to {target}, of {fmt.count(len(calls))}"
        figures[label] = f"about {fmt.count(calls['probability'].sum())}"
    return figures


def guide(outlook: Outlook, level: float) -> str:
    if outlook.calls.empty:
        return (
            "No expected calls were given, so this page only tests the forecast on the log. To"
            " forecast, name a file of coming calls under data.expected in the parameter file. It"
            " needs the same columns as the log, without the cargo."
        )
    return (
        "Expected tonnes count each call by its chance of moving cargo, on the day of its ETA."
        f" A range is meant to hold the true figure {fmt.percent(level)} of the time; it does not"
        " allow for delays, or for calls that are not yet in the list."
    )


def largest_calls(outlook: Outlook, level: float) -> Html | None:
    """The calls with the most expected tonnes, so that an unlikely cargo does not lead."""
    calls = outlook.calls.sort_values("expected", ascending=False, kind="stable")[:_LARGEST_CALLS]
    spans = [f"{words.amount(c.low)} to {words.amount(c.high)}" for c in calls.itertuples()]
    calls = calls.assign(span=spans, caveat=calls["caveat"].mask(calls["caveat"] == ""))
    named = calls["vesselid"].notna().any()
    fields = {
        "eta": Field("ETA", fmt.day),
        **({"vesselid": Field("Vessel")} if named else {"row": Field("Row", fmt.count)}),
        "target": Field("To", str.capitalize),
        "prediction": Field("Tonnes if it does", words.amount),
        "span": Field(f"{fmt.percent(level)} range (t)"),
        "probability": Field("Chance", fmt.percent),
        "cargo": Field("Likely cargo"),
        "vesseldwt": Field("Deadweight (t)", fmt.count),
        "caveat": Field("Less sure because"),
    }
    filled = {name: field for name, field in fields.items() if calls[name].notna().any()}
    caption = "The largest expected calls; forecast.csv has every call"
    return show.table(calls, filled, caption=caption)


def days(outlook: Outlook, level: float) -> Html:
    """For each target, a table of days by cargo types."""
    tables = []
    for target, rows in outlook.days.groupby("target"):
        thousands = rows["high"].max() >= 100_000
        figures = rows[["expected", "low", "high"]] / (1000 if thousands else 1)
        cells = words.ranged(figures, ("expected", "low", "high"), words.amount)
        numbers, cargoes = pd.factorize(rows["cargo"])
        table = rows.assign(cell=cells, number=numbers.astype(str))
        table = table.pivot(index=["day", "calls"], columns="number", values="cell").reset_index()
        fields = {"day": Field("Day", fmt.day), "calls": Field("Calls", fmt.count)}
        fields |= {str(number): Field(cargo) for number, cargo in enumerate(cargoes)}
        caption = (
            f"Expected {target} by day, in {'thousands of ' if thousands else ''}tonnes, with its"
            f" {fmt.percent(level)} range"
        )
        tables.append(
            show.table(table, fields, caption=caption, limit=_DAYS_SHOWN, file="forecast_days.csv")
        )
    return Html("".join(filter(None, tables)))


def _coming(outlook: Outlook) -> str:
    if outlook.calls.empty:
        return ""
    totals = outlook.totals[outlook.totals["cargo"] == ALL_CARGO]
    moves = [f"{each.target} about {words.tonnes(each.expected)}" for each in totals.itertuples()]
    first, last = (fmt.day(outlook.calls["eta"].agg(end)) for end in ("min", "max"))
    when = f" on {first}" if first == last else f" from {first} to {last}"
    calls = fmt.plural(outlook.calls["row"].nunique(), "call")
    return f"The {calls} expected{when * (first != fmt.MISSING)} should {fmt.listing(moves)}."


def _record(accuracy: pd.DataFrame, target: str, *, first: bool) -> str:
    keys = {"target": target, "split": "chronological", "metric": "mae", "method": "recommended"}
    naive, reference = (words.row(accuracy, **keys, baseline=b) for b in ("naive", "reference"))
    miss = words.tonnes(naive["value"])
    if first:
        opening = f"On the log's latest calls, the forecast missed a {target} by {miss} on average"
        rule, method = "a fixed share of the ship's deadweight", "a published model (the reference)"
    else:
        opening, rule, method = f"It missed a {target} by {miss}", "that rule", "the reference"
    if naive["verdict"] == reference["verdict"] == "unclear":
        return f"{opening}, {words.against(naive, rule)} or from {method}."
    return f"{opening}, {words.against(naive, rule)} and {words.against(reference, method)}."
