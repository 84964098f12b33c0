"""Whether balancing helps: each method on unseen rows, against a constant of the same cost."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import pandas as pd

from tailwatch.evaluation.comparison import Comparison, Estimate, bootstrap
from tailwatch.imbalanced.tradeoff import ENOUGH_RARE_ROWS, Gain, resampled_errors

METHODS = ("recommended", "leaned", "expected", "naive", "plain", "mean")
# All are judgements.
MIN_ROWS_FOR_INTERVAL = 5  # with fewer rare rows, an interval would only look certain
MAX_VARIANCE_IN_ONE_ROW = 0.5
END_SHARE = 0.1  # of the rows, for those at one end that are checked apart


def answer(gain: Gain, target: pd.Series) -> str:
    """Either "helps", or the first reason why balancing cannot be said to."""
    reasons = {
        "helps": gain.helps,
        "one row": not gain.skilful and most_extreme(target)[1] > MAX_VARIANCE_IN_ONE_ROW,
        "no skill": not gain.skilful,
        "too few": gain.rare_units < ENOUGH_RARE_ROWS,
    }
    return next((name for name, holds in reasons.items() if holds), "no gain")


def most_extreme(target: pd.Series) -> tuple[int, float]:
    """The row furthest from the mean, and its share of all rows' squared distances from it."""
    squared = (target - target.mean()) ** 2
    return int(squared.idxmax()), squared.max() / squared.sum()


def scores(rows: pd.DataFrame, methods: Sequence[str], seed: int) -> pd.DataFrame:
    """Each method's errors, alone and paired against plain, with 95% intervals.

    On the rows for `rare_rmse`, `over_naive` is the ratio to the naive rule's error, and
    `over_shift` the ratio to that of the best shift at exactly the method's overall error.
    """
    units, rare = rows["unit"], rows["rare"].to_numpy(dtype=float)
    absolute = np.abs(rows["actual"].to_numpy() - rows[list(methods)].to_numpy().T).copy()
    squared, relevance = absolute**2, rows["relevance"].to_numpy()

    def figures(weights: np.ndarray) -> list[np.ndarray]:
        rmse = (np.sqrt(squared @ w / (w.sum() or np.nan)) for w in (weights, weights * rare))
        return [absolute @ weights / weights.sum(), *rmse, squared @ (weights * relevance)]

    paired = Comparison.of(figures, units, ("mae", "rmse", "rare_rmse", "sera"), methods, seed=seed)
    table, errors = paired.table("plain"), resampled_errors(rows, methods, units, seed)
    on_rare = table["metric"] == "rare_rmse"
    # What may be shifted: a flat guess, plain, and the method's own model without balancing.
    own = {method: "expected" if method in METHODS[:2] else "plain" for method in methods}
    against = {
        "over_naive": [paired.ratio("rare_rmse", method, "naive") for method in methods],
        "over_shift": [
            errors[m].over_shift(errors["flat"], errors["plain"], errors[own[m]]) for m in methods
        ],
    }
    for name, ratios in against.items():
        table.loc[on_rare, _with_ends(name)] = list(map(astuple, ratios))
    if units[rows["rare"]].nunique() < MIN_ROWS_FOR_INTERVAL:
        table.loc[on_rare, table.filter(regex="low$|high$").columns] = np.nan
        table.loc[on_rare, "verdict"] = "unclear"
    return table


def estimate(scores: pd.DataFrame, method: str, metric: str, name: str = "ratio") -> Estimate:
    """One of the table's figures, with its interval."""
    row = scores.set_index(["method", "metric"]).loc[(method, metric), :]
    return Estimate(*row[_with_ends(name)].astype(float))


def importance(rows: pd.DataFrame, shuffled: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How many times the error grows when each `column` is shuffled, the largest `ratio` first."""
    some = rows.loc[shuffled.index]
    squared = (np.column_stack([some["expected"], shuffled]).T - some["actual"].to_numpy()) ** 2
    ratios = bootstrap(
        lambda w: np.sqrt(squared[1:] @ w / (squared[0] @ w)), some["unit"], seed=seed
    )
    table = pd.DataFrame(map(astuple, ratios), list(shuffled), _with_ends("ratio"), dtype=float)
    return table.sort_values("ratio", ascending=False, kind="stable").reset_index(names="column")


def _with_ends(name: str) -> list[str]:
    return ["value", "low", "high"] if name == "value" else [name, f"{name}_low", f"{name}_high"]


def coverage(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """How often the ranges `held`, `among` all rows and the tenths at three ends.

    Those are the rows predicted highest and lowest, and the likeliest to be rare. `rare` counts
    the rare rows there, `rare_due` adds up their chances, and `rare_any` is their number among as
    many rows picked at random. `more_rare` is whether `rare` is clearly above that.
    """
    ends = pd.DataFrame({"high": -rows["recommended"], "low": rows["recommended"]})
    places = ends.assign(likely=-rows["rare_chance"]).rank(method="first")
    picks = (places <= round(END_SHARE * len(rows))).assign(all=True)[["all", *places]].astype(int)
    rare, inside = rows["rare"], rows["actual"].between(rows["low"], rows["high"])
    table = pd.DataFrame({"rows": picks.sum(), "held": inside @ picks / picks.sum()})
    table = table.assign(rare=rare @ picks, rare_due=rows["rare_chance"] @ picks)
    table["rare_any"] = rare.mean() * table["rows"]
    covariance = (picks - picks.mean()).mul(rare - rare.mean(), axis="index").to_numpy()
    excess = bootstrap(lambda weights: weights @ covariance, rows["unit"], seed=seed)
    enough = rows["unit"][rare].nunique() >= MIN_ROWS_FOR_INTERVAL
    return table.assign(more_rare=[enough and e.low > 0 for e in excess]).reset_index(names="among")
