# /// script
# dependencies = ["pandas>=3", "pyarrow"]
# ///
"""pandas.read_csv, told the date format."""

import json
import sys
from pathlib import Path
from statistics import median
from timeit import repeat

import pandas as pd


def read():
    pd.read_csv(Path(sys.argv[1], "counts.csv"), parse_dates=["date"], date_format="%d-%m-%Y")


seconds = median(repeat(read, repeat=9, number=1))
print(json.dumps({"seconds": seconds, "note": "median of nine, as is ours"}))
