"""Why a project is where it is on the list, in plain words with the values behind them."""

from collections.abc import Callable, Mapping
from functools import partial
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

REASONS = 3
LOWERS = " (lowers the risk)"
_IDLE_MONTHS = 3
_HABITS = {"slips": "delays", "cost_rises": "cost rises", "overdue": "missed dates"}

Facts = Mapping[str, Any]


def explain(facts: pd.DataFrame, effects: pd.DataFrame) -> list[str]:
    """For each row, the topics that raise its risk most; failing those, that lower it most.

    `facts` holds the features and labels; `effects` has one column per topic.
    """
    values = effects.to_numpy()
    order = np.argsort(np.where(values > 0, -1 - values, values), axis=1, kind="stable")
    writers = [_WRITERS[topic] for topic in effects]
    names, sentences = list(facts), []
    for row, effect, topics in zip(facts.itertuples(index=False), values, order, strict=True):
        known, found = dict(zip(names, row, strict=True)), []
        for topic in topics:
            if text := writers[topic](known, effect[topic] >= 0):
                found.append(text + LOWERS * bool(effect[topic] < 0))
            if len(found) == REASONS:
                break
        sentences.append("; ".join(found))
    return sentences


def _months(count: float) -> str:
    return f"{count:,.0f} month{'s' * (round(count) != 1)}"


def _ago(months: float) -> str:
    return "in this report" if months == 0 else f"{_months(months)} ago"


def _deadline(facts: Facts, _raises: bool) -> str | None:
    left = facts["months_to_deadline"]
    if isnan(left):
        return None
    when = f"due in {_months(left)}" if left > 0 else f"{_months(-left)} overdue"
    when = "due this month" if left == 0 else when
    if not isnan(facts["built"]):
        return f"{when}, {facts['built']:.0f}% built"
    return (
        f"{when}, {facts['time_used']:.0%} of its time used" if 0 < facts["time_used"] < 1 else when
    )


def _pace(facts: Facts, _raises: bool) -> str | None:
    for measure, doing in (("built", "building"), ("spent", "spending")):
        idle, pace = facts[f"{measure}_months_idle"], facts[f"{measure}_pace"]
        if idle >= _IDLE_MONTHS:
            return f"no {doing} reported for {_months(idle)}"
        if not isnan(pace):
            needed = facts[f"{measure}_pace_needed"]
            return f"{doing} {pace:.1f}% a month" + f", needs {needed:.1f}%" * (needed > 0)
    return None


def _spending(facts: Facts, _raises: bool) -> str | None:
    return None if isnan(facts["spent"]) else f"{facts['spent']:.0f}% of its budget spent"


def _slips(facts: Facts, _raises: bool) -> str | None:
    late, parts = facts["months_late"], []
    if abs(late) > 0:
        parts.append(f"{_months(abs(late))} {'behind' if late > 0 else 'ahead of'} its first date")
    if not isnan(facts["last_slip"]):
        parts.append(f"slipped by {_months(facts['last_slip'])} {_ago(facts['months_since_slip'])}")
    return ", ".join(parts) or (None if isnan(late) else "no slip reported so far")


def _revisions(facts: Facts, _raises: bool) -> str | None:
    growth, since = facts["cost_growth_so_far"], facts["months_since_cost_rise"]
    if isnan(growth):
        return None
    level = f"cost {abs(growth):,.0%} {'above' if growth > 0 else 'below'} the original"
    level = "cost as first stated" if abs(growth) < 0.005 else level
    return level if isnan(since) else f"{level}, last raised {_ago(since)}"


def _scale(facts: Facts, _raises: bool) -> str | None:
    age, duration = facts["age"], facts["duration"]
    begun = f"started {_months(age)} ago" if age > 0 else "only now starting"
    return f"{begun}, on a {duration:,.0f}-month plan" if duration > 0 else begun


def _record(group: str, facts: Facts, raises: bool) -> str | None:
    sign = 1 if raises else -1
    excess = {habit: sign * facts.get(f"{group}_{key}", np.nan) for key, habit in _HABITS.items()}
    telling = {habit: round(100 * share) for habit, share in excess.items() if share >= 0.015}
    if not telling:
        return None
    habit = max(telling, key=telling.__getitem__)
    return (
        f"its {group} ({facts[group]}) has {telling[habit]} {'more' if raises else 'fewer'} "
        f"{habit} per 100 reports than average"
    )


_WRITERS: dict[str, Callable[[Facts, bool], str | None]] = {
    "deadline": _deadline,
    "pace": _pace,
    "spending": _spending,
    "slips": _slips,
    "revisions": _revisions,
    "scale": _scale,
    **{group: partial(_record, group) for group in ("agency", "region", "sector")},
}
