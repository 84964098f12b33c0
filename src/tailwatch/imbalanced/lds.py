"""Label distribution smoothing (LDS): row weights that make up for rare targets.

Yang, Zha, Chen, Wang and Katabi, "Delving into Deep Imbalanced Regression", ICML 2021.
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from scipy.ndimage import gaussian_filter1d
from sklearn.utils import Tags

from tailwatch.errors import InputError
from tailwatch.imbalanced.inputs import Estimator, as_target, check_settings

MAX_BINS = 1_000_000
_MAX_BINS_DRAWN = 400


@dataclass(kw_only=True, repr=False, eq=False)
class LDS(Estimator):
    """weight = 1 / (the target's histogram convolved with a Gaussian window) ** power.

    Parameters
    ----------
    bins : how many equal bins span the labels' range.
    bin_width : bins of this width instead, with edges at its multiples.
    min_count, max_count : each bin's count is clipped to these before smoothing.
    window, sigma : the Gaussian window's length (odd) and standard deviation, in bins.
    power : weights are raised to this; 0.5 is a milder correction, and 0 is none.

    Attributes
    ----------
    edges_, counts_, smoothed_ : the histogram, as counted and after clipping and smoothing.
    bin_weights_ : each bin's weight, scaled so that the fitted labels' weights average 1.

    Examples
    --------
    >>> LDS(bins=2, min_count=1, window=1).fit_weights([0, 0, 0, 5]).round(2).tolist()
    [0.67, 0.67, 0.67, 2.0]
    """

    bins: Annotated[int, Field(ge=1, le=MAX_BINS)] = 50
    bin_width: Annotated[float | None, Field(gt=0)] = None
    min_count: Annotated[float, Field(gt=0)] = 5
    max_count: Annotated[float | None, Field(gt=0)] = None
    window: Annotated[int, Field(ge=1)] = 5
    sigma: Annotated[float, Field(gt=0)] = 3
    power: Annotated[float, Field(ge=0)] = 1

    def fit(self, y: ArrayLike) -> Self:
        """Count and smooth the labels `y`."""
        check_settings(self)
        if self.window % 2 == 0:
            raise InputError(f"The LDS window needs a middle bin: make it odd, not {self.window}.")
        target = as_target(y)
        self.edges_ = self._edges(target)
        self.counts_ = np.bincount(self._bin(target), minlength=len(self.edges_) - 1)
        clipped = self.counts_.astype(float).clip(self.min_count, self.max_count)
        radius = self.window // 2
        self.smoothed_ = gaussian_filter1d(clipped, self.sigma, radius=radius, mode="constant")
        inverse = self.smoothed_**-self.power
        self.bin_weights_ = inverse / np.average(inverse, weights=self.counts_)
        return self

    def fit_weights(self, y: ArrayLike) -> np.ndarray:
        """The `sample_weight` for training on `y`. It averages 1."""
        return self.fit(y).bin_weights_[self._bin(as_target(y))]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.target_tags.one_d_labels = False, True
        return tags

    def _edges(self, target: np.ndarray) -> np.ndarray:
        if self.bin_width is None:
            return np.linspace(target.min(), target.max(), self.bins + 1)
        first, last = target.min() // self.bin_width, target.max() // self.bin_width
        if last - first >= MAX_BINS:
            raise InputError(
                f"LDS bins of width {self.bin_width:g} would number over {MAX_BINS:,} for labels"
                f" from {target.min():g} to {target.max():g}. Widen them."
            )
        return np.arange(first, last + 2) * self.bin_width

    def _bin(self, target: np.ndarray) -> np.ndarray:
        return np.digitize(target, self.edges_[1:-1])


def lds_bins(lds: LDS) -> pd.DataFrame:
    """A fitted LDS's bins: their middle `value`, `count`, `smoothed` count and `weight`.

    `weight` is blank where no row has it. More bins than can be drawn are averaged.
    """
    bins = pd.DataFrame({"value": (lds.edges_[:-1] + lds.edges_[1:]) / 2, "count": lds.counts_})
    bins["smoothed"] = lds.smoothed_
    bins["weight"] = np.where(lds.counts_ > 0, lds.bin_weights_, np.nan)
    return bins.groupby(bins.index // -(-len(bins) // _MAX_BINS_DRAWN)).mean()
