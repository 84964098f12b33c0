"""In JupyterLab: a failed start leaves no old results."""

import ast
import json
import re
from functools import cache
from typing import Any

from IPython import get_ipython

from tailwatch.common.registry import STUDIES

_START = re.compile(rf"\b({'|'.join(STUDIES)})\.Params\.read\(", re.IGNORECASE)


@cache
def watch_cells() -> None:
    """From now on, for every cell of this kernel."""
    if (shell := get_ipython()) is not None:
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
