"""Run a notebook with papermill, in a kernel that has already been started."""

import json
import logging
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelClient
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines
from papermill.exceptions import PapermillExecutionError

from tailwatch.build.job import Job
from tailwatch.build.notebook import PARAMETER, Notebook, read, sealed_as, tags
from tailwatch.errors import BuildError, InputError

_ENGINE = "tailwatch"
_START_SECONDS = 60
_OLD_COPY = (
    "\nIf the notebook was copied from an earlier version, get a new copy with "
    "'tailwatch init {} --notebook' in another folder, and repeat your edits in it."
)


class _StartedKernel(Engine):
    @classmethod
    def execute_managed_notebook(
        cls, nb_man: Any, kernel_name: str, kernel: AsyncKernelClient, saved: Path, **_: Any
    ) -> None:
        client = PapermillNotebookClient(nb_man, km=kernel.parent)
        client.kc = kernel
        try:
            run_sync(kernel.wait_for_ready)(timeout=_START_SECONDS)
            client.execute()
        except BaseException:  # papermill itself keeps it only by saving it at every step
            nbformat.write(nb_man.nb, saved)
            raise


papermill_engines.register(_ENGINE, _StartedKernel)


def run_notebook(
    job: Job, notebook: Notebook, kernel: AsyncKernelClient, saved: Path, progress: bool
) -> nbformat.NotebookNode:
    """The executed notebook. It is written to `saved` as far as it got."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are reported below
    try:
        executed = papermill.execute_notebook(
            nbformat.reads(json.dumps(notebook), as_version=4),
            str(saved).replace("{", "{{").replace("}", "}}"),  # papermill formats its paths
            parameters={PARAMETER: job.file.name},
            kernel_name="python3",
            language="python",
            engine_name=_ENGINE,
            request_save_on_cell_execute=False,
            progress_bar=progress and {"desc": job.file.stem, "unit": "step", "leave": False},
            kernel=kernel,
            saved=saved,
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
