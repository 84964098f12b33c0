"""A study's list from one cycle to the next, and the track record of the earlier lists."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from tailwatch.common import fmt
from tailwatch.cycles.cycle import Cycle


class Tracker(ABC):
    """Each study says how its rows are marked, what is kept of them, and what became of them."""

    # The columns that are read back from earlier lists, with their types.
    kept: Mapping[str, Any]

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle

    def __repr__(self) -> str:
        return f"The list for {self.cycle.name}: {fmt.members(self)}."

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The study's answer, with the marks of `Cycle.mark`."""
        return self._mark()

    @cached_property
    def track_record(self) -> pd.DataFrame:
        """Rows of earlier lists, oldest list first, with the date `issued` and their outcomes."""
        rows = self._outcomes(self.cycle.earlier(self.kept))
        rows = rows.sort_values("issued", kind="stable", ignore_index=True)
        return rows[["issued", *rows.columns.drop("issued")]]

    def to_issue(self) -> pd.DataFrame | None:
        """The rows to keep as this cycle's list; None if there is no list."""
        return self.listed

    @abstractmethod
    def _mark(self) -> pd.DataFrame: ...

    @abstractmethod
    def _outcomes(self, issued: pd.DataFrame) -> pd.DataFrame:
        """The issued rows that can be scored, with what the data now shows. There may be none."""
