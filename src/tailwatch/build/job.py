"""One report to build, and the fingerprint of everything that goes into it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from tailwatch import limits, sources
from tailwatch.errors import InputError, did_you_mean
from tailwatch.params import StudyParams, read_yaml
from tailwatch.studies import CHECKOUT, STUDIES, TEMPLATES, Study

_RENDERING_MODULES = ["tailwatch.build.execute", "tailwatch.build.page"]


@dataclass(frozen=True)
class Job:
    file: Path
    study: Study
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
    def data_checksums(self) -> list[tuple[str, str]]:
        files = self.params.data.files() if self.params.data else []
        for file in files:
            limits.enforce(file, file.stat().st_size, limits.FILE_BYTES, "bytes")
        return [(file.name, sources.checksum(file)) for file in files]

    @cached_property
    def fingerprint(self) -> str:
        """Changes exactly when the report could: by content, never by modification time."""
        cells = self._cells()
        code = [source.encode() for kind, source, _ in cells if kind == "code"]
        imported = [name for source in code for name in sources.imports(_python_only(source))]
        fixed = [*TEMPLATES.iterdir(), *CHECKOUT.glob("requirements.lock")]
        ingredients = (
            self.params.model_dump_json(),
            self.data_checksums,
            cells,
            sources.used_by([*imported, *_RENDERING_MODULES], sources.read_modules()),
            [sources.checksum(file) for file in self._own_modules(imported)],
            sorted((f.name, sources.checksum(f)) for f in fixed if f.name != "index.html.j2"),
            sources.installed(),
        )
        return hashlib.sha256(repr(ingredients).encode()).hexdigest()

    def _cells(self) -> list[tuple[str, str, list[str]]]:
        """The notebook without the outputs and counters that JupyterLab saves into it."""
        try:
            return [
                (cell["cell_type"], "".join(cell["source"]), cell["metadata"].get("tags", []))
                for cell in json.loads(self.notebook.read_bytes())["cells"]
            ]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.notebook.name} is not a Jupyter notebook.") from None

    def _own_modules(self, imported: list[str]) -> list[Path]:
        """The analyst's own modules, beside the parameter file, that the notebook imports."""
        names = sorted({name.partition(".")[0] for name in imported} - {"tailwatch"})
        patterns = [pattern for name in names for pattern in (f"{name}.py", f"{name}/**/*.py")]
        return [file for pattern in patterns for file in sorted(self.file.parent.glob(pattern))]


def _python_only(source: bytes) -> bytes:
    lines = source.splitlines()
    return b"\n".join(line for line in lines if not line.startswith((b"%", b"!")))
