"""One pass through the calendar, forecasting each count and then learning from it.

No row looks at a later day.
"""

from collections import deque
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from tailwatch.anomalies.features.crowd import USUAL_REACH, Crowd
from tailwatch.anomalies.features.habits import FOR_MEAN, FOR_SPREAD, Habits
from tailwatch.anomalies.features.learning import FadingRatio, Regression
from tailwatch.anomalies.features.noise import Noise
from tailwatch.anomalies.layout import Layout, codes
from tailwatch.anomalies.training import WARM_UP_ROWS

LOG_DISPERSION_RANGE = (-11.0, 3.0)
LARGEST_CORRECTION = 8.0
FIRST_DISPERSION = 0.3
# A count is pulled to within this many standard deviations before the regressions see it.
LEARNING_REACH = 3.5
LARGEST_SQUARE = 6.0
FEWEST_LEANINGS = 7
RARELY_ZERO = 3.0
DIP = -3.0
# Rows' worth of belief that a unit dips as often as all the others.
DIP_POOLING = 100
# The regressions have few weights, so this many rows a day are plenty.
LEARNING_ROWS = 2000


@dataclass(frozen=True)
class Forecasts:
    """For each row and measure; NaN where the count cannot be judged."""

    expected: np.ndarray
    dispersion: np.ndarray
    usual: np.ndarray  # on an average day, whatever the weekday
    pace: np.ndarray  # the same, over the last few days and with any backlog
    skips: np.ndarray  # how often the unit has lately skipped a report
    dips: np.ndarray  # how often it falls far short


class Forecaster:
    """Regressions for the mean and the dispersion of each count, which learn as they go."""

    def __init__(self, layout: Layout, extra_predictors: int) -> None:
        self.layout, measures = layout, len(layout.measures)
        start = [*FOR_MEAN.values(), *[0.0] * extra_predictors]
        self.mean = Regression(start, measures, firmness=20)
        self.spread = Regression(list(FOR_SPREAD.values()), measures, firmness=3)
        self.first_dispersion = np.full(measures, FIRST_DISPERSION)
        families = layout.members(layout.families.values())
        self._kin = families @ families.T

    def trace(self, days: pd.DataFrame, extra: np.ndarray) -> Forecasts:
        """The forecast for every row of `days`, given any extra predictors (rows, k)."""
        layout = self.layout
        units, groups = layout.units(days), codes(days[layout.group])
        counts = np.ascontiguousarray(days[layout.measures], np.float64)
        coverage = self._coverage(days)
        shape = units.max() + 1, counts.shape[1]
        self._habits = Habits(*shape, layout.cycle, self.first_dispersion)
        self._skips, self._dips = FadingRatio(shape, 30), FadingRatio(shape, 60)
        self._all_dips = FadingRatio((1, shape[1]), 1000)
        self._lists_zeros = np.zeros(shape[1], bool)
        self._leanings: deque[np.ndarray] = deque(maxlen=3 * FEWEST_LEANINGS)
        traced = np.empty((len(fields(Forecasts)), *counts.shape), np.float32)
        for day, rows in layout.each_day(days):
            crowd = Crowd(groups[rows], shape[1])
            today = self._live(day, units[rows], crowd, counts[rows], coverage[rows], extra[rows])
            traced[:, rows] = today
        self.first_dispersion = np.median(self._habits.dispersion, axis=0)
        del self._habits, self._skips, self._dips, self._all_dips
        return Forecasts(*traced)

    def _live(
        self,
        day: int,
        at: np.ndarray,
        crowd: Crowd,
        counts: np.ndarray,
        coverage: np.ndarray,
        extra: np.ndarray,
    ) -> np.ndarray:
        habits, seen = self._habits, ~np.isnan(counts)
        counts, judged = np.where(seen, counts, 0), seen & (habits.rows[at] >= WARM_UP_ROWS)
        morning = habits.morning(day, at, crowd, counts, coverage * seen)
        given = [np.broadcast_to(column[:, None], counts.shape) for column in extra.T]
        for_mean = np.stack([*(morning.predictors[name] for name in FOR_MEAN), *given])
        correction = np.clip(self.mean.predict(for_mean), -LARGEST_CORRECTION, LARGEST_CORRECTION)
        expected = morning.guess * np.exp(correction)

        departure = Noise(expected, habits.dispersion[at]).departure(counts)
        # The regression cannot know how to follow a crowd that has never moved like this before.
        whole = judged & (coverage == 1)
        if (moved := self._moved(crowd, departure, whole)).any():
            factor = crowd.busyness(counts, expected, habits.dispersion[at], whole) ** moved
            # A unit is excused whether it moves with them, stays put, or does something between.
            expected = np.clip(counts, *np.sort([expected, expected * factor], axis=0))
            departure = Noise(expected, habits.dispersion[at]).departure(counts)
        squared = departure**2
        copy = self._copied(counts, squared, judged)
        seen, judged = seen & ~copy, judged & ~copy
        unrest = crowd.unrest(np.minimum(squared, LARGEST_SQUARE), judged)
        for_spread = np.stack([(morning.predictors | {"unrest": unrest})[n] for n in FOR_SPREAD])
        dispersion = np.exp(np.clip(self.spread.predict(for_spread), *LOG_DISPERSION_RANGE))
        # A level learnt from a few rows is itself uncertain.
        dispersion += (dispersion + 1 / (expected + 1)) / np.maximum(habits.rows[at], 1) ** 1.5
        noise = Noise(expected, dispersion)

        everyone = np.zeros(1, int)
        common = DIP_POOLING * self._all_dips.value(everyone, 0.1, 100)
        pace = morning.own_level + habits.backlog[at]
        skips, dips = self._skips.value(at, 0, 10), self._dips.value(at, common, DIP_POOLING)
        forecast = np.where(
            judged, [expected, dispersion, morning.usual, pace, skips, dips], np.nan
        )

        skipped, departure = judged & habits.skipped(morning, counts), noise.departure(counts)
        dipped = judged & (departure < DIP)
        self._skips.add(at, skipped, 1.0, judged)
        self._dips.add(at, dipped, 1.0, judged)
        self._all_dips.add(everyone, dipped.sum(axis=0), judged.sum(axis=0), judged.any(axis=0))
        tamed = noise.count_at(np.clip(departure, -LEARNING_REACH, LEARNING_REACH))
        spread_slope, plain = noise.dispersion_slope(tamed), judged & ~skipped
        telling = self._telling(counts, expected, seen) & ~moved
        spread_slope *= telling
        curvature = noise.beyond_counting**2 / 2 * (2 - 1 / (1 + dispersion))
        some = slice(None, None, len(at) // LEARNING_ROWS + 1)
        for regression, predictors, slope, information in (
            (self.mean, for_mean, noise.mean_slope(tamed), noise.precision),
            (self.spread, for_spread, spread_slope, curvature * telling),
        ):
            regression.learn(
                predictors[:, some], (plain * slope)[some], (plain * information)[some]
            )
        habits.evening(morning, counts, noise, seen, judged, skipped, spread_slope, telling)
        return forecast

    def _moved(self, crowd: Crowd, departure: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """Against the usual mean departure, which is below 0 when counts are skewed."""
        leaning, recent = np.clip(departure, -USUAL_REACH, USUAL_REACH), self._leanings
        settled = len(recent) >= FEWEST_LEANINGS
        moved = settled & crowd.moved(leaning - np.median(recent or [0], axis=0), whole)
        if whole.any():
            recent.append((leaning * whole).sum(axis=0) / whole.sum(axis=0).clip(1))
        return moved

    def _telling(self, counts: np.ndarray, expected: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Which counts show their spread. Small ones look too steady if zeros go unlisted."""
        self._lists_zeros |= ((counts @ self._kin == 0) & seen).any(axis=0)
        return self._lists_zeros | (expected @ self._kin >= RARELY_ZERO)

    def _coverage(self, days: pd.DataFrame) -> np.ndarray:
        families = self.layout.families
        columns = [f"{name}_coverage" for name, family in families.items() for _ in family]
        return days.reindex(columns=columns, fill_value=1).to_numpy(np.float32)

    def _copied(self, counts: np.ndarray, squared: np.ndarray, judged: np.ndarray) -> np.ndarray:
        """Where twins hold the same counts, the one that fits worse is taken to be the copy."""
        layout, copy = self.layout, np.zeros_like(judged)
        same = layout.mirrored(np.where(judged, counts, np.nan))
        if layout.twins and same.any():
            twins = layout.members(layout.families[name] for name in layout.twins)
            copy[same] = twins.T[(squared[same] @ twins).argmax(axis=1)]
        return copy
