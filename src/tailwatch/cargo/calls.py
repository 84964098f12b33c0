"""The quantities that are read straight from a log of vessel calls."""

import re

import numpy as np
import pandas as pd

from tailwatch.cargo.params import BEFORE_ARRIVAL, TARGETS, TRADE, Known


def cargo_columns(calls: pd.DataFrame, *targets: str) -> list[str]:
    """The columns of tonnes, one for each cargo type: of these targets, or else of both."""
    pattern = re.compile(f"(?:{'|'.join(targets or TARGETS)})[0-9]+")
    return [name for name in calls if pattern.fullmatch(name)]


def tonnes(calls: pd.DataFrame, target: str) -> pd.Series:
    """What each call discharged, or loaded, of all cargo types together."""
    by_type = calls[cargo_columns(calls, target)].to_numpy(float)
    return pd.Series(by_type.sum(axis=1), calls.index, name=target)


def moving(calls: pd.DataFrame, target: str) -> pd.DataFrame:
    """The calls that discharged, or loaded, anything."""
    return calls[tonnes(calls, target) > 0]


def deadweight(calls: pd.DataFrame) -> pd.Series:
    """Each call's deadweight; NaN where the call or the log lacks it."""
    return calls.reindex(columns=["vesseldwt"])["vesseldwt"]


def learnable(calls: pd.DataFrame, target: str) -> pd.DataFrame:
    """The calls that moved cargo and, if the log gives deadweights, have one."""
    return moving(calls, target).dropna(subset=calls.columns.intersection(["vesseldwt"]))


def later(calls: pd.DataFrame, target: str, share: float) -> pd.Series:
    """Which calls fall in the period of the last `share` of the calls that moved cargo.

    Calls with one `eta` stay on one side.
    """
    return calls["eta"] >= moving(calls, target)["eta"].quantile(1 - share, interpolation="higher")


def labels(calls: pd.DataFrame, column: str) -> pd.Series:
    """A column as text in which case does not matter; blank where the call or the log lacks it."""
    codes, texts = coded_labels(calls, column)
    return pd.Series(pd.array(texts, "str").take(codes), calls.index)


def coded_labels(calls: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    """`labels` in a cheaper form: each call's position in a list of texts, and that list."""
    if column not in calls:
        return np.zeros(len(calls), int), [""]
    codes, values = pd.factorize(calls[column].array)
    return codes % (len(values) + 1), [*(str(value).lower() for value in values.tolist()), ""]


def among(calls: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Which calls have the vessel and the `eta` of one of the others."""
    own, theirs = ([frame["eta"], labels(frame, "vesselid")] for frame in (calls, others))
    found = pd.MultiIndex.from_arrays(own).isin(pd.MultiIndex.from_arrays(theirs))
    return found & (own[1] != "").to_numpy()


def in_order(calls: pd.DataFrame) -> pd.DataFrame:
    """By `eta`, then by content, so that the order of a file's rows decides nothing."""
    known = pd.util.hash_pandas_object(calls.filter(["eta", *BEFORE_ARRIVAL]), index=False)
    whole = pd.util.hash_pandas_object(calls, index=False)
    return calls.iloc[np.lexsort((whole, known, calls["eta"]))]


def known_in_advance(calls: pd.DataFrame, known: Known) -> pd.DataFrame:
    """The calls without the columns that the planner says are not known before arrival."""
    switches = (known.previous_port, known.next_port, known.stevedores, known.cargo)
    unknown = [name for name, on in zip(TRADE, switches, strict=True) if not on]
    return calls.drop(columns=unknown, errors="ignore")


def cargoes(calls: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
    """A row for each call and target that moved cargo."""
    ships = calls.reindex(columns=["eta", "vesselid", "vesseltype", "vesseldwt"])
    ships["vesseltype"] = ships["vesseltype"].astype("str").fillna("Not given")
    rows = pd.concat(ships.assign(target=t, tonnes=tonnes(calls, t)) for t in targets)
    return rows[rows["tonnes"] > 0].reset_index()
