"""The page that lists every report in a folder."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from tailwatch.build import git
from tailwatch.build.folder import FAILED, WORKSPACE, ReportFolder, report_folders, workspace_lock
from tailwatch.build.job import Job
from tailwatch.common.registry import TEMPLATES
from tailwatch.errors import InputError

_SIGNATURE = b'<meta name="generator" content="Tailwatch">'


def write_index(out: Path) -> bool:
    """Bring index.html up to date. False when that name is taken by somebody else's page."""
    index = out / "index.html"
    with workspace_lock(out, "index"):
        if index.exists() and not _is_ours(index):
            return False
        git.ignore(out, ["/index.html"])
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
    reports: list[dict[str, Any]] = [
        summary | {"link": f"{folder.path.name}/report.html", "stale": _why_stale(folder)}
        for folder in report_folders(out)
        if (summary := folder.summary)
    ]
    templates = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True)
    return templates.get_template("index.html.j2").render(reports=reports) + "\n"


def _why_stale(folder: ReportFolder) -> str | None:
    if FAILED in folder.manifest.files:
        return "the last run failed"
    try:
        fresh = Job.read(folder.parameter_file).fingerprint == folder.manifest.fingerprint
    except (InputError, OSError):
        return "a data file or its parameter file has gone, or is not valid"
    return None if fresh else "its data, settings or code have changed"


def _is_ours(index: Path) -> bool:
    return _SIGNATURE in index.read_bytes()[:500]
