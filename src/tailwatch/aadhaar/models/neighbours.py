"""The neighbours engine: a row against others of the same day, near in value or on the map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from tailwatch.aadhaar.counts import codes, each_day
from tailwatch.aadhaar.models.engine import Engine

FEWEST_REPORTING = 2
# A neighbour's own anomaly should not be blamed on the pincodes around it.
NEIGHBOUR_LIMIT = 3.0
# Keeps districts apart when pincodes are placed on a line by their number.
DISTRICT_GAP = 1e7


@dataclass
class ValueNeighbours(Engine):
    """Distance from the mean of the day's nearest other values."""

    column: str
    neighbours: int

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return features["date"].duplicated(keep=False).to_numpy()

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        values, distance = features[self.column].to_numpy(), np.full(len(features), np.nan)
        for _, day in each_day(features):
            today = values[day]
            if others := min(self.neighbours, len(today) - 1):
                search = NearestNeighbors(n_neighbors=others, algorithm="kd_tree")
                nearest = search.fit(today[:, None]).kneighbors(return_distance=False)
                distance[day] = abs(today - today[nearest].mean(axis=1))
        return distance[rows]


@dataclass
class MapNeighbours(Engine):
    """The largest squared departure left after taking away what nearby pincodes did that day.

    Nearby means on the map. A pincode without coordinates takes the pincodes of its district
    whose numbers are closest, which are those that share its prefix.
    """

    columns: list[str]
    neighbours: int

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        # Only pincodes known in training serve as neighbours, so a later one changes no score.
        self.known_ = _places(features)

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        places, pincodes = _places(features), codes(features["pincode"])
        nearby = self.nearby(places)
        values, scores = features[self.columns].to_numpy(), np.empty(len(features))
        # The extra last row stays empty: it stands for "no neighbour".
        board = np.full((len(places) + 1, len(self.columns)), np.nan, np.float32)
        for _, day in each_day(features):
            board[pincodes[day]] = np.clip(values[day], -NEIGHBOUR_LIMIT, NEIGHBOUR_LIMIT)
            around = board[nearby[pincodes[day]].T]
            reporting = (~np.isnan(around)).sum(axis=0)
            shared = np.nansum(around, axis=0) / (reporting + FEWEST_REPORTING)
            left = np.where(reporting >= FEWEST_REPORTING, values[day] - shared, np.nan)
            scores[day] = np.fmax.reduce(left**2, axis=1)
            board[pincodes[day]] = np.nan
        return scores[rows]

    def nearby(self, places: pd.DataFrame) -> np.ndarray:
        """For each place, its neighbours' positions in `places`, padded with -1."""
        known = self.known_
        anchors = known.groupby("district")["number"].min() * DISTRICT_GAP
        on_line = [(p["district"].map(anchors) + p["number"]).to_frame() for p in (known, places)]
        by_number = self._nearest(on_line[0], on_line[1], reach=DISTRICT_GAP / 2)
        by_map = self._nearest(_on_globe(known), _on_globe(places), reach=np.inf)
        return np.where((by_map >= 0).any(axis=1, keepdims=True), by_map, by_number)

    def _nearest(self, known: pd.DataFrame, asked: pd.DataFrame, reach: float) -> np.ndarray:
        nearest = np.full((len(asked), self.neighbours + 1), -1)
        known, placed = known.dropna(), np.flatnonzero(asked.notna().all(axis=1))
        if len(known) and len(placed):
            wanted = min(self.neighbours + 1, len(known))
            search = NearestNeighbors(n_neighbors=wanted, algorithm="kd_tree").fit(known.to_numpy())
            distance, found = search.kneighbors(asked.to_numpy()[placed])
            found = asked.index.get_indexer(known.index)[found]
            nearest[placed, :wanted] = np.where(
                (distance < reach) & (found != placed[:, None]), found, -1
            )
        nearest[(nearest >= 0).all(axis=1), -1] = -1
        return nearest


def _places(features: pd.DataFrame) -> pd.DataFrame:
    first = features[["pincode", "district", "latitude", "longitude"]].drop_duplicates("pincode")
    first = first.astype({"pincode": str, "district": str})
    return first.assign(number=first["pincode"].astype(float)).set_index("pincode")


def _on_globe(places: pd.DataFrame) -> pd.DataFrame:
    north, east = np.radians(places["latitude"]), np.radians(places["longitude"])
    return pd.DataFrame(
        {"x": np.cos(north) * np.cos(east), "y": np.cos(north) * np.sin(east), "z": np.sin(north)}
    )
