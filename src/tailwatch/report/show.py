"""Paragraphs, tables and figures for the page. Given nothing, each shows nothing."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tailwatch.common import fmt
from tailwatch.evaluation.checks import Check
from tailwatch.report import theme
from tailwatch.report.fields import Field
from tailwatch.report.markup import Html, part
from tailwatch.report.result_table import ResultTable


@dataclass(frozen=True)
class Chart:
    """A Matplotlib figure or the text of an SVG. `title` states the takeaway.

    `alt` says what is drawn, and `values` are the figures drawn, for those who cannot see them.
    """

    figure: Any
    title: str
    alt: str
    values: pd.DataFrame | None = None

    def table(self) -> Html | None:
        """The values as a table, whose first column is their index."""
        if self.values is None:
            return None
        values = self.values.reset_index(allow_duplicates=True).rename(columns={"index": "Label"})
        fields = {str(at): Field(str(label)) for at, label in enumerate(values)}
        return table(values.set_axis([*fields], axis="columns"), fields, caption="Values", limit=20)

    def image(self) -> str:
        """The drawing as an SVG data address."""
        svg = self.figure if isinstance(self.figure, str) else theme.as_svg(self.figure)
        return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return part("cards", [Card(self.title, "", self)])._repr_mimebundle_()


@dataclass(frozen=True)
class Card:
    """One item of a short list, with a sentence and a small chart."""

    title: str
    text: str
    chart: Chart | None = None


def together(*parts: Html | None) -> Html:
    """Several of the others, one under another."""
    return Html("".join(filter(None, parts)))


def text(*sentences: str | None) -> Html | None:
    """One paragraph."""
    return _shown("paragraph", sentences)


def note(*sentences: str | None) -> Html | None:
    """One quieter paragraph."""
    return _shown("paragraph", sentences, "note")


def points(*sentences: str | None) -> Html | None:
    """Separate facts, as a list."""
    return _shown("points", sentences)


def tiles(figures: Mapping[str, str]) -> Html | None:
    """A row of key numbers, by label."""
    return _shown("tiles", figures.items())


def charts(*drawn: Chart | None) -> Html | None:
    """Charts side by side, or stacked on a phone."""
    return cards(Card(chart.title, "", chart) for chart in drawn if chart)


def cards(items: Iterable[Card]) -> Html | None:
    return _shown("cards", items)


def checks(results: Iterable[Check]) -> Html | None:
    return _shown("checks", results)


def plot(values: pd.DataFrame | pd.Series, title: str, **options: Any) -> Chart:
    """A chart of these values, drawn by their `plot` method with its `options`."""
    figure, axes = theme.canvas()
    values.plot(ax=axes, **options)
    frame = values.to_frame(values.name or "Value") if isinstance(values, pd.Series) else values
    return Chart(figure, title, f"A chart of {fmt.listing(map(str, frame))}.", frame)


def table(
    frame: pd.DataFrame | None, fields: Mapping[str, Field] | None = None, **layout: Any
) -> Html | None:
    """A table that opens on its first 50 rows. It takes the keywords of `ResultTable`."""
    if frame is None:
        return None
    fields = fields or {name: Field(str(name)) for name in frame}
    layout.setdefault("limit", 50)
    return ResultTable(frame, fields, **layout).html()


def _shown(macro: str, items: Iterable[Any], *style: str) -> Html | None:
    present = list(filter(None, items))
    return part(macro, present, *style) if present else None
