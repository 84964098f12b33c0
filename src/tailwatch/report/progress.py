"""In JupyterLab, a line under a long cell that says how far it has got."""

from functools import cache
from itertools import count
from threading import Event, Thread

from IPython import get_ipython
from IPython.display import DisplayHandle, Pretty
from joblib.parallel import get_active_backend

_QUIET_SECONDS = 2


@cache
def show_progress() -> None:
    """From now on, for every cell of this kernel."""
    if (shell := get_ipython()) is not None:
        ticker = _Ticker()
        shell.events.register("pre_run_cell", ticker.start)
        shell.events.register("post_run_cell", ticker.stop)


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
