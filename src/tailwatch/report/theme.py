"""The one plot style, with a palette that suits colour-blind readers."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INK, MUTED, GRID = "#1d2733", "#8a94a0", "#e9edf1"
# Okabe and Ito's colours, which stay distinct under the common colour blindnesses.
BLUE, ALERT = "#0072b2", "#d55e00"
PALETTE = [BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", ALERT, MUTED, INK]


@cache
def apply() -> None:
    """Make this the style of every Matplotlib figure, the analyst's own included."""
    import seaborn  # with Matplotlib it takes a second to import, and a quick run needs neither

    settings = {
        "axes.formatter.useoffset": False,
        "axes.spines.right": False,
        "axes.spines.top": False,
        "date.converter": "concise",
        "grid.color": GRID,
        "legend.frameon": False,
        "svg.fonttype": "none",  # the browser draws the text, so every script displays
        "svg.hashsalt": "tailwatch",
        "text.parse_math": False,  # a name between two $ is not a formula
    }
    seaborn.set_theme("paper", "whitegrid", PALETTE, font_scale=1.1, rc=settings)


def canvas(**subplots: Any) -> tuple["Figure", Any]:
    """A figure in this style, and the axes that `Figure.subplots` makes with these keywords."""
    from matplotlib.figure import Figure

    apply()
    figure = Figure(figsize=(4.8, 3.1), layout="constrained")
    return figure, figure.subplots(**subplots)
