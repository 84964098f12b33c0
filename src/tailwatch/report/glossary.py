"""Tables whose labels and formats come from the glossary of columns, templates/glossary.toml."""

import tomllib
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.registry import TEMPLATES
from tailwatch.report import words
from tailwatch.report.fields import Field
from tailwatch.report.markup import Html
from tailwatch.report.result_table import ResultTable

SECTIONS = tomllib.loads((TEMPLATES / "glossary.toml").read_text("utf-8"))
_FORMATS = {"verdict": words.VERDICTS.get, "capitalised": str.capitalize, "month": fmt.month}


class Glossary:
    """One section's columns. `formats` are further formats, and `terms` fill the labels' gaps."""

    def __init__(
        self, section: str, formats: Mapping[str, Any] | None = None, **terms: Any
    ) -> None:
        self._entries, self._terms = SECTIONS.get(section, {}), terms
        self._formats = {**_FORMATS, **(formats or {})}

    def fields(self, rows: pd.DataFrame, entries: str, *, detail: str = "") -> dict[str, Field]:
        """The fields for `entries`, then those for `detail`; both are names separated by spaces.

        A column that is absent, or blank in every row, is left out.
        """
        fields = {}
        for entry in [*entries.split(), *detail.split()]:
            column = entry.rpartition("/")[2]
            if column not in rows or (len(rows) and all(v == "" for v in rows[column].dropna())):
                continue
            named = column.replace("_", " ").strip().capitalize()
            described = self._entries.get(entry) or self._entries.get(column, named)
            label, _, rest = described.partition(" | ")
            spec, _, ends = rest.partition(" | ")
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
        layout.setdefault("limit", 50)
        return None if rows is None else self.result_table(rows, *described, **layout).html()
