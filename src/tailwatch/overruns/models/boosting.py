"""LightGBM on one thread, giving the same trees on every run."""

from typing import Any

import lightgbm
import numpy as np

_REPEATABLE = {
    "num_threads": 1,
    "deterministic": True,
    "force_row_wise": True,
    "bagging_freq": 1,  # without it, LightGBM ignores the share of rows to sample
    "verbose": -1,
}
rows = lightgbm.Dataset


def train(data: lightgbm.Dataset, trees: int, seed: int, **settings: Any) -> lightgbm.Booster:
    return lightgbm.train({**_REPEATABLE, "seed": seed, **settings}, data, trees)


def predict(booster: lightgbm.Booster, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(booster.predict(matrix, num_threads=1))
