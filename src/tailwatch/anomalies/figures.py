"""The pictures of the Aadhaar and counts reports."""

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.ticker import MaxNLocator

from tailwatch.anomalies.alerts.overview import members
from tailwatch.anomalies.layout import PERIOD_DAYS, Layout, recent
from tailwatch.common import fmt
from tailwatch.report import Chart, theme

GRID_GROUPS, GRID_PERIODS = 20, 90
LONGEST_LABEL = 22


def episode(layout: Layout, course: pd.DataFrame, alert: pd.Series) -> Chart:
    """Observed against expected counts around one episode."""
    figure, axes = theme.canvas("small")
    step = PERIOD_DAYS[layout.period]
    half = pd.Timedelta(days=step / 2)
    span = alert["first_date"] - half, alert["last_date"] + half
    axes.axvspan(*span, color=theme.ALERT, alpha=0.18, linewidth=0)
    colours = np.where(course["date"].between(*span), theme.ALERT, theme.MUTED)
    width = 150 * step / ((course["date"].max() - course["date"].min()).days + step)
    axes.vlines(course["date"], 0, course["observed"], colours, lw=min(width, 8), capstyle="butt")
    axes.plot(course["date"], course["expected"], color=theme.colour("recommended"), lw=1.2)
    axes.xaxis.set(
        major_locator=AutoDateLocator(minticks=2, maxticks=5),
        major_formatter=DateFormatter("%d %b" if step == 1 else "%b %y"),
    )
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(ylabel=f"Count a {layout.period}", ylim=(0, None))
    axes.grid(False, axis="x")
    name = layout.word(alert["view"])
    return Chart(figure, "", f"Bars of {name} by {layout.period}, with those expected as a line.")


def finding_map(layout: Layout, scores: pd.DataFrame, findings: pd.DataFrame) -> Chart | None:
    """Units at their coordinates, around the first current finding, with findings marked."""
    places = layout.places(scores).dropna(subset=["latitude", "longitude"])
    found = places[layout.unit].isin(members(layout, findings))
    if not found.any():
        return None
    where = "Everywhere"
    if places[layout.group].nunique() > 1:  # one picture of distant towns would show only dots
        groups = findings[layout.group]
        shown = places.loc[found, layout.group]
        where = [*groups[groups.isin(shown)], *shown][0]
        places = places[places[layout.group] == where]
    figure, axes = theme.canvas(height=3.4)
    size, marked = float(np.clip(4000 / len(places), 2, 16)), places[found[places.index]]
    axes.scatter("longitude", "latitude", size, theme.MUTED, data=places, lw=0, label="Others")
    axes.scatter(
        "longitude", "latitude", 3 * size, theme.ALERT, data=marked, lw=0, label="In a finding"
    )
    axes.set_aspect(1 / np.cos(np.radians(min(places["latitude"].abs().median(), 80))), "datalim")
    axes.set(xlabel="Longitude (°E)", ylabel="Latitude (°N)")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    title = (
        f"{where}: {fmt.count(len(marked))} of {fmt.count(len(places))} mapped"
        f" {layout.word('units')} in a current finding"
    )
    return Chart(figure, title, f"A map of {layout.word('units')}, with findings marked.")


def volume_grid(layout: Layout, volume: pd.DataFrame) -> Chart | None:
    """The largest groups' volume against what is typical for the weekday."""
    volume, step = volume.dropna(subset="typical"), PERIOD_DAYS[layout.period]
    if volume.empty:
        return None
    volume = volume[recent(volume["date"], volume["date"].max(), GRID_PERIODS * step)]
    sums = volume.groupby([layout.group, "date"])[["observed", "typical"]].sum()
    largest = sums["typical"].groupby(layout.group).sum().nlargest(GRID_GROUPS).index
    grid = (sums["observed"] / sums["typical"]).unstack().loc[largest]
    if step == 1:
        grid = grid.reindex(columns=pd.date_range(grid.columns.min(), grid.columns.max()))

    figure, axes = theme.canvas("wide", height=1.2 + 0.2 * max(len(grid), 3))
    style = {"cmap": theme.DIVERGING, "norm": LogNorm(0.25, 4), "interpolation": "none"}
    image = axes.imshow(grid.clip(lower=0.25), aspect="auto", **style)
    figure.colorbar(image, label="Times typical", ticks=[0.25, 0.5, 1, 2, 4]).minorticks_off()
    ticks = np.arange(grid.shape[1])[::-14]
    axes.set_xticks(ticks, [fmt.day(day) for day in grid.columns[ticks]])
    axes.set_yticks(range(len(grid)), [_short(str(name)) for name in grid.index])
    axes.set(facecolor="#d9dde2")
    axes.grid(False)
    group, day = grid.stack().idxmin()
    title = (
        f"Of the {layout.period}s shown, the quietest was {fmt.day(day)} ({group}), at"
        f" {fmt.percent(grid.loc[group, day])} of typical volume"
    )
    alt = f"A heat map of volume against typical volume, by {layout.word(layout.group)} and date."
    return Chart(figure, title, alt, latest=True)


def _short(name: str) -> str:
    return name if len(name) <= LONGEST_LABEL else name[: LONGEST_LABEL - 1] + "…"
