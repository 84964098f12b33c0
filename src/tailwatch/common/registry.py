"""The studies, and where each one's parameters, loader and notebook are."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).parents[1]
CHECKOUT = PACKAGE.parents[1]
TEMPLATES = PACKAGE / "report" / "templates"
RESULTS_VARIABLE = "TAILWATCH_RESULTS"  # tells a running notebook where its result files go
SCOPE_VARIABLE = "TAILWATCH_CACHE_SCOPE"  # and, if it is unedited, which cached steps are its own
ISSUED_VARIABLE = "TAILWATCH_ISSUED"  # and where the lists of earlier cycles are
ISSUED = "issued"
# Python's collector starts after 700 new objects, which makes it a tenth of the time of an import.
COLLECT_AFTER = 100_000
PARTS = "by"  # the folder of a report's parts


@dataclass(frozen=True)
class StudyEntry:
    name: str
    package: str
    engine: str | None = None  # the package that has its page, where that is shared

    def room(self, name: str) -> ModuleType:
        """One of the study's modules, imported only when it is needed."""
        return import_module(f"tailwatch.{self.package}.{name}")

    @property
    def findings(self) -> ModuleType:
        return import_module(f"tailwatch.{self.engine or self.package}.findings")

    @property
    def notebook(self) -> Path:
        return _shipped("notebooks", "notebooks", f"{self.name}.ipynb")

    @property
    def example(self) -> Path:
        return _shipped("params", "examples", f"{self.name}.yaml")


def _shipped(in_checkout: str, in_wheel: str, name: str) -> Path:
    installed = PACKAGE / in_wheel / name
    return installed if installed.exists() else CHECKOUT / in_checkout / name


STUDIES = {
    study.name: study
    for study in (
        StudyEntry("overruns", "overruns"),
        StudyEntry("cargo", "cargo"),
        StudyEntry("aadhaar", "aadhaar", "anomalies"),
        StudyEntry("counts", "counts", "anomalies"),
        StudyEntry("imbalanced", "balancing"),
    )
}
