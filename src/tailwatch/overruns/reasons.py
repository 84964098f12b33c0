"""Why a project is worth a look: what moved in this report, what has moved so far, what looms.

Every figure is taken from the project's own reports.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from math import isnan
from typing import Any

import pandas as pd

from tailwatch.common import fmt
from tailwatch.overruns.history import History, Timeline, month_numbers
from tailwatch.tables import OWN

# What is worth giving as a reason. All are judgements.
MOST_REASONS = 4
LEAST_STEP = 0.005  # a smaller change of cost rounds to 0%, and does not lead
MONTH_AS_GROWTH = 0.01  # a month's slip is as much news as this rise in cost
NEAR_DEADLINE = 1.5  # horizons; a date is often moved some months before it is reached
LEAST_IDLE, LEAST_POINTS = 3, 15  # months; between shares built, spent and of time used
LEAST_OVERSPEND = 0.01  # of the cost
PACE_FACTOR, PACE_MARGIN = 1.25, 0.1  # by which the pace needed exceeds the recent one
LEAST_EFFECT = 0.15  # on the log odds, of a status or a column of the user's

ROUNDING = 1e-9  # a relative change this small comes from converting units, and is no revision
_NO_SIZE = "size unknown, so ranked as if of median size"
Facts = Mapping[str, Any]
_months = partial(fmt.plural, noun="month")


def write(history: History, effects: pd.DataFrame) -> list[str]:
    """For each report in `effects`, which holds what each feature adds to its log odds."""
    whole, rows = history.panel, effects.index
    reports = whole[whole["project_id"].isin(whole["project_id"][rows])]
    facts = history.features.loc[rows].join(_steps(reports))
    sentences, effects = [], effects.filter(regex=f"^({OWN}|status$)")
    for row, effect in zip(facts.to_dict("records"), effects.to_numpy(), strict=True):
        moves = sorted([_cost(row), _date(row)], key=lambda move: move[:2], reverse=True)
        signs = [text for *_, text in moves] + [_deadline(row, history.horizon)]
        own = list(filter(None, [*signs, _spending(row), _pace(row)])) or [_steady(row)]
        given = [*own, *_context(row, dict(zip(effects.columns, effect, strict=True)))]
        no_size = [_NO_SIZE] if isnan(row["size"]) else []
        sentences.append("; ".join([*given[:MOST_REASONS], *no_size]))
    return sentences


def _steps(panel: pd.DataFrame) -> pd.DataFrame:
    """How each report differs from the project's earlier ones."""
    timeline, stated = Timeline.of(panel), month_numbers(panel["completion"])
    before = timeline.previous(panel["cost"].to_numpy())
    step = panel["cost"].to_numpy() / before - 1
    return panel[["completion", "cost"]].assign(
        built_given=panel["physical_progress"],
        spent_given=panel["expenditure"],
        shift=timeline.change(timeline.latest(stated)),
        cost_before=before,
        step=step,
        since_rise=timeline.months_since(step > ROUNDING),
    )


def _ago(months: float) -> str:
    return f"{_months(months)} ago" if months else "in this report"


def _cost(facts: Facts) -> tuple[float, float, str]:
    """How far the cost moved in this report and so far, and the words for it."""
    step, growth, since = facts["step"], facts["cost_growth_so_far"], facts["since_rise"]
    size = f"{growth + 1:,.1f} times" if growth >= 2 else f"{fmt.percent(growth)} above"
    so_far = f"{size} the original" if growth > ROUNDING else ""
    if abs(step) >= LEAST_STEP:
        news = f"cost {'up' if step > 0 else 'down'} {fmt.percent(abs(step))} in this report"
        before, now = fmt.compact(facts["cost_before"]), fmt.compact(facts["cost"])
        news += f", from {before} to {now}" if before != now else ""
        adds = so_far and abs(growth - step) >= LEAST_STEP
        return abs(step), 0, f"{news}, now {so_far}" if adds else news
    last = "" if isnan(since) else f", last raised {_ago(since)}"
    return (0, growth, f"cost {so_far}{last}") if so_far else (0, 0, "")


def _date(facts: Facts) -> tuple[float, float, str]:
    """How far the date moved in this report and so far, and the words for it."""
    shift, late, since = facts["shift"], facts["months_late"], facts["months_since_slip"]
    so_far = f"{_months(late)} behind its original date" if late > 0 else ""
    if abs(shift) > 0:
        news = "slipped" if shift > 0 else "brought forward"
        news += f" {_months(abs(shift))} in this report"
        text = f"{news}, now {so_far}" if so_far and late != shift else news
        return abs(shift) * MONTH_AS_GROWTH, 0, text
    last = "" if isnan(since) else f", last slipped {_ago(since)}"
    return (0, late * MONTH_AS_GROWTH, so_far + last) if so_far else (0, 0, "")


def _steady(facts: Facts) -> str:
    """For a project with no warning of its own."""
    if not isnan(since := facts["months_since_slip"]):
        return f"last slipped {_ago(since)}, but not behind its original date"
    if not isnan(since := facts["since_rise"]):
        return f"cost last raised {_ago(since)}, but not above the original"
    kinds = {"slip": facts["shift"], "cost rise": facts["step"]}
    if compared := [kind for kind, change in kinds.items() if not isnan(change)]:
        return f"no {' or '.join(compared)} in its {facts['observation_number']} reports"
    return "no earlier date or cost to compare with"


def _deadline(facts: Facts, horizon: int) -> str:
    left = facts["months_to_deadline"]
    if not (left <= NEAR_DEADLINE * horizon or facts["built_behind_clock"] >= LEAST_POINTS):
        return ""
    when = f"due in {_months(left)}" if left > 0 else f"{_months(-left)} overdue"
    when = "due this month" if left == 0 else when
    when += " by the last date it gave" if pd.isna(facts["completion"]) else ""
    for measure in ("built", "spent"):
        if not isnan(facts[measure]) and not (measure == "spent" and facts["spent"] > 100):
            stale = " when last reported" if isnan(facts[f"{measure}_given"]) else ""
            return f"{when}, {fmt.percent(facts[measure] / 100)} {measure}{stale}"
    return when


def _spending(facts: Facts) -> str:
    over = facts["spent"] / 100 - 1
    if over >= 1:
        return f"has spent {over + 1:,.1f} times its cost"
    if over >= LEAST_OVERSPEND:
        return f"has spent {over:.0%} more than its cost"
    ahead = facts["spent"] - facts["built"] >= LEAST_POINTS
    return f"{facts['spent']:.0f}% spent but {facts['built']:.0f}% built" if ahead else ""


def _pace(facts: Facts) -> str:
    measure, doing = ("spent", "spending") if isnan(facts["built"]) else ("built", "building")
    pace, left, months = facts[f"{measure}_pace"], 100 - facts[measure], facts["months_to_deadline"]
    if not left > 0:
        return ""
    if (idle := facts[f"{measure}_months_idle"]) >= LEAST_IDLE:
        return f"no {doing} reported for {_months(idle)}"
    if months > 0 and pace >= 0 and left / months >= PACE_FACTOR * pace + PACE_MARGIN:
        return f"{doing} {pace:.1f}% a month, needs {left / months:.1f}% to finish on time"
    return ""


def _context(facts: Facts, effects: dict[str, float]) -> Iterator[str]:
    """The status and the user's own columns, where they raise the risk, strongest first."""
    for name in sorted(effects, key=effects.__getitem__, reverse=True):
        if effects[name] >= LEAST_EFFECT:
            shown = f"{value:,.4g}" if isinstance(value := facts[name], float) else value
            yield f"{name.removeprefix(OWN)}: {'blank' if pd.isna(value) else shown}"
