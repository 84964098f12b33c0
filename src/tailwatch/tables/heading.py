"""Find the header among a file's first rows, and name the columns of one that spans several."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from tailwatch.tables.headers import fold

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
