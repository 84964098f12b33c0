"""Engine scores to risk, levels and early warnings. Nothing here is fitted."""

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.params import Alerts, EngineWeights

LEVELS = ["Normal", "Monitor", "High Risk"]
DECIMALS = 6


def risk(engines: pd.DataFrame, weights: dict[str, float]) -> pd.Series:
    """The weighted mean of the engines that did not abstain; NaN when all did.

    >>> risk(pd.DataFrame({"a": [0.2, 0.2], "b": [0.8, None]}), {"a": 2, "b": 1}).tolist()
    [0.4, 0.2]
    """
    used = {name: weight for name, weight in weights.items() if weight}
    total = sum(engines[name].fillna(0) * weight for name, weight in used.items())
    voting = sum(engines[name].notna() * weight for name, weight in used.items())
    return pd.Series(total / voting).round(DECIMALS)


def level(risks: pd.Series, settings: Alerts) -> pd.Series:
    """Normal, Monitor or High Risk; each level includes its lower threshold."""
    edges = [-np.inf, settings.monitor, settings.high_risk, np.inf]
    return pd.cut(risks, edges, right=False, labels=LEVELS)


def is_alert(scores: pd.DataFrame) -> pd.Series:
    """Whether each row is at Monitor or above."""
    return scores["level"] > "Normal"


def verdicts(
    layout: Layout,
    days: pd.DataFrame,
    engines: pd.DataFrame,
    weights: EngineWeights,
    settings: Alerts,
) -> pd.DataFrame:
    """One method's `risk`, `level`, `rise` and `early_warning`, then each engine's score.

    The rise is since the same unit's risk some calendar days earlier; NaN if that day is absent.
    """
    risks = risk(engines, dict(weights))
    earlier = np.append(risks, np.nan)[layout.rows_at(days, layout.periods(settings.warning_days))]
    rise = (risks - earlier).round(DECIMALS)
    judged = pd.DataFrame(
        {
            "risk": risks,
            "level": level(risks, settings),
            "rise": rise,
            "early_warning": (rise > settings.warning_rise) & (risks < settings.high_risk),
        }
    )
    return judged.join(engines.reindex(columns=list(dict(weights))).round(DECIMALS))
