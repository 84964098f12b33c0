"""Charts of what is coming, and of how such forecasts did before."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, DayLocator

from tailwatch.cargo.figures import words
from tailwatch.cargo.outlook import ALL_CARGO, Outlook
from tailwatch.report import Chart, fmt, theme

_MOST_DAYS = 92
_TIGHT_LEGEND = {"handlelength": 1, "handletextpad": 0.3, "columnspacing": 1}
_CARGO_COLOURS = [theme.VERMILION, theme.INK, theme.GREEN, theme.SKY]


def coming_days(outlook: Outlook) -> list[Chart]:
    """For each target, expected tonnes by day, stacked by cargo type, with the day's range."""
    types = outlook.days.loc[outlook.days["cargo"] != ALL_CARGO, "cargo"].unique()
    palette = dict(zip(types, [*_CARGO_COLOURS, *theme.PALETTE], strict=False))
    palette[ALL_CARGO] = theme.colour("recommended")
    return [_coming(str(t), days, palette) for t, days in outlook.days.groupby("target")]


def rehearsed_days(rehearsal: Outlook, daily: pd.DataFrame) -> list[Chart]:
    """For each target, the later days as they would have been forecast, and as they were."""
    charts = []
    totals = rehearsal.days[rehearsal.days["cargo"] == ALL_CARGO]
    for score in daily[daily["cargo"] == ALL_CARGO].itertuples():
        days = totals[totals["target"] == score.target].tail(_MOST_DAYS)
        figure, axes = theme.canvas()
        colour = theme.colour("recommended")
        axes.vlines(days["day"], days["low"], days["high"], colour, alpha=0.3, lw=3, label="Range")
        marks = {"data": days, "x": "day", "ax": axes}
        sns.scatterplot(**marks, y="expected", color=colour, marker="_", lw=1.5, label="Expected")
        sns.scatterplot(**marks, y="actual", color=theme.colour("actual"), s=12, label="Actual")
        _day_axes(axes, days["day"], score.target)
        title = (
            f"Daily {score.target} fell within its range on {score.held} of"
            f" {fmt.plural(score.days, 'later day')}"
        )
        alt = f"Expected and actual tonnes to {score.target} on each later day, with the range."
        charts.append(Chart(figure, title, alt))
    return charts


def _coming(target: str, days: pd.DataFrame, palette: dict[str, str]) -> Chart:
    totals = days[days["cargo"] == ALL_CARGO]
    busiest = totals.loc[totals["expected"].idxmax()]
    # One stray date must not squeeze the rest into a sliver.
    near = (days["day"] - busiest["day"]).abs() <= pd.Timedelta(days=_MOST_DAYS)
    days, totals = days[near], totals[near[totals.index]]
    parts = days[days["cargo"] != ALL_CARGO] if days["cargo"].nunique() > 1 else totals
    figure, axes = theme.canvas(height=2.7)
    bottom = np.zeros(len(totals))
    for cargo, rows in parts.groupby("cargo", sort=False):
        # Matplotlib leaves labels that start with an underscore out of a legend.
        label = f" {cargo}"[:24]
        axes.bar(
            rows["day"], rows["expected"], 0.75, bottom, color=palette[cargo], label=label, lw=0
        )
        bottom = bottom + rows["expected"].to_numpy()
    axes.vlines(totals["day"], totals["low"], totals["high"], theme.MUTED, lw=1.3, label="Range")
    _day_axes(axes, totals["day"], target)
    title = (
        f"{target.capitalize()} peaks on {fmt.day(busiest['day'])}, at about"
        f" {words.tonnes(busiest['expected'])}"
    )
    return Chart(figure, title, f"Bars of the expected tonnes to {target} by day and cargo type.")


def _day_axes(axes: Axes, days: pd.Series, target: str) -> None:
    margin = pd.Timedelta(days=0.8)
    axes.set(xlabel=None, ylabel=f"Tonnes to {target}", ylim=(0, None))
    axes.set_xlim(days.min() - margin, days.max() + margin)
    few = days.max() - days.min() < pd.Timedelta(days=8)
    axes.xaxis.set_major_locator(DayLocator() if few else AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b"))
    axes.grid(visible=False, axis="x")
    axes.legend(ncols=5, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, **_TIGHT_LEGEND)
