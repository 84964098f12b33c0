"""A discrete-time hazard model that learns from unfinished waits and irregular reports.

The odds of an event within k months are the sum of k monthly rates. Each rate depends on the
project's features and on how far off the deadline will be in that month. An event is only known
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
    """`penalty` pulls effects to zero, and `stiffness` the deadline curve to the rule's shape."""

    def __init__(self, horizon: int, penalty: float, stiffness: float) -> None:
        months = np.arange(1, horizon + 1)
        self.horizon, self.penalty, self.stiffness = horizon, penalty, stiffness
        self.trend = np.log(months / 6)
        # Projects with the same months left share a row of rates, so a step costs no more for a
        # long horizon. This is each row's place on the deadline curve in each month ahead.
        lefts = np.arange(KNOTS[0], KNOTS[-1] + horizon + 1)
        self.places = np.clip(lefts[:, None] - months, KNOTS[0], KNOTS[-1]) - KNOTS[0]

    def fit(
        self,
        inputs: np.ndarray,
        months_left: np.ndarray,
        waits: pd.DataFrame,
        weight: np.ndarray,
        rising: np.ndarray,
    ) -> Self:
        """`rising` marks the inputs that may only add to the odds."""
        struck = (waits["struck"] & (waits["clear"] < self.horizon)).to_numpy()
        row = self._rows(months_left) * (self.horizon + 1)
        clear, by = (
            row + np.minimum(waits[name].to_numpy(int), self.horizon)
            for name in ("clear", "struck_by")
        )
        width, cells = inputs.shape[1], len(self.places) * (self.horizon + 1)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            """Minus the log likelihood, and its gradient.

            The chance of staying clear is 1 / before. That of being struck between two reports is
            1 / before - 1 / after, which is during / (before * after).
            """
            rates, level = self._rates(weights[width:]), _level(inputs, weights[:width])
            totals = _totals(rates).ravel()
            before = 1 + level * totals[clear]
            during = np.where(struck, np.maximum(level * (totals[by] - totals[clear]), 1e-100), 1)
            after = np.where(struck, before + during, 1)
            at_clear = weight * level * (1 / before + struck / during)
            at_by = weight * level * (1 / after - 1 / during)
            by_total = np.bincount(clear, at_clear, cells) + np.bincount(by, at_by, cells)
            slope = rates * by_total.reshape(len(rates), -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]
            gradient = np.r_[
                np.einsum("i,ij->j", at_clear * totals[clear] + at_by * totals[by], inputs),
                np.bincount(self.places.ravel(), slope.ravel(), len(_GRID)) @ _BASIS,
                slope.sum(axis=0) @ self.trend,
            ]
            cost, pull = self._shrinkage(weights[:width], weights[width:])
            return (weight * np.log(before * after / during)).sum() + cost, gradient + pull

        # The wide bounds only keep a trial step from overflowing.
        bounds = [(0 if up else -3, 3) for up in rising] + [(-12, 12)] * len(KNOTS) + [(-2, 2)]
        options = {"maxiter": 150, "ftol": 1e-7}
        best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x
        self.effects_, self.totals_ = best[:width], _totals(self._rates(best[width:]))
        return self

    def odds(
        self, inputs: np.ndarray, months_left: np.ndarray, within: np.ndarray | int = -1
    ) -> np.ndarray:
        """The odds of the event within so many months; by default, within the horizon."""
        return _level(inputs, self.effects_) * self.totals_[self._rows(months_left), within]

    def wait(self, inputs: np.ndarray, months_left: np.ndarray, odds: np.ndarray) -> np.ndarray:
        """The months until the event has these odds; past the horizon if it never has."""
        needed = odds / _level(inputs, self.effects_)
        return (self.totals_[self._rows(months_left)] < needed[:, None]).sum(axis=1)

    def _rows(self, months_left: np.ndarray) -> np.ndarray:
        return np.clip(months_left - KNOTS[0], 0, len(self.places) - 1).astype(np.intp)

    def _rates(self, shape: np.ndarray) -> np.ndarray:
        by_deadline = np.exp(_BASIS @ (shape[:-1] + _PRIOR_CURVE))
        return by_deadline[self.places] * np.exp(shape[-1] * self.trend)

    def _shrinkage(self, effects: np.ndarray, shape: np.ndarray) -> tuple[float, np.ndarray]:
        bends, trend = np.diff(shape[:-1]), shape[-1]
        cost = self.penalty * effects @ effects + self.stiffness * (bends @ bends + trend**2)
        pull = np.r_[-np.diff(bends, prepend=0, append=0), trend]
        return cost / 2, np.r_[self.penalty * effects, self.stiffness * pull]


def _level(inputs: np.ndarray, effects: np.ndarray) -> np.ndarray:
    # einsum, unlike a matrix product, rounds alike whatever the other rows and the threads.
    return np.exp(np.einsum("ij,j->i", inputs, effects))


def _totals(rates: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2... rates."""
    return np.hstack([np.zeros((len(rates), 1)), rates.cumsum(axis=1)])
