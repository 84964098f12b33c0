"""Build several reports side by side, since no single one keeps every core busy."""

import os
import sys
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen, TimeoutExpired

from tailwatch.build.folder import ReportFolder
from tailwatch.build.job import Job
from tailwatch.errors import InputError

_MOST_AT_ONCE = 4
_LARGEST_BYTES = 20 * 2**20  # larger inputs get the machine's memory to themselves


def able_to_share(files: Sequence[Path], out: Path, *, quick: bool, force: bool) -> list[Path]:
    """The files that need building and can safely be built at once; none if fewer than two."""
    stems = Counter(file.stem for file in files)
    alone = [file for file in files if stems[file.stem] == 1] if _slots(files) > 1 else []
    able = [file for file in alone if _is_light_work(file, out, quick, force)]
    return able if len(able) > 1 else []


def side_by_side(files: Sequence[Path], options: Sequence[str]) -> Generator[CompletedProcess]:
    """Run the command on each file in a process of its own, and yield each as it ends."""
    command = [sys.executable, "-P", "-c", "from tailwatch.cli import main; main()", "run"]
    waiting, running = list(files), dict[int, Popen]()
    try:
        while waiting or running:
            for slot in range(_slots(files)):
                if slot not in running and waiting:
                    running[slot] = _start([*command, *options, "--", str(waiting.pop(0))], slot)
                if slot in running:
                    with suppress(TimeoutExpired):
                        streams = running[slot].communicate(timeout=0.05)
                        yield CompletedProcess([], running.pop(slot).returncode, *streams)
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.communicate()


def _start(command: list[str], slot: int) -> Popen:
    return Popen(
        command,
        stdout=PIPE,
        stderr=None if sys.stderr.isatty() else PIPE,  # a terminal shows each one's progress
        env=os.environ | {"TQDM_POSITION": str(slot)},
        text=True,
        process_group=0,  # so that Ctrl-C reaches it once, by way of this process
    )


def _slots(files: Sequence[Path]) -> int:
    return min(len(files), os.cpu_count() or 1, _MOST_AT_ONCE)


def _is_light_work(file: Path, out: Path, quick: bool, force: bool) -> bool:
    try:
        job = Job.read(file)
        size = sum(data.stat().st_size for data in job.data_files)
        if job.params.workers or size > _LARGEST_BYTES:
            return False
        return force or not ReportFolder(out / file.stem).is_fresh(job.fingerprint, quick=quick)
    except (InputError, OSError):
        return False  # building it alone reports the cause
