"""The one style of charts, with a palette that suits colour-blind readers."""

import io
import warnings
from functools import cache
from typing import Any

INK, MUTED, GRID = "#1d2733", "#8a94a0", "#e9edf1"
# Okabe and Ito's colours, which stay distinct under the common colour blindnesses.
BLUE, ALERT = "#0072b2", "#d55e00"
PALETTE = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ALERT, MUTED, INK]
_MOST_POINTS = 1000
_UNITS = {"tn": 1e12, "bn": 1e9, "m": 1e6, "k": 1e3}


@cache
def apply() -> None:
    """Make this the style of every Matplotlib figure, the analyst's own included."""
    import seaborn  # with Matplotlib it takes a second to import, and a quick run needs neither

    settings = {
        "axes.formatter.useoffset": False,
        "date.converter": "concise",
        "grid.color": GRID,
        "svg.fonttype": "none",  # the browser draws the text, so every script displays
        "svg.hashsalt": "tailwatch",
        "text.parse_math": False,  # a name between two $ is not a formula
    }
    seaborn.set_theme("paper", "whitegrid", PALETTE, font_scale=1.1, rc=settings)


def canvas(**subplots: Any) -> tuple[Any, Any]:
    """A Matplotlib figure in this style, and the axes that its `subplots` method makes."""
    from matplotlib.figure import Figure

    apply()
    figure = Figure(figsize=(4.8, 3.1), layout="constrained")
    return figure, figure.subplots(**subplots)


def short_number(value: float, _position: int = 0) -> str:
    """A label for an axis.

    >>> [short_number(value) for value in (0.01, 2500, 20_000, 1.5e6)]
    ['0.01', '2,500', '20k', '1.5m']
    """
    if abs(value) < 10_000:
        return f"{value:,g}"
    return next(f"{value / size:g}{unit}" for unit, size in _UNITS.items() if abs(value) >= size)


def as_svg(figure: Any) -> str:
    """A Matplotlib figure. A mark of many points becomes pixels, so that it cannot swell a page."""
    from matplotlib.ticker import LogFormatter, ScalarFormatter

    for axes in figure.axes:
        for mark in (*axes.collections, *axes.lines):
            points = mark.get_xydata() if mark in axes.lines else mark.get_offsets()
            mark.set_rasterized(len(points) > _MOST_POINTS)
        for axis in (axes.xaxis, axes.yaxis):  # plain numbers, in place of powers of ten
            numeric = isinstance(axis.get_major_formatter(), LogFormatter | ScalarFormatter)
            if numeric and (axis.get_scale() == "log" or max(abs(axis.get_view_interval())) > 9999):
                axis.set_major_formatter(short_number)
    drawing, unsigned = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with warnings.catch_warnings():
        # Matplotlib only measures the text; the browser finds a font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure.savefig(drawing, format="svg", dpi=150, metadata=unsigned)
    return "<svg" + drawing.getvalue().partition("<svg")[2]
