"""The target and what balancing does to it, and the test's errors and ranges in parts."""

import numpy as np
import pandas as pd

from tailwatch.balancing.features import Examples
from tailwatch.balancing.models import Design
from tailwatch.evaluation.intervals import bootstrap
from tailwatch.evaluation.regression import rmse
from tailwatch.imbalanced import effects

_BAND_EDGES = (0, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 1)
_CURVE_POINTS = 200
_END_SHARE = 0.1


def relevance_curve(target: pd.Series, design: Design) -> pd.DataFrame:
    values = np.linspace(target.min(), target.max(), _CURVE_POINTS)
    return pd.DataFrame({"value": values, "relevance": design.rarity().relevance(target)(values)})


def rare_bins(target: pd.Series, design: Design) -> pd.DataFrame:
    return effects.smogn_bins(target, target, design.rarity().rows)


def smogn_bins(examples: Examples, design: Design) -> pd.DataFrame:
    target = examples.target
    _, resampled = design.resampler().fit_resample(examples.features, target)
    return effects.smogn_bins(target, resampled, lambda some: design.rarity().rows(some, target))


def lds_bins(examples: Examples, design: Design) -> pd.DataFrame:
    return effects.lds_bins(design.weighter().fit(examples.target))


def by_fold(rows: pd.DataFrame) -> pd.DataFrame:
    """Each fold's choices, and recommended's test errors as ratios to the naive rule's."""

    def summary(fold: pd.DataFrame) -> dict[str, object]:
        overall, rare = (
            pd.Series({m: rmse(fold["actual"], fold[m], weights) for m in ("naive", "recommended")})
            for weights in (None, fold["rare"])
        )
        return {
            **fold[["chosen", "lean", "stretch"]].iloc[0],
            "shift": (fold["naive"] - fold["plain"]).mean(),
            "rows": len(fold),
            "rare_rows": fold["rare"].sum(),
            "overall_ratio": (overall / overall["naive"])["recommended"],
            "rare_ratio": (rare / rare["naive"])["recommended"],
        }

    return pd.DataFrame([{"fold": number} | summary(fold) for number, fold in rows.groupby("fold")])


def by_band(rows: pd.DataFrame) -> pd.DataFrame:
    """RMSE within bands of the actual value, narrower towards both ends."""
    edges = np.unique(np.quantile(rows["actual"], _BAND_EDGES, method="nearest"))
    bands = np.digitize(rows["actual"], edges[1:-1], right=True)
    squared = rows[["plain", "naive", "recommended"]].sub(rows["actual"], axis="index") ** 2
    extent = rows["actual"].groupby(bands).agg(low="min", high="max", rows="size")
    return extent.join(squared.groupby(bands).mean() ** 0.5).reset_index(drop=True)


def coverage(rows: pd.DataFrame, units: pd.Series, seed: int) -> pd.DataFrame:
    """How often the ranges `held`: `among` all rows, and those predicted highest and lowest.

    `rare` counts the rare rows there, and `rare_due` adds up their chances of being so.
    """
    lowest, highest = rows["recommended"].quantile([_END_SHARE, 1 - _END_SHARE])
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


def rank_correlations(examples: Examples) -> pd.Series:
    """How closely each numeric feature follows the target, from 0 to 1, the closest first."""
    numbers = examples.features.select_dtypes("number")
    well_filled = numbers.loc[:, (numbers.notna().mean() >= 0.5) & (numbers.nunique() > 1)]
    closeness = well_filled.rank().corrwith(examples.target.rank()).abs()
    return closeness.dropna().sort_values(ascending=False, kind="stable")
