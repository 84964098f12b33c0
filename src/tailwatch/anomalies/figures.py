"""The pictures of the Aadhaar and counts reports."""

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, DateFormatter

from tailwatch.anomalies.layout import PERIOD_DAYS, Layout
from tailwatch.anomalies.load import POSITION
from tailwatch.anomalies.overview import Selection
from tailwatch.report import Chart, show, theme

PERIODS_SHOWN = 90


def counts(layout: Layout, course: pd.DataFrame, found: pd.DataFrame, title: str) -> Chart | None:
    """Counts as bars, marked between the dates of each row `found`, and expected ones as a line."""
    if course.empty:
        return None
    step, course = pd.Timedelta(days=PERIOD_DAYS[layout.period]), course.set_index("date")
    figure, axes = theme.canvas("low")
    axes.bar(course.index, course["observed"], 0.8 * step, color=theme.MUTED, lw=0, label="Counted")
    gaps = course.index[course.index.diff() > 4 * step] - step  # the line breaks there
    axes.plot(course["expected"].reindex(course.index.union(gaps)), lw=1.2, label="Expected")
    for row in found.itertuples():
        span = row.first_date - step / 2, row.last_date + step / 2
        axes.axvspan(*span, color=theme.ALERT, alpha=0.3, lw=0)
    axes.xaxis.set_major_locator(AutoDateLocator(minticks=2, maxticks=5))
    axes.xaxis.set_major_formatter(DateFormatter("%d %b" if step.days == 1 else "%b %y"))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderpad=0, borderaxespad=0)
    values = course[["observed", "expected"]].set_axis(["Counted", "Expected"], axis=1)
    values = values.mask(values >= 10, values.round())
    alt = "Counts as bars, with those expected as a line and any finding shaded."
    return Chart(figure, title, alt, values=values.reset_index(names="Date"))


def total(own: Selection, view: str) -> Chart | None:
    """The selected units together, in the latest periods."""
    layout = own.scan.layout
    course = own.daily.groupby("date")[[f"total_{view}", f"expected_{view}"]].sum(min_count=1)
    course = course.set_axis(["observed", "expected"], axis=1).dropna().tail(PERIODS_SHOWN)
    title = f"{layout.heading(view)} in total, by {layout.period}"
    return counts(layout, course.reset_index(), own.alerts[:0], title)


def finding_map(own: Selection) -> Chart | None:
    """The group of the first local finding that has a position, with all such findings marked."""
    layout, places = own.scan.layout, own.scan.places.dropna(subset=POSITION)
    members = own.episodes[own.alerts["headline"]].query("search in ['unit', 'spread']")["members"]
    if not (members := [at for at in members.explode() if at in places.index]):
        return None
    group = places[layout.group][members[0]]  # one picture of distant towns would show only dots
    places = places[places[layout.group] == group].assign(finding=lambda p: p.index.isin(members))
    places = places.sort_values("finding").set_index(layout.unit)[[*POSITION, "finding"]]
    colours = np.where(places["finding"], theme.ALERT, theme.MUTED)
    title = f"{group if own.scan.groups.any() else 'Map'}: findings are in orange"
    return show.plot(places, title, kind="scatter", x="longitude", y="latitude", c=colours)
