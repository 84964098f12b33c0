"""A table whose every row is in the page: to search, sort, open, print and download."""

import base64
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.registry import RESULTS_VARIABLE
from tailwatch.report.fields import Field, FieldValues
from tailwatch.report.markup import Html, part
from tailwatch.report.traces import Traces
from tailwatch.tables.write import csv_lines

MOST_ROWS = 50_000
_ROOM = 100_000  # characters of packed rows, unless the report grants more
_ROWS_SHARE = 0.9  # of the room, when there are histories to hold as well
_MOST_WRITTEN = 50  # rows that read without the script
_LONGEST_SHOWN, _LONGEST_HELD = 400, 4000
_CARRIED_IN_VIEW = 3
_BATCH = 100  # rows compressed at a time
# The columns that `Cycle.mark` adds.
_MARKS = {"new": Field("New"), "review": Field("Review"), "review_note": Field("Review note")}


class Packed(NamedTuple):
    text: str
    items: int


class Within(NamedTuple):
    """The rows of `table` that an opened row shows: those that agree with it in `by`."""

    table: "ResultTable"
    by: str | tuple[str, ...]


@dataclass(frozen=True)
class ResultTable:
    """Rows in rank order, of which the first `limit` are shown until the reader asks for more.

    `carried` are the user's own columns, kept under their headers. `file` names the result file
    that has these rows, and `sheet` their place in results.xlsx. `totals` are the fields to add
    up over the rows that a search or a filter leaves.
    """

    rows: pd.DataFrame
    fields: Mapping[str, Field]
    _: KW_ONLY
    caption: str
    limit: int = 20
    file: str | None = None
    sheet: str | None = None
    carried: Sequence[str] = ()
    traces: Traces | None = None
    totals: Sequence[str] = ()
    within: Within | None = None

    def columns(self, rows: pd.DataFrame) -> tuple[list[FieldValues], dict[str, FieldValues]]:
        """The fields and carried columns over these rows, and the marks that any of them has."""
        columns = [FieldValues(field, rows, name) for name, field in self.fields.items()]
        carried = [name for name in self.carried if name not in self.fields]
        short = [name for name in carried if FieldValues(Field(""), rows, name).kind != "prose"]
        for name in carried:
            as_given = fmt.as_given if rows[name].dtype.kind in "iuf" else None
            field = Field(name, as_given, detail=name not in short[:_CARRIED_IN_VIEW])
            columns.append(FieldValues(field, rows, name))
        marks = {name: FieldValues(_MARKS[name], rows, name) for name in self._marks()}
        return columns, marks

    def html(self, room: int = _ROOM) -> Html | None:
        """The table for the page, with its packed rows in at most `room` characters."""
        if self.rows.empty:
            return None
        rows, first = self._in_page_order()
        columns, marks = self.columns(rows)
        plain = [column.plain() for column in (*columns, *marks.values())]
        header, *lines = csv_lines(pd.concat(map(_held, chain(*plain)), axis=1))
        records = _records(columns, _remarks(rows, marks), lines, self._links(rows))
        written = [next(records) for _ in range(min(first, _MOST_WRITTEN))]
        held = pack(chain(written, records), int(room * (_ROWS_SHARE if self.traces else 1)))
        histories, charted = self._histories(rows[: held.items], room - len(held.text))
        layout = _layout(columns, accumulate(map(len, plain), initial=0)) | {
            "header": header,
            "download": re.sub(r"\W+", "-", self.caption.lower())[:50].strip("-") + ".csv",
            "first": first,
            "total": len(self.rows),
            "longest": _LONGEST_SHOWN,
            "traces": self.traces and self.traces.layout(),
        }
        return part(
            "table",
            caption=self.caption,
            layout=layout,
            written=written,
            rows=held.text,
            histories=histories.text,
            remark=self._remark(held.items, charted),
        )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return (self.html() or Html())._repr_mimebundle_()

    def _marks(self) -> list[str]:
        if not {"dismissed", *_MARKS} <= set(self.rows):
            return []
        return [name for name in _MARKS if self.rows[name].dropna().astype(bool).any()]

    def _in_page_order(self) -> tuple[pd.DataFrame, int]:
        """The rows, and how many to show first. Dismissed ones give up their places among those."""
        rows = self.rows.head(MOST_ROWS)
        if "review" not in self._marks():
            return rows, min(self.limit, len(rows))
        dismissed = rows["dismissed"].to_numpy(bool)
        first = int((np.cumsum(~dismissed) - ~dismissed < self.limit).sum())
        order = np.r_[np.argsort(dismissed[:first], kind="stable"), first : len(rows)]
        return rows.iloc[order], first

    def _links(self, rows: pd.DataFrame) -> list[Any]:
        return self.traces.links(rows) if self.traces else [None] * len(rows)

    def _histories(self, rows: pd.DataFrame, room: int) -> tuple[Packed, int]:
        """The histories that fit, and how many rows from the top are sure to have theirs."""
        if self.traces is None:
            return Packed("", 0), len(rows)
        packed = pack(self.traces.histories(rows), room)
        lacking = (at for at, link in enumerate(self._links(rows)) if link[0] >= packed.items)
        return packed, next(lacking, len(rows))

    def _remark(self, held: int, charted: int) -> str:
        """What the page lacks, and where the rest is. JupyterLab writes no file to point to."""
        total, sentences = len(self.rows), []
        if held < total:
            sentences.append(
                f"To stay small, this page holds the first {fmt.count(held)} of {fmt.count(total)} "
                f"rows: its search and download lack the other {fmt.count(total - held)}."
            )
        if charted < held:
            sentences.append(f"History charts stop after row {fmt.count(charted)}.")
        if self.file and RESULTS_VARIABLE in os.environ:
            also = "also " if held == total else ""
            sentences.append(f"Every row is {also}in {self.file}.")
        return " ".join(sentences)


def pack(items: Iterable[Any], room: int) -> Packed:
    """As many items as fit in `room` characters, and always the first hundred.

    They are JSON, one to a line, deflated and in base 64. Items past the limit are never made.
    """
    packer, done, count, pending = zlib.compressobj(), bytearray(), 0, iter(items)
    while batch := list(islice(pending, _BATCH)):
        lines = (json.dumps(item, separators=(",", ":"), ensure_ascii=False) for item in batch)
        trial = packer.copy()
        more = trial.compress("\n".join([*lines, ""]).encode(errors="replace"))
        more += trial.flush(zlib.Z_SYNC_FLUSH)
        if count and len(done) + len(more) > room * 3 / 4:
            break
        packer, count = trial, count + len(batch)
        done += more
    return Packed(base64.b64encode(done + packer.flush()).decode(), count)


def _layout(columns: list[FieldValues], in_csv: Iterable[int]) -> dict[str, Any]:
    in_view = [at for at, column in enumerate(columns) if not column.field.detail]
    names = [at for at in in_view if not (columns[at].measured or columns[at].dated)]
    described = [
        {
            "label": column.field.label,
            "kind": column.kind,
            "measured": column.measured,
            "dated": column.dated,
            "detail": column.field.detail,
            "cell": cell,
        }
        for column, cell in zip(columns, in_csv, strict=False)
    ]
    return {"columns": described, "title": (names or in_view)[0]}


def _remarks(rows: pd.DataFrame, marks: Mapping[str, FieldValues]) -> list[dict[str, Any] | None]:
    """What is said beside each row's title: that it is new, and how it was reviewed."""
    if not marks:
        return [None] * len(rows)
    said = rows[[*marks, "dismissed"]].astype(object)
    return [
        {name: _cut(value) for name, value in row.items() if pd.notna(value) and value} or None
        for row in said.to_dict("records")
    ]


def _records(
    columns: list[FieldValues], remarks: list[Any], lines: list[str], links: list[Any]
) -> Iterator[list[Any]]:
    """Each row as the script takes it: its texts, CSV line, remarks and link to its history."""
    for at, rest in enumerate(zip(lines, remarks, links, strict=True)):
        yield [[_cut(column.texts[at]) for column in columns], *rest]


def _held(column: pd.Series) -> pd.Series:
    return column.map(_cut, na_action="ignore") if column.dtype == "str" else column


def _cut(value: Any) -> Any:
    """One runaway name must not swell the page."""
    too_long = isinstance(value, str) and len(value) > _LONGEST_HELD
    return value[:_LONGEST_HELD] + "…" if too_long else value
