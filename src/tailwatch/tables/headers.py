"""The columns that a study expects, where a file's header is, and how the two are matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise, product, zip_longest
from typing import Literal, NamedTuple

Kind = Literal["id", "text", "category", "pincode", "number", "count", "month", "date", "time"]
NUMBER_KINDS = ("number", "count")
Rows = Sequence[Sequence[str]]

_PROPOSAL_SIMILARITY = 0.8
_PUNCTUATION = re.compile(r"[\s\x00-/:-@\[-`{-\xbf\u2000-\u20cf]")
SEARCH_ROWS = 100
_DEEPEST = 8  # rows of one header
_VALUE = re.compile(r"\W*\d")
_DATE = re.compile(r"\d{4}-W?\d\d\b|\d\d?[-/.]\d\d?[-/.]\d\d")
_UNIT = re.compile(r"[(\[]\D.*[)\]]")


@dataclass(frozen=True)
class Column:
    """A column that a study reads.

    A `required` column must be in the file. A `key` is required, and rows blank in it are set
    aside. `aliases` are other headers that mean the same for certain; `hints` only might, so they
    are proposed by `tailwatch init` and never applied silently. Without `zero`, a 0 is no value,
    and gives way to the next of a list of columns. In a `large` column, 122.000 is 122,000.
    The `money` columns of a table share one unit.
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
    money: bool = False

    @property
    def needed(self) -> bool:
        return self.required or self.key


class Sought(NamedTuple):
    """The folded headers by which a table is recognised. It must hold one of each `needed`."""

    names: set[str]
    needed: Sequence[set[str]] = ()
    every_sheet: bool = False


def fold(header: str) -> str:
    """A header without its case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", header).casefold()
    return _PUNCTUATION.sub("", folded) or folded.strip()


def unaccented(text: str) -> str:
    """The text in lower case, without accents."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).lower()


def propose(header: Sequence[str], columns: Sequence[Column]) -> dict[str, str]:
    """The likeliest header for each column that has one, each header used once."""
    chosen: dict[str, str] = {}
    for column, text in sorted(product(columns, header), key=lambda pair: -_similarity(*pair)):
        if _similarity(column, text) >= _PROPOSAL_SIMILARITY and text not in chosen.values():
            chosen.setdefault(column.name, text)
    return chosen


def _similarity(column: Column, header: str) -> float:
    folded, names = fold(header), list(map(fold, (column.name, *column.aliases, *column.hints)))
    # A long name inside a longer header, as in "Cost (Rs crore)", counts as a fair match.
    inside = (len(name) / len(folded) for name in names if len(name) > 3 and name in folded)
    spelt_alike = (SequenceMatcher(None, name, folded).ratio() for name in names)
    return max(*spelt_alike, *(_PROPOSAL_SIMILARITY + share / 10 for share in inside), 0)


class Heading(NamedTuple):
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


def _score(cells: Sequence[str], expected: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: expected (folded) names first, then words or dates."""
    words = {fold(cell) for cell in cells if cell}
    is_wide = 2 * len({cell for cell in cells if _DATE.match(cell)}) > len(words)
    return len(words.intersection(expected)), sum(is_wide or word[:1].isalpha() for word in words)


def _continues(rows: Rows, row: int) -> bool:
    """Whether a row gives the units of the headers above it, or splits one of them in several."""
    if not 0 < row < len(rows) - 1 or any(map(_VALUE.match, rows[row])):
        return False
    pairs = list(zip_longest(rows[row - 1], rows[row], fillvalue=""))
    upper, lower = list(filter(None, rows[row - 1])), list(filter(None, rows[row]))
    if len(upper) < 2 or not lower or not any(map(_VALUE.match, rows[row + 1])):
        return False
    splits = any(all(left) and below and not above for left, (above, below) in pairwise(pairs))
    needs_upper = any(above and not below for above, below in pairs) or len({*lower}) < len(lower)
    return all(map(_UNIT.fullmatch, lower)) or (splits and needs_upper)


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
