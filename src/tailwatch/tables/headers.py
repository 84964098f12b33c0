"""The columns that a study expects, where a file's header is, and how the two are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, zip_longest
from typing import Literal, Self

from tailwatch.common import fmt
from tailwatch.errors import InputError, did_you_mean

Kind = Literal["id", "text", "category", "pincode", "number", "count", "month", "date", "time"]

_PROPOSAL_SIMILARITY = 0.8
_PUNCTUATION = re.compile(r"[\s\x00-/:-@\[-`{-\xbf\u2000-\u20cf]")


@dataclass(frozen=True)
class Column:
    """A column that a study reads.

    A `required` column must be in the file. A `key` is required, and rows blank in it are set
    aside. `aliases` are other headers that mean the same for certain; `hints` only might, so they
    are proposed by `tailwatch init` and never applied silently. Without `zero`, a 0 is no value,
    and gives way to the next of a list of columns. In a `large` column, 122.000 is 122,000.
    """

    name: str
    kind: Kind
    required: bool = False
    key: bool = False
    aliases: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    negative: bool = True
    zero: bool = True
    large: bool = False

    @property
    def needed(self) -> bool:
        return self.required or self.key


@dataclass(frozen=True)
class Sought:
    """The folded headers by which a table is recognised. It must hold one of each `needed`."""

    names: frozenset[str]
    needed: tuple[frozenset[str], ...] = ()

    @classmethod
    def of(cls, names: Iterable[str], needed: Iterable[Iterable[str]] = ()) -> Self:
        return cls(frozenset(map(fold, names)), tuple(frozenset(map(fold, n)) for n in needed))


def fold(header: str) -> str:
    """A header without its case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", header).casefold()
    return _PUNCTUATION.sub("", folded) or folded.strip()


def match_headers(
    header: Sequence[str], columns: Sequence[Column], mapping: Mapping[str, Sequence[str]], at: str
) -> dict[str, list[int]]:
    """The header positions that feed each column. `at` names the header row in messages."""
    positions: dict[str, list[int]] = {}
    unclaimed = list(header)
    for name in (column.name for column in columns if column.name in mapping):
        positions[name] = [_mapped(header, source, name, at) for source in mapping[name]]
    for column in (column for column in columns if column.name not in mapping):
        found = (position_of(header, name, at) for name in (column.name, *column.aliases))
        if (position := next((p for p in found if p is not None), None)) is not None:
            positions[column.name] = [position]
    for position in (p for sources in positions.values() for p in sources):
        unclaimed[position] = ""
    if absent := [c for c in columns if c.needed and c.name not in positions]:
        raise InputError(_absent_message(absent, header, unclaimed, at))
    return {column.name: positions[column.name] for column in columns if column.name in positions}


def propose(header: Sequence[str], columns: Sequence[Column]) -> dict[str, str]:
    """The likeliest header for each column that has one, each header used once."""
    ranked = sorted(
        ((_similarity(column, text), column.name, text) for column in columns for text in header),
        key=lambda candidate: -candidate[0],
    )
    chosen: dict[str, str] = {}
    for similarity, name, text in ranked:
        if similarity >= _PROPOSAL_SIMILARITY and name not in chosen:
            chosen |= {} if text in chosen.values() else {name: text}
    return {column.name: chosen[column.name] for column in columns if column.name in chosen}


def _similarity(column: Column, header: str) -> float:
    folded = fold(header)
    if folded in map(fold, (column.name, *column.aliases)):
        return 2.0
    names = [fold(name) for name in (column.name, *column.aliases, *column.hints)]
    # A long name inside a longer header, as in "Cost (Rs crore)", counts as a fair match.
    contained = max((len(n) / len(folded) for n in names if len(n) > 3 and n in folded), default=0)
    spelt_alike = max(SequenceMatcher(None, name, folded).ratio() for name in names)
    return max(spelt_alike, _PROPOSAL_SIMILARITY + contained / 10 if contained else 0)


def position_of(header: Sequence[str], name: str, at: str) -> int | None:
    found = [i for i, text in enumerate(header) if text == name.strip()] or [
        i for i, text in enumerate(header) if text and fold(text) == fold(name)
    ]
    if len(found) > 1:
        places = " and ".join(str(position + 1) for position in found)
        raise InputError(f"{at}: columns {places} are all headed '{name}'. Rename or remove one.")
    return found[0] if found else None


def _mapped(header: Sequence[str], source: str, name: str, at: str) -> int:
    position = position_of(header, source, at)
    if position is None:
        raise no_such_header(header, source, f"data.columns.{name}", at)
    return position


def no_such_header(header: Sequence[str], wanted: str, key: str, at: str) -> InputError:
    hint = did_you_mean(wanted, header)
    return InputError(f"{at}: no column '{wanted}', which {key} names.{hint} {_listed(header)}")


def _absent_message(
    absent: Sequence[Column], header: Sequence[str], unclaimed: Sequence[str], at: str
) -> str:
    spare = [text for text in unclaimed if text]
    proposed = propose(spare, absent)
    lines = [
        f"{at}: no column '{column.name}'."
        + did_you_mean(proposed.get(column.name, column.name), spare)
        for column in absent
    ]
    remedy = "Correct the header, or name yours under data.columns in the parameter file."
    return "\n".join([*lines, f"{_listed(header)} {remedy}"])


def _listed(header: Sequence[str]) -> str:
    return f"The file has: {fmt.listing((text[:60] for text in header if text), most=40)}."


SEARCH_ROWS = 100
_DEEPEST = 8
_VALUE = re.compile(r"\W*\d")
_UNIT = re.compile(r"[(\[]\D.*[)\]]")

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Heading:
    """The names of the columns, the number of the header's last row, and the text above it."""

    names: list[str]
    row: int
    score: tuple[int, int]
    title: tuple[str, ...]


def find_heading(
    top: Rows, expected: Collection[str], merged_down: Iterable[tuple[int, int]] = ()
) -> Heading:
    """The row that holds the most expected names, with the rows that belong to it.

    `merged_down` gives the first and last row, from 0, of each cell that is merged over several.
    """
    rows = [[" ".join(cell.split()) for cell in row] for row in top] or [[]]
    best = max(range(len(rows)), key=lambda row: (*_score(rows[row], expected), bool(rows[row])))
    spans = [(a, b) for a, b in merged_down if a <= best <= b < min(a + _DEEPEST, len(rows))]
    first, last = min([best, *(a for a, _ in spans)]), max([best, *(b for _, b in spans)])
    if first == last and _continues(rows, best + 1):
        last += 1
    elif first == last and _continues(rows, best):
        first -= 1
    names = rows[best] if first == last else _names(rows[first : last + 1], expected)
    title = tuple(" ".join(filter(None, row)) for row in rows[:first] if any(row))
    return Heading(names, last + 1, _score(names, expected), title)


def _score(cells: Iterable[str], expected: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: expected (folded) names first, then other words."""
    words = {fold(cell) for cell in cells if cell}
    return len(words.intersection(expected)), sum(word[:1].isalpha() for word in words)


def _continues(rows: Rows, row: int) -> bool:
    """Whether a row gives the units of the headers above it, or splits one of them in several."""
    if not 0 < row < len(rows) - 1 or any(map(_VALUE.match, rows[row])):
        return False
    pairs = list(zip_longest(rows[row - 1], rows[row], fillvalue=""))
    upper, lower = (
        [cell for cell in side if cell] for side in zip(*pairs or [("", "")], strict=True)
    )
    if len(upper) < 2 or not lower or not any(map(_VALUE.match, rows[row + 1])):
        return False
    shape = "".join("_^vX"[bool(above) + 2 * bool(below)] for above, below in pairs)
    needs_upper = "^" in shape or len(set(lower)) < len(lower)
    return all(map(_UNIT.fullmatch, lower)) or ("Xv" in shape and needs_upper)


def _names(block: Rows, expected: Collection[str]) -> list[str]:
    """Revised under Cost is 'Cost Revised', unless 'Revised Cost' or 'Revised' is expected."""
    stacks = [list(column) for column in zip_longest(*block, fillvalue="")]
    for left, stack in pairwise(stacks):
        # A group's name is written once, over the first of its columns.
        level = next((level for level, cell in enumerate(stack) if cell), 0)
        if left[level]:
            stack[:level] = left[:level]
    words = [list(dict.fromkeys(filter(None, stack))) for stack in stacks]
    forms = [[" ".join(w), " ".join(w[::-1]), *w[-1:], *w[:1]] for w in words]
    columns_with = Counter(form for column in forms for form in set(map(fold, column)))
    return [
        next((f for f in column if fold(f) in expected and columns_with[fold(f)] == 1), column[0])
        for column in forms
    ]
