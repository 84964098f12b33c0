"""Tonnes by day, as charts."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.dates import AutoDateLocator, DateFormatter, DayLocator

from tailwatch.cargo.calls import ALL_CARGO
from tailwatch.report import Chart, fmt, theme

_MOST_LAYERS = 5
_LOWEST_BAR = 0.01  # of the highest
_MARGIN = pd.Timedelta(days=0.8)


def overview(tonnes: pd.DataFrame, title: str) -> Chart | None:
    """A low chart of each target's days, without the last ones whose bars are too low to see."""
    both = tonnes.sum(axis="columns")
    if not both.any():
        return None
    last = both.index[both >= _LOWEST_BAR * both.max()].max()
    return by_day(tonnes[:last].rename(columns=str.capitalize), title, size="low")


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


def by_day(
    tonnes: pd.DataFrame, title: str, marks: pd.DataFrame | None = None, size: theme.Size = "normal"
) -> Chart:
    """Each day's bar, with a layer for each column. `marks` has `Low`, `High` and any `Actual`."""
    figure, axes = theme.canvas(size)
    layers, bottom = tonnes.iloc[:, :_MOST_LAYERS], 0
    layers = layers.assign(**{"The rest": tonnes.iloc[:, _MOST_LAYERS:].sum(axis="columns")})
    for colour, (name, layer) in zip(theme.PALETTE, layers.items(), strict=False):
        if layer.any():  # Matplotlib leaves labels that start with an underscore out of a legend
            axes.bar(layers.index, layer, 0.75, bottom, color=colour, label=f" {name}"[:20], lw=0)
            bottom += layer.to_numpy()
    if marks is not None:
        axes.vlines(marks.index, marks["Low"], marks["High"], theme.MUTED, lw=1.2, label="Range")
        if "Actual" in marks:
            axes.scatter(marks.index, marks["Actual"], 10, theme.INK, label="Actual", zorder=3)
    first, last = tonnes.index.min() - _MARGIN, tonnes.index.max() + _MARGIN
    axes.set(ylabel="Tonnes", xlim=(first, last), ylim=(0, None))
    few = (last - first).days < 6
    axes.xaxis.set_major_locator(DayLocator() if few else AutoDateLocator(minticks=3, maxticks=6))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    axes.grid(visible=False, axis="x")
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0)
    values = pd.concat([tonnes, marks], axis="columns", sort=True).round().rename_axis("Day")
    return Chart(figure, title, f"Bars of tonnes by day: {fmt.listing(tonnes)}.", values=values)
