"""The commands as an analyst types them."""

import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import HERE, Case


def _timed(command: list[str], folder: Path) -> float:
    environment = os.environ | {"TAILWATCH_CACHE": str(folder / "cache")}
    start = time.perf_counter()
    subprocess.run(command, cwd=HERE.parent, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def make_reports(folder: Path) -> float:
    return _timed(["make", "reports", f"OUT={folder / 'reports'}"], folder)


def show_help(folder: Path) -> float:
    return _timed([str(Path(sys.executable).with_name("tailwatch")), "--help"], folder)


CASES = [
    Case("`make reports` from clean", lambda folder: None, make_reports, limit_seconds=240),
    Case("`make reports`, nothing changed", make_reports, make_reports, limit_seconds=2.4),
    Case("`tailwatch --help`", show_help, show_help, limit_seconds=0.3),
]
