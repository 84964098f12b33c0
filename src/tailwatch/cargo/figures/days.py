"""Charts of what is coming, and of how such forecasts did before."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter, DayLocator

from tailwatch.cargo.figures import names
from tailwatch.cargo.load.calls import ALL_CARGO, OTHER_CARGO
from tailwatch.report import Chart, fmt, theme

_MOST_DAYS = 92
_UNSEEN = 0.001  # a share of the tonnes too small to draw
_TIGHT_LEGEND = {"handlelength": 1, "handletextpad": 0.3, "columnspacing": 1}
_CARGO_COLOURS = [theme.VERMILION, theme.INK, theme.GREEN, theme.SKY, theme.ORANGE]
_LOGGED = "Already logged"


def coming_days(days: pd.DataFrame) -> list[Chart]:
    """For each target, expected tonnes by day, stacked by cargo type, with the day's range."""
    if days.empty:
        return []
    # A type's share of either target earns it a colour; the rest are pooled.
    parts = days[days["cargo"] != ALL_CARGO]
    share = parts["expected"] / parts.groupby("target")["expected"].transform("sum")
    largest = share.groupby(parts["cargo"]).sum().drop(OTHER_CARGO, errors="ignore")
    palette = dict(zip(largest.nlargest(len(_CARGO_COLOURS)).index, _CARGO_COLOURS, strict=False))
    palette |= {OTHER_CARGO: theme.PINK, ALL_CARGO: theme.colour("recommended")}
    days = days.assign(cargo=days["cargo"].where(days["cargo"].isin(palette), OTHER_CARGO))
    return [_coming(str(target), rows, palette) for target, rows in days.groupby("target")]


def rehearsed_days(rehearsed: pd.DataFrame, daily: pd.DataFrame) -> list[Chart]:
    """For each target, the later days as they would have been forecast, and as they were."""
    charts = []
    totals = rehearsed[rehearsed["cargo"] == ALL_CARGO]
    for score in daily[daily["cargo"] == ALL_CARGO].itertuples():
        days = totals[totals["target"] == score.target].tail(_MOST_DAYS)
        figure, axes = theme.canvas()
        colour = theme.colour("recommended")
        axes.vlines(days["day"], days["low"], days["high"], colour, alpha=0.3, lw=3, label="Range")
        axes.scatter(days["day"], days["expected"], color=colour, marker="_", label="Expected")
        axes.scatter(days["day"], days["actual"], 10, theme.colour("actual"), label="Actual")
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
    # The days after the list ends hold only its stragglers.
    last = max(totals["day"][totals["listed"]].max(), busiest["day"])
    shown = (days["day"] <= last) & ((days["day"] - busiest["day"]).abs().dt.days <= _MOST_DAYS)
    days, totals = days[shown], totals[shown[totals.index]]
    parts = days[days["cargo"] != ALL_CARGO] if days["cargo"].nunique() > 1 else totals
    stacked = parts.pivot_table("expected", "day", "cargo", "sum")
    figure, axes = theme.canvas(height=2.8)
    bottom = np.zeros(len(totals))
    for cargo in (
        c for c in palette if c in stacked and stacked[c].sum() > _UNSEEN * stacked.sum().sum()
    ):
        # Matplotlib leaves labels that start with an underscore out of a legend.
        label = f" {cargo}"[:20]
        axes.bar(
            stacked.index, stacked[cargo], 0.75, bottom, color=palette[cargo], label=label, lw=0
        )
        bottom = bottom + stacked[cargo].to_numpy()
    axes.vlines(totals["day"], totals["low"], totals["high"], theme.MUTED, lw=1.3, label="Range")
    if totals["alongside"].any():
        style = {"color": theme.MUTED, "alpha": 0.3, "lw": 0, "label": _LOGGED}
        axes.bar(totals["day"], totals["alongside"], 0.75, bottom, **style)
    _day_axes(axes, totals["day"], target)
    title = (
        f"The expected calls' {target} peaks on {fmt.day(busiest['day'])}, at about"
        f" {names.tonnes(busiest['expected'])}"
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
    axes.legend(
        ncols=3 if len(axes.containers) > 3 else 4,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        borderaxespad=0,
        **_TIGHT_LEGEND,
    )
