"""The panel with its features and outcomes, and what could be learnt from it in a given month."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.overruns.timeline import Timeline


@dataclass(frozen=True)
class History:
    """Three frames with the same rows in the same order: by project, then by month."""

    panel: pd.DataFrame
    features: pd.DataFrame
    outcomes: pd.DataFrame
    horizon: int

    def lessons(self, month: int) -> pd.DataFrame:
        """What the reports up to `month` show about each earlier one, indexed by position.

        `outcome` and `kind` are blank unless already known. The rest describes unfinished windows
        too, in months after the report: the window is `followed` so far and seen to be `clear`
        of any overrun so far; if `struck`, the first overrun came after that and by `struck_by`.
        """
        timeline = Timeline.of(self.panel)
        rows = np.flatnonzero(self.outcomes["at_risk"].to_numpy() & (timeline.month < month))
        visible = np.minimum(month - timeline.month[rows], self.horizon).astype(int)
        last = np.searchsorted(timeline.key, timeline.key[rows] + visible, "right") - 1
        rows, visible, last = (values[last > rows] for values in (rows, visible, last))

        outcomes, start = self.outcomes.iloc[rows], timeline.month[rows]
        known = (outcomes["known_from"] <= month).to_numpy()
        struck = (outcomes["event_month"] <= month).to_numpy()
        finished = (self.panel["state"] == "completed").to_numpy()[last]
        followed = np.where(known | finished, visible, timeline.month[last] - start)
        wait = np.where(struck, outcomes["event_month"] - start, 0).astype(int)
        event = np.searchsorted(timeline.key, timeline.key[rows] + wait)
        lessons = {
            "project": timeline.group[rows],
            "month": start,
            "eligible": outcomes["eligible"].to_numpy(),
            "outcome": np.where(known, outcomes["outcome"], np.nan),
            "kind": outcomes["kind"].where(known).array,
            "finished": finished,
            "followed": followed.astype(int),
            "clear": np.where(struck, timeline.month[event - 1] - start, followed).astype(int),
            "struck": struck,
            # A window's last report speaks for all of it, as it does in the outcome.
            "struck_by": np.where(event == last, followed, wait).astype(int),
        }
        return pd.DataFrame(lessons, index=rows)
