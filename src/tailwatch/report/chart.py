"""A figure with its takeaway and its alt text."""

import base64
import io
import re
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwatch.report.fields import Field
from tailwatch.report.markup import Html, part
from tailwatch.report.result_table import ResultTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LARGEST_DRAWING = 120_000  # bytes; past this the marks become pixels and the text stays text
_UNITS = {"tn": 1e12, "bn": 1e9, "m": 1e6, "k": 1e3}


@dataclass(frozen=True)
class Chart:
    """A Matplotlib figure or the text of an SVG. `title` states the takeaway.

    `alt` says what is drawn, and `values` are the figures drawn, for those who cannot see them.
    """

    figure: "Figure | str"
    title: str
    alt: str
    values: pd.DataFrame | None = None

    def table(self) -> Html | None:
        """The values as a table. An index that has a name is its first column."""
        if self.values is None:
            return None
        values = self.values.reset_index(drop=not self.values.index.name, allow_duplicates=True)
        fields = {str(at): Field(str(label)) for at, label in enumerate(values)}
        rows = values.set_axis([*fields], axis="columns")
        return ResultTable(rows, fields, caption=f"Values: {self.title}").html()

    def image(self) -> str:
        """The drawing as an SVG data address."""
        svg = self.figure if isinstance(self.figure, str) else _as_svg(self.figure)
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return part("charts", [self])._repr_mimebundle_()


def short_number(value: float, _position: int = 0) -> str:
    """A label for an axis.

    >>> [short_number(value) for value in (0.01, 2500, 20_000, 1.5e6)]
    ['0.01', '2,500', '20k', '1.5m']
    """
    if abs(value) < 10_000:
        return f"{value:,g}"
    return next(f"{value / size:g}{unit}" for unit, size in _UNITS.items() if abs(value) >= size)


def _as_svg(figure: "Figure") -> str:
    from matplotlib.ticker import LogFormatter, NullFormatter, ScalarFormatter

    # Matplotlib would label these axes with powers of ten.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        formatter, (low, high) = axis.get_major_formatter(), sorted(axis.get_view_interval())
        if isinstance(formatter, LogFormatter):
            axis.set_major_formatter(short_number)
            axis.set_minor_formatter(short_number if high < 10 * low else NullFormatter())
        elif isinstance(formatter, ScalarFormatter) and max(-low, high) >= 10_000:
            axis.set_major_formatter(short_number)
    if len(svg := _saved(figure)) <= _LARGEST_DRAWING:
        return svg
    for axes in figure.axes:
        for mark in (*axes.collections, *axes.lines, *axes.patches):
            mark.set_rasterized(True)
    return _saved(figure)


def _saved(figure: "Figure") -> str:
    drawing, unsigned = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with warnings.catch_warnings():
        # Matplotlib only measures the text; the browser finds a font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure.savefig(drawing, format="svg", dpi=150, metadata=unsigned)
    svg = drawing.getvalue()
    return re.sub(r"\s*\n\s*", " ", svg[svg.index("<svg") :])
