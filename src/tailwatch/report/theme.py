"""The one plot style: a colour-blind-safe palette in which each method keeps its colour."""

from functools import cache
from typing import Any, Literal

import matplotlib
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common colour blindnesses.
BLUE, ORANGE, GREEN, PINK, SKY, VERMILION = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
)
INK = "#1d2733"
MUTED = "#8a94a0"
ALERT = VERMILION
PALETTE = [BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, MUTED, INK]
SEQUENTIAL = "YlGnBu"

_METHODS = {
    "recommended": ("Recommended", BLUE),
    "reference": ("Reference", ORANGE),
    "naive": ("Naive rule", MUTED),
    "deadline": ("Deadline rule", MUTED),
    "baseline_state": ("Current-state rule", GREEN),
    "baseline_kinetic": ("Slowdown rule", PINK),
    "plain": ("No balancing", MUTED),
    "expected": ("Expected value", SKY),
    "mean": ("Always the mean", MUTED),
    "smogn": ("SMOGN", GREEN),
    "lds": ("LDS", PINK),
    "smogn_lds": ("SMOGN and LDS", ORANGE),
    "actual": ("Actual", INK),
}

Size = Literal["small", "low", "normal", "wide"]
INCHES: dict[Size, tuple[float, float]] = {
    "small": (3.6, 1.7),
    "low": (4.4, 1.8),  # for the first screen, where the list must show under it on a phone
    "normal": (4.8, 3.1),
    "wide": (9.6, 3.3),
}


def colour(method: str) -> str:
    return _METHODS[method][1]


def label(method: str) -> str:
    return _METHODS[method][0]


@cache
def apply() -> None:
    """Make this the style of every figure, the analyst's own included."""
    rc: dict[Any, Any] = {
        "axes.axisbelow": True,
        "axes.edgecolor": "#c5ccd4",
        "axes.grid": True,
        "axes.labelcolor": INK,
        "axes.prop_cycle": f"cycler(color={PALETTE})",
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.formatter.useoffset": False,
        "date.converter": "concise",
        "axes.titlesize": 10,
        "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
        "grid.color": "#e9edf1",
        "image.cmap": SEQUENTIAL,
        "legend.fontsize": 9.5,
        "legend.frameon": False,
        "lines.linewidth": 1.7,
        "lines.markersize": 4.8,
        "lines.solid_capstyle": "round",
        "patch.edgecolor": "white",
        "patch.force_edgecolor": True,
        "patch.linewidth": 0.8,
        "svg.fonttype": "none",  # the browser draws the text, so every script displays
        "svg.hashsalt": "tailwatch",
        "text.color": INK,
        "text.parse_math": False,  # a name between two $ is not a formula
        "xtick.bottom": False,
        "xtick.color": INK,
        "xtick.labelsize": 9.5,
        "ytick.color": INK,
        "ytick.labelsize": 9.5,
        "ytick.left": False,
    }
    matplotlib.rcParams.update(rc)


def canvas(
    size: Size = "normal", rows: int = 1, height: float | None = None, **subplots: Any
) -> tuple[Figure, Any]:
    """A figure and its axes: one panel, or `rows` stacked ones. `height` is in inches."""
    apply()
    width, panel = INCHES[size]
    figure = Figure(figsize=(width, height or panel * (0.4 + 0.6 * rows)), layout="constrained")
    return figure, figure.subplots(rows, **subplots)
