"""What is at stake in a project, and in many together."""

import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from tailwatch.overruns import outcomes
from tailwatch.overruns.models.severity import AMOUNTS

RANGE = {"low": 0.1, "high": 0.9}


def expected_loss(rows: pd.DataFrame, yearly_percent: float) -> pd.Series:
    return outcomes.loss(rows["size"], rows["growth_mean"], rows["delay_mean"], yearly_percent)


def totals(rows: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """For each group: cost `growth` in money and mean `delay` by size, each with an 80% range.

    Each project varies by itself, and all of them swing together with the year. The total is
    taken as a gamma variable with that mean and variance.
    """
    sums = rows[["size", "cost"]].assign(projects=1).groupby(by).sum()
    share = rows["size"] / rows["size"].groupby(by).transform("sum")
    for name in AMOUNTS:
        weight = rows["cost"] if name == "growth" else share
        parts = {
            "mean": weight * rows[f"{name}_mean"],
            "alone": (weight * rows[f"{name}_sd"]) ** 2,
            "together": weight * rows[f"{name}_mean"] * rows[f"{name}_swing"],
        }
        total = pd.DataFrame(parts, dtype=float).groupby(by).sum(min_count=1)
        scale = (total["alone"] + total["together"] ** 2) / total["mean"]
        sums[name] = total["mean"]
        for end, level in RANGE.items():
            bound = gammaincinv(total["mean"] / scale, level) * scale
            bound = bound.mask(bound < total["mean"] / 100, 0)  # the tail is not that exact
            sums[f"{name}_{end}"] = np.where(total["mean"] > 0, bound, total["mean"])
    return sums


def split(projects: pd.DataFrame) -> pd.DataFrame:
    """The whole portfolio, then each agency and each sector, with most at stake first."""
    groups = {"portfolio": pd.Series("All", projects.index)}
    groups |= {
        name: projects[name].astype("str").fillna("Not given")
        for name in ("agency", "sector")
        if projects[name].notna().any()
    }
    parts = {
        name: totals(projects, by)
        .assign(expected_loss=projects["expected_loss"].groupby(by).sum(min_count=1))
        .sort_values(["expected_loss", "size"], ascending=False)
        for name, by in groups.items()
    }
    return pd.concat(parts, names=["by", "group"]).reset_index()
