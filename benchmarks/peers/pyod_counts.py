# /// script
# dependencies = ["pyod==3.6.7", "pandas>=2.2"]
# ///
"""PyOD on each count's ratios to its unit's recent past. The time is that of the forest's job."""

import json
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from pyod.models.ecod import ECOD
from pyod.models.iforest import IForest
from sklearn.metrics import average_precision_score

folder = Path(sys.argv[1])
start = perf_counter()
log = pd.read_csv(folder / "log.csv").sort_values(["unit", "date"], ignore_index=True)
counts = np.log1p(log.select_dtypes("number").clip(lower=0))
by_unit = counts.groupby(log["unit"])
past = by_unit.shift().groupby(log["unit"]).rolling(14, min_periods=3)
mean, spread, high = (each.droplevel(0) for each in (past.mean(), past.std(), past.max()))
ratios = [(counts - mean) / (spread + 0.1), counts - high, counts - by_unit.shift(7)]
features = pd.concat(ratios, axis=1).fillna(0).to_numpy()
log["Isolation Forest"] = IForest(random_state=0, n_jobs=-1).fit(features).decision_scores_
seconds = perf_counter() - start

log["ECOD"] = ECOD().fit(features).decision_scores_
ours = pd.read_csv(folder / "ours.csv").rename(columns={"risk": "ours"})
rows = pd.read_csv(folder / "truth.csv").merge(log).merge(ours, how="left")
scores = (
    f"{name} {average_precision_score(rows['anomaly'], rows[name].fillna(-1)):.2f}"
    for name in ("ours", "Isolation Forest", "ECOD")
)
print(json.dumps({"seconds": seconds, "note": f"Average precision: {', '.join(scores)}"}))
