"""The log by vessel type, and what balancing does to a target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.cargo.calls import labels, tonnes
from tailwatch.cargo.models.reference import Reference, examples, resampled
from tailwatch.imbalanced import BalancedSearchCV

MOST_TYPES = 8
_MOST_BINS = 400


def vessel_types(calls: pd.DataFrame) -> pd.Series:
    """Each call's vessel type as a label. Those beyond the commonest few share one."""
    names = calls.reindex(columns=["vesseltype"])["vesseltype"].astype("str")
    named = names.where(~names.str.isdigit().fillna(False).astype(bool), "Type " + names)
    moved = calls.filter(regex=r"^(discharge|load)\d$").sum(axis="columns") > 0
    ranked = moved.groupby(named).agg(["sum", "size"]).nlargest(MOST_TYPES, ["sum", "size"])
    common = named.where(named.isin(ranked.index), "Other types")
    return common.mask(labels(calls, "vesseltype") == "", "Type not given").rename("vessel_type")


def cargoes(calls: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """A row for each call and target that moved cargo: `vessel_type`, `deadweight`, `tonnes`."""
    known = pd.DataFrame({"vessel_type": vessel_types(calls), "deadweight": calls["vesseldwt"]})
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
    counts = calls.isna().groupby(vessel_types(calls)).sum().rename_axis(columns="column").stack()
    return counts[counts > 0].rename("blank").reset_index()


def revised_after_arrival(calls: pd.DataFrame) -> float:
    """The share of calls whose latest estimate is after their arrival; NaN if that is unknown."""
    times = calls.reindex(columns=["latesteta", "ata"]).dropna()
    return float((times["latesteta"] > times["ata"]).mean()) if len(times) else np.nan


@dataclass(frozen=True)
class Balancing:
    """One target's tonnes `before` and `after` SMOGN, and LDS's `bins` of the latter."""

    target: str
    before: pd.Series
    after: pd.Series
    synthetic: int
    bins: pd.DataFrame


def balancing(reference: Reference, calls: pd.DataFrame, target: str) -> Balancing:
    """Balance the whole log once, for the figures only: no scored model sees these rows."""
    smogn, (features, before) = reference.smogn(), examples(calls, target)
    _, after = resampled(smogn, features, before)
    lds = reference.lds().fit(after)
    bins = pd.DataFrame(
        {
            "tonnes": (lds.edges_[:-1] + lds.edges_[1:]) / 2,
            "count": lds.counts_,
            "smoothed": lds.smoothed_,
            "weight": lds.bin_weights_,
        }
    )
    drawable = bins.groupby(bins.index // -(-len(bins) // _MOST_BINS)).mean()
    return Balancing(target, before, after, int(smogn.synthetic_.sum()), drawable)


def final_settings(searches: Mapping[str, BalancedSearchCV]) -> pd.DataFrame:
    """What the search on the whole log chose, a row for each target."""
    chosen = {
        target: {"candidate": search.choices_["candidate"].item(), **search.best_params_}
        for target, search in searches.items()
    }
    return pd.DataFrame.from_dict(chosen, orient="index").reset_index(names="target")
