"""A notebook as a file: its sections, its form in git, and whether anybody has edited it."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tailwatch.errors import InputError

PARAMETER = "parameter_file"
Notebook = dict[str, Any]
Cell = dict[str, Any]

_KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
_OVERRIDDEN = re.compile(rf"""^{PARAMETER} *= *r?("[^"\n]*"|'[^'\n]*') *$""", re.MULTILINE)


def read(file: Path) -> Notebook:
    try:
        notebook = json.loads(file.read_bytes())
        contents(notebook)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file.name} is not a Jupyter notebook.") from None
    return notebook


def tags(cell: Cell) -> list[str]:
    return cell["metadata"].get("tags", [])


def heading(cell: Cell) -> re.Match[str] | None:
    """The marks and the words of the title or section heading that opens a cell."""
    is_prose = cell["cell_type"] == "markdown"
    return re.match(r"(##?) +(.+)", "".join(cell["source"])) if is_prose else None


def contents(notebook: Notebook) -> list[tuple[str, str, list[str]]]:
    """Each cell's kind, text and tags, without what a build overrides or JupyterLab adds."""
    cells = ((c["cell_type"], "".join(c["source"]), tags(c)) for c in notebook["cells"])
    return [
        (kind, _OVERRIDDEN.sub("", text) if "parameters" in marks else text, marks)
        for kind, text, marks in cells
        if text.strip()
    ]


def without_evidence(cells: Iterable[Cell]) -> Iterator[Cell]:
    """What `--quick` runs: the finish, and all but the sections tagged `evidence` or `steps`."""
    skipping = False
    for cell in cells:
        if heading(cell):
            skipping = not {"evidence", "steps"}.isdisjoint(tags(cell))
        finishes = cell["cell_type"] == "code" and "report.finish(" in "".join(cell["source"])
        if finishes or not skipping:
            yield cell


def sealed_as(notebook: Notebook) -> dict[str, str]:
    """The digests of the cells that the notebook was shipped with. A copy keeps them."""
    return notebook.get("metadata", {}).get("tailwatch", {})


def edits(notebook: Notebook) -> set[str]:
    """Which of `code` and `markdown` differ from the notebook as it was shipped."""
    sealed = sealed_as(notebook)
    return {kind for kind, digest in seal(notebook).items() if sealed.get(kind) != digest}


def strip(notebook: Notebook) -> None:
    """Leave what belongs in git: no outputs, and nothing about the kernel that last ran it."""
    notebook["metadata"] = {"kernelspec": _KERNEL, "tailwatch": sealed_as(notebook)}
    for cell in notebook["cells"]:
        cell["metadata"] = {k: v for k, v in cell["metadata"].items() if k in ("tags", "alt") and v}
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)


def seal(notebook: Notebook) -> dict[str, str]:
    cells = contents(notebook)
    return {
        kind: hashlib.sha256(json.dumps([c for c in cells if c[0] == kind]).encode()).hexdigest()
        for kind in ("code", "markdown")
    }
