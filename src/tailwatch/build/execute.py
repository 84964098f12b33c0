"""Run a report's notebook with papermill."""

import json
import logging
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from papermill.engines import NBClientEngine, papermill_engines
from papermill.exceptions import PapermillExecutionError

from tailwatch.build.job import Job
from tailwatch.build.notebook import PARAMETER, edits, read, sealed_as, tags, without_evidence
from tailwatch.common.registry import ISSUED_VARIABLE, RESULTS_VARIABLE, SCOPE_VARIABLE
from tailwatch.errors import BuildError, InputError

_ENGINE = "tailwatch"
_OLD_COPY = (
    "\nIf the notebook was copied from an earlier version, get a new copy with "
    "'tailwatch init {} --notebook' in another folder, and repeat your edits in it."
)
_LONGEST_SOCKET_FOLDER = 70  # a socket's whole path may have about 100 bytes
# The analyst's own modules come last on the path, where they cannot hide an installed one.
_KERNEL_OPTIONS = [
    "--InteractiveShellApp.ignore_cwd=True",
    "--InteractiveShellApp.exec_PYTHONSTARTUP=False",
    "--InteractiveShellApp.exec_lines=__import__('sys').path.append('')",
]


class _SavingOnFailure(NBClientEngine):
    """papermill otherwise keeps an interrupted notebook only by saving it at every step."""

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel: str, saved: Path, **rest: Any) -> None:
        try:
            super().execute_managed_notebook(nb_man, kernel, **rest)
        except BaseException:
            nbformat.write(nb_man.nb, saved)
            raise


papermill_engines.register(_ENGINE, _SavingOnFailure)


def execute(
    job: Job, results: Path, issued: Path, *, quick: bool, progress: bool
) -> nbformat.NotebookNode:
    """The executed notebook. Its result files, and its copy as far as it got, go in `results`."""
    notebook, told = prepared(job, quick), variables(job, results, issued)
    saved = results / "report.ipynb"
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are reported below
    too_long = os.name == "posix" and len(os.fsencode(gettempdir())) > _LONGEST_SOCKET_FOLDER
    with TemporaryDirectory(prefix="tw-", dir="/tmp" if too_long else None) as private:
        try:
            executed = papermill.execute_notebook(
                notebook,
                str(saved).replace("{", "{{").replace("}", "}}"),  # papermill formats its paths
                parameters={PARAMETER: job.file.name},
                cwd=job.file.parent,
                kernel_name="python3",
                language="python",
                kernel_manager_class=_kernel_manager(Path(private), told),
                extra_arguments=list(_KERNEL_OPTIONS),
                engine_name=_ENGINE,
                request_save_on_cell_execute=False,
                saved=saved,
                shutdown_kernel="immediate",
                progress_bar=progress and {"desc": job.file.stem, "unit": "step", "leave": False},
            )
        except PapermillExecutionError as error:
            if error.ename == InputError.__name__:
                raise InputError(error.evalue) from None
            problem = f"step {error.exec_count} raised {error.ename}: {error.evalue}"
            if sealed_as(job.document) != sealed_as(read(job.study.notebook)):
                problem += _OLD_COPY.format(job.study.name)
            raise BuildError(problem) from None
        except DeadKernelError:
            raise BuildError("the kernel died, most often for lack of memory") from None
    if not (results / "metrics.json").exists():
        raise BuildError("the notebook ended without calling report.finish")
    executed.metadata.pop("papermill")  # it holds absolute paths
    nbformat.write(executed, saved)
    return executed


def point_at(saved: Path, parameter_file: str) -> None:
    """Make a saved notebook find its parameters from the folder where it is kept."""
    notebook = nbformat.read(saved, as_version=4)
    notebook.metadata.pop("papermill", None)
    for cell in notebook.cells:
        if "injected-parameters" in tags(cell):
            cell.source = f"{PARAMETER} = {parameter_file!r}"
    nbformat.write(notebook, saved)


def warnings_in(notebook: nbformat.NotebookNode) -> str:
    """What the notebook wrote to standard error, which is kept off the page."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return "".join(output.text for output in outputs if output.get("name") == "stderr").strip()


def prepared(job: Job, quick: bool) -> nbformat.NotebookNode:
    """The notebook with the cells that this run executes."""
    notebook = nbformat.reads(json.dumps(job.document), as_version=4)
    if quick:
        notebook.cells = list(without_evidence(notebook.cells))
    # Otherwise papermill only warns, and the notebook would run on other data.
    tagged = [cell for cell in notebook.cells if "parameters" in tags(cell)]
    if not tagged or PARAMETER not in tagged[0].source:
        raise InputError(
            f"{job.notebook.name} needs a cell tagged 'parameters' that sets {PARAMETER}."
        )
    return notebook


def variables(job: Job, results: Path, issued: Path) -> dict[str, str]:
    """What a build tells the running notebook, through its environment."""
    return {
        RESULTS_VARIABLE: str(results),
        ISSUED_VARIABLE: str(issued.absolute()),
        SCOPE_VARIABLE: "" if "code" in edits(job.document) else job.code_fingerprint,
    }


def _kernel_manager(private: Path, told: dict[str, str]) -> type[AsyncKernelManager]:
    environment = os.environ | {
        **told,
        "IPYTHONDIR": str(private),  # so the user's profile and startup files do not run
        "PYTHONSAFEPATH": "1",
    }
    if sys.platform == "linux":
        # Told of no place, OpenMP asks the system for its cores at every step of every XGBoost
        # tree: an eighth of a small fit. One place with all of them binds no thread.
        cores = ",".join(map(str, os.sched_getaffinity(0)))
        environment.setdefault("OMP_PLACES", f"{{{cores}}}")

    class OwnKernel(AsyncKernelManager):
        """This Python, whatever kernels the user has installed, on sockets no other run shares."""

        def __init__(self, **settings: Any) -> None:
            local = {"transport": "ipc", "ip": str(private / "k")} if os.name == "posix" else {}
            super().__init__(
                kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **local, **settings
            )

        async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**settings, env=environment)

    return OwnKernel
