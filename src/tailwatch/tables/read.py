"""The one reader: files or frames in, a typed table out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, count, product
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from tailwatch.common import fmt, limits
from tailwatch.common.params import DataSection, Frame, Names
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.breaks import settle
from tailwatch.tables.columns import DATE_UNITS, Parser, Part, as_written, infer, own_cells
from tailwatch.tables.dates import is_date, looks_like_dates, month_in
from tailwatch.tables.formats import read_sheets
from tailwatch.tables.headers import NUMBER_KINDS, Column, Sought, fold, propose
from tailwatch.tables.numbers import Numerals
from tailwatch.tables.records import records
from tailwatch.tables.sheet import Cells, Sheet, stack
from tailwatch.tables.table import CARRIED, OWN, PERCENT, UNKNOWN, Source, Table
from tailwatch.tables.workbook import refuse_misspelt_sheets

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
    may_lack_own: bool = False,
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
    With `may_lack_own`, features and carried columns may be absent, since another input has them.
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
    parts = list(_open_parts(sources, columns, options, across, notes))
    refuse_misspelt_sheets([part.sheet.origin for part in parts], options.sheet)
    for part in parts:
        _find_columns(part, parts, columns, options.columns, may_lack_mapped)
        if not (notes or len(part.sheet.lines)):
            problem = "the header has no rows under it. Export the table again."
            raise InputError(f"{part.sheet.at}: {problem}")
    features, carry = (options.features, options.carry) if own else ((), ())
    if may_lack_own:
        features, carry = _find_own(parts, features), _find_own(parts, carry)
    _find_own(parts, features, "data.features")
    _find_own(parts, carry, None if may_lack_mapped else "data.carry")
    unused = (list(like.inferred) if like else _unused_headers(parts)) if others else []
    further = _find_own(parts, list(filter(others, unused)) if callable(others) else unused)
    usual, habits = (like.inferred, like.habits) if like else ({}, {})
    kinds = {h: usual.get(h) or infer(own_cells(h, parts)) for h in (*features, *further)}
    present = {c.name: c for c in columns if any(c.name in part.found for part in parts)}
    for part in parts:
        _scan_numbers(part, columns, kinds, amounts_in)

    parser = Parser(parts, options, habits)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parsed = dict(zip(present, pool.map(parser.defined, present.values()), strict=True))
        inferred = dict(zip(kinds, pool.map(parser.inferred, kinds, kinds.values()), strict=True))
    in_frame = parsed | {header: inferred[header] for header in further}
    beside = {OWN + header: inferred[header].values for header in features}
    beside |= {CARRIED + header: as_written(own_cells(header, parts)) for header in carry}
    beside |= {UNKNOWN + name: one.unknown for name, one in in_frame.items() if one.unknown.any()}
    beside |= {PERCENT + name: one.percent for name, one in parsed.items() if one.percent.any()}
    read = tuple(map(_source, parts))
    rows, aside = _row_numbers(parts, read)
    values = {name: one.values for name, one in in_frame.items()}
    table = Table(
        pd.DataFrame(values, rows, copy=len(values) > 50),  # copying joins a wide frame's blocks
        read,
        absent=tuple(column.name for column in columns if column.name not in parsed),
        aside=tuple((str(why), at.to_frame()[[]]) for why, at in aside.groupby(aside)),
        inferred=kinds,
        habits={name: one.habit for name, one in (parsed | inferred).items()},
        choices=options.breaks,
        _beside=pd.DataFrame(beside, rows),
    )
    for name, one in (*parsed.items(), *inferred.items()):
        for reason, found in one.flags.items():
            table = table.flag(found, reason.format(name))
        for repair in one.repairs:
            table = table.repaired(repair.format(name))
    for name in (column.name for column in columns if column.key):
        blank = table.frame[name].isna().to_numpy()
        table.refuse(blank.all(), name, "no row has a value", "Fill it in, or map another column")
        table = table.set_aside(blank, f"no {name}")
    return _told_of_totals(table, parts, rows)


def _open_parts(
    files: Sequence[Path | Frame],
    columns: Sequence[Column],
    options: DataSection,
    across: str | None,
    notes: bool,
) -> Iterator[Part]:
    """The records of each file or sheet, with their dates in one column."""
    headers = {c: options.columns.get(c.name, (c.name, *c.aliases)) for c in columns}
    names = {*map(fold, chain(*headers.values(), options.features, options.carry))}
    sought = Sought(names, [{*map(fold, group)} for c, group in headers.items() if c.needed])
    date = next((group for c, group in headers.items() if c.key and c.kind in DATE_UNITS), ())
    # Files are named with as much of their folders as tells them apart.
    paths = [file.parts if isinstance(file, Path) else (file.name,) for file in files]
    depth = next(n for n in count(1) if len({path[-n:] for path in paths}) == len(set(paths)))
    total = 0
    for file, path in zip(files, paths, strict=True):
        for sheet in read_sheets(file, sought, options):
            sheet = records(sheet, options.breaks.get("totals_row"), only_blanks=notes)
            if date and set(sheet.folded).isdisjoint(map(fold, date)):
                if options.month_from:
                    sheet = _with_month(sheet, date[0], path, options.month_from)
                else:
                    sheet = with_dates_down(sheet, date[0], across)
            total += len(sheet.lines)
            limits.enforce(file.name, total, limits.ROWS, "rows, with the files before it")
            yield Part(replace(sheet.origin, file="/".join(path[-depth:])).name, sheet)


def _with_month(sheet: Sheet, header: str, path: tuple[str, ...], where: str) -> Sheet:
    """Give a report that has no column for its month one, from its name, folder or title."""
    origin = sheet.origin
    texts = {"file": path[::-1][:2], "sheet": (origin.sheet or "",), "title": origin.title}[where]
    if not (month := month_in(texts)):
        place = "the text above its header" if where == "title" else f"the {where}'s name"
        raise InputError(
            f"{origin.name}: data.month_from is {where}, but {place} does not give one month "
            f"('{' '.join(texts[:1])[:80]}'). Write it there as 2024-03 or March 2024."
        )
    columns = [*sheet.columns, sheet.filled_with(month, header)]
    return replace(sheet, origin=replace(origin, month=month), columns=columns)


def with_dates_down(sheet: Sheet, header: str, amount: str | None) -> Sheet:
    """A table with a column for each date, as one with a row for each of its rows and dates."""
    corner, *rest = sheet.columns
    # A pivot table does not name its first column, which holds the dates or what they run across.
    if amount and rest and corner.header in ("", "Row Labels"):
        if is_date(rest[0].header):
            corner = replace(corner, header="unit")
        elif looks_like_dates(corner, corner.uses > 0):
            return replace(sheet, columns=[replace(corner, header=header), *rest])
    others = [cells for cells in (corner, *rest) if not is_date(cells.header)]
    wide = [cells for cells in (corner, *rest) if is_date(cells.header)]
    if len(wide) < 2 and not (wide and amount and corner is not wide[0]):
        return sheet
    if not amount:
        raise InputError(
            f"{sheet.origin.name}: the dates run across the columns, from '{wide[0].header}' to "
            f"'{wide[-1].header}'. Unpivot the table, so that one column '{header}' holds them."
        )
    rows, which = np.divmod(np.arange(len(sheet.lines) * len(wide)), len(wide))
    lines, amounts, file = sheet.lines[rows], stack(wide), sheet.origin.name
    codes = amounts.codes.reshape(len(wide), -1).T.ravel()
    columns = [
        *(replace(cells, codes=cells.codes[rows], lines=lines) for cells in others),
        Cells(file, header, pd.Series([cells.header for cells in wide]), which, lines),
        Cells(file, amount, amounts.values, codes, lines, any(c.native_numbers for c in wide)),
    ]
    return replace(sheet, columns=columns)


def _find_columns(
    part: Part, parts: list[Part], columns: Sequence[Column], mapping: Mapping, may_lack: bool
) -> None:
    """Find each column's sources. An optional one that is mapped need be in only one file."""
    sheet = part.sheet
    for column in columns:
        if (headers := mapping.get(column.name)) is None:
            found = next(filter(None, map(sheet.find, (column.name, *column.aliases))), [])
        else:
            held = [{h for h in headers if fold(h) in other.sheet.folded} for other in parts]
            here = [header for header in headers if fold(header) in sheet.folded]
            if not (here or column.needed) and (may_lack or any(held)):
                continue
            # Headers that no file has two of are one column, renamed.
            renamed = here and max(map(len, held)) == 1 and set().union(*held) == set(headers)
            key = f"data.columns.{column.name}"
            found = [sheet.find(header, key)[0] for header in (here if renamed else headers)]
        if found:
            part.found[column.name] = found
    if absent := [c for c in columns if c.needed and c.name not in part.found]:
        spare = _source(part).ignored
        likely = {c.name: c.name for c in absent} | propose(spare, absent)
        lines = [f"{sheet.at}: no column '{n}'.{did_you_mean(likely[n], spare)}" for n in likely]
        remedy = "Correct the header, or name yours under data.columns in the parameter file."
        raise InputError("\n".join([*lines, f"{sheet.listed} {remedy}"]))


def _find_own(parts: list[Part], headers: Sequence[str], key: str | None = None) -> Names:
    """Those of the headers that some file has. Any that the parameter `key` names must be."""
    for part, header in product(parts, headers):
        for cells in part.sheet.find(header):
            part.own[header] = cells
    found = {header for part in parts for header in part.own}
    for header in (header for header in headers if header not in found):
        parts[0].sheet.find(header, key)
    return tuple(header for header in headers if header in found)


def _unused_headers(parts: list[Part]) -> list[str]:
    """The headers that no column uses, each under the first of its spellings."""
    taken = {name for part in parts for name in part.found}
    names: list[str] = []
    for part in parts:
        known = set(map(fold, names))
        names += (h for h in _source(part).ignored if h not in taken and fold(h) not in known)
    return sorted(set(names), key=lambda name: (fold(name), name))


def _scan_numbers(part: Part, columns: Sequence[Column], kinds: Mapping, unit: str) -> None:
    """Amounts of money share the scale that one of their headers names, or else that of `unit`."""
    own = (cells for header, cells in part.own.items() if kinds.get(header) == "number")
    part.numerals = scans = {cells.header: Numerals(cells) for cells in own}
    numeric = [column for column in columns if column.kind in NUMBER_KINDS]
    amounts = [(cells, c) for c in numeric for cells in part.found.get(c.name, ())]
    money = [cells.header for cells, column in amounts if column.money]
    unit = "; ".join([*money, unit])
    scans |= {one.header: Numerals(one, c, unit if c.money else "") for one, c in amounts}
    for header in (cells.header for cells, _ in amounts):
        alike = money if header in money else [header]
        scans[header].refuse_other_units([scans[other] for other in alike])


def _source(part: Part) -> Source:
    used = {name: [cells.header] for name, cells in part.own.items()}
    taken = {"", *chain(*used.values()), *(cells.header for cells in chain(*part.found.values()))}
    used |= {name: [cells.header for cells in found] for name, found in part.found.items()}
    ignored = sorted(header for header in part.sheet.header if header not in taken)
    lines, aside = part.sheet.lines, sorted(part.sheet.aside)
    lines = np.insert(lines, np.searchsorted(lines, aside), aside) if aside else lines
    return Source(part.name, part.sheet.origin, lines, used, ignored)


def _row_numbers(parts: list[Part], read: Sequence[Source]) -> tuple[pd.Index, pd.Series]:
    """The `row` of each record, and by its `row`, the reason for each row that is none."""
    each = [np.isin(s.lines, list(p.sheet.aside)) for p, s in zip(parts, read, strict=True)]
    rows, aside = pd.RangeIndex(sum(map(len, each)), name="row"), np.flatnonzero(np.hstack(each))
    reasons = [reason for part in parts for _, reason in sorted(part.sheet.aside.items())]
    return rows.delete(aside), pd.Series(reasons, aside, "str")


def _told_of_totals(table: Table, parts: list[Part], rows: pd.Index) -> Table:
    """Say which totals were set aside in reading, and settle the rows like them that are left."""
    for totals in (at for reason, at in table.aside if reason == "totals row"):
        seen = fmt.say("{rows:# row is a total|# rows are totals} of others", rows=len(totals))
        told = settle(replace(table, frame=totals), "totals_row", "proven", totals.index >= 0, seen)
        table = replace(table, repairs=told.repairs)
    if not any(part.sheet.like_totals for part in parts):
        return table
    alike = np.concatenate([np.isin(part.sheet.lines, part.sheet.like_totals) for part in parts])
    left_in = table.frame.index.isin(rows[alike])
    seen = fmt.say("{rows:# row is|# rows are} labelled as a total", rows=left_in.sum())
    return settle(table, "totals_row", "doubtful", left_in, seen)
