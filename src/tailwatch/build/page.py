"""Render an executed notebook as one self-contained page."""

import json
import platform
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from nbconvert import HTMLExporter
from nbformat import NotebookNode

from tailwatch.build.job import Job
from tailwatch.build.notebook import heading, tags
from tailwatch.common.registry import TEMPLATES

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
    evidence = summary["evidence"] or {}
    page = {
        "title": summary["title"],
        "simulated": summary["simulated"],
        "quick": summary["quick"],
        "edited": summary["edited"],
        "verdict": evidence.get("trust", []),
        "tested_on": evidence and _day(date.fromisoformat(evidence["date"])),
        "warnings": [check["name"] for check in summary["checks"] if check["status"] == "warn"],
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
    if not any(section.lead for section in sections):  # with no answer marked, nothing is hidden
        for section in sections:
            section.lead = not section.evidence
    sections.sort(key=lambda section: (not section.lead, not section.lead and not section.evidence))
    for number, section in enumerate(sections, start=1):
        section.anchor = f"s{number}-" + re.sub(r"\W+", "-", section.heading.lower()).strip("-")
    return sections


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _versions() -> str:
    listed = [f"Python {platform.python_version()}"]
    for name in _LIBRARIES.split():
        for build in (name, f"{name}-cpu"):
            with suppress(PackageNotFoundError):
                listed.append(f"{name} {version(build)}")
    return ", ".join(listed)
