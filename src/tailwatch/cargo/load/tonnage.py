"""Find every column of tonnes in a log, under whatever headers, and lose none of them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from tailwatch.cargo.params import TARGETS
from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables import Column, Table
from tailwatch.tables.headers import fold
from tailwatch.tables.table import Source

USUAL_CARGO_TYPES = ("Ore", "Coal", "Oil", "Petrol")

_KEY = re.compile("(discharge|load)([1-9][0-9]*)?")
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
_MOSTLY = 0.8
_NEARLY = 0.15  # two columns this close to one ratio state the same cargo
_LEAST_SHARE = 0.005  # of the deadweight, for figures without a unit to pass for tonnes

Slots = dict[tuple[str, int], list[str]]
Mapped = Mapping[str, Sequence[str]]


class Tonnage(NamedTuple):
    """The log with its tonnes in `discharge1`, `load1`, ..., and a name for each such column."""

    table: Table
    unknown: pd.Series
    names: dict[str, str]
    notes: list[str]


def is_key(name: str) -> bool:
    """Whether this key of `data.columns` names tonnes."""
    return _KEY.fullmatch(name) is not None


def columns(mapped: Mapped) -> list[Column]:
    """The columns to read for certain: the mapped headers, and the usual ones."""
    headers = [header for key, group in mapped.items() if is_key(key) for header in group]
    taken = set(map(fold, headers))
    if len(taken) < len(headers):
        twice = next(h for h in headers if list(map(fold, headers)).count(fold(h)) > 1)
        raise InputError(f"data.columns names '{twice}' twice, which would double its tonnes.")
    found = [Column(header, "number", negative=False) for header in headers]
    for target in (target for target in TARGETS if target not in mapped):
        for name in (f"{target}{slot}" for slot in range(1, len(USUAL_CARGO_TYPES) + 1)):
            if name not in mapped and name not in taken:
                plain = (target,) if name == f"{target}1" and target not in taken else ()
                found.append(Column(name, "number", negative=False, aliases=plain))
    return found


def may_hold_tonnes(header: str) -> bool:
    words = _words(header)
    named = any(pattern.search(words) for pattern in (*_DIRECTIONS.values(), _WEIGHT))
    return bool(_PLAIN.fullmatch(fold(header)) or (named and not _NOT_CARGO.search(words)))


def gather(table: Table, mapped: Mapped) -> Tonnage:
    """Settle what each candidate column is. Stop where tonnes would otherwise be lost."""
    declared = [column.name for column in columns(mapped)]
    further = [h for h in table.inferred if h in table.frame and may_hold_tonnes(h)]
    further = [header for header in further if header not in declared]
    slots = _declared_slots(table, mapped, declared)
    rest = _place_plain(table, slots, further, mapped)
    notes = _account_for(table, slots, rest)
    if not slots:
        raise InputError(
            f"{table.sources[0].name}: no cargo column. Head the tonnes 'discharge' or 'load', or"
            " map yours under data.columns, as 'discharge: [Ore in, Coal in]'. Calls without cargo"
            " columns belong under data.expected."
        )
    read = {f"{target}{slot}": headers for (target, slot), headers in sorted(slots.items())}
    for headers in read.values():
        table.refuse_merged(*headers)
        _refuse_gaps(table, headers)
        _refuse_double_count(table, headers)
    frame = table.frame.drop(columns=[*declared, *further], errors="ignore").assign(
        **{
            name: _numbers(table, headers).sum(axis=1, min_count=1)
            for name, headers in read.items()
        }
    )
    gathered = replace(
        table.with_frame(frame),
        sources=tuple(_renamed(source, read, rest) for source in table.sources),
        absent=tuple(name for name in table.absent if name not in declared),
    )
    names = {f"{t}{slot}": _name(slot, headers, mapped) for (t, slot), headers in slots.items()}
    return Tonnage(gathered, _unknown(table, read, frame), names, notes)


def _words(header: str) -> str:
    return " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def _declared_slots(table: Table, mapped: Mapped, declared: list[str]) -> Slots:
    keyed = {key: list(headers) for key, headers in mapped.items() if is_key(key)}
    for key, headers in keyed.items():
        for header in (header for header in headers if header not in table.frame):
            raise InputError(
                f"{table.sources[0].name}: no column '{header}', which data.columns.{key} names."
                + did_you_mean(header, [*table.ignored, *table.inferred])
            )
    own = {header for headers in keyed.values() for header in headers}
    keyed |= {name: [name] for name in declared if name in table.frame and name not in own}
    slots: Slots = {}
    for key in sorted(keyed, key=lambda key: key in TARGETS):
        target, headers = key.rstrip("0123456789"), keyed[key]
        if key != target:
            slots[target, int(key.removeprefix(target))] = headers
            continue
        # Headers that never meet in a file are one column, renamed.
        for group in [[header] for header in headers] if _meet(table, headers) else [headers]:
            slots[target, next(n for n in count(1) if (target, n) not in slots)] = group
    return slots


def _place_plain(table: Table, slots: Slots, further: list[str], mapped: Mapped) -> list[str]:
    """Give a slot to the headers that can mean nothing else, and return the others."""
    rest = []
    for header in further:
        plain = _PLAIN.fullmatch(fold(header))
        slot = (plain[1], int(plain[2] or 1)) if plain else ("", 0)
        siblings = slots.get(slot, [])
        if (
            not plain
            or plain[1] in mapped
            or _meet(table, [*siblings, header], header)
            or (not plain[2] and _restates(table, [header], _total(table, slots, plain[1])))
            or not (plain[2] or _is_numeric(table, header))
        ):
            rest.append(header)
        else:
            slots[slot] = [*siblings, header]
    return rest


def _account_for(table: Table, slots: Slots, rest: list[str]) -> list[str]:
    """Columns that look like tonnes either repeat those that are read, or stop the run."""
    alike = {header: _direction(header) for header in rest if _looks_like_tonnes(table, header)}
    totals = [_total(table, slots, *targets) for targets in (*([t] for t in TARGETS), TARGETS)]
    for header, target in alike.items():
        breakdown = [other for other in alike if alike[other] == target]
        if any(_restates(table, group, t) for group in ([header], breakdown) for t in totals):
            continue
        key = target or "discharge"
        known = [h for (t, _), headers in slots.items() if t == key for h in headers]
        listed = json.dumps([*known, *breakdown], ensure_ascii=False)
        file = next(source.name for source in table.sources if header in source.used)
        raise InputError(
            f"{file}: the column '{header}' looks like tonnes of cargo that would be left out. If"
            f" it is, map all the columns under data.columns, as '{key}: {listed}'"
            f"{'' if target else ' or likewise under load'}. If not, name it under data.carry."
        )
    return [f"'{header}' repeats tonnes of other columns, and is not added." for header in alike]


def _direction(header: str) -> str | None:
    if plain := _PLAIN.fullmatch(fold(header)):
        return plain[1]
    return next((t for t, pattern in _DIRECTIONS.items() if pattern.search(_words(header))), None)


def _is_numeric(table: Table, header: str) -> bool:
    return table.frame[header].dtype.kind == "f" or table.frame[header].isna().all()


def _looks_like_tonnes(table: Table, header: str) -> bool:
    if not _is_numeric(table, header):
        return False
    values = _numbers(table, [header])[header]
    share = (values / table.frame["vesseldwt"])[values > 0].median()
    if _direction(header):
        return bool((values > 0).any() and (_WEIGHT.search(_words(header)) or share > _LEAST_SHARE))
    # A weight that every ship has, as its gross tonnage, is no cargo type.
    return bool(_LEAST_SHARE < share <= 1 and (values > 0).mean() < _MOSTLY)


def _numbers(table: Table, headers: list[str]) -> pd.DataFrame:
    for header in headers:
        if not _is_numeric(table, header):
            values = table.frame[header]
            text = values.notna() & pd.to_numeric(values.astype("str"), errors="coerce").isna()
            where = text if text.any() else values.notna()
            table.refuse(where, header, "is not a number", "Give tonnes, or 0 for none")
    return table.frame[headers].astype(float)


def _total(table: Table, slots: Slots, *targets: str) -> pd.Series:
    headers = [h for (target, _), group in slots.items() if target in targets for h in group]
    return _numbers(table, headers).sum(axis=1)


def _restates(table: Table, headers: list[str], total: pd.Series) -> bool:
    """Whether these columns add up to the total, in whatever unit."""
    if not all(_is_numeric(table, header) for header in headers):
        return False
    values = _numbers(table, headers).sum(axis=1)
    ratio = (total / values)[values > 0]
    usual = ratio.median()
    return bool(usual > 0 and ((ratio / usual - 1).abs() <= _NEARLY).mean() >= _MOSTLY)


def _meet(table: Table, headers: list[str], *needed: str) -> bool:
    """Whether some file has two of the headers, among them those `needed`."""
    held = ({h for h in headers if h in source.used} for source in table.sources)
    return any(len(found) > 1 and found >= set(needed) for found in held)


def _refuse_gaps(table: Table, headers: list[str]) -> None:
    for header in headers:
        negative = _numbers(table, [header])[header] < 0
        table.refuse(negative, header, "is negative", "Correct it")
    for group in [[header] for header in headers] if _meet(table, headers) else [headers]:
        having = [s for s in table.sources if any(header in s.used for header in group)]
        for source in (s for s in table.sources if not any(h in s.used for h in group)):
            header = next(having[0].used[h][0] for h in group if h in having[0].used)
            raise InputError(
                f"{source.name}: no column '{header}', which {having[0].name} has, so those tonnes"
                " are unknown. Give the column the same header in every file, with 0 for no cargo."
                + (f" Columns not read: {', '.join(source.ignored[:20])}." * bool(source.ignored))
            )


def _refuse_double_count(table: Table, headers: list[str]) -> None:
    """Mapped columns are added, so two statements of one cargo must not both be mapped."""
    values = _numbers(table, headers)
    both = (values > 0).sum(axis=1) > 1
    size = table.frame["vesseldwt"]
    over = both & (values.sum(axis=1) > size) & (values.max(axis=1) <= size)
    if over.sum() > max(2, both.sum() / 2):
        problem = f"{' and '.join(headers)} add up to more than the ship can carry"
        table.refuse(over, headers[0], problem, "If they state the same cargo, map only one")


def _unknown(table: Table, read: Mapping[str, list[str]], frame: pd.DataFrame) -> pd.Series:
    """Rows whose tonnes are not known, as against none."""
    unknown, file = pd.Series(False, frame.index), table.file_of(frame.index)
    for header in (header for headers in read.values() for header in headers):
        held = np.array([header in source.used for source in table.sources])
        unknown |= table.unknown(header) & held[file]
    # Where a file writes 0 for no cargo, a blank on a call with no tonnes means something else.
    cells = frame[list(read)]
    zeros, blanks = (kind.groupby(file).transform("sum") for kind in (cells == 0, cells.isna()))
    odd = (cells.isna() & (zeros > blanks)).any(axis=1) & ~(cells > 0).any(axis=1)
    return unknown | odd | (cells.isna().all(axis=1) & zeros.any(axis=1))


def _renamed(source: Source, read: Mapping[str, list[str]], rest: Iterable[str]) -> Source:
    used = dict(source.used)
    ours = {name: [w for h in group for w in used.pop(h, [])] for name, group in read.items()}
    ignored = [written for header in rest for written in used.pop(header, [])]
    return replace(source, used=used | ours, ignored=sorted([*source.ignored, *ignored]))


def _name(slot: int, headers: list[str], mapped: Mapped) -> str:
    if any(headers[0] in group for group in mapped.values()):
        return " + ".join(headers)
    return USUAL_CARGO_TYPES[slot - 1] if slot <= len(USUAL_CARGO_TYPES) else f"Cargo {slot}"
