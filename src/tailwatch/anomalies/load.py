"""What the loaders of both studies share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, training_end
from tailwatch.common import fmt
from tailwatch.tables import Column, Dataset, Table

POSITION = ["latitude", "longitude"]
POSITION_COLUMNS = (
    Column("latitude", "number", key=True, aliases=("lat",)),
    Column("longitude", "number", key=True, aliases=("lon", "lng", "long")),
)


@dataclass(frozen=True, kw_only=True, repr=False)
class UnitDays(Dataset):
    """A `Dataset` whose `frame` has a row for each unit and period, by date and then unit.

    `layout` says what its columns mean, and `new_from` where any days given after the fit begin.
    """

    layout: Layout
    new_from: pd.Timestamp

    def completed(self, params: Any, fitted: Dataset | None) -> Self:
        """With its period and the rest of its notes; or as the `fitted` rows and new ones."""
        dates, keys = self.frame["date"], tuple(self.layout.key)
        if fitted:
            return replace(self, frame=fitted.with_new(self.frame, dates >= self.new_from))
        describe = partial(_notes, self.layout, params.train_until, self.notes)
        notes, period = tuple(describe(self.frame)), (dates.min(), dates.max())
        return replace(self, notes=notes, describe=describe, period=period, keys=keys)


def off_the_map(rows: pd.DataFrame) -> pd.Series:
    north, east = rows["latitude"].abs(), rows["longitude"].abs()
    return (north > 90) | (east > 180) | (north + east == 0)


def on_the_map(table: Table) -> Table:
    return table.set_aside(off_the_map(table.frame), "not a position on the map")


def own_by_day(own: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """The user's columns with one value for each key: a mean, or the first in sorted order."""
    ordered = {name: own[name].cat.as_ordered() for name in own.select_dtypes("category")}
    how = {name: "mean" if own[name].dtype.kind == "f" else "min" for name in own}
    rows, key = own.assign(**ordered, **keys), list(keys)
    return rows.groupby(key).agg(how) if how else rows[:0].set_index(key)


def _notes(layout: Layout, until: Any, notes: tuple, days: pd.DataFrame) -> Iterator[str]:
    layout, spans = layout.within(days), dict[str, list[str]]()
    end = layout.date(training_end(layout, days, until))
    for name, measures in layout.families.items():
        dates = days["date"][days[measures].notna().any(axis=1)].drop_duplicates()
        absent = np.ptp(layout.numbers(dates)) + 1 - len(dates)
        span = f"{fmt.day(dates.min())} to {fmt.day(dates.max())}, with "
        span += f"{fmt.plural(absent, layout.period) if absent else 'no ' + layout.period} absent"
        spans.setdefault(span, []).append(layout.word(name))
    yield f"Counted by {layout.period}. {layout.heading('units')}: {days[layout.unit].nunique():,}."
    yield from (f"Counts of {fmt.listing(names)} run from {span}." for span, names in spans.items())
    yield from notes
    yield f"Training ends on {end}: the method is tested on the time after it."
