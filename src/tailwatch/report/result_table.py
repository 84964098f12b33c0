"""A table whose every row is in the page: to search, filter, sort, open, print and download."""

import base64
import json
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tailwatch.common import fmt
from tailwatch.common.registry import RESULTS_VARIABLE
from tailwatch.report.fields import Field, FieldValues
from tailwatch.report.markup import Html, part
from tailwatch.report.traces import Traces

MOST_ROWS = 100_000
_ROOM = 100_000  # characters of packed rows, unless the report grants more
_CHUNK = 150_000  # characters of text, or values of histories, compressed together
_MOST_WRITTEN = 50  # rows that read without the script
_LONGEST_SHOWN = 400
_CARRIED_IN_VIEW = 3
_OUTER = "__outer"  # in a nested table, the number of the key that a row shares with its outer row
# The columns that `Cycle.mark` adds.
_MARKS = {
    "new": Field("New", detail=True, meaning="not on the previous list"),
    "review": Field("Review", detail=True),
    "review_note": Field("Review note", detail=True),
}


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

    def columns(self, rows: pd.DataFrame) -> list[FieldValues]:
        """The fields and carried columns over these rows, and the marks that any of them has."""
        fields = dict(self.fields)
        carried = [name for name in self.carried if name not in fields]
        short = [name for name in carried if FieldValues(Field(""), rows, name).kind != "prose"]
        for name in carried:
            as_given = fmt.as_given if rows[name].dtype.kind in "iuf" else None
            fields[name] = Field(name, as_given, detail=name not in short[:_CARRIED_IN_VIEW])
        return [FieldValues(field, rows, name) for name, field in (fields | self._marks).items()]

    def html(self, room: int = _ROOM) -> Html | None:
        """The table for the page. Its packed rows, and its histories, each keep within `room`."""
        if self.rows.empty:
            return None
        rows, first = self._in_page_order()
        columns, remarks = self.columns(rows), self._remarks(rows)
        inner, links = self._nested(rows)
        cells = {str(at): column.cells for at, column in enumerate(columns)}
        histories = []
        if self.traces:
            links |= self.traces.links(rows)
            histories = _chunks(*self.traces.histories(rows), room)
        packed = pd.DataFrame(cells | links | {"remarks": remarks})
        lengths = np.sum([[len(cell[0]) + 1 for cell in each] for each in cells.values()], axis=0)
        shown = range(0 if _OUTER in rows else min(first, _MOST_WRITTEN))
        return part(
            "table",
            caption=self.caption,
            layout=self._layout(columns) | {"first": first},
            written=[([column.texts[at] for column in columns], remarks[at]) for at in shown],
            rows=_chunks(lengths, lambda start, end: dict(packed[start:end]), room),
            histories=histories,
            inner=inner and inner.html(room),
            # JupyterLab writes no file to point to.
            file=self.file if RESULTS_VARIABLE in os.environ else None,
        )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return (self.html() or Html())._repr_mimebundle_()

    @cached_property
    def _marks(self) -> dict[str, Field]:
        names = _MARKS if {"dismissed", *_MARKS} <= set(self.rows) else ()
        return {name: _MARKS[name] for name in names if self.rows[name].dropna().astype(bool).any()}

    def _remarks(self, rows: pd.DataFrame) -> list[tuple[bool, str, bool]]:
        """For each row: whether it is new, how it was reviewed, and whether it is dismissed."""
        if not self._marks:
            return [(False, "", False)] * len(rows)
        said = rows[[*_MARKS, "dismissed"]].astype(object).fillna("").to_numpy()
        return [
            (bool(new), ": ".join(filter(None, [review, note]))[:_LONGEST_SHOWN], bool(dismissed))
            for new, review, note, dismissed in said
        ]

    def _in_page_order(self) -> tuple[pd.DataFrame, int]:
        """The rows, and how many to show first. Dismissed ones give up their places among those."""
        rows = self.rows.head(MOST_ROWS)
        if "review" not in self._marks:
            return rows, min(self.limit, len(rows))
        dismissed = rows["dismissed"].to_numpy(bool)
        first = int((np.cumsum(~dismissed) - ~dismissed < self.limit).sum())
        order = np.r_[np.argsort(dismissed[:first], kind="stable"), first : len(rows)]
        return rows.iloc[order], first

    def _nested(self, rows: pd.DataFrame) -> tuple["ResultTable | None", dict[str, Any]]:
        """The inner table, without rows that none of these opens to, and the links between them."""
        links = {"outer": rows[_OUTER].to_numpy()} if _OUTER in rows else {}
        if self.within is None:
            return None, links
        table, by = self.within
        outer, keys = (pd.MultiIndex.from_frame(f[np.atleast_1d(by)]) for f in (rows, table.rows))
        places, distinct = outer.factorize()
        owners = distinct.get_indexer(keys)
        counts = np.bincount(owners[owners >= 0], minlength=len(distinct))
        owned = table.rows.assign(**{_OUTER: owners})[owners >= 0]
        inner = replace(table, rows=owned, file=self.file and table.file)
        return inner, links | {"key": places, "holds": counts[places]}

    def _layout(self, columns: list[FieldValues]) -> dict[str, Any]:
        """What the template and the script need to know of the table as a whole."""
        in_view = [column for column in columns if not column.field.detail]
        calendar = in_view[0].dated and len(set(in_view[0].texts)) == len(in_view[0].texts)
        names = [column for column in in_view if column.kind != "number"]
        described = [
            {
                "label": column.field.label,
                "meaning": column.field.meaning,
                "headers": list(column.plain),
                "kind": column.kind,
                "measured": column.measured,
                "detail": column.field.detail,
                "mark": column.name in self._marks and column.name,
                "filters": not column.measured or column.name in self.carried,
                "total": column.measured and column.name in self.totals and column.affixes,
            }
            for column in columns
        ]
        return {
            "columns": described,
            "title": columns.index(names[0] if names and not calendar else in_view[0]),
            "calendar": calendar,
            "characters": sum(column.narrowest + 2 for column in in_view),
            "download": re.sub(r"\W+", "-", self.caption.lower())[:50].strip("-") + ".csv",
            "total": len(self.rows),
            "longest": _LONGEST_SHOWN,
            "traces": self.traces and self.traces.layout(),
        }


def _chunks(
    sizes: np.ndarray, columns: Callable[[int, int], Mapping[str, Any]], room: int
) -> list[tuple[int, str]]:
    """Runs of items, packed until `room` is full, each with the characters packed before it.

    `columns(start, end)` gives the items in a run. The first run is kept whatever its size.
    """
    runs = (np.cumsum(sizes) - sizes) // min(_CHUNK, room // 2)
    chunks, before = [], 0
    for start, end in pairwise([*np.unique(runs, return_index=True)[1], len(sizes)]):
        chunk = _pack(columns(start, end))
        if before and before + len(chunk) > room:
            break
        chunks.append((before, chunk))
        before += len(chunk)
    return chunks


def _pack(columns: Mapping[str, Any]) -> str:
    """Columns in dictionary encoding, deflated and in base 64.

    A line of JSON has each column's length and distinct values. The codes follow in three bytes,
    all of a column's low bytes first, since deflate does best when like bytes stand together.
    """
    header, planes = [], []
    for name, values in columns.items():
        codes, distinct = pd.factorize(values)
        header.append([name, len(codes), [None, *distinct.tolist()]])
        planes += [((codes + 1) >> shift).astype(np.uint8).tobytes() for shift in (0, 8, 16)]
    line = json.dumps(header, separators=(",", ":"), ensure_ascii=False) + "\n"
    packer = zlib.compressobj(strategy=zlib.Z_FILTERED)
    pieces = [line.encode(errors="replace"), *planes]
    packed = b"".join(packer.compress(piece) + packer.flush(zlib.Z_BLOCK) for piece in pieces)
    return base64.b64encode(packed + packer.flush()).decode()
