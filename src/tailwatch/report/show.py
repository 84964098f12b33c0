"""Paragraphs, tables and figures for the page. Given nothing, each shows nothing."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.intervals import Estimate
from tailwatch.report import fmt
from tailwatch.report.chart import Chart
from tailwatch.report.markup import Html, data_uri, part
from tailwatch.tables import csv_bytes

_LONGEST_CELL = 400
_PROSE_LENGTH = 40
_LEADING_NUMBER = re.compile(r"[<>+]?(−?[\d,]*\.?\d+)(?=$|[%× ])")


@dataclass(frozen=True)
class Field:
    """A table column: its plain label, and how to write its values."""

    label: str
    format: Callable[[Any], str] | None = None


@dataclass(frozen=True)
class Card:
    """One item of a short list, with a sentence and a small chart."""

    title: str
    text: str
    chart: Chart | None = None


class _Cell(NamedTuple):
    text: str
    order: float | None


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
    """The first `limit` rows, with their CSV. `file` names the result file that has them all."""
    if frame is None or frame.empty:
        return None
    fields = fields or {name: Field(str(name)) for name in frame}
    shown = frame[list(fields)].head(limit).apply(_shortened)
    columns = [[_cell(value, field) for value in shown[name]] for name, field in fields.items()]
    return part(
        "table",
        caption=caption,
        labels=[field.label for field in fields.values()],
        kinds=[_kind(shown[name], cells) for name, cells in zip(fields, columns, strict=True)],
        rows=list(zip(*columns, strict=True)),
        total=fmt.count(len(frame)) if len(frame) > limit else None,
        file=file,
        download=re.sub(r"\W+", "-", caption.lower())[:50].strip("-") + ".csv",
        csv=data_uri(csv_bytes(_for_download(shown, fields)), "text/csv"),
    )


def _paragraph(sentences: Iterable[str | None], style: str) -> Html | None:
    joined = " ".join(filter(None, sentences))
    return part("paragraph", joined, style) if joined else None


def _shortened(column: pd.Series) -> pd.Series:
    """One runaway name must not swell the page."""
    long = [isinstance(value, str) and len(value) > _LONGEST_CELL for value in column]
    if not any(long):
        return column
    return column.astype(object).mask(long, column.astype(str).str[:_LONGEST_CELL] + "…")


def _cell(value: Any, field: Field) -> _Cell:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return _Cell(fmt.MISSING, None)
    written = (field.format or _default_format)(value)
    if isinstance(value, pd.Timestamp | pd.Period):
        return _Cell(written, pd.Period(value, "s").ordinal)
    if isinstance(value, Real | Estimate):
        return _Cell(written, float(getattr(value, "value", value)))  # type: ignore[arg-type]
    leading = _LEADING_NUMBER.match(written)
    return _Cell(written, leading and float(leading[1].replace(",", "").replace("−", "-")))


def _default_format(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "Yes" if value else "No"
    if isinstance(value, Real):
        return fmt.count(value) if float(value).is_integer() else fmt.rounded(value)
    if isinstance(value, Estimate):
        return fmt.interval(value.value, value.low, value.high)
    return fmt.day(value) if isinstance(value, pd.Timestamp) else str(value)


def _kind(column: pd.Series, cells: list[_Cell]) -> str:
    """How a column is aligned, wrapped and sorted."""
    filled = [cell for cell in cells if cell.text not in ("", fmt.MISSING)]
    longest = max((len(cell.text) for cell in filled), default=0)
    if longest > _PROSE_LENGTH:
        return "prose"
    measured = not pd.api.types.is_bool_dtype(column) and all(c.order is not None for c in filled)
    return "number" if measured else "word"


def _for_download(shown: pd.DataFrame, fields: Mapping[str, Field]) -> pd.DataFrame:
    """Numbers and dates stay as they are, so that a spreadsheet can work with them."""
    columns = [
        shown[name]
        if shown[name].dtype.kind in "iufM"
        else pd.Series([_cell(value, field).text for value in shown[name]], shown.index).mask(
            shown[name].isna()
        )
        for name, field in fields.items()
    ]
    return pd.concat(
        [column.reset_index(drop=True) for column in columns],
        axis=1,
        keys=range(len(columns)),
    ).set_axis([field.label for field in fields.values()], axis=1)
