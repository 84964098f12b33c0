"""The panel with its features and outcomes, and what could be learnt from it in a given month."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.overruns.history.timeline import Timeline, month_numbers


@dataclass(frozen=True)
class History:
    """Three frames with the same rows in the same order: by project, then by month."""

    panel: pd.DataFrame
    features: pd.DataFrame
    outcomes: pd.DataFrame
    horizon: int

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.panel)

    @cached_property
    def completed(self) -> np.ndarray:
        return (self.panel["state"] == "completed").to_numpy()

    @cached_property
    def next_completion(self) -> np.ndarray:
        """The first row from each one on that says completed. It may be another project's."""
        rows = self.timeline.rows
        return np.minimum.accumulate(np.where(self.completed, rows, len(rows))[::-1])[::-1]

    @cached_property
    def lots(self) -> np.ndarray:
        """A number for each report, drawn from its id and month so that no other report matters."""
        ids = self.panel["project_id"].cat
        projects = pd.util.hash_array(ids.categories.to_numpy(object))[ids.codes]
        return pd.util.hash_array(projects + self.timeline.month.astype(np.int64).view(np.uint64))

    def last_report(self, rows: np.ndarray, months_on: np.ndarray) -> np.ndarray:
        """For each row, the same project's latest row within so many months of it."""
        key = self.timeline.key
        return np.searchsorted(key, key[rows] + months_on.astype(int), "right") - 1

    def __reduce__(self) -> tuple:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


@dataclass(frozen=True)
class Past:
    """History as it stood in `month`: the only way in which a model is given it.

    `allowed` marks the reports that may be learnt from. Rows are positions in the history.
    """

    history: History
    month: int
    allowed: np.ndarray | bool = True

    def earlier(self, month: int) -> Self:
        return replace(self, month=month)

    @property
    def started(self) -> np.ndarray:
        """Marks the reports whose window has begun."""
        at_risk = self.history.outcomes["at_risk"].to_numpy()
        return at_risk & (self.history.timeline.month < self.month) & self.allowed

    @property
    def known(self) -> np.ndarray:
        """Marks the reports whose outcome is known."""
        return self.started & (self.history.outcomes["known_from"].to_numpy() <= self.month)

    @property
    def testable(self) -> np.ndarray:
        """Marks the known reports that are like those tested: a project's third or later."""
        return self.known & self.history.outcomes["eligible"].to_numpy()

    def sample(self, marked: np.ndarray, most: int, seed: int) -> np.ndarray:
        """The marked rows, or that many of them: monthly reports repeat each other."""
        rows = np.flatnonzero(marked)
        if len(rows) <= most:
            return rows
        lots = self.history.lots[rows] * np.uint64(2 * seed + 1)
        return np.sort(rows[np.argpartition(lots, most)[:most]])

    def windows(self, rows: np.ndarray) -> pd.DataFrame:
        """How far these reports' windows have been seen, leaving out those not seen at all.

        In months after the report, the window is `followed` so far and `clear` of any overrun so
        far; if `struck`, the first overrun came after that and by `struck_by`.
        """
        history, month = self.history, self.history.timeline.month
        visible = np.minimum(self.month - month[rows], history.horizon)
        last = history.last_report(rows, visible)
        rows, visible, last = (values[last > rows] for values in (rows, visible, last))
        known_from, event_month = (
            history.outcomes[name].to_numpy()[rows] for name in ("known_from", "event_month")
        )
        start, struck, finished = month[rows], event_month <= self.month, history.completed[last]
        followed = np.where((known_from <= self.month) | finished, visible, month[last] - start)
        wait = np.where(struck, event_month - start, 0)
        event = history.last_report(rows, wait)
        windows = {
            "finished": finished,
            "followed": followed.astype(int),
            "clear": np.where(struck, month[event - 1] - start, followed).astype(int),
            "struck": struck,
            # A window's last report speaks for all of it, as it does in the outcome.
            "struck_by": np.where(event == last, followed, wait).astype(int),
        }
        return pd.DataFrame(windows, index=rows)

    def amounts(self, windows: pd.DataFrame) -> pd.DataFrame:
        """Delay and cost growth in these windows, and the `kind` of overrun if it is known.

        An open window's amounts are scaled by the root of the time: an overrun grows on after it
        shows, but more slowly.
        """
        history, rows = self.history, windows.index.to_numpy()
        last = history.last_report(rows, windows["followed"].to_numpy())
        inside = np.minimum(rows[:, None] + np.arange(1, history.horizon + 1), last[:, None])
        due, cost = month_numbers(history.panel["completion"]), history.panel["cost"].to_numpy()
        seen = {
            "delay_months": np.fmax.reduce(due[inside], axis=1) - due[rows],
            "cost_growth": np.fmax.reduce(cost[inside], axis=1) / cost[rows] - 1,
        }
        scale = (history.horizon / windows["followed"]).pow(0.5).mask(windows["finished"], 1)
        whole = pd.DataFrame(seen, rows).mul(scale, axis=0).round({"delay_months": 0})
        return whole.assign(kind=history.outcomes["kind"].iloc[rows].where(self.known[rows]).array)

    def completions(self, rows: np.ndarray) -> pd.DataFrame:
        """Like `windows`, with completion as the event and no end to the window."""
        history, month = self.history, self.history.timeline.month
        last = history.last_report(rows, self.month - month[rows])
        rows, last = rows[last > rows], last[last > rows]
        struck = history.next_completion[rows] <= last
        end = np.minimum(history.next_completion[rows], last)
        waits = {
            "clear": (month[end - struck] - month[rows]).astype(int),
            "struck": struck,
            "struck_by": (month[end] - month[rows]).astype(int),
        }
        return pd.DataFrame(waits, index=rows)
