"""What is known about a period beforehand: the calendar, the season and the user's columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import product, zip_longest
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.load import PERIOD_DAYS, Layout
from tailwatch.tables import OWN

# Prior variances of effects on the log mean, as (shared by the whole log, particular to one unit).
# All are judgements: a weekday may change the whole log e-fold, and one unit by a further 15%.
WEEKDAY = np.array([1.0, 0.02])
ANY_HOLIDAY, NAMED_HOLIDAY = np.array([0.3, 0.05]), np.array([0.15, 0.05])
HOLIDAY_WEEK = np.array([0.01, 0.002])
# The share of those variances by days from the holiday, and on one that falls on a weekend.
NEAR_HOLIDAY, ON_A_WEEKEND = {-2: 0.03, -1: 0.15, 0: 1.0, 1: 0.15, 2: 0.03}, 0.3
LAST_DAYS = 3  # of a month, which are counted back from its end
SEASON_YEARS, PERIODS_A_YEAR = 5, {"half-month": 24, "month": 12, "quarter": 4}
SEASON_SMOOTHING = {"day": 9, "week": 3}  # periods in a running median, which keeps sharp edges
SEASON_PENALTY = 3.0  # see `garrote`; a judgement
MOST_LEVELS, MOST_DEVIATIONS = 12, 12.0  # of a user's column of labels, and of one of numbers


@dataclass(frozen=True)
class Calendar:
    """For each date, the `terms` of its log mean: the weekday, then any holiday's, padded with 0.

    `priors` has each term's two prior variances. `recurrences` numbers each date's day of the
    month and day of the year, and has no columns unless the log is daily.
    """

    numbers: np.ndarray
    terms: np.ndarray
    priors: np.ndarray
    is_holiday: np.ndarray
    recurrences: np.ndarray

    @classmethod
    def of(cls, layout: Layout, dates: pd.DatetimeIndex, place: str | None) -> Self:
        numbers, is_holiday = layout.numbers(dates), np.zeros(len(dates), bool)
        weekday = WEEKDAY if layout.cycle > 1 else np.zeros(2)
        priors: dict = {None: np.zeros(2)} | dict.fromkeys(range(layout.cycle), weekday)
        keyed = [{number % layout.cycle} for number in numbers.tolist()]
        for at, key, prior, on_the_day in _holiday_terms(layout, dates, place):
            priors[key], is_holiday[at] = prior, is_holiday[at] or on_the_day
            keyed[at].add(key)
        positions = {key: at for at, key in enumerate(priors)}
        terms = zip_longest(*(sorted(positions[key] for key in day) for day in keyed), fillvalue=0)
        left = dates.days_in_month - dates.day
        keys = np.c_[np.where(left < LAST_DAYS, 31 - left, dates.day), 31 * dates.month + dates.day]
        keys = keys if layout.period == "day" else keys[:, :0]
        return cls(numbers, np.array([*terms]).T, np.array([*priors.values()]), is_holiday, keys)


def _holiday_terms(layout: Layout, dates: pd.DatetimeIndex, place: str | None) -> Iterator[tuple]:
    """A date's position, a term's key, its priors, and whether the date is the holiday itself.

    Each day has a term that all holidays share, so a holiday seen for the first time borrows from
    the others. A week may be dated by either of its ends, so both weeks around a holiday get one.
    """
    if place is None or layout.period not in ("day", "week"):
        return
    import holidays

    country, _, region = place.partition("-")
    years = range((dates[0] - timedelta(7)).year, (dates[-1] + timedelta(7)).year + 1)
    calendar = holidays.country_holidays(country, region or None, years=years)
    positions = {date: at for at, date in enumerate(dates.date)}
    offsets = NEAR_HOLIDAY if layout.period == "day" else range(-6, 8)
    for (holiday, name), offset in product(sorted(calendar.items()), offsets):
        at = positions.get(date := holiday + timedelta(offset))
        if at is not None and layout.period == "week":
            yield at, (name, offset > 0), HOLIDAY_WEEK, False
        elif at is not None:
            weekend = date.weekday() in calendar.weekend
            share = ON_A_WEEKEND if weekend and offset == 0 else NEAR_HOLIDAY[offset]
            yield at, (offset, weekend), share * ANY_HOLIDAY, offset == 0
            yield at, (name, offset, weekend), share * NAMED_HOLIDAY, offset == 0


def garrote(mean: np.ndarray, squared_error: np.ndarray, penalty: float) -> np.ndarray:
    """Breiman's non-negative garrote: a mean within sqrt(penalty) standard errors of 0 becomes 0.

    >>> garrote(np.array([1.0, 4.0]), np.array([1.0, 1.0]), penalty=4)
    array([0., 3.])
    """
    return mean * np.maximum(1 - penalty * squared_error / (mean**2 + 1e-12), 0)


def running(added: np.ndarray, kept: np.ndarray, start: np.ndarray) -> np.ndarray:
    """A total before each date and after the last, of which a date keeps a share and adds to it.

    >>> running(np.array([1, 2, 3]), np.array([1, 0, 0.5]), np.array(10.0))
    array([10., 11.,  2.,  4.])
    """
    totals = [start]
    for more, share in zip(added, kept, strict=True):
        totals.append(totals[-1] * share + more)
    return np.array(totals)


def season(layout: Layout, numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The log seasonal index of counts (dates, ..., series), from earlier years that agree.

    It is a classical decomposition: log counts less their centred yearly median. The units' median
    index is estimated first, and each series' is shrunk towards it.
    """
    year = PERIODS_A_YEAR.get(layout.period, 365.25 / PERIOD_DAYS[layout.period])
    at, cycle = numbers - numbers[0], layout.cycle
    seasons, first = np.zeros(counts.shape, np.float32), round(2 * year)
    if at[-1] >= first:
        logs = np.full((at[-1] // cycle * cycle + cycle, *counts.shape[1:]), np.nan)
        logs[at] = np.log1p(counts)
        logs[(logs == 0) & (np.nancumsum(logs - 2, axis=0) > 0)] = np.nan  # skipped reports
        cycles, window = logs.reshape(len(logs) // cycle, -1), round(year / cycle)
        cycles -= _rolling(cycles, "median", window, window // 2, center=True)
        index = _rolling(logs, "median", SEASON_SMOOTHING.get(layout.period, 1), 1, center=True)
        medians = pd.DataFrame(index.reshape(-1, index.shape[-1])).median(axis=1).to_numpy()
        shared = _repeated(medians.reshape(*index.shape[:-1], 1), year, prior=0)
        seasons[at >= first] = _repeated(index, year, prior=shared)[at[at >= first] - first]
    return seasons


def _rolling(values: np.ndarray, how: str, window: int, fewest: int, center: bool) -> np.ndarray:
    windows = pd.DataFrame(values.reshape(len(values), -1)).rolling(window, fewest, center=center)
    return windows.agg(how).to_numpy().reshape(values.shape)


def _repeated(index: np.ndarray, year: float, prior: np.ndarray | float) -> np.ndarray:
    """From the third year: a date's mean in earlier years, or the prior unless they agree."""
    first, known = round(2 * year), np.nan_to_num(index)
    years, total, squares = sums = np.zeros((3, *index[first:].shape))
    powers = np.array([~np.isnan(index), known, known**2])
    for back in (round(each * year) for each in range(1, SEASON_YEARS + 1)):
        sums[:, max(back - first, 0) :] += powers[:, max(first - back, 0) : -back]
    years[years < 2] = np.nan
    variance = (squares - total**2 / years) / (years - 1)
    # Two years can agree by chance, so they get no less than the variance of the dates before.
    error = np.fmax(variance, _rolling(variance, "mean", round(year), 1, center=False)) / years
    return prior + np.nan_to_num(garrote(total / years - prior, error, SEASON_PENALTY))


def predictors(days: pd.DataFrame, training: pd.Series) -> np.ndarray:
    """The user's columns as a matrix (rows, k): numbers standardised, and labels as flags."""
    columns = [np.empty((len(days), 0))]
    for name in (name for name in days if name.startswith(OWN)):
        values = days[name]
        if values.dtype.kind == "M":
            values = (values - pd.Timestamp(0)).dt.days
        if values.dtype.kind in "biuf":
            values = values.astype(float).replace([np.inf, -np.inf], np.nan)
            values = (values - values[training].median()) / (values[training].std(ddof=0) or 1.0)
            columns.append(values.fillna(0).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS).to_numpy())
        else:
            labels = values.astype(str)
            levels = labels[training].value_counts().index[1 : 1 + MOST_LEVELS]
            columns.append(levels.get_indexer(labels)[:, None] == range(len(levels)))
    return np.column_stack(columns)
