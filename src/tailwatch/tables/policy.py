"""The one policy on breaks in the data, and the few measures that every search for one shares.

A search only says what it saw and how sure that is. `settle` does the rest:

- proven: mend it, and say so;
- doubtful: the values stand, and the doubt is shown on those rows;
- undecided, where the two readings give different reports: stop, and give both.

`data.breaks` replaces any of the three with the user's own choice.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from tailwatch.common.params import BreakKind
from tailwatch.errors import InputError
from tailwatch.tables.table import Table

Verdict = Literal["proven", "doubtful", "undecided"]

# These are judgements, checked on the public data sets that the studies' pages name.
FEW = 3  # rows or units that must agree before it is more than a coincidence
SEVERAL = 5  # values from which a median is trusted
MOSTLY = 0.8  # the share of a file or period that stands for the whole of it
THIN = 0.25  # of the usual rows: a date that has no more is not a whole report
ROUNDING = 2e-3  # of a total whose figures were rounded afterwards

# For each kind: the reading under which the data is right, the other, and what mending does.
_READINGS: dict[BreakKind, tuple[str, str, str]] = {
    "totals_row": ("they are records", "they sum up others", "set aside"),
    "repeated_record": ("they are separate records", "they were given twice", "counted once"),
    "month_total": ("they are one day's counts", "they cover a month", "set aside"),
    "running_total": ("each is one period's count", "each is a total so far", "read as increases"),
    "copied_side": (
        "both counts are real",
        "one file copies the other",
        "only the count that is nearer its usual level is checked",
    ),
    "stray_date": ("the dates are right", "they are mistyped", "set aside"),
    "partial_period": ("the period is whole", "the export is cut off", "set aside"),
    "negative_count": ("the fall is real", "it is a correction", "read as a correction, unchecked"),
    "unit_change": ("the amounts are real", "they are in another unit", "converted"),
    "jump": ("the move is real", "it is in another unit", "converted"),
    "blip": ("the move was real", "it was a slip", "set aside"),
    "shares": ("0.41 means 0.41%", "0.41 means 41%", "multiplied by 100"),
    "impossible_cargo": ("the figures are right", "one is mistyped", "set aside"),
    "unknown_cargo": ("no cargo moved", "the cargo was not recorded", "set aside"),
}
# What a doubted row says of itself. It gives no figure of other rows, which may be in another part.
_DOUBTS = {
    "totals_row": "a row is labelled as a total",
    "repeated_record": "a row repeats another, and both are counted",
    "stray_date": "the date is far from the rest",
    "shares": "progress looks like a share, such as 0.41, and is read as a percentage",
    "impossible_cargo": "the cargo is over five times the deadweight",
}
_SET_ASIDE_AS = {
    "totals_row": "totals row",
    "repeated_record": "exact duplicate",
    "month_total": "total for a whole month",
    "stray_date": "date far outside the rest",
    "partial_period": "in a partial period",
    "blip": "a value jumps for one report and comes straight back",
    "impossible_cargo": "cargo over five times the deadweight",
    "unknown_cargo": "cargo not recorded",
}


def settle(
    table: Table,
    kind: BreakKind,
    verdict: Verdict,
    rows: np.ndarray | pd.Series,
    seen: str,
    column: str | None = None,
    mend: Callable[[Table], Table] | None = None,
    doubts: pd.Series | None = None,
) -> Table:
    """Apply the policy to the `rows` that show a break. `seen` says what they show, as a clause.

    Mending sets the rows aside, unless `mend` does something else. `doubts` words the doubt for
    each row that it bears on, where its kind has no general wording.
    """
    if not (rows := np.asarray(rows, bool)).any():
        return table
    found = table.frame.index[rows]
    real, fault, mending = _READINGS[kind]
    choice = table.choices.get(kind, "mend" if verdict == "proven" else None)
    file, row = table.locate([found.min()]).iloc[0]
    where = f"row {row} of {file}" if len(found) == 1 else f"from row {row} of {file}"
    other = f"'{kind}: {'keep' if choice else 'mend'}' in data.breaks overrules this"
    setting = "as data.breaks asks" if kind in table.choices else other
    done = mending if choice == "mend" else "taken as given"
    told = f"{seen[:1].upper()}{seen[1:]}: {done} ({where}; {setting})."
    if choice == "mend":
        table = mend(table) if mend else table.set_aside(rows, _SET_ASIDE_AS[kind])
    if choice:
        return table.repaired(told)
    if verdict == "doubtful":
        if doubts is None:
            doubts = pd.Series(f"Check the data: {_DOUBTS[kind]}.", found)
        if len(table.doubts):
            doubts = pd.concat([table.doubts, doubts]).groupby(level=0).agg(" ".join)
        return replace(table, doubts=doubts).flag(rows, f"doubted ({kind})").repaired(told)
    where = table.place(found.min(), column or table.frame.columns[0])
    # The line has the choices made so far, so that it can replace the one that is there.
    line = "breaks: {" + "".join(f"{key}: {value}, " for key, value in table.choices.items()) + kind
    raise InputError(
        f"{where}: {seen}. Either {real}, or {fault}, and the report depends on which. Correct the"
        " data, or choose with data.breaks, by putting one of these lines under 'data:'.\n"
        f"  {line}: keep}}  # {real}: taken as given\n"
        f"  {line}: mend}}  # {fault}: {mending}"
    )


def days(dates: pd.Series) -> np.ndarray:
    """Days since 1970."""
    return dates.to_numpy("M8[D]").astype(np.int64)


def files(table: Table) -> np.ndarray:
    """Each row's position in `table.sources`."""
    return table.file_of(table.frame.index)


def slices(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each key's rows, in the order of the keys."""
    return list(pd.Series(keys).groupby(keys).indices.values())
