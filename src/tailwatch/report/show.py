"""Paragraphs, tables and figures for the page. Given nothing, each shows nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tailwatch.common import fmt
from tailwatch.evaluation.checks import Check
from tailwatch.report import theme
from tailwatch.report.chart import Chart
from tailwatch.report.fields import Field
from tailwatch.report.markup import Html, part
from tailwatch.report.result_table import ResultTable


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
    return _paragraph(sentences, "")


def note(*sentences: str | None) -> Html | None:
    """One quieter paragraph."""
    return _paragraph(sentences, "note")


def points(*sentences: str | None) -> Html | None:
    """Separate facts, as a list."""
    return part("points", list(filter(None, sentences))) if any(sentences) else None


def tiles(figures: Mapping[str, str]) -> Html | None:
    """A row of key numbers, by label."""
    return part("tiles", figures) if figures else None


def charts(*drawn: Chart | None) -> Html | None:
    """Charts side by side, or stacked on a phone."""
    present = [chart for chart in drawn if chart is not None]
    return part("charts", present) if present else None


def plot(values: pd.DataFrame | pd.Series, title: str, **options: Any) -> Chart:
    """A chart of these values, drawn by their `plot` method with its `options`."""
    figure, axes = theme.canvas()
    values.plot(ax=axes, **options)
    named = values.to_frame(values.name or "Value") if isinstance(values, pd.Series) else values
    frame = named.reset_index(allow_duplicates=True).rename(columns={"index": "Label"})
    return Chart(figure, title, f"A chart of {fmt.listing(map(str, frame))}.", values=frame)


def cards(items: Iterable[Card]) -> Html | None:
    items = list(items)
    return part("cards", items) if items else None


def checks(results: Iterable[Check]) -> Html | None:
    results = list(results)
    return part("checks", results) if results else None


def table(
    frame: pd.DataFrame | None,
    fields: Mapping[str, Field] | None = None,
    *,
    caption: str,
    limit: int = 50,
    file: str | None = None,
) -> Html | None:
    """A table that opens on its first `limit` rows. `file` names its result file."""
    if frame is None:
        return None
    fields = fields or {name: Field(str(name)) for name in frame}
    return ResultTable(frame, fields, caption=caption, limit=limit, file=file).html()


def _paragraph(sentences: Iterable[str | None], style: str) -> Html | None:
    joined = " ".join(filter(None, sentences))
    return part("paragraph", joined, style) if joined else None
