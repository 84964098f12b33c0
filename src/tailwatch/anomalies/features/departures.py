"""The recommended method's features: each count's expected value, and its departure from it."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.features.history import Forecaster
from tailwatch.anomalies.features.noise import Noise
from tailwatch.anomalies.layout import Layout, named
from tailwatch.tables import OWN

RUN_FADE = 0.6
RUN_SCALE = (1 - RUN_FADE**2) ** 0.5
# One wild value counts for no more than this many standard deviations, in a run or as a predictor.
WILD = 4.0
MOST_LEVELS = 12


@dataclass
class Departures:
    """Expected counts from a unit's own habits, the day's wider volume and the user's features.

    A departure is a count's distance from its expected value in standard deviations, so that
    3 against 1 weighs little and 300 against 100 a great deal. A run adds up the departures of
    recent days.
    """

    def fit(self, layout: Layout, days: pd.DataFrame) -> Self:
        """Rehearse on the training period, so that a pass starts with settled weights."""
        self.layout_ = layout
        self.own_ = {name: _Predictor(days[name]) for name in days if name.startswith(OWN)}
        extra = self._extra(days)
        self.forecaster_ = Forecaster(layout, extra.shape[1])
        self.forecaster_.trace(days, extra)
        # The same days are about to be seen again.
        for regression in (self.forecaster_.mean, self.forecaster_.spread):
            regression.information /= 2
        return self

    def transform(self, days: pd.DataFrame) -> pd.DataFrame:
        """Features, indexed like the rows of `days` that have enough history to be judged."""
        layout = self.layout_
        forecasts = deepcopy(self.forecaster_).trace(days, self._extra(days))
        noise = Noise(forecasts.expected, forecasts.dispersion)
        departure = departures(layout, days[layout.measures].to_numpy(np.float32), noise)
        blocks = [(name, layout.measures, values) for name, values in vars(forecasts).items()]
        blocks += [("departure", list(layout.views), departure)]
        blocks += [("run", list(layout.views), runs(layout, days, departure))]
        features = [
            pd.DataFrame(values, days.index, named(prefix, names), copy=False)
            for prefix, names, values in blocks
        ]
        return pd.concat([days, *features], axis=1)[~np.isnan(departure).all(axis=1)]

    def _extra(self, days: pd.DataFrame) -> np.ndarray:
        columns = [predictor.values(days[name]) for name, predictor in self.own_.items()]
        return np.hstack([np.empty((len(days), 0)), *columns])


class _Predictor:
    """One of the user's columns: a number standardised, or a label's commonest levels as flags."""

    def __init__(self, column: pd.Series) -> None:
        self.levels = None
        if column.dtype.kind in "biufM":
            numbers = self._numbers(column)
            self.centre, self.scale = numbers.mean(), numbers.std(ddof=0) or 1.0
        else:
            self.levels = column.astype(str).value_counts().index[1 : 1 + MOST_LEVELS]

    def values(self, column: pd.Series) -> np.ndarray:
        if self.levels is not None:
            return self.levels.get_indexer(column.astype(str))[:, None] == range(len(self.levels))
        standard = ((self._numbers(column) - self.centre) / self.scale).fillna(0)
        return standard.clip(-3 * WILD, 3 * WILD).to_numpy()[:, None]

    @staticmethod
    def _numbers(column: pd.Series) -> pd.Series:
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)).dt.days.astype(float)
        return column.astype(float).replace([np.inf, -np.inf], np.nan)


def departures(layout: Layout, counts: np.ndarray, noise: Noise) -> np.ndarray:
    """Departures (n, views), with a family's counts weighed by their precision."""
    weight, views = np.sqrt(noise.precision), layout.views.values()
    total = layout.summed(noise.departure(counts) * weight, views)
    return total / np.sqrt(layout.summed(weight**2, views))


def runs(layout: Layout, days: pd.DataFrame, departure: np.ndarray) -> np.ndarray:
    """Each unit's departures, summed as they fade with each period; unit variance."""
    units, kept = layout.units(days), RUN_FADE ** layout.since_previous(days)[:, None]
    latest = np.zeros((units.max() + 1, departure.shape[1]), np.float32)
    sums = np.nan_to_num(np.clip(departure, -WILD, WILD))
    for _, rows in layout.each_day(days):
        sums[rows] += kept[rows] * latest[units[rows]]
        latest[units[rows]] = sums[rows]
    return np.where(np.isnan(departure), np.nan, sums * RUN_SCALE)


def block(frame: pd.DataFrame, prefix: str, layout: Layout) -> np.ndarray:
    """One of the forecasts, as an array (rows, measures)."""
    return frame[named(prefix, layout.measures)].to_numpy(np.float64)
