"""The recommended method's features: each count's expected value, and its departure from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import (
    COUNTS,
    SIDES,
    VIEWS,
    by_side,
    codes,
    days_since_previous,
    each_day,
    named,
    sample,
)
from tailwatch.aadhaar.features.history import History, quietness, trace
from tailwatch.aadhaar.features.negative_binomial import Regression, residual

EXPECTED = named("expected", COUNTS)
DISPERSION = named("dispersion", COUNTS)
DEPARTURE = named("departure", VIEWS)
RUN = named("run", VIEWS)
LARGEST = named("largest", ["departure", "rise", "side_departure", "run"])
USUAL = named("usual", list(SIDES))

# No count is ever expected to be quite zero, or a single update would look impossible.
SMALLEST_GUESS = 0.1
RUN_FADE = 0.6
# One wild day counts for no more than this in a run, or in fitting.
WILD = 4.0


@dataclass
class Departures:
    """Expected counts from a pincode's own past and the day's wider volume.

    A departure is a count's distance from its expected value in standard deviations, so that
    3 updates against 1 weigh little and 300 against 100 a great deal. A run adds up the
    departures of recent days. `usual` is a side's total on an average day for the district.
    """

    fit_rows: int

    def fit_transform(self, days: pd.DataFrame) -> pd.DataFrame:
        """Learn how history predicts each count, and return the training features."""
        history = trace(days)
        self.regressions_ = []
        for column, count in enumerate(COUNTS):
            counts = days[count].to_numpy(float)
            # A fixed sample, so that expected counts are the same for every seed.
            rows = sample(_judged(history, column), self.fit_rows, seed=0)
            guess, for_mean, for_spread = _predictors(history, rows, column)
            tamed = np.minimum(counts[rows], WILD * (guess + WILD))
            self.regressions_.append(Regression().fit(tamed, guess, for_mean, for_spread))
        return self._features(days, history)

    def transform(self, days: pd.DataFrame) -> pd.DataFrame:
        """Features, indexed like the rows of `days` that have enough history to be judged."""
        return self._features(days, trace(days))

    def _features(self, days: pd.DataFrame, history: History) -> pd.DataFrame:
        counts = days[COUNTS].to_numpy(float)
        expected, dispersion = np.full((2, *counts.shape), np.nan)
        for column, regression in enumerate(self.regressions_):
            rows = _judged(history, column)
            predicted = regression.predict(*_predictors(history, rows, column))
            expected[rows, column], dispersion[rows, column] = predicted
        departure = departures(counts, expected, dispersion)
        usual = np.where(np.isnan(expected), np.nan, history.guess / np.exp(history.busy))
        run = runs(days, departure)
        sizes = [abs(departure), departure, abs(departure[:, len(COUNTS) :]), abs(run)]
        largest = np.column_stack([np.fmax.reduce(each, axis=1) for each in sizes])
        blocks = [expected, dispersion, departure, run, largest, by_side(usual)]
        features = pd.DataFrame(
            np.concatenate(blocks, axis=1, dtype=np.float32),
            columns=[*EXPECTED, *DISPERSION, *DEPARTURE, *RUN, *LARGEST, *USUAL],
            index=days.index,
            copy=False,
        )
        return pd.concat([days, features], axis=1)[~np.isnan(expected).all(axis=1)]


def departures(counts: np.ndarray, expected: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Departures (n, 6) of each count, then of each side with its counts weighed by precision."""
    each = residual(counts, expected, dispersion)
    precision = expected / (1 + dispersion * expected)
    return np.hstack([each, by_side(each * np.sqrt(precision)) / np.sqrt(by_side(precision))])


def runs(days: pd.DataFrame, departure: np.ndarray) -> np.ndarray:
    """Each pincode's departures, summed as they fade with each calendar day; unit variance."""
    pincodes, kept = codes(days["pincode"]), RUN_FADE ** days_since_previous(days)[:, None]
    latest = np.zeros((pincodes.max() + 1, departure.shape[1]))
    sums = np.nan_to_num(np.clip(departure, -WILD, WILD))
    for _, rows in each_day(days):
        sums[rows] += kept[rows] * latest[pincodes[rows]]
        latest[pincodes[rows]] = sums[rows]
    return np.where(np.isnan(departure), np.nan, sums * np.sqrt(1 - RUN_FADE**2))


def _judged(history: History, column: int) -> np.ndarray:
    return np.flatnonzero(history.rows_seen[:, column])


def _predictors(
    history: History, rows: np.ndarray, column: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    past = History(**{name: values[rows, column] for name, values in vars(history).items()})
    guess, constant = past.guess + SMALLEST_GUESS, np.ones(len(rows))
    quiet, size = quietness(past.busy), np.log1p(np.minimum(guess, 200))
    for_mean = [
        constant,
        np.log1p(1 / guess),
        past.long_run,
        past.weekday,
        past.quiet_days,
        quiet,
        quiet * size,
    ]
    for_spread = [
        constant,
        size,
        past.erratic,
        past.unrest,
        quiet,
        quiet * size,
        1 / np.sqrt(past.rows_seen + 1),
    ]
    return guess, np.column_stack(for_mean), np.column_stack(for_spread)
