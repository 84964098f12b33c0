"""The columns of a log of vessel calls, and the quantities read straight from them."""

import pandas as pd

from tailwatch.cargo.params import Known

CARGO_SLOTS = (1, 2, 3, 4)
PORTS = ("previousportid", "nextportid")
ROUTE_AND_HANDLERS = (*PORTS, "stevedorenames")
FEWEST_TO_LEARN_FROM = 20


def cargo_columns(calls: pd.DataFrame, target: str) -> list[str]:
    """The target's columns in this log, one for each cargo type."""
    return [name for slot in CARGO_SLOTS if (name := f"{target}{slot}") in calls]


def tonnes(calls: pd.DataFrame, target: str) -> pd.Series:
    """What each call discharged, or loaded, of all cargo types together."""
    return calls[cargo_columns(calls, target)].sum(axis="columns").rename(target)


def moving(calls: pd.DataFrame, target: str) -> pd.DataFrame:
    """The calls that discharged, or loaded, anything."""
    return calls[tonnes(calls, target) > 0]


def later(calls: pd.DataFrame, target: str, share: float) -> pd.Series:
    """Which calls fall in the period of the last `share` of the calls that moved cargo.

    Calls with one `eta` stay on one side.
    """
    return calls["eta"] >= moving(calls, target)["eta"].quantile(1 - share, interpolation="higher")


def labels(calls: pd.DataFrame, column: str) -> pd.Series:
    """A column as text in which case does not matter; blank where the call or the log lacks it."""
    if column not in calls:
        return pd.Series("", index=calls.index, dtype="str")
    return calls[column].astype("str").fillna("").str.lower()


def names(calls: pd.DataFrame, column: str) -> pd.Series:
    """A row for each name that a call has in the column; stevedores come as lists."""
    given = labels(calls, column)
    given = given.str.split(",").explode() if column == "stevedorenames" else given
    return given[given != ""]


def vessels(calls: pd.DataFrame) -> pd.Series:
    """A number for each vessel. A call without an id counts as a vessel of its own."""
    ids = labels(calls, "vesselid")
    numbers = pd.Series(pd.factorize(ids, sort=True)[0], index=calls.index)
    return numbers.where(ids != "", -1 - calls.index.to_series())


def known_in_advance(calls: pd.DataFrame, known: Known) -> pd.DataFrame:
    """The calls without the columns that a planner does not have before arrival."""
    switches = (known.previous_port, known.next_port, known.stevedores)
    unknown = [name for name, on in zip(ROUTE_AND_HANDLERS, switches, strict=True) if not on]
    return calls.drop(columns=[*unknown, "ata", "atd"], errors="ignore")
