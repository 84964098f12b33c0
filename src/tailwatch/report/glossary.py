"""Tables whose labels and formats come from the glossary of columns, templates/glossary.toml."""

import tomllib
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any

import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.registry import TEMPLATES
from tailwatch.report import words
from tailwatch.report.fields import Field
from tailwatch.report.markup import Html
from tailwatch.report.result_table import ResultTable

_Format = Callable[[Any], str]


@cache
def _sections() -> dict[str, dict[str, str]]:
    return tomllib.loads((TEMPLATES / "glossary.toml").read_text("utf-8"))


class Glossary:
    """The columns of one section of the glossary, and those common to all.

    `formats` are further formats that the section names, and `terms` fill the labels' gaps.

    >>> fields = Glossary("all").fields(pd.DataFrame({"rank": [1], "rows": [None]}), "rank rows")
    >>> {name: field.label for name, field in fields.items()}
    {'rank': 'Rank'}
    """

    def __init__(
        self, section: str, formats: Mapping[str, _Format] | None = None, **terms: Any
    ) -> None:
        self._entries = _sections()["all"] | _sections()[section]
        self._terms = terms
        self._formats: dict[str, _Format] = {
            "verdict": words.label,
            "capitalised": str.capitalize,
            "month": fmt.month,
            **(formats or {}),
        }

    def fields(
        self, rows: pd.DataFrame, entries: str, *, detail: str = "", always: Collection[str] = ()
    ) -> dict[str, Field]:
        """The fields for `entries`, then those for `detail`; both are names separated by spaces.

        A column that is absent is left out, and so is one that is blank in every row, unless it is
        in `always`. `x_low` and `x_high`, where the rows have them, are the range of `x`.
        """
        fields = {}
        for entry in [*entries.split(), *detail.split()]:
            label, _, rest = self._entries[entry].partition(" | ")
            spec, _, ends = rest.partition(" | ")
            column = entry.rpartition("/")[2]
            if column not in rows or (_is_blank(rows[column]) and column not in always):
                continue
            low, high = ends.split() or (f"{column}_low", f"{column}_high")
            fields[column] = Field(
                fmt.say(label, **self._terms),
                self._formats.get(spec) or (partial(fmt.write, spec=spec) if spec else None),
                span=(low, high) if low in rows and high in rows else None,
                detail=entry in detail.split(),
                meaning=fmt.say(self._entries.get(f"{entry}-means", ""), **self._terms),
            )
        return fields

    def result_table(
        self, rows: pd.DataFrame, entries: str, caption: str, detail: str = "", **layout: Any
    ) -> ResultTable:
        """The rows with the fields for `entries` and `detail`, as for `Report.table`."""
        fields = self.fields(rows, entries, detail=detail)
        return ResultTable(rows, fields, caption=caption, **layout)

    def table(self, rows: pd.DataFrame | None, *described: str, **layout: Any) -> Html | None:
        """A `result_table` that is only shown, and opens on its first 50 rows."""
        if rows is None:
            return None
        return self.result_table(rows, *described, **{"limit": 50} | layout).html()


def _is_blank(column: pd.Series) -> bool:
    return len(column) > 0 and bool((column.isna() | (column.astype(object) == "")).all())
