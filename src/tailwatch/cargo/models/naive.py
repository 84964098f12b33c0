"""The rule of thumb that any model must beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from tailwatch.cargo.calls import labels, moving, tonnes


@dataclass(frozen=True)
class Naive:
    """A fixed share of deadweight for each vessel type: the one that missed by fewest tonnes."""

    searches: ClassVar[bool] = False

    def __call__(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        past = moving(history, target)
        rows = pd.DataFrame({"type": labels(past, "vesseltype"), "tonnes": tonnes(past, target)})
        types = labels(coming, "vesseltype")
        share = _shares(rows.assign(size=past["vesseldwt"]).dropna(), types)
        # Without a deadweight, the same rule gives the type's median cargo.
        typical = _shares(rows.assign(size=1), types)
        sized = share * coming.reindex(columns=["vesseldwt"])["vesseldwt"]
        return sized.fillna(typical).to_frame("naive")


def _shares(rows: pd.DataFrame, types: pd.Series) -> pd.Series:
    by_type = {name: _best_share(group) for name, group in rows.groupby("type")}
    return types.map(by_type).astype(float).fillna(_best_share(rows))


def _best_share(rows: pd.DataFrame) -> float:
    shares = rows["tonnes"] / rows["size"]
    return float(np.quantile(shares, 0.5, weights=rows["size"], method="inverted_cdf"))
