"""The commands as an analyst types them."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import HERE, Case, Peer

# Kept between cases, so that the second finds the reports that the first built.
BUILT = HERE.parent / ".cache" / "bench"


def _timed(command: list[str]) -> float:
    environment = os.environ | {"TAILWATCH_CACHE": str(BUILT / "cache")}
    start = time.perf_counter()
    subprocess.run(command, cwd=HERE.parent, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def clean(_: Path) -> None:
    shutil.rmtree(BUILT, ignore_errors=True)


def make_reports(_: Path) -> float:
    return _timed(["make", "reports", f"OUT={BUILT / 'reports'}"])


def show_help(_: Path) -> float:
    return _timed([str(Path(sys.executable).with_name("tailwatch")), "--help"])


RELEASED = Peer("Tailwatch 0.1.0", "first_release.py")
CASES = [
    Case("`make reports` from clean", clean, make_reports, (RELEASED,)),
    Case("`make reports`, nothing changed", make_reports, make_reports),
    Case("`tailwatch --help`", show_help, show_help),
]
