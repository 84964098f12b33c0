"""The track record, so far, of a project and of its agency, region and sector."""

import numpy as np
import pandas as pd

from tailwatch.overruns.timeline import Columns, Timeline, month_numbers

MEASURES = {
    "own": ("slips", "cost_rises"),
    "agency": ("slips", "cost_rises", "overdue", "pace", "finishes"),
    "region": ("slips", "cost_rises", "overdue"),
    "sector": ("slips", "cost_rises"),
}
HALF_LIFE = 24  # months after which a report counts half
OWN_PRIOR, GROUP_PRIOR = 2, 10  # a record starts as this many average reports


def names(group: str) -> tuple[str, ...]:
    return tuple(f"{group}_{measure}" for measure in MEASURES[group])


def records(
    panel: pd.DataFrame,
    timeline: Timeline,
    shift: np.ndarray,
    cost_rose: np.ndarray,
    built: np.ndarray,
) -> Columns:
    """How far each record is above the portfolio's, per report, up to and including this month.

    Every report is compared with the others of its month, so a long gap between reports or a bad
    year for everyone does not count against anyone.
    """
    running = (panel["state"] == "running").to_numpy()
    was_running = timeline.previous(running) == 1
    due = month_numbers(panel["completion"])
    pace = np.clip(timeline.change(built) / timeline.gap, 0, 10)
    conduct = {
        "slips": np.where(was_running & ~np.isnan(shift), shift > 0, np.nan),
        "cost_rises": np.where(was_running, cost_rose, np.nan),
        "overdue": np.where(running & ~np.isnan(due), due < timeline.month, np.nan),
        "pace": np.where(was_running, pace, np.nan),
        "finishes": np.where(was_running, panel["state"] == "completed", np.nan),
    }
    measured = pd.DataFrame(conduct, copy=False)
    excess = measured - measured.groupby(timeline.month).transform("mean")
    features: Columns = {}
    for group, measures in MEASURES.items():
        column, prior = ("project_id", OWN_PRIOR) if group == "own" else (group, GROUP_PRIOR)
        means = _fading_means(panel[column], timeline.month, excess[list(measures)], prior)
        features |= dict(zip(names(group), means, strict=True))
    return features


def _fading_means(
    group: pd.Series, month: np.ndarray, excess: pd.DataFrame, prior: int
) -> list[np.ndarray]:
    """Per column, the mean over the row's group so far. A cell is one group in one month."""
    codes = group.cat.codes.to_numpy().astype(np.int64)
    offset = (month - month.min()).astype(np.int64)
    keys, cell = np.unique(((codes + 1) << 20) + offset, return_inverse=True)
    cells = Timeline(keys >> 20, (keys % 2**20).astype(float))
    means = []
    for _, values in excess.items():
        total, count = (
            cells.fading_total(np.bincount(cell, weights), HALF_LIFE)
            for weights in (values.fillna(0), values.notna())
        )
        mean = (total / (count + prior)).astype(np.float32)
        means.append(np.where(codes >= 0, mean[cell], np.nan))
    return means
