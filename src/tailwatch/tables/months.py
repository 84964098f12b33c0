"""The date of a report, where only its file's name, its sheet's name or its title gives it."""

import re
from collections.abc import Iterable

from tailwatch.tables.dates import MONTHS, unaccented

_NAME = rf"(?<![a-z])(?:{'|'.join(sorted(MONTHS, key=len, reverse=True))})(?![a-z])"
_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:1[0-2]|0?[1-9])", r"(?:[12]\d|3[01]|0?[1-9])"
_GAP, _MARK = r"(?: de |[-/.,' ]*)", "[-/. ]"
_NTH = rf"{_DAY}(?:st|nd|rd|th)?"
# The surest form first, so that "Table 3 March 2024" and "2024-03 v2" are both March.
_FORMS = [
    re.compile(rf"(?<!\d)(?:{form})(?!\d)")
    for form in (
        rf"{_NAME}{_GAP}{_NTH}[-/., ]+{_YEAR}|(?:(?<![a-z]){_NTH}{_GAP})?{_NAME}{_GAP}{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}",
        rf"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}|{_DAY}{_MARK}{_DAY}{_MARK}{_YEAR}",
        rf"{_YEAR}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])?",
        rf"{_YEAR}[-/. m]{_MONTH}|(?<![a-z])(?:{_MONTH}[-/.]|(?:0[1-9]|1[0-2]) ){_YEAR}",
        rf"(?:(?<![a-z]){_NTH}{_GAP})?{_NAME}{_GAP}\d\d|\d\d[-/.]\d\d[-/.]\d\d",
    )
]
_QUARTER = re.compile(
    rf"(?<![a-z])q([1-4]){_GAP}({_YEAR})(?![-/]?\d)|(?<!fy)(?<!fy )({_YEAR}){_GAP}q([1-4])"
)
_PRINTED = re.compile(
    r"\b(?:printed|generated|exported|downloaded|created|published|run (?:on|at|date))\b.*"
)


def dates_in(text: str) -> list[str]:
    """The dates written in a name or a title, as text that the date reader takes."""
    text = _PRINTED.sub("", unaccented(re.sub("_|(?<=[a-z])(?=[A-Z])", " ", text)))
    for form in _FORMS:
        if found := form.findall(text):
            return list(dict.fromkeys(re.sub(r"(?<=\d)[m.](?=\d\d?$)", "-", one) for one in found))
    return [f"{a or b}-{3 * int(q or r):02d}" for q, a, b, r in _QUARTER.findall(text)]


def month_in(texts: str | Iterable[str]) -> str | None:
    """The date in the first of these texts that has any, unless it has several."""
    found = next(filter(None, map(dates_in, [texts] if isinstance(texts, str) else texts)), [])
    return found[0] if len(found) == 1 else None
