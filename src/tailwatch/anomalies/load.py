"""The table of unit-days that both studies load: what it means, and where its training ends.

Such a table is sorted by date, then unit. A count that was not reported is NaN, never zero. A
"day" is one period of the log, which may also be a week or a month.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.params import Period
from tailwatch.common import fmt
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, Table

PERIOD_DAYS = {"day": 1, "week": 7, "fortnight": 14, "half-month": 15, "month": 30, "quarter": 91}
# Columns that the results add to a table of unit-days, and so cannot name a measure.
RESULT_COLUMNS = frozenset(
    ["risk", "level", "reason", "early_warning", "surprise", "doubt", "plant", "kind", "size"]
)
UNGROUPED = "All"  # the group of every unit in a log that has no groups
FEWEST_COPIED = 5
WARM_UP_ROWS = 3  # a unit's count is judged once it has been reported this many times
FEWEST_DAYS, USUAL_DAYS, PLENTY_OF_ROWS = 15, 28, 20_000  # see `training_end`; judgements
_FIRST_MONDAY = 4  # days after 1 January 1970
POSITION = ["latitude", "longitude"]
POSITION_COLUMNS = (
    Column("latitude", "number", key=True, aliases=("lat",)),
    Column("longitude", "number", key=True, aliases=("lon", "lng", "long")),
)


@dataclass(frozen=True)
class Layout:
    """The table's columns, and the words for them.

    A family is the measures that are reported together and add up to a total. An optional column
    `<family>_coverage` holds the share of a unit's usual total that the day's row covers.
    """

    families: dict[str, list[str]]
    unit: str = "unit"
    group: str = "group"
    region: str | None = None
    period: Period = "day"
    words: dict[str, str] = field(default_factory=dict, repr=False)  # where a name will not do
    twins: tuple[str, str] | None = None  # families, of which one may be a mistaken copy
    numbered: bool = False  # whether units with close labels are close on the map
    source: str = "{}"  # the key under `data` that gives a family, whose name fills the braces

    @property
    def key(self) -> list[str]:
        return ["date", self.unit]

    @property
    def nested(self) -> list[str]:
        """The columns for a unit, its group, and any region around that."""
        return [self.unit, self.group, self.region] if self.region else [self.unit, self.group]

    @property
    def measures(self) -> list[str]:
        return [measure for family in self.families.values() for measure in family]

    @property
    def views(self) -> dict[str, list[str]]:
        """Each measure alone, then each family of several as a whole."""
        several = {name: family for name, family in self.families.items() if len(family) > 1}
        return {measure: [measure] for measure in self.measures} | several

    @property
    def totals(self) -> list[str]:
        """The view that is each family's total."""
        return [name if len(family) > 1 else family[0] for name, family in self.families.items()]

    def word(self, name: str) -> str:
        return self.words.get(name, name)

    def heading(self, name: str) -> str:
        return self.word(name)[:1].upper() + self.word(name)[1:]

    def date(self, date: pd.Timestamp) -> str:
        return fmt.month(date) if self.period in ("month", "quarter") else fmt.day(date)

    def within(self, days: pd.DataFrame) -> Self:
        """The layout of those families that have counts in `days`."""
        counted = set(days.filter(self.measures).dropna(axis=1, how="all"))
        families = {name: family for name, family in self.families.items() if counted & {*family}}
        twins = self.twins if self.twins and set(self.twins) <= set(families) else None
        return replace(self, families=families, twins=twins)

    def mirrored(self, counts: np.ndarray) -> np.ndarray:
        """Where counts (..., measures) are the same in both twins, and not tiny."""
        twins = [self.families[twin] for twin in self.twins] if self.twins else [[], []]
        one, other = (counts[..., np.isin(self.measures, twin)] for twin in twins)
        return (one == other).all(axis=-1) & (one.sum(axis=-1) >= FEWEST_COPIED)

    def numbers(self, dates: pd.Series | pd.Index) -> np.ndarray:
        """Each date as a count of periods."""
        if self.period in ("day", "week", "fortnight"):
            days = dates.to_numpy("datetime64[D]").astype(np.int64)
            return (days - _FIRST_MONDAY) // PERIOD_DAYS[self.period]
        months = dates.to_numpy("datetime64[M]").astype(np.int64)
        if self.period == "half-month":
            return 2 * months + (pd.DatetimeIndex(dates).day >= 16)
        return months // 3 if self.period == "quarter" else months

    @property
    def cycle(self) -> int:
        """After how many periods habits repeat: the weekdays, or a month's two halves."""
        return {"day": 7, "half-month": 2}.get(self.period, 1)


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


def codes(labels: pd.Series) -> np.ndarray:
    """Labels as 0, 1, 2... by first appearance, so that later rows change no earlier code."""
    return pd.factorize(labels, use_na_sentinel=False)[0]


def sample(rows: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """At most `limit` of the row positions, in order."""
    return np.sort(np.random.default_rng(seed).choice(rows, min(limit, len(rows)), replace=False))


def training_end(layout: Layout, days: pd.DataFrame, train_until: date | None) -> pd.Timestamp:
    """The last day of the training period: `train_until`, checked, or else a default.

    The default is the first day by which each family has 28 days of counts, or 15 days and 20,000
    rows, or 15 longer periods. It depends on no later day, so it stays put as days are appended.
    """
    day, dates = pd.factorize(days["date"], sort=True)
    periods, fewest_rows = f"{layout.period}s", FEWEST_DAYS - WARM_UP_ROWS
    usual, first, default = USUAL_DAYS if layout.period == "day" else FEWEST_DAYS, 0, 0
    so_far = days[layout.measures].notna().groupby(days[layout.unit]).cumsum()
    for name, measures in layout.families.items():
        reported = ~np.isnan([days[each] for each in measures]).all(axis=0)
        is_judged = reported & (np.max([so_far[each] for each in measures], axis=0) > WARM_UP_ROWS)
        rows, judged = (np.bincount(day, each).cumsum() for each in (reported, is_judged))
        length = (np.diff(rows, prepend=0) > 0).cumsum()
        opening = f"data.{layout.source.format(name)}: too little history."
        enough = (length >= FEWEST_DAYS) & (judged >= fewest_rows)
        if not enough.any():
            raise InputError(
                f"{opening} At least {FEWEST_DAYS} {periods} of counts are needed, with"
                f" {fewest_rows} rows beyond each {layout.word(layout.unit)}'s first"
                f" {WARM_UP_ROWS}. There are {length.max(initial=0):,} {periods} and"
                f" {judged.max(initial=0):,.0f} such rows. Add more {periods}."
            )
        plenty = (length >= usual) | (rows >= PLENTY_OF_ROWS)
        first, default = max(first, int(enough.argmax())), max(default, int(plenty.argmax()))
        if train_until is None and not plenty.any():
            raise InputError(
                f"{opening} {usual} {periods} of counts are needed, and there are {length[-1]}. Add"
                f" more, or set 'train_until: {dates[first]:%Y-%m-%d}' to make do with fewer."
            )
    end = dates[max(first, default)] if train_until is None else pd.Timestamp(train_until)
    if not dates[first] <= end <= dates[-1]:
        raise InputError(
            f"'train_until' is {end:%Y-%m-%d}, but must lie between {dates[first]:%Y-%m-%d}, when"
            f" there is first enough to learn from, and {dates[-1]:%Y-%m-%d}, when the data ends."
            " Change it, or remove it to let the data decide."
        )
    return end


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
