"""What a report remembers from one cycle to the next: its own lists, and the user's reviews."""

from tailwatch.cycles.cycle import Cycle

__all__ = ["Cycle"]
