"""The plain names and formats that the whole page uses."""

from typing import Any

import pandas as pd

from tailwatch.cargo.evaluate.scores import METHODS
from tailwatch.cargo.models import TREATMENTS
from tailwatch.report import fmt, theme

TESTS = {"nested": "Shuffled calls", "chronological": "Later calls", "grouped": "Unseen vessels"}
_OWN_METHODS = {
    "typical": "Median cargo",
    "by_cargo": "Naive rule by cargo",
    "without_route": "Recommended, no ports or stevedores",
}


def method(name: str) -> str:
    """An added model keeps the name that it was given."""
    shipped = name in (*METHODS, *TREATMENTS)
    return _OWN_METHODS.get(name) or (theme.label(name) if shipped else name)


def amount(tonnes: Any) -> str:
    """Three significant figures, and no fractions of a tonne."""
    return fmt.count(tonnes) if pd.isna(tonnes) or abs(tonnes) < 1000 else fmt.rounded(tonnes)


def tonnes(value: Any) -> str:
    return f"{fmt.compact(value) if abs(value) >= 1e6 else amount(value)}\N{NO-BREAK SPACE}t"
