"""The pictures of the Aadhaar and counts reports."""

import pandas as pd

from tailwatch.anomalies.layout import PERIOD_DAYS, Layout
from tailwatch.anomalies.load import POSITION
from tailwatch.anomalies.overview import Selection
from tailwatch.report import Chart, draw

PERIODS_SHOWN = 90


def counts(layout: Layout, course: pd.DataFrame, found: pd.DataFrame, title: str) -> Chart | None:
    """Counts as bars, marked between the dates of each row `found`, and expected ones as a line."""
    if course.empty:
        return None
    course = course.set_index("date").rename(columns={"observed": "Counted"})
    line, days = course["expected"].rename("Expected"), PERIOD_DAYS[layout.period]
    shade = zip(found["first_date"], found["last_date"], strict=True)
    return draw.timeline(course[["Counted"]], title, days=days, line=line, shade=shade)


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
    places = places.set_index(layout.unit)[[*POSITION, "finding"]]
    title = f"{group if own.scan.groups.any() else 'Map'}: findings are in orange"
    return draw.places(places, title)
