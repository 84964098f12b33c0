"""The pictures of the Aadhaar and counts reports."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, DateFormatter
from matplotlib.ticker import MaxNLocator

from tailwatch.anomalies.layout import PERIOD_DAYS, Layout
from tailwatch.anomalies.models.scan import Scan
from tailwatch.anomalies.overview import whole_log
from tailwatch.common import fmt
from tailwatch.report import Chart, theme


def episode(layout: Layout, course: pd.DataFrame, alert: pd.Series) -> Chart:
    """Observed against expected counts around one episode."""
    figure, axes = theme.canvas("small")
    _bars(axes, layout, course, alert.to_frame().T, points=150)
    name = layout.word(alert["view"])
    return Chart(figure, "", f"Bars of {name} by {layout.period}, with those expected as a line.")


def whole(scan: Scan, alerts: pd.DataFrame, view: str) -> Chart | None:
    """All units together in the latest periods, with the whole log's findings shaded."""
    layout, course = scan.layout, whole_log(scan, view)
    if course.empty:
        return None
    found = alerts[alerts["finding"] & ((alerts["scope"] == "all") | (len(scan.places) == 1))]
    found = found[found["view"].isin([view, *layout.views[view]])]
    figure, axes = theme.canvas("wide", height=2.4)
    _bars(axes, layout, course, found[found["last_date"] >= course["date"].min()], points=450)
    title = fmt.say(
        "{name}[ in all {units}], {first:day} to {last:day}",
        name=layout.word(view).capitalize(),
        units=layout.word("units") if len(scan.places) > 1 else None,
        first=course["date"].min(),
        last=course["date"].max(),
    )
    return Chart(figure, title, "Bars of the total count, with that expected as a line.")


def _bars(
    axes: Axes, layout: Layout, course: pd.DataFrame, shaded: pd.DataFrame, points: int
) -> None:
    """Counts as bars that share so many `points` of width, and expected counts as a line."""
    step, dates = PERIOD_DAYS[layout.period], course["date"]
    half, inside = pd.Timedelta(days=step / 2), np.zeros(len(course), bool)
    for first, last in zip(shaded["first_date"], shaded["last_date"], strict=True):
        axes.axvspan(first - half, last + half, color=theme.ALERT, alpha=0.18, linewidth=0)
        inside |= dates.between(first, last).to_numpy()
    width = min(points * step / ((dates.max() - dates.min()).days + step), 8)
    colours = np.where(inside, theme.ALERT, theme.MUTED).tolist()
    axes.vlines(dates, 0, course["observed"], colours, lw=width, capstyle="butt")
    expected = course["expected"].set_axis(dates)
    gaps = dates[dates.diff() > pd.Timedelta(days=4 * step)] - half  # the line breaks there
    axes.plot(
        expected.reindex(expected.index.union(gaps)), color=theme.colour("recommended"), lw=1.2
    )
    axes.xaxis.set(
        major_locator=AutoDateLocator(minticks=2, maxticks=5),
        major_formatter=DateFormatter("%d %b" if step == 1 else "%b %y"),
    )
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(ylabel=f"Count a {layout.period}", ylim=(0, None))
    axes.grid(False, axis="x")


def finding_map(scan: Scan, episodes: pd.DataFrame) -> Chart | None:
    """Units at their coordinates, in the group of the first of the `episodes`, which are marked."""
    layout, places = scan.layout, scan.places.dropna(subset=["latitude", "longitude"])
    members = episodes.loc[episodes["search"] != "all", "members"].explode()
    members = members[members.isin(places.index)].astype(int)
    if members.empty:
        return None
    where = "Everywhere"
    if places[layout.group].nunique() > 1:  # one picture of distant towns would show only dots
        where = places[layout.group][members.iloc[0]]
        places = places[places[layout.group] == where]
    figure, axes = theme.canvas(height=3.4)
    size, marked = float(np.clip(4000 / len(places), 2, 16)), places[places.index.isin(members)]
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
