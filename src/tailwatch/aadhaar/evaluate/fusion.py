"""Engine scores to risk, levels and early warnings. Nothing here is fitted."""

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import rows_at
from tailwatch.aadhaar.params import Alerts, EngineWeights

LEVELS = ["Normal", "Monitor", "High Risk"]
DECIMALS = 6


def risk(engines: pd.DataFrame, weights: dict[str, float]) -> pd.Series:
    """The weighted mean of the engines that did not abstain; NaN when all did.

    >>> risk(pd.DataFrame({"a": [0.2, 0.2], "b": [0.8, None]}), {"a": 2, "b": 1}).tolist()
    [0.4, 0.2]
    """
    total = sum(engines[name].fillna(0) * weight for name, weight in weights.items())
    voting = sum(engines[name].notna() * weight for name, weight in weights.items())
    return pd.Series(total / voting).round(DECIMALS)


def level(risks: pd.Series, settings: Alerts) -> pd.Series:
    """Normal, Monitor or High Risk; each level includes its lower threshold."""
    edges = [-np.inf, settings.monitor, settings.high_risk, np.inf]
    return pd.cut(risks, edges, right=False, labels=LEVELS)


def rise(days: pd.DataFrame, risks: pd.Series, settings: Alerts) -> pd.Series:
    """Risk less the same pincode's risk some calendar days earlier; NaN if that day is absent."""
    earlier = np.append(risks, np.nan)[rows_at(days, settings.warning_days)]
    return (risks - earlier).round(DECIMALS)


def fuse(
    days: pd.DataFrame, engines: pd.DataFrame, weights: EngineWeights, settings: Alerts
) -> pd.DataFrame:
    """One method's `risk`, `level`, `rise` and `early_warning`, then each engine's score."""
    risks = risk(engines, dict(weights))
    risen = rise(days, risks, settings)
    verdicts = pd.DataFrame(
        {
            "risk": risks,
            "level": level(risks, settings),
            "rise": risen,
            "early_warning": (risen > settings.warning_rise) & (risks < settings.high_risk),
        }
    )
    return verdicts.join(engines[list(dict(weights))].round(DECIMALS))
