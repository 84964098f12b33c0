"""Each project's reports in time order, and what could be learnt from them in a given month."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Columns = dict[str, np.ndarray]
_MONTH_COLUMNS = ["month", "event_month", "known_from", "train_until", "test_from", "test_to"]
_MEAN_MONTH = 2_629_746  # seconds; no month begins more than a few days from its mean place


def month_numbers(dates: pd.Series) -> np.ndarray:
    """Months since January 1970 for dates on the first of a month, NaN where there is none."""
    seconds = dates.to_numpy("datetime64[s]")
    months = seconds.view(np.int64).astype(np.float32)
    np.rint(np.divide(months, _MEAN_MONTH, out=months), out=months)
    months[np.isnat(seconds)] = np.nan
    return months


def month_number(month: str | pd.Timestamp) -> int:
    return int(pd.Period(month, "M").ordinal)


def periods(numbers: ArrayLike) -> pd.PeriodIndex:
    """The numbered months, NaT for NaN."""
    ordinals = np.asarray(numbers, dtype=float).astype("datetime64[M]").view(np.int64)
    return pd.PeriodIndex.from_ordinals(ordinals, freq="M")


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame of outcomes or folds, with its month numbers as months."""
    return frame.assign(**{name: periods(frame[name]) for name in _MONTH_COLUMNS if name in frame})


def ratio(top: ArrayLike, bottom: np.ndarray) -> np.ndarray:
    """The quotient, NaN unless the divisor is positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def rises(panel: pd.DataFrame, rows: np.ndarray, last: np.ndarray) -> pd.DataFrame:
    """The delay and cost growth from each row to the highest values after it, up to its `last`."""
    due, cost = month_numbers(panel["completion"]), panel["cost"].to_numpy()
    spans = np.column_stack([rows + 1, last + 1]).ravel()
    top_due, top_cost = (np.fmax.reduceat(np.append(v, np.nan), spans)[::2] for v in (due, cost))
    amounts = {"delay_months": top_due - due[rows], "cost_growth": top_cost / cost[rows] - 1}
    return pd.DataFrame(amounts, rows)[last > rows]


class Timeline:
    """Arithmetic along rows sorted by group, then by month. A group is usually a project.

    A row's result comes from its group's rows up to it and from nothing else, to the last bit: no
    running float total crosses from one group into the next.
    """

    def __init__(self, group: np.ndarray, month: np.ndarray) -> None:
        self.group, self.month = group, month
        self.rows = np.arange(len(group), dtype=np.int32)
        self.starts = np.flatnonzero(np.diff(group, prepend=group[:1] - 1)).astype(np.int32)
        lengths = np.diff(self.starts, append=np.int32(len(group)))
        self.first_row = np.repeat(self.starts, lengths)
        self.last_row = np.repeat(self.starts + lengths - 1, lengths)
        self.report_number = self.rows - self.first_row + 1
        self.gap = self.change(month)
        # Rises along the rows, by the months between reports and by far more between groups.
        self.key = (group.astype(np.int64) << 20) + month.astype(np.int64)

    @classmethod
    def of(cls, panel: pd.DataFrame) -> Self:
        return cls(panel["project_id"].cat.codes.to_numpy(), month_numbers(panel["month"]))

    def previous(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.report_number > 1, np.roll(values, 1), np.nan)

    def change(self, values: np.ndarray) -> np.ndarray:
        return values - self.previous(values)

    def latest(self, values: np.ndarray) -> np.ndarray:
        """The last value given so far."""
        source = np.maximum.accumulate(np.where(np.isnan(values), -1, self.rows))
        return np.where(source >= self.first_row, values.take(source), np.nan)

    def months_since(self, marked: np.ndarray) -> np.ndarray:
        return self.month - self.latest(np.where(marked, self.month, np.nan))

    def total(self, whole_numbers: ArrayLike) -> np.ndarray:
        """The running sum of whole numbers, which floats add exactly. NaN counts as 0."""
        values = np.nan_to_num(np.asarray(whole_numbers, dtype=float))
        running = values.cumsum()
        return running - (running - values)[self.first_row]

    def smoothed(self, values: np.ndarray, alpha: float) -> np.ndarray:
        """The exponentially weighted mean, which starts at the first value and skips blanks."""
        result, rows = values.copy(), self.starts
        while len(rows := rows[rows < self.last_row[rows]] + 1):  # every group's next row
            before, now = result[rows - 1], values[rows]
            blend = alpha * now + (1 - alpha) * before
            result[rows] = np.where(np.isnan(blend), np.fmax(before, now), blend)
        return result

    def last_within(self, months: ArrayLike, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each row, the group's latest row that is at most so many months after it."""
        return np.searchsorted(self.key, self.key[rows] + np.asarray(months, int), "right") - 1


@dataclass(repr=False)
class History:
    """Three frames with the same rows in the same order: by project, then by month."""

    panel: pd.DataFrame
    features: pd.DataFrame
    outcomes: pd.DataFrame
    horizon: int

    def __post_init__(self) -> None:
        self.timeline, ids = Timeline.of(self.panel), self.panel["project_id"].cat
        self.completed = (self.panel["state"] == "completed").to_numpy()
        # A random order of the projects that no other project can change.
        self.project_hashes = pd.util.hash_array(ids.categories.to_numpy(object))[ids.codes]

    def __repr__(self) -> str:
        return f"The panel, features and outcomes of {len(self.panel):,} reports."


class Past:
    """History as it stood in `month`: the only way in which a model is given it.

    Of the reports `allowed` to be learnt from, `started` marks those whose window has begun, and
    `known` those whose outcome is known. Rows are positions in the history.
    """

    def __init__(self, history: History, month: int, allowed: np.ndarray | bool = True) -> None:
        self.history, self.month, outcomes = history, month, history.outcomes
        self.started = outcomes["at_risk"].to_numpy() & (history.timeline.month < month) & allowed
        self.known = self.started & (outcomes["known_from"].to_numpy() <= month)

    def sample(self, marked: np.ndarray, most: int, seed: int) -> np.ndarray:
        """The marked rows, or that many of them: monthly reports repeat each other."""
        rows = np.flatnonzero(marked)
        if len(rows) <= most:
            return rows
        month = self.history.timeline.month[rows].astype(np.int64).view(np.uint64)
        hashes = pd.util.hash_array(self.history.project_hashes[rows] + month)
        hashes *= np.uint64(2 * seed + 1)
        return np.sort(rows[np.argpartition(hashes, most)[:most]])

    def windows(self, rows: np.ndarray) -> pd.DataFrame:
        """These reports' windows as censored waits, leaving out those with no later report.

        In months after the report, a window is `observed` so far and `event_free` so far. If it has
        an `event`, the first overrun came after that and by `event_by`.
        """
        history, month = self.history, self.history.timeline.month
        visible = np.minimum(self.month - month[rows], history.horizon)
        last = history.timeline.last_within(visible, rows)
        rows, visible, last = (values[last > rows] for values in (rows, visible, last))
        known_from = history.outcomes["known_from"].to_numpy()[rows]
        event_month = history.outcomes["event_month"].to_numpy()[rows]
        start, event, finished = month[rows], event_month <= self.month, history.completed[last]
        observed = np.where((known_from <= self.month) | finished, visible, month[last] - start)
        wait = np.where(event, event_month - start, 0)
        event_row = history.timeline.last_within(wait, rows)
        windows = {
            "finished": finished,
            "observed": observed.astype(int),
            "event_free": np.where(event, month[event_row - 1] - start, observed).astype(int),
            "event": event,
            # A window's last report stands for all of it, as it does in the outcome.
            "event_by": np.where(event_row == last, observed, wait).astype(int),
        }
        return pd.DataFrame(windows, index=rows)

    def amounts(self, windows: pd.DataFrame) -> pd.DataFrame:
        """Delay and cost growth in these windows, and the `kind` of overrun if it is known.

        An open window's amounts are multiplied by sqrt(horizon / months observed): an overrun goes
        on growing after it shows, but more slowly.
        """
        history, rows = self.history, windows.index.to_numpy()
        last = history.timeline.last_within(windows["observed"], rows)
        scale = (history.horizon / windows["observed"]).pow(0.5).mask(windows["finished"], 1)
        whole = rises(history.panel, rows, last).mul(scale, axis=0).round({"delay_months": 0})
        return whole.assign(kind=history.outcomes["kind"].iloc[rows].where(self.known[rows]).array)

    def completions(self, rows: np.ndarray) -> pd.DataFrame:
        """Like `windows`, with completion as the event and no end to the window."""
        history, month = self.history, self.history.timeline.month
        last = history.timeline.last_within(self.month - month[rows], rows)
        rows, last = rows[last > rows], last[last > rows]
        completed = np.append(np.flatnonzero(history.completed), len(month))
        next_completed = completed[np.searchsorted(completed, rows)]  # may be another project's
        event, end = next_completed <= last, np.minimum(next_completed, last)
        waits = {"event_free": month[end - event], "event_by": month[end]}
        return pd.DataFrame(waits, rows).sub(month[rows], axis=0).astype(int).assign(event=event)

    def finishes(self, rows: np.ndarray) -> pd.DataFrame:
        """The months until each report's project finished, if it has.

        `months_watched` is how long it could have been seen, and `months_stated` its own forecast.
        """
        waits = self.completions(rows)
        left = self.history.features["months_to_deadline"].to_numpy()[waits.index]
        since = self.month - self.history.timeline.month[waits.index]
        found = {"months_to_finish": waits["event_by"].where(waits["event"])}
        found["months_watched"] = waits["event_by"].mask(waits["event"], since)
        return pd.DataFrame(found, dtype=float).assign(months_stated=np.maximum(left, 1))
