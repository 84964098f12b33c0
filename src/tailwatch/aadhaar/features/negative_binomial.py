"""The negative binomial, whose variance is `mean + dispersion * mean**2`."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln, xlogy

LOG_DISPERSION_RANGE = (-7.0, 3.0)
LOG_TYPICAL_DISPERSION = -2.5
# Added to a count and to its mean when they are compared, because one family can bring five
# updates to a pincode that expects none.
CUSHION = 0.5
# Ridge penalties: with few rows, the mean stays at its offset and the dispersion stays typical.
MEAN_PENALTY = 10.0
DISPERSION_PENALTY = 1.0


def residual(count: np.ndarray, mean: np.ndarray, dispersion: np.ndarray | float) -> np.ndarray:
    """The deviance residual: how far a count is from its mean, in about standard deviations."""
    size = 1 / dispersion
    deviance = xlogy(count, count / mean) - (count + size) * np.log1p(
        (count - mean) / (mean + size)
    )
    return np.sign(count - mean) * np.sqrt(2 * np.maximum(deviance, 0))


def log_ratio(
    count: np.ndarray, mean: np.ndarray, dispersion: np.ndarray, factor: float
) -> np.ndarray:
    """The log of how much likelier the count is if its mean was multiplied by `factor`."""
    size = 1 / dispersion
    return count * np.log(factor) - (count + size) * np.log((size + factor * mean) / (size + mean))


@dataclass
class Regression:
    """Log-linear models of the mean and of the dispersion, fitted together by likelihood."""

    def fit(
        self, count: np.ndarray, offset: np.ndarray, for_mean: np.ndarray, for_spread: np.ndarray
    ) -> Self:
        """Fit on counts (n,), a first guess at each (n,), and two sets of predictors (n, k)."""
        penalty = np.repeat(
            [MEAN_PENALTY, DISPERSION_PENALTY], [for_mean.shape[1], for_spread.shape[1]]
        )

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            self.weights_ = weights
            mean, dispersion = self.predict(offset, for_mean, for_spread)
            size = 1 / dispersion
            log_share = np.log(size / (size + mean))
            likelihood = gammaln(count + size) - gammaln(size) + size * log_share
            likelihood += count * np.log(mean / (size + mean))
            by_mean = (count - mean) / (1 + dispersion * mean)
            by_spread = by_mean - size * (digamma(count + size) - digamma(size) + log_share)
            slope = np.concatenate([by_mean @ for_mean, by_spread @ for_spread])
            return penalty @ weights**2 - likelihood.sum(), 2 * penalty * weights - slope

        start = np.zeros(len(penalty))
        bounds, options = [(-5, 5)] * len(start), {"maxcor": 40, "ftol": 1e-7}
        self.weights_ = minimize(loss, start, jac=True, bounds=bounds, options=options).x
        return self

    def predict(
        self, offset: np.ndarray, for_mean: np.ndarray, for_spread: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean and dispersion."""
        of_mean, of_spread = np.split(self.weights_, [for_mean.shape[1]])
        # Not `@`: BLAS rounds a row differently according to how many rows follow it.
        log_dispersion = LOG_TYPICAL_DISPERSION + np.einsum("nk,k->n", for_spread, of_spread)
        return (
            offset * np.exp(np.einsum("nk,k->n", for_mean, of_mean)),
            np.exp(np.clip(log_dispersion, *LOG_DISPERSION_RANGE)),
        )
