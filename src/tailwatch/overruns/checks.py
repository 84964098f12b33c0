"""Checks on the method and the panel that could make the backtest misleading."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.ranking import Ranking
from tailwatch.overruns import outcomes
from tailwatch.overruns.evaluate import Comparison
from tailwatch.overruns.features import outlook, reference
from tailwatch.overruns.history import History
from tailwatch.overruns.labels import FEATURES
from tailwatch.overruns.params import Overrun

ENOUGH_PROJECTS = 30
FOLD_SPREAD = 0.15
SUSPICIOUS_AUC = 0.95
VANISHED_SHARE = 0.1
LEAVER_SHARE = 0.02
MISSED_REPORTS = 3
_NO_BACKTEST = "The panel is too short for a backtest."


def leakage(
    history: History, plan: pd.DataFrame, overrun: Overrun, cost_tiers: Sequence[float]
) -> Check:
    """Delete the future, rebuild everything that a model is given, and compare."""
    name = "No knowledge of the future"
    if plan.empty:
        return Check(name, "not applicable", _NO_BACKTEST)
    month = int(plan["test_from"].iloc[-1])
    kept = np.flatnonzero(history.outcomes["month"] <= month)
    past = history.panel.iloc[kept].reset_index(drop=True)
    features = reference.build(past, cost_tiers).join(outlook.build(past))
    moved = [
        column
        for column, values in history.features.items()
        if column not in features or not features[column].array.equals(values.array[kept])
    ]
    then = History(past, features, outcomes.label(past, history.horizon, overrun), history.horizon)
    lessons = then.lessons(month)
    if not lessons.set_axis(kept[lessons.index]).equals(history.lessons(month)):
        moved.append("the training outcomes")
    deleted = (
        f"With every report after {pd.Period(ordinal=month, freq='M').strftime('%b %Y')} deleted"
    )
    if moved:
        return Check(name, "warn", f"{deleted}, these come out differently: {', '.join(moved)}.")
    same = f"all {features.shape[1]} features and every training outcome up to then are identical"
    return Check(name, "pass", f"{deleted}, {same}.")


def on_backtest(
    history: History, tested: pd.DataFrame, folds: dict[int, Comparison]
) -> list[Check]:
    verdicts = {
        "Enough overruns": lambda: _enough(tested),
        "Stable across folds": lambda: _stable(folds),
        "No single feature gives the answer away": lambda: _no_giveaway(history, tested),
    }
    return [
        Check(name, "not applicable", _NO_BACKTEST) if tested.empty else _check(name, *verdict())
        for name, verdict in verdicts.items()
    ]


def on_panel(history: History) -> list[Check]:
    """Who leaves the reports, and how: either can make past outcomes unlike future ones."""
    panel, month = history.panel, history.outcomes["month"]
    last = ~panel["project_id"].duplicated(keep="last")
    state, silent = panel.loc[last, "state"], month.max() - month[last]
    names = ("Projects do not vanish unfinished", "Not a panel of survivors only")
    if month.max() - month.min() <= history.horizon:
        detail = "The panel is no longer than the horizon."
        return [Check(name, "not applicable", detail) for name in names]
    usual_gap = month.diff()[panel["project_id"].duplicated()].median()
    gone = silent >= np.fmin(MISSED_REPORTS * usual_gap, history.horizon)
    vanished, left = gone & (state == "running"), gone | (state != "running")
    return [
        _check(names[0], *_vanishing(vanished, panel["status"].notna().any())),
        _check(names[1], *_survivors(left)),
    ]


def _check(name: str, passed: bool | None, detail: str) -> Check:
    return (
        Check(name, "not applicable", detail)
        if passed is None
        else Check.that(name, passed, detail)
    )


def _enough(tested: pd.DataFrame) -> tuple[bool, str]:
    others, overran = (tested.loc[tested["outcome"] == y, "project_id"].nunique() for y in (0, 1))
    return min(others, overran) >= ENOUGH_PROJECTS, (
        f"The test has {overran:,} projects with an overrun and {others:,} with a window free of "
        f"one. With under {ENOUGH_PROJECTS} of either, scores are mostly chance."
    )


def _stable(folds: dict[int, Comparison]) -> tuple[bool | None, str]:
    areas = [f.scores.loc["recommended", "roc_auc"].value for f in folds.values() if f.measured]
    if len(areas) < 2:
        return None, "Fewer than two folds hold enough of both outcomes."
    return min(areas) > 0.5 and np.ptp(areas) <= FOLD_SPREAD, (
        f"The recommended model's ROC-AUC runs from {min(areas):.2f} to {max(areas):.2f}. A spread "
        f"above {FOLD_SPREAD}, or a fold no better than chance, means that next year may differ."
    )


def _no_giveaway(history: History, tested: pd.DataFrame) -> tuple[bool | None, str]:
    if tested["outcome"].nunique() < 2:
        return None, "Every tested report had the same outcome."
    features = history.features.loc[tested.index].select_dtypes("number")
    areas = features.apply(lambda values: Ranking(values, tested["outcome"]).areas()[0])
    strength = np.maximum(areas, 1 - areas)
    strongest = FEATURES.get(strength.idxmax(), strength.idxmax())
    return strength.max() < SUSPICIOUS_AUC, (
        f"The strongest alone is “{strongest}”, with ROC-AUC {strength.max():.2f}. From "
        f"{SUSPICIOUS_AUC} up, suspect a column that was filled in after the event."
    )


def _vanishing(vanished: pd.Series, has_status: bool) -> tuple[bool, str]:
    if not vanished.any():
        return True, "No running project stops reporting."
    how = "while still running" if has_status else "with no status to say whether they finished"
    return vanished.mean() <= VANISHED_SHARE, (
        f"{vanished.sum():,} of {len(vanished):,} projects ({vanished.mean():.0%}) stop reporting "
        f"{how}. Their last outcomes are unknown, so the test cannot speak for them."
    )


def _survivors(left: pd.Series) -> tuple[bool, str]:
    count = f"{left.sum():,} of {len(left):,} projects ever finish, stop or leave the reports."
    if left.mean() >= LEAVER_SHARE:
        return True, count
    return False, (
        f"{count} If finished projects were removed from the file, the history holds mostly late "
        "ones, and the risks here are too high."
    )
