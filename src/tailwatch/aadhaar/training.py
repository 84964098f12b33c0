"""What the engine is told about a table of pincode-days, and which of them it trains on."""

from datetime import date

import pandas as pd

from tailwatch.aadhaar.params import FAMILIES
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.training import end_of_training

LAYOUT = Layout(
    FAMILIES,
    unit="pincode",
    group="district",
    region="state",
    twins=("biometric", "demographic"),
    numbered=True,
    words={
        "units": "pincodes",
        "groups": "districts",
        "biometric": "biometric updates",
        "bio_age_5_17": "biometric updates at ages 5 to 17",
        "bio_age_17_": "biometric updates at ages 17+",
        "demographic": "demographic updates",
        "demo_age_5_17": "demographic updates at ages 5 to 17",
        "demo_age_17_": "demographic updates at ages 17+",
        "enrolment": "enrolments",
        "age_0_5": "enrolments under age 5",
        "age_5_17": "enrolments at ages 5 to 17",
        "age_18_greater": "enrolments at ages 18+",
    },
)


def training_end(days: pd.DataFrame, train_until: date | None) -> pd.Timestamp:
    """The last day of the training period, by which each input has enough history."""
    return end_of_training(LAYOUT, days, train_until, LAYOUT.within(days).families)
