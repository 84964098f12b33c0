"""The charts of the overruns page."""

import pandas as pd

from tailwatch.report import Chart, fmt, theme

_BARS, _LONGEST_NAME = 4, 48  # as many as a phone shows at a glance
_MEASURES = {"slip": ("Months late", 1), "growth": ("Cost growth (%)", 100)}


def largest(values: pd.Series, title: str) -> Chart | None:
    """The values furthest from zero, each as a bar under its project's name. Cuts are blue."""
    top = values[values.abs() > 0].sort_values(key=abs, ascending=False, kind="stable").head(_BARS)
    if top.empty:
        return None
    figure, axes = theme.canvas("low")
    longest = abs(top.iloc[0])
    for place, (name, value) in enumerate(top.items()):
        axes.barh(place, abs(value), 0.3, color=theme.ALERT if value > 0 else theme.BLUE)
        axes.text(0, place - 0.22, fmt.compact(value), weight="bold")
        axes.text(0.22 * longest, place - 0.22, _short(str(name)), clip_on=True)
    axes.set(xlim=(0, longest), ylim=(_BARS - 0.8, -0.6))
    axes.set_axis_off()
    alt = "; ".join(f"{name}: {fmt.compact(value)}" for name, value in top.items())
    return Chart(figure, title, alt, values=top.round(2).rename_axis("Project").to_frame())


def outside_view(view: pd.DataFrame) -> Chart:
    """P50 and P80 of slip and of cost growth by years watched, with the projects behind each."""
    given = {name: scale for name, scale in _MEASURES.items() if view[f"{name}_p50"].count()}
    figure, panels = theme.canvas(rows=len(given), squeeze=False)
    values = pd.DataFrame(index=pd.Index(view["after"], name="After"))
    for axes, (name, (label, scale)) in zip(panels.flat, given.items(), strict=True):
        drawn = scale * view[[f"{name}_p50", f"{name}_p80"]].set_axis(["P50", "P80"], axis=1)
        counts = view[f"{name}_projects"].fillna(0)
        drawn.index = (
            view["after"].str.capitalize() + "\n" + counts.map(lambda n: f"{n:,.0f}\nprojects")
        )
        drawn.plot.bar(ax=axes, rot=0, xlabel="", ylabel=label, color=[theme.SKY, theme.BLUE])
        for bars, (level, column) in zip(axes.containers, drawn.items(), strict=True):
            axes.bar_label(bars, column.map(fmt.count))
            values[f"{label}, {level}"] = column.round().to_numpy()
        axes.margins(y=0.15)
        axes.grid(visible=False)
        values[f"{label}, projects"] = counts.to_numpy()
    title = "How far projects moved from their first report"
    return Chart(figure, title, "Slip and cost growth by years since a first report", values=values)


def _short(name: str) -> str:
    name = " ".join(name.split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
