"""The recommended method's features: each count's expected value, and its departure from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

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
from tailwatch.aadhaar.features.negative_binomial import CUSHION, Regression, residual

EXPECTED = named("expected", COUNTS)
DISPERSION = named("dispersion", COUNTS)
DEPARTURE = named("departure", VIEWS)
RUN = named("run", VIEWS)
LARGEST = named("largest", ["departure", "rise", "side_departure", "run"])
USUAL = named("usual", list(SIDES))

# No count is ever expected to be quite zero, or a single update would look impossible.
SMALLEST_GUESS = 0.1
RUN_FADE = 0.6
RUN_SCALE = (1 - RUN_FADE**2) ** 0.5
# One wild day counts for no more than this in a run, or in fitting.
WILD = 4.0
SLICE_ROWS = 50_000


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
        self.regressions_ = Parallel(prefer="threads")(
            delayed(self._regression)(days[count].to_numpy(float), history, column)
            for column, count in enumerate(COUNTS)
        )
        return self._features(days, history)

    def transform(self, days: pd.DataFrame) -> pd.DataFrame:
        """Features, indexed like the rows of `days` that have enough history to be judged."""
        return self._features(days, trace(days))

    def _regression(self, counts: np.ndarray, history: History, column: int) -> Regression:
        # A fixed sample, so that expected counts are the same for every seed.
        rows = sample(np.flatnonzero(history.rows_seen[:, column]), self.fit_rows, seed=0)
        guess, for_mean, for_spread = _predictors(history.at(rows, column))
        tamed = np.minimum(counts[rows], WILD * (guess + WILD))
        return Regression().fit(tamed, guess, for_mean, for_spread)

    def _features(self, days: pd.DataFrame, history: History) -> pd.DataFrame:
        counts, everything = days[COUNTS].to_numpy(float), np.arange(len(days))
        # In slices, so that the intermediate arrays stay small.
        features = pd.concat(
            Parallel(prefer="threads")(
                delayed(self._expected)(counts[rows], history.at(rows), days.index[rows])
                for rows in np.array_split(everything, len(days) // SLICE_ROWS + 1)
            )
        )
        departure = features[DEPARTURE].to_numpy()
        features[RUN] = run = runs(days, departure)
        sizes = [abs(departure), departure, abs(departure[:, len(COUNTS) :]), abs(run)]
        features[LARGEST] = np.column_stack([np.fmax.reduce(each, axis=1) for each in sizes])
        return pd.concat([days, features], axis=1)[history.rows_seen.any(axis=1)]

    def _expected(self, counts: np.ndarray, history: History, index: pd.Index) -> pd.DataFrame:
        expected, dispersion = np.full((2, *counts.shape), np.nan)
        for column, regression in enumerate(self.regressions_):
            rows = np.flatnonzero(history.rows_seen[:, column])
            predicted = regression.predict(*_predictors(history.at(rows, column)))
            expected[rows, column], dispersion[rows, column] = predicted
        usual = np.where(np.isnan(expected), np.nan, history.guess / np.exp(history.busy))
        blocks = [expected, dispersion, departures(counts, expected, dispersion), by_side(usual)]
        columns = [*EXPECTED, *DISPERSION, *DEPARTURE, *USUAL]
        return pd.DataFrame(np.hstack(blocks, dtype=np.float32), index, columns)


def departures(counts: np.ndarray, expected: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Departures (n, 6) of each count, then of each side with its counts weighed by precision."""
    each = residual(counts + CUSHION, expected + CUSHION, dispersion)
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
    return np.where(np.isnan(departure), np.nan, sums * RUN_SCALE)


def _predictors(past: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    guess, constant = past.guess + SMALLEST_GUESS, np.ones(len(past.guess))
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
