"""Where the training period ends."""

from datetime import date

import pandas as pd

from tailwatch.aadhaar.counts import SIDES
from tailwatch.errors import InputError

# The forecasters look back 14 rows, and need one more to learn from.
FEWEST_DAYS = 15
USUAL_DAYS = 28
PLENTY_OF_ROWS = 20_000


def training_end(days: pd.DataFrame, train_until: date | None) -> pd.Timestamp:
    """The last day that models may learn from: `train_until`, checked, or else a default.

    The default is the first day by which each side has 28 days of counts, or 15 days and 20,000
    rows. It depends on no later day, so it stays put as days are appended.
    """
    reported = {side: days[counts].notna().any(axis=1) for side, counts in SIDES.items()}
    rows_so_far = {
        side: days.loc[rows, "date"].value_counts().sort_index().cumsum()
        for side, rows in reported.items()
        if rows.any()
    }
    for side, so_far in rows_so_far.items():
        if len(so_far) < FEWEST_DAYS:
            raise InputError(
                f"data.{side}: too little history. At least {FEWEST_DAYS} days of daily counts are"
                f" needed, and there are {len(so_far)}. Add files that cover more days."
            )
    earliest = max(so_far.index[FEWEST_DAYS - 1] for so_far in rows_so_far.values())
    if train_until is None:
        return max(_default(side, so_far, earliest) for side, so_far in rows_so_far.items())
    end, last = pd.Timestamp(train_until), days["date"].max()
    if not earliest <= end <= last:
        raise InputError(
            f"'train_until' is {end:%Y-%m-%d}, but must lie between {earliest:%Y-%m-%d}, when there"
            f" are first {FEWEST_DAYS} days of daily counts to learn from, and {last:%Y-%m-%d},"
            " when the data ends. Change it, or remove it to let the data decide."
        )
    return end


def _default(side: str, so_far: pd.Series, earliest: pd.Timestamp) -> pd.Timestamp:
    for days, (day, rows) in enumerate(so_far.items(), start=1):
        if days == USUAL_DAYS or (days >= FEWEST_DAYS and rows >= PLENTY_OF_ROWS):
            return day
    raise InputError(
        f"data.{side}: too little history. {USUAL_DAYS} days of daily counts are needed, and there"
        f" are {len(so_far)}. Add files that cover more days, or set 'train_until:"
        f" {earliest:%Y-%m-%d}' to make do with {FEWEST_DAYS}."
    )
