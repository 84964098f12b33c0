"""Whether balancing helps: each method on unseen rows, against a constant of the same cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tailwatch.balancing import models
from tailwatch.balancing.features import Examples
from tailwatch.cache import cached
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import Estimate, bootstrap
from tailwatch.imbalanced.leaning import best_shift

METHODS = ("recommended", "naive", "expected", "plain", "mean")
# All are judgements.
ENOUGH_RARE_ROWS = 20
MIN_ROWS_FOR_INTERVAL = 5  # with fewer rare rows, an interval would only look certain
MAX_VARIANCE_IN_ONE_ROW = 0.5
MAX_ERROR_FOR_SKILL = 0.98  # as a ratio to the error of guessing the mean
MIN_IMPORTANCE = 1.01  # the ratio of errors with and without a column shuffled
END_SHARE = 0.1  # of the rows predicted highest, and lowest, whose ranges are checked apart
BAND_EDGES = (0, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 1)


@dataclass(frozen=True)
class Verdict:
    """The test `rows` by their `row`, their `scores`, and each column's permutation `importance`.

    `target` and `units` cover the rows that were only learnt from too.
    """

    rows: pd.DataFrame
    target: pd.Series
    units: pd.Series
    scores: pd.DataFrame
    importance: pd.DataFrame
    validations: Sequence[np.ndarray] = ()

    @property
    def rare_units(self) -> int:
        """The rare rows, with those that are tied together counted once."""
        return self.units[self.rows.index[self.rows["rare"]]].nunique()

    @property
    def rare_groups(self) -> int | None:
        """`rare_units`, if any rare rows are tied together."""
        return self.rare_units if self.rare_units < self.rows["rare"].sum() else None

    @property
    def skilful(self) -> bool:
        """Whether a model clearly beats always predicting the training mean."""
        guess, blend = (estimate(self.scores, m, "rmse") for m in ("mean", "expected"))
        return guess.low > 1 and min(1, blend.value) < MAX_ERROR_FOR_SKILL * guess.value

    @property
    def most_extreme(self) -> tuple[int, float]:
        """The row furthest from the mean, and its share of all rows' squared distances from it."""
        squared = (self.target - self.target.mean()) ** 2
        return int(squared.idxmax()), squared.max() / squared.sum()

    @property
    def answer(self) -> str:
        """The first reason why balancing cannot be said to help, or else "helps"."""
        over_naive = estimate(self.scores, "recommended", "rare_rmse", "over_naive")
        reasons = {
            "nothing rare": not self.rare_units,
            "one row": not self.skilful and self.most_extreme[1] > MAX_VARIANCE_IN_ONE_ROW,
            "no skill": not self.skilful,
            "too few": self.rare_units < ENOUGH_RARE_ROWS,
            "no gain": not over_naive.high < 1,
            "only a shift": not beats_shift(self.scores, "recommended"),
        }
        return next((answer for answer, holds in reasons.items() if holds), "helps")

    @property
    def important(self) -> pd.DataFrame:
        """The columns without which the error is clearly larger."""
        clear = (self.importance["ratio_low"] > 1) & (self.importance["ratio"] >= MIN_IMPORTANCE)
        return self.importance[self.skilful & clear]


@dataclass
class NestedTest:
    """Run when first asked for. A study shares it with its copies, so that it runs only once."""

    examples: Examples
    design: models.Design
    columns: list[str]

    @cached_property
    def verdict(self) -> Verdict:
        tested = cached(models.nested_test)(self.examples, self.design, self.columns)
        rows, shuffled, validations = tested
        rarity, target, seed = self.design.rarity(), self.examples.target, self.design.seed
        rows["rare"] = rarity.rows(rows["actual"], target)
        rows["relevance"] = rarity.relevance(target)(rows["actual"])
        units = pd.Series(self.examples.units, target.index)
        table, columns = scores(rows, METHODS, units, seed), importance(rows, shuffled, units, seed)
        return Verdict(rows, target, units, table, columns, validations)


def scores(rows: pd.DataFrame, methods: Sequence[str], units: pd.Series, seed: int) -> pd.DataFrame:
    """Each method's errors, alone and paired against plain, with 95% intervals.

    On the rows for `rare_rmse`, `over_naive` is the ratio to the naive rule's error, and
    `over_shift` the ratio to that of the best shift at exactly the method's overall error.
    """
    units, rare = units[rows.index], rows["rare"].to_numpy(dtype=float)
    residuals = (rows["actual"].to_numpy() - rows[list(methods)].to_numpy().T).copy()
    absolute, squared, relevance = np.abs(residuals), residuals**2, rows["relevance"].to_numpy()
    # What may be shifted: plain, one value for all, and for recommended its own unbalanced model.
    bases = [(rows["actual"] - base).to_numpy() for base in (rows["plain"], 0, rows["expected"])]
    leans = np.array(methods) == "recommended"

    def figures(weights: np.ndarray) -> list[np.ndarray]:
        overall, on_rare = (squared @ w / (w.sum() or np.nan) for w in (weights, weights * rare))
        plain, flat, own = (best_shift(r, rare, overall, weights)[1] for r in bases)
        shifted = np.minimum.reduce([plain, flat, np.where(leans, own, np.inf)])
        return [
            absolute @ weights / weights.sum(),
            np.sqrt(overall),
            np.sqrt(on_rare),
            squared @ (weights * relevance),
            np.sqrt(on_rare / np.where(shifted, shifted, np.nan)),
        ]

    metrics = ("mae", "rmse", "rare_rmse", "sera", "over_shift")
    paired = Comparison.of(figures, units, metrics, methods, seed=seed)
    table = paired.table("plain").query("metric != 'over_shift'").reset_index(drop=True)
    on_rare = table["metric"] == "rare_rmse"
    against = {
        "over_naive": [paired.ratio("rare_rmse", method, "naive") for method in methods],
        "over_shift": [paired.estimate("over_shift", method) for method in methods],
    }
    for name, ratios in against.items():
        table.loc[on_rare, _with_ends(name)] = [(r.value, r.low, r.high) for r in ratios]
    if units[rows["rare"]].nunique() < MIN_ROWS_FOR_INTERVAL:
        table.loc[on_rare, table.filter(regex="low$|high$").columns] = np.nan
        table.loc[on_rare, "verdict"] = "unclear"
    return table


def estimate(scores: pd.DataFrame, method: str, metric: str, name: str = "ratio") -> Estimate:
    """One of the table's figures, with its interval."""
    row = scores.set_index(["method", "metric"]).loc[(method, metric), :]
    return Estimate(*row[_with_ends(name)].astype(float))


def beats_shift(scores: pd.DataFrame, method: str) -> bool:
    """Whether the method is clearly better on rare rows than a shift at its own overall cost."""
    return estimate(scores, method, "rare_rmse", "over_shift").high < 1


def importance(
    rows: pd.DataFrame, shuffled: pd.DataFrame, units: pd.Series, seed: int
) -> pd.DataFrame:
    """How many times the error grows when each `column` is shuffled, the largest `ratio` first."""
    some = rows.loc[shuffled.index]
    squared = (np.column_stack([some["expected"], shuffled]).T - some["actual"].to_numpy()) ** 2
    places = [str(place) for place in range(len(squared))]
    paired = Comparison.of(
        lambda weights: np.sqrt(squared @ weights), units[some.index], ["rmse"], places, seed=seed
    )
    table = paired.table(places[0]).iloc[1:].assign(column=list(shuffled))
    ranked = table.sort_values("ratio", ascending=False, kind="stable", ignore_index=True)
    return ranked[["column", *_with_ends("ratio")]]


def _with_ends(name: str) -> list[str]:
    return ["value", "low", "high"] if name == "value" else [name, f"{name}_low", f"{name}_high"]


def by_fold(rows: pd.DataFrame) -> pd.DataFrame:
    """Each fold's choices, and recommended's test errors as ratios to the naive rule's."""
    folds = rows.assign(shift=rows["naive"] - rows["plain"]).groupby("fold")
    table = folds[["chosen", "lean", "stretch", "shift"]].first()
    table = table.join(folds["rare"].agg(rows="size", rare_rows="sum"))
    squared = rows[["recommended", "naive"]].sub(rows["actual"], axis="index") ** 2
    for name, errors in (("overall_ratio", squared), ("rare_ratio", squared[rows["rare"]])):
        totals = errors.groupby(rows["fold"]).sum()
        table[name] = np.sqrt(totals["recommended"] / totals["naive"])
    return table.reset_index()


def by_band(rows: pd.DataFrame) -> pd.DataFrame:
    """RMSE within bands of the actual value, narrower towards both ends."""
    edges = np.unique(np.quantile(rows["actual"], BAND_EDGES, method="nearest"))
    bands = np.digitize(rows["actual"], edges[1:-1], right=True)
    squared = rows[["plain", "naive", "recommended"]].sub(rows["actual"], axis="index") ** 2
    extent = rows["actual"].groupby(bands).agg(low="min", high="max", rows="size")
    return extent.join(squared.groupby(bands).mean() ** 0.5).reset_index(drop=True)


def coverage(rows: pd.DataFrame, units: pd.Series, seed: int) -> pd.DataFrame:
    """How often the ranges `held`: `among` all rows, and those predicted highest and lowest.

    `rare` counts the rare rows there, and `rare_due` adds up their chances of being so.
    """
    lowest, highest = rows["recommended"].quantile([END_SHARE, 1 - END_SHARE])
    parts = {
        "all": rows,
        "high": rows[rows["recommended"] >= highest],
        "low": rows[rows["recommended"] <= lowest],
    }

    def summary(part: pd.DataFrame) -> dict[str, float]:
        inside = part["actual"].between(part["low"], part["high"]).to_numpy()
        [held] = bootstrap(lambda w: w @ inside / w.sum(), units[part.index], seed=seed)
        return {
            "rows": len(part),
            "held": held.value,
            "held_low": held.low,
            "held_high": held.high,
            "width": (part["high"] - part["low"]).median(),
            "rare": part["rare"].sum(),
            "rare_due": part["rare_chance"].sum(),
        }

    return pd.DataFrame([{"among": name} | summary(part) for name, part in parts.items()])
