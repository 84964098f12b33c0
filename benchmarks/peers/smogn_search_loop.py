# /// script
# dependencies = ["smogn==0.1.2", "pandas==2.1.*", "numpy==1.26.*", "scikit-learn", "xgboost-cpu"]
# ///
"""The nested search written the obvious way: resample, weight and fit for each candidate."""

import json
import os
import sys
from pathlib import Path
from time import perf_counter

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pandas as pd
import smogn
from scipy.signal.windows import gaussian
from sklearn.metrics import median_absolute_error
from sklearn.model_selection import train_test_split
from xgboost import XGBRegressor

INNER_TRAINING_SETS = 16


def lds_weights(tonnes):
    bins = (tonnes.clip(lower=0) // 1000).astype(int)
    smoothed = np.convolve(np.bincount(bins).clip(5, 1000), gaussian(5, 3), mode="same")
    weights = 1 / smoothed[bins]
    return weights / weights.mean()


folder = Path(sys.argv[1])
table = pd.get_dummies(pd.read_csv(folder / "table.csv").dropna(), drop_first=True, dtype=int)
outer_train, _ = train_test_split(table, test_size=0.25, random_state=0)
train, validation = train_test_split(outer_train, test_size=0.25, random_state=0)

start = perf_counter()
for settings in json.loads((folder / "candidates.json").read_text()):
    rows = smogn.smoter(
        train.reset_index(drop=True), "y", k=8, pert=0.05, rel_thres=0.8, rel_coef=1.6
    )
    model = XGBRegressor(n_estimators=300, **settings)
    model.fit(rows.drop(columns="y"), rows["y"], sample_weight=lds_weights(rows["y"]))
    median_absolute_error(validation["y"], model.predict(validation.drop(columns="y")))
seconds = INNER_TRAINING_SETS * (perf_counter() - start)
print(
    json.dumps({"seconds": seconds, "note": "all 30 candidates on 1 of the 16 inner folds, x 16"})
)
