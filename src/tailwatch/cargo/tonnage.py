"""Find a log's columns of tonnes, and check that they are tonnes, and enough to learn from."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.cargo.calls import cargo_columns, deadweight, labels, later, learnable
from tailwatch.cargo.params import FEWEST_TO_LEARN_FROM, TARGETS, Params
from tailwatch.common.fmt import say
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables import Column, Table, breaks, scales
from tailwatch.tables.breaks import MOSTLY
from tailwatch.tables.headers import fold

USUAL_CARGO_TYPES = {1: "Ore", 2: "Coal", 3: "Oil", 4: "Petrol"}
KEY = re.compile("(discharge|load)([1-9][0-9]*)?")  # of `data.columns`, for tonnes

_UNITS = "t|mt|tons?|tonnes?|tonnage"
# A header that can only mean a target's tonnes, once folded: discharge5, "Loaded (t)".
_PLAIN = re.compile(f"(?:{_UNITS})?(discharge|load)(?:d|ed)?0*([1-9][0-9]*)?(?:in)?(?:{_UNITS})?")
_DIRECTIONS = {
    "discharge": re.compile(r"\b(?:disch(?:arg(?:e[ds]?|ing))?|(?:unload|import)(?:s|ed|ing)?)\b"),
    "load": re.compile(r"\b(?:load|export)(?:s|ed|ing)?\b"),
}
_WEIGHT = re.compile(rf"\b(?:{_UNITS}|kt|kg)\b")
_NOT_CARGO = re.compile(
    r"\b(?:port|berth|terminal|id|code|no|number|ref|date|time|hour|hr|day|minute|rate|factor|line"
    r"|draft|draught|cost|price|fee|due|value|teu|move|count|capacity|max|limit|gross|net|dwt"
    r"|deadweight|displacement|lightship|bunker|ballast|planned|estimated|forecast)s?\b"
)

# All are judgements.
FEWEST_CARGOES = 2 * FEWEST_TO_LEARN_FROM
_NEARLY = 0.15  # two columns this close to one ratio state the same cargo
_LEAST_SHARE = 0.005  # of the deadweight, for figures without a unit to pass for tonnes
# These are base-10 logarithms.
_ORDINARY_SHIP = np.log10(30_000)
_OTHER_SHIPS = np.log10(200)  # barges and the largest tankers are nearer than this
_TENFOLD = np.log10(7)  # under ten, so that a factor of ten shows through the cargoes' own spread
_OVERLOADED, _NEARLY_EMPTY = np.log10([5, 0.002])  # of the deadweight

# For each cleaned column, such as discharge2, the log's headers that are added to make it.
Headers = dict[str, list[str]]
Mapped = Mapping[str, Sequence[str]]


def columns(mapped: Mapped) -> list[Column]:
    """The columns to read for certain: the `mapped` headers of tonnes, and the usual ones."""
    headers = [header for group in mapped.values() for header in group]
    taken = list(map(fold, headers))
    for twice in (header for header in headers if taken.count(fold(header)) > 1):
        raise InputError(f"data.columns names '{twice}' twice, which would double its tonnes.")
    usual = [f"{t}{slot}" for t in TARGETS if t not in mapped for slot in USUAL_CARGO_TYPES]
    names = [*headers, *(name for name in usual if name not in mapped and name not in taken)]
    plain = {f"{t}1": (t,) for t in TARGETS if t not in taken and f"{t}1" not in taken}
    return [Column(name, "number", negative=False, aliases=plain.get(name, ())) for name in names]


def may_hold_tonnes(header: str) -> bool:
    named = _direction(header) or _WEIGHT.search(_words(header))
    return bool(named and not _NOT_CARGO.search(_words(header)))


def gather(table: Table, mapped: Mapped, types: tuple) -> tuple[Table, pd.Series, dict, list[str]]:
    """The log with its tonnes in `discharge1`, `load1`, ...; which rows' tonnes are unknown; the
    cargo type of each column; and notes. It stops where tonnes would be lost or doubled."""
    declared = [column.name for column in columns(mapped)]
    further = [h for h in table.inferred if h in table.frame and may_hold_tonnes(h)]
    candidates = list(dict.fromkeys([*table.frame.filter(declared), *further]))
    read = _assign(table, mapped, candidates)
    rest = [h for h in candidates if not any(h in headers for headers in read.values())]
    notes = _account_for(table, read, rest)
    if not read:
        raise InputError(
            f"{table.sources[0].name}: no cargo column. Head the tonnes 'discharge' or 'load', or"
            " map yours under data.columns, as 'discharge: [Ore in, Coal in]'. Calls without cargo"
            " columns belong under data.expected."
        )
    cells = pd.DataFrame({name: _added(table, headers) for name, headers in read.items()})
    sources, names = [], {}
    for source in table.sources:
        used = dict(source.used)
        ours = {name: [w for h in group for w in used.pop(h, [])] for name, group in read.items()}
        ignored = [*source.ignored, *(written for h in rest for written in used.pop(h, []))]
        sources.append(replace(source, used=used | ours, ignored=sorted(ignored)))
    for column, headers in read.items():
        slot, own = int(re.sub(r"\D", "", column)), any(headers[0] in g for g in mapped.values())
        name = " + ".join(headers) if own else USUAL_CARGO_TYPES.get(slot, f"Cargo {slot}")
        names[column] = types[slot - 1] if slot <= len(types) else name
    frame = table.frame.drop(columns=candidates).join(cells)
    absent = tuple(name for name in table.absent if name not in declared)
    gathered = replace(table, frame=frame, sources=tuple(sources), absent=absent)
    return gathered, _unknown(table, read, cells), names, notes


def _assign(table: Table, mapped: Mapped, candidates: list[str]) -> Headers:
    """Give a column to the mapped headers, and to those that can mean nothing else."""
    read: Headers = {}
    for key, headers in sorted(mapped.items(), key=lambda entry: entry[0] in TARGETS):
        for header in (header for header in headers if header not in table.frame):
            problem = f"no column '{header}', which data.columns.{key} names."
            hint = did_you_mean(header, [*table.ignored, *table.inferred])
            raise InputError(f"{table.sources[0].name}: {problem}{hint}")
        for group in _distinct(table, headers) if key in TARGETS else [list(headers)]:
            free = next(f"{key}{n}" for n in count(1) if f"{key}{n}" not in read)
            read[free if key in TARGETS else key] = group
    for header in candidates:
        plain = _PLAIN.fullmatch(fold(header))
        if not plain or plain[1] in mapped or any(header in each for each in read.values()):
            continue
        name = plain[1] + (plain[2] or "1")
        same, total = read.get(name, []), _numbers(table, _headers(read, plain[1])).sum(axis=1)
        apart = all(len(_distinct(table, [header, other])) == 1 for other in same)
        new = plain[2] or (_is_numeric(table, header) and not _restates(table, [header], total))
        if apart and new:
            read[name] = [*same, header]
    return dict(sorted(read.items(), key=lambda entry: (entry[0][0], len(entry[0]), entry[0])))


def _account_for(table: Table, read: Headers, rest: list[str]) -> list[str]:
    """Other columns that look like tonnes either repeat those that are read, or stop the run."""
    alike = {header: _direction(header) for header in rest if _looks_like_tonnes(table, header)}
    totals = [_numbers(table, _headers(read, target)).sum(axis=1) for target in (*TARGETS, "")]
    for header, target in alike.items():
        breakdown = [other for other in alike if alike[other] == target]
        if any(_restates(table, group, t) for group in ([header], breakdown) for t in totals):
            continue
        key = target or "discharge"
        listed = json.dumps([*_headers(read, key), *breakdown], ensure_ascii=False)
        file = next(source.name for source in table.sources if header in source.used)
        raise InputError(
            f"{file}: the column '{header}' looks like tonnes of cargo that would be left out. If"
            f" it is, map all the columns under data.columns, as '{key}: {listed}'"
            f"{'' if target else ' or likewise under load'}. If not, name it under data.carry."
        )
    return [f"'{header}' repeats tonnes of other columns, and is not added." for header in alike]


def _added(table: Table, headers: list[str]) -> pd.Series:
    """The sum of these columns, unless it would be wrong."""
    table.refuse_merged(*headers)
    values, size = _numbers(table, headers), deadweight(table.frame)
    for header in headers:
        table.refuse(values[header] < 0, header, "is negative", "Correct it")
    for group in _distinct(table, headers):
        having = {s.name: s.used[h][0] for s in table.sources for h in group if h in s.used}
        for source in (s for s in table.sources if not s.used.keys() & set(group)):
            (other, header), unread = next(iter(having.items())), ", ".join(source.ignored[:20])
            raise InputError(
                f"{source.name}: no column '{header}', which {other} has, so those tonnes are"
                " unknown. Give the column the same header in every file, with 0 for no cargo."
                + (unread and f" Columns not read: {unread}.")
            )
    total, both = values.sum(axis=1, min_count=1), (values > 0).sum(axis=1) > 1
    over = both & (total > size) & (values.max(axis=1) <= size)
    if over.sum() > max(2, both.sum() / 2):
        problem = f"{' and '.join(headers)} add up to more than the ship can carry"
        table.refuse(over, headers[0], problem, "If they state the same cargo, map only one")
    return total


def _unknown(table: Table, read: Headers, cells: pd.DataFrame) -> pd.Series:
    """Rows whose tonnes are not known, as against none."""
    file = table.file_of(cells.index)
    # Where a file writes 0 for no cargo, a blank on a call with no tonnes means something else.
    zeros, blanks = (kind.groupby(file).transform("sum") for kind in (cells == 0, cells.isna()))
    unknown = (cells.isna() & (zeros > blanks)).any(axis=1) & ~(cells > 0).any(axis=1)
    unknown |= cells.isna().all(axis=1) & zeros.any(axis=1)
    for header in _headers(read, ""):
        unknown |= table.unknown(header) & np.array([header in s.used for s in table.sources])[file]
    return unknown


def _words(header: str) -> str:
    return " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def _direction(header: str) -> str | None:
    if plain := _PLAIN.fullmatch(fold(header)):
        return plain[1]
    return next((t for t, pattern in _DIRECTIONS.items() if pattern.search(_words(header))), None)


def _distinct(table: Table, headers: Sequence[str]) -> list[list[str]]:
    """The headers by column. Those that never meet in a file are one column, renamed."""
    meet = any(len(source.used.keys() & set(headers)) > 1 for source in table.sources)
    return [[header] for header in headers] if meet else [list(headers)]


def _is_numeric(table: Table, header: str) -> bool:
    return table.frame[header].dtype.kind == "f" or table.frame[header].isna().all()


def _looks_like_tonnes(table: Table, header: str) -> bool:
    values = table.frame[header].dropna()
    if values.dtype.kind != "f" or (cargoes := values[values > 0]).empty:
        return False
    share = (cargoes / deadweight(table.frame)).median()  # without deadweight, NaN passes each test
    if _direction(header):
        return bool(_WEIGHT.search(_words(header))) or not share <= _LEAST_SHARE
    # A weight that every ship has, as its gross tonnage, is no cargo type.
    return not (share <= _LEAST_SHARE or share > 1) and len(cargoes) < MOSTLY * len(table.frame)


def _numbers(table: Table, headers: list[str]) -> pd.DataFrame:
    for header in (header for header in headers if not _is_numeric(table, header)):
        given = table.frame[header].notna()
        text = given & pd.to_numeric(table.frame[header].astype("str"), errors="coerce").isna()
        table.refuse(text if text.any() else given, header, "is not a number", "Give tonnes, or 0")
    return table.frame[headers].astype(float)


def _headers(read: Headers, target: str) -> list[str]:
    return [h for name, headers in read.items() if name.startswith(target) for h in headers]


def _restates(table: Table, headers: list[str], total: pd.Series) -> bool:
    """Whether these columns add up to the total, in whatever unit."""
    values = _numbers(table, headers).sum(axis=1)
    ratio = (total / values)[values > 0]
    usual = ratio.median()
    return bool(usual > 0 and ((ratio / usual - 1).abs() <= _NEARLY).mean() >= MOSTLY)


def targets(calls: pd.DataFrame, params: Params, log: Table) -> tuple[list[str], list[str]]:
    """Those that the calls support, and why any other is left out.

    To leave out one that was asked for by name, or the last one, is an error.
    """
    asked = [target for target in TARGETS if target in (params.targets or TARGETS)]
    problems = {t: problem for t in asked if (problem := shortfall(calls, t, params))}
    kept = [target for target in asked if target not in problems]
    if problems and (params.targets or not kept):
        why, way_out = "; ".join(problems.values()), ", or remove it from 'targets'" if kept else ""
        raise InputError(f"{log.sources[0].name}: {why}. Give a log with more such calls{way_out}.")
    return kept, [f"{t.capitalize()} is not forecast: {why}." for t, why in problems.items()]


def shortfall(calls: pd.DataFrame, target: str, params: Params) -> str | None:
    if not cargo_columns(calls, target):
        return f"the log has no {target} column"
    usable = learnable(calls, target).index
    kind = f"calls that {target} cargo" + (" and have a deadweight" if "vesseldwt" in calls else "")
    if len(usable) < FEWEST_CARGOES:
        return f"{FEWEST_CARGOES} {kind} are needed, and the log has {len(usable)}"
    earlier = (~later(calls, target, params.backtest.later_share)[usable]).sum()
    needed = f"{FEWEST_TO_LEARN_FROM} {kind} are needed with an eta before the period for testing"
    return f"{needed}, and the log has {earlier}" if earlier < FEWEST_TO_LEARN_FROM else None


def in_tonnes(table: Table, names: list[str]) -> Table:
    """Settle the deadweights and cargoes that seem to be in another unit than the rest."""
    of_rows = partial(scales.unit_of_rows, against="than in the rest of the log", time="eta")
    if "vesseldwt" not in table.frame:
        for name in names:
            table = of_rows(table, [name], scales.magnitudes(table.frame[name]) - _ORDINARY_SHIP)
        return table
    size = scales.magnitudes(table.frame["vesseldwt"]) - _ORDINARY_SHIP
    table = of_rows(table, ["vesseldwt"], size, least=_OTHER_SHIPS)
    shift = pd.Series(scales.magnitudes(table.frame["vesseldwt"])).median() - _ORDINARY_SHIP
    usual = _fill(table.frame, names[0]).median()
    if abs(shift) >= _OTHER_SHIPS and abs(usual) >= _OTHER_SHIPS / 2:
        table = scales.unit_of_column(table, "vesseldwt", shift, "than a ship's")
    # Grain fills a ship and cars do not, so a tenfold change counts only within one trade.
    kinds = [c for c in ("cargo", "vesseltype") if c in table.frame] or ["vesselid"]
    trades = [labels(table.frame, kind) for kind in kinds]
    of_rows = partial(of_rows, against="than in the rest of the log, for the size of ship,")
    for name in names:
        fill = _fill(table.frame, name)
        usual, empty = fill.median(), fill.max() < _NEARLY_EMPTY < fill.median() + 1
        if fill.count() >= 10 and (usual >= _OVERLOADED or empty):
            shift = 3 * round(usual / 3) or usual
            table = scales.unit_of_column(table, name, shift, "than a ship's cargo")
        table = of_rows(table, [name], _fill(table.frame, name).to_numpy())
        if table.choices.get("unit_change") != "keep":
            fill = _fill(table.frame, name)
            apart = (fill - fill.groupby(trades).transform("max")).replace(0, np.nan).to_numpy()
            table = of_rows(table, [name], apart, least=_TENFOLD)
    return _without_impossible(table, names)


def _fill(calls: pd.DataFrame, name: str) -> pd.Series:
    """The logarithm of each cargo over its deadweight."""
    return pd.Series(scales.magnitudes(calls[name] / calls["vesseldwt"]), calls.index)


def _without_impossible(table: Table, names: list[str]) -> Table:
    """Cargo far over the deadweight may be a slip in either. Over every ship's, it is the cargo."""
    limits: Any = {"proven": "any logged ship could carry", "doubtful": "five times the deadweight"}
    for verdict, limit in limits.items():
        cargo, size = table.frame[names].max(axis=1), table.frame["vesseldwt"]
        rows = (cargo >= 10**_OVERLOADED * size) & ((cargo > size.max()) == (verdict == "proven"))
        seen = say("{n:# call has|# calls have} more cargo than {limit}", n=rows.sum(), limit=limit)
        table = breaks.settle(table, "impossible_cargo", verdict, rows, seen)
    return table


def in_unit_of(log: pd.DataFrame, coming: Table) -> Table:
    """Settle expected calls whose deadweight is in another unit than the log's."""
    if "vesseldwt" not in coming.frame or "vesseldwt" not in log:
        return coming
    size, past = (pd.Series(scales.magnitudes(calls["vesseldwt"])) for calls in (coming.frame, log))
    apart = size - past.median()
    odd = (apart.abs() >= _OTHER_SHIPS) & ~size.between(past.min() - 1, past.max() + 1)
    own = past.groupby(labels(log, "vesselid").to_numpy()).median().drop("", errors="ignore")
    change = size - own.reindex(labels(coming.frame, "vesselid")).to_numpy()
    if 2 * (change.abs() >= _TENFOLD).sum() > change.count() >= 3:
        apart, odd = change, ~(change.abs() < _TENFOLD)
    shift = odd.to_numpy() * apart[odd].median()
    return scales.unit_of_column(coming, "vesseldwt", shift, "than in the log")
