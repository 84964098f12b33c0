"""What the projects' forecasts add up to: the net change in cost, and the mean delay by size."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from tailwatch.overruns.history import Past
from tailwatch.overruns.outcomes import AMOUNTS, CAPS

LEVEL = 0.8  # of a total's range
# Judgements: until more is seen, a period's total is off by this share of its usual amount, and
# that counts as so many periods.
PRIOR_SPREAD, PRIOR_PERIODS = 0.3, 2
WEIGHTS = {"delay": "size", "growth": "cost"}
RECORD = ["periods", *(f"{name}_{n}" for name in WEIGHTS for n in ("rule", "cuts", "variance"))]


def record(past: Past) -> dict[str, float]:
    """What followed each earlier report, over the whole portfolio, in `periods` of one horizon.

    The `rule` is the mean of those rates, and their `variance` is pooled with its prior. `cuts` are
    what the net change fell short of the rises.
    """
    history = past.history
    rows = history.outcomes[past.known].join(history.panel[["size", "cost"]][past.known])
    projects = rows.groupby("month").size()
    periods = 1 + (rows["month"].max() - rows["month"].min()) / history.horizon

    def mean(rates: pd.Series) -> float:
        return (projects * rates).sum(min_count=1) / projects.where(rates.notna()).sum()

    found = {"periods": periods}
    for name, weight in WEIGHTS.items():
        net = _rates(rows, _actual(rows, name).clip(upper=CAPS[name]), weight)
        rule, rises = mean(net), mean(_rates(rows, rows[AMOUNTS[name]].clip(0, CAPS[name]), weight))
        # As if one more report had doubled: costs that have never moved still can.
        prior = (PRIOR_SPREAD * rises) ** 2 + 1 / (projects.sum() * projects.mean())
        squares = periods * mean((net - rule) ** 2) + PRIOR_PERIODS * prior
        found |= {f"{name}_rule": rule, f"{name}_cuts": rises - rule}
        found[f"{name}_variance"] = squares / (periods - 1 + PRIOR_PERIODS)
    return found


def _actual(rows: pd.DataFrame, name: str) -> pd.Series:
    return rows["net_growth"] if name == "growth" else rows["delay_months"].clip(0)


def _rates(rows: pd.DataFrame, amount: pd.Series, weight: str) -> pd.Series:
    """The weighted mean of an amount in each month."""
    total = (rows[weight] * amount).groupby(rows["month"]).sum(min_count=1)
    return total / rows[weight].where(amount.notna()).groupby(rows["month"]).sum()


def totals(rows: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """For each group of one report: `growth` in money and `delay` in months, with their ranges.

    Each project varies by itself. What that leaves of the past variance of the whole portfolio is
    common to all. The range is Student's, so it is wider after few periods.
    """
    sums = rows[["size", "cost"]].assign(projects=1).groupby(by).sum()
    reach = stdtrit(rows["periods"].max() - 1 + PRIOR_PERIODS, (1 + LEVEL) / 2)
    for name, column in WEIGHTS.items():
        weight = rows[column] / rows[column].sum()
        share, alone = weight.groupby(by).sum(), (weight * rows[f"{name}_sd"]) ** 2
        common = max(rows[f"{name}_variance"].max() - alone.sum(), 0)
        mean = (weight * _expected(rows, name, weight)).groupby(by).sum(min_count=1) / share
        margin = reach * np.sqrt(alone.groupby(by).sum() / share**2 + common)
        unit, least = (sums["cost"], -1) if name == "growth" else (1, 0)
        sums[name] = unit * mean
        sums[f"{name}_low"] = unit * (mean - margin).clip(least)
        sums[f"{name}_high"] = unit * (mean + margin)
    return sums


def _expected(rows: pd.DataFrame, name: str, weight: pd.Series) -> pd.Series:
    """Each project's part of the total, which is the rule's, or the rises less the usual cuts.

    A net rise is shared by expected rises, so that a troubled group bears more; a net cut, evenly.
    """
    mean = rows[f"{name}_mean"]
    rises = (weight * mean).sum()
    total = rows[f"{name}_total"].fillna(rises - rows[f"{name}_cuts"])
    scaled = mean * total.clip(0) / (rises or 1)
    return scaled + total - (weight * scaled).sum()


def by_group(projects: pd.DataFrame, only: Collection[str] | None = None) -> pd.DataFrame:
    """The whole portfolio, then each agency and each sector, with most at stake first.

    With `only`, these projects' part of it. Parts add up to the whole.
    """
    inside = projects["project_id"].isin(projects["project_id"] if only is None else only)
    groups = {"portfolio": pd.Series("All", projects.index)}
    groups |= {
        name: projects[name].astype("str").fillna("Not given")
        for name in ("agency", "sector")
        if projects[name].notna().any()
    }
    groups = {name: by.where(inside) for name, by in groups.items()}
    parts = {
        name: totals(projects, by)
        .assign(expected_loss=projects["expected_loss"].groupby(by).sum(min_count=1))
        .sort_values(["expected_loss", "size"], ascending=False)
        for name, by in groups.items()
    }
    return pd.concat(parts, names=["by", "group"]).reset_index()


def by_month(replayed: pd.DataFrame) -> pd.DataFrame:
    """Each month's totals beside the `_rule`'s and the `_actual` ones, for known outcomes."""
    rows = replayed[replayed["outcome"].notna()]
    parts = [totals(part, part["month"]) for _, part in rows.groupby("month")]
    sums = pd.concat(parts or [totals(rows, rows["month"])])
    for name, weight in WEIGHTS.items():
        unit = sums["cost"] if name == "growth" else 1
        sums[f"{name}_rule"] = unit * rows.groupby("month")[f"{name}_rule"].max()
        sums[f"{name}_actual"] = unit * _rates(rows, _actual(rows, name), weight)
    return sums.reset_index()


def squared_errors(rows: pd.DataFrame) -> pd.DataFrame:
    """Of each month's totals, as rates."""
    errors = {}
    for name, weight in WEIGHTS.items():
        forecast = rows[f"{name}_total"].fillna(rows[f"{name}_mean"] - rows[f"{name}_cuts"])
        miss = forecast - _actual(rows, name).clip(upper=CAPS[name])
        errors[f"{name}_total"] = _rates(rows, miss, weight) ** 2
    return pd.DataFrame(errors)
