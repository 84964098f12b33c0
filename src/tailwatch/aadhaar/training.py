"""How much history the study needs, and where the training period ends."""

from datetime import date

import pandas as pd

from tailwatch.aadhaar.counts import SIDES
from tailwatch.errors import InputError

# A pincode's count is judged once it has been reported this many times.
WARM_UP_ROWS = 3
FEWEST_ROWS = 50
# The forecasters look back 14 rows, and need one more to learn from.
FEWEST_DAYS = 15
USUAL_DAYS = 28
PLENTY_OF_ROWS = 20_000


def training_end(days: pd.DataFrame, train_until: date | None) -> pd.Timestamp:
    """The last day that models may learn from: `train_until`, checked, or else a default.

    The default is the first day by which each side has 28 days of counts, or 15 days and 20,000
    rows. It depends on no later day, so it stays put as days are appended.
    """
    sides = {side: _so_far(days, counts) for side, counts in SIDES.items()}
    sides = {side: so_far for side, so_far in sides.items() if len(so_far)}
    earliest = max(_earliest(side, so_far) for side, so_far in sides.items())
    if train_until is None:
        return max(earliest, *(_default(side, so_far, earliest) for side, so_far in sides.items()))
    end, last = pd.Timestamp(train_until), days["date"].max()
    if not earliest <= end <= last:
        raise InputError(
            f"'train_until' is {end:%Y-%m-%d}, but must lie between {earliest:%Y-%m-%d}, when each"
            f" side first has enough to learn from ({FEWEST_DAYS} days at least), and"
            f" {last:%Y-%m-%d}, when the data ends. Change it, or remove it to let the data decide."
        )
    return end


def _so_far(days: pd.DataFrame, counts: list[str]) -> pd.DataFrame:
    """By date: how many `days` and `rows` one side has had, and how many can be `judged`."""
    reported = days[counts].notna()
    judged = reported & (reported.groupby(days["pincode"]).cumsum() > WARM_UP_ROWS)
    rows = pd.DataFrame({"rows": reported.any(axis=1), "judged": judged.any(axis=1)})
    daily = rows.groupby(days["date"]).sum()
    return daily[daily["rows"] > 0].assign(days=1).cumsum()


def _earliest(side: str, so_far: pd.DataFrame) -> pd.Timestamp:
    enough = (so_far["days"] >= FEWEST_DAYS) & (so_far["judged"] >= FEWEST_ROWS)
    if not enough.any():
        raise InputError(
            f"data.{side}: too little history. At least {FEWEST_DAYS} days of daily counts are"
            f" needed, with {FEWEST_ROWS} rows beyond each pincode's first {WARM_UP_ROWS}. There"
            f" are {len(so_far):,} days and {so_far['judged'].max():,} such rows. Add more days."
        )
    return enough.idxmax()


def _default(side: str, so_far: pd.DataFrame, earliest: pd.Timestamp) -> pd.Timestamp:
    enough = (so_far["days"] >= USUAL_DAYS) | (so_far["rows"] >= PLENTY_OF_ROWS)
    if not enough.any():
        raise InputError(
            f"data.{side}: too little history. {USUAL_DAYS} days of daily counts are needed, and"
            f" there are {len(so_far)}. Add more days, or set 'train_until: {earliest:%Y-%m-%d}'"
            " to make do with fewer."
        )
    return enough.idxmax()
