"""The Aadhaar report's pictures."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import LogNorm
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from tailwatch.aadhaar.evaluate.grading import METHODS
from tailwatch.report import Chart, fmt, theme

LEVEL_COLOURS = {"Monitor": theme.INK, "High Risk": theme.ALERT}
LONGEST_LABEL = 22


def episode(course: pd.DataFrame, pincode: str) -> Chart:
    """Observed against expected updates around one alert."""
    figure, axes = theme.canvas("small")
    expected = theme.colour("recommended")
    sns.lineplot(course, x="date", y="expected", color=expected, linewidth=1.2, ax=axes)
    during, half_day = course[course["in_episode"]], pd.Timedelta(hours=12)
    span = during["date"].min() - half_day, during["date"].max() + half_day
    axes.axvspan(*span, color=theme.ALERT, alpha=0.18, linewidth=0)
    colours = np.where(course["in_episode"], theme.ALERT, theme.MUTED)
    axes.bar(course["date"], course["observed"], color=colours, width=0.8, linewidth=0)
    axes.xaxis.set(
        major_locator=AutoDateLocator(minticks=2, maxticks=5),
        major_formatter=DateFormatter("%d %b"),
    )
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel=None, ylabel="Updates a day", ylim=(0, None))
    axes.grid(False, axis="x")
    alt = f"Daily updates in pincode {pincode} as bars, with the expected number as a line."
    return Chart(figure, "", alt)


def alert_map(positions: pd.DataFrame, place: str) -> Chart:
    """Pincodes at their coordinates, with current alerts marked and the highest named."""
    figure, axes = theme.canvas(height=3.8)
    where: dict[str, Any] = {"x": "longitude", "y": "latitude", "ax": axes, "linewidth": 0}
    size = float(np.clip(4000 / len(positions), 2, 14))
    sns.scatterplot(positions, color=theme.MUTED, alpha=0.5, s=size, label="No alert", **where)
    for scale, (level, colour) in enumerate(LEVEL_COLOURS.items(), start=2):
        marked = positions[positions["level"] == level]
        sns.scatterplot(marked, color=colour, s=scale * size, label=level, **where)
    for top in positions.dropna().nlargest(1, "peak_risk").itertuples():
        at = top.longitude, top.latitude
        backing = {"facecolor": "white", "alpha": 0.8, "pad": 1}
        axes.annotate(top.pincode, at, (7, 5), textcoords="offset points", bbox=backing)
    stretch = 1 / np.cos(np.radians(min(positions["latitude"].abs().median(), 80)))
    axes.set_aspect(stretch, "datalim")
    axes.set(xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    mapped = fmt.plural(len(positions), "mapped pincode")
    title = f"{place}: {fmt.count(positions['level'].count())} of {mapped} on alert"
    return Chart(figure, title, f"{place}: a map of pincodes, with alerts marked by level.")


def alert_grid(grid: pd.DataFrame) -> Chart:
    """Pincodes on alert, by district and day."""
    most = max(grid.max(axis=None), 1)
    figure = _heat_map(
        grid,
        cmap=theme.SEQUENTIAL,
        vmin=0,
        vmax=most,
        cbar_kws={"label": "Pincodes on alert", "ticks": MaxNLocator(4, integer=True)},
    )
    days = fmt.plural(grid.shape[1], "day")
    title = f"{grid.index[0]} had the most alerts in the last {days}"
    if not grid.sum(axis=None):
        title = f"No pincode was on alert in the last {days}"
    return Chart(
        figure, title, "A heat map of the number of pincodes on alert, by district and day."
    )


def volume_grid(grid: pd.DataFrame) -> Chart | None:
    """Each district's volume against what is typical for the weekday."""
    if grid.isna().all(axis=None):
        return None
    figure = _heat_map(
        grid.clip(lower=0.25),
        cmap=theme.DIVERGING,
        norm=LogNorm(0.25, 4),
        cbar_kws={"label": "Times typical volume", "ticks": [0.25, 0.5, 1, 2, 4]},
    )
    district, day = grid.stack().idxmin()
    title = (
        f"The quietest district-day was {fmt.day(day)} in {district}, at"
        f" {fmt.percent(grid.loc[district, day])} of typical volume"
    )
    return Chart(figure, title, "A heat map of volume against typical volume, by district and day.")


def caught(shares: pd.DataFrame | None, trait: str) -> Chart | None:
    """The share of plants caught by each method, by `size` or `volume`."""
    if shares is None:
        return None
    by_size = trait == "size"
    names = [f"{value:g}×" if by_size else value for value in shares[trait]]
    methods = [method for method in METHODS if method in shares]
    long = shares.assign(name=names).melt("name", methods, "method", "share")
    figure, axes = theme.canvas()
    sns.barplot(
        long.assign(method=long["method"].map(theme.label)),
        x="name",
        y="share",
        hue="method",
        palette=[theme.colour(method) for method in methods],
        saturation=1,
        ax=axes,
    )
    xlabel = "Size of the planted rise or drop" if by_size else "Pincode's typical updates a day"
    axes.set(xlabel=xlabel, ylabel="Plants caught", ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1)
    low, high = (fmt.percent(share) for share in shares["recommended"].iloc[[0, -1]])
    ends = ("smallest", "largest") if by_size else ("quietest", "busiest")
    subject = "plants" if by_size else "pincodes' plants"
    title = f"We catch {low} of the {ends[0]} {subject}, and {high} of the {ends[1]}"
    return Chart(figure, title, f"Bars of the share of plants that each method caught, by {trait}.")


def _heat_map(grid: pd.DataFrame, **style: Any) -> Any:
    figure, axes = theme.canvas("wide", height=1.2 + 0.2 * max(len(grid), 3))
    names = [
        name if len(name) <= LONGEST_LABEL else name[: LONGEST_LABEL - 1] + "…"
        for name in map(str, grid.index)
    ]
    sns.heatmap(
        grid.astype(float), xticklabels=False, yticklabels=False, rasterized=True, ax=axes, **style
    )
    ticks = np.arange(grid.shape[1])[::-14]
    axes.set_xticks(ticks + 0.5, [fmt.day(day) for day in grid.columns[ticks]])
    axes.set_yticks(np.arange(len(grid)) + 0.5, names)
    axes.set(xlabel=None, ylabel=None, facecolor="#d9dde2")
    axes.grid(False)
    return figure
