"""The least error on rare rows at a bounded cost in overall error.

Validation predictions come as rows by alternatives. The one chosen has the lowest
log(rare RMSE) + PRICE x log(overall RMSE), within a tolerance on the overall RMSE.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from tailwatch.evaluation.comparison import DRAWS, Estimate, resampled
from tailwatch.imbalanced.lds import LDS
from tailwatch.imbalanced.relevance import Rarity
from tailwatch.imbalanced.search import CrossValidation, Search, Treatment, TreatmentSearch, Trial
from tailwatch.imbalanced.smogn import SMOGN

# Each 1% added to the overall error must take this many per cent off the rare error. It was chosen
# on five benchmark tables (docs/imbalanced.md). The other values are judgements.
PRICE = 1.75
PRICE_PAST_TOLERANCE = 10  # finite, so that an average may start past the tolerance and come back
MIN_FINALISTS = 4  # candidates that are tried on every fold
STRETCHES_TRIED = 6
ENOUGH_RARE_ROWS = 20
MAX_ERROR_FOR_SKILL = 0.98  # as a ratio to the error of guessing the mean
_TINY = 1e-100  # two errors of zero have a ratio of 1

PLAIN = {"plain": {"none": Treatment()}}


def graded_treatments(smogn: SMOGN, lds: LDS) -> dict[str, dict[str, Treatment]]:
    """SMOGN, LDS and both, each at several strengths, picked by judgement, up to the one given."""
    keeping = clone(smogn).set_params(under_sample=False)
    halfway = clone(smogn).set_params(sampling=smogn.strength / 2)
    mild, medium, half = (clone(lds).set_params(power=lds.power * p) for p in (0.3, 0.6, 0.5))
    return {
        "smogn": {
            "every row kept": Treatment(keeping),
            "halfway": Treatment(halfway),
            "full": Treatment(smogn),
        },
        "lds": {
            "mild": Treatment(weighter=mild),
            "medium": Treatment(weighter=medium),
            "full": Treatment(weighter=lds),
        },
        "smogn_lds": {"mild": Treatment(keeping, half), "full": Treatment(smogn, lds)},
    }


def column_rmse(
    predicted: np.ndarray, actual: np.ndarray, weights: np.ndarray | float = 1
) -> np.ndarray:
    return np.sqrt(np.mean(weights * (predicted.T - actual) ** 2, axis=-1))


@dataclass(frozen=True)
class TradeOff:
    """Judges predictions against the `baseline`'s. `weights` are those of the rare error."""

    actual: np.ndarray
    baseline: np.ndarray
    weights: np.ndarray
    tolerance: float

    def cost(self, predicted: np.ndarray) -> np.ndarray:
        """Below 0 for a trade worth making."""
        overall, rare = self.ratio(predicted, 1), self.ratio(predicted, self.weights)
        excess = np.maximum(overall - 1 - self.tolerance, 0)
        return np.log(rare) + PRICE * np.log(overall) + PRICE_PAST_TOLERANCE * excess

    def best(self, predicted: np.ndarray) -> int:
        """The first column with the lowest cost among those within the tolerance.

        Without rare rows nothing is traded, and the first column is chosen.
        """
        if not self.weights.any():
            return 0
        allowed = self.ratio(predicted, 1) <= 1 + self.tolerance + 1e-9
        return int(np.where(allowed, self.cost(predicted), np.inf).argmin())

    def ratio(self, predicted: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """Weighted RMSE over the baseline's."""
        own, base = (column_rmse(p, self.actual, weights) for p in (predicted, self.baseline))
        return (own + _TINY) / (base + _TINY)


class Errors(NamedTuple):
    """The mean residual and the mean squared residual, on all rows and on the rare ones."""

    bias: np.ndarray
    mse: np.ndarray
    rare_bias: np.ndarray
    rare_mse: np.ndarray

    def best_shift(self, cost: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The constant that helps the rare rows most at an overall mean squared `cost`.

        It comes with their mean squared error. Any move towards a tail wins on rows picked for
        being extreme, so that is the error to beat.

        >>> Errors(bias=0, mse=3, rare_bias=3, rare_mse=9).best_shift(cost=4)
        (np.float64(1.0), np.float64(4.0))
        """
        room = np.sqrt(np.maximum(cost - self.mse + self.bias**2, 0))
        amount = np.clip(self.rare_bias, self.bias - room, self.bias + room)
        return amount, self.rare_mse - 2 * amount * self.rare_bias + amount**2

    def over_shift(self, *rivals: "Errors") -> Estimate:
        """Rare-row RMSE, as a ratio to that of the rivals' best shift at the same overall cost."""
        least = np.min([rival.best_shift(self.mse)[1] for rival in rivals], axis=0)
        return Estimate.of(np.sqrt(self.rare_mse / np.where(least > 0, least, np.nan)))


def resampled_errors(
    rows: pd.DataFrame, methods: Sequence[str], units: ArrayLike, seed: int, draws: int = DRAWS
) -> dict[str, Errors]:
    """Each method's errors on the `rows`, with `actual` and `rare`, then on each bootstrap draw.

    `flat` is added: one guess for every row.
    """
    predicted = rows[list(methods)].assign(flat=rows["actual"].mean())
    residuals, rare = rows["actual"].to_numpy() - predicted.to_numpy().T, rows["rare"].to_numpy()
    terms = np.vstack([np.ones(len(rows)), residuals, residuals**2])
    sums = resampled(lambda w: [terms @ w, terms @ (w * rare)], units, seed=seed, draws=draws)
    overall, on_rare = (s[1:] / np.where(s[0], s[0], np.nan) for s in np.split(sums, 2))
    means = zip(*np.split(overall, 2), *np.split(on_rare, 2), strict=True)
    return {str(name): Errors(*each) for name, each in zip(predicted, means, strict=True)}


class Gain(NamedTuple):
    """Whether leaning clearly helps, on rows that were predicted without being learnt from.

    `skill` is the RMSE of `expected` over that of the `mean`, and `over_shift` the rare-row RMSE of
    `leaned` over the best shift's. `rare_units` counts rare rows of one group once.
    """

    skill: Estimate
    rare_units: int
    over_shift: Estimate

    @classmethod
    def of(cls, rows: pd.DataFrame, units: np.ndarray, seed: int) -> Self:
        errors = resampled_errors(rows, ["leaned", "mean", "expected", "plain"], units, seed)
        leaned, mean, expected, plain, flat = errors.values()
        skill = Estimate.of(np.sqrt((expected.mse + _TINY) / (mean.mse + _TINY)))
        return cls(skill, len(set(units[rows["rare"]])), leaned.over_shift(expected, plain, flat))

    @property
    def skilful(self) -> bool:
        return self.skill.high < 1 and self.skill.value < MAX_ERROR_FOR_SKILL

    @property
    def helps(self) -> bool:
        return self.skilful and self.rare_units >= ENOUGH_RARE_ROWS and self.over_shift.high < 1


def pick_members(
    predicted: np.ndarray,
    cost: Callable[[np.ndarray], np.ndarray],
    count: int,
    first: np.ndarray,
    later: np.ndarray,
) -> list[int]:
    """Greedy ensemble selection (Caruana and others, 2004): each pick most lowers the mean's cost.

    `first` lists the columns that may be picked first, and `later` those that may follow.
    """
    picks: list[int] = []
    for size in range(1, count + 1):
        offered = later if picks else first
        averages = (predicted[:, picks].sum(axis=1, keepdims=True) + predicted[:, offered]) / size
        picks.append(int(offered[cost(averages).argmin()]))
    return picks


@dataclass(frozen=True)
class Stretch:
    """p + amount x (p - centre), but not moved past `low` or `high`.

    Trees shrink extremes towards the middle even on rows that they have learnt well, where
    resampling and weights change little.

    >>> Stretch(0.5, centre=10, low=0, high=100)(np.array([2.0, 10, 20, 120])).tolist()
    [0.0, 10.0, 25.0, 120.0]
    """

    amount: float
    centre: float
    low: float
    high: float

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        moved = predicted + self.amount * (predicted - self.centre)
        return moved.clip(np.minimum(predicted, self.low), np.maximum(predicted, self.high))


class Average(NamedTuple):
    """Fitted models, and each one's share of their prediction."""

    models: list[Any]
    shares: list[float]

    def predict(self, X: Any) -> np.ndarray:
        return np.average([model.predict(X) for model in self.models], 0, self.shares)


@dataclass(kw_only=True, repr=False, eq=False)
class RareSearch(Search):
    """The steps that `TradeOffSearchCV` and `LeaningRegressor` share."""

    rarity: Rarity | None = None
    tolerance: float = 0.04
    members: int = 3
    max_stretch: float = 0.1

    def _validate_plain(self, cv: CrossValidation) -> np.ndarray:
        """Test rows by candidates. Those in the worse half on the last fold are left infinite."""
        trials, last = cv.trials(PLAIN), len(cv.tests) - 1
        on_last = cv.validate(trials, [last])
        ranked = np.argsort(column_rmse(on_last, cv.tests[last].target), kind="stable")
        kept = ranked[: max(MIN_FINALISTS, len(trials) // 2)]
        on_others = cv.validate([trials[n] for n in kept], range(last))
        predicted = np.full((len(cv.actual), len(trials)), np.inf)
        predicted[:, kept] = np.vstack([on_others, on_last[:, kept]])
        return predicted

    def _baseline(self, cv: CrossValidation, predicted: np.ndarray) -> tuple[list[int], TradeOff]:
        """The plain candidates whose average has the least RMSE, and the trade against it."""
        every, cost = np.arange(predicted.shape[1]), partial(column_rmse, actual=cv.actual)
        picks = pick_members(predicted, cost, self.members, first=every, later=every)
        weights = (self.rarity or Rarity()).weights(cv.actual, cv.whole.target)
        return picks, TradeOff(cv.actual, predicted[:, picks].mean(axis=1), weights, self.tolerance)

    def _stretch(
        self, cv: CrossValidation, trade: TradeOff, predicted: Mapping[str, np.ndarray]
    ) -> tuple[str, Stretch]:
        """The best of these predictions together with its stretch away from the median."""
        ends = np.quantile(cv.whole.target, [0.5, 0, 1])
        amounts = np.linspace(0, self.max_stretch, STRETCHES_TRIED)
        options = [(name, Stretch(amount, *ends)) for amount in amounts for name in predicted]
        stretched = np.column_stack([stretch(predicted[name]) for name, stretch in options])
        return options[trade.best(stretched)]

    def _refit(
        self, cv: CrossValidation, trials: list[Trial], picks: Mapping[str, list[int]]
    ) -> tuple[dict[str, Average], pd.DataFrame]:
        """Each treatment's average of its picks, fitted on all the rows, and a table of them."""
        needed = np.unique(list(picks.values()))
        models = dict(zip(needed, cv.refit(trials[n] for n in needed), strict=True))
        averages, table, chosen = {}, pd.DataFrame(trials).drop(columns="steps"), []
        for name, numbers in picks.items():
            shares = pd.Series(numbers).value_counts(normalize=True, sort=False)
            averages[name] = Average([models[n] for n in shares.index], list(shares))
            chosen.append(table.loc[shares.index].assign(treatment=name, share=shares))
        return averages, pd.concat(chosen).set_index("treatment")


@dataclass(kw_only=True, repr=False, eq=False)
class TradeOffSearchCV(RareSearch, TreatmentSearch):
    """Tune `plain` for RMSE, and each treatment for rare-row RMSE at a bounded cost in RMSE.

    Every candidate is tried plain on one fold, and the better half on the others. The best of them
    are tried under each strength of each treatment. Each treatment then becomes the average of a
    few trials: one of its own first, then its own or plain ones. Last, the best treatment is chosen
    together with a `Stretch` of its predictions.

    Parameters
    ----------
    estimator, candidates, cv, random_state : as for `BalancedSearchCV`.
    treatments : for each treatment's name, its strengths by name; see `graded_treatments`.
    rarity : which rows are rare; it is applied to the training targets alone.
    tolerance : the most that the best treatment may add to plain's validation RMSE, as a share.
    shortlist : how many of plain's best candidates are tried with the treatments.
    members : how many trials are averaged; one may be picked more than once.
    max_stretch : the largest stretch tried; at 0, `predict` gives the best treatment as it is.

    Attributes
    ----------
    choices_ : indexed by treatment, a row for each trial picked: its `strength`, `candidate`,
        `params` and `share`, and the treatment's `stretch`, which is 0 for all but the best.
    estimators_ : each treatment's average, refitted on all the rows and not stretched.
    best_treatment_, stretch_ : the best trade-off within the tolerance, which `predict` uses.
    """

    treatments: Mapping[str, Mapping[str, Treatment]]
    shortlist: int = 3

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        validation: np.ndarray | None = None,
    ) -> Self:
        """Search, then refit the trials picked. Rows with the same `groups` label share a fold.

        `validation` spares fitting the plain candidates again: it is the `validation_` of a
        `LeaningRegressor` with the same estimator, candidates, folds and rows.
        """
        cv = CrossValidation(self, X, y, groups)
        plain = self._validate_plain(cv) if validation is None else validation
        best_plain, trade = self._baseline(cv, plain)
        picks = {"plain": best_plain}

        leaders = np.argsort(column_rmse(plain, cv.actual), kind="stable")[: self.shortlist]
        balanced = cv.trials(self.treatments, leaders.tolist())
        predicted = np.hstack([plain, cv.validate(balanced, range(len(cv.tests)))])
        trials, finalists = cv.trials(PLAIN) + balanced, np.flatnonzero(np.isfinite(plain[0]))
        for name in self.treatments:
            own = np.flatnonzero([trial.treatment == name for trial in trials])
            later = np.r_[own, finalists]
            picks[name] = pick_members(predicted, trade.cost, self.members, own, later)

        averages = {name: predicted[:, columns].mean(axis=1) for name, columns in picks.items()}
        self.best_treatment_, self.stretch_ = self._stretch(cv, trade, averages)
        self.estimators_, self.choices_ = self._refit(cv, trials, picks)
        is_best = self.choices_.index == self.best_treatment_
        self.choices_["stretch"] = np.where(is_best, self.stretch_.amount, 0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The best treatment's prediction for each row, stretched."""
        predicted = super().predict(X)
        return self.stretch_(predicted)
