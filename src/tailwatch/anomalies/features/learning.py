"""Two ways of learning a day at a time, each of which slowly forgets."""

from collections.abc import Sequence

import numpy as np

REGRESSION_HALF_LIFE = 120
LARGEST_STEP = 0.3


class FadingRatio:
    """Per unit and measure, a ratio of two sums whose older terms fade.

    `value` adds a prior to each sum: equal priors hold the ratio near 1 until evidence builds up.
    The half-life is in the unit's own rows, so that absent days are not forgotten days.
    """

    def __init__(self, shape: tuple[int, int], half_life: float) -> None:
        self.top, self.bottom = np.zeros(shape), np.zeros(shape)
        self.fade = 1 - 0.5 ** (1 / half_life)

    def value(
        self, at: np.ndarray, top: np.ndarray | float, bottom: np.ndarray | float
    ) -> np.ndarray:
        return (self.top.take(at, axis=0) + top) / (self.bottom.take(at, axis=0) + bottom)

    def add(
        self, at: np.ndarray, top: np.ndarray, bottom: np.ndarray | float, where: np.ndarray
    ) -> None:
        for sums, term in ((self.top, top), (self.bottom, bottom)):
            before = sums.take(at, axis=0)
            sums[at] = before + where * (term - self.fade * before)


class Regression:
    """A linear predictor for each measure, which takes one Fisher scoring step a day.

    Predictors are arrays (k, n, measures). `firmness` holds the weights at their start until
    that much information has arrived.
    """

    def __init__(self, start: Sequence[float], measures: int, firmness: float) -> None:
        self.weights = np.tile(np.array(start, float), (measures, 1))
        self.information = np.zeros((measures, len(start), len(start)))
        self.firmness = firmness * np.eye(len(start))

    def predict(self, predictors: np.ndarray) -> np.ndarray:
        return np.einsum("knm,mk->nm", predictors, self.weights)

    def learn(self, predictors: np.ndarray, slope: np.ndarray, information: np.ndarray) -> None:
        """Step towards rows whose log likelihood has this slope and curvature (n, measures)."""
        each = np.ascontiguousarray(predictors.transpose(2, 0, 1))
        self.information *= 0.5 ** (1 / REGRESSION_HALF_LIFE)
        self.information += (each * information.T[:, None]) @ each.transpose(0, 2, 1)
        step = np.linalg.solve(self.information + self.firmness, each @ slope.T[..., None])[..., 0]
        self.weights += step / np.maximum(abs(step).max(axis=1, keepdims=True) / LARGEST_STEP, 1)
