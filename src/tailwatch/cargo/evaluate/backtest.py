"""One pipeline for every method: split the log, learn from one part, predict the other."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import GroupKFold, KFold

from tailwatch.cargo.load.calls import FEWEST_TO_LEARN_FROM, later, moving, tonnes, vessels
from tailwatch.cargo.params import Backtest

KEYS = ["target", "split", "fold", "row"]
SPLITS = ("nested", "chronological", "grouped")
NEVER_TESTED = -1
Folds = Mapping[str, pd.DataFrame]
# Learns from a history, and returns its own columns for each coming call and the target.
Method = Callable[[pd.DataFrame, pd.DataFrame, str], pd.DataFrame]


def assign_folds(
    calls: pd.DataFrame, targets: Sequence[str], settings: Backtest, seed: int
) -> dict[str, pd.DataFrame]:
    """For each target, the fold in which each call is tested, with a column for each split.

    `nested` shuffles the calls, `chronological` tests the latest, and `grouped` keeps each
    vessel's calls together. A log with too few vessels has no `grouped`.
    """
    return {target: _folds(calls, target, settings, seed) for target in targets}


def run(
    method: Method,
    calls: pd.DataFrame,
    folds: Folds,
    splits: Sequence[str],
    *,
    searches: bool = False,
) -> pd.DataFrame:
    """The method's predictions for the tested calls that moved cargo, indexed by `KEYS`."""
    tests = {
        (target, split, fold): table[split] == fold
        for target, table in folds.items()
        for split in table.columns.intersection(splits)
        for fold in sorted(set(table[split]) - {NEVER_TESTED})
    }
    tasks = (
        delayed(method)(calls[~tested], moving(calls[tested], target), target)
        for (target, _, _), tested in tests.items()
    )
    # A search spreads its own candidates over the workers.
    if searches:
        results = [method(*arguments) for _, arguments, _ in tasks]
    else:
        results = Parallel(prefer="threads")(tasks)
    if not results:
        return pd.DataFrame(index=pd.MultiIndex.from_tuples([], names=KEYS))
    return pd.concat(dict(zip(tests, results, strict=True)), names=KEYS).sort_index()


def combine(calls: pd.DataFrame, *results: pd.DataFrame) -> pd.DataFrame:
    """The methods' results side by side, after the `actual` tonnes."""
    table = pd.concat(results, axis="columns").sort_index().reset_index()
    actual = pd.concat({target: tonnes(calls, target) for target in table["target"].unique()})
    table["actual"] = actual.reindex(pd.MultiIndex.from_frame(table[["target", "row"]])).to_numpy()
    leading = ["row", "target", "split", "fold", "actual"]
    return table[[*leading, *table.columns.drop(leading)]]


def _folds(calls: pd.DataFrame, target: str, settings: Backtest, seed: int) -> pd.DataFrame:
    moved = moving(calls, target)
    shuffled = KFold(settings.folds, shuffle=True, random_state=seed)
    folds = pd.DataFrame(
        {
            "nested": _numbered(shuffled, moved).reindex(calls.index, fill_value=NEVER_TESTED),
            "chronological": np.where(later(calls, target, settings.later_share), 0, NEVER_TESTED),
        }
    )
    fleet = vessels(calls)
    groups = fleet[moved.index]
    if "vesselid" in calls and groups.nunique() >= settings.folds:
        grouped = GroupKFold(settings.folds, shuffle=True, random_state=seed)
        by_call = _numbered(grouped, moved, groups)
        usable = by_call[moved["vesseldwt"].notna()]
        if len(usable) - usable.value_counts().max() >= FEWEST_TO_LEARN_FROM:
            # A tested vessel's calls without cargo are hidden too.
            by_vessel = by_call.groupby(groups).first()
            folds["grouped"] = fleet.map(by_vessel).fillna(NEVER_TESTED).astype(int)
    return folds


def _numbered(
    splitter: KFold | GroupKFold, calls: pd.DataFrame, groups: pd.Series | None = None
) -> pd.Series:
    numbers = pd.Series(NEVER_TESTED, index=calls.index)
    for fold, (_, test) in enumerate(splitter.split(calls, groups=groups)):
        numbers.iloc[test] = fold
    return numbers
