"""What is known about a period beforehand: the calendar, the season and the user's columns."""

from dataclasses import dataclass
from typing import Self

import holidays
import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout
from tailwatch.tables import OWN

# Prior variances of effects on the log mean, as (shared by the whole log, particular to one unit).
# All are judgements: a weekday may change the whole log e-fold, and one unit by a further 15%.
WEEKDAY = np.array([1.0, 0.02])
ANY_HOLIDAY, NAMED_HOLIDAY = np.array([0.3, 0.05]), np.array([0.15, 0.05])
HOLIDAY_WEEK = np.array([0.01, 0.002])
# The share of those variances on a holiday, one day from it and two days from it.
NEAR_HOLIDAY = (1.0, 0.15, 0.03)
ON_A_WEEKEND = 0.3
LAST_DAYS = 3  # of a month, which are counted back from its end

SEASON_YEARS = 5
SEASON_SMOOTHING = {"day": 9, "week": 3}  # periods in a running median, which keeps sharp edges
SEASON_PENALTY = 3.0  # see `garrote`; a judgement

MOST_LEVELS = 12  # of a user's column of labels
MOST_DEVIATIONS = 12.0  # of a user's column of numbers


@dataclass(frozen=True)
class Calendar:
    """For each date, the `terms` of its log mean: the level, the weekday, then any holiday's.

    `priors` has each term's two prior variances. `recurrences` numbers each date's day of the
    month and day of the year, and has no columns unless the log is daily.
    """

    numbers: np.ndarray
    terms: list[np.ndarray]
    priors: np.ndarray
    is_holiday: np.ndarray
    recurrences: np.ndarray

    @classmethod
    def of(cls, layout: Layout, dates: pd.DatetimeIndex, place: str | None) -> Self:
        numbers = layout.numbers(dates)
        terms = [[0, 1 + number % layout.cycle] for number in numbers]
        weekday = WEEKDAY if layout.cycle > 1 else np.zeros(2)
        priors = [np.zeros(2), *[weekday] * layout.cycle]
        is_holiday = np.zeros(len(dates), bool)
        known: dict[tuple, int] = {}
        for at, key, prior, on_the_day in _holiday_terms(layout, dates, place):
            if key not in known:
                known[key] = len(priors)
                priors.append(prior)
            if known[key] not in terms[at]:
                terms[at].append(known[key])
            is_holiday[at] |= on_the_day

        left = dates.days_in_month - dates.day
        of_month = np.where(left < LAST_DAYS, 31 - left, dates.day)
        recurrences = np.column_stack([of_month, 31 * dates.month + dates.day])
        if layout.period != "day":
            recurrences = recurrences[:, :0]
        return cls(numbers, [*map(np.array, terms)], np.array(priors), is_holiday, recurrences)


def public_holidays(place: str, dates: pd.DatetimeIndex) -> holidays.HolidayBase:
    country, _, region = place.partition("-")
    margin = pd.Timedelta(days=7)
    years = range((dates.min() - margin).year, (dates.max() + margin).year + 1)
    return holidays.country_holidays(country, region or None, years=years)


def _holiday_terms(
    layout: Layout, dates: pd.DatetimeIndex, place: str | None
) -> list[tuple[int, tuple, np.ndarray, bool]]:
    """A date's position, a term's key, its priors, and whether the date is the holiday itself.

    Each day has a term that all holidays share, so a holiday seen for the first time borrows from
    the others. A week may be dated by either of its ends, so both weeks around a holiday get one.
    """
    if place is None or layout.period not in ("day", "week"):
        return []
    calendar = public_holidays(place, dates)
    found: list[tuple[int, tuple, np.ndarray, bool]] = []
    positions = {date: at for at, date in enumerate(dates.date)}
    reach = len(NEAR_HOLIDAY) - 1
    offsets = range(-reach, reach + 1) if layout.period == "day" else range(-6, 8)
    for holiday, name in sorted(calendar.items()):
        for offset in offsets:
            date = holiday + pd.Timedelta(days=offset)
            if (at := positions.get(date)) is None:
                continue
            if layout.period == "week":
                found.append((at, (name, offset > 0), HOLIDAY_WEEK, False))
                continue
            weekend = date.weekday() in calendar.weekend
            share = ON_A_WEEKEND if weekend and offset == 0 else NEAR_HOLIDAY[abs(offset)]
            found.append((at, (offset, weekend), share * ANY_HOLIDAY, offset == 0))
            found.append((at, (name, offset, weekend), share * NAMED_HOLIDAY, offset == 0))
    return found


def garrote(mean: np.ndarray, squared_error: np.ndarray, penalty: float) -> np.ndarray:
    """Breiman's non-negative garrote: a mean within sqrt(penalty) standard errors of 0 becomes 0.

    >>> garrote(np.array([1.0, 4.0]), np.array([1.0, 1.0]), penalty=4)
    array([0., 3.])
    """
    return mean * np.maximum(1 - penalty * squared_error / (mean**2 + 1e-12), 0)


def season(layout: Layout, numbers: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The log seasonal index (dates, units), from two or more earlier years that agree.

    It is a classical decomposition: log counts less their centred yearly median. The units' median
    index is estimated first, and each unit's is shrunk towards it.
    """
    year, at = layout.periods_a_year, numbers - numbers[0]
    if at[-1] < round(2 * year):
        return np.zeros(counts.shape, np.float32)
    logs = pd.DataFrame(np.log1p(counts), at).reindex(range(at[-1] + 1))
    logs = logs.mask((logs == 0) & (logs.expanding().mean() > 2))  # skipped reports
    window = round(year / layout.cycle)
    for weekday in range(layout.cycle):
        alike = logs.iloc[weekday :: layout.cycle]
        logs.iloc[weekday :: layout.cycle] -= alike.rolling(
            window, window // 2, center=True
        ).median()
    index = logs.rolling(SEASON_SMOOTHING.get(layout.period, 1), 1, center=True).median()
    shared = _repeated(index.median(axis=1).to_frame(), year, prior=np.zeros(1))
    return _repeated(index, year, prior=shared)[at]


def _repeated(index: pd.DataFrame, year: float, prior: np.ndarray) -> np.ndarray:
    """The mean of the same date's values in earlier years, or the prior unless they agree."""
    years, total, squares = np.zeros((3, *index.shape))
    for back in range(1, SEASON_YEARS + 1):
        values = index.shift(round(back * year)).to_numpy()
        years += ~np.isnan(values)
        total += np.nan_to_num(values)
        squares += np.nan_to_num(values) ** 2
    years[years < 2] = np.nan
    variance = (squares - total**2 / years) / (years - 1)
    # Two years can agree by chance, so they get no less than the variance of the dates before.
    usual = pd.DataFrame(variance).rolling(round(year), 1).mean().to_numpy()
    error = np.fmax(variance, usual) / years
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
