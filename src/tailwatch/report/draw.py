"""The three charts of a page's answer, written as SVG.

Importing Matplotlib and laying out its figures would take a fifth of a quick run.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from tailwatch.common import fmt
from tailwatch.report.show import Chart
from tailwatch.report.theme import ALERT, BLUE, GRID, INK, MUTED, PALETTE, short_number

_WIDTH, _HEIGHT, _LINE, _MARGIN = 440, 160, 17, 44  # pixels; a phone shows the list under that
_LONGEST_LABEL, _LONGEST_KEY = 56, 18  # characters
_DATE_ROOM = 100  # pixels for each date under the time axis
_LONGEST_GAP = 4  # periods that a line is drawn across
_PEN = "stroke-width: 1.7; stroke-linecap: round"  # round ends make a lone point visible


def bars(values: pd.DataFrame, title: str, write: Callable[[Any], str] = fmt.compact) -> Chart:
    """Under each row's label, a horizontal bar for each column, with its value written."""
    colours = dict(zip(values, PALETTE, strict=False))
    marks, y = _legend(colours) if len(colours) > 1 else ([], 0)
    x = _scale([0, *values.stack().dropna()], 0, _WIDTH - 90)
    for label, row in values.iterrows():
        marks.append(_text(0, y + 13, _short(label, _LONGEST_LABEL)))
        y += _LINE
        for name, value in row.dropna().items():
            left, right = sorted((x(0), x(value)))
            marks.append(_box(left, right, y + 1, y + 11, fill=colours[name]))
            marks.append(_box(x(0), x(0), y, y + 12, fill=INK))
            marks.append(_text(right + 5, y + 10, write(value), font_weight="bold", font_size=12))
            y += 12
    alt = f"Bars of {fmt.listing(values)} for {fmt.listing(map(str, values.index))}."
    return Chart(_svg(marks, y + 2), title, alt, values)


def timeline(
    layers: pd.DataFrame,
    title: str,
    *,
    days: float = 1,
    line: pd.Series | None = None,
    ranges: pd.DataFrame | None = None,
    shade: Iterable[tuple[pd.Timestamp, pd.Timestamp]] = (),
) -> Chart:
    """A bar for each date of the index, in periods of `days`, with a layer for each column.

    It needs at least one date, and no value below zero. `ranges` has `Low` and `High`.
    `shade` gives first and last dates to highlight.
    """
    colours = dict(zip(layers, PALETTE if line is None else [MUTED], strict=False))
    colours = {name: colour for name, colour in colours.items() if layers[name].any()}
    keys = colours if line is None else colours | {line.name: BLUE}
    marks, top = _legend(keys if ranges is None else keys | {"Range": INK})
    values = pd.concat([layers, line, ranges], axis="columns", sort=True).astype(float)
    ends, bottom = values[list(layers)].fillna(0).cumsum(axis="columns"), top + _HEIGHT - _LINE
    dates, half = values.index, timedelta(days=days / 2)
    x = _scale([dates[0] - half, dates[-1] + half], _MARGIN, _WIDTH)
    levels = _round_levels(max(values.max().max(), ends.max().max()))
    y = _scale(levels, bottom, top + 8)
    for first, last in shade:
        marks.append(_box(x(first - half), x(last + half), top, bottom, fill=ALERT, opacity=0.3))
    for level in levels:
        marks.append(_box(_MARGIN, _WIDTH, y(level), y(level), fill=GRID))
        marks.append(_text(_MARGIN - 5, y(level) + 4, short_number(level), text_anchor="end"))
    write, free = fmt.day if days < 28 else fmt.month, float(_WIDTH)
    for date in dates[::-1]:  # the latest is always labelled
        if (across := min(x(date), _WIDTH - 38)) <= free:
            marks.append(_text(across, bottom + 14, write(date), text_anchor="middle"))
            free = across - _DATE_ROOM
    lefts, rights = x(dates - 0.8 * half), x(dates + 0.8 * half)
    for name, colour in colours.items():
        sides = np.column_stack([lefts, rights, y(ends[name]), y(ends[name] - values[name])])
        marks += [_box(*bar, fill=colour) for bar in sides[values[name] > 0].tolist()]
    if line is not None:
        line = line.dropna()
        joined = line.index.diff() <= 2 * _LONGEST_GAP * half
        points = zip(np.where(joined, "L", "M"), x(line.index), y(line), strict=True)
        path = "".join(f"{move}{across:.1f},{up:.1f}h0" for move, across, up in points)
        marks.append(_mark("path", d=path, fill="none", stroke=BLUE, style=_PEN))
    for date, low, high in () if ranges is None else ranges[["Low", "High"]].dropna().itertuples():
        marks.append(_box(x(date), x(date), y(high), y(low), fill=INK))
    alt = f"A chart by date of {fmt.listing(values)}."
    values = values.mask(values >= 100, values.round()).rename_axis("Date")
    return Chart(_svg(marks, bottom + _LINE), title, alt, values)


def places(points: pd.DataFrame, title: str) -> Chart:
    """A dot at each row's `longitude` and `latitude`, in orange where it has a `finding`."""
    x = _scale(points["longitude"], 110, _WIDTH - 110)
    y = _scale(points["latitude"], 230, 10)
    marks = [
        _mark("circle", cx=x(row.longitude), cy=y(row.latitude), r=4, fill=colour)
        for finding, colour in ((False, MUTED), (True, ALERT))
        for row in points[points["finding"] == finding].itertuples()
    ]
    return Chart(_svg(marks, 240), title, "A map, with north at the top.", points)


def _scale(values: Iterable[Any], start: float, end: float) -> Callable[[Any], Any]:
    """The linear map that takes the least of the values to `start` and the greatest to `end`."""
    low, high = min(values), max(values)
    return lambda value: start + (end - start) * ((value - low) / (high - low or 1))


def _round_levels(highest: float) -> np.ndarray:
    """From zero to past `highest`, in at most four steps of 1, 2 or 5 times a power of ten.

    >>> _round_levels(130).tolist()
    [0.0, 50.0, 100.0, 150.0]
    """
    rough = highest / 4 if highest > 0 else 1
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough))
    step = steps[steps >= rough][0]
    return step * np.arange(np.ceil(4 * rough / step) + 1)


def _legend(colours: Mapping[Any, str]) -> tuple[list[Markup], int]:
    """The keys, three to a line, and the height that they take."""
    marks, y = [], 0
    for at, (name, colour) in enumerate(colours.items()):
        x, y = at % 3 * _WIDTH / 3, (at // 3 + 1) * _LINE
        marks += [_box(x, x + 10, y - 14, y - 4, fill=colour), _text(x + 14, y - 4, _short(name))]
    return marks, y


def _short(name: object, longest: int = _LONGEST_KEY) -> str:
    """On one line, and without the control characters that XML forbids."""
    text = " ".join("".join(c if c >= " " else " " for c in str(name)).split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _box(*sides: float, fill: str, opacity: float = 1) -> Markup:
    left, right, top, bottom = sides
    width, height = max(right - left, 0.7), max(bottom - top, 0.7)
    return _mark("rect", x=left, y=top, width=width, height=height, fill=fill, opacity=opacity)


def _text(x: float, y: float, text: str, **style: Any) -> Markup:
    return _mark("text", text, x=x, y=y, **style)


def _mark(tag: str, content: str = "", **attributes: Any) -> Markup:
    """An SVG element. Its content is escaped, and its attributes are never a user's text."""
    written = " ".join(
        f'{name.replace("_", "-")}="{round(value, 1) if isinstance(value, float) else value}"'
        for name, value in attributes.items()
    )
    return Markup(f"<{tag} {written}>{{}}</{tag}>").format(content)


def _svg(marks: list[Markup], height: float) -> Markup:
    frame = {"xmlns": "http://www.w3.org/2000/svg", "viewBox": f"0 0 {_WIDTH} {height}"}
    font = {"font_family": "Arial, sans-serif", "font_size": 13}
    return _mark("svg", Markup().join(marks), fill=INK, **frame, **font)
