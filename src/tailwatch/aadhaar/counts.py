"""The names of the four counts, and the ways of moving through a table of pincode-days.

Such a table is sorted by date, then pincode. A count that was not reported is NaN, never zero.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

KEY = ["date", "pincode"]
SIDES = {
    "biometric": ["bio_age_5_17", "bio_age_17_"],
    "demographic": ["demo_age_5_17", "demo_age_17_"],
}
COUNTS = [count for side in SIDES.values() for count in side]
# Each count alone, then each side as a whole.
VIEWS = [*COUNTS, *SIDES]
# Per side, the share of a pincode's usual updates that the day's rows cover.
COVERAGE = [f"{side}_coverage" for side in SIDES]


def named(prefix: str, names: list[str]) -> list[str]:
    """Column names such as `expected_bio_age_17_`."""
    return [f"{prefix}_{name}" for name in names]


def by_side(counts: np.ndarray) -> np.ndarray:
    """Totals (n, 2) of the counts (n, 4); NaN where a side has neither of its counts.

    >>> by_side(np.array([[1, np.nan, np.nan, np.nan]]))
    array([[ 1., nan]])
    """
    young, old = counts[:, ::2], counts[:, 1::2]
    return np.where(np.isnan(young), old, young + np.nan_to_num(old))


def mirrored(counts: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Which rows of counts (n, 4) have the same two on both sides, and five updates or more."""
    biometric, demographic = np.hsplit(np.asarray(counts), 2)
    return (biometric == demographic).all(axis=1) & (biometric.sum(axis=1) >= 5)


def day_numbers(days: pd.DataFrame) -> np.ndarray:
    """Each row's date as days since 1970."""
    return days["date"].to_numpy("datetime64[D]").astype(np.int64)


def codes(labels: pd.Series) -> np.ndarray:
    """Labels as 0, 1, 2... by first appearance, so that later rows change no earlier code."""
    return pd.factorize(labels, use_na_sentinel=False)[0]


def each_day(days: pd.DataFrame) -> Iterator[tuple[int, slice]]:
    """Each date's day number and its rows, in order."""
    numbers, starts = np.unique(day_numbers(days), return_index=True)
    for number, (start, stop) in zip(numbers, pairwise([*starts, len(days)]), strict=True):
        yield int(number), slice(start, stop)


def previous_rows(days: pd.DataFrame) -> np.ndarray:
    """The position of the same pincode's previous row, or -1."""
    positions = pd.Series(np.arange(len(days)))
    return positions.groupby(codes(days["pincode"])).shift(fill_value=-1).to_numpy()


def days_since_previous(days: pd.DataFrame) -> np.ndarray:
    """Calendar days since the same pincode's previous row; infinite for its first."""
    numbers, previous = day_numbers(days), previous_rows(days)
    return np.where(previous < 0, np.inf, numbers - numbers[previous])


def rows_at(days: pd.DataFrame, lag: int) -> np.ndarray:
    """The position of the same pincode's row exactly `lag` calendar days earlier, or -1."""
    pincodes = codes(days["pincode"])
    keys = day_numbers(days) * len(days) + pincodes
    return pd.Index(keys).get_indexer(keys - lag * len(days))


def sample(rows: np.ndarray, limit: int, seed: int) -> np.ndarray:
    """At most `limit` of the row positions, in order."""
    if len(rows) <= limit:
        return rows
    return np.sort(np.random.default_rng(seed).choice(rows, limit, replace=False))
