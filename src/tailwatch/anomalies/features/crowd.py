"""What the other units did on the same day. Arrays are (units reporting, measures)."""

import numpy as np

from tailwatch.anomalies.features.noise import Noise

# Counts' worth of belief that a group's day goes like everyone else's.
POOLING = 6.0
# Above about this count, being larger gives a unit no more say in its group.
FULL_SAY = 15.0
# A count is pulled to within this many standard deviations before it is pooled, so that an
# anomaly does not move its group.
USUAL_REACH = 2.0
ORDINARY_UNITS = 10
# A crowd has moved when its mean departure is this large, and this many standard errors.
MOVED, PLAINLY = 0.5, 3.5


class Crowd:
    """The units that reported on one day, by their group's code."""

    def __init__(self, groups: np.ndarray, measures: int) -> None:
        self._cells = (groups[:, None] * measures + np.arange(measures)).ravel()

    def busyness(
        self, counts: np.ndarray, level: np.ndarray, dispersion: np.ndarray, heard: np.ndarray
    ) -> np.ndarray:
        """The counts of the others in each unit's group, as a multiple of their levels.

        A group with few counts leans on the rest of the data.
        """
        say = heard / (1 + level * np.maximum(dispersion, 1 / FULL_SAY))
        votes_near, votes_all = self._others(say * level)
        # Start from a geometric mean, which one absurd count cannot carry away.
        near, every = self._others(say * level * np.log((counts + 0.5) / (level + 0.5)))
        factor = np.exp((near + FULL_SAY * every / (votes_all + 1)) / (votes_near + FULL_SAY))
        for _ in range(2):
            pulled = Noise(level * factor, dispersion).pulled_in(counts, USUAL_REACH)
            near, every = self._others(say * pulled)
            wider = (every + 2) / (votes_all + 2)
            factor = (near + POOLING) / (votes_near + POOLING / wider)
        return factor

    def moved(self, departure: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """Whether the others, in the group or everywhere, have plainly departed the same way.

        The departures are already pulled in.
        """
        sums = self._others(departure * counted)
        moved = np.zeros(departure.shape, bool)
        for total, units in zip(sums, self._others(counted * 1.0), strict=True):
            beyond_chance = np.minimum(PLAINLY * np.sqrt(units), 0.9 * USUAL_REACH * units)
            moved |= (units >= 2) & (abs(total) >= np.maximum(beyond_chance, MOVED * units))
        return moved

    def unrest(self, squared: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """Log of the mean squared departure of the group's others, and some ordinary units."""
        total, units = self._others(squared * counted)[0], self._others(counted * 1.0)[0]
        return np.log((total + ORDINARY_UNITS) / (units + ORDINARY_UNITS))

    def _others(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each value, the sum of the rest of its column: in its group, and everywhere."""
        sums = np.bincount(self._cells, values.ravel())
        everywhere = sums.reshape(-1, values.shape[1]).sum(axis=0)
        return sums[self._cells].reshape(values.shape) - values, everywhere - values
