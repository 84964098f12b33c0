"""Run one step of one case, as the harness's child process."""

import json
import sys
from pathlib import Path

from benchmarks.harness import all_cases

if __name__ == "__main__":
    name, step, folder = sys.argv[1:]
    case = next(case for case in all_cases() if case.name == name)
    result = getattr(case, step)(Path(folder))
    print(json.dumps({"seconds": result if step == "ours" else 0}))
