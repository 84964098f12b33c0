"""Which units are near one another."""

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, codes

# Keeps groups apart when units are placed on a line by their number.
GROUP_GAP = 1e9


def nearby(
    layout: Layout, places: pd.DataFrame, count: int, eligible: pd.Series | bool = True
) -> np.ndarray:
    """For each place, the positions of the nearest `eligible` others, in order, padded with -1.

    Near means on the map. Where labels are numbered by place, a unit without coordinates takes
    those of its group whose numbers are closest.
    """
    eligible = pd.Series(eligible, places.index)
    north, east = np.radians(places[["latitude", "longitude"]].to_numpy(float)).T
    globe = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    found = _nearest(np.column_stack(globe), eligible, count, np.inf)
    if not layout.numbered:
        return found
    line = codes(places[layout.group]) * GROUP_GAP + places[layout.unit].astype(float).to_numpy()
    by_number = _nearest(line[:, None], eligible, count, GROUP_GAP / 2)
    return np.where(found[:, :1] >= 0, found, by_number)


def _nearest(points: np.ndarray, eligible: pd.Series, count: int, reach: float) -> np.ndarray:
    nearest = np.full((len(points), count), -1)
    placed = ~np.isnan(points).any(axis=1)
    known = np.flatnonzero(placed & eligible.to_numpy())
    if len(known):
        from scipy.spatial import KDTree

        _, found = KDTree(points[known]).query(points[placed], count + 1, 0, 2, reach)
        found = np.append(known, -1)[found]
        itself = found == np.flatnonzero(placed)[:, None]
        order = np.argsort(itself, axis=1, kind="stable")
        nearest[placed] = np.take_along_axis(found, order, axis=1)[:, :count]
    return nearest
