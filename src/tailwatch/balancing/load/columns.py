"""Tell a table's measurements from its ids, counters and dates."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from tailwatch.errors import InputError, did_you_mean
from tailwatch.tables.headers import fold

TEXT_ID = "as text that hardly ever repeats, such as ids"
COUNTER = "as a row counter"

_MOSTLY_UNIQUE = 0.9
_SURPRISING_LACK = 10  # repeats that a measurement would have had, for a lack of them to count
_ID_HEADER = re.compile(r"(?i:^(id|no|nr|index|key|row|serial)\W*$|[\W_]id$|^unnamed)|[a-z]I[Dd]$")
_DATE_HEADER = re.compile(r"(?i:(?<![a-z])(date|timestamp)(?![a-z])|^(day|week|month)$)|[a-z]Date")
_EXCEL_DAYS, _COMPACT_DAYS, _UNIX_SECONDS = (2e4, 8e4), (19e6, 21e6), (3e8, 4e9)


def header_named(name: str, headers: Iterable[str], key: str) -> str:
    """The header that the parameter `key` means, in whatever case and spacing."""
    headers = list(headers)
    found = [name] if name in headers else [h for h in headers if fold(h) == fold(name)]
    if not found:
        raise InputError(f"'{key}': there is no column '{name}'.{did_you_mean(name, headers)}")
    return found[0]


def uselessness(column: pd.Series) -> str | None:
    """Why a column cannot be a feature, if it cannot. Copies of whole rows must be left out."""
    if column.nunique(dropna=False) == 1:
        return "with the same value in every row"
    if column.dtype == "category":
        return TEXT_ID if column.nunique() > max(_MOSTLY_UNIQUE * column.count(), 1) else None
    return COUNTER if column.dtype.kind == "f" and _counts_rows(column.dropna()) else None


def likeliest_id(unused: pd.DataFrame) -> str | None:
    """The column, of those not learnt from, that names each row: by its header, if one says so."""

    def names_rows(column: pd.Series) -> bool:
        if column.nunique() <= _MOSTLY_UNIQUE * len(column) or column.dtype.kind == "M":
            return False
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        return numbers.isna().mean() > 0.5 or _counts_rows(numbers.dropna())

    found = [str(name) for name, column in unused.items() if names_rows(column)]
    return min(found, key=lambda name: not _ID_HEADER.search(name), default=None)


def _counts_rows(numbers: pd.Series) -> bool:
    """Whole numbers packed so closely that a measurement would often repeat, and yet these do not.

    So a counter stays one in any row order, and however many rows have been deleted.
    """
    distinct = np.unique(numbers)
    if len(distinct) < max(_MOSTLY_UNIQUE * len(numbers), _SURPRISING_LACK) or (distinct % 1).any():
        return False
    gaps = np.sort(np.diff(distinct))
    usual_gap = gaps[: int(_MOSTLY_UNIQUE * len(gaps))].mean()
    due, repeats = len(numbers) / (2 * usual_gap), len(numbers) - len(distinct)
    lacking = due >= _SURPRISING_LACK and repeats <= due / _SURPRISING_LACK
    return lacking or bool(_ID_HEADER.search(str(numbers.name)))


def holds_dates(column: pd.Series) -> bool:
    """Whether its numbers are dates: as 20240131 or, under a header that says so, as a count."""
    if column.dtype.kind != "f" or (numbers := column.dropna()).empty:
        return False
    compact = numbers.between(*_COMPACT_DAYS).all()
    return (compact or bool(_DATE_HEADER.search(str(column.name)))) and bool(
        as_dates(numbers).notna().all()
    )


def as_dates(numbers: pd.Series) -> pd.Series:
    """Each number as the date that its size suggests, if any."""
    days, compact, seconds = (
        numbers.where(numbers.between(*span))
        for span in (_EXCEL_DAYS, _COMPACT_DAYS, _UNIX_SECONDS)
    )
    dates = pd.to_datetime(compact, format="%Y%m%d", errors="coerce").astype("M8[s]")
    dates = dates.fillna(pd.to_datetime(days, unit="D", origin="1899-12-30").astype("M8[s]"))
    return dates.fillna(pd.to_datetime(seconds, unit="s").astype("M8[s]"))
