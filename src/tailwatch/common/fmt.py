"""Numbers and dates as a reader expects them. A missing value is a dash."""

import math
from collections.abc import Callable, Iterable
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
