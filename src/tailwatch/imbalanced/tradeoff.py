"""A search for the least error on rare rows that costs little on the rest."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.imbalanced.inputs import Features, training_examples
from tailwatch.imbalanced.relevance import Rarity
from tailwatch.imbalanced.search import TreatmentSearch
from tailwatch.imbalanced.selection import (
    Stretch,
    TradeOff,
    best_average,
    column_rmse,
    pick_members,
    stretches,
)
from tailwatch.imbalanced.treatment import Treatment
from tailwatch.imbalanced.trials import (
    Average,
    Candidates,
    Trial,
    fit_each,
    listed,
    race,
    splits,
    validate,
)


class TradeOffSearchCV(TreatmentSearch):
    """Tune `plain` for RMSE, and each treatment for rare-row RMSE at a bounded cost in RMSE.

    Every candidate is tried plain on one fold, and the better half on the others. The best of
    them are tried under each strength of each treatment.
    Each treatment then becomes the average of a few trials, picked one at a time by their
    validation predictions (Caruana and others, 2004): one of its own first, then its own or plain
    ones. Last, the best treatment is chosen together with a `Stretch` of its predictions.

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

    def __init__(
        self,
        estimator: Any,
        candidates: Candidates = ({},),
        *,
        treatments: Mapping[str, Mapping[str, Treatment]],
        rarity: Rarity | None = None,
        tolerance: float = 0.04,
        shortlist: int = 3,
        members: int = 3,
        max_stretch: float = 0.1,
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
        self.max_stretch = max_stretch
        self.cv = cv
        self.random_state = random_state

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
        features, target = training_examples(self, X, y)
        folds = splits(self.cv, features, target, groups, self.random_state)
        actual = target[np.concatenate([test for _, test in folds])]

        plain = _grid({"plain": {"none": Treatment()}}, dict(enumerate(listed(self.candidates))))
        predicted = validation
        if predicted is None:
            predicted = race(self.estimator, list(plain["trial"]), features, target, folds)
        leaders = plain["params"].iloc[np.argsort(column_rmse(predicted, actual), kind="stable")]
        picks = {"plain": best_average(predicted, actual, self.members)}
        baseline = predicted[:, picks["plain"]].mean(axis=1)
        emphasis = (self.rarity or Rarity()).emphasis(actual, target)
        trade = TradeOff(actual, baseline, emphasis, self.tolerance)

        balanced = _grid(self.treatments, leaders.head(self.shortlist).to_dict())
        tried = validate(self.estimator, list(balanced["trial"]), features, target, folds)
        predicted = np.hstack([predicted, tried])
        grid = pd.concat([plain, balanced], ignore_index=True)

        pick = partial(pick_members, predicted, count=self.members)
        untreated = np.flatnonzero(np.isfinite(predicted[0, : len(plain)]))
        for name in self.treatments:
            own = np.flatnonzero(grid["treatment"] == name)
            picks[name] = pick(trade.cost, first=own, later=np.r_[own, untreated])

        averages = {name: predicted[:, columns].mean(axis=1) for name, columns in picks.items()}
        self.best_treatment_, self.stretch_ = self._best(averages, trade, target)
        self._refit(grid, picks, features, target)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The best treatment's prediction for each row, stretched."""
        predicted = super().predict(X)
        return self.stretch_(predicted)

    def _best(
        self, averages: dict[str, np.ndarray], trade: TradeOff, target: np.ndarray
    ) -> tuple[str, Stretch]:
        options = [(name, s) for s in stretches(self.max_stretch, target) for name in averages]
        stretched = np.column_stack([stretch(averages[name]) for name, stretch in options])
        return options[trade.best(stretched)]

    def _refit(
        self,
        grid: pd.DataFrame,
        picks: dict[str, list[int]],
        features: Features,
        target: np.ndarray,
    ) -> None:
        needed = np.unique(list(picks.values()))
        refitted = fit_each(self.estimator, list(grid["trial"][needed]), features, target)
        models = dict(zip(needed, refitted, strict=True))
        self.estimators_, chosen = {}, []
        for name, numbers in picks.items():
            shares = pd.Series(numbers).value_counts(normalize=True, sort=False)
            stretch = self.stretch_.amount if name == self.best_treatment_ else 0.0
            self.estimators_[name] = Average([models[n] for n in shares.index], list(shares))
            chosen.append(
                grid.loc[shares.index].assign(treatment=name, share=shares, stretch=stretch)
            )
        self.choices_ = pd.concat(chosen).drop(columns="trial").set_index("treatment")


def _grid(
    treatments: Mapping[str, Mapping[str, Treatment]], candidates: Mapping[int, dict[str, Any]]
) -> pd.DataFrame:
    """A row for each strength of each treatment with each candidate."""
    rows = [
        (name, strength, number, settings, Trial(treatment, settings))
        for name, strengths in treatments.items()
        for strength, treatment in strengths.items()
        for number, settings in candidates.items()
    ]
    return pd.DataFrame(rows, columns=["treatment", "strength", "candidate", "params", "trial"])
