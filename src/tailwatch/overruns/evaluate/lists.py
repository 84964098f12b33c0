"""What a reviewer of only so many projects per report would have caught, and how early.

Each list ranks every running project, as it would have been handed out. Only then is it scored,
on the entries whose outcome became known.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import alert_rates, chance_in_top
from tailwatch.overruns.evaluate.scores import DRAWS

PLACES = (10, 20, 50)
SHARE = 0.1
METRICS = ("loss_share", "overran")
_COLUMNS = ["top", "method", "precision", "recall", "events_warned", "lead_months"]


@dataclass(frozen=True)
class Record:
    """Past lists by their ordering column. `entries` and `unknown` count each one's places.

    `stated` is the mean risk given to its known entries; `by_lot` is what a random list holds.
    """

    paired: Comparison
    entries: pd.Series
    unknown: pd.Series
    stated: pd.Series
    by_lot: dict[str, float]
    months: int


def record(
    replayed: pd.DataFrame, orders: Sequence[str], capacity: int, seed: int
) -> Record | None:
    """The share of each month's loss that a list held, averaged, and the share that overran."""
    known = replayed["outcome"].notna().to_numpy()
    if not known.any():
        return None
    scores = {name: replayed[name].fillna(-np.inf) for name in orders}
    listed = pd.DataFrame(
        {name: chance_in_top(score, capacity, replayed["month"]) for name, score in scores.items()}
    )
    rows, chances = replayed[known], listed[known]
    month, loss = pd.factorize(rows["month"])[0], rows["loss"].fillna(0).to_numpy()
    some = np.flatnonzero(chances.any(axis=1))
    chance, outcome = chances.to_numpy()[some].T, rows["outcome"].to_numpy()[some]

    def figures(weights: np.ndarray) -> list:
        lost = np.bincount(month, weights * loss)
        with np.errstate(invalid="ignore"):
            part = np.nan_to_num((weights * loss)[some] / lost[month[some]])
            held = (chance * part).sum(axis=1) / np.count_nonzero(lost)
            entries = chance * weights[some]
            return [held, (entries * outcome).sum(axis=1) / entries.sum(axis=1)]

    paired = Comparison.of(
        figures,
        rows["project_id"],
        METRICS,
        orders,
        seed=seed,
        higher_is_better=METRICS,
        draws=DRAWS,
    )
    running = replayed.groupby("month").size()
    by_lot = {
        "loss_share": (capacity / running).clip(upper=1).mean(),
        "overran": rows["outcome"].mean(),
    }
    stated = chances.mul(rows["recommended"], axis=0).sum() / chances.sum()
    return Record(paired, listed.sum(), listed[~known].sum(), stated, by_lot, len(running))


def by_length(
    replayed: pd.DataFrame, methods: Sequence[str], capacity: int, horizon: int
) -> pd.DataFrame:
    """Each method at the same number of alerts per report month, as expected values over ties."""
    month, known = replayed["month"], replayed["outcome"].notna()
    sizes = {str(places): places for places in sorted({*PLACES, capacity})}
    sizes[f"{SHARE:.0%}"] = np.ceil(month.groupby(month).transform("size") * SHARE - 1e-9)
    reports = _reports_before_events(replayed, horizon)
    rows = []
    for top, places in sizes.items() if known.any() else ():
        for method in methods:
            alert = chance_in_top(replayed[method].fillna(-np.inf), places, month)
            rates = alert_rates(alert[known], replayed["outcome"][known])
            rows.append({"top": top, "method": method} | rates | _lead_time(reports, alert))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _reports_before_events(tested: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """A row per event and a column per lead, longest first: where that report is in `tested`."""
    key = (tested["project_id"].cat.codes.to_numpy(np.int64) << 20) + tested["month"].array.asi8
    wait = tested["months_until_event"].to_numpy()
    events = np.unique((key + wait)[tested["outcome"] == 1]).astype(np.int64)
    leads = np.arange(horizon, 0, -1)
    row = pd.Index(key).get_indexer((events[:, None] - leads).ravel())
    return pd.DataFrame(row.reshape(-1, horizon), columns=leads)


def _lead_time(reports: pd.DataFrame, alert: pd.Series) -> dict[str, float]:
    """The share of events with an alert before them, and the mean months from the first one."""
    chance = np.append(alert, 0)[reports.to_numpy()]  # -1, no report in that month, is no alert
    quiet = np.cumprod(1 - chance, axis=1)
    first = -np.diff(quiet, axis=1, prepend=1).sum(axis=0)
    warned = first.sum()
    return {
        "events_warned": warned / len(reports) if len(reports) else np.nan,
        "lead_months": first @ reports.columns / warned if warned else np.nan,
    }
