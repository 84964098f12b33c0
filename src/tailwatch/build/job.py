"""One report to build, and the fingerprint of everything that goes into it."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from tailwatch.build import notebook as notebooks
from tailwatch.common import checksums, limits
from tailwatch.common.params import StudyParams, read_yaml
from tailwatch.common.registry import (
    CHECKOUT,
    ISSUED_VARIABLE,
    RESULTS_VARIABLE,
    SCOPE_VARIABLE,
    STUDIES,
    TEMPLATES,
    StudyEntry,
)
from tailwatch.errors import InputError, did_you_mean

_IMPORT = re.compile(r"^.*\bimport .*", re.MULTILINE)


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
            limits.enforce(file.name, file.stat().st_size, limits.FILE_BYTES, "bytes")
        return [(file.name, checksums.checksum(file)) for file in self.data_files]

    @cached_property
    def code_fingerprint(self) -> str:
        """Covers all the code that the notebook runs, and none of its prose or inputs."""
        return _digest(
            self._code,
            [checksums.checksum(file) for file in self._own_modules()],
            checksums.of_folder(CHECKOUT, "requirements.lock"),
            checksums.installed(),
        )

    @cached_property
    def fingerprint(self) -> str:
        """Changes when the report could: by content, never by modification time."""
        return _digest(
            self.code_fingerprint,
            self.params.model_dump_json(),
            self.data_checksums,
            notebooks.contents(self.document),
            checksums.of_folder(TEMPLATES, "*"),
        )

    @property
    def imports(self) -> str:
        """The cell of imports, which can run ahead of the rest unless the code has been edited."""
        return "" if "code" in notebooks.edits(self.document) else self._code[1]

    def notebook_to_run(self, quick: bool) -> notebooks.Notebook:
        cells = self.document["cells"]
        cells = list(notebooks.without_evidence(cells)) if quick else cells
        # Otherwise papermill only warns, and the notebook would run on other data.
        tagged = [cell for cell in cells if "parameters" in notebooks.tags(cell)]
        if not tagged or notebooks.PARAMETER not in "".join(tagged[0]["source"]):
            raise InputError(
                f"{self.notebook.name} needs a cell tagged 'parameters' that sets "
                f"{notebooks.PARAMETER}."
            )
        return self.document | {"cells": cells}

    def variables(self, results: Path, issued: Path) -> dict[str, str]:
        """What a build tells the running notebook, through its environment."""
        edited = "code" in notebooks.edits(self.document)
        return {
            RESULTS_VARIABLE: str(results),
            ISSUED_VARIABLE: str(issued.absolute()),
            SCOPE_VARIABLE: "" if edited else self.code_fingerprint,
        }

    def touches(self) -> list[tuple[Path, int]]:
        """When each of the user's files was last written: this sees a change that was undone."""
        files = [self.file, *self.data_files, *self._own_modules()]
        return [(file, file.stat().st_ctime_ns) for file in files]

    @cached_property
    def _code(self) -> list[str]:
        return [text for kind, text, _ in notebooks.contents(self.document) if kind == "code"]

    def _own_modules(self) -> list[Path]:
        """The analyst's modules, beside the parameter file, that a line with `import` names."""
        lines = _IMPORT.findall("\n".join(self._code))
        names = sorted(set(re.findall(r"\w+", " ".join(lines))) - {"tailwatch"})
        patterns = [pattern for name in names for pattern in (f"{name}.py", f"{name}/**/*.py")]
        return [file for pattern in patterns for file in sorted(self.file.parent.glob(pattern))]


def _digest(*ingredients: object) -> str:
    return hashlib.sha256(repr(ingredients).encode()).hexdigest()
