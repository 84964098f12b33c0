"""How the forecasts did in the backtest, and checks on what could make that misleading."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.base.additions import Feature, lookahead_check, looking_ahead
from tailwatch.common import fmt
from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import Ranking, alert_rates, chance_in_top
from tailwatch.overruns.features.outlook import own, plain
from tailwatch.overruns.history import History, Past, month_numbers, periods, ratio
from tailwatch.overruns.models.recommended import finish_errors, pinball
from tailwatch.overruns.outcomes import AMOUNTS, QUANTILES, label
from tailwatch.overruns.params import Overrun
from tailwatch.tables import OWN

RULES = ("deadline", "baseline_state", "baseline_kinetic")
METRICS = ("roc_auc", "pr_auc", "brier")
LIST_METRICS = ("loss_share", "overran")
# Judgements.
FEWEST_OF_EACH = 5  # outcome, to score risks
FEWEST_REPORTS = 20  # to score amounts
LIST_LENGTHS, LIST_SHARE = (10, 20, 50), 0.1
SUSPECT, HINDSIGHT = 0.6, 0.85  # rank correlations of a user's feature with what happened later
FEWEST_PROJECTS, FEWEST_ALIKE = 15, 5  # for such a correlation, and for a level to count in it
ENOUGH_PROJECTS = 30  # with each outcome
RISK_SLACK = 0.05  # between stated risks and the interval of what happened
MISSED_REPORTS = 3  # after which a project has left the reports
MOST_VANISHED, FEWEST_LEAVERS = 0.1, 0.02  # shares of all projects
SURVIVORS = (
    "Hardly any project ever finishes. If finished ones were removed from the file, the figures "
    "here are too high."
)
_KNOWN_THEN = ["months_to_deadline", "months_late", "cost_growth_so_far", "size"]
# Each draw resamples whole projects.
_paired = partial(Comparison, higher_is_better=("roc_auc", "pr_auc", *LIST_METRICS), draws=300)


class Lists(NamedTuple):
    """Past lists, by the column that ordered them. In `table`, the row `random` is any project.

    Beside the `LIST_METRICS`, it counts a list's `entries` and those of `unknown` outcome, and has
    the mean risk `stated` for the rest, and its mean `overlap` with the largest projects.
    """

    paired: Comparison
    table: pd.DataFrame


def compare(tested: pd.DataFrame, methods: Sequence[str], seed: int) -> Comparison | None:
    """None unless there is enough of each outcome. The deadline rule has no Brier score."""
    outcome = tested["outcome"].to_numpy()
    if min(outcome.sum(), len(outcome) - outcome.sum()) < FEWEST_OF_EACH:
        return None
    rankings = [Ranking(tested[method], outcome) for method in methods]
    squared_errors = np.ascontiguousarray((tested[list(methods)].to_numpy(float).T - outcome) ** 2)
    squared_errors[[method == "deadline" for method in methods]] = np.nan

    def figures(weights: np.ndarray) -> list:
        roc, precision = zip(*(ranking.areas(weights) for ranking in rankings), strict=True)
        return [roc, precision, np.einsum("ij,j->i", squared_errors, weights) / weights.sum()]

    return _paired(figures, tested["project_id"], METRICS, methods, seed=seed)


def score_table(
    tested: pd.DataFrame, folds: dict[int, Comparison], alert_risk: float, horizon: int
) -> pd.DataFrame:
    """One row per fold and method; fold 0 is all of them pooled.

    A model alerts from `alert_risk` up, and the deadline rule when the date is inside the horizon.
    """
    thresholds = dict.fromkeys(RULES, 0.5) | {"deadline": -horizon}
    rows = []
    for fold, scored in folds.items():
        part = tested[tested["fold"] == fold] if fold else tested
        for method in (name for name in scored.methods if name != "base_rate"):
            row = {"fold": fold, "method": method}
            for metric in METRICS:
                got = scored.estimate(metric, method)
                row |= {metric: got.value, f"{metric}_low": got.low, f"{metric}_high": got.high}
            alerts = part[method] >= thresholds.get(method, alert_risk)
            rows.append(row | alert_rates(alerts, part["outcome"]))
    return pd.DataFrame(rows, columns=None if rows else ["fold", "method"])


def compare_lists(replay: pd.DataFrame, orders: list[str], places: int, seed: int) -> Lists | None:
    """The share of each month's loss that a list held, averaged, and the share that overran.

    A list ranks every running project, and is then scored on the entries with a known outcome.
    """
    known = replay["outcome"].notna().to_numpy()
    if not known.any():
        return None
    scores = replay[orders].astype(float).fillna(-np.inf)
    listed = scores.apply(chance_in_top, args=(places, replay["month"]))
    rows, chances = replay[known], listed[known]
    month, loss = pd.factorize(rows["month"])[0], rows["loss"].fillna(0).to_numpy()
    some = np.flatnonzero(chances.any(axis=1))
    chance, outcome = chances.to_numpy()[some].T, rows["outcome"].to_numpy()[some]

    def figures(weights: np.ndarray) -> list:
        lost = np.bincount(month, weights * loss)
        with np.errstate(invalid="ignore"):
            part = np.nan_to_num((weights * loss)[some] / lost[month[some]])
            held = (chance * part).sum(axis=1) / np.count_nonzero(lost)
            entries = chance * weights[some]
            return [held, (entries * outcome).sum(axis=1) / entries.sum(axis=1)]

    paired = _paired(figures, rows["project_id"], LIST_METRICS, orders, seed=seed)
    running = replay.groupby("month").size()
    largest = chance_in_top(replay["size"].fillna(0), places, replay["month"])
    table = pd.DataFrame(paired.figures[..., 0].T, orders, LIST_METRICS).assign(
        entries=listed.sum(),
        unknown=listed[~known].sum(),
        stated=chances.mul(rows["recommended"], axis=0).sum() / chances.sum(),
        overlap=listed.mul(largest, axis=0).sum() / len(running),
    )
    by_lot = (places / running).clip(upper=1).mean(), rows["outcome"].mean()
    table.loc["random", list(LIST_METRICS)] = by_lot
    return Lists(paired, table.rename_axis("order"))


def by_length(replay: pd.DataFrame, methods: list[str], places: int, horizon: int) -> pd.DataFrame:
    """Each method at the same number of alerts per report month, as expected values over ties."""
    month, known = replay["month"], replay["outcome"].notna()
    sizes = {str(length): length for length in sorted({*LIST_LENGTHS, places})}
    sizes[f"{LIST_SHARE:.0%}"] = np.ceil(month.groupby(month).transform("size") * LIST_SHARE - 1e-9)
    leads = np.arange(horizon, 0, -1)
    before = _reports_before_events(replay, leads)
    rows = []
    for top, length in sizes.items() if known.any() else ():
        for method in methods:
            alert = chance_in_top(replay[method].fillna(-np.inf), length, month)
            rates = alert_rates(alert[known], replay["outcome"][known])
            rows.append({"top": top, "method": method} | rates | _lead_time(alert, before, leads))
    columns = ["top", "method", "precision", "recall", "events_warned", "lead_months"]
    return pd.DataFrame(rows, columns=columns)


def _reports_before_events(rows: pd.DataFrame, leads: np.ndarray) -> np.ndarray:
    """A row per event and a column per lead: where that report is among `rows`, or else -1."""
    key = (rows["project_id"].cat.codes.to_numpy(np.int64) << 20) + rows["month"].array.asi8
    events = np.unique((key + rows["months_until_event"])[rows["outcome"] == 1]).astype(np.int64)
    return pd.Index(key).get_indexer((events[:, None] - leads).ravel()).reshape(-1, len(leads))


def _lead_time(alert: pd.Series, before: np.ndarray, leads: np.ndarray) -> dict[str, float]:
    """The share of events with an alert before them, and the mean months from the first one."""
    quiet = np.cumprod(1 - np.append(alert, 0)[before], axis=1)
    first = -np.diff(quiet, axis=1, prepend=1).sum(axis=0)
    warned, lead = ratio([first.sum(), first @ leads], np.array([len(before), first.sum()]))
    return {"events_warned": warned, "lead_months": lead}


def accuracy(tested: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each forecast's loss as a `ratio` to its rule's, and how often its P50 and P80 held.

    The rule for delay and growth is the reference class, and for the finish the stated date.
    """
    losses = {
        name: (pinball(tested, column, name), pinball(tested, column, f"class_{name}"))
        for name, column in AMOUNTS.items()
    }
    found = {}
    for name, (ours, rule) in (losses | {"finish": finish_errors(tested)}).items():
        both = pd.DataFrame({"ours": ours, "rule": rule}).dropna()
        if len(both) >= FEWEST_REPORTS and both["rule"].any():
            sums = both.groupby(tested["project_id"]).sum()
            paired = _paired(sums.to_numpy().T.dot, sums.index, ["loss"], list(sums), seed=seed)
            against = paired.table("rule").iloc[0][["ratio", "ratio_low", "ratio_high", "verdict"]]
            held = {f"{level}_held": coverage(tested, name, level) for level in QUANTILES}
            found[name] = {"reports": len(both), **against, **held}
    return pd.DataFrame.from_dict(found, "index").rename_axis("forecast")


def coverage(tested: pd.DataFrame, name: str, level: str) -> float:
    """The share within a quantile. A finish counts only if it could be watched for that long."""
    if name in AMOUNTS:
        return (tested[f"{name}_{level}"] - tested[AMOUNTS[name]]).dropna().ge(-1e-9).mean()
    wait = tested[f"months_to_finish_{level}"]
    held = (tested["months_to_finish"] <= wait)[wait <= tested["months_watched"]]
    return held.mean() if len(held) >= FEWEST_REPORTS else np.nan


def leakage(history: History, plan: pd.DataFrame, overrun: Overrun, build: Callable) -> Check:
    """Delete the future, rebuild everything that a model is given, and compare."""
    if plan.empty:
        return lookahead_check(None, "")
    month = int(plan["test_from"].iloc[-1])
    earlier = history.outcomes["month"] <= month
    changed = list(map(plain, looking_ahead(build, history.panel, earlier, history.features)))
    panel = history.panel[earlier].reset_index(drop=True)
    labels = label(panel, history.horizon, overrun)
    then = History(panel, history.features[earlier], labels, history.horizon)
    if not all(map(np.array_equal, _labels(Past(then, month)), _labels(Past(history, month)))):
        changed.append("the training outcomes")
    return lookahead_check(changed, f"every report after {fmt.month(periods([month])[0])}")


def _labels(past: Past) -> list[pd.DataFrame]:
    windows = past.windows(rows := np.flatnonzero(past.started))
    amounts = ["outcome", "net_growth", *AMOUNTS.values()]
    known = past.history.outcomes.loc[past.known, amounts]
    parts = windows, past.completions(rows), known, past.amounts(windows).drop(columns="kind")
    return [part.astype(float).fillna(0) for part in parts]


def hindsight(history: History) -> pd.Series:
    """For each own feature, how closely a project's first value predicts what came after.

    A column such as "total delay" or "final cost", filled in later and copied to every report,
    passes any test that deletes later rows. This is the strongest rank correlation with a later
    fact, beyond what the first report's own date and cost explain.
    """
    timeline, strengths = history.timeline, pd.Series(dtype=float)
    followed = history.outcomes["at_risk"].to_numpy() & (timeline.rows < timeline.last_row)
    for name, values in history.features.filter(regex=f"^{OWN}").items():
        given = np.flatnonzero(followed & (values.notna() | (values.dtype == "category")))
        rows = given[np.unique(timeline.group[given], return_index=True)[1]]
        then = history.features[_KNOWN_THEN].iloc[rows]
        strengths[name] = max(
            _partial_correlation(form, fact, then)
            for _, fact in _later_facts(history, rows).items()
            for form in _forms(values.iloc[rows], fact, then)
        )
    return strengths


def left_out(history: History, strengths: pd.Series, added: Mapping[str, Feature]) -> list[str]:
    """Own features that predict too well, or that change when later reports are deleted."""
    found, month = list(strengths.index[strengths >= HINDSIGHT]), history.panel["month"]
    build, built = partial(own, added=added), history.features[strengths.index]
    for cut in month.quantile([0.5, 0.8], interpolation="lower") if added else ():
        found += looking_ahead(build, history.panel, month <= cut, built)
    return list(dict.fromkeys(found))


def _later_facts(history: History, rows: np.ndarray) -> pd.DataFrame:
    timeline, panel, last = history.timeline, history.panel, history.timeline.last_row[rows]
    due, cost = timeline.latest(month_numbers(panel["completion"])), panel["cost"].to_numpy()
    facts = {"done": history.completed[last], "months": timeline.month[last] - timeline.month[rows]}
    for when, later in (("next", rows + 1), ("last", last)):
        facts[f"{when}_delay"] = due[later] - due[rows]
        facts[f"{when}_rise"] = cost[later] - cost[rows]
        facts[f"{when}_growth"] = cost[later] / cost[rows]
    facts |= {"ever_late": facts["last_delay"] > 0, "ever_dearer": facts["last_rise"] > 0}
    window = history.outcomes[["outcome", "delay_months", "cost_growth"]].iloc[rows]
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


def own_features(correlations: pd.Series, dropped: list[str]) -> Check:
    name = "Your own features were known at the time"
    if listed := ", ".join(f"“{plain(feature)}”" for feature in dropped):
        problem = "A column of yours was filled in after the event, so it was left out."
        return Check(name, "warn", f"Left out for holding the future: {listed}.", problem)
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


def stated_risks(lists: Lists | None, order: str) -> Check:
    name = "The list's risks came true"
    if lists is None or np.isnan(lists.table.loc[order, "stated"]):
        return Check(name, "not applicable", "No past entry has a known outcome.")
    stated, found = lists.table.loc[order, "stated"], lists.paired.estimate("overran", order)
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


def _ends(history: History) -> pd.DataFrame:
    """Each project's `state` in its last report that is not empty, and the months `silent`."""
    panel, month = history.panel, history.outcomes["month"]
    reports = panel[["project_id", "state"]].assign(silent=month.max() - month)
    return reports[panel["state"] != "blank"].drop_duplicates("project_id", keep="last")


def vanishing(history: History) -> Check:
    """Projects that leave the reports unfinished can make past outcomes unlike future ones."""
    ends, projects = _ends(history), len(history.timeline.starts)
    gone = projects - ((ends["state"] != "running") | (ends["silent"] == 0)).sum()
    detail = (
        f"Over the whole history, {gone:,} of {projects:,} projects ({gone / projects:.0%}) "
        "have dropped out or gone blank, and were not said to have finished or stopped. The test "
        "cannot speak for their last outcomes."
    )
    return Check.that(
        "Projects do not vanish unfinished",
        gone <= MOST_VANISHED * projects,
        detail if gone else "No running project stops reporting.",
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
        SURVIVORS,
    )
