"""How the methods did in the backtest. Intervals resample whole projects."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.evaluation.calibration import reliability
from tailwatch.evaluation.intervals import bootstrap
from tailwatch.evaluation.ranking import Ranking, alert_rates
from tailwatch.overruns.features import outlook
from tailwatch.overruns.history import History

MODELS = ("recommended", "reference")
METHODS = (*MODELS, "deadline", "baseline_state", "baseline_kinetic")
METRICS = ("roc_auc", "pr_auc", "brier")
RIVALS = ("reference", "deadline", "base_rate")
DRAWS = 300
FEWEST_OF_EACH = 5
MOST_SECTORS = 10
SMALLEST_SEGMENT = 30


@dataclass(frozen=True)
class Comparison:
    """`scores` by method, and paired `gains` by (method, rival); every cell is an Estimate."""

    scores: pd.DataFrame
    gains: pd.DataFrame
    rows: int
    overruns: int

    @property
    def measured(self) -> bool:
        """Whether there is enough of each outcome for a ranking score to mean anything."""
        return min(self.overruns, self.rows - self.overruns) >= FEWEST_OF_EACH


def compare(
    tested: pd.DataFrame, methods: Sequence[str], pairs: Sequence[tuple[str, str]], seed: int
) -> Comparison:
    """Score these columns of `tested` on the same draws. The deadline rule has no Brier score."""
    outcome = tested["outcome"].to_numpy()
    rankings = [Ranking(tested[method], outcome) for method in methods]
    squared_errors = (tested[list(methods)].to_numpy(float).T - outcome) ** 2
    squared_errors[[method == "deadline" for method in methods]] = np.nan
    firsts, seconds = ([methods.index(pair[side]) for pair in pairs] for side in (0, 1))

    def figures(weights: np.ndarray) -> np.ndarray:
        brier = np.einsum("ij,j->i", squared_errors, weights) / weights.sum()
        scores = np.column_stack([[ranking.areas(weights) for ranking in rankings], brier])
        return np.vstack([scores, scores[firsts] - scores[seconds]]).ravel()

    if tested.empty:
        blank = pd.DataFrame(columns=list(METRICS))
        return Comparison(blank, blank, 0, 0)
    estimates = bootstrap(figures, tested["project_id"], seed=seed, draws=DRAWS)
    cells = np.array(estimates).reshape(-1, len(METRICS))
    sides = pd.MultiIndex.from_tuples(pairs, names=["method", "rival"])
    return Comparison(
        pd.DataFrame(cells[: len(methods)], pd.Index(methods, name="method"), list(METRICS)),
        pd.DataFrame(cells[len(methods) :], sides, list(METRICS)),
        len(outcome),
        int(outcome.sum()),
    )


def overall(tested: pd.DataFrame, seed: int) -> Comparison:
    """Every method, and the recommended one's gain over each rival."""
    pairs = [("recommended", rival) for rival in RIVALS]
    return compare(tested, (*METHODS, "base_rate"), pairs, seed)


def by_fold(tested: pd.DataFrame, seed: int) -> dict[int, Comparison]:
    parts = {int(fold): rows for fold, rows in tested.groupby("fold")}
    results = Parallel(prefer="threads")(delayed(overall)(rows, seed) for rows in parts.values())
    return dict(zip(parts, results, strict=True))


def motion_against_state(tested: pd.DataFrame, ablated: pd.DataFrame, seed: int) -> Comparison:
    """The reference model on each half of its features, and on both."""
    rivals = [("motion", "state"), ("reference", "state")] if ablated.shape[1] == 2 else []
    return compare(tested.join(ablated), (*ablated.columns, "reference"), rivals, seed)


def leak_effect(tested: pd.DataFrame, unpurged: pd.Series, seed: int) -> Comparison:
    rows = tested.join(unpurged, how="inner")
    return compare(rows, ("unpurged", "reference"), [("unpurged", "reference")], seed)


def score_table(
    tested: pd.DataFrame,
    pooled: Comparison,
    folds: dict[int, Comparison],
    alert_risk: float,
    horizon: int,
) -> pd.DataFrame:
    """One row per fold and method; fold 0 is all of them pooled.

    A model alerts from `alert_risk` up, and the deadline rule when the date is inside the horizon.
    """
    thresholds = dict.fromkeys(METHODS, 0.5) | dict.fromkeys(MODELS, alert_risk)
    thresholds["deadline"] = -horizon
    rows = []
    for fold, comparison in ({0: pooled} | folds).items() if folds else ():
        part = tested[tested["fold"] == fold] if fold else tested
        rows += [
            {"fold": fold, "method": method}
            | dict(comparison.scores.loc[method])
            | alert_rates(part[method] >= threshold, part["outcome"])
            for method, threshold in thresholds.items()
        ]
    return pd.DataFrame(rows, columns=None if rows else ["fold", "method"])


def calibration(tested: pd.DataFrame) -> pd.DataFrame:
    bins = [reliability(tested[model], tested["outcome"]).assign(method=model) for model in MODELS]
    return pd.concat(bins, ignore_index=True)


def by_segment(tested: pd.DataFrame, column: str, seed: int) -> pd.DataFrame:
    """ROC-AUC within the largest groups of a column, leaving out those too small to judge."""
    methods, rows = (*MODELS, "deadline"), []
    sizes = tested.groupby(column).size().sort_values(ascending=False, kind="stable")
    for segment in sizes[sizes >= SMALLEST_SEGMENT].head(MOST_SECTORS).index.sort_values():
        part = tested[tested[column] == segment]
        areas = {method: Ranking(part[method], part["outcome"]).areas()[0] for method in methods}
        ours = compare(part, methods[:1], [], seed).scores["roc_auc"]
        share = part["outcome"].mean()
        rows.append({"segment": segment, "rows": len(part), "overruns": share} | areas | dict(ours))
    return pd.DataFrame(rows)


def forecast_details(tested: pd.DataFrame) -> dict[str, float]:
    """ROC-AUC of the cost and schedule risks, and the mean miss of the timing, in months."""
    if not tested["outcome"].any():
        return {}
    details = {}
    for kind in ("cost", "schedule"):
        happened = tested["kind"].isin([kind, "both"])
        details[f"{kind}_overruns"] = float(happened.sum())
        details[f"{kind}_roc_auc"] = Ranking(tested[f"{kind}_risk"], happened).areas()[0]
    wait = tested["months_until_event"]
    details["timing_miss"] = (tested["months_to_event"] - wait).abs().mean()
    details["constant_timing_miss"] = (wait.median() - wait).abs().mean()
    return details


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


def flattened(scores: pd.DataFrame) -> pd.DataFrame:
    """For a CSV: each metric's Estimate as three columns of numbers."""
    parts = {"": "value", "_low": "low", "_high": "high"}
    return scores.assign(
        **{
            metric + suffix: scores[metric].map(attrgetter(part))
            for metric in scores.columns.intersection(METRICS)
            for suffix, part in parts.items()
        }
    )
