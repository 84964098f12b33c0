# /// script
# dependencies = []
# ///
"""`make reports` in Tailwatch 0.1.0, which has four studies, once its environment is installed."""

import json
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path

COMMIT = "5e5d4c6"

folder = Path(sys.argv[1], "released")
archive = folder.with_suffix(".tar")
subprocess.run(["git", "archive", f"--output={archive}", COMMIT], check=True)
with tarfile.open(archive) as files:
    files.extractall(folder, filter="data")

# Its own cache and modules, and bytecode for its libraries as this version installs them.
own = ("TAILWATCH_CACHE", "PYTHONPATH", "VIRTUAL_ENV", "MAKEFLAGS")
environment = {name: value for name, value in os.environ.items() if name not in own}
environment["UV_COMPILE_BYTECODE"] = "1"
for target in ("env", "reports"):
    start = time.perf_counter()
    subprocess.run(["make", target], cwd=folder, env=environment, check=True, capture_output=True)
print(json.dumps({"seconds": time.perf_counter() - start}))
