"""The probability that a call moves any cargo."""

import numpy as np
import pandas as pd

from tailwatch.cargo.features import CallEncoder
from tailwatch.cargo.load.calls import tonnes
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


class Chance:
    """Boosted trees on all the log's calls, with or without cargo."""

    def __init__(self, history: pd.DataFrame, target: str, seed: int) -> None:
        import lightgbm

        # Both records help: a terminal that exports seldom imports.
        moved = np.column_stack([tonnes(history, each) > 0 for each in TARGETS]).astype(float)
        self._encoder = CallEncoder(indicator_calls=15, seed=seed)
        features = self._encoder.fit_transform(history, moved, np.full(len(history), True))
        rows = lightgbm.Dataset(features, moved[:, TARGETS.index(target)])
        self._booster = lightgbm.train(SETTINGS | {"seed": seed}, rows, ROUNDS)

    def __call__(self, calls: pd.DataFrame) -> np.ndarray:
        """For each call, the chance that it discharges, or loads, anything."""
        return np.asarray(self._booster.predict(self._encoder.transform(calls), num_threads=1))
