# /// script
# dependencies = ["smogn==0.1.2", "pandas==2.1.*", "numpy==1.26.*"]
# ///
"""Write the smogn package's resamplings of a table, and its relevance of each row."""

import json
import os
import random
import sys
from pathlib import Path
from time import perf_counter

os.environ["TQDM_DISABLE"] = "1"

import numpy as np
import pandas as pd
import smogn

folder = Path(sys.argv[1])
table = pd.read_csv(folder / "table.csv")
start = perf_counter()
for seed in range(6):
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    rows = smogn.smoter(table.copy(), "y", k=8, pert=0.05, rel_thres=0.8)
    rows.to_csv(folder / f"resampled_{seed}.csv", index=False)
relevance = smogn.phi(table["y"], smogn.phi_ctrl_pts(table["y"]))
pd.Series(relevance, name="relevance").to_csv(folder / "relevance.csv", index=False)
print(json.dumps({"seconds": perf_counter() - start}))
