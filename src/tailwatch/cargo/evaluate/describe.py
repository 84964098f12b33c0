"""The log by vessel type."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.cargo.features import own_columns
from tailwatch.cargo.load.calls import cargo_columns, labels, tonnes

MOST_TYPES = 8


def vessel_types(calls: pd.DataFrame) -> pd.Series:
    """Each call's vessel type as a label. Those beyond the commonest few share one."""
    names = calls.reindex(columns=["vesseltype"])["vesseltype"].astype("str")
    named = names.where(~names.str.isdigit().fillna(False).astype(bool), "Type " + names)
    moved = calls[cargo_columns(calls)].sum(axis="columns") > 0
    ranked = moved.groupby(named).agg(["sum", "size"]).nlargest(MOST_TYPES, ["sum", "size"])
    common = named.where(named.isin(ranked.index), "Other types")
    return common.mask(labels(calls, "vesseltype") == "", "Type not given").rename("vessel_type")


def cargoes(calls: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """A row for each call and target that moved cargo, with its ship and its `tonnes`."""
    known = pd.DataFrame({"vessel_type": vessel_types(calls), "deadweight": calls["vesseldwt"]})
    known = known.join(calls.reindex(columns=["eta", "vesselid"]).astype({"vesselid": "str"}))
    rows = pd.concat(known.assign(target=t, tonnes=tonnes(calls, t)) for t in targets)
    return rows[rows["tonnes"] > 0].reset_index()


def by_vessel_type(calls: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """Calls and median deadweight, and for each target the calls with cargo and their tonnes."""
    types = vessel_types(calls)
    table = calls["vesseldwt"].groupby(types).agg(calls="size", deadweight="median")
    for target in targets:
        moved = tonnes(calls, target).replace(0, np.nan)
        table[[f"{target}_{name}" for name in ("calls", "total", "median")]] = moved.groupby(
            types
        ).agg(["count", "sum", "median"])
    return table.reset_index()


def missing_values(calls: pd.DataFrame) -> pd.DataFrame:
    """How many calls of each `vessel_type` are `blank` in each `column`, where any are."""
    blank = calls.drop(columns=own_columns(calls)).isna()
    counts = blank.groupby(vessel_types(calls)).sum().rename_axis(columns="column").stack()
    return counts[counts > 0].rename("blank").reset_index()


def revised_after_arrival(calls: pd.DataFrame) -> float:
    """The share of calls whose latest estimate is after their arrival; NaN if that is unknown."""
    times = calls.reindex(columns=["latesteta", "ata"]).dropna()
    return float((times["latesteta"] > times["ata"]).mean()) if len(times) else np.nan
