"""In JupyterLab: a long cell says how far it has got, and a failed start leaves no old results."""

import ast
import json
import re
from functools import cache
from itertools import count
from threading import Event, Thread
from typing import Any

from IPython import get_ipython
from IPython.display import Pretty, display
from joblib.parallel import get_active_backend

from tailwatch.common.fmt import say
from tailwatch.common.registry import STUDIES

_QUIET_SECONDS = 2
_START = re.compile(rf"\b({'|'.join(STUDIES)})\.Params\.read\(", re.IGNORECASE)


@cache
def watch_cells() -> None:
    """From now on, for every cell of this kernel."""
    if (shell := get_ipython()) is not None:
        shell.events.register("pre_run_cell", _start_ticking)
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


def _start_ticking(_: object) -> None:
    events, done = get_ipython().events, Event()
    thread = Thread(target=_tick, args=[done, get_active_backend()[0]], daemon=True)

    def stop(_: object) -> None:
        events.unregister("post_run_cell", stop)
        done.set()
        thread.join()

    events.register("post_run_cell", stop)
    thread.start()


def _tick(done: Event, backend: object) -> None:
    if done.wait(_QUIET_SECONDS):
        return
    line, seconds = display(Pretty("Working…"), display_id=True), count(_QUIET_SECONDS + 1)
    while not done.wait(1):
        batch = getattr(backend, "parallel", None)
        tasks = {name: getattr(batch, name, 0) or None for name in ("n_completed_tasks", "n_tasks")}
        text = "Working: {seconds} s[, {n_completed_tasks} of {n_tasks} parts done]"
        line.update(Pretty(say(text, seconds=next(seconds), **tasks)))
    line.update(Pretty(""))
