# /// script
# dependencies = ["pandas>=3", "pyarrow"]
# ///
"""pandas.read_csv, told the date format."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

times = []
for _ in range(3):
    start = time.perf_counter()
    pd.read_csv(Path(sys.argv[1], "counts.csv"), parse_dates=["date"], date_format="%d-%m-%Y")
    times.append(time.perf_counter() - start)
print(json.dumps({"seconds": min(times)}))
