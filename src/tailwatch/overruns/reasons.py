"""Why a project is where it is on the list, in plain words with the values behind them."""

from collections.abc import Callable, Mapping
from functools import partial
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

REASONS = 3
LOWERS = " (lowers the risk)"
_STALE = " when last reported"
_MULTIPLE = 4  # growth that reads better as "5 times" than as "400% above"
_IDLE_MONTHS = 3
_TELLING = 0.015  # a smaller difference between rates is not worth a sentence
_HABITS = {"slips": "delays", "cost_rises": "cost rises"}

Facts = Mapping[str, Any]
# Below, one writer per topic. Each gives None if no fact fits the direction of the effect.


def explain(facts: pd.DataFrame, effects: pd.DataFrame) -> list[str]:
    """For each row, the topics that raise its risk most; failing those, that lower it most.

    `facts` holds the features and labels; `effects` has one column per topic.
    """
    values = effects.to_numpy()
    # Raising topics first, then lowering ones; the strongest first within each.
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
        return f"{when}, {facts['built']:.0f}% built" + _STALE * isnan(facts["physical_progress"])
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
            goal = f", needs {needed:.1f}% to finish on time"
            in_time = needed > 0 and facts["months_to_deadline"] > 0
            return f"{doing} {pace:z.1f}% a month" + goal * in_time
    return None


def _spending(facts: Facts, _raises: bool) -> str | None:
    if isnan(facts["spent"]):
        return None
    return f"{facts['spent']:.0f}% of its budget spent" + _STALE * isnan(facts["expenditure"])


def _slips(facts: Facts, raises: bool) -> str | None:
    late, parts = facts["months_late"], []
    if late > 0:
        parts.append(f"{_months(late)} behind its first date")
    elif late < 0:
        parts.append(f"date brought forward by {_months(-late)}")
    if not isnan(facts["months_since_slip"]):
        parts.append(f"last slipped {_ago(facts['months_since_slip'])}")
    return ", ".join(parts) or (None if raises else "no slip reported so far")


def _revisions(facts: Facts, raises: bool) -> str | None:
    growth, parts = facts["cost_growth_so_far"], []
    if growth >= _MULTIPLE:
        parts.append(f"{growth + 1:,.0f} times the original")
    elif abs(growth) >= _TELLING:
        parts.append(f"{abs(growth):.0%} {'above' if growth > 0 else 'below'} the original")
    if not isnan(facts["months_since_cost_rise"]):
        parts.append(f"last raised {_ago(facts['months_since_cost_rise'])}")
    if parts:
        return "cost " + ", ".join(parts)
    return None if raises else "cost close to the original"


def _scale(facts: Facts, _raises: bool) -> str | None:
    size = facts["cost"] / facts["typical_cost"]
    if isnan(size):
        return None
    return (
        f"budget {size:,.1f} times the median" if size >= 1 else f"budget {size:.0%} of the median"
    )


def _sector(facts: Facts, raises: bool) -> str | None:
    own, overall = facts["sector_rate"], facts["overall_rate"]
    if not (own - overall if raises else overall - own) >= _TELLING:
        return _record("sector", facts, raises)
    return f"its sector ({facts['sector']}) overran {own:.0%} of the time (all: {overall:.0%})"


def _record(group: str, facts: Facts, raises: bool) -> str | None:
    sign = 1 if raises else -1
    excess = {habit: sign * facts[f"{group}_{key}"] for key, habit in _HABITS.items()}
    telling = {habit: round(100 * share) for habit, share in excess.items() if share >= _TELLING}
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
    "agency": partial(_record, "agency"),
    "region": partial(_record, "region"),
    "sector": _sector,
}
