"""What the loaders of both studies share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from tailwatch.anomalies.layout import Layout
from tailwatch.common import fmt
from tailwatch.tables import Column, Dataset, Table

POSITION = ["latitude", "longitude"]


@dataclass(frozen=True, kw_only=True, repr=False)
class UnitDays(Dataset):
    """A `Dataset` whose `frame` has a row for each unit and period, by date and then unit.

    `layout` says what its columns mean, and `new_from` where any days given after the fit begin.
    """

    layout: Layout
    events: bool = False
    new_from: pd.Timestamp | None = None

    def after(self, fitted: Dataset, first_new: pd.Timestamp) -> Self:
        """These rows as the fitted ones and new ones. `new_from` is the first period with any."""
        dates = self.frame["date"]
        is_new = self.layout.numbers(dates) >= self.layout.numbers(pd.DatetimeIndex([first_new]))
        start = dates[is_new].min() if is_new.any() else first_new
        return replace(self, frame=fitted.with_new(self.frame, is_new), new_from=start)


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
    before, after = (fmt.day(days[gaps.argmax() - back]) for back in (1, 0))
    longest = f"the longest gap is between {before} and {after}"
    absent = f". Whole {layout.period}s absent: {gaps.sum():,}; {longest}."
    yield span + (absent if gaps.any() else f", with no {layout.period} absent.")
