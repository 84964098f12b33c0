"""A discrete-time hazard model that learns from unfinished windows and irregular reports.

The odds of an overrun within k months are the sum of k monthly rates. Each rate depends on the
project's features and on how far off the deadline will be in that month. An overrun is only known
to lie between two reports, and the likelihood says exactly that.
"""

from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize

KNOTS = np.array([-36, -18, -9, -4, -1, 2, 6, 12, 24, 48, 96])  # months to the deadline
_GRID = np.arange(KNOTS[0], KNOTS[-1] + 1)
_BASIS = np.column_stack([np.interp(_GRID, KNOTS, unit) for unit in np.eye(len(KNOTS))])
# With little data the fit stays close to this log rate, which is the deadline rule.
_PRIOR_CURVE = -2 - 0.6 * np.log1p(np.maximum(KNOTS, 0) / 6)


class Hazard:
    """`penalty` pulls effects to zero, and the deadline curve to the shape of the rule's."""

    def __init__(self, horizon: int, penalty: float) -> None:
        self.months = np.arange(1, horizon + 1)
        self.trend = (self.months - self.months.mean()) / horizon
        self.penalty = penalty

    def fit(
        self,
        inputs: np.ndarray,
        months_left: np.ndarray,
        lessons: pd.DataFrame,
        weight: np.ndarray,
        rising: np.ndarray,
    ) -> Self:
        """`rising` marks the inputs that may only add to the risk."""
        self.width_ = inputs.shape[1]
        place, struck = self._places(months_left), lessons["struck"].to_numpy()
        clear = self.months <= lessons[["clear"]].to_numpy()
        between = (self.months <= lessons[["struck_by"]].to_numpy()) & struck[:, None] & ~clear

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            """Minus the log likelihood, and its gradient.

            The chance of staying clear is 1 / before. That of being struck between two reports is
            1 / before - 1 / after, which is during / (before * after).
            """
            rates = self._rates(weights, inputs, place)
            before = 1 + np.einsum("ij,ij->i", rates, clear)
            during = np.where(struck, np.einsum("ij,ij->i", rates, between), 1)
            after = np.where(struck, before + during, 1)
            by_clear = weight * (1 / before + struck / after)
            by_between = weight * (1 / after - 1 / during)
            slope = rates * (clear * by_clear[:, None] + between * by_between[:, None])
            gradient = np.r_[
                np.einsum("i,ij->j", slope.sum(axis=1), inputs),
                np.bincount(place.ravel(), slope.ravel(), len(_GRID)) @ _BASIS,
                slope.sum(axis=0) @ self.trend,
            ]
            cost, pull = self._shrinkage(weights)
            return (weight * np.log(before * after / during)).sum() + cost, gradient + pull

        # The wide bounds only keep a trial step from overflowing.
        bounds = [(0 if up else -5, 5) for up in rising] + [(-15, 15)] * (len(KNOTS) + 1)
        start = np.zeros(len(bounds))
        options = {"maxiter": 150, "ftol": 1e-7}
        self.weights_ = minimize(loss, start, jac=True, bounds=bounds, options=options).x
        return self

    def odds(self, inputs: np.ndarray, months_left: np.ndarray) -> np.ndarray:
        """The odds of an overrun within 0, 1, ... `horizon` months: one row per input row."""
        rates = self._rates(self.weights_, inputs, self._places(months_left))
        return np.pad(rates.cumsum(axis=1), ((0, 0), (1, 0)))

    def _places(self, months_left: np.ndarray) -> np.ndarray:
        """For each row and month ahead, where on the deadline curve the project then is."""
        left = np.clip(months_left[:, None] - self.months, KNOTS[0], KNOTS[-1])
        return (left - KNOTS[0]).astype(np.intp)

    def _rates(self, weights: np.ndarray, inputs: np.ndarray, place: np.ndarray) -> np.ndarray:
        effects, curve, trend = np.split(weights, [self.width_, -1])
        # einsum, unlike a matrix product, rounds alike whatever the other rows and the threads.
        level = np.exp(np.einsum("ij,j->i", inputs, effects))
        by_deadline = np.exp(_BASIS @ (curve + _PRIOR_CURVE))
        return by_deadline[place] * level[:, None] * np.exp(trend * self.trend)

    def _shrinkage(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        effects, curve, trend = np.split(weights, [self.width_, -1])
        bends = np.diff(curve)
        cost = effects @ effects + bends @ bends + trend @ trend / 5
        pull = np.r_[effects, -np.diff(bends, prepend=0, append=0), trend / 5]
        return self.penalty * cost / 2, self.penalty * pull
