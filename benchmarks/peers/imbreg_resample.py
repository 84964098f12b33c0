# /// script
# dependencies = ["imbreg==0.1.3"]
# ///
"""One resampling by the imbreg package, averaged over several when it is quick."""

import json
import sys
from pathlib import Path
from timeit import Timer

import imbreg
import pandas as pd

table = pd.read_csv(Path(sys.argv[1], "table.csv"))
timer = Timer(lambda: imbreg.smogn_regress(table, "y", k=8, pert=0.05, thr_rel=0.8, seed=0))
calls, seconds = timer.autorange()
print(json.dumps({"seconds": seconds / calls}))
