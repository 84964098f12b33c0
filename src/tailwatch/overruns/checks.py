"""Checks on the method and the panel that could make the backtest misleading."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.ranking import Ranking
from tailwatch.overruns import features, outcomes
from tailwatch.overruns.evaluate.lists import Record
from tailwatch.overruns.evaluate.scores import Scored
from tailwatch.overruns.features import own
from tailwatch.overruns.features.labels import plain
from tailwatch.overruns.history import History, Past
from tailwatch.overruns.params import Overrun

ENOUGH_PROJECTS = 30
FOLD_SPREAD = 0.15
RISK_SLACK = 0.05
SUSPICIOUS_AUC = 0.95
VANISHED_SHARE = 0.1
LEAVER_SHARE = 0.02
MISSED_REPORTS = 3
_NO_BACKTEST = "There is no backtest."


def leakage(
    history: History,
    plan: pd.DataFrame,
    overrun: Overrun,
    build: Callable[[pd.DataFrame], pd.DataFrame],
    left_out: Collection[str] = (),
) -> Check:
    """Delete the future, rebuild everything that a model is given, and compare."""
    name = "No knowledge of the future"
    if left_out:
        listed = ", ".join(f"“{plain(feature)}”" for feature in left_out)
        return Check(name, "warn", f"Left out of every model for holding the future: {listed}.")
    if plan.empty:
        return Check(name, "not applicable", _NO_BACKTEST)
    month = int(plan["test_from"].iloc[-1])
    kept = np.flatnonzero(history.outcomes["month"] <= month)
    panel = history.panel.iloc[kept].reset_index(drop=True)
    labels = outcomes.label(panel, history.horizon, overrun)
    then = History(panel, build(panel), labels, history.horizon)
    moved = list(map(plain, features.moved(history.features.iloc[kept], then.features)))
    if not all(map(np.array_equal, _taught(Past(then, month)), _taught(Past(history, month)))):
        moved.append("the training outcomes")
    deleted = (
        f"With every report after {pd.Period(ordinal=month, freq='M').strftime('%b %Y')} deleted"
    )
    if moved:
        return Check(name, "warn", f"{deleted}, these come out differently: {', '.join(moved)}.")
    same = f"all {history.features.shape[1]} features and every training outcome up to then"
    return Check(name, "pass", f"{deleted}, {same} are identical.")


def _taught(past: Past) -> list[pd.DataFrame]:
    rows = np.flatnonzero(past.started)
    known = past.history.outcomes.loc[past.known, ["outcome", "delay_months", "cost_growth"]]
    windows = past.windows(rows)
    amounts = past.amounts(windows).drop(columns="kind")
    return [
        part.astype(float).fillna(0) for part in (windows, past.completions(rows), known, amounts)
    ]


def own_features(hindsight: pd.Series) -> Check:
    name = "Your own features were known at the time"
    if hindsight.empty:
        return Check(name, "not applicable", "There are none.")
    return Check.that(
        name,
        hindsight.max() < own.SUSPECT,
        f"The closest to what happened later is “{plain(hindsight.idxmax())}”, with a rank "
        f"correlation of {hindsight.max():.2f}. From {own.SUSPECT} up, make sure that it was not "
        f"filled in afterwards; from {own.HINDSIGHT} up it is left out.",
    )


def stated_risks(record: Record | None, order: str) -> Check:
    name = "The list's risks came true"
    if record is None or np.isnan(record.stated[order]):
        return Check(name, "not applicable", "No past entry has a known outcome.")
    stated, found = record.stated[order], record.paired.estimate("overran", order)
    return Check.that(
        name,
        found.low - RISK_SLACK <= stated <= found.high + RISK_SLACK,
        f"Past entries with a known outcome were given a risk of {stated:.0%} on average, and "
        f"{found.value:.0%} overran.",
    )


def on_backtest(history: History, tested: pd.DataFrame, folds: dict[int, Scored]) -> list[Check]:
    verdicts = {
        "Enough overruns": lambda: _enough(tested),
        "Stable across folds": lambda: _stable(folds),
        "No single feature gives the answer away": lambda: _no_giveaway(history, tested),
    }
    return [
        Check.that(name, *((None, _NO_BACKTEST) if tested.empty else verdict()))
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
    vanished, left = gone & (state == "running"), gone | state.isin(["completed", "other"])
    return [
        Check.that(names[0], *_vanishing(vanished, panel["status"].notna().any())),
        Check.that(names[1], *_survivors(left)),
    ]


def _enough(tested: pd.DataFrame) -> tuple[bool, str]:
    others, overran = (tested.loc[tested["outcome"] == y, "project_id"].nunique() for y in (0, 1))
    return min(others, overran) >= ENOUGH_PROJECTS, (
        f"The test has {overran:,} projects with an overrun and {others:,} with a window free of "
        f"one. With under {ENOUGH_PROJECTS} of either, scores are mostly chance."
    )


def _stable(folds: dict[int, Scored]) -> tuple[bool | None, str]:
    areas = [scored.area("recommended") for scored in folds.values()]
    if len(areas) < 2:
        return None, "Fewer than two folds hold enough of both outcomes."
    return min(areas) > 0.5 and np.ptp(areas) <= FOLD_SPREAD, (
        f"The recommended model's ROC-AUC runs from {min(areas):.2f} to {max(areas):.2f}. A spread "
        f"above {FOLD_SPREAD}, or a fold no better than chance, means that next year may differ."
    )


def _no_giveaway(history: History, tested: pd.DataFrame) -> tuple[bool | None, str]:
    if tested["outcome"].nunique() < 2:
        return None, "Every tested report had the same outcome."
    numbers = history.features.loc[tested.index].select_dtypes("number")
    areas = numbers.apply(lambda values: Ranking(values, tested["outcome"]).areas()[0])
    strength = np.maximum(areas, 1 - areas)
    strongest = plain(strength.idxmax())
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
