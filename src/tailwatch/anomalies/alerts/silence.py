"""Units and groups that fall silent, against their own habit of reporting.

A unit is silent in a family when it has no row, or only zeros, on a day when others have counts.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.anomalies.features.departures import block
from tailwatch.anomalies.features.learning import FadingRatio
from tailwatch.anomalies.layout import Layout, codes

HABIT_HALF_LIFE = 60
# After so many periods, silence is the unit's new habit.
LONGEST = 60
# Reports needed before a unit has a habit to break.
FEWEST_REPORTS = 7
# Silences of up to so many periods show how readily one silent day leads to another.
SHORT = 4
REGULAR = 0.2


def search(layout: Layout, scores: pd.DataFrame) -> pd.DataFrame:
    """Each silence that chance would give less than once, with its `members` and `chance`."""
    units, groups = layout.units(scores), codes(layout.places(scores)[layout.group])
    counts, usual = (
        layout.summed(values, layout.families.values())
        for values in (scores[layout.measures].to_numpy(float), block(scores, "usual", layout))
    )
    found, tests = [], 0
    for view, total, level in zip(layout.totals, counts.T, usual.T, strict=True):
        rows = np.flatnonzero(total > 0)
        if not len(rows):
            continue
        day, dates = pd.factorize(scores["date"].iloc[rows])
        levels = np.full((len(dates), len(groups)), np.nan, np.float32)
        levels[day, units[rows]] = np.nan_to_num(level[rows])
        weekdays, tests = layout.numbers(dates) % layout.cycle, tests + levels.size
        for first, last, members, log_p in _silences(~np.isnan(levels), weekdays, groups):
            earlier = levels[max(first - LONGEST, 0) : first, members]
            missed = np.nansum(earlier) / len(earlier) * (last - first + 1)
            found.append(
                (members, dates[first], dates[last], last - first + 1, view, missed, log_p)
            )
    columns = ["members", "first_date", "last_date", "days", "view", "expected", "log_p"]
    table = pd.DataFrame(found, columns=columns).assign(kind="silence", observed=0.0)
    table["chance"] = tests * np.exp(table.pop("log_p").astype(float))
    return table[table["chance"] < 1]


def _silences(
    present: np.ndarray, weekdays: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray, float]]:
    """First and last day, units and log probability of the silences of units, then of groups."""
    for first, last, unit, log_p in _runs(present, weekdays, groups):
        yield first, last, np.array([unit]), log_p
    anyone = pd.DataFrame(present.T).groupby(groups).any().to_numpy().T
    for first, last, group, log_p in _runs(anyone, weekdays, np.zeros(anyone.shape[1], int)):
        lately = present[max(first - LONGEST, 0) : first].any(axis=0)
        yield first, last, np.flatnonzero((groups == group) & lately), log_p


def _runs(
    present: np.ndarray, weekdays: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[int, int, int, float]]:
    likelihood = _chances_of_absence(present, weekdays, groups).T
    absent = ~present.T & (present.T.cumsum(axis=1, dtype=np.int32) >= FEWEST_REPORTS)
    edges = np.diff(absent.astype(np.int8), axis=1, prepend=0, append=0)
    (unit, first), (_, stop) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    stop = np.minimum(stop, first + LONGEST)

    # Where absences come in spells, the second day of one is little news.
    short = (stop - first <= SHORT) & (stop < len(present)) & (likelihood[unit, first] < REGULAR)
    second = likelihood[unit[short], first[short] + 1]
    clinging = max(((stop - first > 1)[short] - second).sum() / ((1 - second).sum() + 20), 0)
    later = np.log(likelihood + clinging * (1 - likelihood)).cumsum(axis=1)
    log_p = np.log(likelihood[unit, first]) + later[unit, stop - 1] - later[unit, first]
    for run in np.flatnonzero(log_p < -np.log(present.size)):
        yield first[run], stop[run] - 1, unit[run], log_p[run]


def _chances_of_absence(
    present: np.ndarray, weekdays: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Per day and unit: from its habit on that weekday, eased when its group is absent too."""
    shape, everyone = (present.shape[1], 1), np.arange(present.shape[1])
    overall = FadingRatio(shape, HABIT_HALF_LIFE)
    by_weekday = [FadingRatio(shape, 12) for _ in range(weekdays.max() + 1)]
    chances, started = np.empty(present.shape, np.float32), np.zeros(len(everyone), bool)
    for day, weekday in enumerate(weekdays):
        absent = started & ~present[day]
        habit = overall.value(everyone, 0.5, 1)
        habit = by_weekday[weekday].value(everyone, 5 * habit, 5)[:, 0]
        easing = np.ones(len(everyone))
        for crowd in (groups, 0 * groups):
            were, usually, others = (
                np.bincount(crowd, values)[crowd] - values
                for values in (absent, habit * started, started)
            )
            # If absence is a count of zero, a day that is f times as busy raises its chance to f.
            shares = [(each + 0.1) / (others + 0.2) for each in (were, usually)]
            easing = np.minimum(easing, np.log(shares[0]) / np.log(shares[1]))
        chances[day] = habit**easing
        started |= present[day]
        for memory in (overall, by_weekday[weekday]):
            memory.add(everyone, absent[:, None], 1.0, started[:, None])
    return chances
