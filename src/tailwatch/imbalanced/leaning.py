"""Balancing after training: each prediction leans towards the rare values that its row may have."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, eigh
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn import clone, config_context
from sklearn.tree import ExtraTreeRegressor

from tailwatch.imbalanced.inputs import Features, TreeEncoder, as_fitted, training_examples
from tailwatch.imbalanced.relevance import Rarity
from tailwatch.imbalanced.search import Wrapper, splits
from tailwatch.imbalanced.tradeoff import Gain, TradeOff

COVERAGE, LEVELS = 0.9, (0.05, 0.95)
# These were chosen on 15 public tables, for the least error in the time allowed.
BOOSTING = {"feature_fraction": 0.5, "lambda_l2": 2, "min_data_in_leaf": 2, "max_bin": 127}
BOOSTING |= {"bagging_fraction": 0.8, "bagging_freq": 1, "min_data_in_bin": 1}
LEARNING_RATE = 0.15
LEAVES_PER_ROOT, LEAVES = 1 / 3, (4, 63)  # a boosted tree's leaves go by the root of the row count
FOREST_TREES = 16
CENTRES = 100  # rows that the kernel measures distances from
# These were chosen on 16 other public targets and on simulated tables.
GAMMA = 0.4  # the kernel's, for the mean squared difference of two rows' standardised columns
BLEND_PENALTY = 0.05  # the ridge penalty that draws the blend towards equal shares
# These were chosen on public and simulated tables; see docs/results.md.
ROUNDS = (4, 8, 16, 32, 64, 128, 256)  # of boosting, tried until the error stops falling
FINAL_EFFORT = 2  # the final model has this many times the trees of a fold's
NEIGHBOUR_SHARE, NEIGHBOURS = 1 / 8, (50, 200)  # validation rows that lend a row their residuals
FOREST_WEIGHT = 1 / 3  # of the forest's draws among a row's outcomes
# The rest are judgements.
PENALTIES = np.geomspace(1e-3, 1e3, 13)  # tried for the kernel ridge
DEGREE_COST = 1.4  # of each degree of freedom there; at 1, a small table's noise may be fitted
FOREST_COLUMNS = 0.6  # the share tried at each split
FOREST_ROWS = 2000  # each tree of a longer table grows on a sample, to bound time and memory
LEANS, STRETCHES = np.r_[0, np.geomspace(0.05, 100, 50)], np.linspace(0, 1, 6)  # those tried
LIMIT_ROWS, LIMIT_SHARE = 3, 0.02  # an end of the target is a limit if so many rows have it exactly
_ROWS_AT_ONCE = 500


@dataclass(repr=False, eq=False)
class LeaningRegressor(Wrapper):
    """The least error on rare rows at a bounded overall cost, with a range and a chance for each.

    Boosted trees, a forest and a kernel ridge are blended into a row's `expected` value. Its
    possible outcomes are that value plus each residual of its `neighbours`, and the forest's draws.
    `leaned` is their mean when rare ones weigh more, so a row that cannot be rare does not lean.
    Leaning biases a total, so `predict` leans only where that clearly helped on the folds.

    Parameters
    ----------
    estimator : a regressor of your own to add to the blend, if any.
    cv, random_state, rarity : as for `TradeOffSearchCV`.
    tolerance : the most that leaning may add to the boosted trees' validation RMSE, as a share.
    max_stretch : the largest `stretch_` tried. Trees shrink extremes even where they fit well.

    Attributes
    ----------
    gain_ : the `Gain` on the folds. `predict` leans only if `gain_.helps`.
    validated_ : the folds' test rows in order of `expected`, under X's index, with the columns of
        `predict_each`, their `actual` target, whether it is `rare`, and the training `mean`.
    members_, shares_, rarity_ : the fitted models, their shares of `expected`, and what is rare.
    lean_, stretch_ : a rare outcome weighs 1 + `lean_` times as much as another, and their mean is
        then moved out from the median by the share `stretch_`.

    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> rows = LeaningRegressor().fit(X, np.exp(X[:, 0])).predict_each([[0], [2.5]])
    >>> (rows["rare_chance"] > 0.5).tolist()
    [False, True]
    """

    estimator: Any = None
    _: KW_ONLY
    cv: Any = 4
    random_state: int | None = 0
    rarity: Rarity | None = None
    tolerance: float = 0.04
    max_stretch: float = 0.1

    def fit(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, *, units: Any = None
    ) -> Self:
        """Make every choice on the folds, then refit.

        Rows with one `groups` label share a fold. They are also bootstrapped together, unless
        `units` labels them otherwise.
        """
        features, target = training_examples(self, X, y)
        self._target, self.rarity_, seed = target, self.rarity or Rarity(), self.random_state or 0
        folds = splits(self.cv, features, target, groups, self.random_state)
        parts, draws, rounds = self._validate(features, target, folds, seed)
        self.members_ = Members(features, target, self.estimator, seed, FINAL_EFFORT)
        self.members_.grow(rounds)

        tested, index = np.concatenate([test for _, test in folds]), pd.DataFrame(features).index
        labels, actual = groups if units is None else units, target[tested]
        self.shares_ = pd.Series(best_blend(parts.to_numpy(), actual), parts.columns)
        # Added to each row's own spread, because a forest that is sure of a row is often wrong.
        self._usual_spread = draws.std(axis=1, ddof=1).mean() or 1.0
        rows = self._blended(parts, draws).assign(
            actual=actual,
            rare=self.rarity_.rows(actual, target),
            mean=np.concatenate([np.full(len(b), target[a].mean()) for a, b in folds]),
            unit=tested if labels is None else pd.factorize(np.asarray(labels))[0][tested],
        )
        self.validated_ = rows = rows.sort_values("expected", kind="stable")
        rows = self._outcomes(rows, draws[rows.index], own=np.arange(len(rows)))

        # Chances are shrunk towards the usual rate, by the least-squares slope of what happened.
        self.rare_share_ = self.rarity_.rows(target).mean()
        said, seen = rows["rare_outcomes"] - self.rare_share_, rows["rare"] - self.rare_share_
        self._chance_slope = np.clip(said @ seen / (said @ said), 0, 1) if said.any() else 0.0

        actual, boosted = rows[["actual", "boosted"]].to_numpy().T
        trade = TradeOff(actual, boosted, self.rarity_.weights(actual, target), self.tolerance)
        self.lean_ = LEANS[trade.best(self._leaned(rows, LEANS, 0))]
        stretches = self.max_stretch * STRETCHES
        self.stretch_ = stretches[trade.best(self._leaned(rows, self.lean_, stretches))]
        leaned = self._leaned(rows, self.lean_, self.stretch_)
        self.gain_ = Gain.of(rows.assign(leaned=leaned), seed)
        self.validated_ = self._chosen(rows).set_axis(index[tested[rows.index]])
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's `leaned` value if leaning helps, and otherwise its `expected` one."""
        return self.predict_each(X)["prediction"].to_numpy()

    def predict_each(self, X: Any) -> pd.DataFrame:
        """By row position: the `prediction`, a 90% range from `low` to `high`, and `rare_chance`.

        The steps come too: `boosted`, `forest` and `ridge`, their blend `expected`, the `spread` of
        the forest's draws, the share of `rare_outcomes`, their `pull`, and `leaned`.
        """
        features = as_fitted(self, X)
        parts, draws = self.members_.predict(features)
        return self._chosen(self._outcomes(self._blended(parts, draws), draws))

    def neighbours(self, expected: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
        """For each expected value, the positions of the nearest in `validated_`, except `own`."""
        known = self.validated_["expected"].to_numpy()
        places = (np.searchsorted(known, expected) if own is None else own)[:, None]
        skipped = int(own is not None and len(known) > 1)
        count = int(min(np.clip(NEIGHBOUR_SHARE * len(known), *NEIGHBOURS), len(known) - skipped))
        near = (places - count // 2).clip(0, len(known) - count - skipped) + np.arange(count)
        return near + skipped * (near >= places)

    def _validate(self, features: Features, target: np.ndarray, folds: list, seed: int) -> tuple:
        """`Members.predict` for the folds' test rows, and the best of `ROUNDS`."""
        tests, errors = {}, {}
        for train, test in folds:
            members = Members(features.take(train, axis=0), target[train], self.estimator, seed)
            tests[members] = features.take(test, axis=0)
            members.watch(tests[members], target[test])
        for rounds in ROUNDS:
            errors[rounds] = sum(members.grow(rounds) for members in tests)
            if errors[rounds] > min(errors.values()):
                break
        rounds = min(errors, key=errors.__getitem__)
        rows, draws = zip(*(m.predict(test, rounds) for m, test in tests.items()), strict=True)
        return pd.concat(rows, ignore_index=True), np.vstack(draws), rounds

    def _blended(self, parts: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
        expected = np.sum(parts.to_numpy() * self.shares_.to_numpy(), axis=1)
        spread = draws.std(axis=1, ddof=1) + self._usual_spread
        return parts.assign(expected=_within_limits(expected, self._target), spread=spread)

    def _outcomes(self, rows: pd.DataFrame, draws: np.ndarray, own: Any = None) -> pd.DataFrame:
        """Add the normalised conformal range, and `pull`: E[(Y - expected) if Y is rare, else 0].

        Validation rows, whose positions are `own`, take no outcome from their own unit.
        """
        known, target = self.validated_, self._target
        least, median, most = np.quantile(target, [0, 0.5, 1])
        residuals = (known["actual"] - known["expected"]).to_numpy()
        scaled, units = residuals / known["spread"].to_numpy(), known["unit"].to_numpy()
        # A value that most rows have, such as a claim of 0, is had exactly and not nearly.
        is_mode = (known["actual"] == median).to_numpy() & (np.mean(target == median) > 0.5)
        given, found = rows[["expected", "spread"]].to_numpy(), []
        for some in np.array_split(np.arange(len(rows)), 1 + len(rows) // _ROWS_AT_ONCE):
            expected, spread = given[some].T
            near = self.neighbours(expected, None if own is None else own[some])
            # Weibull's positions are the conformal ranks: they count the row itself as well.
            ends = expected + spread * np.quantile(scaled[near], LEVELS, axis=1, method="weibull")
            moved = expected[:, None] + residuals[near]
            # Scaling alone must not take a range past every value seen.
            ends = ends.clip(moved.min(axis=1, initial=least), moved.max(axis=1, initial=most))
            lent = np.where(is_mode[near], median, moved.clip(least, most))
            outcomes = np.hstack([lent, draws[some]])
            lends = units[near] != (-1 if own is None else units[own[some], None])
            forest = np.full(draws[some].shape, FOREST_WEIGHT / draws.shape[1])
            mass = np.hstack([lends * (1 - FOREST_WEIGHT) / near.shape[1], forest])
            rare = self.rarity_.rows(outcomes.ravel(), target).reshape(outcomes.shape)
            means = [np.average(v, 1, mass) for v in (rare, rare * (outcomes - expected[:, None]))]
            found.append([*ends, *means])
        ends, (rare, pull) = np.split(np.hstack(found), 2)
        low, high = _within_limits(ends, target)
        return rows.assign(low=low, high=high, rare_outcomes=rare, pull=pull)

    def _leaned(self, rows: pd.DataFrame, lean: Any, stretch: Any) -> np.ndarray:
        """A column for each lean or stretch given. No stretch goes past the values seen."""
        expected, pull, rare = rows[["expected", "pull", "rare_outcomes"]].to_numpy().T[:, :, None]
        mean = expected + lean * pull / (1 + lean * rare)
        least, median, most = np.quantile(self._target, [0, 0.5, 1])
        return (mean + stretch * (mean - median)).clip(mean.clip(max=least), mean.clip(min=most))

    def _chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.assign(leaned=self._leaned(rows, self.lean_, self.stretch_))
        prediction = rows["leaned" if self.gain_.helps else "expected"]
        unusual = self._chance_slope * (rows["rare_outcomes"] - self.rare_share_)
        return rows.assign(
            prediction=prediction,
            low=np.minimum(rows["low"], prediction),
            high=np.maximum(rows["high"], prediction),
            rare_chance=np.clip(self.rare_share_ + unusual, 0, 1),
        )


def _within_limits(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Clipped at an end of the target that many rows have exactly, or else at zero."""

    def lower(side: np.ndarray) -> float:
        if np.sum(side == side.min()) >= max(LIMIT_ROWS, LIMIT_SHARE * len(side)):
            return side.min()
        return 0.0 if side.min() >= 0 else -np.inf

    return values.clip(lower(target), -lower(-target))


class Members:
    """Boosted trees, a forest, a kernel ridge and any `estimator`, fitted to the same rows.

    For the ridge, columns are scaled by arcsinh, so that a few rows do not set their scale, and
    clipped, so that none is extrapolated. A blank is at the median, or for the forest below all.
    `effort` multiplies the number of trees and divides the learning rate. `grow` does the boosting.
    """

    @config_context(skip_parameter_validation=True)
    def __init__(
        self, features: Features, target: np.ndarray, estimator: Any, seed: int, effort: int = 1
    ) -> None:
        from lightgbm import Booster, Dataset  # slow to import

        self.encoder, self._target, self._effort = TreeEncoder(features, target), target, effort
        # Trees work in single precision, and make no split whose gain is tiny.
        self._centre, self._unit = target.mean(), target.std() or 1.0
        matrix, scaled = self.encoder(features), (target - self._centre) / self._unit
        leaves = int(np.clip(LEAVES_PER_ROOT * len(target) ** 0.5, *LEAVES))
        settings = BOOSTING | {"learning_rate": LEARNING_RATE / effort, "num_leaves": leaves}
        settings |= {"seed": seed, "num_threads": 1, "force_col_wise": True, "verbose": -1}
        self._booster = Booster(settings, Dataset(matrix, scaled, params=settings))

        self._median = np.ma.median(np.ma.masked_invalid(matrix), axis=0).filled(0).astype(float)
        centred = np.nan_to_num(matrix - self._median)
        self._scale = np.where(centred.any(axis=0), 2 * np.abs(centred).mean(axis=0), 1)
        columns = np.arcsinh(centred / self._scale)
        self._ends = columns.min(axis=0), columns.max(axis=0)
        self._deviation = np.where(centred.any(axis=0), columns.std(axis=0), 1)
        self._blank = np.nan_to_num(np.fmin.reduce(matrix)) - self._scale
        filled = np.nan_to_num(matrix, nan=self._blank)
        self.forest = list(_forest(filled, scaled, FOREST_TREES * effort, seed))
        self._ridge = KernelRidge(self._standard(matrix), scaled, seed)
        self._own = None if estimator is None else clone(estimator).fit(features, target)

    def watch(self, features: Features, target: np.ndarray) -> None:
        """Name the rows on which `grow` reports."""
        known, scaled = self._booster.train_set, (target - self._centre) / self._unit
        rows = known.create_valid(self.encoder(features), scaled, params=known.params)
        self._booster.add_valid(rows, "test")

    def grow(self, rounds: int) -> float:
        """Boost up to this many rounds, and give the watched rows' mean squared error."""
        for _ in range(self._booster.current_iteration(), rounds * self._effort):
            self._booster.update()
        return sum(result[2] for result in self._booster.eval_valid()) * self._unit**2

    def predict(self, features: Features, rounds: int | None = None) -> tuple[pd.DataFrame, Any]:
        """A column for each model, and the targets that the forest draws for each row."""
        matrix = self.encoder(features)
        filled, columns = np.nan_to_num(matrix, nan=self._blank), self._standard(matrix)
        draws = self._target[np.column_stack([at[tree.apply(filled)] for tree, at in self.forest])]
        boosted = self._booster.predict(matrix, num_iteration=rounds, num_threads=1)
        boosted, ridge = self._centre + self._unit * np.stack([boosted, self._ridge(columns)])
        parts = {"boosted": boosted, "forest": draws.mean(axis=1), "ridge": ridge}
        own = {} if self._own is None else {"estimator": self._own.predict(features)}
        return pd.DataFrame(parts | own), draws

    def _standard(self, matrix: np.ndarray) -> np.ndarray:
        columns = np.arcsinh(np.nan_to_num(matrix - self._median) / self._scale)
        return columns.clip(*self._ends) / self._deviation


def _forest(matrix: np.ndarray, target: np.ndarray, trees: int, seed: int) -> Iterator[tuple]:
    """Extremely randomised trees, grown in full, each with one training row for each leaf.

    A row's target is distributed like those of the rows in its leaves (Meinshausen, 2006).
    scikit-learn's own forest spends longer copying a small tree's settings than growing it.
    """
    rng = np.random.RandomState(seed)
    for _ in range(trees):
        rows = rng.permutation(len(target))[:FOREST_ROWS]
        model = ExtraTreeRegressor(max_features=FOREST_COLUMNS, random_state=rng)
        tree = model.fit(matrix[rows], target[rows], check_input=False).tree_
        members = np.zeros(tree.node_count, np.intp)
        members[tree.apply(matrix[rows])] = rows
        yield tree, members


class KernelRidge:
    """Ridge regression on the columns and on a Gaussian kernel, for the slopes that trees miss.

    The target's mean must be 0. The penalty is tuned by generalised cross-validation, in a fifth of
    the time that scikit-learn's RidgeCV took.
    """

    def __init__(self, matrix: np.ndarray, target: np.ndarray, seed: int) -> None:
        rows = np.random.default_rng(seed).permutation(len(target))[:CENTRES]
        self._centres = matrix[rows]
        terms = self._terms(matrix)
        kernel = terms[rows, : len(rows)] + 1e-6 * np.eye(len(rows))  # centres may be equal
        self._means = terms.mean(axis=0)
        terms -= self._means
        values, vectors = eigh(terms.T @ terms, block_diag(kernel, np.eye(matrix.shape[1])))
        products, inverses = target @ terms @ vectors, 1 / (values + PENALTIES[:, None])
        squares = target @ target - (inverses * (2 - values * inverses)) @ products**2
        freedom = np.maximum(len(target) - DEGREE_COST * (1 + inverses @ values), 1e-9)
        self._weights = vectors @ (products * inverses[np.argmin(squares / freedom**2)])

    def __call__(self, matrix: np.ndarray) -> np.ndarray:
        # The last digits of a matrix product depend on the batch and on the number of threads.
        return ((self._terms(matrix) - self._means) @ self._weights).round(5)

    def _terms(self, matrix: np.ndarray) -> np.ndarray:
        distances = cdist(matrix, self._centres, "sqeuclidean") / matrix.shape[1]
        return np.hstack([np.exp(-GAMMA * distances), matrix])


def best_blend(predicted: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """Stacking: the columns' shares, adding up to 1, by non-negative penalised least squares."""
    residuals, count = predicted - actual[:, None], predicted.shape[1]
    residuals /= np.linalg.norm(residuals, axis=0).min() or np.linalg.norm(residuals) or 1
    # The last row asks for a total of 1. It sets only the solution's scale, which is undone.
    system = np.vstack([residuals, np.sqrt(BLEND_PENALTY) * np.eye(count), np.ones(count)])
    shares = nnls(system, np.r_[np.zeros(len(system) - 1), 1])[0]
    return shares / shares.sum()
