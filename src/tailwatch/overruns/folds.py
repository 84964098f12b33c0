"""Walk-forward folds: each is tested on its months, and trained on what was known by the first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwatch.overruns.history import month_number
from tailwatch.overruns.params import Fold, Params

# Both are judgements.
MIN_EACH = 10  # known overruns, and known non-overruns, that a model needs to learn from
MAX_CHOSEN = 4  # folds, where the parameters name none
REFERENCE_CALENDAR = (
    Fold(train_until="2018-12", test_from="2020-01", test_to="2020-12"),
    Fold(train_until="2020-12", test_from="2022-01", test_to="2022-12"),
    Fold(train_until="2022-12", test_from="2023-07", test_to="2024-03"),
)
_COLUMNS = "fold train_until test_from test_to train_rows purged_rows test_rows"


def requested(params: Params) -> tuple[Fold, ...]:
    """The parameter file's folds; the simulated example has the reference calendar."""
    return params.folds or (REFERENCE_CALENDAR if params.data is None else ())


def plan(outcomes: pd.DataFrame, wanted: Sequence[Fold], horizon: int) -> pd.DataFrame:
    """The folds that can be scored honestly, with months as numbers; empty if there is none.

    Wanted folds with too little behind them, or no outcome ahead, are left out. If that is all
    of them, folds are chosen from the data.
    """
    known = outcomes.loc[outcomes["eligible"], ["month", "outcome", "known_from"]].dropna()
    given = _scorable(known, list(map(_months, wanted))).assign(chosen=False)
    return given if len(given) else _scorable(known, _chosen(known, horizon)).assign(chosen=True)


def obstacle(outcomes: pd.DataFrame, horizon: int) -> str:
    """Why no fold can be scored, as the end of a sentence."""
    known = outcomes.loc[outcomes["eligible"], "outcome"].dropna()
    overran, others = int(known.sum()), int((known == 0).sum())
    months, needed = np.ptp(outcomes["month"]) + 1, 2 * horizon + 3
    if months < needed:
        return f"the history is too short, at {months:.0f} of the {needed} months needed"
    if can_learn(known):
        return f"enough outcomes are known only now, and a test takes {horizon} months more"
    if len(known) < 2 * MIN_EACH:
        return f"the outcome is known for only {len(known)} of the reports"
    why = "too few to learn from" if overran < others else "so nothing tells them apart"
    return f"{overran or 'none'} of {len(known):,} past reports led to an overrun, {why}"


def can_learn(outcome: pd.Series) -> bool:
    return min((outcome == 1).sum(), (outcome == 0).sum()) >= MIN_EACH


def _months(fold: Fold) -> tuple[int, int, int]:
    first, last = month_number(fold.test_from), month_number(fold.test_to)
    return month_number(fold.train_until) if fold.train_until else first - 1, first, last


def _chosen(known: pd.DataFrame, horizon: int) -> list[tuple[int, int, int]]:
    """The latest blocks of one horizon each, counted from the first month that can be tested.

    Counting from the start means that a new report never moves an existing fold.
    """
    if not can_learn(known["outcome"]):
        return []
    ready = known.groupby("outcome")["known_from"].nsmallest(MIN_EACH).max()
    months = np.unique(known.loc[known["month"] >= ready, "month"]).astype(int)
    blocks = pd.Series(months).groupby((months - ready) // horizon).agg(["min", "max"])
    return [(first - 1, first, last) for first, last in blocks.to_numpy()[-MAX_CHOSEN:]]


def _scorable(known: pd.DataFrame, calendar: list[tuple[int, int, int]]) -> pd.DataFrame:
    rows = []
    for number, (until, first, last) in enumerate(calendar, start=1):
        earlier = known[known["month"] <= until]
        train = earlier.loc[earlier["known_from"] <= first, "outcome"]
        if (tested := known["month"].between(first, last).sum()) and can_learn(train):
            rows.append((number, until, first, last, len(train), len(earlier) - len(train), tested))
    return pd.DataFrame(rows, columns=_COLUMNS.split()).astype(int)
