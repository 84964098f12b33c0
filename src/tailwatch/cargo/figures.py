"""Tonnes by day, as charts."""

from collections.abc import Iterator

import pandas as pd

from tailwatch.cargo.calls import ALL_CARGO
from tailwatch.report import Chart, draw

_MOST_LAYERS = 5
_LOWEST_BAR = 0.01  # of the highest


def overview(tonnes: pd.DataFrame, title: str) -> Chart | None:
    """A chart of each target's days, without the last ones whose bars are too low to see."""
    both = tonnes.sum(axis="columns")
    if not both.any():
        return None
    last = both.index[both >= _LOWEST_BAR * both.max()].max()
    return by_day(tonnes[:last].rename(columns=str.capitalize), title)


def by_type(days: pd.DataFrame) -> Iterator[Chart]:
    """For each target, the days by cargo type. A type has one colour in both."""
    types = days[days["cargo"] != ALL_CARGO]
    shares = types["total"] / types.groupby("target")["total"].transform("sum")
    order = shares.groupby(types["cargo"]).sum().sort_values(ascending=False).index
    for target, rows in types.groupby("target"):
        drawn = rows.pivot_table("total", "day", "cargo").reindex(columns=order).fillna(0)
        whole = days[(days["cargo"] == ALL_CARGO) & (days["target"] == target)].set_index("day")
        marks = whole[["total_low", "total_high"]].set_axis(["Low", "High"], axis="columns")
        yield by_day(drawn, f"Tonnes to {target}, by cargo type", marks)


def by_day(tonnes: pd.DataFrame, title: str, marks: pd.DataFrame | None = None) -> Chart:
    """Each day's bar, with a layer for each column. `marks` has `Low`, `High` and any `Actual`."""
    layers, rest = tonnes.iloc[:, :_MOST_LAYERS], tonnes.iloc[:, _MOST_LAYERS:]
    if rest.any(axis=None):
        layers = layers.assign(**{"The rest": rest.sum(axis="columns")})
    return draw.timeline(layers, title, ranges=marks)
