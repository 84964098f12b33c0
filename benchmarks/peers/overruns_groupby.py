# /// script
# dependencies = ["pandas>=3", "pyarrow"]
# ///
"""The 23 reference features and the outcomes, in plain pandas: groupby, and no `apply`."""

import json
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd


def months(dates):
    return (dates.dt.year - 1970) * 12 + dates.dt.month - 1


def features(panel, tiers):
    def by_project(values):
        return values.groupby(panel["project_id"])

    out = pd.DataFrame(index=panel.index)
    month, due, cost = months(panel["month"]), months(panel["completion"]), panel["cost"]
    gap = by_project(month).diff()
    financial = 100 * (panel["expenditure"] / cost)
    levels = {"fin": financial, "exp": panel["expenditure"], "phys": panel["physical_progress"]}
    for name, level in levels.items():
        velocity = out[f"V_{name}_1m"] = by_project(level).diff() / gap
        out[f"V_{name}_3m"] = by_project(velocity).rolling(3, min_periods=1).mean().droplevel(0)
        out[f"A_{name}"] = by_project(velocity).diff()
    smoothed = by_project(out["V_fin_1m"]).ewm(alpha=0.3, adjust=False, ignore_na=True).mean()
    out["EWMA_V_fin"] = smoothed.droplevel(0)
    out["cost_revision_ratio"] = cost / panel["original_cost"]
    out["expenditure_to_baseline"] = panel["expenditure"] / cost
    out["schedule_deviation_months"] = due - months(panel["original_completion"])
    out["schedule_deviation_change"] = by_project(out["schedule_deviation_months"]).diff()
    shifts = by_project(by_project(due).ffill()).diff().abs().fillna(0)
    out["completion_date_drift"] = by_project(shifts).cumsum()
    peers = out["V_fin_1m"].groupby([panel["sector"], month])
    spread = peers.transform("std")
    spread = spread.where((peers.transform("count") >= 5) & (spread > 1e-6))
    out["Z_peer_V_fin"] = (out["V_fin_1m"] - peers.transform("mean")) / spread
    out["financial_physical_gap"] = financial - panel["physical_progress"]
    out["trajectory_risk_score"] = risk_score(out)
    out["sector_clean"] = panel["sector"]
    out["scale_bucket"] = pd.cut(cost, [0, *tiers, np.inf], right=False, labels=False)
    out["C_base"] = cost
    out["project_age_months"] = month - months(panel["start"])
    out["observation_number"] = by_project(month).cumcount() + 1
    return out


def risk_score(out):
    signals = pd.concat(
        [
            1 - out["V_fin_1m"] / 3,
            -out["A_fin"] / 2,
            (out["cost_revision_ratio"] - 1) / 0.25,
            out["schedule_deviation_change"] / 6,
            -out["Z_peer_V_fin"] / 2,
            out["financial_physical_gap"] / 20,
        ],
        axis=1,
    ).clip(0, 1)
    weights = [0.25, 0.15, 0.15, 0.15, 0.15, 0.10]
    score = 100 * (signals * weights).sum(axis=1) / (signals.notna() * weights).sum(axis=1)
    return score.where(signals.count(axis=1) >= 2)


def outcomes(panel, horizon):
    now = pd.DataFrame(
        {
            "month": months(panel["month"]),
            "due": months(panel["completion"]),
            "cost": panel["cost"],
            "completed": (panel["state"] == "completed").astype(float),
        }
    )
    projects, end = now.groupby(panel["project_id"]), now["month"] + horizon
    growth = delay = event = again = pd.Series(np.nan, panel.index)
    reported = finished = pd.Series(False, panel.index)
    for step in range(1, horizon + 1):
        later = projects.shift(-step)
        inside = later["month"] <= end
        growth = np.fmax(growth, (later["cost"] / now["cost"] - 1).where(inside))
        delay = np.fmax(delay, (later["due"] - now["due"]).where(inside))
        event = event.fillna(later["month"].where((growth >= 0.05 - 1e-12) | (delay >= 3)))
        again = again.fillna(later["month"].where(later["month"] >= end))
        reported = reported | inside
        finished = finished | (inside & (later["completed"] == 1))
    calendar = np.append(np.sort(now["month"].unique()), np.nan)
    known_from = again.mask(finished, calendar[np.searchsorted(calendar, end)])
    known_from = known_from.where(reported & now["due"].notna())
    kind = (growth >= 0.05 - 1e-12) + 2 * (delay >= 3)
    known = pd.DataFrame(
        {"outcome": event.notna() * 1.0, "kind": kind, "cost_growth": growth, "delay_months": delay}
    ).where(known_from.notna())
    return known.assign(event_month=event, known_from=known_from)


if __name__ == "__main__":
    reports = pd.read_parquet(Path(sys.argv[1]) / "panel.parquet")
    times = []
    for _ in range(3):
        start = perf_counter()
        features(reports, (150, 1000))
        outcomes(reports, 12)
        times.append(perf_counter() - start)
    print(json.dumps({"seconds": min(times), "note": "best of three, as is ours"}))
