"""What a report remembers from one cycle to the next: its own lists, and the user's reviews."""

from tailwatch.cycles.cycle import CYCLE_COLUMNS, Cycle, Tracker
