"""Rules of thumb, scored like any model. A missing value never raises an alert."""

import numpy as np
import pandas as pd

ALERT, QUIET = 0.8, 0.2


def scores(features: pd.DataFrame) -> pd.DataFrame:
    """Both baselines, and the deadline rule: minus the months left, so that sooner is riskier."""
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
