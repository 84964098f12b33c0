# /// script
# dependencies = ["smogn==0.1.2", "pandas==2.1.*", "numpy==1.26.*"]
# ///
"""One resampling by the smogn package. A large table would take it hours, so a part is timed."""

import json
import os
import sys
from pathlib import Path
from time import perf_counter

os.environ["TQDM_DISABLE"] = "1"

import pandas as pd
import smogn

MOST_CELLS = 50_000

table = pd.read_csv(Path(sys.argv[1], "table.csv"))
part = table.head(MOST_CELLS // table.shape[1])
start = perf_counter()
smogn.smoter(part, "y", k=8, pert=0.05, rel_thres=0.8)
seconds = perf_counter() - start
note = f"timed on {len(part):,} rows, scaled in proportion: a floor, as its time grows faster"
print(
    json.dumps(
        {"seconds": seconds * len(table) / len(part), "note": len(part) < len(table) and note}
    )
)
