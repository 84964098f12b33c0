"""The rules that a user would think of first. Each takes the family total that departs most."""

from typing import Any

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout

EARS_BASELINE, EARS_GUARD = 7, 2
# A flat baseline would otherwise make one more count infinitely strange.
LEAST_SPREAD = 1.0
NAIVE_ROWS = 14


def ears_c2(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """Standard deviations, either way, from the unit's 7 rows that end three rows earlier."""
    totals = _totals(layout, days)
    past = _past(layout, days, totals, EARS_GUARD, EARS_BASELINE)
    mean, spread = (each.droplevel(0).sort_index() for each in (past.mean(), past.std()))
    return ((totals - mean).abs() / spread.clip(lower=LEAST_SPREAD)).max(axis=1).to_numpy()


def naive(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """How many times the highest of the unit's last 14 rows."""
    totals = _totals(layout, days) + 1
    highest = _past(layout, days, totals, 0, NAIVE_ROWS).max().droplevel(0).sort_index()
    return (totals / highest).max(axis=1).to_numpy()


RULES = {"ears_c2": ears_c2, "naive": naive}


def _totals(layout: Layout, days: pd.DataFrame) -> pd.DataFrame:
    counts = days[layout.measures].to_numpy(float)
    return pd.DataFrame(layout.summed(counts, layout.families.values()))


def _past(layout: Layout, days: pd.DataFrame, totals: pd.DataFrame, guard: int, rows: int) -> Any:
    units = layout.units(days)
    return totals.groupby(units).shift(guard + 1).groupby(units).rolling(rows, 3)
