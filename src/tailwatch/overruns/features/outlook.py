"""The recommended method's features: can the project make its date, and what is its record?

All are free of the currency and of how often reports come, so one model design suits any panel.
"""

import numpy as np
import pandas as pd

from tailwatch.overruns.features import peers
from tailwatch.overruns.history.timeline import Columns, Timeline, month_numbers, ratio

RECENT_MONTHS = 6
HALF_LIFE = 12  # months after which a project's own revision counts half
COST_STEP = 0.01  # smaller changes are rounding, not revisions
_LONGEST = 120  # months; forecasts beyond it all mean "not at this pace"

# The whitelist, by the topic under which a feature is given as a reason.
TOPICS = {
    "deadline": (
        *("months_to_deadline", "time_used", "age", "duration"),
        *("built", "built_pace_needed", "built_behind_clock"),
        *("built_months_short", "built_months_short_lifetime"),
    ),
    "pace": ("built_pace", "built_months_idle", "spent_pace", "spent_months_idle"),
    "spending": (
        *("spent", "spent_pace_needed", "spent_behind_clock", "spent_ahead_of_built"),
        *("spent_months_short", "spent_months_short_lifetime"),
    ),
    "slips": ("months_late", "months_since_slip", "slip_speed", "usual_slips"),
    "revisions": (
        *("cost_growth_so_far", "last_cost_step", "cost_unrest", "months_since_cost_rise"),
        "usual_cost_rises",
    ),
    "scale": ("size",),
    "status": ("status",),
    "agency": peers.names("agency"),
    "region": peers.names("region"),
    "sector": ("sector", *peers.names("sector")),
}
NAMES = tuple(name for names in TOPICS.values() for name in names)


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
    cost_rose = np.where(np.isnan(cost_step), np.nan, cost_step > COST_STEP)
    features |= peers.records(panel, timeline, shift, cost_rose, built)
    features |= {name: panel[name].array for name in ("sector", "status")}
    features["overspent"] = spent / 100 - 1  # not learnt from: the floor of a cost forecast
    ordered = {name: features[name] for name in (*NAMES, "overspent")}
    return pd.DataFrame(ordered, panel.index, copy=False)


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
    months_seen = timeline.fading_total(timeline.gap, HALF_LIFE)
    return {
        "months_since_slip": timeline.month - timeline.latest(timeline.month, slipped),
        "slip_speed": ratio(timeline.fading_total(np.clip(shift, 0, 36), HALF_LIFE), months_seen),
        "usual_slips": _share_of_reports(timeline, shift, slipped),
    }


def _costs(panel: pd.DataFrame, timeline: Timeline, step: np.ndarray) -> Columns:
    cost = panel["cost"].to_numpy()
    moved = timeline.fading_total(np.minimum(np.abs(step), 1), HALF_LIFE)
    return {
        "size": panel["size"].to_numpy(),
        "usual_cost_rises": _share_of_reports(timeline, step, step > COST_STEP),
        "cost_growth_so_far": cost / panel["original_cost"].to_numpy() - 1,
        "last_cost_step": step,
        "cost_unrest": ratio(moved, timeline.fading_total(timeline.gap, HALF_LIFE)),
        "months_since_cost_rise": timeline.month
        - timeline.latest(timeline.month, step > COST_STEP),
    }


def _share_of_reports(timeline: Timeline, change: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Of a project's recent reports; two quiet ones are presumed, so that one slip is no habit."""
    seen = timeline.fading_total(~np.isnan(change), peers.HALF_LIFE)
    return ratio(timeline.fading_total(marked, peers.HALF_LIFE), np.where(seen > 0, seen + 2, 0))


def _progress(timeline: Timeline, percent: np.ndarray, name: str, clock: Columns) -> Columns:
    """Earned-schedule measures of one kind of progress."""
    earlier = timeline.months_ago(RECENT_MONTHS)
    pace = ratio(percent - percent[earlier], timeline.month - timeline.month[earlier])
    lifetime_pace = ratio(percent, clock["age"])
    left, time_left = np.clip(100 - percent, 0, 100), clock["months_to_deadline"]

    def months_short(speed: np.ndarray) -> np.ndarray:
        return np.minimum(left / np.maximum(speed, 1e-3), _LONGEST) - np.maximum(time_left, 0)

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
