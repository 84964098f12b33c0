"""The rules of thumb that any model must beat."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.cargo.load.calls import labels, moving, tonnes


def rules(history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
    """Each rule's tonnes for the coming calls.

    `naive` is a share of deadweight for each vessel type: the one that missed by fewest tonnes.
    `by_cargo` is the same for each cargo, where the log names it. `typical` is the vessel type's
    median cargo, which wins where deadweight says nothing.
    """
    past, size = moving(history, target), coming.reindex(columns=["vesseldwt"])["vesseldwt"]
    rule = partial(best_shares, past, coming, target)
    typical = rule("vesseltype", 1)
    kinds = {"naive": "vesseltype"} | ({"by_cargo": "cargo"} if "cargo" in past else {})
    sized = {name: rule(by, past["vesseldwt"]) * size for name, by in kinds.items()}
    return pd.DataFrame({name: each.fillna(typical) for name, each in sized.items()}).assign(
        typical=typical
    )


def best_shares(
    past: pd.DataFrame, coming: pd.DataFrame, target: str, by: str, sizes: ArrayLike
) -> pd.Series:
    """For each coming call, the share of `sizes` that best fitted the past cargoes of its kind."""
    moved = tonnes(past, target)
    rows = pd.DataFrame({"kind": labels(past, by), "tonnes": moved, "size": sizes}).dropna()
    shares = {name: _best_share(group) for name, group in rows.groupby("kind")}
    return labels(coming, by).map(shares).astype(float).fillna(_best_share(rows))


def _best_share(rows: pd.DataFrame) -> float:
    shares = rows["tonnes"] / rows["size"]
    return float(np.quantile(shares, 0.5, weights=rows["size"], method="inverted_cdf"))
