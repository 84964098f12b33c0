"""What happened in the months after each report, and when that became known."""

import numpy as np
import pandas as pd

from tailwatch.overruns.history import Timeline, month_numbers
from tailwatch.overruns.params import PUBLISHED, Overrun

KINDS = ("none", "cost", "schedule", "both")
AMOUNTS = {"delay": "delay_months", "growth": "cost_growth"}  # what is forecast, and its column
CAPS = {"delay": 120, "growth": 1}  # in a mean; beyond them, one mistyped report would decide
QUANTILES = {"p50": 0.5, "p80": 0.8}
_ROUNDING = 1e-12  # so that a rise of exactly 5% counts, whatever floats make of it


def label(
    panel: pd.DataFrame, horizon: int, overrun: Overrun, first_report: int = PUBLISHED.first_report
) -> pd.DataFrame:
    """One row per report, describing the window (t, t + horizon]. Months are month numbers.

    `outcome` is 1, 0, or NaN when unknown, and `known_from` is the first month in which the data
    would have shown it. `event_month` is the first report past a threshold, even if the rest of
    the window is unseen. `cost_growth` is to the window's highest cost and `net_growth` to its
    last. `at_risk` rows can have an outcome; `eligible` ones can be tested.
    """
    timeline = Timeline.of(panel)
    cost, due = panel["cost"].to_numpy(), month_numbers(panel["completion"])
    cost_limit = cost * (1 + overrun.cost_percent / 100 - _ROUNDING)
    ahead = (timeline.last_within(horizon) - timeline.rows).astype(np.int8)
    top_cost, to_cost = _scan(cost, cost_limit, ahead)
    top_due, to_delay = _scan(due, due + overrun.schedule_months, ahead)
    to_event = np.minimum(to_cost, to_delay)
    happened = to_event <= ahead
    event_month = timeline.month.take(timeline.rows + to_event * happened)

    known_from = _known_from(timeline, ahead, panel["state"] == "completed", horizon)
    dated, priced = (given | ~given.any() for given in (~np.isnan(due), cost > 0))
    known_from[~dated] = np.nan
    known = ~np.isnan(known_from)
    kind = (to_cost <= ahead) + 2 * (to_delay <= ahead).astype(np.int8)
    at_risk = (panel["state"] == "running").to_numpy() & priced & dated
    columns = {
        "month": timeline.month,
        "outcome": np.where(known, happened, np.nan),
        "kind": pd.Categorical.from_codes(np.where(known, kind, -1), KINDS),
        "cost_growth": np.where(known, top_cost / cost - 1, np.nan),
        "net_growth": np.where(known, cost.take(timeline.rows + ahead) / cost - 1, np.nan),
        "delay_months": np.where(known, top_due - due, np.nan),
        "event_month": np.where(happened, event_month, np.nan),
        "known_from": known_from,
        "at_risk": at_risk,
        "eligible": at_risk & (timeline.report_number >= first_report),
    }
    return pd.DataFrame(columns, index=panel.index, copy=False)


def _scan(values: np.ndarray, limit: np.ndarray, ahead: np.ndarray) -> tuple[np.ndarray, ...]:
    """The window's highest value, and how many reports on it first reaches the limit."""
    highest, steps = np.full_like(values, np.nan), np.ones(len(values), np.int8)
    for step in range(1, ahead.max(initial=0) + 1):
        np.fmax(highest[:-step], values[step:], out=highest[:-step], where=ahead[:-step] >= step)
        steps += ~(highest >= limit)
    return highest, steps


def _known_from(timeline: Timeline, ahead: np.ndarray, done: pd.Series, horizon: int) -> np.ndarray:
    """The project's first report from the window's end on, or the portfolio's if it completed."""
    month, end, last_inside = timeline.month, timeline.month + horizon, timeline.rows + ahead
    following = month.take(np.minimum(last_inside + (month[last_inside] < end), timeline.last_row))
    reports_again = np.where(following >= end, following, np.nan)
    completions = np.cumsum(done.to_numpy(), dtype=np.int32)
    finished = np.flatnonzero(completions.take(last_inside) > completions)
    calendar = np.append(np.sort(pd.unique(month)), np.nan)
    reports_again[finished] = calendar[np.searchsorted(calendar, end[finished])]
    return np.where(ahead > 0, reports_again, np.nan)


def loss(size: pd.Series, growth: pd.Series, delay: pd.Series, yearly_percent: float) -> pd.Series:
    """What a cost growth (a share, at most doubling) and a delay (months) take from a project.

    >>> loss(pd.Series([200.0]), pd.Series([0.1]), pd.Series([6.0]), 5).tolist()
    [25.0]
    """
    by_delay = size * delay.fillna(0).clip(0) * yearly_percent / 1200
    return (size * growth.fillna(0).clip(0, 1) + by_delay).where(growth.notna() | delay.notna())
