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
from tailwatch.imbalanced.search import CrossValidation, Treatment, TreatmentSearch, Trial
from tailwatch.imbalanced.smogn import SMOGN

# Each 1% added to the overall error must take this many per cent off the rare error. It was chosen
# on five benchmark tables (docs/results.md). The other values are judgements.
PRICE = 1.75
PRICE_PAST_TOLERANCE = 10  # finite, so that an average may start past the tolerance and come back
MIN_FINALISTS = 4  # candidates that are tried on every fold
ENOUGH_RARE_ROWS = 20
MAX_ERROR_FOR_SKILL = 0.98  # as a ratio to the error of guessing the mean
_TINY = 1e-100  # two errors of zero have a ratio of 1


def graded_treatments(smogn: SMOGN, lds: LDS) -> dict[str, dict[str, Treatment]]:
    """SMOGN, LDS and both, each at several strengths, picked by judgement, up to the one given."""
    keeping = clone(smogn).set_params(under_sample=False)
    halfway = clone(smogn).set_params(sampling=smogn.strength / 2)
    mild, medium, half = (clone(lds).set_params(power=lds.power * p) for p in (0.3, 0.6, 0.5))
    resamplers = {"every row kept": keeping, "halfway": halfway, "full": smogn}
    weighters = {"mild": mild, "medium": medium, "full": lds}
    return {
        "smogn": {strength: Treatment(resampler=step) for strength, step in resamplers.items()},
        "lds": {strength: Treatment(weighter=step) for strength, step in weighters.items()},
        "smogn_lds": {"mild": Treatment(keeping, half), "full": Treatment(smogn, lds)},
    }


def column_rmse(predicted: np.ndarray, actual: np.ndarray, weights: Any = 1) -> np.ndarray:
    return np.sqrt(np.mean(weights * (predicted.T - actual) ** 2, axis=-1))


class TradeOff(NamedTuple):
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
        """The column with the lowest cost within the tolerance; without rare rows, the first."""
        allowed = (self.ratio(predicted, 1) <= 1 + self.tolerance + 1e-9) & self.weights.any()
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


def resampled_errors(rows: pd.DataFrame, methods: Sequence[str], seed: int) -> dict[str, Errors]:
    """The errors of each method and of one `flat` guess: on the rows, then on draws of `unit`s."""
    predicted = rows[list(methods)].assign(flat=rows["actual"].mean())
    residuals, rare = rows["actual"].to_numpy() - predicted.to_numpy().T, rows["rare"].to_numpy()
    terms = np.vstack([np.ones(len(rows)), residuals, residuals**2])
    sums = resampled(np.vstack([terms, terms * rare]).dot, rows["unit"], seed=seed, draws=DRAWS)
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
    def of(cls, rows: pd.DataFrame, seed: int) -> Self:
        methods = ["leaned", "mean", "expected"]
        leaned, mean, expected, flat = resampled_errors(rows, methods, seed).values()
        skill = Estimate.of(np.sqrt((expected.mse + _TINY) / (mean.mse + _TINY)))
        return cls(skill, rows["unit"][rows["rare"]].nunique(), leaned.over_shift(expected, flat))

    @property
    def skilful(self) -> bool:
        return self.skill.high < 1 and self.skill.value < MAX_ERROR_FOR_SKILL

    @property
    def helps(self) -> bool:
        return self.skilful and self.rare_units >= ENOUGH_RARE_ROWS and self.over_shift.high < 1


def pick_members(
    predicted: np.ndarray, cost: Callable, count: int, first: Sequence[int], later: Sequence[int]
) -> list[int]:
    """Greedy ensemble selection (Caruana and others, 2004): each pick most lowers the mean's cost.

    `first` lists the columns that may be picked first, and `later` those that may follow.
    """
    picks: list[int] = []
    for offered in [first, *[later] * (count - 1)]:
        totals = predicted[:, picks].sum(axis=1, keepdims=True) + predicted[:, offered]
        picks.append(offered[cost(totals / (len(picks) + 1)).argmin()])
    return picks


class Average(NamedTuple):
    """The mean prediction of fitted models."""

    models: list[Any]

    def predict(self, X: Any) -> np.ndarray:
        return np.mean([model.predict(X) for model in self.models], axis=0)


@dataclass(kw_only=True, repr=False, eq=False)
class TradeOffSearchCV(TreatmentSearch):
    """Tune `plain` for RMSE, and each treatment for rare-row RMSE at a bounded cost in RMSE.

    Every candidate is tried plain on one fold, and the better half on the others. The best is tried
    under each strength of each treatment, and the rest of the shortlist under its best strength.
    A treatment is then the average of a few trials: one of its own, then its own or plain ones.

    Parameters
    ----------
    estimator, candidates, cv, random_state : as for `BalancedSearchCV`.
    treatments : for each treatment's name, its strengths by name; see `graded_treatments`.
    rarity : which rows are rare; it is applied to the training targets alone.
    tolerance : the most that the best treatment may add to plain's validation RMSE, as a share.
    shortlist : how many of plain's best candidates are tried with the treatments.
    members : how many trials are averaged; one may be picked more than once.

    Attributes
    ----------
    choices_ : indexed by treatment, each trial picked: its `strength`, `candidate` and `params`.
    estimators_, best_treatment_ : each treatment's average, refitted, and the one `predict` uses.
    validated_ : the folds' test rows: `actual`, `plain`, and their weight in the `rare` error.
    """

    treatments: Mapping[str, Mapping[str, Treatment]]
    rarity: Rarity | None = None
    tolerance: float = 0.04
    shortlist: int = 3
    members: int = 3

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search, then refit the trials picked. Rows with the same `groups` label share a fold."""
        cv = CrossValidation(self, X, y, groups)
        trials, predicted = _finalists(cv, cv.trials({"plain": {"none": Treatment()}}))
        every, overall = range(len(trials)), partial(column_rmse, actual=cv.actual)
        picks = {"plain": pick_members(predicted, overall, self.members, every, every)}
        weights = (self.rarity or Rarity()).weights(cv.actual, cv.whole.target)
        plain = predicted[:, picks["plain"]].mean(axis=1)
        trade = TradeOff(cv.actual, plain, weights, self.tolerance)
        self.validated_ = pd.DataFrame({"actual": cv.actual, "plain": plain, "rare": weights})

        ranked = np.argsort(overall(predicted), kind="stable")[: self.shortlist]
        leader, *others = (trials[number].candidate for number in ranked)
        for name, strengths in self.treatments.items():
            graded = cv.trials({name: strengths}, [leader])
            tried = cv.validate(graded, range(len(cv.tests)))
            best = graded[trade.cost(tried).argmin()]
            further = cv.trials({name: {best.strength: best.steps}}, others)
            predicted = np.hstack([predicted, tried, cv.validate(further, range(len(cv.tests)))])
            own = range(len(trials), predicted.shape[1])
            trials += graded + further
            picks[name] = pick_members(predicted, trade.cost, self.members, own, [*own, *every])

        averages = np.column_stack([predicted[:, each].mean(axis=1) for each in picks.values()])
        self.best_treatment_ = list(picks)[trade.best(averages)]
        needed = np.unique(list(picks.values()))
        models = dict(zip(needed, cv.refit(trials[n] for n in needed), strict=True))
        self.estimators_ = {name: Average([models[n] for n in picks[name]]) for name in picks}
        chosen = [trials[n]._replace(treatment=name) for name in picks for n in picks[name]]
        self.choices_ = pd.DataFrame(chosen).drop(columns="steps").set_index("treatment")
        return self


def _finalists(cv: CrossValidation, trials: list[Trial]) -> tuple[list[Trial], np.ndarray]:
    """The better half of the trials by RMSE on the last fold, and their predictions on all."""
    last = len(cv.tests) - 1
    on_last = cv.validate(trials, [last])
    ranked = np.argsort(column_rmse(on_last, cv.tests[last].target), kind="stable")
    kept = np.sort(ranked[: max(MIN_FINALISTS, len(trials) // 2)])
    finalists = [trials[n] for n in kept]
    return finalists, np.vstack([cv.validate(finalists, range(last)), on_last[:, kept]])
