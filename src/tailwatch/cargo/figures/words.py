"""The plain names and formats that the whole page uses."""

from typing import Any

import pandas as pd

from tailwatch.report import fmt, theme

TESTS = {"nested": "Shuffled calls", "chronological": "Later calls", "grouped": "Unseen vessels"}
_OWN_METHODS = {
    "without_route": "Recommended, no ports or stevedores",
    "before_split": "Both, before the split (wrong)",
}


def method(name: str) -> str:
    return _OWN_METHODS.get(name) or theme.label(name)


def amount(tonnes: Any) -> str:
    """Three significant figures, and no fractions of a tonne."""
    return fmt.count(tonnes) if pd.isna(tonnes) or abs(tonnes) < 1000 else fmt.rounded(tonnes)


def tonnes(value: Any) -> str:
    return f"{fmt.compact(value) if abs(value) >= 1e6 else amount(value)}\N{NO-BREAK SPACE}t"


def for_file(frame: pd.DataFrame) -> pd.DataFrame:
    """Tonnes to a tenth; probabilities keep their digits."""
    return frame.round({name: 1 for name in frame.select_dtypes(float) if name != "probability"})


def ranged(table: pd.DataFrame, columns: tuple[str, str, str], format: Any = amount) -> pd.Series:
    """A figure and its bounds as one column of text."""
    texts = [
        fmt.interval(value, low, high, format)
        for value, low, high in table[list(columns)].to_numpy()
    ]
    return pd.Series(texts, table.index, dtype="str")


def row(table: pd.DataFrame, **keys: str) -> pd.Series:
    """The first row with these values."""
    return table[(table[list(keys)] == pd.Series(keys)).all(axis="columns")].iloc[0]


def against(paired: pd.Series, baseline: str) -> str:
    """A paired comparison of errors, such as "21% less than the naive rule"."""
    if paired["verdict"] == "unclear" or pd.isna(paired["ratio"]):
        plain = {
            "better": "less than",
            "worse": "more than",
            "unclear": "not clearly different from",
        }
        return f"{plain[paired['verdict']]} {baseline}"
    direction = "less" if paired["verdict"] == "better" else "more"
    return f"{fmt.percent(abs(1 - paired['ratio']))} {direction} than {baseline}"
