"""What SMOGN and LDS do to a target, drawn from the frames of `smogn_bins` and `lds_bins`."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from tailwatch.common import fmt
from tailwatch.report import theme
from tailwatch.report.chart import Chart


def smogn(bins: pd.DataFrame, target: str, rows: str = "rows") -> Chart:
    """The target before and after resampling. `rows` is the study's word for them."""
    figure, axes = theme.canvas()
    bars(axes, bins, "rows", color=theme.MUTED, label="As given")
    bars(axes, bins, "rows_after", color=theme.colour("smogn"), alpha=0.55, label="After SMOGN")
    axes.set(xlabel=target, ylabel=rows.capitalize())
    axes.legend()
    before, after = (
        fmt.percent(bins[f"rare_rows{when}"].sum() / bins[f"rows{when}"].sum())
        for when in ("", "_after")
    )
    title = f"SMOGN takes rare {rows} from {before} to {after} of all {rows}"
    if bins["rows"].equals(bins["rows_after"]):
        title = "SMOGN finds nothing to balance here"
    return Chart(figure, title, f"Histograms of {target} before and after SMOGN.")


def lds(bins: pd.DataFrame, target: str, rows: str = "rows") -> Chart:
    """The target's histogram, counted and smoothed, above the weights that follow."""
    figure, (counts, weights) = theme.canvas(rows=2, height=3.1, sharex=True)
    colour, used = theme.colour("lds"), bins.dropna(subset="weight")
    counts.fill_between(
        bins["value"], bins["count"], step="mid", color=theme.MUTED, lw=0, label="Counted"
    )
    counts.plot(bins["value"], bins["smoothed"], color=colour, label="Smoothed")
    counts.set(ylabel=rows.capitalize())
    counts.legend()
    weights.plot(used["value"], used["weight"], color=colour)
    weights.set(xlabel=target, ylabel="Weight", ylim=(0, None))
    spread = fmt.compact(used["weight"].max() / used["weight"].min())
    return Chart(
        figure,
        title=f"LDS gives the rarest {rows} {spread} times the weight of the commonest",
        alt=f"Histogram of {target} before and after smoothing, and each bin's weight.",
    )


def bars(axes: Axes, bins: pd.DataFrame, column: str, **style: Any) -> None:
    """One column of counts as a histogram."""
    widths = bins["high"] - bins["low"]
    axes.bar(bins["low"], bins[column], widths, align="edge", linewidth=0.3, **style)
