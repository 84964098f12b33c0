"""The whole cargo report, search included, at the usual size and at ten times that."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

from benchmarks.harness import Case


def prepare(folder: Path, size: int) -> None:
    from tailwatch.cargo import simulate
    from tailwatch.cargo.params import Params

    simulate.write(folder, Params().changed(simulation={"size": size}))
    data = "data: {calls: calls.csv, expected: expected.csv}"
    (folder / "port.yaml").write_text(f"study: cargo\n{data}\n")


def whole_report(folder: Path) -> float:
    command = [Path(sys.executable).with_name("tailwatch"), "run", "port.yaml"]
    environment = os.environ | {"TAILWATCH_CACHE": str(folder / "cache")}
    start = perf_counter()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return perf_counter() - start


CASES = [
    Case(f"Cargo report, {size:,} calls", partial(prepare, size=size), whole_report, scale=True)
    for size in (8_000, 80_000)
]
