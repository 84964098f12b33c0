"""One unit's consecutive unusual days, as one row."""

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts import reasons
from tailwatch.anomalies.alerts.significance import tempered
from tailwatch.anomalies.layout import Layout, named

# An absent day is not a normal day, so an episode carries on across up to two of them.
LONGEST_STEP = 3
# A shift is under way before the evidence for it has built up. So an episode takes in up to so
# many adjoining days on either side, while they depart this far in the same way.
LEANING_DAYS, LEANING = 6, 1.3


def of_units(layout: Layout, scores: pd.DataFrame, alert: np.ndarray) -> pd.DataFrame:
    """The episodes around the `alert` rows. `unit` is the unit's position in `layout.places`."""
    before = np.where(
        layout.since_previous(scores) <= LONGEST_STEP, layout.previous_rows(scores), -1
    )
    inside = np.append(_with_leaning(layout, scores, alert, before), False)
    at, units = np.flatnonzero(inside), layout.units(scores)
    at = at[np.argsort(units[at], kind="stable")]
    episode, rows = np.cumsum(~inside[before[at]]) - 1, scores.iloc[at]
    earlier = pd.Series(units).groupby(units).cumcount().to_numpy()[at]
    log_odds = tempered(rows["raw_surprise"].to_numpy(), earlier)
    table = (
        rows[["date"]]
        .assign(unit=units[at], log_odds=log_odds, risk=rows.get("risk", np.nan))
        .groupby(episode)
        .agg(
            unit=("unit", "first"),
            first_date=("date", "min"),
            last_date=("date", "max"),
            days=("date", "size"),
            peak_risk=("risk", "max"),
            log_odds=("log_odds", "max"),
        )
        .join(reasons.explain(layout, rows, episode))
    )
    return table.assign(kind=np.where(table["observed"] >= table["expected"], "surge", "drop"))


def _with_leaning(
    layout: Layout, scores: pd.DataFrame, alert: np.ndarray, before: np.ndarray
) -> np.ndarray:
    departure, run = (scores[named(p, layout.views)].to_numpy() for p in ("departure", "run"))
    after = np.full(len(scores), -1)
    after[before[before >= 0]] = np.flatnonzero(before >= 0)
    inside, cores = alert.copy(), np.flatnonzero(alert)
    pull = np.nan_to_num(departure[cores] + run[cores] / 2)
    views = abs(pull).argmax(axis=1)
    ways = np.sign(pull[np.arange(len(cores)), views])
    for step in (before, after):
        rows, going = cores, np.ones(len(cores), bool)
        for _ in range(LEANING_DAYS):
            rows = step[rows]
            going &= (rows >= 0) & (departure[rows, views] * ways >= LEANING)
            inside[rows[going]] = True
    return inside
