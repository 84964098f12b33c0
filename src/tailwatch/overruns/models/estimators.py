"""The estimators inside the recommended model: of the time to an event, its risk and its size.

The tuning values are judgements, tried on earlier reports of the panels in docs/overruns.md.
"""

from typing import Any, NamedTuple, Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import PoissonRegressor

from tailwatch.imbalanced.forest import find_leaves, forest_mean, leaf_means
from tailwatch.overruns.features import outlook
from tailwatch.overruns.history import Columns
from tailwatch.overruns.outcomes import AMOUNTS, CAPS, KINDS
from tailwatch.tables import OWN

QUANTILES = {"p50": 0.5, "p80": 0.8}

# Encoder. The hazard's penalty is the same for every input, so the scales are its priors: a status,
# or a category that the user chose to give, is expected to matter most.
NUMBER_SCALE, SECTOR_SCALE, CATEGORY_SCALE = 0.3, 1.2, 2.5
MOST_LEVELS, FEWEST_REPORTS = 20, 5  # of a category, and for each level
TAIL = 0.005  # ranks and trees' probabilities stay this far from 0 and 1
FAR_OFF = 120  # months left, in a panel with no dates

# Hazard. With little data the log rate stays close to the prior curve, which is the deadline rule.
PENALTY = 12
RULE_STIFFNESS = 2000  # leaves the deadline rule only its level and trend to fit
KNOTS = np.array([-36, -18, -9, -4, -1, 2, 6, 12, 24, 48, 96])  # months to the deadline
_PRIOR_CURVE = -2 - 0.6 * np.log1p(np.maximum(KNOTS, 0) / 6)
_GRID = np.arange(KNOTS[0], KNOTS[-1] + 1)
_BASIS = np.column_stack([np.interp(_GRID, KNOTS, unit) for unit in np.eye(len(KNOTS))])

# Risk
EVEN_AT = 400  # projects at which the trees count as much as the hazard model
LEAST_HAZARD_SHARE = 0.2

# Severity
BINS = 64
LEAF_SIZE = 14
KIND_PRIOR = 0.01  # the weight of the overall mix of kinds
ELASTICITY_SPREAD = 0.3  # the standard deviation of its prior, around 0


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
        own = [name for name in features if name.startswith(OWN)]
        self.ranked: dict[str, np.ndarray] = {}
        self.levels: dict[str, pd.Index] = {}
        for name in (*outlook.LABELS, *own):
            column = features[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                counts = column.astype("str").fillna("").value_counts().sort_index()
                common = counts[counts.between(FEWEST_REPORTS, len(column) - FEWEST_REPORTS)]
                self.levels[name] = common.nlargest(MOST_LEVELS).index
            else:
                known = np.sort(column.to_numpy()[column.notna().to_numpy()])
                if len(known) and known[0] < known[-1]:
                    self.ranked[name] = known
        self.names = [*self.ranked, *(n for n, levels in self.levels.items() for _ in levels)]
        self.median_left = np.nan_to_num(features["months_to_deadline"].median(), nan=FAR_OFF)

    def __call__(self, features: pd.DataFrame) -> Encoded:
        values = np.zeros((len(features), max(len(self.names), 1)))
        for place, (name, known) in enumerate(self.ranked.items()):
            codes, distinct = pd.factorize(features[name].to_numpy(known.dtype), sort=True)
            middle = np.searchsorted(known, distinct) + np.searchsorted(known, distinct, "right")
            share = np.clip(middle / (2 * len(known)), TAIL, 1 - TAIL)
            values[:, place] = np.append(NUMBER_SCALE * ndtri(share), 0)[codes]
        start = len(self.ranked)
        for name, levels in self.levels.items():
            labels = features[name].cat
            level = levels.get_indexer([*map(str, labels.categories), ""])[labels.codes]
            scale = SECTOR_SCALE if name == "sector" else CATEGORY_SCALE
            values[level >= 0, start + level[level >= 0]] = scale
            start += len(levels)
        left = features["months_to_deadline"].fillna(self.median_left).to_numpy()
        return Encoded(values, left)


class Hazard:
    """A discrete-time hazard model, with proportional odds, for interval-censored waits.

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

    def fit(
        self, inputs: Encoded, waits: pd.DataFrame, weight: np.ndarray, rising: np.ndarray
    ) -> Self:
        """`waits` are as in `Past.windows`. `rising` marks the inputs that only add to the odds."""
        event = (waits["event"] & (waits["event_free"] < self.horizon)).to_numpy()
        row = self._rows(inputs) * (self.horizon + 1)
        free = row + np.minimum(waits["event_free"].to_numpy(int), self.horizon)
        by = row + np.minimum(waits["event_by"].to_numpy(int), self.horizon)
        width, cells = inputs.values.shape[1], len(self.places) * (self.horizon + 1)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            """Minus the log likelihood, and its gradient.

            The chance of no event is 1 / before. That of an event between two reports is
            1 / before - 1 / after, which is during / (before * after).
            """
            rates, level = self._rates(weights[width:]), _level(inputs, weights[:width])
            totals = _totals(rates).ravel()
            before = 1 + level * totals[free]
            during = np.where(event, np.maximum(level * (totals[by] - totals[free]), 1e-100), 1)
            after = np.where(event, before + during, 1)
            at_free = weight * level * (1 / before + event / during)
            at_by = weight * level * (1 / after - 1 / during)
            by_total = np.bincount(free, at_free, cells) + np.bincount(by, at_by, cells)
            slope = rates * by_total.reshape(len(rates), -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]
            gradient = np.r_[
                np.einsum("i,ij->j", at_free * totals[free] + at_by * totals[by], inputs.values),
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

    def odds(self, inputs: Encoded, within: np.ndarray | int = -1) -> np.ndarray:
        """The odds of the event within so many months; by default, within the horizon."""
        return _level(inputs, self.effects_) * self.totals_[self._rows(inputs), within]

    def wait(self, inputs: Encoded, odds: np.ndarray) -> np.ndarray:
        """The months until the event has these odds; past the horizon if it never has."""
        needed = odds / _level(inputs, self.effects_)
        return (self.totals_[self._rows(inputs)] < needed[:, None]).sum(axis=1)

    def _rows(self, inputs: Encoded) -> np.ndarray:
        return np.clip(inputs.months_left - KNOTS[0], 0, len(self.places) - 1).astype(np.intp)

    def _rates(self, shape: np.ndarray) -> np.ndarray:
        by_deadline = np.exp(_BASIS @ (shape[:-1] + _PRIOR_CURVE))
        return by_deadline[self.places] * np.exp(shape[-1] * self.trend)

    def _shrinkage(self, effects: np.ndarray, shape: np.ndarray) -> tuple[float, np.ndarray]:
        bends, trend = np.diff(shape[:-1]), shape[-1]
        weaker = min(self.penalty, self.stiffness)  # a stiff trend would bias the rule's level
        cost = self.penalty * effects @ effects + self.stiffness * bends @ bends + weaker * trend**2
        pull = -self.stiffness * np.diff(bends, prepend=0, append=0)
        return cost / 2, np.r_[self.penalty * effects, pull, weaker * trend]


def _level(inputs: Encoded, effects: np.ndarray) -> np.ndarray:
    # einsum, unlike a matrix product, rounds alike whatever the other rows and the threads.
    return np.exp(np.einsum("ij,j->i", inputs.values, effects))


def _totals(rates: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2... rates."""
    return np.hstack([np.zeros((len(rates), 1)), rates.cumsum(axis=1)])


def boost(data: lightgbm.Dataset, trees: int, seed: int, **settings: Any) -> lightgbm.Booster:
    """LightGBM, with the same trees on every run."""
    fixed = {"num_threads": 1, "deterministic": True, "force_row_wise": True, "verbose": -1}
    return lightgbm.train({**fixed, "seed": seed, **settings}, data, trees)


class Risk:
    """The chance of an overrun: a weighted mean of the log odds of a hazard model and of trees.

    `repeats` is how many reports count as one independent observation.
    """

    def __init__(self, horizon: int, trees: int, repeats: float, projects: int, seed: int) -> None:
        self.horizon, self.trees, self.repeats, self.seed = horizon, trees, repeats, seed
        self.hazard = Hazard(horizon, PENALTY * repeats, PENALTY * repeats)
        self.rule = Hazard(horizon, PENALTY * repeats, RULE_STIFFNESS * repeats)
        self.hazard_share = max(LEAST_HAZARD_SHARE, EVEN_AT / (EVEN_AT + projects))

    def fit(
        self, inputs: Encoded, windows: pd.DataFrame, weight: np.ndarray, rising: np.ndarray
    ) -> Self:
        """For the trees, an open window's label is the hazard's chance of an event in the rest."""
        self.hazard.fit(inputs, windows, weight, rising)
        self.rule.fit(inputs.deadline_only(), windows, weight, rising[:0])
        so_far = self.hazard.odds(inputs, windows["event_free"].to_numpy())
        still_to_come = 1 - (1 + so_far) / (1 + self.hazard.odds(inputs))
        outcome = np.select([windows["event"], windows["finished"]], [1, 0], still_to_come)
        observed, rows = windows["observed"].to_numpy() / self.horizon, len(windows)
        self.booster_ = boost(
            lightgbm.Dataset(self._with_hazard(inputs), outcome, weight=weight * observed**2),
            self.trees,
            self.seed,
            objective="cross_entropy",
            learning_rate=min(6 / self.trees, 0.3),
            num_leaves=int(np.clip(np.sqrt(rows / self.repeats) / 4, 3, 20)),
            min_child_samples=max(round(8 * self.repeats), rows // 300),
            extra_trees=True,
            colsample_bytree=0.4,
            subsample=0.7,
            subsample_freq=1,
            reg_lambda=10,
            max_bin=63,
            feature_pre_filter=False,
        )
        return self

    def predict(self, inputs: Encoded) -> Columns:
        """The risk by each part: `model` blends `hazard` and `trees`; `rule` sees only the date."""
        matrix = self._with_hazard(inputs)
        trees = logit(np.clip(self.booster_.predict(matrix, num_threads=1), TAIL, 1 - TAIL))
        log_odds = {
            "hazard": matrix[:, -1],
            "trees": trees,
            "model": trees + self.hazard_share * (matrix[:, -1] - trees),
            "rule": np.log(self.rule.odds(inputs.deadline_only())),
        }
        return {name: expit(values) for name, values in log_odds.items()}

    def _with_hazard(self, inputs: Encoded) -> np.ndarray:
        return np.column_stack([inputs.values, np.log(self.hazard.odds(inputs))])


class Severity:
    """The distributions of delay and cost growth, given the risk: a quantile regression forest.

    With the chance of an overrun, a project is like the past overruns that share its leaves.
    Otherwise it is like any past report that was followed by none.

    Large projects grow by a smaller share than small ones, and are too few to have leaves of their
    own. So growth is taken as proportional to size ** `elasticity_`, and learnt at a common size.
    """

    def __init__(self, trees: int, repeats: float, seed: int) -> None:
        self.trees, self.repeats, self.seed = trees, repeats, seed

    def fit(
        self, sound: pd.DataFrame, overran: pd.DataFrame, inputs: np.ndarray, weight: np.ndarray
    ) -> Self:
        """The frames hold amounts and `size`. `inputs` and `weight` go with those that overran."""
        is_kind = overran["kind"].isin
        kinds = np.c_[is_kind(["cost", "both"]), is_kind(["schedule", "both"]), is_kind(KINDS)]
        self.overall_kinds_ = (kinds.sum(axis=0) + 1) / (kinds[:, -1].sum() + 1)
        self.sizes_ = np.log(overran["size"]).quantile([0, 0.5, 1]).fillna(0).to_numpy()
        self.elasticity_ = self._elasticity(overran, weight)
        self.bins_: dict[str, np.ndarray] = {}
        self.sound_: dict[str, np.ndarray] = {}
        summaries, weights = {"kind": kinds.astype(float)}, {"kind": weight}
        targets: list[np.ndarray] = []
        for name, column in AMOUNTS.items():
            if sound[column].isna().all():
                continue
            bad, good = (rows[column].fillna(0).clip(0).to_numpy() for rows in (overran, sound))
            bad_scale, good_scale = (self._scale(name, rows["size"]) for rows in (overran, sound))
            self.bins_[name] = _bins(bad / bad_scale, good / good_scale)
            summaries[name], weights[name] = self._summary(name, bad, bad_scale), weight * bad_scale
            self.sound_[name] = self._summary(name, good, good_scale).mean(axis=0)
            root = np.sqrt(np.minimum(bad, CAPS[name]))
            targets.append(root / (root.std() or 1) / (len(targets) + 1))  # the second counts half
        self.forest_ = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=max(round(LEAF_SIZE * self.repeats**0.5), len(overran) // 250),
            max_features=0.3,
            random_state=self.seed,
            n_jobs=1,
        ).fit(inputs, np.column_stack(targets or [np.zeros(len(overran))]).squeeze(), weight)
        leaves = find_leaves(self.forest_, inputs)
        self.by_leaf_ = {n: leaf_means(leaves, summaries[n], weights[n]) for n in summaries}
        return self

    def predict(self, inputs: np.ndarray, risk: np.ndarray, size: pd.Series) -> Columns:
        leaves, chance = find_leaves(self.forest_, inputs), risk[:, None]
        kinds = forest_mean(leaves, self.by_leaf_["kind"]) + KIND_PRIOR * self.overall_kinds_
        cost_risk, schedule_risk = (chance * np.minimum(kinds[:, :2] / kinds[:, 2:], 1)).T
        forecast = {"cost_risk": cost_risk, "schedule_risk": schedule_risk}
        for name, bins in self.bins_.items():
            like = forest_mean(leaves, self.by_leaf_[name])
            mean, square, *chances = (chance * like + (1 - chance) * self.sound_[name]).T
            scale, cumulative = self._scale(name, size), np.cumsum(chances, axis=0)
            forecast[f"{name}_mean"] = np.minimum(scale * mean, CAPS[name])
            forecast[f"{name}_sd"] = scale * np.sqrt(np.maximum(square - mean**2, 0))
            for label, level in QUANTILES.items():
                forecast[f"{name}_{label}"] = scale * bins[(cumulative < level - 1e-9).sum(axis=0)]
        return forecast

    def _elasticity(self, overran: pd.DataFrame, weight: np.ndarray) -> float:
        """The slope of a quasi-Poisson regression of growth on log size, shrunk towards 0."""
        growth = overran["cost_growth"].fillna(0).clip(0, CAPS["growth"]).to_numpy()
        if not growth.any():
            return 0.0
        growth = growth / growth.mean()
        penalty = growth.var() * self.repeats / len(growth) / ELASTICITY_SPREAD**2
        sizes = self._log_size(overran["size"])[:, None]
        return float(PoissonRegressor(alpha=penalty).fit(sizes, growth, weight).coef_[0])

    def _log_size(self, size: pd.Series) -> np.ndarray:
        """Against the median size, and no further from it than any size learnt from."""
        least, median, most = self.sizes_
        return np.log(size.astype(float)).fillna(median).clip(least, most).to_numpy() - median

    def _scale(self, name: str, size: pd.Series) -> np.ndarray:
        return np.exp(self._log_size(size) * (self.elasticity_ if name == "growth" else 0))

    def _summary(self, name: str, amounts: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """What a leaf averages: the capped amount, its square, and a column for each bin."""
        bins, capped = self.bins_[name], np.minimum(amounts, CAPS[name]) / scale
        nearest = np.searchsorted((bins[1:] + bins[:-1]) / 2, amounts / scale)
        return np.c_[capped, capped**2, np.eye(len(bins))[nearest]]


def _bins(*samples: np.ndarray) -> np.ndarray:
    """Values that stand for all those seen: evenly spaced in rank, then the rare largest."""
    levels = np.r_[(np.arange(BINS) + 0.5) / BINS, 0.998, 0.9995]
    return np.unique([np.quantile(sample, levels, method="inverted_cdf") for sample in samples])
