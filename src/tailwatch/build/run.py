"""Build one report, all or nothing."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tailwatch.build.folder import FAILED, ReportFolder
from tailwatch.build.job import Job

_IGNORED = """# A report holds its data, so it stays out of git.
/*.csv
/report*
/failed*
/metrics*
/.tailwatch.json
/.gitignore
"""


@dataclass(frozen=True)
class Outcome:
    page: Path
    rebuilt: bool
    remarks: list[str] = field(default_factory=list)


def build(
    parameter_file: Path, out: Path, *, force: bool = False, progress: bool = False
) -> Outcome:
    """Build `out/<stem>/` unless it is fresh. On any failure the previous report stays whole."""
    job = Job.read(parameter_file)
    folder = ReportFolder(out / parameter_file.stem)
    page = folder.path / "report.html"
    with folder.lock():
        folder.claim(job.file)
        if folder.is_fresh(job.fingerprint) and not force:
            return Outcome(page, rebuilt=False)
        with folder.staging() as staging:
            try:
                return Outcome(page, True, _build(job, folder, staging, progress))
            except BaseException as error:
                _keep_failed(job, folder, staging, error)
                raise


def _build(job: Job, folder: ReportFolder, staging: Path, progress: bool) -> list[str]:
    # papermill and nbconvert take a second to import, which a fresh report never pays.
    from tailwatch.build.execute import execute, warnings_in
    from tailwatch.build.page import render

    notebook = execute(job, staging, progress=progress)
    summary = json.loads((staging / "metrics.json").read_bytes())
    (staging / "report.html").write_text(render(job, notebook, summary), encoding="utf-8")
    if ".gitignore" in folder.manifest.files or not (folder.path / ".gitignore").exists():
        (staging / ".gitignore").write_text(_IGNORED)
    kept = folder.publish(staging, job.file, job.fingerprint)
    remarks = [f"The file that you edited is kept as {file}" for file in kept]
    warned = warnings_in(notebook)
    return [*remarks, f"The notebook warned:\n{warned}"] if warned else remarks


def _keep_failed(job: Job, folder: ReportFolder, staging: Path, error: BaseException) -> None:
    from tailwatch.build.execute import point_at

    # On a full disk this fails too, and the first error is the one to report.
    with suppress(OSError, ValueError):
        for file in staging.iterdir():
            if file.name != "report.ipynb":
                file.unlink()
        failed = (staging / "report.ipynb").rename(staging / FAILED)
        point_at(failed, folder.route_to(job.file))
        folder.keep_failed(staging, job.file)
        error.add_note(f"The notebook, as far as it ran: {folder.path / FAILED}")
