"""A sentence that a reader can check against the counts."""

from functools import lru_cache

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
    # The totals take in every day all the same, where they still go that way.
    whole = [_summed(values, group) for values in (~np.isnan(departure), *counts)]
    agrees = np.sign(whole[1] - whole[2]) == way
    strength = (pull + carried / 2) * way / np.sqrt(np.maximum(days, 1))
    strength[days == 0] = -np.inf
    lead = strength.argmax(axis=1)
    days, observed, expected = np.where(agrees, whole, [days, observed, expected])
    family = (
        layout.members(layout.views.values()).T @ layout.members(layout.families.values())
    ).argmax(axis=1)
    # Another family is mentioned only if all its days, not just the chosen ones, lean that way.
    net = abs(_summed(departure, group)) / np.sqrt(whole[0].clip(1))
    elsewhere = np.where(family[lead, None] == family, -np.inf, np.minimum(strength, net))
    copied = _summed(layout.mirrored(rows[layout.measures].to_numpy()), group)[:, 0] > 0

    at, second = np.arange(len(lead)), elsewhere.argmax(axis=1)

    def told(chosen: np.ndarray, view: np.ndarray) -> pd.Series:
        figures = (each[at, view][chosen].tolist() for each in (observed, expected, days))
        parts = zip(np.array(views)[view[chosen]].tolist(), *figures, strict=True)
        return pd.Series([against(layout, *each) for each in parts], at[chosen], "str")

    lone, period = days[at, lead] == 1, layout.period
    remarks = {
        f" Less than usual was expected that {period}.": lone & (quiet_days[at, lead] > 0),
        f" Earlier {period}s went the same way.": lone & ((carried * way)[at, lead] > 1),
        " Two files hold identical counts: check them first.": copied,
    }
    also = " " + told(elsewhere[at, second] >= WORTH_A_MENTION, second)
    reason = told(at >= 0, lead) + also.reindex(at, fill_value="")
    for remark, due in remarks.items():
        reason = reason.mask(due, reason + remark)
    leading = {"observed": observed[at, lead], "expected": expected[at, lead]}
    return pd.DataFrame({"view": np.array(views)[lead], **leading, "reason": reason})


def against(layout: Layout, view: str, observed: float, expected: float, days: int) -> str:
    """
    >>> against(Layout({"calls": ["calls"]}), "calls", 30, 7.5, 2)
    'Calls: 30 over 2 days against 7.5 expected (4.0 times as many).'
    """
    shown = max(round(expected, int(expected < 10)), 0.1)
    return _against(layout.word(view), layout.period, observed, shown, int(days))


@lru_cache(maxsize=50_000)
def _against(name: str, period: str, observed: float, expected: float, days: int) -> str:
    ratio = observed / expected
    change = f"{abs(ratio - 1):.0%} {'more' if ratio >= 1 else 'fewer'}"
    size = f"{ratio:,.1f} times as many" if ratio >= 2 else change
    span = f" over {days:,} {period}s" if days > 1 else ""
    norm = f"{expected:,.{int(expected < 10)}f}"
    return f"{name[:1].upper()}{name[1:]}: {observed:,.0f}{span} against {norm} expected ({size})."


def _summed(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(group).sum().to_numpy()
