"""How well each method tells which reports lead to an overrun. Intervals resample projects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.evaluation.calibration import reliability
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import Ranking, alert_rates
from tailwatch.overruns.features import outlook
from tailwatch.overruns.history import History

RULES = ("deadline", "baseline_state", "baseline_kinetic")
METRICS = ("roc_auc", "pr_auc", "brier")
DRAWS = 300
FEWEST_OF_EACH = 5
MOST_SECTORS = 10
SMALLEST_SEGMENT = 30


@dataclass(frozen=True)
class Scored:
    """Methods compared on the same reports."""

    paired: Comparison
    rows: int
    overruns: int

    def area(self, method: str) -> float:
        return self.paired.estimate("roc_auc", method).value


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

    paired = Comparison.of(
        figures,
        tested["project_id"],
        METRICS,
        methods,
        seed=seed,
        higher_is_better=METRICS[:2],
        draws=DRAWS,
    )
    return Scored(paired, len(outcome), int(outcome.sum()))


def table(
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
                row |= {
                    metric: found.value,
                    f"{metric}_low": found.low,
                    f"{metric}_high": found.high,
                }
            alerts = part[method] >= thresholds.get(method, alert_risk)
            rows.append(row | alert_rates(alerts, part["outcome"]))
    return pd.DataFrame(rows, columns=None if rows else ["fold", "method"])


def calibration(tested: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    bins = [reliability(tested[model], tested["outcome"]).assign(method=model) for model in models]
    return pd.concat(bins, ignore_index=True)


def by_segment(
    tested: pd.DataFrame, column: str, methods: Sequence[str], seed: int
) -> pd.DataFrame:
    """ROC-AUC in the largest groups of a column, with an interval for the first method."""
    sizes = tested.groupby(column).size().sort_values(ascending=False, kind="stable")
    rows = []
    for segment in sizes[sizes >= SMALLEST_SEGMENT].head(MOST_SECTORS).index.sort_values():
        part = tested[tested[column] == segment]
        if scored := compare(part, methods[:1], seed):
            areas = {name: Ranking(part[name], part["outcome"]).areas()[0] for name in methods}
            ours = {methods[0]: scored.paired.estimate("roc_auc", methods[0])}
            share = part["outcome"].mean()
            rows.append({"segment": segment, "rows": len(part), "overruns": share} | areas | ours)
    return pd.DataFrame(rows)


def kinds(tested: pd.DataFrame) -> dict[str, float]:
    """How many overruns there were of each kind, and the ROC-AUC of the risk of that kind."""
    found = {}
    for kind in ("cost", "schedule"):
        happened = tested["kind"].isin([kind, "both"])
        found[f"{kind}_overruns"] = float(happened.sum())
        found[f"{kind}_roc_auc"] = Ranking(tested[f"{kind}_risk"], happened).areas()[0]
    return found


def drift(history: History) -> pd.DataFrame:
    """Cliff's delta of each feature, from the reports with known outcomes to the latest report.

    It is the chance that today's value is the higher of a random pair, less the chance that it is
    the lower: 0 for no shift, 1 or -1 for no overlap.
    """
    outcomes = history.outcomes
    today = outcomes["at_risk"] & (outcomes["month"] == outcomes["month"].max())
    past = np.flatnonzero(outcomes["at_risk"] & outcomes["outcome"].notna())
    past = past[:: len(past) // 50_000 + 1]  # plenty for an effect size
    rows = []
    for name, values in history.features[list(outlook.NAMES)].select_dtypes("number").items():
        before, now = values.iloc[past].dropna(), values[today].dropna()
        if len(before) and len(now):
            is_today = np.repeat([0, 1], [len(before), len(now)])
            area = Ranking(np.r_[before, now], is_today).areas()[0]
            rows.append((name, 2 * area - 1))
    shifts = pd.DataFrame(rows, columns=["feature", "shift"]).astype({"shift": float})
    return shifts.sort_values("shift", key=abs, ascending=False, kind="stable", ignore_index=True)
