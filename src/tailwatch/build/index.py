"""The page that lists every report in a folder."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from tailwatch.build.folder import FAILED, WORKSPACE, report_folders, workspace_lock
from tailwatch.studies import TEMPLATES

_SIGNATURE = b'<meta name="generator" content="Tailwatch">'


def write_index(out: Path) -> bool:
    """Bring index.html up to date. False when that name is taken by somebody else's page."""
    index = out / "index.html"
    with workspace_lock(out, "index"):
        if index.exists() and not _is_ours(index):
            return False
        page = _render(out).encode()
        if not index.exists() or index.read_bytes() != page:
            staged = out / WORKSPACE / "index.new"
            staged.write_bytes(page)
            staged.replace(index)
    return True


def remove_index(out: Path) -> None:
    if (index := out / "index.html").is_file() and _is_ours(index):
        index.unlink()


def _render(out: Path) -> str:
    reports: list[dict[str, Any]] = []
    for folder in report_folders(out):
        with suppress(FileNotFoundError, ValueError):  # never built, or edited beyond reading
            summary = json.loads((folder.path / "metrics.json").read_bytes())
            failed = FAILED in folder.manifest.files
            reports.append(summary | {"link": f"{folder.path.name}/report.html", "failed": failed})
    templates = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
    return templates.get_template("index.html.j2").render(reports=reports) + "\n"


def _is_ours(index: Path) -> bool:
    return _SIGNATURE in index.read_bytes()[:500]
