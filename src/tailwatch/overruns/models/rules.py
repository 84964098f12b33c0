"""Rules of thumb, scored like any model, and the misses by which amounts and dates are scored."""

import numpy as np
import pandas as pd

from tailwatch.overruns.history import Past
from tailwatch.overruns.models.forecaster import LONGEST_WAIT
from tailwatch.overruns.models.severity import AMOUNTS, LEVELS

ALERT, QUIET = 0.8, 0.2


def scores(features: pd.DataFrame) -> pd.DataFrame:
    """Both baselines, and the deadline rule: minus the months left, so that sooner is riskier.

    A missing value never raises an alert.
    """
    state = (features["expenditure_to_baseline"] >= 0.9) | (
        features["schedule_deviation_months"] >= 12
    )
    kinetic = (
        (features["V_fin_1m"] <= 0)
        | (features["EWMA_V_fin"] < 0.5)
        | (features["Z_peer_V_fin"] < -1)
    )
    return pd.DataFrame(
        {
            "baseline_state": np.where(state, ALERT, QUIET),
            "baseline_kinetic": np.where(kinetic, ALERT, QUIET),
            "deadline": 0 - features["months_to_deadline"].astype(float),
        },
        index=features.index,
    )


def reference_class(past: Past) -> dict[str, float]:
    """The same forecast for every project: the quantiles of the outcomes known so far."""
    rows, forecast = past.known, {}
    for name, column in AMOUNTS.items():
        seen = past.history.outcomes.loc[rows, column].dropna().clip(0)
        for label, level in LEVELS.items():
            forecast[f"class_{name}_{label}"] = float(seen.quantile(level))
    return forecast


def pinball(rows: pd.DataFrame, amount: str, forecast: str) -> pd.Series:
    """Each row's pinball loss, over both quantiles in the columns that start with `forecast`."""
    actual, losses = rows[AMOUNTS[amount]].clip(0), 0
    for label, level in LEVELS.items():
        miss = actual - rows[f"{forecast}_{label}"]
        losses += np.maximum(level * miss, (level - 1) * miss)
    return pd.Series(losses, rows.index) / len(LEVELS)


def finish_trial(past: Past, rows: np.ndarray) -> pd.DataFrame:
    """The months until each report's project finished, or for which it was seen not to.

    `months_watched` is how long it could have been seen, and `months_stated` its own forecast.
    """
    history, waits = past.history, past.completions(rows)
    left = history.features["months_to_deadline"].to_numpy()[waits.index]
    since = past.month - history.timeline.month[waits.index]
    columns = {
        "months_to_finish": waits["struck_by"].where(waits["struck"]),
        "months_watched": waits["struck_by"].mask(waits["struck"], since),
        "months_stated": np.maximum(left, 1),
    }
    return pd.DataFrame(columns, waits.index, dtype=float)


def finish_misses(trials: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """By how many months the P50 finish and the stated date are known to miss.

    Forecast and finish are both cut at the months watched, so unfinished projects count too.
    """
    watched, ours = trials["months_watched"], trials["months_to_finish_p50"]
    ours = ours.fillna(LONGEST_WAIT) if ours.notna().any() else ours
    actual = trials["months_to_finish"].fillna(watched)
    stated = trials["months_stated"].where(ours.notna())
    ours, stated = ((np.minimum(wait, watched) - actual).abs() for wait in (ours, stated))
    return ours.where(stated.notna()), stated
