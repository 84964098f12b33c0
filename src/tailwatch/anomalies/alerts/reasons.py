"""A sentence that a reader can check against the counts."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailwatch.anomalies.features.departures import RUN_SCALE, block
from tailwatch.anomalies.layout import Layout, named

WORTH_A_MENTION = 2.5
QUIET = 0.55


def in_views(layout: Layout, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Observed and expected counts (n, views), where both are known."""
    expected, views = block(rows, "expected", layout), layout.views.values()
    observed = np.where(np.isnan(expected), np.nan, rows[layout.measures].to_numpy(float))
    return layout.summed(observed, views), layout.summed(expected, views)


def explain(layout: Layout, rows: pd.DataFrame, group: np.ndarray) -> pd.DataFrame:
    """The `view` that departs most, its `observed` and `expected` totals, and the `reason`.

    There is one row for each group of scored days; groups are numbered from 0.
    """
    views = list(layout.views)
    departure, run = (rows[named(prefix, views)].to_numpy(float) for prefix in ("departure", "run"))
    # A surge and a drop in one group must not cancel, so only days that go its main way count.
    way = np.sign(_summed(departure * abs(departure), group))
    counted = way[group] == np.sign(departure)
    counts = in_views(layout, rows)
    quiet = counts[1] < QUIET * layout.summed(block(rows, "usual", layout), layout.views.values())
    # `carried` is the part of a run that comes from the days before.
    days, quiet_days, observed, expected, pull, carried = (
        _summed(np.where(counted, values, 0), group)
        for values in (1, quiet, *counts, departure, run - departure * RUN_SCALE)
    )
    strength = (pull + carried / 2) * way / np.sqrt(np.maximum(days, 1))
    strength[days == 0] = -np.inf
    lead = strength.argmax(axis=1)
    family = (
        layout.members(layout.views.values()).T @ layout.members(layout.families.values())
    ).argmax(axis=1)
    elsewhere = np.where(family[lead, None] == family, -np.inf, strength)
    copied = _summed(layout.mirrored(rows[layout.measures].to_numpy()), group)[:, 0] > 0

    def sentences(at: int, view: int) -> Iterator[str]:
        both = elsewhere[at].max() >= WORTH_A_MENTION
        for each in (view, elsewhere[at].argmax())[: 1 + both]:
            yield against(
                layout, views[each], observed[at, each], expected[at, each], days[at, each]
            )
        if days[at, view] == 1 and quiet_days[at, view]:
            yield f"Less than usual was expected that {layout.period}."
        if days[at, view] == 1 and carried[at, view] * way[at, view] > 1:
            yield f"Earlier {layout.period}s went the same way."
        if copied[at]:
            yield "Two files hold identical counts: check them first."

    leading = np.arange(len(lead)), lead
    return pd.DataFrame(
        {
            "view": np.array(views)[lead],
            "observed": observed[leading],
            "expected": expected[leading],
            "reason": pd.array([" ".join(sentences(*pair)) for pair in enumerate(lead)], "str"),
        }
    )


def against(layout: Layout, view: str, observed: float, expected: float, days: int) -> str:
    """
    >>> against(Layout({"calls": ["calls"]}), "calls", 30, 7.5, 2)
    'Calls: 30 over 2 days against 7.5 expected (4.0 times as many).'
    """
    ratio, name = observed / expected, layout.word(view)
    change = f"{abs(ratio - 1):.0%} {'more' if ratio >= 1 else 'fewer'}"
    size = f"{ratio:,.1f} times as many" if ratio >= 2 else change
    span = f" over {days:,} {layout.period}s" if days > 1 else ""
    norm = f"{expected:,.{int(expected < 10)}f}"
    return f"{name[:1].upper()}{name[1:]}: {observed:,.0f}{span} against {norm} expected ({size})."


def _summed(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(group).sum().to_numpy()
