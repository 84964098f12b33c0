"""A report's folder. It changes all at once, and only files that Tailwatch wrote are touched."""

import hashlib
import json
import os
import shutil
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from tailwatch.build import git
from tailwatch.common.checksums import checksum
from tailwatch.common.registry import ISSUED, PARTS
from tailwatch.errors import InputError

FORMAT = 2  # 1 knew of no issued lists
MANIFEST = ".tailwatch.json"
WORKSPACE = ".tailwatch"
FAILED = "failed.ipynb"
_ALWAYS_WRITTEN = ("report.html", "report.ipynb", "metrics.json")


class Manifest(BaseModel):
    """What was written here, from which parameter file, and from what inputs."""

    format: int = FORMAT
    parameter_file: str = ""
    fingerprint: str | None = None
    # A file has two checksums only while it is being replaced.
    files: dict[str, list[str]] = {}
    # The latest list to be issued, and a digest of all the lists as the report left them.
    issued: dict[str, list[str]] = {}
    memory: str = ""
    # A checksum of each new item that a scheduler was last told of.
    told: list[str] = []


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._workspace = path.parent / WORKSPACE / path.name

    @property
    def manifest(self) -> Manifest:
        try:
            manifest = Manifest.model_validate_json((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, ValidationError):
            return Manifest()
        manifest.files.pop(git.IGNORE_FILE, None)  # it must outlast every file that it covers
        return manifest

    @property
    def summary(self) -> dict[str, Any]:
        """The report's metrics.json; empty if it was never built, or edited beyond reading."""
        try:
            summary = json.loads((self.path / "metrics.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return summary if isinstance(summary, dict) else {}

    @property
    def parameter_file(self) -> Path:
        return self.path.resolve() / self.manifest.parameter_file

    def lock(self) -> FileLock:
        """Held for a whole build, so that a second run waits and then finds the report fresh."""
        return workspace_lock(self.path.parent, f"{self.path.name}.report")

    def route_to(self, parameter_file: Path) -> str:
        """The path from this folder to the file; the whole path, if it is on another drive."""
        try:
            return os.path.relpath(parameter_file.resolve(), self.path.resolve())
        except ValueError:
            return str(parameter_file.resolve())

    def claim(self, parameter_file: Path) -> None:
        """Refuse, before any work, a folder that is another report's or holds files in the way."""
        if self.manifest.format > FORMAT:
            raise InputError(f"{self.path} was written by a later Tailwatch. Upgrade this one.")
        owner = self.parameter_file
        if owner.is_file() and not owner.samefile(parameter_file):
            raise InputError(
                f"{self.path} holds the report of another parameter file with the same name, "
                f"{owner.resolve()}. Rename {parameter_file.name}, or choose another --out."
            )
        self._refuse_foreign(_ALWAYS_WRITTEN)

    def is_fresh(self, fingerprint: str, *, quick: bool) -> bool:
        """Whether it was built from these inputs. A full report also serves as a quick one."""
        manifest = self.manifest
        complete = all((self.path / name).is_file() for name in manifest.files)
        enough = quick or not self.summary.get("quick")
        same = (manifest.fingerprint, manifest.memory) == (fingerprint, _digest(_lists(self.path)))
        return same and complete and enough

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the same disk, from which files can be moved in without copying."""
        shutil.rmtree(self._workspace, ignore_errors=True)  # left by a run that was killed
        self._workspace.mkdir()
        try:
            with TemporaryDirectory(dir=self._workspace, ignore_cleanup_errors=True) as staging:
                yield Path(staging).absolute()
        finally:
            with suppress(OSError):
                self._workspace.rmdir()

    def publish(self, staging: Path, parameter_file: Path, fingerprint: str) -> list[Path]:
        """Replace the report with the staged one. Returns the edited files that were kept."""
        files = (file for pattern in ("*", f"{PARTS}/*") for file in staging.glob(pattern))
        names = sorted(file.relative_to(staging).as_posix() for file in files if file.is_file())
        old = list(self.manifest.files)
        try:
            return self._replace(staging, names, old, _lists(staging), parameter_file, fingerprint)
        except PermissionError as error:  # Windows holds a file that is open in Excel
            error.add_note(
                "If that file is open in another program, close it and run again. "
                "The previous report is unchanged."
            )
            raise

    def keep_failed(self, staging: Path, parameter_file: Path) -> None:
        """Keep the staged failed notebook beside the previous report, which stays as it is."""
        self._replace(staging, [FAILED], [FAILED], {}, parameter_file, None)

    def announce(self, items: list[str]) -> int:
        """Note that a scheduler is told of these new items, and count those that are news to it."""
        with self.lock(), self.staging() as staging:
            manifest = self.manifest
            if not (untold := (Counter(items) - Counter(manifest.told)).total()):
                return 0
            manifest.told = items
            (staging / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
            _move(staging / MANIFEST, self.path / MANIFEST)
        return untold

    def remove(self) -> None:
        """Delete what was written here and is unchanged, but no issued list; then the folder, if
        that empties it."""
        for name, checksums in self.manifest.files.items():
            if _is_one_of(self.path / name, checksums):
                (self.path / name).unlink()
        shutil.rmtree(self._workspace, ignore_errors=True)
        self._drop_empty_parts()
        edited = {n: sums for n, sums in self.manifest.files.items() if (self.path / n).exists()}
        if not edited and not _lists(self.path):
            (self.path / MANIFEST).unlink()
            with suppress(OSError):
                git.remove_if_alone(self.path)

    def _replace(
        self,
        staging: Path,
        new: list[str],
        old: list[str],
        lists: dict[str, str],
        source: Path,
        fingerprint: str | None,
    ) -> list[Path]:
        self._refuse_foreign(new)
        before = self.manifest
        added = {name: [checksum(staging / name)] for name in new}
        issued = {name: [digest] for name, digest in lists.items()}
        during = Manifest(
            parameter_file=self.route_to(source),
            files=_either(before.files, added),
            issued=_either(before.issued, issued),
            told=before.told,
        )
        after = Manifest(
            parameter_file=during.parameter_file,
            fingerprint=fingerprint,
            files={name: sums for name, sums in before.files.items() if name not in old} | added,
            issued=issued or before.issued,
            memory=_digest(_lists(self.path) | lists),
            told=before.told,
        )
        # Everything that needs disk space is done before the first file is moved.
        for name, manifest in ((".during", during), (".after", after)):
            (staging / name).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
        ours = {n: sums for n, sums in before.files.items() if n in old} | {
            n: during.issued[n] for n in lists
        }
        present = [name for name in ours if (self.path / name).exists()]
        edited = [name for name in present if not _is_one_of(self.path / name, ours[name])]
        for folder in {(self.path / name).parent for name in (*new, *lists)}:
            folder.mkdir(parents=True, exist_ok=True)
        self._keep_out_of_git(list(during.files))
        obsolete = [name for name in present if name not in (*new, *lists, *edited)]
        try:
            # In this order, no list is issued before its report is in place.
            return self._apply(staging, edited, [*obsolete, *new, *lists])
        finally:
            self._drop_empty_parts()

    def _drop_empty_parts(self) -> None:
        with suppress(OSError):
            (self.path / PARTS).rmdir()

    def _apply(self, staging: Path, edited: list[str], names: list[str]) -> list[Path]:
        """Move the edited files aside, and make the others as staged. A failure undoes it all."""
        backup = Path(mkdtemp(dir=staging))
        for folder in (ISSUED, PARTS):
            (backup / folder).mkdir()
        for name in {MANIFEST, *names} - set(edited):
            with suppress(FileNotFoundError):
                shutil.copy2(self.path / name, backup / name)
        kept = []
        with _uninterrupted(), ExitStack() as undo:
            _move(staging / ".during", self.path / MANIFEST)
            undo.callback(_move, backup / MANIFEST, self.path / MANIFEST)
            for name in edited:
                kept.append(_free_name(self.path / name))
                _move(self.path / name, kept[-1])
                undo.callback(_move, kept[-1], self.path / name)
            for name in names:
                _move(staging / name, self.path / name)
                undo.callback(_move, backup / name, self.path / name)
            _move(staging / ".after", self.path / MANIFEST)
            undo.pop_all()
        return kept

    def _keep_out_of_git(self, names: list[str]) -> None:
        """Ignore the whole folder, unless the user keeps files of their own in it."""
        ours = [MANIFEST, ISSUED, *dict.fromkeys(name.partition("/")[0] for name in names)]
        if {file.name for file in self.path.iterdir()} <= {*ours, git.IGNORE_FILE}:
            git.ignore(self.path, ["*"])
        else:
            git.ignore(self.path, ["/*.edited-*", *(f"/{name}" for name in ours)])

    def _refuse_foreign(self, names: list[str] | tuple[str, ...]) -> None:
        written = self.manifest.files
        for name in names:
            if name not in written and os.path.lexists(self.path / name):
                raise InputError(
                    f"{self.path / name} was not written by Tailwatch, so it will not be replaced. "
                    "Move it, or choose another --out."
                )


def report_folders(out: Path) -> list[ReportFolder]:
    return [ReportFolder(manifest.parent) for manifest in sorted(out.glob(f"*/{MANIFEST}"))]


def workspace_lock(out: Path, name: str) -> FileLock:
    (out / WORKSPACE).mkdir(parents=True, exist_ok=True)
    if not (ignore := out / WORKSPACE / ".gitignore").exists():
        ignore.write_text("*\n")
    return FileLock(out / WORKSPACE / f"{name}.lock")


def _either(old: dict[str, list[str]], new: dict[str, list[str]]) -> dict[str, list[str]]:
    return old | {name: old.get(name, []) + sums for name, sums in new.items()}


def _lists(folder: Path) -> dict[str, str]:
    """The checksum of each issued list, by its path in the folder."""
    files = (
        file for name in ("????-??", "????-??-??") for file in folder.glob(f"{ISSUED}/{name}.csv")
    )
    return {f"{ISSUED}/{file.name}": checksum(file) for file in files}


def _digest(lists: dict[str, str]) -> str:
    return hashlib.sha256(repr(sorted(lists.items())).encode()).hexdigest()


def _is_one_of(file: Path, checksums: list[str]) -> bool:
    return file.is_file() and checksum(file) in checksums


def _move(source: Path, target: Path) -> None:
    """Move the source over the target; with no source, delete the target."""
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)


def _free_name(file: Path) -> Path:
    names = (file.with_stem(f"{file.stem}.edited-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C is too late once files start moving: the few renames left are finished."""
    handlers = {
        stop: signal.signal(stop, signal.SIG_IGN) for stop in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
