"""Sentences that count what cleaning found in the files."""

from collections.abc import Iterator

import pandas as pd

from tailwatch.aadhaar.counts import COVERAGE, KEY, SIDES
from tailwatch.aadhaar.places import LABELS


def on_calendar(days: pd.DataFrame, train_until: pd.Timestamp) -> Iterator[str]:
    """Absent days, pincode-days with one side, and the training period."""
    has = pd.DataFrame({side: days[counts].notna().any(axis=1) for side, counts in SIDES.items()})
    for side in SIDES:
        dates = pd.DatetimeIndex(days.loc[has[side], "date"].unique())
        yield _coverage(side, dates) if len(dates) else f"No {side} counts were given."
    one_sided = ~has.all(axis=1)
    yield (
        f"Of {len(days):,} pincode-days, {one_sided.sum():,} ({one_sided.mean():.0%}) have one side"
        " only and are scored on that side. An absent count is never read as zero."
    )
    if partial := (days[COVERAGE] < 1).any(axis=1).sum():
        yield (
            f"{partial:,} pincode-days lack a row under one of the pincode's usual district names."
            " A shortfall is excused there, up to that row's usual share."
        )
    yield f"Training ends on {_day(train_until)}."


def on_places(sides: list[pd.DataFrame], places: pd.DataFrame) -> Iterator[str]:
    """Spellings merged, listings added together, and pincodes without a position."""
    written = {
        label: len({name for rows in sides for name in rows[label].dropna().unique()})
        for label in LABELS
    }
    yield (
        f"Each of the {len(places):,} pincodes is given its main district. District spellings:"
        f" {written['district']:,}, reduced to {places['district'].nunique():,}. State spellings:"
        f" {written['state']:,}, reduced to {places['state'].nunique():,}."
    )
    if extra := sum(rows.duplicated(KEY).sum() for rows in sides):
        yield f"Rows added to another of the same pincode and day: {extra:,}."
    if unplaced := places["latitude"].isna().sum():
        yield f"Pincodes without coordinates, whose neighbours go by prefix: {unplaced:,}."


def _coverage(side: str, dates: pd.DatetimeIndex) -> str:
    span = f"Daily {side} counts run from {_day(dates[0])} to {_day(dates[-1])}"
    gaps = (dates[1:] - dates[:-1]).days - 1
    if not gaps.max():
        return f"{span}, with no day absent."
    after = gaps.argmax()
    return (
        f"{span}. Whole days absent: {sum(gaps):,}; the longest gap is between"
        f" {_day(dates[after])} and {_day(dates[after + 1])}."
    )


def _day(day: pd.Timestamp) -> str:
    return f"{day.day} {day:%b %Y}"
