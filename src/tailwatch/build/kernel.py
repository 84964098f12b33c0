"""A private Jupyter kernel, which loads its libraries while the build loads its own."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.utils import run_sync

from tailwatch.common.registry import COLLECT_AFTER

_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path may have about 100 bytes
_OPTIONS = [
    "--HistoryManager.hist_file=:memory:",
    "--InteractiveShellApp.exec_PYTHONSTARTUP=False",
    f"--InteractiveShellApp.exec_lines=__import__('gc').set_threshold({COLLECT_AFTER})",
    # The analyst's own modules come last on the path, where they cannot hide an installed one.
    "--InteractiveShellApp.ignore_cwd=True",
    "--InteractiveShellApp.exec_lines=__import__('sys').path.append('')",
]


@contextmanager
def started(folder: Path, variables: dict[str, str], imports: str) -> Iterator[AsyncKernelClient]:
    """The client of a kernel that is starting in `folder`, and will first run `imports`.

    The kernel is this Python, whatever others the user has installed, on sockets that no other
    run shares.
    """
    too_long = os.name == "posix" and len(os.fsencode(gettempdir())) > _LONGEST_SOCKET_FOLDER
    with TemporaryDirectory(prefix="tw-", dir="/tmp" if too_long else None) as private:
        sockets = {"transport": "ipc", "ip": f"{private}/k"} if os.name == "posix" else {}
        manager = AsyncKernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **sockets
        )
        environment = _environment(private) | variables
        run_sync(manager.start_kernel)(cwd=folder, env=environment, extra_arguments=_OPTIONS)
        client = manager.client()
        try:
            client.start_channels(hb=False)
            client.allow_stdin = False
            client.kernel_info()  # so that `wait_for_ready` has its answer before the imports end
            client.execute(imports, silent=True, stop_on_error=False)
            yield client
        finally:
            run_sync(manager.shutdown_kernel)(now=True)
            client.stop_channels()


def _environment(private: str) -> dict[str, str]:
    # With a folder of its own, IPython runs none of the user's profile and startup files.
    environment = os.environ | {"IPYTHONDIR": private, "PYTHONSAFEPATH": "1"}
    # The studies work on threads of their own, beside which OpenBLAS's idle ones only spin.
    environment.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "linux":
        # Told of no place, OpenMP asks the system for its cores at every step of every XGBoost
        # tree: an eighth of a small fit. One place with all of them binds no thread.
        cores = ",".join(map(str, os.sched_getaffinity(0)))
        environment.setdefault("OMP_PLACES", f"{{{cores}}}")
    return environment
