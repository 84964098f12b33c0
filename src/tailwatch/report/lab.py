"""In JupyterLab: a long cell says how far it has got, and a failed start leaves no old results."""

import ast
import json
import re
from functools import cache
from itertools import count
from threading import Event, Thread
from typing import Any

from IPython import get_ipython
from IPython.display import DisplayHandle, Pretty
from joblib.parallel import get_active_backend

from tailwatch.common.registry import STUDIES

_QUIET_SECONDS = 2
_START = re.compile(rf"\b({'|'.join(STUDIES)})\.Params\.read\(", re.IGNORECASE)


@cache
def watch_cells() -> None:
    """From now on, for every cell of this kernel."""
    if (shell := get_ipython()) is not None:
        ticker = _Ticker()
        shell.events.register("pre_run_cell", ticker.start)
        shell.events.register("post_run_cell", ticker.stop)
        shell.events.register("post_run_cell", _forget_after_failed_start)


def _forget_after_failed_start(result: Any) -> None:
    """If the cell that reads the parameters fails, delete the variables of the run before.

    JupyterLab may still run the next cells, and they would show the old results as new.
    """
    start = result and not result.success and _START.search(result.info.raw_cell)
    if not start:
        return
    shell = get_ipython()
    cells = json.loads(STUDIES[start[1].lower()].notebook.read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    for node in ast.walk(ast.parse(shell.transform_cell(code))):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) if name != "parameter_file":
                shell.user_ns.pop(name, None)


class _Ticker:
    def __init__(self) -> None:
        self._done = Event()
        self._thread: Thread | None = None

    def start(self, _: object) -> None:
        self._done.clear()
        self._thread = Thread(target=self._tick, args=[get_active_backend()[0]], daemon=True)
        self._thread.start()

    def stop(self, _: object) -> None:
        self._done.set()
        if self._thread is not None:
            self._thread.join()

    def _tick(self, backend: object) -> None:
        if self._done.wait(_QUIET_SECONDS):
            return
        line = DisplayHandle()
        line.display(Pretty("Working…"))
        for seconds in count(_QUIET_SECONDS + 1):
            if self._done.wait(1):
                break
            batch = getattr(backend, "parallel", None)
            tasks = getattr(batch, "n_completed_tasks", 0)
            done = f", {tasks} of {batch.n_tasks or 'its'} parts done" if batch and tasks else ""
            line.update(Pretty(f"Working: {seconds} s{done}"))
        line.update(Pretty(""))
