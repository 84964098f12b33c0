"""What happened in the months after each report, and when that became known."""

import numpy as np
import pandas as pd

from tailwatch.overruns.params import Overrun
from tailwatch.overruns.timeline import Timeline, month_numbers

KINDS = ("none", "cost", "schedule", "both")
COLUMNS = ("outcome", "kind", "cost_growth", "delay_months", "event_month", "known_from")
FIRST_TESTED_REPORT = 3
_ROUNDING = 1e-12  # so that a rise of exactly 5% counts, whatever floats make of it


def label(panel: pd.DataFrame, horizon: int, overrun: Overrun) -> pd.DataFrame:
    """One row per report, describing the window (t, t + horizon]. Months are month numbers.

    `outcome` is 1, 0, or NaN when unknown, and `known_from` is the first month in which the data
    would have shown it. `event_month` is the first report past a threshold, even if the rest of
    the window is unseen. `at_risk` rows can have an outcome; `eligible` ones can be tested.
    """
    timeline = Timeline.of(panel)
    cost, due = panel["cost"].to_numpy(), month_numbers(panel["completion"])
    cost_limit = cost * (1 + overrun.cost_percent / 100 - _ROUNDING)
    ahead = _reports_inside(timeline, horizon)
    top_cost, to_cost = _scan(cost, cost_limit, ahead)
    top_due, to_delay = _scan(due.astype(np.float32), due + overrun.schedule_months, ahead)
    to_event = np.minimum(to_cost, to_delay)
    happened = to_event <= ahead

    known_from = _known_from(timeline, ahead, (panel["state"] == "completed").to_numpy(), horizon)
    known_from[np.isnan(due)] = np.nan
    known = ~np.isnan(known_from)
    kind = (to_cost <= ahead) + 2 * (to_delay <= ahead).astype(np.int8)
    at_risk = (panel["state"] == "running").to_numpy() & (cost > 0) & ~np.isnan(due)
    columns = {
        "month": timeline.month,
        "outcome": np.where(known, happened, np.nan),
        "kind": pd.Categorical.from_codes(np.where(known, kind, -1), KINDS),
        "cost_growth": np.where(known, top_cost / cost - 1, np.nan),
        "delay_months": np.where(known, top_due - due, np.nan),
        "event_month": np.where(
            happened, timeline.month[timeline.rows + to_event * happened], np.nan
        ),
        "known_from": known_from,
        "at_risk": at_risk,
        "eligible": at_risk & (timeline.report_number >= FIRST_TESTED_REPORT),
    }
    return pd.DataFrame(columns, index=panel.index, copy=False)


def _reports_inside(timeline: Timeline, horizon: int) -> np.ndarray:
    key, ahead = timeline.key, np.zeros(len(timeline.rows), np.int8)
    for step in range(1, horizon + 1):
        ahead[:-step] += key[step:] - key[:-step] <= horizon
    return ahead


def _scan(
    values: np.ndarray, limit: np.ndarray, ahead: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The window's highest value, and how many reports on it first reaches the limit."""
    highest = np.full_like(values, np.nan)
    limit = limit.astype(values.dtype, copy=False)
    steps = np.ones(len(values), np.int8)
    for step in range(1, int(ahead.max(initial=0)) + 1):
        np.fmax(highest[:-step], values[step:], out=highest[:-step], where=ahead[:-step] >= step)
        steps += ~(highest >= limit)
    return highest, steps


def _known_from(
    timeline: Timeline, ahead: np.ndarray, completed: np.ndarray, horizon: int
) -> np.ndarray:
    month, end = timeline.month, timeline.month + horizon
    last_inside = timeline.rows + ahead
    reports_again = np.where(month[last_inside] == end, end, timeline.following(month)[last_inside])
    completions = np.cumsum(completed)
    finished = np.flatnonzero(completions[last_inside] > completions)
    calendar = np.append(np.sort(pd.unique(month)), np.nan)
    reports_again[finished] = calendar[np.searchsorted(calendar, end[finished])]
    return np.where(ahead > 0, reports_again, np.nan)
