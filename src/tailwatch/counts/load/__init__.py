"""From any log of counts to one row per unit and period."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import PERIOD_DAYS, UNGROUPED, Layout
from tailwatch.anomalies.load import (
    CARRIED,
    POSITION,
    UnitDays,
    off_the_map,
    on_absent_days,
    on_the_map,
    own_by_day,
    without_months,
)
from tailwatch.anomalies.params import Period
from tailwatch.anomalies.training import end_of_training
from tailwatch.common import fmt, limits
from tailwatch.counts import simulate
from tailwatch.counts.load import periods, rows, words
from tailwatch.counts.load.rows import INPUTS
from tailwatch.counts.params import Data, Params
from tailwatch.errors import InputError
from tailwatch.tables import Table, breaks, given_or_simulated, read_table

__all__ = ["INPUTS", "load"]

KEY = ["date", "unit"]
_LARGEST_COUNT = 1e12
# With this many events in a usual period, one with none at all is absent from the log.
_BUSY = 5


def load(params: Params, earlier: UnitDays | None = None) -> UnitDays:
    """Read and clean the log. Rows that follow `earlier` ones are read as those were."""
    with given_or_simulated(params, simulate.write) as data:
        table, measures, events = _read(data, earlier)
        located = {"coordinates": _read_coordinates(data)} if data.coordinates else {}
    past = earlier.tables["counts"] if earlier else None
    table = table.with_frame(table.frame.assign(date=table.frame["date"].dt.normalize()))
    table = _with_namesakes_apart(breaks.lone_dates(table, "date"), past)
    table, period = _by_period(table, past, data, measures, events=events)
    layout = earlier.layout if earlier else words.layout(table, measures, period)
    table = breaks.stopped_places(
        table, unit="unit", time="date", noun=layout.word("units"), group="group"
    )

    days = (
        table.frame.groupby(KEY)[measures].sum(min_count=1)
        if measures
        else table.frame.groupby(KEY).size().to_frame()
    )
    days = days.set_axis(layout.measures, axis=1).astype(float)
    if events:
        days = _with_zeros(days, table, layout, earlier)
    else:
        days, table = _without_running_totals(days, table, measures, past)
    days = days.mask(days < 0).join(_own(table, days.index)).reset_index()
    places = _places(table, (dict(earlier.tables if earlier else {}) | located).get("coordinates"))
    days = days.astype({"unit": "category"}).join(places, on="unit")
    days = days[[*KEY, "group", *days.columns.drop([*KEY, "group"])]]
    return UnitDays(
        frame=days,
        tables={"counts": table} | located,
        simulated=params.data is None,
        period=(days["date"].min(), days["date"].max()),
        notes=() if earlier else tuple(_notes(layout, days, params, events=events)),
        keys=tuple(KEY),
        layout=layout,
        events=events,
    )


def training_end(layout: Layout, days: pd.DataFrame, params: Params) -> pd.Timestamp:
    inputs = {f"counts ({name})": family for name, family in layout.families.items()}
    return end_of_training(layout, days, params.train_until, inputs)


def _read(data: Data, earlier: UnitDays | None) -> tuple[Table, list[str], bool]:
    """The rows, the columns to add up (none if rows are counted), and whether rows are events."""
    past = earlier.tables["counts"] if earlier else None
    if past:
        measures = [name for name in past.frame if name not in rows.KNOWN]
    else:
        measures = list(dict.fromkeys(data.measures)) or rows.evident_measures(data)
    for name in set(measures) & set(rows.KNOWN):
        raise InputError(f"data.measures: '{name}' is not a count. Name only columns of counts.")
    table = rows.read(data, measures, past)
    table.refuse_merged(*measures)
    for name in measures:
        too_large = table.frame[name].abs() > _LARGEST_COUNT
        table.refuse(too_large, name, "is more than a trillion", "Correct it")
        if not (past or table.frame[name].notna().any()):
            table.refuse(True, name, "no row has a count", "Take it out of data.measures")
        table = table.flag(table.frame[name] < 0, f"negative {name}, read as a correction")
    if measures:
        table = table.set_aside(table.frame[measures].isna().all(axis=1), "no counts")
    events = earlier.events if earlier else data.rows == "events" or not measures
    undecided = not (earlier or events or data.rows)
    days = table.frame["date"].dt.normalize()
    repeats = table.frame[["unit"]].assign(date=days).duplicated().any()
    others = rows.with_others(data, table) if repeats and (events or undecided) else table.frame[[]]
    if events or (undecided and rows.are_events(table, others, measures)):
        table = table.set_aside(rows.repeated_events(table, others), "exact duplicate")
        return breaks.overlaps(table, "date", ["unit", *measures]), measures, True
    return table, measures, False


def _read_coordinates(data: Data) -> Table:
    known = [*rows.KNOWN, *data.measures]
    return on_the_map(
        read_table(data.coordinates or (), INPUTS["coordinates"], data, also_known=known)
    )


def _with_namesakes_apart(table: Table, past: Table | None) -> Table:
    """A name that lives on in two groups at once is two units; one that moves is still one."""
    frame = table.frame
    if "group" not in frame:
        return table
    spans = frame.groupby(["unit", "group"])["date"].agg(["min", "max", "nunique"])
    spans = spans[spans["nunique"] >= 0.1 * spans.groupby("unit")["nunique"].transform("max")]
    together = spans.groupby("unit").agg(
        start=("min", "max"), end=("max", "min"), n=("min", "size")
    )
    length = spans["max"].groupby("unit").max() - spans["min"].groupby("unit").min()
    shared = together.index[
        (together["n"] > 1) & (together["end"] - together["start"] >= length / 2)
    ]
    if past is None and shared.empty:
        return table
    units = frame["unit"].astype(str)
    apart = units + " (" + frame["group"].astype(str) + ")"
    split = frame["unit"].isin(shared) if past is None else apart.isin(past.frame["unit"].unique())
    units = units.mask(split & apart.notna(), apart).astype("category")
    return table.with_frame(frame.assign(unit=units))


def _by_period(
    table: Table, past: Table | None, data: Data, measures: list[str], *, events: bool
) -> tuple[Table, Period]:
    """Each row once, under the date of its period."""
    seen = (past or table).frame
    own = "day" if past and data.period else periods.evident_period(seen, events=events)
    period = data.period or own
    own = min(own, period, key=PERIOD_DAYS.__getitem__)
    if not events:
        try:
            table = breaks.repeated_counts(
                table, measures, unit="unit", time="date", labels=["group"]
            )
            table = table.unique_by(KEY)
        except InputError as error:
            raise InputError(
                f"{error} If such rows add up, set 'rows: events' under data."
            ) from None
        table = without_months(table, past, measures, "unit") if own == "day" else table
    dates = table.frame["date"]
    if period != own and own == "day":
        table = table.set_aside(periods.in_partial_periods(dates, period), f"in a partial {period}")
    if table.frame.empty:
        raise InputError(f"{table.sources[0].name}: no row is left that covers a whole {period}.")
    weekday = seen["date"].dt.day_of_week.mode()[0] if own == "week" else None
    dates = periods.period_dates(table.frame["date"], period, weekday)
    return table.with_frame(table.frame.assign(date=dates)), period


def _with_zeros(
    days: pd.DataFrame, table: Table, layout: Layout, earlier: UnitDays | None
) -> pd.DataFrame:
    """No event is a count of 0, from a unit's first event until any break in the data."""
    frame = table.frame[KEY]
    if earlier:
        frame = pd.concat([earlier.tables["counts"].frame[KEY], frame]).astype({"unit": "category"})
    sizes = frame.groupby("date").size()
    dates = sizes.index
    if sizes.median() < _BUSY:
        step = {"day": "D", "week": "7D", "month": "MS"}[layout.period]
        dates = pd.date_range(dates[0], dates[-1], freq=step, unit="s", name="date")
    if earlier:
        dates = dates[(dates >= table.frame["date"].min()) | (dates > earlier.frame["date"].max())]
    first = frame.groupby("unit")["date"].min()
    limits.enforce(table.sources[0], len(dates) * len(first), limits.ROWS, "unit-periods")
    last = breaks.stopped(frame, unit="unit", time="date").reindex(first.index).fillna(dates[-1])
    when = dates.to_numpy()[:, None]
    live = (when >= first.to_numpy()) & (when <= last.to_numpy())
    return days.reindex(
        pd.MultiIndex.from_product([dates, first.index])[live.ravel()], fill_value=0
    )


def _without_running_totals(
    days: pd.DataFrame, table: Table, measures: list[str], past: Table | None
) -> tuple[pd.DataFrame, Table]:
    """A measure that hardly ever falls is a total so far, and its steps are the counts."""
    so_far = days
    if past:
        before = past.frame.groupby(KEY)[measures].sum(min_count=1).set_axis(days.columns, axis=1)
        so_far = days.combine_first(before)
    steps = so_far - so_far.groupby("unit").ffill().groupby("unit").shift()
    for name in steps.columns[(steps > 0).sum() > 30 * ((steps < 0).sum() + 1)]:
        days[name] = steps[name]
        table = table.repaired(f"'{name}' is a running total, so its increases are what is judged.")
    return days, table


def _own(table: Table, index: pd.Index) -> pd.DataFrame:
    own = table.features.join(table.carried.add_prefix(CARRIED))
    if own.columns.empty:
        return pd.DataFrame(index=index)
    # A period without events must not be known by its lack of features.
    return (
        own_by_day(own, [table.frame[name] for name in KEY]).reindex(index).groupby("unit").ffill()
    )


def _places(table: Table, coordinates: Table | None) -> pd.DataFrame:
    """Each unit's group and position, as first given, so that later rows move no unit."""
    frame = table.frame.reindex(columns=[*KEY, "group", *POSITION])
    frame.loc[off_the_map(frame), POSITION] = np.nan
    places = (
        frame.sort_values(["date", "group", *POSITION])
        .groupby("unit")[["group", *POSITION]]
        .first()
    )
    places.index = places.index.astype(str)
    if coordinates:
        centres = coordinates.frame.groupby(coordinates.frame["unit"].astype(str))[
            POSITION
        ].median()
        places[POSITION] = centres.reindex(places.index).fillna(places[POSITION])
    blank = "Other" if places["group"].notna().any() else UNGROUPED
    return places.assign(
        group=places["group"].astype(object).fillna(blank).astype(str).astype("category")
    )


def _notes(layout: Layout, days: pd.DataFrame, params: Params, *, events: bool) -> Iterator[str]:
    unit, period, measures = layout.word("unit"), layout.period, ", ".join(layout.measures)
    end = training_end(layout, days, params)
    yield f"Counted by {period} for {days['unit'].nunique():,} {layout.word('units')}: {measures}."
    yield (
        f"Rows are events, added up. After a {unit}'s first, a {period} with none counts as 0."
        if events
        else f"Rows are totals. A {period} without a row is absent, never zero."
    )
    yield from on_absent_days(layout, "counts", days["date"])
    yield f"Training ends on {fmt.day(end)}."
