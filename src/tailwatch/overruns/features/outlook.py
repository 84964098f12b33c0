"""The recommended method's features: can the project make its date, and what is its record?

All are free of the currency and of how often reports come, so one model design suits any panel.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.base.additions import Feature, feature_values
from tailwatch.overruns.features import reference
from tailwatch.overruns.history import Columns, Timeline, month_numbers, ratio
from tailwatch.tables import OWN

# Judgements, the same for every panel.
RECENT_MONTHS = 6  # over which a pace is measured
OWN_PRIOR = 2  # a project's record starts as this many reports with no revision
GROUP_PRIOR = 10  # and a group's as this many average reports
COST_STEP = 0.01  # smaller changes are rounding, not revisions
MOST_MONTHS = 120  # needed to finish, so that a stalled project does not need for ever

_GROUPS = ("agency", "region", "sector")
_PROGRESS = {
    "": "share {}",
    "_pace": "share {} per month, lately",
    "_pace_needed": "share to be {} per month to finish",
    "_behind_clock": "time used less share {}",
    "_months_short": "months short at the recent pace ({})",
    "_months_short_lifetime": "months short at the average pace ({})",
    "_months_idle": "months with nothing {}",
}
# The whitelist, with each feature's name on the page.
LABELS = {
    "months_to_deadline": "months to the deadline",
    "time_used": "share of planned time used",
    "age": "months since the start",
    "duration": "planned length",
    **{f"built{name}": text.format("built") for name, text in _PROGRESS.items()},
    **{f"spent{name}": text.format("spent") for name, text in _PROGRESS.items()},
    "spent_ahead_of_built": "share spent less share built",
    "months_late": "months behind the first date",
    "months_since_slip": "months since the last slip",
    "usual_slips": "share of reports with a slip",
    "cost_growth_so_far": "cost growth so far",
    "last_cost_step": "latest change of cost",
    "months_since_cost_rise": "months since the last cost rise",
    "usual_cost_rises": "share of reports with a cost rise",
    "size": "size",
    "status": "status",
    "sector": "sector",
    **{f"{group}_slips": f"{group} record of delays" for group in _GROUPS},
    **{f"{group}_cost_rises": f"{group} record of cost rises" for group in _GROUPS},
}


def plain(feature: str) -> str:
    """The name on the page of any feature: of either method, or the user's own."""
    return (LABELS | reference.LABELS).get(feature, feature.removeprefix(OWN))


def key(features: pd.DataFrame) -> pd.DataFrame:
    """Each feature's `meaning`, and the `method` that learns from it."""
    methods = ["reference" if name in reference.LABELS else "recommended" for name in features]
    meanings = features.columns.map(plain)
    return pd.DataFrame({"feature": features.columns, "meaning": meanings, "method": methods})


def build(panel: pd.DataFrame) -> pd.DataFrame:
    """One row per report; a feature is NaN wherever something that it needs is missing."""
    timeline, cost = Timeline.of(panel), panel["cost"].to_numpy()
    stated, start = month_numbers(panel["completion"]), month_numbers(panel["start"])
    due = timeline.latest(stated)  # leaving the date blank must not take a project off the list
    shift = np.where(np.isnan(stated), np.nan, timeline.change(due))
    step = timeline.change(np.log(cost))
    features = {
        "months_to_deadline": due - timeline.month,
        "age": timeline.month - start,
        "duration": due - start,
        "time_used": ratio(timeline.month - start, due - start),
        "months_late": due - month_numbers(panel["original_completion"]),
        "months_since_slip": timeline.months_since(shift > 0),
        "size": panel["size"].to_numpy(),
        "cost_growth_so_far": cost / panel["original_cost"].to_numpy() - 1,
        "last_cost_step": step,
        "months_since_cost_rise": timeline.months_since(step > COST_STEP),
    }
    features |= _progress(timeline, panel["physical_progress"], 100, "built", features)
    features |= _progress(timeline, panel["expenditure"], cost, "spent", features)
    features["spent_ahead_of_built"] = features["spent"] - features["built"]
    features |= _records(panel, timeline, "slips", shift, 0)
    features |= _records(panel, timeline, "cost_rises", step, COST_STEP)
    features = {name: values.astype(np.float32) for name, values in features.items()}
    features |= {name: panel[name].array for name in ("sector", "status")}
    return pd.DataFrame({name: features[name] for name in LABELS}, panel.index, copy=False)


def own(panel: pd.DataFrame, added: Mapping[str, Feature]) -> pd.DataFrame:
    """The user's features, as numbers or categories. A date becomes the months until it."""
    columns = {name: panel[name] for name in panel if name.startswith(OWN)}
    columns |= {OWN + name: feature_values(name, f, panel) for name, f in added.items()}
    return pd.DataFrame({name: _typed(each, panel) for name, each in columns.items()}, panel.index)


def _typed(values: pd.Series, panel: pd.DataFrame) -> pd.Series:
    values = values.infer_objects()
    if values.dtype.kind == "M":
        return (values.dt.tz_localize(None) - panel["month"]) / pd.Timedelta(days=365.25 / 12)
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    if values.dtype.kind in "biuf":
        return values.astype(float).replace([np.inf, -np.inf], np.nan)
    return values.astype("category")


def _progress(timeline: Timeline, given: Any, whole: Any, name: str, clock: Columns) -> Columns:
    """Earned-schedule measures of the work or money `given`, in percent of the `whole` job.

    Movement is measured before dividing, since a share of the cost falls when the cost rises.
    """
    so_far = timeline.latest(given.to_numpy())
    percent = 100 * so_far / whole
    earlier = np.maximum(timeline.last_within(-RECENT_MONTHS), timeline.first_row)
    pace = ratio(100 * (so_far - so_far[earlier]) / whole, timeline.month - timeline.month[earlier])
    left, time_left = np.clip(100 - percent, 0, 100), clock["months_to_deadline"]

    def months_short(speed: np.ndarray) -> np.ndarray:
        return np.minimum(left / np.maximum(speed, 1e-3), MOST_MONTHS) - np.maximum(time_left, 0)

    moved = ~np.isnan(so_far) & ~(timeline.change(so_far) <= 0)
    return {
        name: percent,
        f"{name}_pace": pace,
        f"{name}_pace_needed": left / np.maximum(time_left, 1),
        f"{name}_behind_clock": 100 * np.clip(clock["time_used"], 0, 1) - percent,
        f"{name}_months_short": months_short(pace),
        f"{name}_months_short_lifetime": months_short(ratio(percent, clock["age"])),
        f"{name}_months_idle": timeline.months_since(moved),
    }


def _records(
    panel: pd.DataFrame, timeline: Timeline, name: str, change: np.ndarray, least: float
) -> Columns:
    """How often a `change` was above `least`: in the project's reports, and in its groups'.

    A group's record is its mean excess over the other reports of the same month, so that a bad year
    for everyone counts against nobody. This month is left out, so that a forecast does not depend
    on which other projects have reported yet.
    """
    revised, compared = change > least, ~np.isnan(change)
    times, seen = timeline.total(revised), timeline.total(compared)
    features = {f"usual_{name}": ratio(times, np.where(seen > 0, seen + OWN_PRIOR, 0))}
    counted = compared & (timeline.previous((panel["state"] == "running").to_numpy()) == 1)
    month = (timeline.month - timeline.month.min()).astype(np.int64)
    usual = ratio(np.bincount(month, revised & counted), np.bincount(month, counted))
    excess = pd.DataFrame({"total": np.where(counted, revised - usual[month], 0), "count": counted})
    for group in _GROUPS:
        codes = panel[group].cat.codes.to_numpy(np.int64)
        cell, keys = pd.factorize((codes << 20) + month, sort=True)  # one group in one month
        sums = excess.groupby(cell).sum().groupby(keys >> 20).cumsum()
        record = (sums["total"] / (sums["count"] + GROUP_PRIOR)).groupby(keys >> 20).shift()
        features[f"{group}_{name}"] = np.where(codes >= 0, np.nan_to_num(record)[cell], np.nan)
    return features
