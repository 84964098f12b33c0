# /// script
# dependencies = ["lightgbm", "scikit-learn", "pandas"]
# ///
"""LightGBM's default regressor on one thread, and both sides' errors on the same rows."""

import json
import sys
from pathlib import Path
from time import process_time
from timeit import repeat

import pandas as pd
from lightgbm import LGBMRegressor

table, test, ours = (pd.read_csv(Path(sys.argv[1], f"{n}.csv")) for n in ("table", "test", "ours"))
target, actual, rare = table.pop("y"), test.pop("y"), test.pop("rare")
categories = dict.fromkeys(table.select_dtypes(exclude="number"), "category")
# LightGBM refuses some characters in a column's name.
table, test = (f.astype(categories).set_axis(range(f.shape[1]), axis=1) for f in (table, test))
predicted = {"our prediction": ours["prediction"], "our expected value": ours["expected"]}


def run() -> None:
    predicted["LightGBM"] = LGBMRegressor(n_jobs=1, verbose=-1).fit(table, target).predict(test)


seconds = min(repeat(run, timer=process_time, repeat=3, number=1))
squared = pd.DataFrame(predicted).sub(actual, axis="index") ** 2
scores = (
    f"{name} {column.mean() ** 0.5:.3g} and {column[rare].mean() ** 0.5:.3g}"
    for name, column in squared.items()
)
note = (
    f"Ours takes {ours['seconds'][0] / seconds:.1f} times the CPU time, and its ranges hold"
    f" {actual.between(ours['low'], ours['high']).mean():.0%}."
    f" RMSE on all and on {rare.sum()} rare rows: {', '.join(scores)}"
)
print(json.dumps({"seconds": seconds, "note": note}))
