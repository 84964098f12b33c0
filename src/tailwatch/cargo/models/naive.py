"""The rule of thumb that any model must beat."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from tailwatch.cargo.calls import labels, moving, tonnes


@dataclass(frozen=True)
class Naive:
    """Deadweight times the median share of it that vessels of the type moved."""

    searches: ClassVar[bool] = False

    def __call__(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        past = moving(history, target)
        moved = tonnes(past, target)
        share = _typical(moved / past["vesseldwt"], past, coming)
        sized = share * coming.reindex(columns=["vesseldwt"])["vesseldwt"]
        return sized.fillna(_typical(moved, past, coming)).to_frame("naive")


def _typical(values: pd.Series, past: pd.DataFrame, coming: pd.DataFrame) -> pd.Series:
    by_type = values.groupby(labels(past, "vesseltype")).median()
    return labels(coming, "vesseltype").map(by_type).astype(float).fillna(values.median())
