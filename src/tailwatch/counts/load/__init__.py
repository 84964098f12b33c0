"""From any log of counts to one row per unit and period."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import PERIOD_DAYS, UNGROUPED, Layout
from tailwatch.anomalies.load import (
    POSITION,
    UnitDays,
    off_the_map,
    on_absent_days,
    on_the_map,
    own_by_day,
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
_BY_UNIT = {"unit": "unit", "time": "date"}
_LARGEST_COUNT = 1e12
# With this many events in a usual period, one with none at all is absent from the log.
_BUSY = 5
_ID = "event id"


def load(params: Params, earlier: UnitDays | None = None) -> UnitDays:
    """Read and clean the log. With `earlier`, it holds new rows, and both are cleaned as one."""
    with given_or_simulated(params, simulate.write) as data:
        read, measures, events = _read(data, earlier)
        located = {"coordinates": _read_coordinates(data)} if data.coordinates else {}
    first_new = read.frame["date"].min().normalize()
    if earlier:
        read = earlier.unrepaired["counts"].followed_by(read, replacing=() if events else KEY)
        located = {name: t for name, t in earlier.tables.items() if name != "counts"} | located
    table = _mended(read, data, measures, events=events)
    table, period = _by_period(table, data, events=events)
    layout = earlier.layout if earlier else words.layout(table, measures, period)

    days = (
        table.frame.groupby(KEY)[measures].sum(min_count=1)
        if measures
        else table.frame.groupby(KEY).size().to_frame()
    )
    days = days.set_axis(layout.measures, axis=1).astype(float)
    days = _with_zeros(days, table, layout) if events else days
    days = days.mask(days < 0).join(_own(table, days.index)).reset_index()
    days = days.astype({"unit": "category"}).join(
        _places(table, located.get("coordinates")), on="unit"
    )
    days = days[[*KEY, "group", *days.columns.drop([*KEY, "group"])]]
    dataset = UnitDays(
        frame=days,
        tables={"counts": table} | located,
        unrepaired={"counts": read},
        simulated=params.data is None,
        period=(days["date"].min(), days["date"].max()),
        notes=() if earlier else tuple(_notes(layout, days, params, events=events)),
        keys=tuple(KEY),
        layout=layout,
        events=events,
    )
    return dataset.after(earlier, first_new) if earlier else dataset


def training_end(layout: Layout, days: pd.DataFrame, params: Params) -> pd.Timestamp:
    inputs = {f"counts ({name})": family for name, family in layout.families.items()}
    return end_of_training(layout, days, params.train_until, inputs)


def _read(data: Data, earlier: UnitDays | None) -> tuple[Table, list[str], bool]:
    """The rows, the columns to add up (none if rows are counted), and whether rows are events."""
    past = earlier.unrepaired["counts"] if earlier else None
    if past:
        measures = [name for name in past.frame if name not in (*rows.KNOWN, _ID)]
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
    if not (events or (undecided and rows.are_events(table, others, measures))):
        return table.with_frame(table.frame.assign(date=days)), measures, False
    ids = rows.event_ids(table, others)
    return table.with_frame(table.frame.assign(**{_ID: ids})), measures, True


def _mended(table: Table, data: Data, measures: list[str], *, events: bool) -> Table:
    """Each record once, under its day."""
    if events:
        ids = table.frame[_ID]
        table = table.with_frame(table.frame.drop(columns=_ID))
        table = breaks.repeated_events(
            table, "date", ["unit", *measures], ids if ids.any() else None
        )
        table = table.with_frame(table.frame.assign(date=table.frame["date"].dt.normalize()))
        return _with_namesakes_apart(breaks.stray_dates(table, "date"))
    table = _with_namesakes_apart(table)
    table = breaks.month_totals(table, breaks.month_sums(table, measures, **_BY_UNIT))
    try:
        table = breaks.repeated_counts(table, measures, **_BY_UNIT)
    except InputError as error:
        raise InputError(f"{error} If such rows add up, set 'rows: events' under data.") from None
    table = breaks.stray_dates(table, "date", "unit")
    for name in measures:
        table = breaks.running_total(table, name, stated=data.rows == "totals", **_BY_UNIT)
    return breaks.partial_export(table, noun="units", **_BY_UNIT)


def _read_coordinates(data: Data) -> Table:
    known = [*rows.KNOWN, *data.measures]
    return on_the_map(
        read_table(data.coordinates or (), INPUTS["coordinates"], data, also_known=known)
    )


def _with_namesakes_apart(table: Table) -> Table:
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
    if shared.empty:
        return table
    units = frame["unit"].astype(str)
    apart = units + " (" + frame["group"].astype(str) + ")"
    units = units.mask(frame["unit"].isin(shared) & apart.notna(), apart).astype("category")
    return table.with_frame(frame.assign(unit=units))


def _by_period(table: Table, data: Data, *, events: bool) -> tuple[Table, Period]:
    """Each row under the date of its period."""
    seen = table.frame
    own = periods.evident_period(seen, events=events)
    period = data.period or own
    own = min(own, period, key=PERIOD_DAYS.__getitem__)
    dates = table.frame["date"]
    if period != own and own == "day":
        table = table.set_aside(periods.in_partial_periods(dates, period), f"in a partial {period}")
    if table.frame.empty:
        raise InputError(f"{table.sources[0].name}: no row is left that covers a whole {period}.")
    weekday = seen["date"].dt.day_of_week.mode()[0] if own == "week" else None
    dates = periods.period_dates(table.frame["date"], period, weekday)
    return table.with_frame(table.frame.assign(date=dates)), period


def _with_zeros(days: pd.DataFrame, table: Table, layout: Layout) -> pd.DataFrame:
    """No event is a count of 0, from a unit's first event on."""
    frame = table.frame[KEY]
    sizes = frame.groupby("date").size()
    dates = sizes.index
    if sizes.median() < _BUSY:
        step = {"day": "D", "week": "7D", "month": "MS"}[layout.period]
        dates = pd.date_range(dates[0], dates[-1], freq=step, unit="s", name="date")
    first = frame.groupby("unit")["date"].min()
    limits.enforce(table.sources[0], len(dates) * len(first), limits.ROWS, "unit-periods")
    live = dates.to_numpy()[:, None] >= first.to_numpy()
    return days.reindex(
        pd.MultiIndex.from_product([dates, first.index])[live.ravel()], fill_value=0
    )


def _own(table: Table, index: pd.Index) -> pd.DataFrame:
    if (own := table.own).columns.empty:
        return pd.DataFrame(index=index)
    own = own_by_day(own, [table.frame[name] for name in KEY]).reindex(index)
    # A period without events must not be known by its lack of features.
    return own.groupby("unit").ffill().assign(**own.filter(["doubt"]))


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
