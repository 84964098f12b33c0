"""The warning signs in a project's reports: facts that a reviewer can ask about."""

from collections.abc import Callable, Mapping
from functools import partial
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.overruns.features.outlook import TOPICS
from tailwatch.tables import OWN

REASONS = 3
NO_SIGN = "no warning sign in its reports"
_STALE = " when last reported"
_MULTIPLE = 4  # growth that reads better as "5 times" than as "400% above"
_FEW_MONTHS = 3
_NEAR = 1.5  # horizons; a date is often moved some months before it is reached
_GROWTH, _GAP_POINTS, _EXTRA_SHARE = 0.05, 15, 0.1  # less than these is not worth a sentence
# In log odds. A fact that goes with less trouble in this portfolio is no warning, and a label or
# a record of others is one only if it clearly goes with more.
_REASSURING, _TELLING = -0.1, 0.15
_HABITS = {"slips": "moves dates", "cost_rises": "raises costs"}

Facts = Mapping[str, Any]
Writer = Callable[[Facts], str | None]


def explain(facts: pd.DataFrame, effects: pd.DataFrame, horizon: int) -> list[str]:
    """For each row, a date or budget that is running out, then what raises its risk most.

    `facts` holds the features and labels; `effects` what each feature adds to the log odds.
    """
    pressing: list[Writer] = [partial(_deadline, horizon), _overspent]
    conduct = {"pace": _pace, "slips": _slips, "revisions": _revisions, "spending": _spending}
    context: dict[str, Writer] = {group: partial(_record, group) for group in ("agency", "region")}
    labels = [name for name in effects if name.startswith(OWN) or name == "status"]
    context |= {name: partial(_label, name) for name in labels}
    writers = [*conduct.values(), *context.values()]
    strength = np.column_stack(
        [effects.filter(TOPICS.get(topic, [topic])).sum(axis=1) for topic in conduct | context]
    )
    counts = strength >= np.repeat([_REASSURING, _TELLING], [len(conduct), len(context)])
    orders = np.argsort(-strength, axis=1, kind="stable")
    sentences = []
    for known, order, counted in zip(facts.to_dict("records"), orders, counts, strict=True):
        written = (
            write(known) for write in (*pressing, *(writers[i] for i in order if counted[i]))
        )
        sentences.append("; ".join(list(filter(None, written))[:REASONS]) or NO_SIGN)
    return sentences


def _months(count: float) -> str:
    return f"{count:,.0f} month{'s' * (round(count) != 1)}"


def _ago(months: float) -> str:
    return "in this report" if months == 0 else f"{_months(months)} ago"


def _deadline(horizon: int, facts: Facts) -> str | None:
    left = facts["months_to_deadline"]
    if not (left <= _NEAR * horizon or facts["built_behind_clock"] >= _GAP_POINTS):
        return None
    when = f"due in {_months(left)}" if left > 0 else f"{_months(-left)} overdue"
    when = "due this month" if left == 0 else when
    for measure, column in (("built", "physical_progress"), ("spent", "expenditure")):
        if not isnan(facts[measure]) and not (measure == "spent" and facts["overspent"] > 0):
            return f"{when}, {facts[measure]:.0f}% {measure}" + _STALE * isnan(facts[column])
    return when


def _overspent(facts: Facts) -> str | None:
    over = facts["overspent"]
    if not over >= 0.01:
        return None
    return (
        f"has spent {over + 1:,.1f} times its cost"
        if over >= 1
        else f"has spent {over:.0%} more than its cost"
    )


def _pace(facts: Facts) -> str | None:
    measure, doing = ("spent", "spending") if isnan(facts["built"]) else ("built", "building")
    idle, pace, needed = (
        facts[f"{measure}_{name}"] for name in ("months_idle", "pace", "pace_needed")
    )
    if not needed > 0:
        return None
    if idle >= _FEW_MONTHS:
        return f"no {doing} reported for {_months(idle)}"
    if facts["months_to_deadline"] > 0 and needed >= 1.25 * pace + 0.1:
        return f"{doing} {pace:z.1f}% a month, needs {needed:.1f}% to finish on time"
    return None


def _spending(facts: Facts) -> str | None:
    if facts["spent_ahead_of_built"] >= _GAP_POINTS and not facts["overspent"] >= 0.01:
        return f"{facts['spent']:.0f}% spent but {facts['built']:.0f}% built"
    return None


def _slips(facts: Facts) -> str | None:
    late, since = facts["months_late"], facts["months_since_slip"]
    if not late >= _FEW_MONTHS:
        return None
    last = "" if isnan(since) else f", last slipped {_ago(since)}"
    return f"{_months(late)} behind its first date{last}"


def _revisions(facts: Facts) -> str | None:
    growth, since = facts["cost_growth_so_far"], facts["months_since_cost_rise"]
    if not growth >= _GROWTH:
        return None
    size = f"{growth + 1:,.0f} times" if growth >= _MULTIPLE else f"{growth:.0%} above"
    return f"cost {size} the original" + ("" if isnan(since) else f", last raised {_ago(since)}")


def _record(group: str, facts: Facts) -> str | None:
    habit = max(_HABITS, key=lambda key: facts[f"{group}_{key}"])
    if not (extra := facts[f"{group}_{habit}"]) >= _EXTRA_SHARE:
        return None
    return f"{facts[group]} {_HABITS[habit]} in {100 * extra:.0f} more reports per 100 than average"


def _label(name: str, facts: Facts) -> str | None:
    value = facts[name]
    written = "blank" if pd.isna(value) else f"{value:,.4g}" if isinstance(value, float) else value
    return f"{name.removeprefix(OWN)}: {written}"
