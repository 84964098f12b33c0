"""Checks on the method and the panel that could make the backtest misleading."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import pandas as pd

from tailwatch.base.additions import lookahead_check, looking_ahead
from tailwatch.common import fmt
from tailwatch.evaluation.checks import Check
from tailwatch.overruns import outcomes
from tailwatch.overruns.evaluate import Scored, ScoredLists
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.history import History, Past, month_numbers, ratio
from tailwatch.overruns.params import Overrun
from tailwatch.tables import OWN

# Judgements.
SUSPECT, HINDSIGHT = 0.6, 0.85  # rank correlations of a user's feature with what happened later
FEWEST_PROJECTS, FEWEST_ALIKE = 15, 5  # for such a correlation, and for a level to count in it
ENOUGH_PROJECTS = 30  # with each outcome
FOLD_SPREAD = 0.15  # of ROC-AUC
RISK_SLACK = 0.05  # between stated risks and the interval of what happened
MISSED_REPORTS = 3  # after which a project has left the reports
MOST_VANISHED, FEWEST_LEAVERS = 0.1, 0.02  # shares of all projects
_KNOWN_THEN = ["months_to_deadline", "months_late", "cost_growth_so_far", "size"]


def leakage(
    history: History,
    plan: pd.DataFrame,
    overrun: Overrun,
    build: Callable[[pd.DataFrame], pd.DataFrame],
    left_out: Collection[str] = (),
) -> Check:
    """Delete the future, rebuild everything that a model is given, and compare."""
    if left_out:
        listed = ", ".join(f"“{plain(feature)}”" for feature in left_out)
        detail = f"Left out of every model for holding the future: {listed}."
        problem = "A column of yours was filled in after the event, so it was left out."
        return Check("No knowledge of the future", "warn", detail, problem)
    if plan.empty:
        return lookahead_check(None, "")
    month = int(plan["test_from"].iloc[-1])
    earlier = history.outcomes["month"] <= month
    changed = list(map(plain, looking_ahead(build, history.panel, earlier, history.features)))
    panel = history.panel[earlier].reset_index(drop=True)
    labels = outcomes.label(panel, history.horizon, overrun)
    then = History(panel, history.features[earlier], labels, history.horizon)
    if not all(map(np.array_equal, _labels(Past(then, month)), _labels(Past(history, month)))):
        changed.append("the training outcomes")
    last = fmt.month(pd.Period(ordinal=month, freq="M"))
    return lookahead_check(changed, f"every report after {last}")


def _labels(past: Past) -> list[pd.DataFrame]:
    rows = np.flatnonzero(past.started)
    known = past.history.outcomes.loc[
        past.known, ["outcome", "delay_months", "cost_growth", "net_growth"]
    ]
    windows = past.windows(rows)
    parts = windows, past.completions(rows), known, past.amounts(windows).drop(columns="kind")
    return [part.astype(float).fillna(0) for part in parts]


def hindsight(history: History) -> pd.Series:
    """For each own feature, how closely a project's first value predicts what came after.

    A column such as "total delay" or "final cost", filled in later and copied to every report,
    passes any test that deletes later rows. This is the strongest rank correlation with a later
    fact, beyond what the first report's own date and cost explain.
    """
    names = [name for name in history.features if name.startswith(OWN)]
    timeline, strengths = history.timeline, {}
    later = _later_facts(history) if names else pd.DataFrame()
    has_next = ~np.isnan(timeline.following(timeline.month))
    followed = history.outcomes["at_risk"].to_numpy() & has_next
    for name in names:
        values = history.features[name]
        given = np.flatnonzero(followed & (values.notna() | (values.dtype == "category")))
        rows = given[np.unique(timeline.group[given], return_index=True)[1]]
        then = history.features.iloc[rows][_KNOWN_THEN]
        strengths[name] = max(
            _partial_correlation(form, fact, then)
            for _, fact in later.iloc[rows].items()
            for form in _forms(values.iloc[rows], fact, then)
        )
    return pd.Series(strengths, dtype=float)


def _later_facts(history: History) -> pd.DataFrame:
    timeline, panel = history.timeline, history.panel
    last = np.repeat(timeline.starts + timeline.lengths - 1, timeline.lengths)
    due, cost = timeline.latest(month_numbers(panel["completion"])), panel["cost"].to_numpy()
    months_on = timeline.month[last] - timeline.month
    facts = {"completed": history.completed[last], "months_on": months_on}
    for when, rows in (("next", np.minimum(timeline.rows + 1, last)), ("last", last)):
        facts[f"{when}_delay"] = due[rows] - due
        facts[f"{when}_rise"], facts[f"{when}_growth"] = cost[rows] - cost, cost[rows] / cost
    facts["ever_late"], facts["ever_dearer"] = due[last] > due, cost[last] > cost
    window = history.outcomes[["outcome", "delay_months", "cost_growth"]]
    return window.assign(**facts).astype(float)


def _forms(values: pd.Series, fact: pd.Series, then: pd.DataFrame) -> Iterator[pd.Series]:
    """A final date or cost shows its hindsight only beside the date or cost of the time."""
    if values.dtype == "category":
        codes = values.cat.codes
        common = codes.groupby(codes).transform("size") >= FEWEST_ALIKE
        yield fact.rank().groupby(codes.where(common, -2)).transform("mean")
    else:
        yield values
        yield (values - then["months_to_deadline"]).round()
        yield ratio(values, then["size"].to_numpy(float)).round(3)


def _partial_correlation(one: pd.Series, other: pd.Series, known: pd.DataFrame) -> float:
    both = one.notna() & other.notna()
    pair = np.column_stack([one[both].rank(), other[both].rank()])
    # With few projects off the commonest value, a perfect match can be chance.
    commonest = max(np.unique(side, return_counts=True)[1].max(initial=0) for side in pair.T)
    if len(pair) < FEWEST_PROJECTS or len(pair) - commonest < FEWEST_ALIKE:
        return 0.0
    basis = known[both].rank(pct=True).fillna(0.5).assign(level=1).to_numpy()
    rest = pair - basis @ np.linalg.lstsq(basis, pair)[0]
    return 0.0 if rest.std(axis=0).min() < 1e-6 else float(abs(np.corrcoef(rest.T)[0, 1]))


def own_features(correlations: pd.Series) -> Check:
    name = "Your own features were known at the time"
    if correlations.empty:
        return Check(name, "not applicable", "There are none.")
    return Check.that(
        name,
        correlations.max() < SUSPECT,
        f"The closest to what happened later is “{plain(correlations.idxmax())}”, with a rank "
        f"correlation of {correlations.max():.2f}. From {SUSPECT} up, make sure that it was not "
        f"filled in afterwards; from {HINDSIGHT} up it is left out.",
        "A column of yours may have been filled in after the event.",
    )


def stated_risks(lists: ScoredLists | None, order: str) -> Check:
    name = "The list's risks came true"
    if lists is None or np.isnan(lists.stated[order]):
        return Check(name, "not applicable", "No past entry has a known outcome.")
    stated, found = lists.stated[order], lists.paired.estimate("overran", order)
    return Check.that(
        name,
        found.low - RISK_SLACK <= stated <= found.high + RISK_SLACK,
        f"Past entries with a known outcome were given a risk of {stated:.0%} on average, and "
        f"{found.value:.0%} overran.",
        f"Past lists gave risks that were too {'high' if stated > found.value else 'low'}.",
    )


def enough(tested: pd.DataFrame) -> Check:
    others, overran = (tested.loc[tested["outcome"] == y, "project_id"].nunique() for y in (0, 1))
    return Check.that(
        "Enough overruns",
        min(others, overran) >= ENOUGH_PROJECTS if len(tested) else None,
        f"The test has {overran:,} projects with an overrun and {others:,} with a report followed "
        f"by none. With under {ENOUGH_PROJECTS} of either, scores are mostly chance.",
        "Too few past projects could be tested to say how good the list is.",
    )


def stable(folds: dict[int, Scored]) -> Check:
    name, areas = (
        "Steady from one test period to the next",
        [scored.area("recommended") for scored in folds.values()],
    )
    if len(areas) < 2:
        return Check(name, "not applicable", "Fewer than two periods hold enough of both outcomes.")
    return Check.that(
        name,
        min(areas) > 0.5 and np.ptp(areas) <= FOLD_SPREAD,
        "Of two projects, one that overran and one that did not, the first had the higher risk "
        f"{min(areas):.0%} of the time in the worst test period and {max(areas):.0%} in the best. "
        "Guessing gives 50%.",
        "The risks were a poor guide in some past periods, and may be again.",
    )


def _ends(history: History) -> pd.DataFrame:
    """Each project's `state` in its last report that is not empty, and the months `silent`."""
    panel, month = history.panel, history.outcomes["month"]
    reports = panel[["project_id", "state"]].assign(silent=month.max() - month)
    return reports[panel["state"] != "blank"].groupby("project_id").last()


def vanishing(history: History) -> Check:
    """Projects that leave the reports unfinished can make past outcomes unlike future ones."""
    ends = _ends(history)
    # A project whose every report is empty has no end.
    gone = (ends["state"] == "running") & (ends["silent"] > 0)
    gone = gone.reindex(history.panel["project_id"].unique(), fill_value=True)
    detail = (
        f"Over the whole history, {gone.sum():,} of {len(gone):,} projects ({gone.mean():.0%}) "
        "have dropped out or gone blank, and were not said to have finished or stopped. The test "
        "cannot speak for their last outcomes."
    )
    return Check.that(
        "Projects do not vanish unfinished",
        gone.sum() <= MOST_VANISHED * len(gone),
        detail if gone.any() else "No running project stops reporting.",
        "Many projects stop reporting without finishing, so the list and its test leave them out.",
    )


def survivors(history: History) -> Check:
    """A file from which finished projects were removed holds mostly late ones."""
    name, month = "Not a panel of survivors only", history.outcomes["month"]
    if month.max() - month.min() <= history.horizon:
        return Check(name, "not applicable", "The panel is no longer than the horizon.")
    ends, usual_gap = _ends(history), pd.Series(history.timeline.gap).median()
    gone = ends["silent"] >= np.fmin(MISSED_REPORTS * usual_gap, history.horizon)
    left = gone | (ends["state"] != "running")
    return Check.that(
        name,
        left.mean() >= FEWEST_LEAVERS,
        f"Projects that ever finish, stop or leave the reports: {left.sum():,}.",
        "Hardly any project ever finishes. If finished ones were removed from the file, the risks "
        "and delays here are too high.",
    )
