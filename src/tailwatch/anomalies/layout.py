"""What the columns of a table of unit-days mean, and the ways of moving through it.

Such a table is sorted by date, then unit. A count that was not reported is NaN, never zero. A
"day" is one period of the log, which may also be a week or a month.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.params import Period

PERIOD_DAYS = {"day": 1, "week": 7, "fortnight": 14, "half-month": 15, "month": 30, "quarter": 91}
# Columns that the results add to a table of unit-days, and so cannot name a measure.
RESULT_COLUMNS = frozenset(
    ["risk", "level", "rise", "reason", "early_warning", "surprise", "plant", "kind", "size"]
)
# The group of every unit in a log that has no groups.
UNGROUPED = "All"
FEWEST_COPIED = 5
_FIRST_MONDAY = 4  # days after 1 January 1970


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
    # Words for columns, measures and families, where the name will not do.
    words: dict[str, str] = field(default_factory=dict)
    # Two families, of which one may be a mistaken copy of the other.
    twins: tuple[str, str] | None = None
    # Whether units with close labels are close on the map.
    numbered: bool = False

    @property
    def key(self) -> list[str]:
        return ["date", self.unit]

    @property
    def areas(self) -> list[str]:
        """The columns that group units, the widest first."""
        return [self.region, self.group] if self.region else [self.group]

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

    def within(self, days: pd.DataFrame) -> Self:
        """The layout of those families that have counts in `days`."""
        families = {
            name: family
            for name, family in self.families.items()
            if family[0] in days and days[family].notna().any(axis=None)
        }
        twins = self.twins if self.twins and set(self.twins) <= set(families) else None
        return replace(self, families=families, twins=twins)

    def members(self, sets: Iterable[list[str]]) -> np.ndarray:
        """A matrix (measures, sets) that is 1 where the measure is in the set."""
        return np.array([np.isin(self.measures, names) for names in sets], float).T

    def summed(self, values: np.ndarray, sets: Iterable[list[str]]) -> np.ndarray:
        """Totals (n, sets) of values (n, measures); NaN where a set has none of its values.

        >>> layout = Layout({"mail": ["letters", "parcels"], "calls": ["calls"]})
        >>> layout.summed(np.array([[1, np.nan, np.nan]]), layout.families.values())
        array([[ 1., nan]])
        """
        totals = []
        for first, *others in (np.flatnonzero(inside) for inside in self.members(sets).T):
            total = values[:, first]
            for other in values.T[others]:
                total = np.where(np.isnan(total), other, total + np.nan_to_num(other))
            totals.append(total)
        return np.column_stack(totals)

    def mirrored(self, counts: np.ndarray) -> np.ndarray:
        """Which rows of counts (n, measures) are the same in both twins, and not tiny."""
        if self.twins is None:
            return np.zeros(len(counts), bool)
        one, other = (counts[:, np.isin(self.measures, self.families[f])] for f in self.twins)
        return (one == other).all(axis=1) & (one.sum(axis=1) >= FEWEST_COPIED)

    def numbers(self, dates: pd.Series | pd.Index) -> np.ndarray:
        """Each date as a count of periods."""
        months = dates.to_numpy("datetime64[M]").astype(np.int64)
        if self.period == "month":
            return months
        if self.period == "quarter":
            return months // 3
        if self.period == "half-month":
            return 2 * months + (pd.DatetimeIndex(dates).day >= 16)
        days = dates.to_numpy("datetime64[D]").astype(np.int64)
        return (days - _FIRST_MONDAY) // PERIOD_DAYS[self.period]

    def periods(self, calendar_days: int) -> int:
        """How many periods it takes to cover so many days."""
        return -(-calendar_days // PERIOD_DAYS[self.period])

    @property
    def cycle(self) -> int:
        """After how many periods habits repeat."""
        return 7 if self.period == "day" else 1

    def units(self, days: pd.DataFrame) -> np.ndarray:
        return codes(days[self.unit])

    def places(self, days: pd.DataFrame) -> pd.DataFrame:
        """A row for each unit, in the order of `units`."""
        columns = [self.unit, *self.areas, "latitude", "longitude"]
        return days.reindex(columns=columns).drop_duplicates(self.unit, ignore_index=True)

    def each_day(self, days: pd.DataFrame) -> Iterator[tuple[int, slice]]:
        """Each date's number and its rows, in order."""
        numbers = self.numbers(days["date"])
        starts = np.flatnonzero(np.diff(numbers, prepend=numbers[:1] - 1))
        for start, stop in pairwise([*starts, len(days)]):
            yield int(numbers[start]), slice(start, stop)

    def previous_rows(self, days: pd.DataFrame) -> np.ndarray:
        """The position of the same unit's previous row, or -1."""
        positions = pd.Series(np.arange(len(days)))
        return positions.groupby(self.units(days)).shift(fill_value=-1).to_numpy()

    def since_previous(self, days: pd.DataFrame) -> np.ndarray:
        """Periods since the same unit's previous row; infinite for its first."""
        numbers, previous = self.numbers(days["date"]), self.previous_rows(days)
        return np.where(previous < 0, np.inf, numbers - numbers[previous])

    def rows_at(self, days: pd.DataFrame, lag: int) -> np.ndarray:
        """The position of the same unit's row exactly `lag` periods earlier, or -1."""
        keys = self.numbers(days["date"]) * len(days) + self.units(days)
        return pd.Index(keys).get_indexer(keys - lag * len(days))


def named(prefix: str, names: Iterable[str]) -> list[str]:
    """Column names such as `expected_cases`."""
    return [f"{prefix}_{name}" for name in names]


def codes(labels: pd.Series) -> np.ndarray:
    """Labels as 0, 1, 2... by first appearance, so that later rows change no earlier code."""
    return pd.factorize(labels, use_na_sentinel=False)[0]


def sample(rows: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """At most `limit` of the row positions, in order."""
    if len(rows) <= limit:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, limit, replace=False))


def recent(dates: pd.Series, last: pd.Timestamp, calendar_days: int) -> pd.Series:
    """Which dates are among the so many days that end with `last`."""
    return dates > last - pd.Timedelta(days=calendar_days)
