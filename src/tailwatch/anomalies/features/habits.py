"""All that is remembered about each unit, and what it suggests for the next day.

Every array has a row for each unit that reported, and a column for each measure.
"""

from dataclasses import dataclass

import numpy as np

from tailwatch.anomalies.features.crowd import Crowd
from tailwatch.anomalies.features.learning import FadingRatio
from tailwatch.anomalies.features.noise import Noise

# No count is ever expected to be quite zero, or a single event would look impossible.
SMALLEST_GUESS = 0.1
# A day on which the crowd is down by less than this, as a log, is no day off.
ORDINARY_DIP = 0.3
# A count is pulled to within this many standard deviations before it is remembered, so that an
# anomaly does not become the norm.
LEVEL_REACH, HABIT_REACH = 2.7, 4.0
# A count under this share of a level of at least so much is a report that was skipped.
SKIPPED_SHARE, SKIPPED_FROM = 0.1, 8.0
LONGEST_BACKLOG = 14

# The predictors of the log mean and of the log dispersion, with the weights that they start from.
FOR_MEAN = {
    **dict.fromkeys(["constant", "small", "long_run", "lately", "alone", "trend", "weekday"], 0.0),
    **dict.fromkeys(["days_off", "quiet", "quiet_size", "busy", "backlog", "last"], 0.0),
    "echo": 1.0,
}
FOR_SPREAD = {
    "constant": -2.5,
    "erratic": 1.0,
    **dict.fromkeys(["size", "quiet", "quiet_size", "unrest"], 0.0),
    **dict.fromkeys(["unsettled", "backlog", "last_size", "weekly"], 0.0),
}


@dataclass(frozen=True)
class Morning:
    """What was known about one day's units before their own counts were looked at."""

    at: np.ndarray  # the units' codes
    weekday: int
    near: np.ndarray  # how busy the rest of the group is
    factor: np.ndarray  # `near`, less any shortfall that missing coverage excuses
    guess: np.ndarray  # the unit's level times that factor
    usual: np.ndarray  # its level on an average day
    own_level: np.ndarray  # its recent counts, whatever the crowd did
    own_weekday: np.ndarray  # this weekday's multiple of `own_level`
    predictors: dict[str, np.ndarray]


class Habits:
    """Two accounts of each unit: one as a share of its crowd, and one of its counts alone.

    The first suits branches that rise and fall together, and the second units with waves and
    reporting days of their own. A regression learns how far to believe each.
    """

    def __init__(self, units: int, measures: int, cycle: int, dispersion: np.ndarray) -> None:
        shape = units, measures
        self.levels = [FadingRatio(shape, half_life) for half_life in (4, 20, 60)]
        self.own_levels = [FadingRatio(shape, half_life) for half_life in (3, 9)]
        self.weekdays = [FadingRatio(shape, 7) for _ in range(cycle)]
        self.own_weekdays = [FadingRatio(shape, 3) for _ in range(cycle)]
        self.crowd = FadingRatio(shape, 10)
        self.days_off, self.erratic = FadingRatio(shape, 35), FadingRatio(shape, 23)
        self.echo = FadingRatio(shape, 40)
        self.rows, self.backlog, self.last, self.leaning = np.zeros((4, *shape))
        self.dispersion = np.full(shape, dispersion)

    def morning(
        self, day: int, at: np.ndarray, crowd: Crowd, counts: np.ndarray, coverage: np.ndarray
    ) -> Morning:
        """`coverage` is 0 where there is no count."""
        dispersion, weekday = self.dispersion[at], day % len(self.weekdays)
        known = self.rows[at] > 0
        lately, level, long_run, own, own_earlier = (
            np.where(known, memory.value(at, 0.5, 1e-9), 1)
            for memory in (*self.levels, *self.own_levels)
        )
        near = crowd.busyness(counts, level, dispersion, known & (coverage == 1))
        # Missing coverage excuses a shortfall, but never makes a count a surge.
        factor = np.clip(counts / level, near * np.where(coverage, coverage, 1), near)
        guess, average = level * factor + SMALLEST_GUESS, self.crowd.value(at, 1e-3, 1e-3)
        busy = np.log(near / average)
        quiet, size = np.clip(-busy - ORDINARY_DIP, 0, 1.5), np.log1p(np.minimum(guess, 200))
        doubt, own_doubt = 8 + level / 2, 2 + 0.15 * own
        habit = np.log(self.weekdays[weekday].value(at, doubt, doubt))
        own_weekday = self.own_weekdays[weekday].value(at, own_doubt, own_doubt)
        erratic, last = self.erratic.value(at, 0, 2), self.last[at]

        def against_guess(other: np.ndarray) -> np.ndarray:
            return known * np.log((other + 0.5) / (guess + 0.5))

        predictors = {
            "constant": np.ones_like(guess),
            "small": np.log1p(1 / guess),
            "size": size - 2,
            "long_run": against_guess(long_run * factor),
            "lately": against_guess(lately * factor),
            "alone": against_guess(own * own_weekday),
            "trend": np.log((own + 0.5) / (own_earlier + 0.5)),
            "weekday": habit,
            "weekly": np.minimum(abs(np.log(own_weekday)), 2),
            "days_off": quiet * np.log(self.days_off.value(at, 6, 6)),
            "quiet": quiet,
            "quiet_size": quiet * size,
            "busy": np.clip(busy, -1, 1),
            "backlog": np.log1p(self.backlog[at] / (own + 1)),
            "last": last,
            "echo": last * np.clip(2 * self.echo.value(at, 0, 15) - 0.3, 0, 1),
            "last_size": abs(last),
            "erratic": erratic,
        }
        predictors["unsettled"] = np.minimum(abs(predictors["lately"]), 1.5)
        usual = level * average
        return Morning(at, weekday, near, factor, guess, usual, own, own_weekday, predictors)

    def skipped(self, morning: Morning, counts: np.ndarray) -> np.ndarray:
        """Counts so far short that the report was probably held over, not that little happened."""
        level = morning.own_level
        crowd = np.exp(np.minimum(morning.predictors["busy"], 0))
        return (level > SKIPPED_FROM) & (counts < SKIPPED_SHARE * level * crowd)

    def evening(
        self,
        morning: Morning,
        counts: np.ndarray,
        noise: Noise,
        seen: np.ndarray,
        judged: np.ndarray,
        skipped: np.ndarray,
        spread_slope: np.ndarray,
        telling: np.ndarray,
    ) -> None:
        """Remember the day. `judged` counts are those of units with enough history."""
        at, level, guess = morning.at, morning.own_level, morning.guess
        backlog, quiet = self.backlog[at], morning.predictors["quiet"]
        usual = np.where(judged & ~skipped, noise.pulled_in(counts, LEVEL_REACH), counts)
        habit = np.minimum(counts, noise.count_at(HABIT_REACH))
        caught_up = np.minimum(counts, level + backlog)

        for memory in self.levels:
            memory.add(at, usual, morning.factor, seen)
        self.own_levels[0].add(at, np.maximum(usual, caught_up), morning.own_weekday, seen)
        self.own_levels[1].add(at, usual, morning.own_weekday, seen)
        self.weekdays[morning.weekday].add(at, habit, guess, judged)
        self.own_weekdays[morning.weekday].add(at, np.maximum(habit, caught_up), level, judged)
        self.crowd.add(at, morning.near, 1.0, seen)
        self.days_off.add(at, habit * quiet, guess * quiet, judged)

        plain, information = judged & ~skipped, noise.beyond_counting**2 / 2
        implied = spread_slope + information * morning.predictors["erratic"]
        self.erratic.add(at, implied, information, plain & telling)
        owed = np.minimum(backlog + level * morning.own_weekday, LONGEST_BACKLOG * level)
        self.backlog[at] = np.where(seen, skipped * owed, backlog)
        # Waves show as departures that lean the same way from one row to the next.
        leaning = plain * np.clip(noise.departure(counts), -1, 1)
        self.echo.add(at, leaning * self.leaning[at], self.leaning[at] ** 2, plain)
        self.leaning[at] = leaning
        self.last[at] = plain * np.log((usual + 1) / (noise.mean + 1))
        self.dispersion[at] = np.where(judged, noise.dispersion, self.dispersion[at])
        self.rows[at] += seen
