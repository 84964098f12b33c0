"""A figure with its takeaway and its alt text."""

import io
import re
import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogFormatter, NullFormatter, ScalarFormatter

from tailwatch.report import theme
from tailwatch.report.fields import Field
from tailwatch.report.markup import Html, data_uri, part
from tailwatch.report.result_table import ResultTable

_LARGEST_DRAWING = 120_000  # bytes; past this the marks become pixels and the text stays text
_UNITS = ((1e12, 1e12, "tn"), (1e9, 1e9, "bn"), (1e6, 1e6, "m"), (1e4, 1e3, "k"))


@dataclass(frozen=True)
class Chart:
    """`title` states the takeaway; `alt` says what is drawn, for those who cannot see it.

    `values` are the figures drawn, under plain headers, for readers who use a keyboard.
    """

    figure: Figure
    title: str
    alt: str
    values: pd.DataFrame | None = None

    @property
    def wide(self) -> bool:
        return self.figure.get_figwidth() > 1.3 * theme.INCHES["normal"][0]

    @property
    def low(self) -> bool:
        return self.figure.get_figwidth() == theme.INCHES["low"][0]

    def table(self) -> Html | None:
        """The values as a table. An index that has a name is its first column."""
        if self.values is None:
            return None
        values = pd.DataFrame(self.values)
        values = values.reset_index(drop=not any(values.index.names), allow_duplicates=True)
        fields = {str(at): Field(str(label)) for at, label in enumerate(values)}
        rows = values.set_axis([*fields], axis="columns")
        return ResultTable(rows, fields, caption=f"Values: {self.title}").html()

    def image(self) -> str:
        """The drawing as an SVG data address."""
        for axes in self.figure.axes:
            _plain_ticks(axes.xaxis)
            _plain_ticks(axes.yaxis)
        svg = self._svg()
        if len(svg) > _LARGEST_DRAWING:
            for axes in self.figure.axes:
                for mark in (*axes.collections, *axes.lines, *axes.patches):
                    mark.set_rasterized(True)
            svg = self._svg()
        return data_uri(svg.encode(), "image/svg+xml")

    def _svg(self) -> str:
        drawing = io.StringIO()
        with warnings.catch_warnings():
            # Matplotlib only measures the text; the browser finds a font for it.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            self.figure.savefig(drawing, format="svg", dpi=150, metadata=unsigned)
        svg = drawing.getvalue()
        return re.sub(r"\s*\n\s*", " ", svg[svg.index("<svg") :])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return part("charts", [self])._repr_mimebundle_()


def _plain_ticks(axis: Axis) -> None:
    """Write 20k and 0.01 where Matplotlib would write powers of ten. Years stay as they are."""
    formatter, (low, high) = axis.get_major_formatter(), sorted(axis.get_view_interval())
    largest = max(-low, high)
    if isinstance(formatter, LogFormatter):
        plain = FuncFormatter(lambda value, _: _tick(value, abs(value)))
        axis.set_major_formatter(plain)
        axis.set_minor_formatter(plain if high < 10 * low else NullFormatter())
    elif (
        isinstance(formatter, ScalarFormatter) and largest >= 1000 and not 1900 < low < high < 2200
    ):
        axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, largest)))


def _tick(value: float, size: float) -> str:
    """The value in the unit that suits `size`."""
    for start, unit, suffix in _UNITS:
        if value and size >= start:
            return f"{value / unit:g}{suffix}"
    return f"{value:,g}"
