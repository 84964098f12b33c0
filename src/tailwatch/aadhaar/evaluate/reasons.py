"""A sentence that an auditor can check against the counts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, VIEWS, by_side, mirrored
from tailwatch.aadhaar.features.departures import DEPARTURE, EXPECTED, RUN, RUN_SCALE, USUAL

NAMES = {
    "bio_age_5_17": "Biometric updates at ages 5 to 17",
    "bio_age_17_": "Biometric updates at ages 17+",
    "demo_age_5_17": "Demographic updates at ages 5 to 17",
    "demo_age_17_": "Demographic updates at ages 17+",
    "biometric": "Biometric updates",
    "demographic": "Demographic updates",
}
WORTH_A_MENTION = 2.5
QUIET = 0.55
_SIDE_OF_VIEW = np.array([0, 0, 1, 1, 0, 1])


def in_views(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Observed and expected updates (n, 6), for each count and each side, where both are known."""
    expected = rows[EXPECTED].to_numpy(float)
    observed = np.where(np.isnan(expected), np.nan, rows[COUNTS].to_numpy(float))
    return np.hstack([observed, by_side(observed)]), np.hstack([expected, by_side(expected)])


def explain(rows: pd.DataFrame, group: np.ndarray) -> pd.DataFrame:
    """The `view` that departs most, its `observed` and `expected` totals, and the `reason`.

    There is one row for each group of scored days; groups are numbered from 0.
    """
    departure, run = rows[DEPARTURE].to_numpy(float), rows[RUN].to_numpy(float)
    # A surge and a drop in one group must not cancel, so only days that go its main way count.
    way = np.sign(_summed(departure * abs(departure), group))
    counted = way[group] == np.sign(departure)
    counts = in_views(rows)
    quiet = (counts[1][:, len(COUNTS) :] < QUIET * rows[USUAL].to_numpy())[:, _SIDE_OF_VIEW]
    # `carried` is the part of a run that comes from the days before.
    days, quiet_days, observed, expected, pull, carried = (
        _summed(np.where(counted, values, 0), group)
        for values in (1, quiet, *counts, departure, run - departure * RUN_SCALE)
    )
    strength = (pull + carried / 2) * way / np.sqrt(np.maximum(days, 1))
    strength[days == 0] = -np.inf
    lead = strength.argmax(axis=1)
    other_side = np.where(_SIDE_OF_VIEW[lead, None] == _SIDE_OF_VIEW, -np.inf, strength)
    copied = _summed(mirrored(rows[COUNTS]), group)[:, 0] > 0

    def sentences(at: int, view: int) -> Iterator[str]:
        both = other_side[at].max() >= WORTH_A_MENTION
        for each in (view, other_side[at].argmax())[: 1 + both]:
            yield _against(VIEWS[each], observed[at, each], expected[at, each], days[at, each])
        if days[at, view] == 1 and quiet_days[at, view]:
            yield "It was a quiet day, like a Sunday."
        if days[at, view] == 1 and carried[at, view] * way[at, view] > 1:
            yield "Earlier days went the same way."
        if copied[at]:
            yield "Both sides hold identical counts: check the files first."

    leading = np.arange(len(lead)), lead
    return pd.DataFrame(
        {
            "view": np.array(VIEWS)[lead],
            "observed": observed[leading],
            "expected": expected[leading].round(1),
            "reason": [" ".join(sentences(at, view)) for at, view in enumerate(lead)],
        }
    )


def _summed(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(group).sum().to_numpy()


def _against(view: str, observed: float, expected: float, days: int) -> str:
    ratio = observed / expected
    size = f"{ratio:,.1f} times as many" if ratio >= 1 else f"{1 - ratio:.0%} fewer"
    span = f" over {days:,} days" if days > 1 else ""
    norm = f"{expected:,.{int(expected < 10)}f}"
    return f"{NAMES[view]}: {observed:,.0f}{span} against {norm} expected ({size})."
