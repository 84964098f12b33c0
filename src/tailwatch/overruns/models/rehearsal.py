"""The model's trial on the panel's own earlier years, which decides how far it is trusted.

It is part of every fit, so it sees only what was known at the time of that fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from tailwatch.evaluation.ranking import Ranking
from tailwatch.overruns.history import Past
from tailwatch.overruns.models import rules
from tailwatch.overruns.models.forecaster import COLUMNS, Forecaster, Trust
from tailwatch.overruns.models.severity import AMOUNTS

ROUNDS = 3
REPORTS, TREES = 2500, 30  # in each round
CLEAR = 2  # standard errors at which a gain counts as shown
USEFUL_AUC = 0.6
EVEN_AT = 150  # projects at which, untested, the model counts as much as the rule
MOST_LEANING = 0.85  # a rehearsal has seen less than the real model, so it is not the last word
# In standard errors. The delay is built on the risk, which has leant on its rule already.
HEAD_START = {"risk": 0, "delay": 1.5, "growth": 0}
FEWEST_PROJECTS = 10
USUAL_SWING = 0.3  # how far a whole portfolio's year departs from its forecast, until seen

Fit = Callable[[Past], Forecaster]


@dataclass(frozen=True)
class Rehearsal:
    """`shown` are the figures that beat their rule. `swings` are for `portfolio`."""

    trust: Trust
    shown: frozenset[str]
    swings: dict[str, float]

    @classmethod
    def of(cls, past: Past, fit: Fit, seed: int) -> Self:
        trials = _trials(past, fit, seed)
        known = trials[trials["outcome"].notna()]
        rule = trials["deadline"].fillna(0)
        gains = {"risk": _order_gain(trials, trials["struck"], trials["risk"], rule)}
        for name, column in AMOUNTS.items():
            gains[name] = _order_gain(known, known[column].clip(0), known[f"{name}_mean"])
        # The fewer the projects, the clearer the gain has to be.
        projects = np.count_nonzero(np.bincount(past.history.timeline.group[past.started]))
        presumed = 0.9 * np.log(projects / EVEN_AT)
        shares = {
            name: float(1 - MOST_LEANING * ndtr(-gain - presumed - HEAD_START[name]))
            for name, gain in gains.items()
        }
        swings = {name: _swing(known, name) for name in AMOUNTS}
        return cls(Trust(shares, _shift(known)), _shown(trials, known), swings)


def _trials(past: Past, fit: Fit, seed: int) -> pd.DataFrame:
    """Earlier reports, each with a forecast made before it and with what is known of it now."""
    history, month = past.history, past.history.timeline.month
    ripe = past.started & (month <= past.month - history.horizon / 2)
    months, parts = np.unique(month[ripe]), []
    # A short panel is cut into shorter rounds, so that the first has something to learn from.
    length = min(history.horizon, np.ptp(months) / (ROUNDS + 1)) if len(months) else 0
    for _ in range(ROUNDS):
        block = months[months > months[-1] - max(length, 1)] if len(months) else months
        months = months[: -len(block)]
        if not len(months):
            break
        then = past.earlier(int(block[0]))
        rows = past.sample(ripe & (month >= block[0]) & (month <= block[-1]), REPORTS, seed)
        parts.append(_trial(past, then, rows, fit).assign(round=block[0]))
    trials = pd.concat(parts or [_trial(past, past.earlier(-(10**6)), np.array([], int), fit)])
    return trials.reindex(columns=trials.columns.union(["round", *COLUMNS])).dropna(subset="risk")


def _trial(past: Past, then: Past, rows: np.ndarray, fit: Fit) -> pd.DataFrame:
    history, windows = past.history, past.windows(rows)
    features, outcomes = history.features.iloc[windows.index], history.outcomes.iloc[windows.index]
    seen = outcomes[["outcome", "kind", *AMOUNTS.values()]][outcomes["known_from"] <= past.month]
    parts = [
        fit(then).predict(features, Trust()),
        windows[["struck"]].assign(project_id=history.timeline.group[windows.index]),
        rules.finish_trial(past, windows.index.to_numpy()),
        rules.scores(features)[["deadline"]].assign(**rules.reference_class(then)),
        seen,
    ]
    return pd.concat(parts, axis=1)


def _clearness(gain: pd.Series, project: pd.Series) -> float:
    """The mean gain in standard errors, counting each project once; 0 if it cannot be told."""
    totals = gain.dropna().groupby(project).sum()
    if len(totals) < FEWEST_PROJECTS or not totals.std() > 1e-12:
        return 0.0
    return float(totals.mean() / totals.sem())


def _order_gain(
    trials: pd.DataFrame, actual: pd.Series, forecast: pd.Series, rule: pd.Series | None = None
) -> float:
    """How clearly the forecast orders each round's reports better than the rule, or than chance."""

    def places(values: pd.Series) -> pd.Series:
        rounds = values.astype(float).groupby(trials["round"])
        return (rounds.rank() - 0.5) / rounds.transform("count") - 0.5

    ours = places(forecast) - (0 if rule is None else places(rule))
    return _clearness(places(actual) * ours, trials["project_id"])


def _shift(known: pd.DataFrame) -> float:
    """The move in log odds that brings past risks near their outcomes, if they clearly differ.

    Whole years differ by chance, so each round is only one piece of evidence of a lasting bias.
    """
    risk, rounds = known["risk"], known["round"]
    reports = known.groupby(["round", "project_id"])["risk"].transform("size")
    information = (risk * (1 - risk) / reports).groupby(rounds).sum()
    misses = ((known["outcome"] - risk) / reports).groupby(rounds).sum() / information
    weights = 1 / (1 / information + USUAL_SWING**2)
    miss, error = (weights * misses.clip(-2, 2)).sum(), np.sqrt(weights.sum())
    return float(np.sign(miss) * (abs(miss) - error) / error**2) if abs(miss) > CLEAR * error else 0


def _swing(known: pd.DataFrame, name: str) -> float:
    actual = known[AMOUNTS[name]].clip(0, 1 if name == "growth" else None)
    totals = known.assign(actual=actual).groupby("round")[["actual", f"{name}_mean"]].sum()
    totals = totals[totals[f"{name}_mean"] > 0]
    misses = (totals["actual"] / totals[f"{name}_mean"] - 1).clip(-1, 1)
    return float(np.sqrt(((misses**2).sum() + 2 * USUAL_SWING**2) / (len(misses) + 2)))


def _shown(trials: pd.DataFrame, known: pd.DataFrame) -> frozenset[str]:
    happened = {
        "risk": known["outcome"] == 1,
        "cost_risk": known["kind"].isin(["cost", "both"]),
        "schedule_risk": known["kind"].isin(["schedule", "both"]),
    }
    gains = {}
    for name, actual in happened.items():
        rows = known[known[name].notna()]
        if Ranking(rows[name], actual[rows.index]).areas()[0] >= USEFUL_AUC:
            gains[name] = _order_gain(rows, actual[rows.index], rows[name])
    for name in AMOUNTS:
        gain = rules.pinball(known, name, f"class_{name}") - rules.pinball(known, name, name)
        gains[name] = _clearness(gain, known["project_id"])
    ours, stated = rules.finish_misses(trials)
    gains["finish"] = _clearness(stated - ours, trials["project_id"])
    return frozenset(name for name, gain in gains.items() if gain >= CLEAR)
