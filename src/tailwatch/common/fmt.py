"""Numbers, dates and sentences as a reader expects them. A missing value is a dash."""

import math
import re
from collections.abc import Callable, Iterable
from string import Formatter
from typing import Any

import pandas as pd

MISSING = "–"
_SCALES = ((1e12, " trillion"), (1e9, " billion"), (1e6, " million"))


def number(value: Any, digits: int = 2) -> str:
    """
    >>> number(1234.567), number(-0.001), number(-2, 0)
    ('1,234.57', '0.00', '−2')
    """
    return MISSING if pd.isna(value) else f"{value:z,.{digits}f}".replace("-", "−")


def count(value: Any) -> str:
    return number(value, 0)


def as_given(value: Any) -> str:
    """A user's own number, which may be a year or a code: neither rounded nor grouped."""
    return MISSING if pd.isna(value) else str(value).removesuffix(".0")


def percent(share: Any, digits: int = 0) -> str:
    """A share as a percentage. Rounding never turns some into none, or most into all.

    >>> percent(0.413), percent(0.002), percent(0.998), percent(1)
    ('41%', '<1%', '>99%', '100%')
    """
    if pd.isna(share):
        return MISSING
    step, shown = 10**-digits, round(100 * share, digits)
    if shown == 0 and share > 0:
        return f"<{number(step, digits)}%"
    if shown == 100 and share < 1:
        return f">{number(100 - step, digits)}%"
    return f"{number(100 * share, digits)}%"


def rounded(value: Any, figures: int = 3) -> str:
    """
    >>> rounded(13789), rounded(0.012345), rounded(9.999)
    ('13,800', '0.0123', '10.0')
    """
    if pd.isna(value) or value == 0 or math.isinf(value):
        return count(value)
    value = float(f"{value:.{figures}g}")
    return number(value, max(0, figures - 1 - math.floor(math.log10(abs(value)))))


def compact(value: Any) -> str:
    """
    >>> compact(1_200_000), compact(45_678), compact(12)
    ('1.2 million', '45,700', '12')
    """
    if pd.isna(value):
        return MISSING
    value = float(f"{value:.3g}")
    scale, word = next(((s, w) for s, w in _SCALES if abs(value) >= s), (1, ""))
    text = rounded(value / scale)
    return (text.rstrip("0").rstrip(".") if "." in text else text) + word


def amount(value: Any) -> str:
    """Three significant figures, and no fractions."""
    return count(value) if pd.isna(value) or abs(value) < 1000 else rounded(value)


def tonnes(value: Any) -> str:
    """
    >>> [tonnes(value).split() for value in (12.4, 45_678, 1_234_000)]
    [['12', 't'], ['45,700', 't'], ['1.23', 'million', 't']]
    """
    return f"{compact(value) if abs(value) >= 1e6 else amount(value)}\N{NO-BREAK SPACE}t"


def interval(value: Any, low: Any, high: Any, format: Callable[[Any], str] = number) -> str:
    """
    >>> interval(0.71, 0.68, 0.74)
    '0.71 (0.68 to 0.74)'
    """
    if pd.isna(value) or pd.isna(low) or pd.isna(high):
        return format(value)
    return f"{format(value)} ({format(low)} to {format(high)})"


def month(when: Any) -> str:
    return MISSING if pd.isna(when) else pd.Period(when, "M").strftime("%b %Y")


def day(when: Any) -> str:
    return MISSING if pd.isna(when) else f"{pd.Timestamp(when).day} {month(when)}"


def plural(amount: Any, noun: str, nouns: str | None = None) -> str:
    """
    >>> plural(1, "project"), plural(1200, "project"), plural(2, "agency", "agencies")
    ('1 project', '1,200 projects', '2 agencies')
    """
    return f"{count(amount)} {noun if count(amount) == '1' else nouns or noun + 's'}"


def listing(items: Iterable[str], joiner: str = "and", most: int | None = None) -> str:
    """
    >>> listing(["ore", "coal", "oil"])
    'ore, coal and oil'
    >>> listing("abcde", most=2)
    'a, b and 3 more'
    """
    words = list(items)
    if most is not None and len(words) > most:
        words[most:] = [f"{count(len(words) - most)} more"]
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


_WRITERS: dict[str, Callable[..., str]] = {
    each.__name__: each
    for each in (number, count, as_given, percent, rounded, compact, month, day, listing)
} | {"amount": amount, "tonnes": tonnes}


def write(value: Any, spec: str) -> str:
    """The value in the format that `spec` names.

    That is a function above, with any digits after a point; or a singular and a plural, in which #
    stands for the count; or else one of Python's own formats.

    >>> write(0.4137, "percent.1"), write(2, "is|are"), write(1, "# agency|# agencies")
    ('41.4%', 'are', '1 agency')
    >>> write(1200, "# project"), write(0.5, "g")
    ('1,200 projects', '0.5')
    """
    name, _, digits = spec.partition(".")
    if name in _WRITERS:
        return _WRITERS[name](value, int(digits)) if digits else _WRITERS[name](value)
    if "#" in spec or "|" in spec:
        one, many = spec.split("|") if "|" in spec else (spec, f"{spec}s")
        return (one if count(value) == "1" else many).replace("#", count(value))
    return format(value, spec)


def say(template: str, /, **values: Any) -> str:
    """The template, with each `{name:spec}` written by `write`.

    A clause in square brackets is left out if one of its values is None or NaN. A value missing
    from the rest leaves out the whole sentence.

    >>> say("{late:# project} {late:is|are} late[, by {months:number.1} months].", late=3, months=2)
    '3 projects are late, by 2.0 months.'
    >>> say("Risk is {risk:percent}[ against {usual:percent}].", risk=0.5, usual=None)
    'Risk is 50%.'
    >>> say("Risk is {risk:percent}.", risk=None)
    ''
    """
    formatter = _SentenceFormatter()

    def is_complete(text: str) -> bool:
        names = (name for _, name, _, _ in formatter.parse(text) if name)
        needed = (formatter.get_field(name, (), values)[0] for name in names)
        return not any(pd.api.types.is_scalar(value) and pd.isna(value) for value in needed)

    template = re.sub(r"\[(.*?)\]", lambda part: part[1] if is_complete(part[1]) else "", template)
    return formatter.vformat(template, (), values) if is_complete(template) else ""


class _SentenceFormatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return write(value, format_spec)


def members(thing: object) -> str:
    """The public attributes and methods of an object, for its short display."""
    return listing(name for name in dir(thing) if name[0] != "_")
