"""What makes one call's forecast less sure than the tests suggest."""

import pandas as pd

from tailwatch.cargo.calls import PORTS, moving, names

MUCH_LARGER = 1.1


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
        }
    )
    return pd.Series(["; ".join(reasons.columns[row]) for row in reasons.to_numpy()], coming.index)


def _unknown(history: pd.DataFrame, coming: pd.DataFrame, *columns: str) -> pd.Series:
    """Where the log names such things, the calls that have none of its names."""
    recognised = {}
    for column in columns:
        seen, given = (names(calls, column) for calls in (history, coming))
        if len(seen):
            recognised[column] = coming.index.isin(given.index[given.isin(seen.unique())])
    known = pd.DataFrame(recognised, coming.index).any(axis="columns")
    return ~known & bool(recognised)
