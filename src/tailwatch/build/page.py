"""Render an executed notebook as one self-contained page."""

import json
import platform
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from nbconvert import TemplateExporter
from nbconvert.filters import Highlight2HTML
from nbformat import NotebookNode, v4

from tailwatch.build.job import Job
from tailwatch.build.notebook import heading, tags
from tailwatch.common.registry import TEMPLATES

_LIBRARIES = "tailwatch pandas numpy scipy scikit-learn lightgbm xgboost tensorflow keras"
_MOST_BYTES = 4_950_000
_CHUNK = re.compile(r'<data data-(rows|histories)="[^"]*" value="(\d+)"></data>')
_HISTORY_WEIGHT = 4  # a judgement: a row that cannot be found is a greater loss than its chart
# The verdict is taken from the summary, so its own paragraph is not shown where it stands.
_BLANK = re.compile(r'<div class="tw[^>]*>(<p class="trust">[^<]*</p>)?\s*</div>')
_MOST_FILES = 40
_LONGEST_PARAMETERS = 8000


@dataclass
class _Section:
    heading: str
    lead: bool = False
    evidence: bool = False
    steps: bool = False
    anchor: str = ""
    cells: list[NotebookNode] = field(default_factory=list)

    @property
    def code(self) -> str:
        return "\n\n".join(cell.source for cell in self.cells if cell.cell_type == "code").strip()

    @property
    def empty(self) -> bool:
        """Whether the answer or the evidence has only a heading here, as when there is no list."""
        prose = "\n".join(cell.source for cell in self.cells if cell.cell_type == "markdown")
        outputs = (output for cell in self.cells for output in cell.get("outputs", []))
        blank = all(_BLANK.fullmatch(each.get("data", {}).get("text/html", "")) for each in outputs)
        return (self.lead or self.evidence) and blank and "\n" not in prose.strip()


def render(job: Job, notebook: NotebookNode, summary: dict[str, Any]) -> str:
    """The page for a notebook, given the metrics.json that it wrote."""
    settings, checks = summary["parameters"], summary["checks"]
    warnings = [f"{c['problem']} {c['detail']}" for c in checks if c["status"] == "warn"]
    page = _shared(summary)
    page |= {
        "title": summary["title"],
        "warnings": warnings or page["warnings"],
        "notes": summary["repairs"],
        "sections": _sections(notebook),
        "files": job.data_checksums[:_MOST_FILES],
        "checksum": summary["data"]["checksum"],
        "seed": settings["seed"],
        "parameters": json.dumps(settings, ensure_ascii=False)[:_LONGEST_PARAMETERS],
        "versions": _versions(),
    }
    return _html(notebook, page)


def render_part(part: dict[str, Any], summary: dict[str, Any]) -> str:
    """The page of one part. It has none of the whole report's code, settings, notes or evidence."""
    cells = []
    for title, html in part["sections"].items():
        shown = v4.new_output("display_data", {"text/html": f'<div class="tw">{html}</div>'})
        cells += [v4.new_markdown_cell(f"## {title}"), v4.new_code_cell(outputs=[shown])]
    page, notebook = _shared(summary), v4.new_notebook()
    page |= {"title": part["title"], "part": True, "verdict": page["verdict"][:1]}
    return _html(notebook, page | {"sections": _sections(NotebookNode(cells=cells))})


def warm_up() -> None:
    """Compile the templates and the lexers, by rendering a page that nobody keeps."""
    cells = [v4.new_markdown_cell("text"), v4.new_code_cell("code")]
    _html(v4.new_notebook(), {"sections": [_Section("", cells=cells)], "verdict": []})
    _versions()


def _shared(summary: dict[str, Any]) -> dict[str, Any]:
    """What the whole report and each of its parts say alike."""
    evidence = summary["evidence"] or {}
    return {key: summary[key] for key in ("simulated", "quick", "edited")} | {
        "verdict": evidence.get("trust", []),
        "tested_on": evidence and f"{date.fromisoformat(evidence['date']):%d %b %Y}".lstrip("0"),
        "warnings": evidence.get("warnings", []),
    }


def _html(notebook: NotebookNode, page: dict[str, Any]) -> str:
    html = _exporter().from_notebook_node(notebook, resources={"page": page})[0]
    return _within_size(html.strip() + "\n")


def _within_size(html: str) -> str:
    """The page, with chunks cut from the end of its largest lists until it is small enough.

    A chunk's value is the size of those before it in its list, so where a list stands in the page
    makes no difference. The script tells the reader what is missing.
    """

    def depth(chunk: re.Match[str]) -> int:
        return int(chunk[2]) * (_HISTORY_WEIGHT if chunk[1] == "histories" else 1)

    excess, cut = len(html.encode()) - _MOST_BYTES, set()
    for chunk in sorted(_CHUNK.finditer(html), key=depth, reverse=True):
        if excess > 0 and depth(chunk):
            excess -= len(chunk[0])
            cut.add(chunk.start())
    return _CHUNK.sub(lambda chunk: "" if chunk.start() in cut else chunk[0], html)


@cache
def _exporter() -> TemplateExporter:
    # HTMLExporter would parse the whole page again, only to add what the template already has.
    exporter = TemplateExporter(
        template_file="report.html.j2",
        template_paths=[str(TEMPLATES)],
        template_name="base",
        filters={"highlight_code": Highlight2HTML()},
    )
    exporter.environment.autoescape = True  # in the included templates too
    return exporter


def _sections(notebook: NotebookNode) -> list[_Section]:
    """The sections in the page's order: a notebook concludes last, and a page first."""
    sections = [_Section("")]
    for cell in notebook.cells:
        marks, opening = tags(cell), heading(cell)
        if opening and opening[1] == "##":
            title = opening[2].strip()
            sections.append(_Section(title, "lead" in marks, "evidence" in marks, "steps" in marks))
        is_title = opening and opening[1] == "#" and len(sections) == 1
        if not is_title and not {"parameters", "injected-parameters"}.intersection(marks):
            sections[-1].cells.append(cell)
    if len(sections) > 1:  # the imports belong with the first step
        imports = sections.pop(0)
        sections[0].cells[1:1] = imports.cells
    sections = [section for section in sections if not section.empty]
    if not any(section.lead for section in sections):  # with no answer marked, nothing is hidden
        for section in sections:
            section.lead = not section.evidence
    sections.sort(key=lambda section: (not section.lead, not section.lead and not section.evidence))
    for number, section in enumerate(sections, start=1):
        section.anchor = f"s{number}-" + re.sub(r"\W+", "-", section.heading.lower()).strip("-")
    return sections


@cache
def _versions() -> str:
    listed = [f"Python {platform.python_version()}"]
    for name in _LIBRARIES.split():
        for build in (name, f"{name}-cpu"):
            with suppress(PackageNotFoundError):
                listed.append(f"{name} {version(build)}")
    return ", ".join(listed)
