"""The neighbours engine: a row against others of the same day, near in value or on the map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tailwatch.anomalies.models.engine import Engine
from tailwatch.anomalies.nearby import nearby

FEWEST_REPORTING = 2
# A neighbour's own anomaly should not be blamed on the units around it.
NEIGHBOUR_LIMIT = 3.0


@dataclass
class ValueNeighbours(Engine):
    """Distance from the mean of the day's nearest other values."""

    column: str
    neighbours: int

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return features["date"].duplicated(keep=False).to_numpy()

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        values, distance = features[self.column].to_numpy(), np.full(len(features), np.nan)
        for _, day in self.layout_.each_day(features):
            order = day.start + np.argsort(values[day], kind="stable")
            if others := min(self.neighbours, len(order) - 1):
                # On a line, the nearest others are among the next few on either side.
                padded = np.pad(values[order], others, constant_values=np.inf)
                around = np.delete(sliding_window_view(padded, 2 * others + 1), others, axis=1)
                gaps = around - values[order, None]
                nearest = np.argsort(abs(gaps), axis=1, kind="stable")[:, :others]
                distance[order] = abs(np.take_along_axis(gaps, nearest, axis=1).mean(axis=1))
        return distance[rows]


@dataclass
class MapNeighbours(Engine):
    """The largest squared departure left after taking away what nearby units did that day."""

    neighbours: int

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        # Only units known in training serve as neighbours, so a later one changes no score.
        self.known_ = features[self.layout_.unit].unique()

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        layout = self.layout_
        places, units = layout.places(features), layout.units(features)
        others = nearby(layout, places, self.neighbours, places[layout.unit].isin(self.known_))
        values, scores = self._chosen(features, None).to_numpy(), np.empty(len(features))
        # The extra last row stays empty: it stands for "no neighbour".
        board = np.full((len(places) + 1, values.shape[1]), np.nan, np.float32)
        for _, day in self.layout_.each_day(features):
            board[units[day]] = np.clip(values[day], -NEIGHBOUR_LIMIT, NEIGHBOUR_LIMIT)
            around = board[others[units[day]].T]
            reporting = (~np.isnan(around)).sum(axis=0)
            shared = np.nansum(around, axis=0) / (reporting + FEWEST_REPORTING)
            left = np.where(reporting >= FEWEST_REPORTING, values[day] - shared, np.nan)
            scores[day] = np.fmax.reduce(left**2, axis=1)
            board[units[day]] = np.nan
        return scores[rows]
