"""The ways a cell can hold no value: left blank, said to be unknown, or failed to compute."""

import pandas as pd

# Stands for a workbook cell whose formula was saved without its result.
NO_RESULT = "#NO RESULT!"

_BLANK = ["", "-", "--", "---", "–", "—", "."]
# What programs write for an empty cell, and people for one that they cannot fill.
_NULL = ["na", "nan", "nat", "null", "none", "<na>", "\\n", "(null)", "(blank)"]
_NOT_AVAILABLE = ["#n/a", "#n/d", "#nv", "#n/b", "#н/д"]
_UNKNOWN = [
    *_NOT_AVAILABLE,
    *("?", "??", "..", "...", "n.a.", "n.a", "n/a", "n/d", "n.d.", "n/k", "tba", "tbc", "tbd"),
    *("unk", "unknown", "not known", "not available", "not applicable", "not reported"),
    *("not recorded", "no data", "missing"),
]
# #REF!, #DIV/0! and #NAME? in any language, LibreOffice's Err:502, and a column too narrow.
_ERROR = r"#[^a-z0-9]{2,20}0?[!?]|Err:[0-9]{3}|#{4,}"


def is_missing(texts: pd.Series) -> pd.Series:
    """Cells with no value, where a number or a date should be."""
    return texts.str.lower().isin([*_BLANK, *_NULL, *_UNKNOWN]) | is_error(texts)


def is_error(texts: pd.Series) -> pd.Series:
    """Cells that failed to compute, and so hide whatever value they should have."""
    likely = texts.str.startswith(("#", "Err:"))
    return texts.str.fullmatch(_ERROR) if likely.any() else likely


def is_no_label(texts: pd.Series) -> pd.Series:
    """Cells with no value even where NA could be a name."""
    return is_error(texts) | texts.str.lower().isin(_NOT_AVAILABLE)


def is_unknown(texts: pd.Series) -> pd.Series:
    """Of a column's distinct texts, those that say more than a blank does.

    NA or NULL is just how the blanks were written, in a column with no other way to say nothing.
    """
    lower = texts.str.lower()
    says_nothing = lower.isin(_BLANK).any() or lower.str.fullmatch("0(?:[.,]0*)?").any()
    return lower.isin(_UNKNOWN + _NULL * bool(says_nothing)) | is_error(texts)
