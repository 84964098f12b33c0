"""A search for the least error on rare rows that costs little on the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.imbalanced.inputs import as_examples
from tailwatch.imbalanced.relevance import Rarity
from tailwatch.imbalanced.search import TreatmentSearch
from tailwatch.imbalanced.treatment import Treatment
from tailwatch.imbalanced.trials import Trial, fit_each, splits, validate

# Each 1% added to the overall error must take at least this many per cent off the rare error.
_PRICE = 0.75
_PRICE_PAST_TOLERANCE = 10
# Relevance to this power lets rows just short of rare steady a choice that few rows would make.
_SHARPNESS = 20
_TINY = 1e-100  # two errors of zero have a ratio of 1


class TradeOffSearchCV(TreatmentSearch):
    """Tune `plain` for RMSE, and each treatment for rare-row RMSE at a bounded cost in RMSE.

    Every candidate is tried plain, and the best of them under each strength of each treatment.
    `plain` and each treatment then become the average of a few of their trials, picked one at a
    time by their validation predictions (Caruana and others, 2004).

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
    choices_ : indexed by treatment, a row for each trial picked: its `strength`, `candidate`,
        `params` and `share`, and the average's validation `overall_ratio` and `rare_ratio`.
    estimators_ : each treatment's average, refitted on all the rows.
    best_treatment_ : the best trade-off within the tolerance; `plain` when none is worth making.
    """

    def __init__(
        self,
        estimator: Any,
        candidates: Sequence[dict[str, Any]] = ({},),
        *,
        treatments: Mapping[str, Mapping[str, Treatment]],
        rarity: Rarity | None = None,
        tolerance: float = 0.08,
        shortlist: int = 3,
        members: int = 3,
        cv: Any = 4,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.candidates = candidates
        self.treatments = treatments
        self.rarity = rarity
        self.tolerance = tolerance
        self.shortlist = shortlist
        self.members = members
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Search, then refit the trials picked. Rows with the same `groups` label share a fold."""
        features, target = as_examples(X, y)
        folds = splits(self.cv, features, target, groups, self.random_state)
        tested = np.concatenate([test for _, test in folds])
        self.n_features_in_ = features.shape[1]

        def misses(grid: pd.DataFrame) -> np.ndarray:
            predicted = validate(self.estimator, list(grid["trial"]), features, target, folds)
            return np.concatenate(predicted) - target[tested, None]

        plain = self._grid({"plain": {"none": Treatment()}}, dict(enumerate(self.candidates)))
        plain_misses = misses(plain)
        leaders = plain["params"].iloc[np.argsort(_rmse(plain_misses), kind="stable")]
        balanced = self._grid(self.treatments, leaders.head(self.shortlist).to_dict())
        grid = pd.concat([plain, balanced], ignore_index=True)
        all_misses = np.hstack([plain_misses, misses(balanced)])
        chosen = self._choose(grid, all_misses, self._emphasis(target)[tested])

        chosen["model"] = fit_each(self.estimator, list(chosen["trial"]), features, target)
        self.estimators_ = {
            name: _Average(list(members["model"]), list(members["share"]))
            for name, members in chosen.groupby("treatment", sort=False)
        }
        allowed = chosen[chosen["overall_ratio"] <= 1 + self.tolerance]
        self.best_treatment_ = chosen["treatment"][allowed["cost"].idxmin()]
        self.choices_ = chosen.drop(columns=["trial", "model", "cost"]).set_index("treatment")
        return self

    @staticmethod
    def _grid(
        treatments: Mapping[str, Mapping[str, Treatment]], candidates: Mapping[int, dict[str, Any]]
    ) -> pd.DataFrame:
        rows = [
            (name, strength, number, settings, Trial(treatment, settings))
            for name, strengths in treatments.items()
            for strength, treatment in strengths.items()
            for number, settings in candidates.items()
        ]
        return pd.DataFrame(rows, columns=["treatment", "strength", "candidate", "params", "trial"])

    def _emphasis(self, target: np.ndarray) -> np.ndarray:
        """Each row's weight in the rare error."""
        rarity = self.rarity or Rarity()
        return np.maximum(rarity.rows(target), rarity.relevance(target)(target) ** _SHARPNESS)

    def _choose(self, grid: pd.DataFrame, misses: np.ndarray, emphasis: np.ndarray) -> pd.DataFrame:
        """The trials picked for each treatment, with their average's ratios to plain and cost."""
        is_plain = (grid["treatment"] == "plain").to_numpy()
        plain = misses[:, is_plain]
        baseline = plain[:, _pick(plain, _rmse, self.members)].mean(axis=1, keepdims=True)
        trade = _TradeOff(baseline, emphasis, self.tolerance)
        chosen = []
        for name, trials in grid.groupby("treatment", sort=False):
            own = misses[:, trials.index]
            picks = _pick(own, _rmse if name == "plain" else trade.cost, self.members)
            average = own[:, picks].mean(axis=1, keepdims=True)
            overall, rare = trade.ratios(average)
            distinct, counts = np.unique(picks, return_counts=True)
            chosen.append(
                trials.iloc[distinct].assign(
                    share=counts / len(picks),
                    overall_ratio=overall.item(),
                    rare_ratio=rare.item(),
                    cost=trade.cost(average).item(),
                )
            )
        return pd.concat(chosen)


@dataclass(frozen=True)
class _TradeOff:
    """Judges columns of validation misses against the baseline's."""

    baseline: np.ndarray
    emphasis: np.ndarray
    tolerance: float

    def ratios(self, misses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Overall and rare RMSE over the baseline's. Without rare rows, the second is 1."""
        overall, rare = (
            (_rmse(misses * weights) + _TINY) / (_rmse(self.baseline * weights) + _TINY)
            for weights in (1, np.sqrt(self.emphasis)[:, None])
        )
        return overall, rare

    def cost(self, misses: np.ndarray) -> np.ndarray:
        """Below 0 for a trade worth making."""
        overall, rare = self.ratios(misses)
        excess = np.maximum(overall - 1 - self.tolerance, 0)
        return np.log(rare) + _PRICE * np.log(overall) + _PRICE_PAST_TOLERANCE * excess


@dataclass(frozen=True)
class _Average:
    models: list[Any]
    shares: list[float]

    def predict(self, X: Any) -> np.ndarray:
        return np.average([model.predict(X) for model in self.models], 0, self.shares)


def _pick(misses: np.ndarray, cost: Callable[[np.ndarray], np.ndarray], count: int) -> list[int]:
    """Columns chosen one at a time, each the one that most lowers the cost of their average."""
    picks: list[int] = []
    for size in range(1, count + 1):
        averages = (misses[:, picks].sum(axis=1, keepdims=True) + misses) / size
        picks.append(int(cost(averages).argmin()))
    return picks


def _rmse(misses: np.ndarray) -> np.ndarray:
    return np.sqrt((misses**2).mean(axis=0))
