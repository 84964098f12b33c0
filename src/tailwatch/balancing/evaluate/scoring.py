"""Every method's errors, against no balancing and against a shift that costs the same."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.intervals import Estimate
from tailwatch.imbalanced.selection import best_shift

FEWEST_TO_RESAMPLE = 5  # with fewer rare rows, an interval would only look certain
_METRICS = ("mae", "rmse", "rare_rmse", "sera", "over_shift")


def scores(rows: pd.DataFrame, methods: Sequence[str], units: pd.Series, seed: int) -> pd.DataFrame:
    """Each method's errors, alone and paired against plain, with 95% intervals.

    On the rows for `rare_rmse`, `over_naive` is the ratio to the naive rule's error, and
    `over_shift` the ratio to that of the best shift at exactly the method's overall error.
    """
    units, rare = units[rows.index], rows["rare"].to_numpy(dtype=float)
    misses = (rows["actual"].to_numpy() - rows[list(methods)].to_numpy().T).copy()
    absolute, squared, relevance = np.abs(misses), misses**2, rows["relevance"].to_numpy()
    # What may be shifted: plain, one value for all, and for recommended its own unbalanced model.
    rivals = [(rows["actual"] - base).to_numpy() for base in (rows["plain"], 0, rows["expected"])]
    leans = np.array(methods) == "recommended"

    def figures(weights: np.ndarray) -> list[np.ndarray]:
        overall, on_rare = (squared @ w / (w.sum() or np.nan) for w in (weights, weights * rare))
        plain, flat, own = (best_shift(r, rare, overall, weights).rare_error for r in rivals)
        shifted = np.minimum.reduce([plain, flat, np.where(leans, own, np.inf)])
        return [
            absolute @ weights / weights.sum(),
            np.sqrt(overall),
            np.sqrt(on_rare),
            squared @ (weights * relevance),
            np.sqrt(on_rare / np.where(shifted, shifted, np.nan)),
        ]

    paired = Comparison.of(figures, units, _METRICS, methods, seed=seed)
    table = paired.table("plain").query("metric != 'over_shift'").reset_index(drop=True)
    on_rare = table["metric"] == "rare_rmse"
    against = {
        "over_naive": [paired.ratio("rare_rmse", method, "naive") for method in methods],
        "over_shift": [paired.estimate("over_shift", method) for method in methods],
    }
    for name, ratios in against.items():
        table.loc[on_rare, _with_ends(name)] = [(r.value, r.low, r.high) for r in ratios]
    if units[rows["rare"]].nunique() < FEWEST_TO_RESAMPLE:
        table.loc[on_rare, table.filter(regex="low$|high$").columns] = np.nan
        table.loc[on_rare, "verdict"] = "unclear"
    return table


def figure(scores: pd.DataFrame, method: str, metric: str, name: str = "ratio") -> Estimate:
    """One of the table's figures, with its interval."""
    row = scores.set_index(["method", "metric"]).loc[(method, metric), :]
    return Estimate(*row[_with_ends(name)].astype(float))


def beats_shift(scores: pd.DataFrame, method: str) -> bool:
    """Whether the method is clearly better on rare rows than a shift at its own overall cost."""
    return figure(scores, method, "rare_rmse", "over_shift").high < 1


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
