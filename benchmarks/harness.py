"""Time a piece of work in a process of its own, with its peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Peer:
    """A script in peers/ that does the same work."""

    label: str
    script: str


@dataclass(frozen=True)
class Case:
    """`prepare` writes the input to a folder; `ours` works on it and returns its seconds."""

    name: str
    prepare: Callable[[Path], object]
    ours: Callable[[Path], float]
    peers: tuple[Peer, ...] = ()


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    note: str = ""

    def __str__(self) -> str:
        seconds = f"{self.seconds:.3g}" if self.seconds < 100 else f"{self.seconds:,.0f}"
        return f"{seconds} s, {self.megabytes:,.0f} MB"


def all_cases() -> list[Case]:
    modules = iter_modules([str(HERE / "cases")])
    return [case for m in modules for case in import_module(f"benchmarks.cases.{m.name}").CASES]


def run_ours(case: Case, step: str, folder: Path) -> Timing:
    return _self_timed([sys.executable, "-m", "benchmarks.step", case.name, step, str(folder)])


def run_peer(peer: Peer, folder: Path) -> Timing:
    """uv gives the script an environment of its own, from the dependencies at its top."""
    uv = [sys.executable, "-m", "uv", "run", "--quiet", "--python", sys.executable, "--script"]
    return _self_timed([*uv, str(HERE / "peers" / peer.script), str(folder)])


def measure(command: list[str]) -> Timing:
    """From start to exit, with the peak memory of its largest process. `note` is its output."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=HERE.parent)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(time.perf_counter() - start, megabytes, output)


def _self_timed(command: list[str]) -> Timing:
    """For a script that prints the seconds of its own work, without its imports."""
    whole = measure(command)
    reported = json.loads(whole.note.splitlines()[-1])
    return Timing(reported["seconds"], whole.megabytes, reported.get("note") or "")
