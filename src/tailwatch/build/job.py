"""One report to build, and the fingerprint of everything that goes into it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from tailwatch.build import notebook as notebooks
from tailwatch.common import limits, sources
from tailwatch.common.params import StudyParams, read_yaml
from tailwatch.common.registry import CHECKOUT, STUDIES, TEMPLATES, StudyEntry
from tailwatch.errors import InputError, did_you_mean

_RENDERING_MODULES = ["tailwatch.build.execute", "tailwatch.build.page"]


@dataclass(frozen=True)
class Job:
    file: Path
    study: StudyEntry
    params: StudyParams

    @classmethod
    def read(cls, file: Path) -> Self:
        """Read and validate a parameter file for the study that it names."""
        name = str(read_yaml(file).get("study", ""))
        if name not in STUDIES:
            problem = f"is '{name}'" if name else "is missing"
            raise InputError(
                f"{file.name}: 'study' {problem}.{did_you_mean(name, STUDIES)} "
                f"It must be one of: {', '.join(STUDIES)}."
            )
        return cls(file.absolute(), STUDIES[name], STUDIES[name].room("params").Params.read(file))

    @property
    def notebook(self) -> Path:
        return self.params.notebook[0] if self.params.notebook else self.study.notebook

    @cached_property
    def document(self) -> notebooks.Notebook:
        return notebooks.read(self.notebook)

    @property
    def data_files(self) -> list[Path]:
        return self.params.data.files() if self.params.data else []

    @cached_property
    def data_checksums(self) -> list[tuple[str, str]]:
        for file in self.data_files:
            limits.enforce(file, file.stat().st_size, limits.FILE_BYTES, "bytes")
        return [(file.name, sources.checksum(file)) for file in self.data_files]

    @cached_property
    def code_fingerprint(self) -> str:
        """Covers all the code that the notebook runs, and none of its prose or inputs."""
        classes = [study for study in STUDIES.values() if study.exported in self._imported]
        modules = [*self._imported, *(f"tailwatch.{study.package}.study" for study in classes)]
        return _digest(
            self._code,
            sources.used_by([*modules, *_RENDERING_MODULES], sources.read_modules()),
            [sources.checksum(file) for file in self._own_modules()],
            [sources.checksum(file) for file in CHECKOUT.glob("requirements.lock")],
            sources.installed(),
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes exactly when the report could: by content, never by modification time."""
        templates = (file for file in TEMPLATES.iterdir() if file.name != "index.html.j2")
        return _digest(
            self.code_fingerprint,
            self.params.model_dump_json(),
            self.data_checksums,
            notebooks.contents(self.document),
            sorted((file.name, sources.checksum(file)) for file in templates),
        )

    def touches(self) -> list[tuple[Path, int]]:
        """When each of the user's files was last written: this sees a change that was undone."""
        files = [self.file, *self.data_files, *self._own_modules()]
        return [(file, file.stat().st_ctime_ns) for file in files]

    @cached_property
    def _code(self) -> list[str]:
        return [text for kind, text, _ in notebooks.contents(self.document) if kind == "code"]

    @cached_property
    def _imported(self) -> list[str]:
        return [n for text in self._code for n in sources.imports(_python_only(text.encode()))]

    def _own_modules(self) -> list[Path]:
        """The analyst's own modules, beside the parameter file, that the notebook imports."""
        names = sorted({name.partition(".")[0] for name in self._imported} - {"tailwatch"})
        patterns = [pattern for name in names for pattern in (f"{name}.py", f"{name}/**/*.py")]
        return [file for pattern in patterns for file in sorted(self.file.parent.glob(pattern))]


def _digest(*ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()


def _python_only(source: bytes) -> bytes:
    lines = source.splitlines()
    return b"\n".join(line for line in lines if not line.startswith((b"%", b"!")))
