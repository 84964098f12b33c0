"""Each project's reports in time order, and what could be learnt from them in a given month."""

from dataclasses import dataclass, field
from functools import cached_property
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
    """
    >>> month_number("1971-03")
    14
    """
    return int(pd.Period(month, "M").ordinal)


def month_dates(numbers: ArrayLike) -> np.ndarray:
    """The first day of each numbered month, NaT for NaN."""
    return np.asarray(numbers, dtype=float).astype("datetime64[M]").astype("datetime64[s]")


def dated(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame of outcomes or folds, with its month numbers as months."""
    numbers = frame.filter(_MONTH_COLUMNS).select_dtypes("number")
    return frame.assign(**{n: pd.PeriodIndex(month_dates(v), freq="M") for n, v in numbers.items()})


def ratio(top: ArrayLike, bottom: np.ndarray) -> np.ndarray:
    """The quotient, NaN unless the divisor is positive."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _floats(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else values.astype(float)


class Timeline:
    """Arithmetic along rows sorted by group, then by month. A group is usually a project.

    A row's result comes from its group's rows up to it and from nothing else, to the last bit: no
    running float total crosses from one group into the next.
    """

    def __init__(self, group: np.ndarray, month: np.ndarray) -> None:
        self.group = group
        self.month = month
        self.rows = np.arange(len(group), dtype=np.int32)
        self.starts = np.flatnonzero(np.r_[True, group[1:] != group[:-1]])
        self.lengths = np.diff(self.starts, append=len(group))
        self.first_row = np.repeat(self.starts.astype(np.int32), self.lengths)

    @classmethod
    def of(cls, panel: pd.DataFrame) -> Self:
        return cls(panel["project_id"].cat.codes.to_numpy(), month_numbers(panel["month"]))

    @cached_property
    def report_number(self) -> np.ndarray:
        """1 for a project's first report."""
        return self.rows - self.first_row + 1

    @cached_property
    def gap(self) -> np.ndarray:
        """Months since the previous report."""
        return self.change(self.month)

    def previous(self, values: np.ndarray) -> np.ndarray:
        shifted = np.roll(_floats(values), 1)
        shifted[self.starts] = np.nan
        return shifted

    def following(self, values: np.ndarray) -> np.ndarray:
        """The next report's value. It looks ahead: for outcomes and flags, never features."""
        shifted = np.roll(_floats(values), -1)
        shifted[self.starts - 1] = np.nan
        return shifted

    def change(self, values: np.ndarray) -> np.ndarray:
        return values - self.previous(values)

    def latest(self, values: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
        """The value at the latest row so far where `where` holds; by default, where it is given."""
        where = ~np.isnan(values) if where is None else where
        source = np.maximum.accumulate(np.where(where, self.rows, -1))
        return np.where(source >= self.first_row, values.take(source), np.nan)

    def total(self, whole_numbers: np.ndarray) -> np.ndarray:
        """The running sum of whole numbers, which floats add exactly. NaN counts as 0."""
        values = np.where(np.isnan(whole_numbers), 0.0, whole_numbers)
        running = np.cumsum(values, dtype=float)
        return running - np.repeat(running[self.starts] - values[self.starts], self.lengths)

    def recent_mean(self, values: np.ndarray, reports: int) -> np.ndarray:
        """The mean of the values given in the last so many reports, this one included."""
        window = [values]
        for _ in range(reports - 1):
            window.append(self.previous(window[-1]))
        return ratio(np.nansum(window, axis=0), (~np.isnan(window)).sum(axis=0, dtype=values.dtype))

    def smoothed(self, values: np.ndarray, alpha: float) -> np.ndarray:
        """The exponentially weighted mean, which starts at the first value and skips blanks."""
        result = values.copy()
        for rows in self._steps:
            before, now = result[rows - 1], values[rows]
            blend = alpha * now + (1 - alpha) * before
            result[rows] = np.where(np.isnan(blend), np.fmax(before, now), blend)
        return result

    def decayed_total(self, values: np.ndarray, half_life: float) -> np.ndarray:
        """The running sum, in which a value counts half after `half_life` months."""
        result = np.where(np.isnan(values), 0.0, values)
        kept = np.exp2(-self.gap / half_life)
        for rows in self._steps:
            result[rows] += kept[rows] * result[rows - 1]
        return result

    def last_within(self, months: ArrayLike, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each row, the group's latest row that is at most so many months after it."""
        return np.searchsorted(self.key, self.key[rows] + np.asarray(months, int), "right") - 1

    @cached_property
    def key(self) -> np.ndarray:
        """Rises along the rows, by the months between reports and by far more between groups."""
        return (self.group.astype(np.int64) << 20) + self.month.astype(np.int64)

    @cached_property
    def _steps(self) -> list[np.ndarray]:
        """Every group's second row, then every group's third, and so on."""
        steps, rows, left = [], self.starts, self.lengths
        while (more := left > 1).any():
            rows, left = rows[more] + 1, left[more] - 1
            steps.append(rows)
        return steps


@dataclass(frozen=True)
class History:
    """Three frames with the same rows in the same order: by project, then by month."""

    panel: pd.DataFrame = field(repr=False)
    features: pd.DataFrame = field(repr=False)
    outcomes: pd.DataFrame = field(repr=False)
    horizon: int

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.panel)

    @cached_property
    def completed(self) -> np.ndarray:
        return (self.panel["state"] == "completed").to_numpy()

    @cached_property
    def project_hashes(self) -> np.ndarray:
        """Of each report's id: a random order that no other project can change."""
        ids = self.panel["project_id"].cat
        return pd.util.hash_array(ids.categories.to_numpy(object))[ids.codes]

    @cached_property
    def hashes(self) -> np.ndarray:
        """Likewise of its id and month."""
        month = self.timeline.month.astype(np.int64).view(np.uint64)
        return pd.util.hash_array(self.project_hashes + month)

    def __reduce__(self) -> tuple:
        """Cached properties stay out of pickles, and so out of the cache's keys."""
        return type(self), (self.panel, self.features, self.outcomes, self.horizon)


@dataclass(frozen=True)
class Past:
    """History as it stood in `month`: the only way in which a model is given it.

    `allowed` marks the reports that may be learnt from. Rows are positions in the history.
    """

    history: History
    month: int
    allowed: np.ndarray | bool = True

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
        hashes = self.history.hashes[rows] * np.uint64(2 * seed + 1)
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
        inside = np.minimum(rows[:, None] + np.arange(1, history.horizon + 1), last[:, None])
        due, cost = month_numbers(history.panel["completion"]), history.panel["cost"].to_numpy()
        seen = {
            "delay_months": np.fmax.reduce(due[inside], axis=1) - due[rows],
            "cost_growth": np.fmax.reduce(cost[inside], axis=1) / cost[rows] - 1,
        }
        scale = (history.horizon / windows["observed"]).pow(0.5).mask(windows["finished"], 1)
        whole = pd.DataFrame(seen, rows).mul(scale, axis=0).round({"delay_months": 0})
        return whole.assign(kind=history.outcomes["kind"].iloc[rows].where(self.known[rows]).array)

    def completions(self, rows: np.ndarray) -> pd.DataFrame:
        """Like `windows`, with completion as the event and no end to the window."""
        history, month = self.history, self.history.timeline.month
        last = history.timeline.last_within(self.month - month[rows], rows)
        rows, last = rows[last > rows], last[last > rows]
        completed = np.append(np.flatnonzero(history.completed), len(month))
        next_completed = completed[np.searchsorted(completed, rows)]  # may be another project's
        event, end = next_completed <= last, np.minimum(next_completed, last)
        waits = {
            "event_free": (month[end - event] - month[rows]).astype(int),
            "event": event,
            "event_by": (month[end] - month[rows]).astype(int),
        }
        return pd.DataFrame(waits, index=rows)

    def finishes(self, rows: np.ndarray) -> pd.DataFrame:
        """The months until each report's project finished, if it has.

        `months_watched` is how long it could have been seen, and `months_stated` its own forecast.
        """
        waits = self.completions(rows)
        left = self.history.features["months_to_deadline"].to_numpy()[waits.index]
        since = self.month - self.history.timeline.month[waits.index]
        columns = {
            "months_to_finish": waits["event_by"].where(waits["event"]),
            "months_watched": waits["event_by"].mask(waits["event"], since),
            "months_stated": np.maximum(left, 1),
        }
        return pd.DataFrame(columns, waits.index, dtype=float)
