# /// script
# dependencies = []
# ///
"""The same command in Tailwatch 0.2.0, once its environment is installed."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
sys.path.insert(0, str(CHECKOUT))

from benchmarks.timed_command import median_seconds  # noqa: E402

COMMIT = "2fb7a72"
RELEASED = CHECKOUT / ".cache" / f"release-{COMMIT}"

for name in ("PYTHONPATH", "VIRTUAL_ENV", "MAKEFLAGS"):
    os.environ.pop(name, None)
if not RELEASED.exists():
    archive = Path(sys.argv[1], "released.tar")
    subprocess.run(["git", "archive", f"--output={archive}", COMMIT], check=True)
    with tarfile.open(archive) as files:
        files.extractall(RELEASED, filter="data")
subprocess.run(["make", "env"], cwd=RELEASED, check=True, capture_output=True)
print(json.dumps({"seconds": median_seconds(RELEASED, Path(sys.argv[1]))}))
