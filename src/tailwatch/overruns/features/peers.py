"""The track record, so far, of a project's agency, region and sector."""

import numpy as np
import pandas as pd

from tailwatch.overruns.history.timeline import Columns, Timeline, month_numbers

MEASURES = {
    "agency": ("slips", "cost_rises", "overdue", "pace", "finishes"),
    "region": ("slips", "cost_rises", "overdue"),
    "sector": ("slips", "cost_rises"),
}
HALF_LIFE = 24  # months after which a report counts half
PRIOR = 10  # a record starts as this many average reports


def names(group: str) -> tuple[str, ...]:
    return tuple(f"{group}_{measure}" for measure in MEASURES[group])


def records(
    panel: pd.DataFrame,
    timeline: Timeline,
    shift: np.ndarray,
    cost_rose: np.ndarray,
    built: np.ndarray,
) -> Columns:
    """How far each record is above the portfolio's, per report, before this month.

    Every report is compared with the others of its month, so a long gap between reports or a bad
    year for everyone does not count against anyone. This month is left out so that a forecast does
    not depend on which other projects have reported yet.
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
        means = _fading_means(panel[group], timeline.month, excess[list(measures)])
        features |= dict(zip(names(group), means, strict=True))
    return features


def _fading_means(group: pd.Series, month: np.ndarray, excess: pd.DataFrame) -> list[np.ndarray]:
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
        mean = np.nan_to_num(cells.previous(total / (count + PRIOR))).astype(np.float32)
        means.append(np.where(codes >= 0, mean[cell], np.nan))
    return means
