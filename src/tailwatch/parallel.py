"""Where `joblib.Parallel` runs its work: on this machine's threads, or on a Dask cluster."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Any

from joblib import ParallelBackendBase, parallel_config

from tailwatch.errors import InputError

CLUSTER_WAIT_SECONDS = 10


def configure(workers: int | None = None, cluster: str | None = None) -> parallel_config:
    """Set joblib's configuration for the calling thread; in a `with`, for that block only.

    `workers=None` uses every core. `cluster` is the address of a Dask scheduler, whose workers
    need the same version of Tailwatch; it then runs the work, and `workers` is ignored.
    """
    if cluster is None:
        return parallel_config("threading", n_jobs=workers or -1)
    return parallel_config(_ClusterBackend(_connect(cluster)), n_jobs=-1)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "'cluster' needs Dask. Install it with: pip install 'tailwatch[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=CLUSTER_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"'cluster': no Dask scheduler answers at '{address}'. Start one and give its address"
            " as tcp://host:port, or remove 'cluster' to run on this machine."
        ) from None
    try:
        client.wait_for_workers(1, timeout=CLUSTER_WAIT_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(
            f"'cluster': the scheduler at '{address}' has no workers."
            f" Start some with: dask worker {address}"
        ) from None
    return client


class _ClusterBackend(ParallelBackendBase):
    """Sends each task with its arguments, so that the scheduler can rerun it elsewhere.

    joblib's own Dask backend scatters arguments to a single worker, and they die with it.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client
        self.executor = client.get_executor(pure=False)
        self._pending: set[Future] = set()
        Thread(target=self._watch, daemon=True).start()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        # Told of one job, joblib would run it here instead of on the cluster.
        return 1 if n_jobs == 1 else max(2, sum(self.client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Callable[[Future], None]) -> Future:
        future = self.executor.submit(func)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> Any:
        if future.cancelled():
            raise InputError(
                "'cluster': the scheduler has lost its last worker. Start some and run again, "
                "or remove 'cluster' to run on this machine."
            )
        return future.result()

    def _watch(self) -> None:
        """Give up on the work once no worker is left, where Dask would wait for ever."""
        deadline = time.monotonic() + CLUSTER_WAIT_SECONDS
        while self.client.status != "closed":
            if not self._pending or self._has_workers():
                deadline = time.monotonic() + CLUSTER_WAIT_SECONDS
            elif time.monotonic() > deadline:
                for future in list(self._pending):
                    future.cancel()
            time.sleep(CLUSTER_WAIT_SECONDS / 10)

    def _has_workers(self) -> bool:
        try:
            return bool(self.client.nthreads())
        except Exception:  # the scheduler has gone too, and Dask says so in many ways
            return False
