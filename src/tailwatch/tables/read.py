"""The one reader: files or frames in, a typed table out."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from tailwatch.common.params import DataSection, Frame
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.columns import as_written, infer, own_cells, parse_defined, parse_inferred
from tailwatch.tables.headers import NUMBER_KINDS, Column, position_of
from tailwatch.tables.numbers import Numerals
from tailwatch.tables.parts import Part, match_columns, open_parts, unused_headers
from tailwatch.tables.table import Table
from tailwatch.tables.totals import told_of_totals

Readable: TypeAlias = str | Path | Frame | pd.DataFrame


def read_table(
    files: Readable | Sequence[Readable],
    columns: Sequence[Column],
    options: DataSection | None = None,
    *,
    own: bool = False,
    others: bool | Callable[[str], bool] = False,
    like: Table | None = None,
    also_known: Collection[str] = (),
    may_lack_mapped: bool = False,
    notes: bool = False,
    amounts_in: str = "",
    across: str | None = None,
) -> Table:
    """Read the files or frames, one under another, into the given columns.

    With `own`, `options.features` and `options.carry` become the table's `features` and `carried`.
    With `others`, every further column is kept under its own header, typed by its content; given
    as a function of the header, it chooses which.
    With `like`, such columns take the types, spellings and conventions of that table.
    `also_known` names columns of the study's other inputs, which `options.columns` may map too.
    With `may_lack_mapped`, a mapped or carried header may be absent unless its column is required.
    `notes` is for a table of remarks: it may have no rows, and none is taken for a total or a note.
    `amounts_in` is the unit of money where no header names one: under "crore", 48 Cr is 48.
    With `across`, dates may run across the columns, and the cells under them get this header.
    """
    options = options or DataSection()
    known = list(dict.fromkeys([*(column.name for column in columns), *also_known]))
    for name in (name for name in options.columns if name not in known):
        hint = did_you_mean(name, known) or f" Known: {', '.join(known)}."
        raise InputError(f"Unknown parameter 'data.columns.{name}'.{hint}")
    given = [files] if isinstance(files, Readable) else files
    framed = [Frame(one) if isinstance(one, pd.DataFrame) else one for one in given]
    sources = [one if isinstance(one, Frame) else Path(one) for one in framed]
    parts = open_parts(sources, columns, options, across, tidy=notes)
    match_columns(parts, columns, options, may_lack_mapped)
    for part in (part for part in parts if not (notes or len(part.sheet.lines))):
        raise InputError(f"{part.at}: the header has no rows under it. Export the table again.")
    features, carry = (options.features, options.carry) if own else ((), ())
    _find_own(parts, "features", features, required=True)
    _find_own(parts, "carry", carry, required=not may_lack_mapped)
    further = (list(like.inferred) if like else unused_headers(parts)) if others else []
    further = list(filter(others, further)) if callable(others) else further
    further = _find_own(parts, "table", further, required=False)
    usual, habits = (like.inferred, like.habits) if like else ({}, {})
    kinds = {h: usual.get(h) or infer(own_cells(h, parts)) for h in (*features, *further)}
    present = [c for c in columns if any(c.name in part.positions for part in parts)]
    for part in parts:
        _scan_numbers(part, present, kinds, amounts_in)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        defined = pool.map(lambda c: parse_defined(c, parts, options, habits), present)
        typed = pool.map(lambda h: parse_inferred(kinds[h], h, parts, options, habits), kinds)
    parsed = {column.name: one for column, one in zip(present, defined, strict=True)}
    inferred = dict(zip(kinds, typed, strict=True))
    rows, furniture = _row_numbers(parts)
    in_frame = parsed | {header: inferred[header] for header in further}
    table = Table(
        pd.DataFrame({name: one.values for name, one in in_frame.items()}, rows, copy=False),
        tuple(part.source() for part in parts),
        absent=tuple(column.name for column in columns if column not in present),
        aside=tuple((str(why), at.to_frame()[[]]) for why, at in furniture.groupby(furniture)),
        inferred=kinds,
        habits={header: one.habit for header, one in (parsed | inferred).items()},
        _unknown={name: rows[one.unknown] for name, one in in_frame.items() if one.unknown.any()},
        choices=options.breaks,
        _percent={name: rows[one.percent] for name, one in parsed.items() if one.percent.any()},
        _features=pd.DataFrame({header: inferred[header].values for header in features}, rows),
        _carried=pd.DataFrame({header: as_written(header, parts) for header in carry}, rows),
    )
    for name, one in (*parsed.items(), *inferred.items()):
        for reason, found in one.flags.items():
            table = table.flag(found, reason.format(name))
        for sentence in one.repairs:
            table = table.repaired(sentence.format(name))
    table = _with_keys(table, [column.name for column in present if column.key])
    like_totals = [np.isin(part.sheet.lines, part.like_totals) for part in parts]
    return told_of_totals(table, pd.Series(np.concatenate(like_totals), rows))


def _find_own(parts: list[Part], key: str, headers: Sequence[str], required: bool) -> list[str]:
    """Those of the headers that some file has."""
    for part, header in product(parts, headers):
        if (position := position_of(part.sheet.header, header, part.at)) >= 0:
            part.own[header] = part.sheet.columns[position]
    found = [header for header in headers if any(header in part.own for part in parts)]
    for header in (header for header in headers if required and header not in found):
        position_of(parts[0].sheet.header, header, parts[0].at, f"data.{key}")
    return found


def _scan_numbers(part: Part, columns: Sequence[Column], kinds: Mapping, unit: str) -> None:
    """Look at all the number columns first, since one may show the decimal mark of another."""
    own = (cells for header, cells in part.own.items() if kinds.get(header) == "number")
    part.numerals = scans = {cells.header: Numerals.scan(cells) for cells in own}
    numeric = [column for column in columns if column.kind in NUMBER_KINDS]
    amounts = [(part.sheet.columns[i], c) for c in numeric for i in part.positions.get(c.name, ())]
    money = [cells.header for cells, column in amounts if column.money]
    unit = "; ".join([*money, unit])
    scans |= {one.header: Numerals.scan(one, c, unit if c.money else "") for one, c in amounts}
    for header in (cells.header for cells, _ in amounts):
        alike = money if header in money else [header]
        scans[header].refuse_other_units([scans[other] for other in alike])


def _row_numbers(parts: list[Part]) -> tuple[pd.Index, pd.Series]:
    """The `row` of each data row, and the reason for each row of furniture by its `row`."""
    starts = np.cumsum([0, *(len(part.lines) for part in parts)])
    furniture = pd.concat(
        part.furniture.set_axis(start + np.searchsorted(part.lines, part.furniture.index))
        for part, start in zip(parts, starts, strict=False)
    )
    return pd.RangeIndex(starts[-1], name="row").delete(furniture.index), furniture


def _with_keys(table: Table, keys: list[str]) -> Table:
    for name in keys:
        blank = table.frame[name].isna()
        table.refuse(blank.all(), name, "no row has a value", "Fill it in, or map another column")
        table = table.set_aside(blank, f"no {name}")
    return table
