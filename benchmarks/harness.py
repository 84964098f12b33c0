"""Time a piece of work in a process of its own, with its peak memory."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Peer:
    """A script in peers/ that does the same work, and any factor by which we aim to beat it."""

    label: str
    script: str
    target: float | None = None


@dataclass(frozen=True)
class Case:
    """`prepare` writes simulated input to a folder; `ours` works on it and returns its seconds."""

    name: str
    prepare: Callable[[Path], object]
    ours: Callable[[Path], float]
    peers: tuple[Peer, ...] = ()
    limit_seconds: float | None = None
    scale: bool = False


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    note: str = ""


def all_cases() -> list[Case]:
    modules = iter_modules([str(HERE / "cases")])
    return [case for m in modules for case in import_module(f"benchmarks.cases.{m.name}").CASES]


def run_ours(case: Case, step: str, folder: Path) -> Timing:
    return _measure([sys.executable, "-m", "benchmarks.step", case.name, step, str(folder)])


def run_peer(peer: Peer, folder: Path) -> Timing:
    """uv gives the script an environment of its own, from the dependencies at its top."""
    uv = [sys.executable, "-m", "uv", "run", "--quiet", "--python", sys.executable, "--script"]
    return _measure([*uv, str(HERE / "peers" / peer.script), str(folder)])


def _measure(command: list[str]) -> Timing:
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=HERE.parent)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    reported = json.loads(output.splitlines()[-1])
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Timing(reported["seconds"], megabytes, reported.get("note") or "")
