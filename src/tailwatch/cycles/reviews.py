"""The user's own table of what has been reviewed or dismissed, and of known events."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tailwatch.common.params import DataSection
from tailwatch.errors import InputError
from tailwatch.tables import Column, read_table

_ANY_ID = ("unit", "project_id", "project", "pincode", "vessel", "who or what", "what", "who")
_COLUMNS = (
    Column("status", "text", aliases=("action", "decision", "reviewed or dismissed", "review")),
    Column("note", "text", aliases=("notes", "comment", "comments", "remarks", "reason", "event")),
    Column("from", "date", aliases=("first_date", "start", "start_date", "since", "date")),
    Column("until", "date", aliases=("until when", "last_date", "end", "end_date", "to")),
)
_STATUSES = {"": False, "reviewed": False, "review": False, "dismissed": True, "dismiss": True}
_FIELDS = {"id": "str", "status": "str", "note": "str", "from": "M8[s]", "until": "M8[s]"}


@dataclass(frozen=True)
class Reviews:
    """`named` has a row for each review and each `column` and `value` of the data that it names.

    `events` have dates and name nothing. `unmatched` are the ids that the data does not have.
    """

    named: pd.DataFrame
    events: pd.DataFrame
    unmatched: list[str]

    @classmethod
    def read(cls, data: DataSection | None, known: pd.DataFrame) -> Self:
        """From `data.reviews`. `known` has the columns whose values a review may name."""
        rows = pd.DataFrame(columns=list(_FIELDS)).astype(_FIELDS)
        if getattr(data, "reviews", None):
            rows = _read(data, list(known))
        rows = rows.assign(dismisses=rows["status"].map(_STATUSES).eq(True))
        events, rows = rows[rows["id"].isna()], rows[rows["id"].notna()]
        matches = _matches(rows["id"], known)
        days = events[["from", "until"]]  # an event with one date lasts that day
        events = events.assign(**{"from": days.min(axis=1), "until": days.max(axis=1)})
        unmatched = rows.loc[~rows["id"].isin(matches["id"]), "id"].unique().tolist()
        return cls(rows.merge(matches, on="id"), events, unmatched)


def _read(data: Any, names: list[str]) -> pd.DataFrame:
    # An id may be headed as it is in the user's data, or as it is in the result files.
    known = [Column(name, "id", aliases=data.columns.get(name, ())) for name in names]
    known.append(Column("id", "id", aliases=tuple(name for name in _ANY_ID if name not in names)))
    options = DataSection(date_order=data.date_order)
    table = read_table(data.reviews, [*known, *_COLUMNS], options, notes=True)
    ids = [name for name in (*names[:1], "id", *names[1:]) if name not in table.absent]
    for column, lacking in (("id", not ids), ("status", ids and "status" in table.absent)):
        # Under another header, ids would become events and dismissals would do nothing.
        if lacking and table.ignored:
            raise InputError(
                f"{table.sources[0].name}: no column '{column}', and '{table.ignored[0]}' is not "
                "understood. Head the reviews id, status, note and until, and from for an event."
            )
    rows = table.frame.reindex(columns=list(_FIELDS)).astype(_FIELDS)
    if ids:
        rows["id"] = table.frame[ids].astype("str").bfill(axis=1).iloc[:, 0].astype("str")
    rows["status"] = rows["status"].fillna("").str.lower()
    rows["note"] = rows["note"].fillna("")
    table.refuse(
        rows["id"].notna() & ~rows["status"].isin(list(_STATUSES)),
        "status",
        "the status is neither 'reviewed' nor 'dismissed'",
        "Write one of those, and put anything else in the note",
    )
    undated = rows["from"].isna() & rows["until"].isna()
    table.refuse(
        rows["id"].isna() & undated & (rows["status"] != ""),
        "id",
        "the review has no id and no dates",
        "Say what was reviewed, or give the dates of the event",
    )
    table.refuse(
        rows["id"].isna() & (rows["until"] < rows["from"]),
        "until",
        "the event ends before it starts",
        "Correct the dates",
    )
    return rows[rows["id"].notna() | ~undated]


def _matches(ids: pd.Series, known: pd.DataFrame) -> pd.DataFrame:
    """What each id names: exactly, or else the one value that a spreadsheet could have made it."""
    found = [pd.DataFrame(columns=["id", "column", "value"], dtype="str")]
    wanted = pd.DataFrame({"id": ids.unique()})
    for column in known if len(wanted) else ():
        values = pd.Series(known[column].dropna().unique()).astype("str")
        loose = values.set_axis(_loose(values))
        loose = loose[~loose.index.duplicated(keep=False)]
        value = wanted["id"].where(wanted["id"].isin(values), _loose(wanted["id"]).map(loose))
        found.append(wanted.assign(column=column, value=value.astype("str")).dropna())
    return pd.concat(found)


def _loose(ids: pd.Series) -> pd.Series:
    """Without case, the apostrophe of a result file, or the zeros that Excel drops from 007."""
    return ids.str.casefold().str.removeprefix("'").str.replace(r"^0+(\d+)$", r"\1", regex=True)
