# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "numpy>=2.2,<2.6",
#     "pandas>=3.0",
#     "scikit-learn>=1.7",
#     "tensorflow-cpu>=2.20; platform_machine == 'x86_64' and sys_platform == 'linux'",
#     "tensorflow>=2.20; platform_machine != 'x86_64' or sys_platform != 'linux'",
# ]
# ///
"""The Aadhaar reference method in plain pandas and Keras, fitted on every row."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale, scale


def read(path):
    side = pd.read_csv(path).drop_duplicates().rename(columns={"Demo_age_17+": "demo_age_17_"})
    side["date"] = pd.to_datetime(side["date"], format="%d-%m-%Y")
    return side.groupby(["pincode", "date"]).sum(numeric_only=True)


def neighbour_distance(ratios):
    values = ratios.to_numpy()
    nearest = NearestNeighbors(n_neighbors=5).fit(values[:, None]).kneighbors()[1]
    return abs(values - values[nearest].mean(axis=1))


folder = Path(sys.argv[1])
days = read(folder / "biometric.csv").join(read(folder / "demographic.csv"), how="inner")
days = days.reset_index()
start = time.perf_counter()
import keras  # noqa: E402  (timed, as it is for us)

biometric = days["bio_age_5_17"] + days["bio_age_17_"]
days["ratio"] = biometric / (days["demo_age_5_17"] + days["demo_age_17_"] + 1)
rolling = days.groupby("pincode")["ratio"].rolling(7, min_periods=1)
days["mean"], days["std"] = rolling.mean().droplevel(0), rolling.std().droplevel(0).fillna(0)
days["skew"] = days["bio_age_5_17"] / (days["bio_age_17_"] + 1)
features = scale(days[["ratio", "mean", "std", "skew"]]).astype("float32")

forest = IsolationForest(n_estimators=200, contamination=0.05, n_jobs=-1, random_state=0)
behaviour = forest.fit_predict(features) == -1

autoencoder = keras.Sequential([keras.layers.Dense(8, "relu"), keras.layers.Dense(4)])
autoencoder.compile("adam", "mse")
autoencoder.fit(features, features, epochs=20, batch_size=256, verbose=0)
rebuilt = autoencoder.predict(features, batch_size=4096, verbose=0)
structure = ((features - rebuilt) ** 2).mean(axis=1)

rows = np.flatnonzero(days.groupby("pincode").cumcount() >= 14)
windows = features[rows[:, None] + np.arange(-14, 0), :1]
lstm = keras.Sequential([keras.layers.LSTM(8), keras.layers.Dense(1)])
lstm.compile("adam", "mse")
lstm.fit(windows, features[rows, 0], epochs=2, batch_size=128, verbose=0)
trend = np.zeros(len(days))
trend[rows] = abs(features[rows, 0] - lstm.predict(windows, batch_size=4096, verbose=0)[:, 0])

neighbours = days.groupby("date")["ratio"].transform(neighbour_distance)
scaled = minmax_scale(np.column_stack([behaviour, structure, trend, neighbours]))
days["level"] = pd.cut(scaled @ [0.3, 0.3, 0.2, 0.2], [0, 0.4, 0.7, np.inf], right=False)

note = f"fitted on all {len(days):,} rows that have both sides"
print(json.dumps({"seconds": time.perf_counter() - start, "note": note}))
