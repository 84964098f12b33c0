"""The recommended method's features: can the project make its date, and what is its record?

All are free of the currency and of how often reports come, so one model design suits any panel.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tailwatch.base.additions import Feature, feature_values
from tailwatch.overruns.features import reference
from tailwatch.overruns.history import Columns, Timeline, month_numbers, ratio
from tailwatch.tables import OWN

# Judgements, the same for every panel.
RECENT_MONTHS = 6  # over which a pace is measured
HALF_LIFE = 12  # months after which a revision counts half in a rate per month
RECORD_HALF_LIFE = 24  # and a report in a share of reports
OWN_PRIOR = 2  # a project's record starts as this many reports with no revision
GROUP_PRIOR = 10  # and a group's as this many average reports
COST_STEP = 0.01  # smaller changes are rounding, not revisions
# Caps, so that one mistyped report does not decide a mean.
LONGEST_SLIP = 36  # months in one report
FASTEST_PACE = 10  # percent a month
MOST_MONTHS = 120  # needed to finish

_MEASURES = {
    "slips": "delays",
    "cost_rises": "cost rises",
    "overdue": "missed dates",
    "pace": "pace",
    "finishes": "completions",
}
_RECORDS = {
    "agency": ["slips", "cost_rises", "overdue", "pace", "finishes"],
    "region": ["slips", "cost_rises", "overdue"],
    "sector": ["slips", "cost_rises"],
}


def _record_labels(group: str) -> dict[str, str]:
    return {f"{group}_{name}": f"{group} record of {_MEASURES[name]}" for name in _RECORDS[group]}


# The whitelist, with each feature's name on the page.
LABELS = {
    "months_to_deadline": "months to the deadline",
    "time_used": "share of planned time used",
    "age": "months since the start",
    "duration": "planned length",
    "built": "share built",
    "built_pace_needed": "share to be built per month to finish",
    "built_behind_clock": "time used less share built",
    "built_months_short": "months short at the recent pace (built)",
    "built_months_short_lifetime": "months short at the average pace (built)",
    "built_pace": "share built per month, lately",
    "built_months_idle": "months with nothing built",
    "spent_pace": "share spent per month, lately",
    "spent_months_idle": "months with nothing spent",
    "spent": "share spent",
    "spent_pace_needed": "share to be spent per month to finish",
    "spent_behind_clock": "time used less share spent",
    "spent_ahead_of_built": "share spent less share built",
    "spent_months_short": "months short at the recent pace (spent)",
    "spent_months_short_lifetime": "months short at the average pace (spent)",
    "months_late": "months behind the first date",
    "months_since_slip": "months since the last slip",
    "slip_speed": "months slipped per month",
    "usual_slips": "share of reports with a slip",
    "cost_growth_so_far": "cost growth so far",
    "last_cost_step": "latest change of cost",
    "cost_unrest": "cost change per month",
    "months_since_cost_rise": "months since the last cost rise",
    "usual_cost_rises": "share of reports with a cost rise",
    "size": "size",
    "status": "status",
    **_record_labels("agency"),
    **_record_labels("region"),
    "sector": "sector",
    **_record_labels("sector"),
}


def plain(feature: str) -> str:
    """The name on the page of any feature: of either method, or the user's own."""
    return (LABELS | reference.LABELS).get(feature, feature.removeprefix(OWN))


def key(features: pd.DataFrame) -> pd.DataFrame:
    """Each feature's `meaning`, and the `method` that learns from it."""
    rows = [
        (name, plain(name), "reference" if name in reference.LABELS else "recommended")
        for name in features.columns.drop("overspent")
    ]
    return pd.DataFrame(rows, columns=["feature", "meaning", "method"])


def build(panel: pd.DataFrame) -> pd.DataFrame:
    """One row per report; a feature is NaN wherever something that it needs is missing."""
    timeline = Timeline.of(panel)
    stated = month_numbers(panel["completion"])
    due = timeline.latest(stated)  # leaving the date blank must not take a project off the list
    shift = np.where(np.isnan(stated), np.nan, timeline.change(due))
    cost_step = timeline.change(np.log(panel["cost"].to_numpy()))
    features = _clock(panel, timeline, due)
    features |= _slips(timeline, shift) | _costs(panel, timeline, cost_step)
    built = timeline.latest(panel["physical_progress"].to_numpy())
    spent = 100 * timeline.latest(panel["expenditure"].to_numpy()) / panel["cost"].to_numpy()
    features |= _progress(timeline, built, "built", features)
    features |= _progress(timeline, spent, "spent", features)
    features["spent_ahead_of_built"] = spent - built
    features = {name: values.astype(np.float32) for name, values in features.items()}
    features |= _records(panel, timeline, shift, cost_step, built)
    features |= {name: panel[name].array for name in ("sector", "status")}
    features["overspent"] = spent / 100 - 1  # not learnt from: the floor of a cost forecast
    ordered = {name: features[name] for name in (*LABELS, "overspent")}
    return pd.DataFrame(ordered, panel.index, copy=False)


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


def _clock(panel: pd.DataFrame, timeline: Timeline, due: np.ndarray) -> Columns:
    start, promised = month_numbers(panel["start"]), month_numbers(panel["original_completion"])
    age = timeline.month - start
    return {
        "months_to_deadline": due - timeline.month,
        "age": age,
        "duration": due - start,
        "time_used": ratio(age, due - start),
        "months_late": due - promised,
    }


def _slips(timeline: Timeline, shift: np.ndarray) -> Columns:
    slipped = shift > 0
    return {
        "months_since_slip": timeline.month - timeline.latest(timeline.month, slipped),
        "slip_speed": _per_month(timeline, np.clip(shift, 0, LONGEST_SLIP)),
        "usual_slips": _share_of_reports(timeline, shift, slipped),
    }


def _costs(panel: pd.DataFrame, timeline: Timeline, step: np.ndarray) -> Columns:
    rose = step > COST_STEP
    return {
        "size": panel["size"].to_numpy(),
        "usual_cost_rises": _share_of_reports(timeline, step, rose),
        "cost_growth_so_far": (panel["cost"] / panel["original_cost"]).to_numpy() - 1,
        "last_cost_step": step,
        "cost_unrest": _per_month(timeline, np.minimum(np.abs(step), 1)),
        "months_since_cost_rise": timeline.month - timeline.latest(timeline.month, rose),
    }


def _per_month(timeline: Timeline, change: np.ndarray) -> np.ndarray:
    months = timeline.decayed_total(timeline.gap, HALF_LIFE)
    return ratio(timeline.decayed_total(change, HALF_LIFE), months)


def _share_of_reports(timeline: Timeline, change: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Of a project's recent reports, shrunk towards zero."""
    seen = timeline.decayed_total(~np.isnan(change), RECORD_HALF_LIFE)
    reports = np.where(seen > 0, seen + OWN_PRIOR, 0)
    return ratio(timeline.decayed_total(marked, RECORD_HALF_LIFE), reports)


def _progress(timeline: Timeline, percent: np.ndarray, name: str, clock: Columns) -> Columns:
    """Earned-schedule measures of one kind of progress."""
    earlier = np.maximum(timeline.last_within(-RECENT_MONTHS), timeline.first_row)
    pace = ratio(percent - percent[earlier], timeline.month - timeline.month[earlier])
    lifetime_pace = ratio(percent, clock["age"])
    left, time_left = np.clip(100 - percent, 0, 100), clock["months_to_deadline"]

    def months_short(speed: np.ndarray) -> np.ndarray:
        return np.minimum(left / np.maximum(speed, 1e-3), MOST_MONTHS) - np.maximum(time_left, 0)

    moved = ~np.isnan(percent) & ~(timeline.change(percent) <= 0)
    return {
        name: percent,
        f"{name}_pace": pace,
        f"{name}_pace_needed": left / np.maximum(time_left, 1),
        f"{name}_behind_clock": 100 * np.clip(clock["time_used"], 0, 1) - percent,
        f"{name}_months_short": months_short(pace),
        f"{name}_months_short_lifetime": months_short(lifetime_pace),
        f"{name}_months_idle": timeline.month - timeline.latest(timeline.month, moved),
    }


def _records(
    panel: pd.DataFrame, timeline: Timeline, shift: np.ndarray, step: np.ndarray, built: np.ndarray
) -> Columns:
    """The record of each agency, region and sector: its mean excess over the portfolio so far.

    Every report is compared with the others of its month, so a long gap between reports or a bad
    year for everyone does not count against anyone. This month is left out so that a forecast does
    not depend on which other projects have reported yet.
    """
    running = (panel["state"] == "running").to_numpy()
    was_running = timeline.previous(running) == 1
    due = month_numbers(panel["completion"])
    pace = np.clip(timeline.change(built) / timeline.gap, 0, FASTEST_PACE)
    measured = {
        "slips": np.where(was_running & ~np.isnan(shift), shift > 0, np.nan),
        "cost_rises": np.where(was_running & ~np.isnan(step), step > COST_STEP, np.nan),
        "overdue": np.where(running & ~np.isnan(due), due < timeline.month, np.nan),
        "pace": np.where(was_running, pace, np.nan),
        "finishes": np.where(was_running, panel["state"] == "completed", np.nan),
    }
    excess = pd.DataFrame(measured, copy=False)
    excess -= excess.groupby(timeline.month).transform("mean")
    features: Columns = {}
    for group, measures in _RECORDS.items():
        means = _decayed_means(panel[group], timeline.month, excess[measures])
        features |= dict(zip(_record_labels(group), means, strict=True))
    return features


def _decayed_means(group: pd.Series, month: np.ndarray, excess: pd.DataFrame) -> list[np.ndarray]:
    """Per column, the mean over the row's group so far. A cell is one group in one month."""
    codes = group.cat.codes.to_numpy().astype(np.int64)
    offset = (month - month.min()).astype(np.int64)
    keys, cell = np.unique(((codes + 1) << 20) + offset, return_inverse=True)
    cells = Timeline(keys >> 20, (keys % 2**20).astype(float))
    means = []
    for _, values in excess.items():
        total, count = (
            cells.decayed_total(np.bincount(cell, weights), RECORD_HALF_LIFE)
            for weights in (values.fillna(0), values.notna())
        )
        mean = np.nan_to_num(cells.previous(total / (count + GROUP_PRIOR))).astype(np.float32)
        means.append(np.where(codes >= 0, mean[cell], np.nan))
    return means
