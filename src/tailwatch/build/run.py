"""Build one report, all or nothing."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from tailwatch.build.folder import FAILED, ReportFolder
from tailwatch.build.job import Job
from tailwatch.build.notebook import edits
from tailwatch.common.registry import ISSUED, PARTS
from tailwatch.errors import BuildError

_EDITED = "The notebook {} has been edited, so this is not the standard report."


@dataclass(frozen=True)
class Outcome:
    page: Path
    rebuilt: bool
    remarks: list[str] = field(default_factory=list)


def build(
    parameter_file: Path,
    out: Path,
    *,
    quick: bool = False,
    force: bool = False,
    progress: bool = False,
) -> Outcome:
    """Build `out/<stem>/` unless it is fresh. On any failure the previous report stays whole."""
    Job.read(parameter_file)  # bad settings are refused before any folder is made
    folder = ReportFolder(out / parameter_file.stem)
    page = folder.path / "report.html"
    with folder.lock():
        job = Job.read(parameter_file)  # the wait for the lock may have been long
        touches = job.touches()
        folder.claim(job.file)
        remarks = [_EDITED.format(job.notebook)] if edits(job.document) else []
        if stale := force or not folder.is_fresh(job.fingerprint, quick=quick):
            with folder.staging() as staging:
                try:
                    remarks += _stage(job, folder, staging, quick, progress)
                    _refuse_if_changed(job, touches)
                except BaseException as error:
                    _keep_failed(job, folder, staging, error)
                    raise
                kept = folder.publish(staging, job.file, job.fingerprint)
            remarks += [f"The file that you edited is kept as {file}" for file in kept]
    return Outcome(page, stale, remarks + folder.summary.get("cycle", {}).get("warnings", []))


def digest(outcome: Outcome, *, once: bool) -> dict[str, Any]:
    """The report in brief. With `once`, new items count only the first time that it is asked."""
    folder = ReportFolder(outcome.page.parent)
    summary = folder.summary
    cycle, repairs = summary.get("cycle", {}), summary.get("repairs", [])
    items = cycle.get("new_items", [])
    return {
        "name": folder.path.name,
        "finding": " ".join(each for each in summary.get("finding", []) if each not in repairs),
        "data_date": cycle.get("date"),
        "new": folder.announce(items) if once and items else len(items),
        "warnings": [*(summary.get("evidence") or {}).get("warnings", []), *outcome.remarks],
        "page": str(outcome.page),
        "simulated": summary.get("simulated"),
    }


def execute(job: Job, results: Path, issued: Path, *, quick: bool, progress: bool) -> Any:
    """The executed notebook. Its result files, and its copy as far as it got, go in `results`."""
    # A fresh report imports none of these. For the others the kernel starts first, and papermill
    # and nbconvert are imported while it works.
    from tailwatch.build import kernel

    notebook = job.notebook_to_run(quick)
    with kernel.started(job.file.parent, job.variables(results, issued), job.imports) as client:
        from tailwatch.build.execute import run_notebook

        renderer = Thread(target=lambda: import_module("tailwatch.build.page").warm_up())
        renderer.start()
        try:
            return run_notebook(job, notebook, client, results / "report.ipynb", progress)
        finally:
            renderer.join()


def _stage(job: Job, folder: ReportFolder, staging: Path, quick: bool, progress: bool) -> list[str]:
    """Write the whole report in `staging`, and return what the user should be told."""
    notebook = execute(job, staging, folder.path / ISSUED, quick=quick, progress=progress)
    from tailwatch.build.execute import warnings_in
    from tailwatch.build.page import render, render_part

    if not (staging / "metrics.json").exists():
        raise BuildError("the notebook ended without calling report.finish")
    summary = json.loads((staging / "metrics.json").read_bytes())
    problems = [check["problem"] for check in summary["checks"] if check["status"] == "warn"]
    today = {"date": date.today().isoformat(), "trust": summary.pop("trust")}
    today["warnings"] = list(dict.fromkeys(problems))
    summary |= {
        "quick": quick,
        "edited": job.notebook.name if edits(job.document) else None,
        "evidence": _last_evidence(folder, summary) if quick else today,
    }
    text = json.dumps(summary, indent=2, ensure_ascii=False)
    (staging / "metrics.json").write_text(text + "\n", encoding="utf-8")
    (staging / "report.html").write_text(render(job, notebook, summary), encoding="utf-8")
    for file in list(staging.glob(f"{PARTS}/*.json")):
        page = render_part(json.loads(file.read_bytes()), summary)
        file.with_suffix(".html").write_text(page, encoding="utf-8")
        file.unlink()
    warned = warnings_in(notebook)
    return [f"The notebook warned:\n{warned}"] if warned else []


def _last_evidence(folder: ReportFolder, summary: dict[str, Any]) -> dict[str, Any] | None:
    """What the last full run of this report said of its evidence, and when."""
    last = folder.summary
    if not last or any(last.get(key) != summary.get(key) for key in ("study", "simulated")):
        return None
    if "evidence" in last:
        return last["evidence"]
    # 0.1.0 kept its figures in its checks, and no date.
    written = date.fromtimestamp((folder.path / "metrics.json").stat().st_mtime)
    trust = [f"{check['name']}: {check['detail']}" for check in last.get("checks", [])]
    return {"date": written.isoformat(), "trust": trust}


def _refuse_if_changed(job: Job, touches: list[tuple[Path, int]]) -> None:
    now = Job.read(job.file).touches()
    if changed := sorted({file.name for file, _ in set(now) ^ set(touches)}):
        raise BuildError(f"{', '.join(changed)} changed during the build. Run it again.")


def _keep_failed(job: Job, folder: ReportFolder, staging: Path, error: BaseException) -> None:
    from tailwatch.build.execute import point_at

    # On a full disk this fails too, and the first error is the one to report.
    with suppress(OSError, ValueError):
        for file in staging.iterdir():
            if file.is_file() and file.name != "report.ipynb":
                file.unlink()
        failed = (staging / "report.ipynb").rename(staging / FAILED)
        point_at(failed, folder.route_to(job.file))
        folder.keep_failed(staging, job.file)
        error.add_note(f"The notebook, as far as it ran: {folder.path / FAILED}")
