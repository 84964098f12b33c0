"""How counts vary by chance: a negative binomial, of variance `mean + dispersion * mean**2`."""

import numpy as np
from scipy.special import digamma

_ANSCOMBE = 3 / 8


class Noise:
    """The chance variation around each of an array of means.

    Distances are measured after Anscombe's transform, a square root for small counts and a
    logarithm for large ones, on which a step of 1 is about one standard deviation.

    >>> Noise(np.array([100.0]), np.array([1e-9])).departure(np.array([121.0])).round(1)
    array([2.])
    """

    def __init__(self, mean: np.ndarray, dispersion: np.ndarray) -> None:
        self.mean, self.dispersion = mean, dispersion
        self._step = np.sqrt(dispersion) / 2
        self._centre = self._transformed(mean)
        self._inflation = 1 + dispersion * mean

    @property
    def precision(self) -> np.ndarray:
        """The information that a count holds about the log of its mean."""
        return self.mean / self._inflation

    @property
    def beyond_counting(self) -> np.ndarray:
        """The share of the variance that Poisson counting does not explain."""
        return 1 - 1 / self._inflation

    def departure(self, counts: np.ndarray) -> np.ndarray:
        return (self._transformed(counts) - self._centre) / self._step

    def count_at(self, departure: np.ndarray | float) -> np.ndarray:
        """The count that departs by so much; below 0 where not even 0 does."""
        grown = np.exp(np.maximum(self._centre + departure * self._step, 0))
        return (grown - 1 / grown) ** 2 / (4 * self.dispersion) - _ANSCOMBE

    def pulled_in(self, counts: np.ndarray, reach: float) -> np.ndarray:
        """The counts, brought to within so many standard deviations."""
        return self.count_at(np.clip(self.departure(counts), -reach, reach))

    def log_ratio(self, counts: np.ndarray, other_mean: np.ndarray) -> np.ndarray:
        """The log of how much likelier the counts are under the other mean."""
        widened = np.log((1 + self.dispersion * other_mean) / self._inflation)
        return counts * np.log(other_mean / self.mean) - (counts + 1 / self.dispersion) * widened

    def mean_slope(self, counts: np.ndarray) -> np.ndarray:
        """The log likelihood's slope in the log of the mean."""
        return (counts - self.mean) / self._inflation

    def dispersion_slope(self, counts: np.ndarray) -> np.ndarray:
        """The log likelihood's slope in the log of the dispersion."""
        size = 1 / self.dispersion
        spread = digamma(counts + size) - digamma(size) - np.log(self._inflation)
        return self.mean_slope(counts) - size * spread

    def _transformed(self, counts: np.ndarray) -> np.ndarray:
        """The inverse hyperbolic sine of a root, written out because NumPy's is twice as slow."""
        scaled = self.dispersion * (counts + _ANSCOMBE)
        return np.log(np.sqrt(scaled) + np.sqrt(scaled + 1))
