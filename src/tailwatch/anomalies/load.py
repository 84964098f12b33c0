"""What the loaders of both studies share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout
from tailwatch.common import fmt
from tailwatch.tables import Column, Dataset, Table, breaks

# Starts the name of each column of `data.carry` in a table of unit-days.
CARRIED = "carried_"
POSITION = ["latitude", "longitude"]


@dataclass(frozen=True, kw_only=True)
class UnitDays(Dataset):
    """A row for each unit and period, sorted by date and then unit, and what its columns mean."""

    layout: Layout
    events: bool = False


def position_columns(*, key: bool) -> tuple[Column, Column]:
    return (
        Column("latitude", "number", key=key, aliases=("lat",)),
        Column("longitude", "number", key=key, aliases=("lon", "lng", "long")),
    )


def off_the_map(rows: pd.DataFrame) -> pd.Series:
    north, east = rows["latitude"].abs(), rows["longitude"].abs()
    return (north > 90) | (east > 180) | (north + east == 0)


def on_the_map(table: Table) -> Table:
    return table.set_aside(off_the_map(table.frame), "not a position on the map")


def without_months(
    table: Table,
    earlier: Table | None,
    counts: list[str],
    unit: str,
    region: Callable[[pd.Series], np.ndarray] | None = None,
) -> Table:
    """Set aside monthly totals. A few new rows are told from them by the `earlier` rows."""
    rows = table.frame
    if earlier is not None:
        past = earlier.frame[earlier.frame["date"] < rows["date"].min()]
        rows = pd.concat([past.set_axis(-1 - past.index), rows])
    regions = region and pd.Series(region(rows[unit]), rows.index)
    judged = breaks.monthly_totals(
        replace(table, frame=rows, aside=()), counts, unit=unit, time="date", region=regions
    )
    for reason, months in judged.aside:
        table = table.set_aside(table.frame.index.isin(months.index), reason)
    return replace(table, repairs=judged.repairs)


def own_by_day(own: pd.DataFrame, keys: Iterable[pd.Series]) -> pd.DataFrame:
    """The user's columns with one value for each key: a mean, or the first in sorted order."""
    labels = own.select_dtypes("category")
    ordered = {name: labels[name].cat.as_ordered() for name in labels}
    how = {name: "mean" if own[name].dtype.kind == "f" else "min" for name in own}
    return own.assign(**ordered).groupby(list(keys)).agg(how)


def on_absent_days(layout: Layout, name: str, dates: pd.Series) -> Iterator[str]:
    days = pd.DatetimeIndex(dates.unique())
    if not len(days):
        yield f"No {name} were given."
        return
    span = f"{name[:1].upper()}{name[1:]} run from {fmt.day(days[0])} to {fmt.day(days[-1])}"
    gaps = pd.Series(layout.numbers(days)).diff().fillna(1).astype(int) - 1
    if not gaps.max():
        yield f"{span}, with no {layout.period} absent."
        return
    yield (
        f"{span}. Whole {layout.period}s absent: {gaps.sum():,}; the longest gap is between"
        f" {fmt.day(days[gaps.argmax() - 1])} and {fmt.day(days[gaps.argmax()])}."
    )
