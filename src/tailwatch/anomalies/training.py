"""How much history a study of counts needs, and where the training period ends."""

from datetime import date

import pandas as pd

from tailwatch.anomalies.layout import Layout
from tailwatch.errors import InputError

# A unit's count is judged once it has been reported this many times.
WARM_UP_ROWS = 3
FEWEST_DAYS = 15
FEWEST_ROWS = FEWEST_DAYS - WARM_UP_ROWS
USUAL_DAYS = 28
PLENTY_OF_ROWS = 20_000


def training_end(layout: Layout, days: pd.DataFrame, train_until: date | None) -> pd.Timestamp:
    """The last day of the training period: `train_until`, checked, or else a default.

    The default is the first day by which each family has 28 days of counts, or 15 days and 20,000
    rows, or 15 longer periods. It depends on no later day, so it stays put as days are appended.
    """
    histories = {
        layout.source.format(name): _so_far(layout, days, measures)
        for name, measures in layout.families.items()
    }
    earliest = max(_earliest(layout, name, so_far) for name, so_far in histories.items())
    if train_until is None:
        defaults = (_default(layout, *history, earliest) for history in histories.items())
        return max(earliest, *defaults)
    end, last = pd.Timestamp(train_until), days["date"].max()
    if not earliest <= end <= last:
        raise InputError(
            f"'train_until' is {end:%Y-%m-%d}, but must lie between {earliest:%Y-%m-%d}, when there"
            f" is first enough to learn from ({FEWEST_DAYS} {layout.period}s at least), and"
            f" {last:%Y-%m-%d}, when the data ends. Change it, or remove it to let the data decide."
        )
    return end


def on_training(layout: Layout, days: pd.DataFrame, train_until: date | None) -> str:
    end = layout.date(training_end(layout, days, train_until))
    return f"Training ends on {end}: the method is tested on the time after it."


def _so_far(layout: Layout, days: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """By date: how many `days` and `rows` there have been, and how many can be `judged`."""
    reported = days[measures].notna().any(axis=1)
    judged = reported & (reported.groupby(days[layout.unit]).cumsum() > WARM_UP_ROWS)
    rows = pd.DataFrame({"rows": reported, "judged": judged})
    daily = rows.groupby(days["date"]).sum()
    return daily[daily["rows"] > 0].assign(days=1).cumsum()


def _earliest(layout: Layout, name: str, so_far: pd.DataFrame) -> pd.Timestamp:
    enough = (so_far["days"] >= FEWEST_DAYS) & (so_far["judged"] >= FEWEST_ROWS)
    if not enough.any():
        periods = f"{layout.period}s"
        raise InputError(
            f"data.{name}: too little history. At least {FEWEST_DAYS} {periods} of counts are"
            f" needed, with {FEWEST_ROWS} rows beyond each {layout.word(layout.unit)}'s first"
            f" {WARM_UP_ROWS}. There are {len(so_far):,} {periods} and"
            f" {max(so_far['judged'], default=0):,} such rows. Add more {periods}."
        )
    return enough.idxmax()


def _default(
    layout: Layout, name: str, so_far: pd.DataFrame, earliest: pd.Timestamp
) -> pd.Timestamp:
    usual = USUAL_DAYS if layout.period == "day" else FEWEST_DAYS
    enough = (so_far["days"] >= usual) | (so_far["rows"] >= PLENTY_OF_ROWS)
    if not enough.any():
        raise InputError(
            f"data.{name}: too little history. {USUAL_DAYS} {layout.period}s of counts are needed,"
            f" and there are {len(so_far)}. Add more, or set 'train_until: {earliest:%Y-%m-%d}'"
            " to make do with fewer."
        )
    return enough.idxmax()
