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

FITS = 4 * 4 * 30


def lds_weights(tonnes):
    bins = (tonnes.clip(lower=0) // 1000).astype(int)
    smoothed = np.convolve(np.bincount(bins).clip(5, 1000), gaussian(5, 3), mode="same")
    weights = 1 / smoothed[bins]
    return weights / weights.mean()


def encoded(rows, columns):
    return pd.get_dummies(rows).reindex(columns=columns, fill_value=0)


folder = Path(sys.argv[1])
table = pd.read_csv(folder / "table.csv").dropna()
columns = pd.get_dummies(table.drop(columns="y"), drop_first=True).columns

timings = []
for seed, settings in enumerate(json.loads((folder / "candidates.json").read_text())):
    outer_train, _ = train_test_split(table, test_size=0.25, random_state=seed)
    train, validation = train_test_split(outer_train, test_size=0.25, random_state=seed)
    start = perf_counter()
    try:
        rows = smogn.smoter(
            train.reset_index(drop=True), "y", k=8, pert=0.05, rel_thres=0.8, rel_coef=1.6
        )
    except ValueError:  # on some training sets it makes missing values, and gives up
        continue
    model = XGBRegressor(n_estimators=300, **settings)
    model.fit(encoded(rows, columns), rows["y"], sample_weight=lds_weights(rows["y"]))
    median_absolute_error(validation["y"], model.predict(encoded(validation, columns)))
    timings.append(perf_counter() - start)
note = f"{len(timings)} candidates timed on one inner fold each, scaled to {FITS} fits"
print(json.dumps({"seconds": FITS * sum(timings) / len(timings), "note": note}))
