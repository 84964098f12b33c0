"""Run a build's notebook in the test's own process, which spares a kernel and its imports."""

import ast
import json
import os
from contextlib import chdir
from unittest import mock

import nbformat
from joblib import parallel_config

from tailwatch.build.notebook import tags
from tailwatch.errors import BuildError


def execute_here(job, results, issued, *, quick, progress):
    """Stands in for `tailwatch.build.run.execute`."""
    notebook = nbformat.reads(json.dumps(job.notebook_to_run(quick)), as_version=4)
    names = {"parameter_file": job.file.name}
    nbformat.write(notebook, results / "report.ipynb")
    environment = mock.patch.dict(os.environ, job.variables(results, issued))
    with environment, chdir(job.file.parent), parallel_config():
        for cell in notebook.cells:
            if cell.cell_type == "code" and "parameters" not in tags(cell):
                try:
                    cell.outputs = _outputs(cell.source, names)
                except ZeroDivisionError as error:
                    raise BuildError(str(error)) from None
    return notebook


def run_cell(source, names):
    """Run a cell among these names, and give the value that it would show."""
    steps = ast.parse(source)
    shows = steps.body and isinstance(steps.body[-1], ast.Expr)
    last = ast.unparse(steps.body.pop()) if shows else "None"
    exec(compile(steps, "<cell>", "exec"), names)
    return eval(last, names)


def _outputs(source, names):
    shown = run_cell(source, names)
    if not hasattr(shown, "_repr_mimebundle_"):
        return []
    return [nbformat.v4.new_output("display_data", shown._repr_mimebundle_())]
