"""The estimators inside the recommended model: of the time to an event, its risk and its size.

The tuning values are judgements, tried on earlier reports of the panels in docs/results.md.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.special import ndtri

from tailwatch.overruns.features import outlook
from tailwatch.overruns.history import Columns
from tailwatch.overruns.outcomes import QUANTILES
from tailwatch.tables import OWN

# Encoder. The penalty is the same for every input, so the scales are priors: a status, or a
# category that the user chose to give, is expected to matter most.
NUMBER_SCALE, SECTOR_SCALE, CATEGORY_SCALE = 0.3, 1.2, 2.5
MOST_LEVELS, FEWEST_REPORTS = 20, 5  # of a category, and for each level
TAIL = 0.005  # ranks and trees' chances stay this far from 0 and 1
FAR_OFF = 120  # months left, in a panel with no dates
PENALTY = 12  # on the squared effects, in every regression

# Hazard. With little data the log rate stays close to the prior curve, which is the deadline rule.
KNOTS = np.array([-36, -18, -9, -4, -1, 2, 6, 12, 24, 48, 96])  # months to the deadline
_PRIOR_CURVE = -2 - 0.6 * np.log1p(np.maximum(KNOTS, 0) / 6)
_GRID = np.arange(KNOTS[0], KNOTS[-1] + 1)
_BASIS = np.column_stack([np.interp(_GRID, KNOTS, unit) for unit in np.eye(len(KNOTS))])
_BENDS = np.diff(np.eye(len(KNOTS)), axis=0)

# Severity
AMOUNT_KNOTS, DEADLINE_SCALE = (-36, -9, -1, 6, 12, 24, 96), 3
LEVELS = (np.arange(200) + 0.5) / 200  # the quantiles that stand for a distribution


class Encoded(NamedTuple):
    values: np.ndarray
    months_left: np.ndarray

    def deadline_only(self) -> "Encoded":
        return Encoded(self.values[:, :0], self.months_left)


class Encoder:
    """A number becomes the normal score of its rank among the training rows; a blank becomes 0.

    A category becomes a column for each of its commonest values. What never varied is dropped.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        given = features[[*outlook.LABELS, *(name for name in features if name.startswith(OWN))]]
        numbers = given.select_dtypes("number")
        self.scores: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for name, column in zip(numbers, numbers.to_numpy(float).T, strict=True):
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if len(distinct) > 1:
                share = (counts.cumsum() - counts / 2) / counts.sum()
                self.scores[name] = distinct, ndtri(share.clip(TAIL, 1 - TAIL))
        self.levels: dict[str, pd.Index] = {}
        for name, labels in given.select_dtypes("category").items():
            counts = labels.astype("str").fillna("").value_counts().sort_index()
            common = counts[counts.between(FEWEST_REPORTS, len(given) - FEWEST_REPORTS)]
            self.levels[name] = common.nlargest(MOST_LEVELS).index
        self.names = [*self.scores, *(n for n, levels in self.levels.items() for _ in levels)]
        self.median_left = np.nan_to_num(features["months_to_deadline"].median(), nan=FAR_OFF)
        self.median_size = features["size"].median()

    def __call__(self, features: pd.DataFrame) -> Encoded:
        numbers, beyond = features[list(self.scores)].to_numpy(float).T, ndtri([TAIL, 1 - TAIL])
        columns = [
            NUMBER_SCALE * np.interp(column, *scores, *beyond)
            for column, scores in zip(numbers, self.scores.values(), strict=True)
        ]
        for name, levels in self.levels.items():
            labels = features[name].cat  # a blank's code is -1
            level = levels.get_indexer([*map(str, labels.categories), ""])[labels.codes]
            scale = SECTOR_SCALE if name == "sector" else CATEGORY_SCALE
            columns += [scale * (level == place) for place in range(len(levels))]
        values = np.nan_to_num(np.column_stack(columns or [np.zeros(len(features))]))
        return Encoded(values, features["months_to_deadline"].fillna(self.median_left).to_numpy())

    def for_amounts(self, features: pd.DataFrame, inputs: Encoded) -> np.ndarray:
        """The inputs, a curve over the months left, and log size: large projects grow by less."""
        units = DEADLINE_SCALE * np.eye(len(AMOUNT_KNOTS))
        curve = [np.interp(inputs.months_left, AMOUNT_KNOTS, unit) for unit in units]
        log_size = np.nan_to_num(np.log(features["size"].to_numpy(float) / self.median_size))
        return np.column_stack([inputs.values, *curve, log_size])


class Hazard:
    """A discrete-time hazard model, with proportional odds, fitted to interval-censored waits.

    The odds of an event within k months are exp(inputs @ effects) times the sum of k monthly rates.
    Each rate depends on how far off the deadline will be in that month. `penalty` pulls the effects
    to zero, and `stiffness` the deadline curve to the shape of its prior.
    """

    def __init__(self, horizon: int, penalty: float, stiffness: float) -> None:
        months = np.arange(1, horizon + 1)
        self.horizon, self.penalty, self.stiffness = horizon, penalty, stiffness
        self.trend = np.log(months / 6)
        # Projects with the same months left share a row of rates, so a step costs no more for a
        # long horizon. This is each row's place on the deadline curve in each month ahead.
        lefts = np.arange(KNOTS[0], KNOTS[-1] + horizon + 1)
        self.places = np.clip(lefts[:, None] - months, KNOTS[0], KNOTS[-1]) - KNOTS[0]

    def fit(self, inputs: Encoded, waits: pd.DataFrame, rising: Any = False) -> Self:
        """`waits` are as in `Past.windows`. `rising` marks the inputs that only add to the odds."""
        event = (waits["event"] & (waits["event_free"] < self.horizon)).to_numpy()
        row = self._rows(inputs) * (self.horizon + 1)
        free = row + np.minimum(waits["event_free"].to_numpy(int), self.horizon)
        by = row + np.minimum(waits["event_by"].to_numpy(int), self.horizon)
        width, cells = inputs.values.shape[1], len(self.places) * (self.horizon + 1)
        # The trend takes the weaker penalty, since a stiff one would bias the rule's level.
        curve, trend = self.stiffness * _BENDS.T @ _BENDS, min(self.penalty, self.stiffness)
        ridge = block_diag(self.penalty * np.eye(width), curve, trend)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            """Minus the log likelihood, and its gradient.

            The chance of no event is 1 / before. That of an event between two reports is
            1 / before - 1 / after, which is during / (before * after).
            """
            rates, totals = self._rates(weights[width:])
            level, totals = _level(inputs.values, weights[:width]), totals.ravel()
            before = 1 + level * totals[free]
            during = np.where(event, np.maximum(level * (totals[by] - totals[free]), 1e-100), 1)
            after = np.where(event, before + during, 1)
            at_free = level * (1 / before + event / during)
            at_by = level * (1 / after - 1 / during)
            by_total = np.bincount(free, at_free, cells) + np.bincount(by, at_by, cells)
            slope = rates * by_total.reshape(len(rates), -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]
            gradient = np.r_[
                np.einsum("i,ij->j", at_free * totals[free] + at_by * totals[by], inputs.values),
                np.bincount(self.places.ravel(), slope.ravel(), len(_GRID)) @ _BASIS,
                slope.sum(axis=0) @ self.trend,
            ]
            pull = ridge @ weights
            return np.log(before * after / during).sum() + weights @ pull / 2, gradient + pull

        # The wide bounds only keep a trial step from overflowing.
        bounds = [(0 if up else -3, 3) for up in np.broadcast_to(rising, width)]
        bounds += [(-12, 12)] * len(KNOTS) + [(-2, 2)]
        options = {"maxiter": 150, "ftol": 1e-7}
        best = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x
        self.effects_, self.totals_ = best[:width], self._rates(best[width:])[1]
        return self

    def odds(self, inputs: Encoded, within: Any = -1) -> np.ndarray:
        """The odds of the event within so many months; by default, within the horizon."""
        return _level(inputs.values, self.effects_) * self.totals_[self._rows(inputs), within]

    def wait(self, inputs: Encoded, odds: float) -> np.ndarray:
        """The months until the event has these odds; past the horizon if it never has."""
        needed = odds / _level(inputs.values, self.effects_)
        return (self.totals_[self._rows(inputs)] < needed[:, None]).sum(axis=1)

    def _rows(self, inputs: Encoded) -> np.ndarray:
        return np.clip(inputs.months_left - KNOTS[0], 0, len(self.places) - 1).astype(np.intp)

    def _rates(self, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's monthly rates, and the sums of the first 0, 1, 2... of them."""
        by_deadline = np.exp(_BASIS @ (shape[:-1] + _PRIOR_CURVE))
        rates = by_deadline[self.places] * np.exp(shape[-1] * self.trend)
        return rates, np.hstack([np.zeros((len(rates), 1)), rates.cumsum(axis=1)])


def _level(values: np.ndarray, effects: np.ndarray) -> np.ndarray:
    # einsum, unlike a matrix product, rounds alike whatever the other rows and the threads.
    return np.exp(np.einsum("ij,j->i", values, effects))


def boost(inputs: np.ndarray, label: np.ndarray, weight: Any = None, **settings: Any) -> Any:
    """A LightGBM booster, with the same trees on every run."""
    import lightgbm  # which takes a second, and small panels have no use for it

    fixed = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbose": -1}
    categorical = settings.pop("categorical_feature", "auto")
    data = lightgbm.Dataset(inputs, label, weight=weight, categorical_feature=categorical)
    return lightgbm.train(fixed | settings, data)


def grow(
    inputs: Encoded, windows: pd.DataFrame, hazard: Hazard, repeats: float, trees: int, seed: int
) -> Any:
    """Trees for the risk. An open window's label is the hazard's chance of an event in the rest."""
    odds = hazard.odds(inputs)
    still_to_come = 1 - (1 + hazard.odds(inputs, windows["event_free"])) / (1 + odds)
    return boost(
        np.column_stack([inputs.values, np.log(odds)]),
        np.select([windows["event"], windows["finished"]], [1, 0], still_to_come),
        (windows["observed"].to_numpy() / hazard.horizon) ** 2,
        num_iterations=trees,
        seed=seed,
        objective="cross_entropy",
        learning_rate=min(6 / trees, 0.3),
        num_leaves=int(np.clip(np.sqrt(len(odds) / repeats) / 4, 3, 20)),
        min_child_samples=max(round(8 * repeats), len(odds) // 300),
        extra_trees=True,
        colsample_bytree=0.4,
        subsample=0.7,
        subsample_freq=1,
        reg_lambda=10,
        max_bin=63,
    )


class PoissonRegression:
    """A ridge quasi-Poisson regression, whose mean is `level` times `scale(inputs)`.

    No scale is beyond those of the rows learnt from. scikit-learn's regression would take
    longer to import than a small panel takes to fit.
    """

    def __init__(self, inputs: np.ndarray, target: np.ndarray, repeats: float) -> None:
        design = np.column_stack([inputs, np.ones(len(inputs))])
        relative, found = (target + 1e-9) / (target.mean() + 1e-9), np.zeros(design.shape[1])
        penalty = np.diag([PENALTY * repeats * (relative.var() + TAIL)] * inputs.shape[1] + [0])
        for _ in range(50):  # Newton's steps, each cut so as to change no mean more than e-fold
            mean = np.exp(design @ found)
            slope = design.T @ (relative - mean) - penalty @ found
            step = np.linalg.solve((design.T * mean) @ design + penalty, slope)
            found += step / max(longest := np.abs(design @ step).max(), 1)
            if longest < 0.01:
                break
        self.effects, scale = found[:-1], _level(inputs, found[:-1])
        self.limits, self.level = (scale.min(), scale.max()), target.sum() / scale.sum()

    def scale(self, inputs: np.ndarray) -> np.ndarray:
        return _level(inputs, self.effects).clip(*self.limits)


class Severity:
    """The distribution of a delay or a cost growth, given the risk: a two-part model.

    With the chance of an overrun, the amount is a past overrun's, scaled to this project by a
    regression. Otherwise it is that of any past report that was followed by none.
    """

    def __init__(self, inputs: Any, overran: Any, sound: Any, cap: float, repeats: float) -> None:
        overran, sound = np.fmax(np.asarray(overran), 0), np.fmax(np.asarray(sound), 0)
        self.cap, capped = cap, np.minimum(overran, cap)
        self.regression = PoissonRegression(inputs, capped, repeats)
        scale = self.regression.scale(inputs)
        self.square = (capped**2).sum() / (scale**2).sum()
        self.ratios = np.r_[0, np.quantile(overran / scale, LEVELS, method="inverted_cdf"), np.inf]
        self.sound = np.quantile(sound, LEVELS, method="inverted_cdf")

    def predict(self, inputs: np.ndarray, risk: np.ndarray) -> Columns:
        """The `mean`, `sd` and quantiles.

        A quantile is the least amount that covers some of the sound reports, and as many of the
        overruns as are then needed to reach its level.
        """
        scale, sound = self.regression.scale(inputs), self.sound
        mean = risk * scale * self.regression.level + (1 - risk) * sound.mean()
        square = risk * scale**2 * self.square + (1 - risk) * np.mean(sound**2)
        forecast = {"mean": mean.clip(max=self.cap), "sd": np.sqrt((square - mean**2).clip(0))}
        for label, level in QUANTILES.items():
            forecast[label] = np.full(len(risk), np.inf)
            for amount in np.unique([0, *sound[::-5]]):
                needed = (level - (1 - risk) * np.mean(sound <= amount)) / risk
                ratio = self.ratios.take(np.ceil(needed * len(LEVELS)).astype(int), mode="clip")
                forecast[label] = np.minimum(forecast[label], np.maximum(amount, scale * ratio))
        return forecast
