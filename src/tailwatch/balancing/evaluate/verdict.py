"""Whether balancing helps: the recommended method against the naive rule, on unseen rows."""

from dataclasses import dataclass
from typing import Literal, Self

import pandas as pd

from tailwatch.balancing.evaluate import scoring
from tailwatch.balancing.features import Examples
from tailwatch.balancing.models import Design, Tested

METHODS = ("recommended", "naive", "expected", "plain", "mean")
ENOUGH_RARE_ROWS = 20
MOST_IN_ONE_ROW = 0.5
_LEAST_SKILL, _LEAST_IMPORTANCE = 0.98, 1.01  # ratios of errors

Answer = Literal[
    "nothing rare", "one row", "no skill", "too few", "no gain", "only a shift", "helps"
]


@dataclass(frozen=True)
class Verdict:
    """The test `rows` by their `row`, their `scores`, and each column's `importance`.

    `target` and `units` cover the rows that were only learnt from too.
    """

    rows: pd.DataFrame
    target: pd.Series
    units: pd.Series
    scores: pd.DataFrame
    importance: pd.DataFrame

    @classmethod
    def of(cls, tested: Tested, examples: Examples, design: Design) -> Self:
        rarity, actual = design.rarity(), tested.rows["actual"]
        rows = tested.rows.assign(
            rare=rarity.rows(actual, examples.target),
            relevance=rarity.relevance(examples.target)(actual),
        )
        units = pd.Series(examples.units, examples.target.index)
        scores = scoring.scores(rows, METHODS, units, design.seed)
        importance = scoring.importance(rows, tested.shuffled, units, design.seed)
        return cls(rows, examples.target, units, scores, importance)

    @property
    def rare_units(self) -> int:
        """The rare rows, with those that are tied together counted once."""
        return self.units[self.rows.index[self.rows["rare"]]].nunique()

    @property
    def skilful(self) -> bool:
        """Whether a model clearly beats always predicting the training mean."""
        guess, blend = (scoring.figure(self.scores, m, "rmse") for m in ("mean", "expected"))
        return guess.low > 1 and min(1, blend.value) < _LEAST_SKILL * guess.value

    @property
    def largest(self) -> tuple[int, float]:
        """The row furthest from the mean, and its share of all rows' squared distances from it."""
        squared = (self.target - self.target.mean()) ** 2
        return int(squared.idxmax()), squared.max() / squared.sum()

    @property
    def answer(self) -> Answer:
        over_naive = scoring.figure(self.scores, "recommended", "rare_rmse", "over_naive")
        obstacles: dict[Answer, bool] = {
            "nothing rare": not self.rare_units,
            "one row": not self.skilful and self.largest[1] > MOST_IN_ONE_ROW,
            "no skill": not self.skilful,
            "too few": self.rare_units < ENOUGH_RARE_ROWS,
            "no gain": not over_naive.high < 1,
            "only a shift": not scoring.beats_shift(self.scores, "recommended"),
        }
        return next((answer for answer, holds in obstacles.items() if holds), "helps")

    @property
    def helps(self) -> bool:
        return self.answer == "helps"

    @property
    def mattering(self) -> pd.DataFrame:
        """The columns without which the error is clearly larger."""
        table = self.importance
        return table[
            self.skilful & (table["ratio_low"] > 1) & (table["ratio"] >= _LEAST_IMPORTANCE)
        ]
