"""What a reviewer of only so many projects per report would have caught, and how early."""

import numpy as np
import pandas as pd

from tailwatch.evaluation.intervals import Estimate, bootstrap
from tailwatch.evaluation.ranking import alert_rates, chance_in_top
from tailwatch.overruns.evaluate import DRAWS, METHODS

PLACES = (10, 20, 50)
SHARE = 0.1
_COLUMNS = ["top", "method", "precision", "recall", "events_warned", "lead_months"]


def table(tested: pd.DataFrame, capacity: int, horizon: int) -> pd.DataFrame:
    """Each method at the same number of alerts per report month, as expected values over ties."""
    month = tested["month"]
    sizes = {str(places): places for places in sorted({*PLACES, capacity})}
    sizes[f"{SHARE:.0%}"] = np.ceil(month.groupby(month).transform("size") * SHARE - 1e-9)
    reports = _reports_before_events(tested, horizon)
    rows = []
    for top, places in sizes.items() if len(tested) else ():
        for method in METHODS:
            alert = chance_in_top(tested[method], places, month)
            rates = alert_rates(alert, tested["outcome"])
            rows.append({"top": top, "method": method} | rates | _lead_time(reports, alert))
    return pd.DataFrame(rows, columns=_COLUMNS)


def hit_rates(tested: pd.DataFrame, capacity: int, seed: int) -> dict[str, Estimate]:
    """The share of past lists that went on to overrun: ours, and the deadline rule's."""
    methods = ("recommended", "deadline") if len(tested) else ()
    return {method: _hit_rate(tested, method, capacity, seed) for method in methods}


def _hit_rate(tested: pd.DataFrame, method: str, capacity: int, seed: int) -> Estimate:
    alert = chance_in_top(tested[method], capacity, tested["month"])
    listed, chance = tested[alert > 0], alert[alert > 0].to_numpy()
    return bootstrap(
        lambda weights: np.average(listed["outcome"], weights=weights * chance),
        listed["project_id"],
        seed=seed,
        draws=DRAWS,
    )[0]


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
