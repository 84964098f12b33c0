"""One pass through the calendar, noting what was known about each pincode on each morning.

Every array has a column per count. Nothing here is fitted, and no row looks at a later day.
"""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, COVERAGE, by_side, codes, each_day, mirrored
from tailwatch.aadhaar.features.negative_binomial import residual
from tailwatch.aadhaar.training import WARM_UP_ROWS

ROUGH_DISPERSION = 0.08
ORDINARY_DIP = 0.3
# A count is pulled to within this many standard deviations before it is remembered or pooled,
# so that an anomaly neither becomes the norm nor moves its district.
USUAL_SPREAD = 2.0
HABIT_SPREAD = 4.0
LARGEST_SQUARE = 6.0
# Updates' worth of belief that a district's day goes like everyone else's.
POOLING = 6.0
# Above about this many updates a day, being larger gives a pincode no more say in its district.
FULL_SAY = 15.0


@dataclass(frozen=True)
class History:
    """For each pincode-day and count, what its past and the day's wider volume suggest."""

    guess: np.ndarray  # the pincode's level times how busy the rest of its district is
    busy: np.ndarray  # log of how busy the district is, against its recent days
    unrest: np.ndarray  # log of the squared residuals of the rest of its district that day
    long_run: np.ndarray  # log of the long-run level over the recent one
    weekday: np.ndarray  # log of how the pincode beats its guess on this weekday
    quiet_days: np.ndarray  # the same on days as quiet as this: some centres shut, some do not
    erratic: np.ndarray  # log of its recent squared residuals
    rows_seen: np.ndarray  # 0 where the count cannot be judged

    def at(self, *index: np.ndarray | int) -> "History":
        """Some rows, or some rows of one count."""
        return History(**{name: values[index] for name, values in vars(self).items()})


class _FadingRatio:
    """Per pincode and count, a ratio of two sums whose older terms fade.

    `value` adds a prior to each sum: equal priors hold the ratio near 1 until evidence builds up.
    """

    def __init__(self, pincodes: int, half_life: float) -> None:
        self.sums = np.zeros((pincodes, 2, len(COUNTS)))
        self.fade = 1 - 0.5 ** (1 / half_life)

    def value(
        self, at: np.ndarray, top: np.ndarray | float, bottom: np.ndarray | float
    ) -> np.ndarray:
        sums = self.sums[at]
        return (sums[:, 0] + top) / (sums[:, 1] + bottom)

    def add(self, at: np.ndarray, top: np.ndarray, bottom: np.ndarray, where: np.ndarray) -> None:
        sums = self.sums[at]
        self.sums[at] = sums + where[:, None] * (np.stack([top, bottom], 1) - self.fade * sums)


class _Memory:
    """All that is remembered about each pincode. Half-lives are in the pincode's own rows."""

    def __init__(self, pincodes: int) -> None:
        # Levels are updates per unit of day factor; `district` is that factor's recent mean.
        self.level = _FadingRatio(pincodes, 20)
        self.long_level = _FadingRatio(pincodes, 60)
        self.district = _FadingRatio(pincodes, 10)
        self.weekdays = [_FadingRatio(pincodes, 7) for _ in range(7)]
        self.quiet_days = _FadingRatio(pincodes, 35)
        self.erratic = _FadingRatio(pincodes, 23)
        self.rows_seen = np.zeros((pincodes, len(COUNTS)))

    def live(
        self,
        day: int,
        at: np.ndarray,
        districts: np.ndarray,
        counts: np.ndarray,
        coverage: np.ndarray,
    ) -> History:
        """What was known before this day's counts; then remember them."""
        seen, counts, rows_seen = ~np.isnan(counts), np.nan_to_num(counts), self.rows_seen[at]
        known, settled = rows_seen > 0, seen & (rows_seen >= WARM_UP_ROWS)
        level, long_level = (
            np.where(known, memory.value(at, 0.5, 1e-9), 1)
            for memory in (self.level, self.long_level)
        )
        say = (seen & known & (coverage == 1)) / (1 + level / FULL_SAY)
        wider = day_factor(counts, level, say, districts)
        # A missing listing excuses a shortfall, but never makes a count a surge.
        arrived = (by_side(counts) / by_side(level * wider)).repeat(2, axis=1)
        factor = wider * np.clip(arrived, coverage, 1)
        guess = level * factor
        copy = _copied_side(counts, guess, settled)
        seen, settled = seen & ~copy, settled & ~copy

        busy = np.log(wider / self.district.value(at, 1e-3, 1e-3))
        quiet, weekday, doubt = quietness(busy), self.weekdays[day % 7], 8 + guess / 2
        squared = np.minimum(residual(counts, guess, ROUGH_DISPERSION) ** 2, LARGEST_SQUARE)
        history = History(
            guess=guess,
            busy=busy,
            unrest=_unrest(squared, settled, districts),
            long_run=np.log((long_level * factor + 0.5) / (guess + 0.5)),
            weekday=np.log(weekday.value(at, doubt, doubt)),
            quiet_days=quiet * np.log(self.quiet_days.value(at, 6, 6)),
            erratic=np.log(self.erratic.value(at, 4, 4)),
            rows_seen=np.where(settled, rows_seen, 0),
        )

        usual = np.where(settled, _pulled_in(counts, guess, USUAL_SPREAD), counts)
        habit = np.minimum(counts, _pulled_in(counts, guess, HABIT_SPREAD))
        ones = np.ones_like(guess)
        self.level.add(at, usual, factor, seen)
        self.long_level.add(at, usual, factor, seen)
        self.district.add(at, wider, ones, seen)
        weekday.add(at, habit, guess, settled)
        self.quiet_days.add(at, habit * quiet, guess * quiet, settled)
        self.erratic.add(at, squared, ones, settled)
        self.rows_seen[at] = rows_seen + seen
        return history


def trace(days: pd.DataFrame) -> History:
    """The history behind every row of `days`."""
    pincodes, districts = codes(days["pincode"]), codes(days["district"])
    counts = np.ascontiguousarray(days[COUNTS], float)
    coverage = days[COVERAGE].to_numpy(float)
    memory = _Memory(pincodes.max() + 1)
    traced = {field.name: np.empty(counts.shape, np.float32) for field in fields(History)}
    for day, rows in each_day(days):
        covered = coverage[rows].repeat(2, axis=1)
        today = memory.live(day, pincodes[rows], districts[rows], counts[rows], covered)
        for name, values in traced.items():
            values[rows] = getattr(today, name)
    return History(**traced)


def quietness(busy: np.ndarray) -> np.ndarray:
    """How much of a day off it is.

    Ordinary ups and downs count as 0, so nothing learnt from them is stretched to cover an outage.
    """
    return np.clip(-busy - ORDINARY_DIP, 0, 1.5)


def day_factor(
    counts: np.ndarray, level: np.ndarray, say: np.ndarray, districts: np.ndarray
) -> np.ndarray:
    """How busy each row's district is on one day, judged by its other pincodes.

    A district with few updates leans on the rest of the data. `say` weighs each count.
    """
    # Start from a geometric mean, which one absurd count cannot carry away.
    votes_near, votes_all = _others(say * level, districts)
    logs_near, logs_all = _others(say * level * np.log((counts + 0.5) / (level + 0.5)), districts)
    factor = np.exp((logs_near + FULL_SAY * logs_all / (votes_all + 1)) / (votes_near + FULL_SAY))
    for _ in range(2):
        near, everywhere = _others(
            say * _pulled_in(counts, level * factor, USUAL_SPREAD), districts
        )
        wider = (everywhere + 2) / (votes_all + 2)
        factor = (near + POOLING) / (votes_near + POOLING / wider)
    return factor


def _unrest(squared: np.ndarray, counted: np.ndarray, districts: np.ndarray) -> np.ndarray:
    """Log of the mean squared residual of the district's other pincodes, and ten ordinary ones."""
    total, _ = _others(squared * counted, districts)
    pincodes, _ = _others(counted.astype(float), districts)
    return np.log((total + 10) / (pincodes + 10))


def _others(values: np.ndarray, districts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each value, the sum of the rest of its column: in its district, and everywhere."""
    cells = (districts[:, None] * values.shape[1] + np.arange(values.shape[1])).ravel()
    in_district = np.bincount(cells, values.ravel())[cells].reshape(values.shape)
    return in_district - values, values.sum(axis=0) - values


def _copied_side(counts: np.ndarray, guess: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """Where both sides hold the same counts, the side that fits worse is taken to be a copy."""
    same = settled.all(axis=1) & mirrored(counts)
    misfit = by_side(residual(counts[same], guess[same], ROUGH_DISPERSION) ** 2)
    copy = np.zeros_like(settled)
    copy[same] = np.repeat(misfit.argmax(axis=1)[:, None] == [0, 1], 2, axis=1)
    return copy


def _pulled_in(counts: np.ndarray, guess: np.ndarray, spread: float) -> np.ndarray:
    reach = spread * np.sqrt(0.5 + guess + ROUGH_DISPERSION * guess**2)
    return np.clip(counts, guess - reach, guess + reach)
