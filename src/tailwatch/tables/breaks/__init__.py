"""Breaks in the data, which must never pass for events.

Each function compares a table's files and periods with their neighbours. It sets rows aside, mends
them or stops with the cause, and records what it did in `Table.repairs`.
"""

from tailwatch.tables.breaks.calendar import lone_dates, partial_export, stopped, stopped_places
from tailwatch.tables.breaks.copies import overlaps, repeated_counts
from tailwatch.tables.breaks.monthly import monthly_totals
from tailwatch.tables.breaks.reversals import blips
from tailwatch.tables.breaks.shares import in_percent
from tailwatch.tables.breaks.tonnage import in_tonnes, like_log
from tailwatch.tables.breaks.units import same_unit

__all__ = [
    "blips",
    "in_percent",
    "in_tonnes",
    "like_log",
    "lone_dates",
    "monthly_totals",
    "overlaps",
    "partial_export",
    "repeated_counts",
    "same_unit",
    "stopped",
    "stopped_places",
]
