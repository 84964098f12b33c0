"""Breaks in the data must not pass for events, and no repair may erase one. See `policy`."""

from tailwatch.tables.breaks.dates import partial_export, stray_dates
from tailwatch.tables.breaks.policy import settle
from tailwatch.tables.breaks.repeats import (
    month_sums,
    month_totals,
    repeated,
    repeated_counts,
    repeated_events,
    running_total,
    summing_units,
)
from tailwatch.tables.breaks.units import (
    blips,
    jumps,
    magnitudes,
    shares,
    unit_of_column,
    unit_of_reports,
    unit_of_rows,
)

__all__ = [
    "blips",
    "jumps",
    "magnitudes",
    "month_sums",
    "month_totals",
    "partial_export",
    "repeated",
    "repeated_counts",
    "repeated_events",
    "running_total",
    "settle",
    "shares",
    "stray_dates",
    "summing_units",
    "unit_of_column",
    "unit_of_reports",
    "unit_of_rows",
]
