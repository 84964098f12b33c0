"""The history behind each row of a table, as the numbers from which the browser draws it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

MOST_POINTS = 400


@dataclass(frozen=True)
class Panel:
    """One small chart, of `series` given as {column: label}. With "bars", all but the first are
    lines."""

    label: str
    series: Mapping[str, str]
    style: Literal["line", "steps", "bars"] = "line"
    percent: bool = False


@dataclass(frozen=True)
class Traces:
    """`frame` has a row for each `by` and `time`, and the table has the `by` columns too.

    `shade` names the table's columns for the first and last time to highlight.
    """

    frame: pd.DataFrame
    by: str | tuple[str, ...]
    time: str
    panels: Sequence[Panel]
    shade: tuple[str, str] | None = None

    def layout(self) -> dict[str, Any]:
        """What every row's chart has in common."""
        panels = [
            {
                "label": panel.label,
                "names": list(panel.series.values()),
                "style": panel.style,
                "unit": "percent" if panel.percent else _unit(self.frame[next(iter(panel.series))]),
            }
            for panel in self.panels
        ]
        return {"panels": panels, "unit": _unit(self.frame[self.time])}

    def links(self, rows: pd.DataFrame) -> list[list[int | None]]:
        """For each row, the place of its history in `histories`, and the days to shade."""
        shaded = [_compact(_numbers(rows[name])) for name in self.shade or ()]
        places = self._keys(rows).factorize()[0].tolist()
        return [list(link) for link in zip(places, *shaded, strict=True)]

    def histories(self, rows: pd.DataFrame) -> Iterator[list[list[Any]]]:
        """For each distinct key of the rows: the steps between its days, then each series."""
        wanted = self._keys(rows).unique()
        owners = wanted.get_indexer(self._keys(self.frame))
        listed = (owners >= 0) & self.frame[self.time].notna().to_numpy()
        names = [self.time, *(name for panel in self.panels for name in panel.series)]
        days, *series = (_numbers(self.frame[name][listed]) for name in names)
        order = np.lexsort((days, owners[listed]))
        ends = np.cumsum(np.bincount(owners[listed], minlength=len(wanted)))
        for points in np.split(order, ends[:-1]):
            points = points[-MOST_POINTS:]
            steps = np.diff(days[points], prepend=0)
            yield [_compact(values) for values in (steps, *(each[points] for each in series))]

    def _keys(self, frame: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(
            frame[[self.by] if isinstance(self.by, str) else [*self.by]]
        )


def _times(column: pd.Series) -> pd.Series:
    return column.dt.to_timestamp() if isinstance(column.dtype, pd.PeriodDtype) else column


def _unit(column: pd.Series) -> str:
    times = _times(column)
    if times.dtype.kind != "M":
        return "number"
    return "month" if times.dropna().dt.is_month_start.all() else "day"


def _numbers(column: pd.Series) -> np.ndarray:
    """Dates become days since 1970."""
    column = _times(column)
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0, unit="s")).dt.days
    return column.to_numpy(float, na_value=np.nan)


def _compact(values: np.ndarray) -> list[Any]:
    return [_rounded(value) if math.isfinite(value) else None for value in values.tolist()]


def _rounded(value: float) -> float:
    """Whole numbers stay exact, and fractions keep as many figures as a chart can show."""
    return round(value) if value.is_integer() or abs(value) >= 100 else float(f"{value:.3g}")
