"""Frames that describe the target and score the treatments."""

import warnings

import numpy as np
import pandas as pd

from tailwatch.balancing.features import Examples
from tailwatch.balancing.models import TREATMENTS, Design
from tailwatch.evaluation.regression import compare, mae, on_rows, rmse, sera
from tailwatch.imbalanced import NestedResult, UnchangedWarning

METHODS = (*TREATMENTS, "recommended")
_BAND_EDGES = (0, 0.02, 0.1, 0.3, 0.7, 0.9, 0.98, 1)
_FEWEST_TO_RESAMPLE = 5  # with fewer rare rows, an interval would only look certain
_BARS = 30
_CURVE_POINTS = 200


def tested_rows(nested: NestedResult, design: Design) -> pd.DataFrame:
    """Each row's predictions, whether it is rare, and what was chosen in its fold (from 1)."""
    rows, rarity = nested.predictions, design.rarity()
    chosen = nested.choices[nested.choices["recommended"]].groupby("fold").first()
    return rows.assign(
        fold=rows["fold"] + 1,
        chosen=rows["fold"].map(chosen["treatment"]),
        stretch=rows["fold"].map(chosen["stretch"]),
        rare=rarity.rows(rows["actual"]),
        relevance=rarity.relevance(rows["actual"])(rows["actual"]),
    ).reset_index()


def scores(rows: pd.DataFrame, groups: np.ndarray, seed: int) -> pd.DataFrame:
    """Every method's errors, alone and paired against plain, with 95% intervals."""
    metrics = {
        "mae": mae,
        "rmse": rmse,
        "rare_rmse": on_rows(rmse, rows["rare"]),
        "sera": sera(rows["relevance"]),
    }
    predictions = rows[list(METHODS)]
    table = compare(
        rows["actual"], predictions, metrics, baseline="plain", groups=groups, seed=seed
    )
    if len(np.unique(groups[rows["rare"]])) < _FEWEST_TO_RESAMPLE:
        on_rare = table["metric"] == "rare_rmse"
        table.loc[on_rare, table.filter(regex="low$|high$").columns] = np.nan
        table.loc[on_rare, "verdict"] = "unclear"
    return table


def by_fold(rows: pd.DataFrame) -> pd.DataFrame:
    """Each fold's choice, and its test errors as ratios to plain's."""

    def summary(fold: pd.DataFrame) -> dict[str, object]:
        overall, rare = (
            pd.Series({m: rmse(fold["actual"], fold[m], weights) for m in ("plain", "recommended")})
            for weights in (None, fold["rare"])
        )
        return {
            "chosen": fold["chosen"].iloc[0],
            "stretch": fold["stretch"].iloc[0],
            "rows": len(fold),
            "rare_rows": fold["rare"].sum(),
            "overall_ratio": (overall / overall["plain"])["recommended"],
            "rare_ratio": (rare / rare["plain"])["recommended"],
        }

    return pd.DataFrame([{"fold": number} | summary(fold) for number, fold in rows.groupby("fold")])


def by_band(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's RMSE within bands of the actual value, narrower towards both ends."""
    edges = np.unique(np.quantile(rows["actual"], _BAND_EDGES, method="nearest"))
    bands = np.digitize(rows["actual"], edges[1:-1], right=True)
    squared = rows[list(METHODS)].sub(rows["actual"], axis="index") ** 2
    extent = rows["actual"].groupby(bands).agg(low="min", high="max", rows="size")
    return extent.join(squared.groupby(bands).mean() ** 0.5).reset_index(drop=True)


def relevance_curve(target: pd.Series, design: Design) -> pd.DataFrame:
    values = np.linspace(target.min(), target.max(), _CURVE_POINTS)
    return pd.DataFrame({"value": values, "relevance": design.rarity().relevance(target)(values)})


def histograms(examples: Examples, design: Design) -> pd.DataFrame:
    """For each bin of the target: its rows, its rows after SMOGN, and their mean LDS weight.

    For illustration only: no model learns from these rows.
    """
    target, edges = examples.target, _edges(examples.target)
    weights = design.weighter().fit_weights(target)
    with warnings.catch_warnings(action="ignore", category=UnchangedWarning):
        _, resampled = design.resampler().fit_resample(examples.features, target)
    bins = pd.DataFrame(
        {
            "low": edges[:-1],
            "high": edges[1:],
            "rows": np.histogram(target, edges)[0],
            "rare_rows": np.histogram(target[design.rarity().rows(target)], edges)[0],
            "after_smogn": np.histogram(resampled, edges)[0],
        }
    )
    return bins.assign(weight=np.histogram(target, edges, weights=weights)[0] / bins["rows"])


def _edges(target: pd.Series) -> np.ndarray:
    if (target % 1 != 0).any():
        return np.histogram_bin_edges(target, _BARS)
    # Bins that held unequal counts of whole numbers would draw gaps and spikes that are not there.
    width = np.ceil((target.max() - target.min() + 1) / _BARS)
    return np.arange(target.min() - 0.5, target.max() + width, width)


def guess_rmse(rows: pd.DataFrame) -> float:
    """The error of predicting, for every row, the mean of the other folds."""
    folds = rows.groupby("fold")["actual"]
    others = (rows["actual"].sum() - folds.transform("sum")) / (len(rows) - folds.transform("size"))
    return rmse(rows["actual"], others)


def rank_correlations(examples: Examples) -> pd.Series:
    """How closely each numeric feature follows the target, from 0 to 1, the closest first."""
    numbers = examples.features.select_dtypes("number")
    well_filled = numbers.loc[:, (numbers.notna().mean() >= 0.5) & (numbers.nunique() > 1)]
    closeness = well_filled.rank().corrwith(examples.target.rank()).abs()
    return closeness.dropna().sort_values(ascending=False, kind="stable")
