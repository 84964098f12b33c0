"""What makes one call's forecast less sure than the tests suggest."""

import numpy as np
import pandas as pd

from tailwatch.cargo.features import known_names, members
from tailwatch.cargo.load.calls import PORTS, among, moving

MUCH_LARGER = 1.1
LOGGED = "already in the log"


def caveats(history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.Series:
    """For each coming call, the ways in which it is unlike the log; blank if there are none."""
    size = coming.reindex(columns=["vesseldwt"])["vesseldwt"]
    largest = moving(history, target)["vesseldwt"].max()
    reasons = pd.DataFrame(
        {
            "no deadweight given": size.isna(),
            "larger than any before": size > MUCH_LARGER * largest,
            "unknown vessel type": _unknown(history, coming, "vesseltype"),
            "unknown ports": _unknown(history, coming, *PORTS),
            "unknown stevedores": _unknown(history, coming, "stevedorenames"),
            "unknown cargo": _unknown(history, coming, "cargo"),
            LOGGED: among(coming, history),
        }
    )
    texts = ["; ".join(reasons.columns[row]) for row in reasons.to_numpy()]
    return pd.Series(texts, coming.index, "str")


def _unknown(history: pd.DataFrame, coming: pd.DataFrame, *columns: str) -> np.ndarray:
    """Where the log names such things, the calls that have none of its names."""
    seen = {column: known_names(history, column).drop("", errors="ignore") for column in columns}
    found = [members(coming, c, names).sum(axis=1) for c, names in seen.items() if len(names)]
    return np.sum(found, axis=0) == 0 if found else np.full(len(coming), False)
