"""From any log of counts to one row per unit and period."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.anomalies import load as shared
from tailwatch.anomalies.load import POSITION, POSITION_COLUMNS, UNGROUPED, Layout, UnitDays
from tailwatch.anomalies.params import Period
from tailwatch.common import fmt, limits
from tailwatch.counts import shape, simulate
from tailwatch.counts.params import Data, Params
from tailwatch.errors import InputError
from tailwatch.tables import Column, Table, breaks, given_or_simulated, read_table
from tailwatch.tables.headers import fold

_DATE = Column("date", "time", key=True, hints=("day", "week", "month", "timestamp", "time"))
_HINTS = ("branch", "store", "shop", "site", "station", "sensor", "host", "location", "pincode")
_UNIT = Column("unit", "id", key=True, hints=_HINTS)
_GROUP = Column("group", "category", hints=("region", "district", "area", "state"))
INPUTS: dict[str, tuple[Column, ...]] = {
    "counts": (_DATE, _UNIT, _GROUP, *(replace(c, key=False) for c in POSITION_COLUMNS)),
    "coordinates": (_UNIT, *POSITION_COLUMNS),
}
_KNOWN = [column.name for column in INPUTS["counts"]]
KEY = ["date", "unit"]
_BY_UNIT = {"unit": "unit", "time": "date"}
_LARGEST_COUNT = 1e12
_BUSY = 5  # with this many events in a usual period, one with none at all is absent from the log
_LOWER_BOUND = 1e-6  # a coverage that excuses any shortfall
_ID = "event id"
_ON_EVENTS = "Rows are events, added up. After a {0}'s first, a {1} with none counts as 0."
_ON_TOTALS = "Rows are totals. A {1} without a row is taken as not reported, never as 0."


def load(params: Params, earlier: UnitDays | None = None) -> UnitDays:
    """Read and clean the log. With `earlier`, it holds new rows, and both are cleaned as one."""
    with given_or_simulated(params, simulate.write) as data:
        read, measures = _read(data, earlier.unrepaired["counts"] if earlier else None)
        centres = earlier.tables.get("coordinates") if earlier else None
        if data.coordinates:
            known = [*_KNOWN, *measures]
            centres = read_table(data.coordinates, INPUTS["coordinates"], data, also_known=known)
            centres = shared.on_the_map(centres)
    first_new, events = read.frame["date"].min().normalize(), _ID in read.frame
    if earlier:
        read = earlier.unrepaired["counts"].followed_by(read, replacing=() if events else KEY)
    table = _mended(read, data, measures)
    times = read.frame["date"][table.frame.index] if events else None
    period, dates, partial = shape.periods(table.frame, data.period, times)
    table = table.with_frame(table.frame.assign(date=dates))
    table, unfinished = _without_partial_periods(table, partial, period, measures)
    layout = earlier.layout if earlier else shape.layout(table, measures, period)
    if earlier and (new := table.frame.index >= earlier.tables["counts"].rows_read).any():
        first_new = table.frame["date"][new].min()  # as its period is dated

    rows = table.frame.groupby(KEY)
    days = rows[measures].sum(min_count=1) if measures else rows.size().to_frame()
    days = days.set_axis(layout.measures, axis=1).astype(float)
    days = _with_zeros(days, table, layout) if events else days
    days = days.mask(days < 0, 0 if data.breaks.get("negative_count") == "keep" else np.nan)
    own = shared.own_by_day(table.own, table.frame[KEY]).reindex(days.index)
    # Filled forwards, so that a period without events is not known by its lack of features.
    days = days.join(own.groupby("unit").ffill().assign(**own.filter(["doubt"]))).reset_index()
    if unfinished:
        share = np.where(days["date"] == days["date"].max(), _LOWER_BOUND, 1)
        days = days.join(pd.DataFrame({f"{name}_coverage": share for name in layout.families}))
    days = days.join(_places(table, centres), on="unit").astype({"unit": "str"})
    return UnitDays(
        frame=days[[*KEY, "group", *days.columns.drop([*KEY, "group"])]],
        tables={"counts": table} | ({"coordinates": centres} if centres else {}),
        unrepaired={"counts": read},
        simulated=params.data is None,
        notes=((_ON_EVENTS if events else _ON_TOTALS).format(layout.word("unit"), period),),
        layout=layout,
        new_from=first_new,
    ).completed(params, earlier)


def _read(data: Data, past: Table | None) -> tuple[Table, list[str]]:
    """The rows, with an id if they are events; and the columns to add up, if any."""
    fitted = list(past.frame.columns.drop([*_KNOWN, _ID], errors="ignore")) if past else []
    measures = fitted if past else list(dict.fromkeys(data.measures or _evident_measures(data)))
    for name in set(measures) & set(_KNOWN):
        raise InputError(f"data.measures: '{name}' is not a count. Name only columns of counts.")
    table = _table(data, measures, like=past)
    if not past:
        _refuse_unnamed_units(table, data, measures, table.ignored)
    table.refuse_merged(*measures)
    for name in measures:
        too_large = table.frame[name].abs() > _LARGEST_COUNT
        table.refuse(too_large, name, "is more than a trillion", "Correct it")
        is_blank = not past and table.frame[name].isna().all()
        table.refuse(is_blank, name, "no row has a count", "Take it out of data.measures")
        table = table.flag(table.frame[name] < 0, f"negative {name}, read as a correction")
    if measures:
        table = table.set_aside(table.frame[measures].isna().all(axis=1), "no counts")
    events = _ID in past.frame if past else data.rows == "events" or not measures
    days, rows = table.frame.assign(date=table.frame["date"].dt.normalize()), table.frame
    if (events or not (past or data.rows)) and days.duplicated(KEY).any():
        like = replace(table, inferred=dict.fromkeys(table.ignored, "category"))
        if table.ignored:
            rows = _table(data, measures, others=True, like=like).frame.loc[rows.index]
        events = events or shape.are_events(rows, table.file_of(rows.index), measures)
    ids = shape.event_ids(rows, rows.columns.difference(days.columns))
    return table.with_frame(table.frame.assign(**{_ID: ids}) if events else days), measures


def _table(data: Data, measures: list[str], like: Table | None = None, **how: Any) -> Table:
    """The log with these measures. Without a column for the unit, it is one series."""
    counted = [Column(name, "number", required=True) for name in measures]
    unit = replace(_UNIT, key=False, required=bool(like and "unit" not in like.absent))
    columns = [_DATE, unit, *INPUTS["counts"][2:], *counted]
    given = data.model_copy(update={"columns": {k: v for k, v in data.columns.items() if v}})
    across = next(iter(measures), "count")
    table = read_table(data.counts, columns, given, own=True, across=across, like=like, **how)
    if "unit" in table.frame:
        named = table.frame["unit"].notna()
        lacking = ~np.isin(file := table.file_of(named.index), file[named])
        table.refuse(lacking, "unit", "no row of this file has a unit", "Map its column too")
        return table.set_aside(~named, "no unit")
    frame = table.frame.drop(columns="group", errors="ignore").assign(unit=UNGROUPED)
    return table.with_frame(frame.astype({"unit": "category"}))


def _refuse_unnamed_units(table: Table, data: Data, measures: list[str], spare: list[str]) -> None:
    """Several rows a day are one series only where no other column could tell whose they are."""
    if "unit" in table.absent and "unit" not in data.columns:
        spare, times = [*spare, *table.sources[0].used.get("group", ())], table.frame["date"]
        is_plain = not spare and (times.is_unique or data.rows or not measures)
        if not (is_plain or shape.are_totals(times.dt.normalize())):
            raise InputError(
                f"{table.sources[0].name}: no column 'unit', to tell whose each row is. Name yours"
                f" under data.columns.unit{_such_as(spare)}, or write 'unit: []' there to judge all"
                " rows as one series."
            )


def _evident_measures(data: Data) -> list[str]:
    """Where none are named. Rows are counted only where they are not totals in disguise."""
    table = _table(data, [], others=True)
    rows = table.frame.drop_duplicates()
    others = rows.drop(columns=_KNOWN, errors="ignore")
    measures = shape.likely_measures(others, rows["unit"], rows["date"].dt.normalize())
    _refuse_unnamed_units(table, data, measures, list(others.columns.drop(measures)))
    totals = shape.is_panel(rows if measures else table.frame)
    numeric = others.select_dtypes("number").shape[1] > 0
    amounts = measures or shape.worded_amounts(others)
    if data.measures is None and amounts:
        if measures and (totals or data.rows == "totals" or fold(measures[0]) in shape.COUNT):
            return measures
    elif data.rows != "totals" and not (totals and (numeric or not data.rows)):
        return []
    raise InputError(
        f"{table.sources[0].name}: cannot tell what to count. Name it under data.measures"
        f"{_such_as(amounts)}; or, to count the rows, set 'measures: []' and 'rows: events'."
    )


def _such_as(headers: list[str]) -> str:
    return f", such as {fmt.listing(headers, 'or', most=10)}" if headers else ""


def _mended(table: Table, data: Data, measures: list[str]) -> Table:
    """Each record once, under its day."""
    if _ID in table.frame:
        ids = table.frame[_ID] if table.frame[_ID].any() else None
        table = table.with_frame(table.frame.drop(columns=_ID))
        table = breaks.repeated_events(table, "date", ["unit", *measures], ids)
        table = table.with_frame(table.frame.assign(date=table.frame["date"].dt.normalize()))
        return _with_namesakes_apart(breaks.stray_dates(table, "date"))
    table = _with_namesakes_apart(table)
    table = breaks.month_totals(table, breaks.month_sums(table, measures, **_BY_UNIT))
    try:
        table = breaks.repeated_counts(table, measures, **_BY_UNIT)
    except InputError as error:
        raise InputError(f"{error} If such rows add up, set 'rows: events' under data.") from None
    table = breaks.stray_dates(breaks.summing_units(table, measures, **_BY_UNIT), "date", "unit")
    for name in measures:
        table = breaks.running_total(table, name, stated=data.rows == "totals", **_BY_UNIT)
    below = (table.frame[measures] < 0).any(axis=1)
    seen = fmt.say("{rows:# row has|# rows have} a count below 0", rows=below.sum())
    table = breaks.settle(table, "negative_count", "proven", below, seen, mend=lambda same: same)
    return breaks.partial_export(table, noun="units", **_BY_UNIT)


def _with_namesakes_apart(table: Table) -> Table:
    """A name that lives on in two groups at once is two units; one that moves is still one."""
    frame = table.frame
    if "group" not in frame or frame.groupby("unit")["group"].nunique().max() < 2:
        return table
    spans = frame.groupby(["unit", "group"])["date"].agg(["min", "max", "nunique"])
    spans = spans[spans["nunique"] >= 0.1 * spans.groupby("unit")["nunique"].transform("max")]
    first, last = spans["min"].groupby("unit"), spans["max"].groupby("unit")
    overlap, length = last.min() - first.max(), last.max() - first.min()
    twice = length.index[(first.size() > 1) & (overlap >= length / 2)]
    units, split = frame["unit"].astype(str), frame["unit"].isin(twice) & frame["group"].notna()
    units[split] += " (" + frame["group"][split].astype(str) + ")"
    return table.with_frame(frame.assign(unit=units.astype("category")))


def _without_partial_periods(
    table: Table, partial: dict[pd.Timestamp, str], period: Period, measures: list[str]
) -> tuple[Table, bool]:
    """Set them aside, unless a unit has beaten its record in the last one; and whether it has."""
    for date, seen in partial.items():
        sums = table.frame.assign(_rows=1).groupby(KEY)[measures or ["_rows"]].sum()
        excess = sums.loc[date] - sums[sums.index.get_level_values(0) < date].groupby("unit").max()
        if (excess > 0).any(axis=None) and "partial_period" not in table.choices:
            return table.repaired(f"{seen}. It is checked for rises only."), True
        table = breaks.settle(table, "partial_period", "proven", table.frame["date"] == date, seen)
    if table.frame.empty:
        raise InputError(f"{table.sources[0].name}: no row is left that covers a whole {period}.")
    return table, False


def _with_zeros(days: pd.DataFrame, table: Table, layout: Layout) -> pd.DataFrame:
    """No event is a count of 0, from a unit's first event on."""
    sizes, first = table.frame.groupby("date").size(), table.frame.groupby("unit")["date"].min()
    dates = sizes.index.to_series()
    dates = shape.calendar(dates, layout.period) if sizes.median() < _BUSY else dates
    limits.enforce(table.sources[0].name, len(dates) * len(first), limits.ROWS, "unit-periods")
    live = dates.to_numpy()[:, None] >= first.to_numpy()
    every = pd.MultiIndex.from_product([dates, first.index], names=KEY)
    return days.reindex(every[live.ravel()], fill_value=0)


def _places(table: Table, coordinates: Table | None) -> pd.DataFrame:
    """Each unit's group and position, as first given, so that later rows move no unit."""
    given = table.frame.filter(["unit", "group", *POSITION])
    frame = table.frame.groupby(list(given), dropna=False, as_index=False)["date"].min()
    frame = frame.reindex(columns=[*KEY, "group", *POSITION])
    frame.loc[shared.off_the_map(frame), POSITION] = np.nan
    places = frame.sort_values(["date", "group", *POSITION]).groupby("unit").first()
    if coordinates:
        centres = coordinates.frame.astype({"unit": str}).groupby("unit")[POSITION].median()
        places[POSITION] = centres.reindex(places.index).fillna(places[POSITION])
    blank = "Other" if places["group"].notna().any() else UNGROUPED
    groups = places["group"].astype(object).fillna(blank).astype(str).astype("category")
    return places[POSITION].assign(group=groups)
