"""Render an executed notebook as one self-contained page."""

import json
import platform
import re
from dataclasses import dataclass, field
from importlib.metadata import distributions
from typing import Any

from nbconvert import HTMLExporter
from nbformat import NotebookNode

from tailwatch.build.job import Job
from tailwatch.build.notebook import heading, tags
from tailwatch.studies import TEMPLATES

_LIBRARIES = "tailwatch pandas numpy scipy scikit-learn lightgbm xgboost tensorflow keras"
_MOST_FILES = 40
_LONGEST_PARAMETERS = 8000


@dataclass
class _Section:
    heading: str
    lead: bool = False
    evidence: bool = False
    anchor: str = ""
    cells: list[NotebookNode] = field(default_factory=list)

    @property
    def code(self) -> str:
        return "\n\n".join(cell.source for cell in self.cells if cell.cell_type == "code")


def render(job: Job, notebook: NotebookNode, summary: dict[str, Any]) -> str:
    """The page for a notebook, given the metrics.json that it wrote."""
    settings = summary.get("parameters") or job.params.shown()
    page = {
        "title": summary["title"],
        "simulated": summary["simulated"],
        "quick": summary["quick"],
        "edited": summary["edited"],
        "evidence": summary["evidence"],
        "checks": summary["checks"],
        "sections": _sections(notebook),
        "files": job.data_checksums[:_MOST_FILES],
        "checksum": summary.get("data", {}).get("checksum"),
        "seed": settings["seed"],
        "parameters": json.dumps(settings, ensure_ascii=False)[:_LONGEST_PARAMETERS],
        "versions": _versions(),
    }
    exporter = HTMLExporter(
        template_file="report.html.j2", template_paths=[str(TEMPLATES)], template_name="base"
    )
    return exporter.from_notebook_node(notebook, resources={"page": page})[0].strip() + "\n"


def _sections(notebook: NotebookNode) -> list[_Section]:
    """The sections in the page's order: a notebook concludes last, and a page first."""
    sections = [_Section("")]
    for cell in notebook.cells:
        marks, opening = tags(cell), heading(cell)
        if opening and opening[1] == "##":
            sections.append(_Section(opening[2].strip(), "lead" in marks, "evidence" in marks))
        is_title = opening and opening[1] == "#" and len(sections) == 1
        if not is_title and not {"parameters", "injected-parameters"}.intersection(marks):
            sections[-1].cells.append(cell)
    if len(sections) > 1:  # the imports belong with the first step
        imports = sections.pop(0)
        sections[0].cells[1:1] = imports.cells
    sections.sort(key=lambda section: not section.lead)
    for number, section in enumerate(sections, start=1):
        section.anchor = f"s{number}-" + re.sub(r"\W+", "-", section.heading.lower()).strip("-")
    return sections


def _versions() -> str:
    found = {d.name.lower().removesuffix("-cpu"): d.version for d in distributions()}
    listed = [f"{name} {found[name]}" for name in _LIBRARIES.split() if name in found]
    return ", ".join([f"Python {platform.python_version()}", *listed])
