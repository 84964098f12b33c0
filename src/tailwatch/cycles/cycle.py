"""One cycle of a report: its list beside the earlier ones and the user's reviews."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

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
        self._dismissals: dict[tuple[str, ...], pd.DataFrame] = {}

    @property
    def later(self) -> str | None:
        """The name of the latest list, if it was issued on later data than this."""
        return next((file.name for file in self._files[-1:] if file.stem > self.name), None)

    def earlier(self, types: Mapping[str, Any]) -> pd.DataFrame:
        """Every row issued on earlier data: these columns in these types, and its date `issued`."""
        rows = read_issues(self._earlier, types)
        dates = {file.stem: self._when(file.stem) for file in self._earlier}
        dtype = pd.Series([self.date]).dtype
        return rows.assign(issued=rows["issued"].map(dates).astype(dtype))

    def mark(
        self,
        rows: pd.DataFrame,
        key: str | Sequence[str],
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
        keys = _comparable(rows[[key] if isinstance(key, str) else list(key)])
        is_eligible = np.full(len(rows), eligible, dtype=bool)
        stakes = np.where(is_eligible, rows[stake].astype(float) if stake else np.nan, np.nan)
        period = self.date if isinstance(self.date, pd.Period) else self.date.to_period("D")
        numbered = rows.reset_index(drop=True)
        days = _days(numbered, span) if span else None
        listing = dismissals.Listing(numbered, keys, stakes, days, period)
        judged = dismissals.judge(listing, self.reviews, *self._shown(keys))
        dismissed = judged["dismissed"].to_numpy() & is_eligible
        headline = is_eligible & ~dismissed
        headline &= np.cumsum(headline) <= (len(rows) if places is None else places)
        now, before = pd.MultiIndex.from_frame(keys), self._last_headline(keys)
        new = rows.get("new", False) & headline if before is None else headline & ~now.isin(before)
        self.unseen = list(now[headline if before is None else np.asarray(new)])
        explained = judged["explained"].to_numpy()
        self._dismissals[tuple(keys)] = dismissals.to_keep(keys, judged)
        self.changes = Changes(
            new=now[np.asarray(new)].nunique(),
            gone=0 if before is None else len(before.difference(now[headline], sort=False)),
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
        for key, kept in self._dismissals.items():
            if set(key) <= set(rows):
                found = _comparable(rows[list(key)]).merge(kept, "left", validate="m:1")
                rows = rows.assign(**{name: found[name].array for name in dismissals.KEPT})
                break
        write_issue(rows, file := folder / f"{self.name}.csv")
        return file

    def _when(self, name: str) -> When:
        monthly = isinstance(self.date, pd.Period)
        return pd.Period(name, self.date.freq) if monthly else pd.Timestamp(name)

    def _last_headline(self, keys: pd.DataFrame) -> pd.MultiIndex | None:
        if not self._earlier:
            return None
        last = read_issues(self._earlier[-1:], {**keys.dtypes, "headline": bool})
        return pd.MultiIndex.from_frame(last.loc[last["headline"], list(keys)]).unique()

    def _shown(self, keys: pd.DataFrame) -> tuple[pd.DataFrame, pd.Index]:
        """The rows and dates of the lists so far, this date's too, if any row is dismissed."""
        needed = self.reviews.named["dismisses"].any()
        files = [file for file in self._files if needed and file.stem <= self.name]
        rows = read_issues(files, {**keys.dtypes, **dismissals.KEPT})
        return rows.astype({"issued": "M8[s]"}), pd.to_datetime([file.stem for file in files])


def _days(rows: pd.DataFrame, span: tuple[str, str]) -> pd.DataFrame:
    first, last = (pd.to_datetime(rows[name]).dt.normalize() for name in span)
    return pd.DataFrame({"first": first, "last": last})


def _comparable(keys: pd.DataFrame) -> pd.DataFrame:
    """Keys in the types that they have when read back from a file."""
    dated = {name for name in keys if keys[name].dtype.kind == "M"}
    types = {name: "M8[s]" if name in dated else "str" for name in keys}
    return keys.astype(types).reset_index(drop=True)
