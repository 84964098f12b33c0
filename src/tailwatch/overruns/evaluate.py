"""How the risks, the lists and the amounts did in the backtest. Intervals resample projects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.evaluation.comparison import Comparison, Estimate, Verdict
from tailwatch.evaluation.ranking import Ranking, alert_rates, chance_in_top, reliability
from tailwatch.overruns.models.recommended import finish_errors, pinball
from tailwatch.overruns.outcomes import AMOUNTS

RULES = ("deadline", "baseline_state", "baseline_kinetic")
METRICS = ("roc_auc", "pr_auc", "brier")
LIST_METRICS = ("loss_share", "overran")
# Judgements.
DRAWS = 300
FEWEST_OF_EACH = 5  # outcome, to score risks
FEWEST_REPORTS = 20  # to score amounts
LIST_LENGTHS, LIST_SHARE = (10, 20, 50), 0.1


@dataclass(frozen=True)
class Scored:
    """Risks compared on the same reports."""

    paired: Comparison
    rows: int
    overruns: int

    def estimate(self, method: str) -> Estimate:
        """ROC-AUC, with its interval."""
        return self.paired.estimate("roc_auc", method)

    def area(self, method: str) -> float:
        return self.estimate(method).value


@dataclass(frozen=True)
class ScoredLists:
    """Past lists by their ordering column. `entries` and `unknown` count each one's places.

    `stated` is the mean risk given to its known entries; `by_lot` is what a random list holds.
    `overlap` is how many of a list's places the largest projects take, on average.
    """

    paired: Comparison
    entries: pd.Series
    unknown: pd.Series
    stated: pd.Series
    by_lot: dict[str, float]
    months: int
    overlap: pd.Series


@dataclass(frozen=True)
class Accuracy:
    """The forecast's loss over its rule's, and how often P50 and P80 were not exceeded."""

    reports: int
    ratio: Estimate
    verdict: Verdict
    p50_held: float
    p80_held: float


def _paired(
    figures: Callable, projects: pd.Series, metrics: Sequence[str], names: Sequence[str], seed: int
) -> Comparison:
    higher = ("roc_auc", "pr_auc", *LIST_METRICS)
    return Comparison.of(
        figures, projects, metrics, names, seed=seed, higher_is_better=higher, draws=DRAWS
    )


def compare(tested: pd.DataFrame, methods: Sequence[str], seed: int) -> Scored | None:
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

    paired = _paired(figures, tested["project_id"], METRICS, methods, seed)
    return Scored(paired, len(outcome), int(outcome.sum()))


def score_table(
    tested: pd.DataFrame, folds: dict[int, Scored], alert_risk: float, horizon: int
) -> pd.DataFrame:
    """One row per fold and method; fold 0 is all of them pooled.

    A model alerts from `alert_risk` up, and the deadline rule when the date is inside the horizon.
    """
    thresholds = dict.fromkeys(RULES, 0.5) | {"deadline": -horizon}
    rows = []
    for fold, scored in folds.items():
        part = tested[tested["fold"] == fold] if fold else tested
        for method in (name for name in scored.paired.methods if name != "base_rate"):
            row = {"fold": fold, "method": method}
            for metric in METRICS:
                found = scored.paired.estimate(metric, method)
                row[metric] = found.value
                row |= {f"{metric}_low": found.low, f"{metric}_high": found.high}
            alerts = part[method] >= thresholds.get(method, alert_risk)
            rows.append(row | alert_rates(alerts, part["outcome"]))
    return pd.DataFrame(rows, columns=None if rows else ["fold", "method"])


def calibration(tested: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    bins = [reliability(tested[model], tested["outcome"]).assign(method=model) for model in models]
    return pd.concat(bins, ignore_index=True)


def compare_lists(
    replayed: pd.DataFrame, orders: Sequence[str], capacity: int, seed: int
) -> ScoredLists | None:
    """The share of each month's loss that a list held, averaged, and the share that overran.

    A list ranks every running project, and is then scored on the entries with a known outcome.
    """
    known = replayed["outcome"].notna().to_numpy()
    if not known.any():
        return None
    scores = replayed[list(orders)].astype(float).fillna(-np.inf)
    listed = scores.apply(chance_in_top, args=(capacity, replayed["month"]))
    rows, chances = replayed[known], listed[known]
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

    paired = _paired(figures, rows["project_id"], LIST_METRICS, orders, seed)
    running = replayed.groupby("month").size()
    by_lot = {
        "loss_share": (capacity / running).clip(upper=1).mean(),
        "overran": rows["outcome"].mean(),
    }
    stated = chances.mul(rows["recommended"], axis=0).sum() / chances.sum()
    largest = chance_in_top(replayed["size"].fillna(0), capacity, replayed["month"])
    overlap, unknown = listed.mul(largest, axis=0).sum() / len(running), listed[~known].sum()
    return ScoredLists(paired, listed.sum(), unknown, stated, by_lot, len(running), overlap)


def by_length(
    replayed: pd.DataFrame, methods: Sequence[str], capacity: int, horizon: int
) -> pd.DataFrame:
    """Each method at the same number of alerts per report month, as expected values over ties."""
    month, known = replayed["month"], replayed["outcome"].notna()
    sizes = {str(places): places for places in sorted({*LIST_LENGTHS, capacity})}
    sizes[f"{LIST_SHARE:.0%}"] = np.ceil(month.groupby(month).transform("size") * LIST_SHARE - 1e-9)
    reports = _reports_before_events(replayed, horizon)
    rows = []
    for top, places in sizes.items() if known.any() else ():
        for method in methods:
            alert = chance_in_top(replayed[method].fillna(-np.inf), places, month)
            rates = alert_rates(alert[known], replayed["outcome"][known])
            rows.append({"top": top, "method": method} | rates | _lead_time(reports, alert))
    columns = ["top", "method", "precision", "recall", "events_warned", "lead_months"]
    return pd.DataFrame(rows, columns=columns)


def _reports_before_events(tested: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """A row per event and a column per lead, longest first: where that report is in `tested`."""
    key = (tested["project_id"].cat.codes.to_numpy(np.int64) << 20) + tested["month"].array.asi8
    wait = tested["months_until_event"].to_numpy()
    events = np.unique((key + wait)[tested["outcome"] == 1]).astype(np.int64)
    leads = np.arange(horizon, 0, -1)
    row = pd.Index(key).get_indexer((events[:, None] - leads).ravel())
    return pd.DataFrame(row.reshape(-1, horizon), columns=leads)


def _lead_time(reports: pd.DataFrame, alert: pd.Series) -> dict[str, float]:
    """The share of events with an alert before them, and the mean months from the first one."""
    chance = np.append(alert, 0)[reports.to_numpy()]  # -1, no report in that month, is no alert
    quiet = np.cumprod(1 - chance, axis=1)
    first = -np.diff(quiet, axis=1, prepend=1).sum(axis=0)
    warned = first.sum()
    return {
        "events_warned": warned / len(reports) if len(reports) else np.nan,
        "lead_months": first @ reports.columns / warned if warned else np.nan,
    }


def accuracy(tested: pd.DataFrame, seed: int) -> dict[str, Accuracy]:
    """Delay and growth against the reference class, and the finish against the stated date."""
    found = {}
    losses = {
        name: (pinball(tested, column, name), pinball(tested, column, f"class_{name}"))
        for name, column in AMOUNTS.items()
    }
    for name, (ours, rule) in (losses | {"finish": finish_errors(tested)}).items():
        both = ours.notna() & rule.notna()
        if both.sum() >= FEWEST_REPORTS and rule[both].any():
            paired = _compare_losses(ours[both], rule[both], tested["project_id"][both], seed)
            sides = ("loss", "ours", "rule")
            held = (coverage(tested, name, label) for label in ("p50", "p80"))
            found[name] = Accuracy(both.sum(), paired.ratio(*sides), paired.verdict(*sides), *held)
    return found


def _compare_losses(ours: pd.Series, rule: pd.Series, project: pd.Series, seed: int) -> Comparison:
    totals = pd.DataFrame({"ours": ours, "rule": rule}).groupby(project).sum()
    sums = totals.to_numpy(float)
    return _paired(lambda weights: [weights @ sums], totals.index, ["loss"], list(totals), seed)


def coverage(tested: pd.DataFrame, name: str, label: str) -> float:
    """The share within a quantile. A finish counts only if it could be watched for that long."""
    if name in AMOUNTS:
        return (tested[f"{name}_{label}"] - tested[AMOUNTS[name]]).dropna().ge(-1e-9).mean()
    wait = tested[f"months_to_finish_{label}"]
    held = (tested["months_to_finish"] <= wait)[wait <= tested["months_watched"]]
    return held.mean() if len(held) >= FEWEST_REPORTS else np.nan
