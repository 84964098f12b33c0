"""Balancing after training: each prediction leans towards the rare values that its row may have.

Over a row's predictive distribution Y, leaned = E[(1 + lean x w(Y)) Y] / E[1 + lean x w(Y)], where
w is `Rarity.weights`. The range is a normalised split-conformal interval from the same residuals.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from sklearn import config_context
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler, TargetEncoder

from tailwatch.imbalanced.forest import MAX_ROWS, QuantileForest
from tailwatch.imbalanced.inputs import Features, TreeEncoder, as_fitted
from tailwatch.imbalanced.relevance import Rarity
from tailwatch.imbalanced.search import CrossValidation
from tailwatch.imbalanced.tradeoff import PLAIN, Gain, RareSearch, TradeOff, resampled_errors

COVERAGE = 0.9
# The blend and the ranges were chosen on 16 public targets and on simulated tables.
ROWS_PER_CENTRE, CENTRES = 5, (100, 300)  # of the kernel ridge's Nystroem approximation
GAMMA = 0.4  # the kernel's, for the mean squared difference of two rows' standardised columns
PRIOR_ROWS = 5.0  # how far a category's mean is shrunk towards the table's
BLEND_PENALTY = 0.05  # the ridge penalty that draws the blend towards equal shares
NEIGHBOUR_SHARE, NEIGHBOURS = 1 / 8, (50, 400)  # validation rows that lend a row their residuals
FOREST_WEIGHT = 1 / 3  # of the forest's draws in the predictive distribution
# The rest are judgements.
PENALTIES = np.geomspace(1e-3, 1e3, 13)  # tried for the kernel ridge
LEANS = np.r_[0, np.geomspace(0.05, 100, 50)]  # tried for `lean_`
LIMIT_ROWS, LIMIT_SHARE = 3, 0.02  # an end of the target is a limit if so many rows have it exactly
_ROWS_AT_ONCE = 2000


class LeaningRegressor(RareSearch):
    """The least error on rare rows at a bounded overall cost, with a range and a chance for each.

    The best average of the candidates, `plain`, is blended with a forest and a kernel ridge into
    each row's `expected` value. Validation residuals and the forest then give the row's possible
    outcomes, and `leaned` is their mean when rare ones weigh more. A row that cannot be rare does
    not lean, which a shift or a resampling cannot promise. Leaning biases a total, so `predict`
    gives `leaned` only where that clearly helped on the folds, and otherwise `expected`.

    Parameters
    ----------
    estimator, candidates, cv, random_state : as for `BalancedSearchCV`.
    rarity, tolerance, members, max_stretch : as for `TradeOffSearchCV`.

    Attributes
    ----------
    gain_ : the `Gain` on the folds. `predict` leans only if `gain_.helps`.
    validated_ : the folds' test rows under X's index, with the columns of `predict_each` as
        predicted there, their `actual` target, whether it is `rare`, and the training `mean`.
    validation_ : the same rows by candidates, as predicted there; infinite if dropped.
    choices_ : a row for each candidate in `plain`: its `candidate`, `params` and `share`.
    shares_ : the shares of `plain`, the forest and the kernel ridge in `expected`.
    lean_, stretch_ : in `leaned`, a rare outcome weighs 1 + `lean_` times as much as another, and
        this `Stretch` is applied to their mean.
    shift_ : the constant that helps `plain` most on rare rows at the overall cost of `predict`.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> rows = LeaningRegressor(Ridge()).fit(X, np.exp(X[:, 0])).predict_each([[0], [2.5]])
    >>> (rows["rare_chance"] > 0.5).tolist()
    [False, True]
    """

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, *, units: Any = None
    ) -> Self:
        """Make every choice on the folds, then refit.

        Rows with one `groups` label share a fold. They are also bootstrapped together, unless
        `units` labels them otherwise.
        """
        cv = CrossValidation(self, X, y, groups)
        self.validation_ = self._validate_plain(cv)
        picks, trade = self._baseline(cv, self.validation_)
        averages, choices = self._refit(cv, cv.trials(PLAIN), {"plain": sorted(picks)})
        self.plain_ = averages["plain"]
        self.choices_ = choices.drop(columns="strength").reset_index(drop=True)

        seed, folds = self.random_state, zip(cv.training, cv.tests, strict=True)
        whole = cv.whole.features, cv.whole.target, seed
        jobs = [delayed(model)(*whole) for model in (QuantileForest, KernelRidge)]
        jobs += [delayed(_validate)(a.features, a.target, b.features, seed) for a, b in folds]
        self.forest_, self.ridge_, *by_fold = Parallel(prefer="threads")(jobs)
        forest, draws, ridge = map(np.concatenate, zip(*by_fold, strict=True))
        labels = groups if units is None else units
        tied = cv.tested if labels is None else pd.factorize(np.asarray(labels))[0][cv.tested]
        parts = np.column_stack([trade.baseline, forest, ridge])
        rows = self._calibrate(cv, trade, parts, draws, tied)

        self.gain_ = Gain.of(rows, tied, seed or 0)
        cost = np.mean((rows["leaned" if self.gain_.helps else "expected"] - cv.actual) ** 2)
        errors = resampled_errors(rows.assign(rare=trade.weights), ["plain"], tied, 0, draws=0)
        self.shift_ = np.nan_to_num(errors["plain"].best_shift(cost)[0]).item()
        self.validated_ = self._chosen(rows).set_axis(cv.labels[cv.tested])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's `leaned` value if leaning helps, and otherwise its `expected` one."""
        return self.predict_each(X)["prediction"].to_numpy()

    def predict_each(self, X: Any) -> pd.DataFrame:
        """By row position: the `prediction`, a 90% range from `low` to `high`, and `rare_chance`.

        The steps come too: `plain`, `forest` and `ridge`, their blend `expected`, the columns of
        `PredictiveDistribution.summarise`, and `leaned`. `naive` is `plain` plus `shift_`.
        """
        rows, draws = self._parts(X)
        rows = rows.join(self.distribution_.summarise(rows["expected"].to_numpy(), draws))
        return self._chosen(rows.assign(leaned=self.stretch_(_leaned(rows, self.lean_))))

    def predict_expected(self, X: Any) -> np.ndarray:
        """`expected` alone: the least error over all rows."""
        return self._parts(X)[0]["expected"].to_numpy()

    def _parts(self, X: Any) -> tuple[pd.DataFrame, np.ndarray]:
        """A column for each model and for their blend, and the forest's draws."""
        features = as_fitted(self, X)
        forest, draws = self.forest_.predict(features)
        parts = [self.plain_.predict(features), forest, self.ridge_.predict(features)]
        return self._blended(np.column_stack(parts)), draws

    def _blended(self, parts: np.ndarray) -> pd.DataFrame:
        expected = np.sum(parts * self.shares_, axis=1).clip(*self.limits_)
        return pd.DataFrame(parts, columns=["plain", "forest", "ridge"]).assign(expected=expected)

    def _chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        prediction = rows["leaned" if self.gain_.helps else "expected"]
        unusual = self.chance_share_ * (rows["rare_outcomes"] - self.rare_share_)
        return rows.assign(
            prediction=prediction,
            low=np.minimum(rows["low"], prediction),
            high=np.maximum(rows["high"], prediction),
            rare_chance=(self.rare_share_ + unusual).clip(0, 1),
            naive=rows["plain"] + self.shift_,
        )

    def _calibrate(
        self, cv: CrossValidation, trade: TradeOff, parts: np.ndarray, draws: np.ndarray, tied: Any
    ) -> pd.DataFrame:
        """Fit the blend, the outcomes and the lean to the folds' test rows, and give those rows."""
        rarity, actual, target = self.rarity or Rarity(), cv.actual, cv.whole.target
        self.limits_, self.shares_ = _limits(target), best_blend(parts, actual)
        rows = self._blended(parts).assign(actual=actual, rare=rarity.rows(actual, target))
        expected = rows["expected"].to_numpy()
        self.distribution_ = PredictiveDistribution(rows.assign(unit=tied), draws, target, rarity)
        rows = rows.join(self.distribution_.summarise(expected, draws, leave_out=True))

        # Chances are shrunk towards the usual rate, by the least-squares slope of what happened.
        self.rare_share_ = rarity.rows(target).mean()
        said, seen = rows["rare_outcomes"] - self.rare_share_, rows["rare"] - self.rare_share_
        self.chance_share_ = np.clip(said @ seen / (said @ said), 0, 1) if said.any() else 0.0

        leaned = np.column_stack([_leaned(rows, lean) for lean in LEANS])
        best = trade.best(leaned)
        self.lean_ = float(LEANS[best])
        _, self.stretch_ = self._stretch(cv, trade, {"leaned": leaned[:, best]})
        means = [part.target.mean() for part in cv.training]
        mean = np.repeat(means, [len(test.target) for test in cv.tests])
        return rows.assign(leaned=self.stretch_(leaned[:, best]), mean=mean)


def _leaned(rows: pd.DataFrame, lean: float) -> np.ndarray:
    """The mean of each row's outcomes when each weighs 1 + `lean` x w(Y)."""
    expected, pull, weight = (rows[name].to_numpy() for name in ("expected", "pull", "weight"))
    return expected + lean * pull / (1 + lean * weight)


def _validate(features: Features, target: np.ndarray, test: Features, seed: int | None) -> tuple:
    forest, ridge = QuantileForest(features, target, seed), KernelRidge(features, target, seed)
    return *forest.predict(test), ridge.predict(test)


def _limits(target: np.ndarray) -> tuple[float, float]:
    """Values that no prediction need pass: an end that many rows have exactly, or else zero."""

    def lower(values: np.ndarray) -> float:
        at_end = values == values.min()
        if at_end.sum() >= LIMIT_ROWS and at_end.mean() >= LIMIT_SHARE:
            return values.min()
        return 0.0 if values.min() >= 0 else -np.inf

    return lower(target), -lower(-target)


def best_blend(predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Stacking: the columns' shares, adding up to 1, by non-negative penalised least squares."""
    residuals, count = predicted - actual[:, None], predicted.shape[1]
    residuals /= np.linalg.norm(residuals, axis=0).min() or np.linalg.norm(residuals) or 1
    # The last row asks for a total of 1. It sets only the solution's scale, which is undone.
    system = np.vstack([residuals, np.sqrt(BLEND_PENALTY) * np.eye(count), np.ones(count)])
    shares = nnls(system, np.r_[np.zeros(len(system) - 1), 1])[0]
    return shares / shares.sum()


class KernelRidge:
    """Ridge regression on the columns and on a Gaussian kernel, for the slopes that trees miss.

    Columns are scaled by arcsinh, so that a few rows do not set their scale, and clipped to the
    range learnt from, so that nothing is extrapolated. The penalty is tuned by leaving one row out.
    """

    @config_context(skip_parameter_validation=True, assume_finite=True)
    def __init__(self, features: Features, target: np.ndarray, seed: int | None) -> None:
        self._encoder = TreeEncoder(features, target)
        self._centre, self._unit = target.mean(), target.std() or 1.0
        rows = np.random.default_rng(seed).permutation(len(target))[:MAX_ROWS]
        matrix, scaled = self._encoder(features)[rows], (target[rows] - self._centre) / self._unit
        self._categorical = np.array([name in self._encoder.ranks for name in self._encoder.names])
        if self._categorical.any():
            means = TargetEncoder(target_type="continuous", smooth=PRIOR_ROWS)
            self._means = means.fit(matrix[:, self._categorical], scaled)
        numbers = self._numbers(matrix)
        self._median = pd.DataFrame(numbers).median().fillna(0).to_numpy()
        centred = np.nan_to_num(numbers - self._median)
        self._scale = 2 * np.abs(centred).mean(axis=0)
        self._scale[self._scale == 0] = 1
        centres = min(np.clip(len(rows) // ROWS_PER_CENTRE, *CENTRES), len(rows))
        kernel = Nystroem(gamma=GAMMA / matrix.shape[1], n_components=centres, random_state=seed)
        self._model = make_pipeline(
            MinMaxScaler(clip=True),
            StandardScaler(),
            make_union(kernel, FunctionTransformer()),
            RidgeCV(PENALTIES if len(rows) > 1 else [1.0]),
        ).fit(np.arcsinh(centred / self._scale), scaled)

    def predict(self, features: Features) -> np.ndarray:
        centred = np.nan_to_num(self._numbers(self._encoder(features)) - self._median)
        predicted = self._model.predict(np.arcsinh(centred / self._scale))
        # The last digits of a matrix product depend on the batch and on the number of threads.
        return self._centre + self._unit * predicted.round(5)

    def _numbers(self, matrix: np.ndarray) -> np.ndarray:
        numbers = matrix.astype(float)
        if self._categorical.any():
            numbers[:, self._categorical] = self._means.transform(matrix[:, self._categorical])
        return numbers


class PredictiveDistribution:
    """Learnt from validation rows: their `expected`, `actual` and `unit`, and the forest's `draws`.

    A row's outcomes are its draws, and its expected value plus the residual of each neighbour: the
    validation rows with the nearest expected values. For its range, each residual is divided by
    the spread of that neighbour's draws, and multiplied by the spread of its own.
    """

    def __init__(
        self, rows: pd.DataFrame, draws: np.ndarray, target: np.ndarray, rarity: Rarity
    ) -> None:
        self._order = order = np.argsort(rows["expected"].to_numpy(), kind="stable")
        self._places = np.argsort(order)
        self._expected, self._actual, self._unit = (
            rows[name].to_numpy()[order] for name in ("expected", "actual", "unit")
        )
        # Added to each row's own, because a forest that is sure of a row is often wrong.
        self._usual_spread = draws.std(axis=1).mean() or 1.0
        self._spread = self._spread_of(draws)[order]
        self._target, self._rarity = target, rarity
        self._limits = _limits(target)
        median = np.median(target)
        self._mode = median if np.mean(target == median) > 0.5 else np.nan

    def summarise(
        self, expected: np.ndarray, draws: np.ndarray, *, leave_out: bool = False
    ) -> pd.DataFrame:
        """Each row's `spread`, `low` and `high`, and the share of `rare_outcomes` among its own.

        `weight` is E[w(Y)], and `pull` is E[w(Y) (Y - expected)]. With `leave_out`, these are the
        rows learnt from: none is its own neighbour, or takes an outcome from its own unit.
        """
        places = self._places if leave_out else np.searchsorted(self._expected, expected)
        chunks = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(places), _ROWS_AT_ONCE))
        parts = [self._summarise(expected[c, None], draws[c], places[c], leave_out) for c in chunks]
        columns = ["spread", "low", "high", "rare_outcomes", "weight", "pull"]
        return pd.DataFrame(np.vstack(parts), columns=columns)

    def neighbours(self, expected: float, own: int | None = None) -> np.ndarray:
        """The positions of the validation rows that lend residuals to a new row, or to `own`."""
        places = np.searchsorted(self._expected, [expected]) if own is None else self._places[[own]]
        return self._order[self._neighbours(places, leave_out=own is not None)[0]]

    def _neighbours(self, places: np.ndarray, leave_out: bool) -> np.ndarray:
        known = len(self._expected)
        skipped = int(leave_out and known > 1)
        count = int(min(np.clip(NEIGHBOUR_SHARE * known, *NEIGHBOURS), known - skipped))
        near = (places - count // 2).clip(0, known - count - skipped)[:, None] + np.arange(count)
        return near + skipped * (near >= places[:, None])

    def _summarise(
        self, expected: np.ndarray, draws: np.ndarray, places: np.ndarray, leave_out: bool
    ) -> np.ndarray:
        residuals, near = self._actual - self._expected, self._neighbours(places, leave_out)
        # Weibull's positions are the conformal ranks: they count the row itself as well.
        ends = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
        quantiles = np.quantile((residuals / self._spread)[near], ends, axis=1, method="weibull")
        moved, least, most = expected + residuals[near], self._target.min(), self._target.max()
        # Scaling alone must not take a range past every value seen.
        seen = np.minimum(moved.min(axis=1), least), np.maximum(moved.max(axis=1), most)
        scaled = expected[:, 0] + quantiles * self._spread_of(draws)
        low, high = scaled.clip(*seen).clip(*self._limits)

        moved = moved.clip(least, most)
        # A value that most rows have, such as a claim of 0, is had exactly and not nearly.
        moved[(self._actual == self._mode)[near]] = self._mode
        outcomes = np.hstack([moved, draws])
        lends = self._unit[near] != (self._unit[places, None] if leave_out else -1)
        forest = np.full(draws.shape, FOREST_WEIGHT / draws.shape[1])
        mass = np.hstack([lends * (1 - FOREST_WEIGHT) / near.shape[1], forest])
        rare, weight = (
            mark(outcomes.ravel(), self._target).reshape(outcomes.shape)
            for mark in (self._rarity.rows, self._rarity.weights)
        )
        means = (np.average(v, 1, mass) for v in (rare, weight, weight * (outcomes - expected)))
        return np.column_stack([self._spread_of(draws), low, high, *means])

    def _spread_of(self, draws: np.ndarray) -> np.ndarray:
        return draws.std(axis=1) + self._usual_spread
