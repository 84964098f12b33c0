"""One cycle of a report: its list beside the earlier ones and the user's reviews."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.common import fmt
from tailwatch.common.params import StudyParams
from tailwatch.common.registry import ISSUED_VARIABLE
from tailwatch.cycles import dismissals
from tailwatch.cycles.issued import FORMAT_COLUMN, issued_files, read_issues, write_issue
from tailwatch.cycles.reviews import Reviews

When: TypeAlias = pd.Period | pd.Timestamp
_MARKS = ("headline", "new", "dismissed", "review", "review_note")
# The columns that a cycle adds to a list, on the page or in issued/.
CYCLE_COLUMNS = (*_MARKS, *dismissals.KEPT, FORMAT_COLUMN, "issued")


@dataclass
class Changes:
    """How many rows `mark` found new, gone from the headline, dismissed, and back as worse."""

    new: int = 0
    gone: int = 0
    dismissed: int = 0
    explained: int = 0
    worse: int = 0


class Cycle:
    """`date` is the latest month (a Period) or day in the data; None if it has no dates.

    `known` has the columns of the data whose values a review may name. `folder` holds the earlier
    lists; a build supplies it, and without one nothing is remembered.
    """

    def __init__(
        self,
        params: StudyParams,
        date: When | None,
        known: pd.DataFrame,
        folder: Path | None = None,
    ) -> None:
        self.dated, date = date is not None, date or pd.Timestamp.today()
        self.date = date if isinstance(date, pd.Period) else pd.Timestamp(date).normalize()
        self.reviews = Reviews.read(params.data, known)
        self.replay = getattr(params, "as_of", None) is not None
        self.changes = Changes()
        self.unseen: list[Any] = []  # the new rows' keys; all, on a first list
        self.name = str(self.date)[:10]
        place = folder or os.environ.get(ISSUED_VARIABLE)
        self.remembers = bool(place) and params.data is not None and self.dated
        self._files = issued_files(Path(place)) if place and self.remembers else []
        self._earlier = [file for file in self._files if file.stem < self.name]
        # The data date of the last list before this one.
        self.previous = self._when(self._earlier[-1].stem) if self._earlier else None
        # The name of the latest list, if it was issued on later data than this.
        self.later = next((file.name for file in self._files[-1:] if file.stem > self.name), None)
        self._kept = pd.DataFrame()

    def earlier(self, types: Mapping[str, Any]) -> pd.DataFrame:
        """Every row issued on earlier data: these columns in these types, and its date `issued`."""
        rows = read_issues(self._earlier, types)
        dates = {file.stem: self._when(file.stem) for file in self._earlier}
        dtype = pd.Series([self.date]).dtype
        return rows.assign(issued=rows["issued"].map(dates).astype(dtype))

    def mark(
        self,
        rows: pd.DataFrame,
        key: str,
        *,
        stake: str | None = None,
        eligible: ArrayLike = True,
        places: int | None = None,
        span: tuple[str, str] | None = None,
    ) -> pd.DataFrame:
        """The rows with `headline`, `new`, `dismissed`, `review` and `review_note`.

        The headline is the first `places` rows that are `eligible` and not dismissed. `key`
        identifies a row from one cycle to the next, `stake` is the size by which it can get
        worse, and `span` names its first and last day, for known events.
        """
        keys, is_eligible = rows[key].astype("str"), np.full(len(rows), eligible, dtype=bool)
        stakes = np.where(is_eligible, rows[stake].astype(float) if stake else np.nan, np.nan)
        items = pd.DataFrame({"key": keys.array, "stake": stakes})
        for end, name in zip(("first", "last"), span or (), strict=False):
            items[end] = pd.to_datetime(rows[name]).dt.normalize().array
        period = self.date if isinstance(self.date, pd.Period) else self.date.to_period("D")
        judged = dismissals.judge(items, rows, self.reviews, period, *self._shown(key))
        largest = judged.set_axis(keys).sort_values("stake", ascending=False)
        self._kept = largest.loc[~largest.index.duplicated(), list(dismissals.KEPT)]

        dismissed, explained = judged["dismissed"].to_numpy() & is_eligible, judged["explained"]
        headline = is_eligible & ~dismissed
        headline &= np.cumsum(headline) <= (len(rows) if places is None else places)
        last = read_issues(self._earlier[-1:], {key: "str", "headline": bool})
        before = last.loc[last["headline"], key].drop_duplicates()
        unseen = headline & ~keys.isin(before).to_numpy()
        new = unseen if self._earlier else headline & np.asarray(rows.get("new", False))
        self.unseen = list(keys[unseen])
        self.changes = Changes(
            new=keys[new].nunique(),
            gone=int((~before.isin(keys[headline])).sum()),
            dismissed=int((dismissed & ~explained).sum()),
            explained=int((dismissed & explained).sum()),
            worse=int(judged["worse"].sum()),
        )
        said = {name: judged[name].array for name in ("review", "review_note")}
        return rows.assign(headline=headline, new=new, dismissed=dismissed, **said)

    def issued_today(self, types: Mapping[str, Any]) -> pd.DataFrame:
        """These columns of the list that an earlier build issued for this same date, if any."""
        files = [file for file in self._files if file.stem == self.name]
        return read_issues(files, types).drop(columns="issued")

    def issue(self, rows: pd.DataFrame | None, folder: Path) -> Path | None:
        """Write this cycle's list into the folder, unless it is a replay or later data was seen.

        With no list, an empty one is written after earlier ones, to close them to change.
        """
        closes = bool(self._earlier) and self._earlier == self._files
        if not self.remembers or self.replay or self.later or (rows is None and not closes):
            return None
        rows = pd.DataFrame() if rows is None else rows
        if (key := self._kept.index.name) in rows:
            kept = self._kept.reindex(rows[key].astype("str"))
            rows = rows.assign(**{name: column.array for name, column in kept.items()})
        write_issue(rows, file := folder / f"{self.name}.csv")
        return file

    def _when(self, name: str) -> When:
        monthly = isinstance(self.date, pd.Period)
        return pd.Period(name, self.date.freq) if monthly else pd.Timestamp(name)

    def _shown(self, key: str) -> tuple[pd.DataFrame, pd.Index]:
        """The rows and dates of the lists so far, this date's too, if any row is dismissed."""
        needed = self.reviews.named["dismisses"].any()
        files = [file for file in self._files if needed and file.stem <= self.name]
        rows = read_issues(files, {key: "str", **dismissals.KEPT}).rename(columns={key: "key"})
        return rows.astype({"issued": "M8[s]"}), pd.to_datetime([file.stem for file in files])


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
