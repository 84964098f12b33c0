"""Breaks in the data must not pass for events, and no repair may erase one. See `policy`."""

from tailwatch.tables.breaks.policy import settle as settle
from tailwatch.tables.breaks.rows import month_sums as month_sums
from tailwatch.tables.breaks.rows import month_totals as month_totals
from tailwatch.tables.breaks.rows import partial_export as partial_export
from tailwatch.tables.breaks.rows import repeated as repeated
from tailwatch.tables.breaks.rows import repeated_counts as repeated_counts
from tailwatch.tables.breaks.rows import repeated_events as repeated_events
from tailwatch.tables.breaks.rows import running_total as running_total
from tailwatch.tables.breaks.rows import stray_dates as stray_dates
from tailwatch.tables.breaks.rows import summing_units as summing_units
from tailwatch.tables.breaks.units import blips as blips
from tailwatch.tables.breaks.units import jumps as jumps
from tailwatch.tables.breaks.units import magnitudes as magnitudes
from tailwatch.tables.breaks.units import shares as shares
from tailwatch.tables.breaks.units import unit_of_column as unit_of_column
from tailwatch.tables.breaks.units import unit_of_reports as unit_of_reports
from tailwatch.tables.breaks.units import unit_of_rows as unit_of_rows
