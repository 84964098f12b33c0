# /// script
# dependencies = ["flaml==2.8.0", "lightgbm", "xgboost-cpu<3", "scikit-learn<1.8", "pandas<3"]
# ///
"""FLAML tuned for RMSE for as long as the whole study took, and both scored on the same rows."""

import json
import sys
from pathlib import Path
from time import perf_counter

import pandas as pd
from flaml import AutoML

table, test, ours = (pd.read_csv(Path(sys.argv[1], f"{n}.csv")) for n in ("table", "test", "ours"))
target, actual, rare = table.pop("y"), test.pop("y"), test.pop("rare")

start = perf_counter()
automl = AutoML(task="regression", metric="rmse", seed=0, verbose=0)
automl.fit(table, target, time_budget=ours["seconds"][0])
predicted = {"FLAML": automl.predict(test)}
seconds = perf_counter() - start

predicted |= {"our prediction": ours["prediction"], "our expected value": ours["expected"]}
squared = pd.DataFrame(predicted).sub(actual, axis="index") ** 2
scores = (
    f"{name} {column.mean() ** 0.5:.3g} and {column[rare].mean() ** 0.5:.3g}"
    for name, column in squared.items()
)
note = f"RMSE on all and on {rare.sum()} rare rows: {', '.join(scores)}"
print(json.dumps({"seconds": seconds, "note": note}))
