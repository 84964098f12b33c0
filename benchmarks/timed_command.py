"""Time a command in a checkout, with no earlier report and an empty cache."""

import json
import os
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter


def describe(command: list[str], runs: int, folder: Path) -> None:
    """Leave the command for both sides. In it, {out} stands for the folder of reports."""
    (folder / "command.json").write_text(json.dumps([command, runs]))


def median_seconds(checkout: Path, folder: Path) -> float:
    command, runs = json.loads((folder / "command.json").read_text())
    return median(_seconds(checkout, command) for _ in range(runs))


def _seconds(checkout: Path, command: list[str]) -> float:
    with TemporaryDirectory() as out:
        words = [word.replace("{out}", out) for word in command]
        environment = os.environ | {"TAILWATCH_CACHE": out}
        start = perf_counter()
        subprocess.run(words, cwd=checkout, env=environment, check=True, capture_output=True)
        return perf_counter() - start
