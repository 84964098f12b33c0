"""The history behind each row of a table, as the numbers from which the browser draws it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tailwatch.report.fields import as_times, significant

MOST_POINTS = 1500
_FIGURES = 3  # as many as a chart can show


@dataclass(frozen=True)
class Panel:
    """A chart of `series`, given as {column: label}. With "bars", all but the first are lines."""

    label: str
    series: Mapping[str, str]
    style: Literal["steps", "bars"]
    percent: bool = False


@dataclass(frozen=True)
class Traces:
    """`frame` has a row for each `by` and `time`, and the table has the `by` column too.

    `shade` names the table's columns for the first and last time to highlight.
    """

    frame: pd.DataFrame
    by: str
    time: str
    panels: Sequence[Panel]
    shade: tuple[str, str] | None = None

    def layout(self) -> dict[str, Any]:
        """What every row's chart has in common."""
        panels = []
        for panel in self.panels:
            unit = "percent" if panel.percent else _unit(self.frame[next(iter(panel.series))])
            panels.append(vars(panel) | {"series": list(panel.series.values()), "unit": unit})
        return {"panels": panels, "unit": _unit(self.frame[self.time])}

    def links(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """For each row, the place of its history among `histories`, and the days to shade."""
        shaded = zip(("from", "to"), self.shade or (), strict=False)
        places = rows[self.by].factorize(use_na_sentinel=False)[0]
        return {"history": places} | {end: _numbers(rows[name]) for end, name in shaded}

    def histories(self, rows: pd.DataFrame) -> tuple[np.ndarray, Callable[[int, int], dict]]:
        """The size of each distinct key's history, and a function that gives a run of them.

        A run has each history's `length`, and end to end the `step`s between days and each series.
        """
        wanted, days = pd.Index(rows[self.by].unique()), _numbers(self.frame[self.time])
        owners = wanted.get_indexer(self.frame[self.by]).astype(int)
        order = np.lexsort((days, owners))
        order = order[((owners >= 0) & ~np.isnan(days))[order]]
        ends = np.cumsum(np.bincount(owners[order], minlength=len(wanted)))
        order = order[ends[owners[order]] - np.arange(len(order)) <= MOST_POINTS]
        lengths = np.bincount(owners[order], minlength=len(wanted))
        names = [name for panel in self.panels for name in panel.series]

        def run(start: int, end: int) -> dict[str, np.ndarray]:
            points = order[lengths[:start].sum() : lengths[:end].sum()]
            continues = np.diff(owners[points], prepend=-1) == 0
            steps = np.where(continues, np.diff(days[points], prepend=0), days[points])
            series = (significant(_numbers(self.frame[n].iloc[points]), _FIGURES) for n in names)
            numbered = {str(at): values for at, values in enumerate(series)}
            return {"length": lengths[start:end], "step": steps} | numbered

        return lengths * len(names), run


def _unit(column: pd.Series) -> str:
    if (times := as_times(column)).dtype.kind != "M":
        return "number"
    return "month" if times.dropna().dt.is_month_start.all() else "day"


def _numbers(column: pd.Series) -> np.ndarray:
    """Dates become days since 1970."""
    if (column := as_times(column)).dtype.kind == "M":
        column = (column - pd.Timestamp(0, unit="s")).dt.days
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)
