"""`split_by`: which items go in which part of a report, and what the parts' files are called."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Collection

import pandas as pd
from pathvalidate import sanitize_filename

from tailwatch.common.params import StudyParams
from tailwatch.errors import InputError
from tailwatch.tables.sheet import as_text

MOST_PARTS = 1000
NOT_GIVEN = "(not given)"
_LONGEST_NAME = 100  # bytes, which leaves room for the folder in a Windows path


def part_of(labels: pd.DataFrame, params: StudyParams) -> pd.Series:
    """Each item's part. `split_by` is our name for a column, or the user's header."""
    labels = labels.dropna(axis="columns", how="all")
    mapped = params.data.columns.items() if params.data else ()
    known = {header: name for name, headers in mapped for header in headers if name in labels}
    known = {header.casefold(): name for header, name in (known | {n: n for n in labels}).items()}
    if (column := known.get(str(params.split_by).strip().casefold())) is None:
        choices = f"Give one of {', '.join(labels)}, or" if len(labels.columns) else "First"
        raise InputError(
            f"split_by: this report has no values in a column '{params.split_by}'. {choices} name "
            "the column in data.carry."
        )
    values = labels[column].astype(object).map(lambda value: as_text(value).strip(), "ignore")
    return values.fillna("").replace("", NOT_GIVEN)


def members(labels: pd.DataFrame, params: StudyParams) -> dict[str, pd.Index]:
    """The keys of each part's items."""
    values = part_of(labels, params)
    if (count := values.nunique()) > MOST_PARTS:
        raise InputError(
            f"split_by: '{params.split_by}' has {count:,} values, past the limit of "
            f"{MOST_PARTS:,} parts. Name a column with fewer."
        )
    return {str(value): rows.index for value, rows in values.groupby(values)}


def file_names(values: Collection[str]) -> dict[str, str]:
    """A safe name for each value. One that had to change gets a code, so no two can swap files.

    >>> file_names(["DEP", "../x", "Parks", "PARKS"])
    {'DEP': 'DEP', '../x': 'x-d6b96a', 'Parks': 'Parks-11d467', 'PARKS': 'PARKS-da4141'}
    """
    alike = Counter(map(_folded, values))
    names = {}
    for value in values:
        safe = sanitize_filename(value, "-", max_len=_LONGEST_NAME).lstrip(".-~ ")
        code = hashlib.sha256(value.encode()).hexdigest()[:6]
        names[value] = safe if safe == value and alike[_folded(value)] == 1 else f"{safe}-{code}"
    return {value: name.lstrip("-") for value, name in names.items()}


def _folded(value: str) -> str:
    """As Windows and macOS compare file names."""
    return unicodedata.normalize("NFC", value).casefold()
