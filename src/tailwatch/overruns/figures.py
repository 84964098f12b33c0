"""The charts of the overruns page."""

from collections.abc import Iterator

import pandas as pd

from tailwatch.report import Chart, draw, fmt

_BARS = 4  # as many as a phone shows at a glance
_MEASURES = {"slip": ("Months late", 1), "growth": ("Cost growth (%)", 100)}


def largest(values: pd.Series, title: str) -> Chart | None:
    """The values furthest from zero, each as a bar under its project's name."""
    top = values[values.abs() > 0].sort_values(key=abs, ascending=False, kind="stable").head(_BARS)
    return draw.bars(top.rename_axis("Project").to_frame(), title) if len(top) else None


def outside_view(view: pd.DataFrame) -> Iterator[Chart]:
    """P50 and P80 of slip and of cost growth by years watched, with the projects behind each."""
    for name, (label, scale) in _MEASURES.items():
        if len(rows := view.dropna(subset=f"{name}_p50")):
            after = zip(rows["after"].str.capitalize(), rows[f"{name}_projects"], strict=True)
            labels = [f"{when} ({fmt.plural(projects, 'project')})" for when, projects in after]
            values = scale * rows[[f"{name}_p50", f"{name}_p80"]].to_numpy()
            drawn = pd.DataFrame(values, pd.Index(labels, name="After"), ["P50", "P80"])
            yield draw.bars(drawn, f"{label}, by the time since a first report", fmt.count)
