"""The reference method's 23 features and its two baselines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.overruns.history import Columns, Timeline, month_numbers, ratio
from tailwatch.overruns.params import PUBLISHED, REFERENCE_FEATURES, Reference

_NO_SPREAD = 1e-6  # peers that differ by rounding error alone do not differ
_MOTIONS = {"fin": "share spent", "exp": "spending", "phys": "share built"}
LABELS = {
    **{f"V_{kind}_1m": f"speed of {text}" for kind, text in _MOTIONS.items()},
    **{f"V_{kind}_3m": f"speed of {text}, over recent reports" for kind, text in _MOTIONS.items()},
    **{f"A_{kind}": f"acceleration of {text}" for kind, text in _MOTIONS.items()},
    "EWMA_V_fin": "smoothed speed of share spent",
    "Z_peer_V_fin": "speed of share spent, against the sector",
    "cost_revision_ratio": "cost against the original",
    "expenditure_to_baseline": "spending against cost",
    "schedule_deviation_months": "months behind the first date",
    "schedule_deviation_change": "latest change of date",
    "completion_date_drift": "all changes of date so far",
    "financial_physical_gap": "share spent less share built",
    "trajectory_risk_score": "trajectory risk score",
    "sector_clean": "sector",
    "scale_bucket": "cost tier",
    "C_base": "cost",
    "project_age_months": "months since the start",
    "observation_number": "reports so far",
}


def build(
    panel: pd.DataFrame, cost_tiers: Sequence[float], settings: Reference = PUBLISHED
) -> pd.DataFrame:
    """One row per report; a feature is NaN wherever something that it needs is missing."""
    timeline = Timeline.of(panel)
    cost, spent = panel["cost"].to_numpy(), panel["expenditure"].to_numpy()
    built = panel["physical_progress"].to_numpy()
    spent_share = spent / cost
    financial = 100 * spent_share
    due = month_numbers(panel["completion"])
    deviation = due - month_numbers(panel["original_completion"])
    shift = timeline.change(timeline.latest(due))

    features = {
        **_motion(timeline, financial, "fin", settings.speed_reports),
        **_motion(timeline, spent, "exp", settings.speed_reports),
        **_motion(timeline, built, "phys", settings.speed_reports),
        "cost_revision_ratio": (cost / panel["original_cost"].to_numpy()).astype(np.float32),
        "expenditure_to_baseline": spent_share,
        "schedule_deviation_months": deviation,
        "schedule_deviation_change": timeline.change(deviation),
        "completion_date_drift": timeline.total(np.abs(shift)),
        "financial_physical_gap": (financial - built).astype(np.float32),
        "sector_clean": panel["sector"].array,
        "scale_bucket": _tiers(cost, timeline.month, cost_tiers),
        "C_base": cost,
        "project_age_months": timeline.month - month_numbers(panel["start"]),
        "observation_number": timeline.report_number,
    }
    velocity, fewest = features["V_fin_1m"], settings.min_peers
    features["EWMA_V_fin"] = timeline.smoothed(velocity, settings.ewma_alpha)
    features["Z_peer_V_fin"] = _peer_z(velocity, panel["sector"], timeline.month, fewest)
    features["trajectory_risk_score"] = _trajectory_risk(features, settings)
    ordered = {name: features[name] for name in REFERENCE_FEATURES}
    return pd.DataFrame(ordered, index=panel.index, copy=False)


def baselines(features: pd.DataFrame, settings: Reference = PUBLISHED) -> pd.DataFrame:
    """The current-state rule and the slowdown rule. A missing value never raises an alert."""
    alerts = {
        "baseline_state": (features["expenditure_to_baseline"] >= settings.spent_at_least)
        | (features["schedule_deviation_months"] >= settings.late_at_least),
        "baseline_kinetic": (features["V_fin_1m"] <= settings.speed_at_most)
        | (features["EWMA_V_fin"] < settings.smoothed_speed_below)
        | (features["Z_peer_V_fin"] < settings.peer_z_below),
    }
    scores = np.where(pd.DataFrame(alerts), settings.alert_score, settings.quiet_score)
    return pd.DataFrame(scores, features.index, list(alerts))


def _motion(timeline: Timeline, level: np.ndarray, name: str, reports: int) -> Columns:
    velocity = timeline.change(level).astype(np.float32) / timeline.gap
    recent = [velocity]
    for _ in range(reports - 1):
        recent.append(timeline.previous(recent[-1]))
    mean = ratio(np.nansum(recent, axis=0), (~np.isnan(recent)).sum(axis=0, dtype=np.float32))
    return {f"V_{name}_1m": velocity, f"V_{name}_3m": mean, f"A_{name}": timeline.change(velocity)}


def _tiers(cost: np.ndarray, month: np.ndarray, cuts: Sequence[float]) -> np.ndarray:
    """Without cut points, the thirds of each month's costs: no later report can move those."""
    if not cuts:
        costs = pd.Series(cost).groupby(month)
        return ((costs.rank() - 0.5) * 3 // costs.transform("count")).to_numpy(np.float32)
    return np.where(np.isnan(cost), np.nan, np.digitize(cost, cuts)).astype(np.float32)


def _peer_z(velocity: np.ndarray, sector: pd.Series, month: np.ndarray, fewest: int) -> np.ndarray:
    """Standard deviations from the mean of the same sector and month."""
    peers = pd.Series(velocity, dtype=float).groupby([sector.array, month])
    mean, spread, count = (peers.transform(name) for name in ("mean", "std", "count"))
    score = (velocity - mean) / spread.where((count >= fewest) & (spread >= _NO_SPREAD))
    return score.to_numpy(np.float32)


def _trajectory_risk(features: Columns, settings: Reference) -> np.ndarray:
    """100 times the weighted mean of the signals that are present, each clipped to 0 to 1."""
    total, weights, count = np.zeros((3, len(features["V_fin_1m"])), np.float32)
    for name, signal in settings.signals.items():
        value = (features[name] - signal.zero) / (signal.one - signal.zero)
        present = ~np.isnan(value) & (signal.weight > 0)
        total += signal.weight * np.fmin(np.fmax(value, 0), 1)  # fmax turns NaN into 0
        weights += np.float32(signal.weight) * present
        count += present
    return 100 * total / np.where(count >= settings.min_signals, weights, np.nan)
