"""The probability that a call moves any cargo."""

import lightgbm
import numpy as np
import pandas as pd

from tailwatch.cargo.calls import tonnes
from tailwatch.cargo.features import CallEncoder
from tailwatch.cargo.params import TARGETS

ROUNDS = 200
SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.05,
    "num_leaves": 15,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.4,
    "lambda_l2": 1,
    "extra_trees": True,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


def probability(history: pd.DataFrame, coming: pd.DataFrame, target: str, seed: int) -> np.ndarray:
    """For each coming call, the chance that it discharges, or loads, anything."""
    # Both records help: a terminal that exports seldom imports.
    moved = np.column_stack([tonnes(history, each) > 0 for each in TARGETS]).astype(float)
    encoder = CallEncoder(indicator_calls=15, seed=seed)
    features = encoder.fit_transform(history, moved, np.full(len(history), True))
    rows = lightgbm.Dataset(features, moved[:, TARGETS.index(target)])
    booster = lightgbm.train(SETTINGS | {"seed": seed}, rows, ROUNDS)
    return np.asarray(booster.predict(encoder.transform(coming), num_threads=1))
