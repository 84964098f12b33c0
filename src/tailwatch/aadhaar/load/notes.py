"""Sentences that count what cleaning found in the files."""

from collections.abc import Iterator

import pandas as pd

from tailwatch.aadhaar.load.places import KEY, LABELS
from tailwatch.aadhaar.params import SIDES
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.load import on_absent_days
from tailwatch.common import fmt


def on_calendar(layout: Layout, days: pd.DataFrame, train_until: pd.Timestamp) -> Iterator[str]:
    """Absent days, pincode-days with one side, and the training period."""
    families = SIDES | layout.families
    has = pd.DataFrame({name: days[c].notna().any(axis=1) for name, c in families.items()})
    for name in families:
        yield from on_absent_days(layout, f"daily {name} counts", days.loc[has[name], "date"])
    one_sided = has[list(SIDES)].sum(axis=1) == 1
    yield (
        f"Of {len(days):,} pincode-days, {one_sided.sum():,} ({one_sided.mean():.0%}) have one side"
        " only and are scored on that side. An absent count is never read as zero."
    )
    if partial := (days.filter(regex="_coverage$") < 1).any(axis=1).sum():
        yield (
            f"{partial:,} pincode-days lack a row under one of the pincode's usual district names."
            " A shortfall is excused there, up to that row's usual share."
        )
    yield f"Training ends on {fmt.day(train_until)}."


def on_places(sides: list[pd.DataFrame], places: pd.DataFrame) -> Iterator[str]:
    """Spellings merged, listings added together, and pincodes without a position."""
    spelt = {
        label: len({name for rows in sides for name in rows[label].dropna().unique()})
        for label in LABELS
    }
    yield (
        f"Each of the {len(places):,} pincodes is given its main district. District spellings:"
        f" {spelt['district']:,}, reduced to {places['district'].nunique():,}. State spellings:"
        f" {spelt['state']:,}, reduced to {places['state'].nunique():,}."
    )
    if extra := sum(rows.duplicated(KEY).sum() for rows in sides):
        yield f"Rows added to another of the same pincode and day: {extra:,}."
    if unplaced := places["latitude"].isna().sum():
        yield f"Pincodes without coordinates, whose neighbours go by prefix: {unplaced:,}."
