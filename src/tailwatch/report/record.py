"""A fitted study's page, one method for each section, and its result files."""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from IPython.display import display
from pydantic import BaseModel

from tailwatch import parallel
from tailwatch.base.study import Study
from tailwatch.common import fmt
from tailwatch.common.registry import ISSUED, PARTS, RESULTS_VARIABLE, STUDIES
from tailwatch.cycles import Tracker
from tailwatch.report import split, theme
from tailwatch.report.lab import watch_cells
from tailwatch.report.markup import Html, part
from tailwatch.report.result_table import ResultTable
from tailwatch.report.sections import LEDGER_FILES, cycle_section, cycle_warnings, data_section
from tailwatch.report.workbook import write_workbook
from tailwatch.tables import Dataset, write_csv

# Characters that any one list may pack. The build then cuts the largest until the page fits.
_LIST_ROOM = 4_800_000
_SIMULATED = "Simulated data: these figures prove nothing about the world."

_Study = TypeVar("_Study", bound=Study)


class Report(Generic[_Study]):
    """`Report.of(study)` gives the study's own kind, with a method for each section of its page.

    Files are written by `finish`, and only under `tailwatch run`, so exploring in JupyterLab never
    alters a report. With `split_by`, each part is a report of its own: `part` is its value,
    `own` picks its rows, and `whole` is the report that it belongs to.
    """

    def __init__(self, study: _Study) -> None:
        self.study, self.whole = study, self
        self.part: str | None = None
        self.evidence: Any = None
        self._members: pd.Index | None = None
        self._tracked: tuple[Dataset, Tracker] | None = None
        self._folder = os.environ.get(RESULTS_VARIABLE)
        self._tables: dict[str, ResultTable] = {}
        self._summary: dict[str, Any] = {"finding": [], "trust": [], "checks": []}
        parallel.configure(study.params.workers, study.params.cluster)
        if self._folder is None:
            theme.apply()
            watch_cells()
            display(part("notebook_header", study.params.title, study.params.data is None))

    def __repr__(self) -> str:
        sections = [name for name in vars(type(self)) if name[0] != "_"]
        return f"The report “{self.study.params.title}”, with {fmt.listing(sections)}."

    @staticmethod
    def of(study: Study) -> Any:
        """The report of this study, which may be fitted afterwards."""
        return STUDIES[study.params.study].findings.StudyReport(study)

    @property
    def tracker(self) -> Tracker:
        """The whole study's list, marked with what is new or dismissed, and its track record."""
        whole = self.whole
        if whole._tracked is None or whole._tracked[0] is not self.study.dataset_:
            whole._tracked = self.study.dataset_, self.study.tracker()
        return whole._tracked[1]

    def own(self, rows: pd.DataFrame, key: str) -> pd.DataFrame:
        """The rows that belong in this report. `key` is the column that `_labels` is indexed by."""
        return rows if self._members is None else rows[self._members.get_indexer(rows[key]) >= 0]

    def data(self) -> Html:
        """The account of the rows read, and of what was done about breaks in them."""
        self._parts()  # a mistaken split_by stops the run before the slow steps
        return data_section(self.study.dataset_)

    def finding(self, *sentences: str | None) -> Html:
        """What the report found. The first sentence is its headline.

        The analyst's edits come second, since they change the answer.
        """
        headline, *rest = filter(None, sentences)
        edits = () if self.part else self.study.dataset_.edits
        self._summary["finding"] = [headline, *edits, *rest]
        return part("finding", self._summary["finding"])

    def table(self, table: ResultTable | None) -> Html | None:
        """A main list: whole in the page, and in results.xlsx with any inner list's `sheet`."""
        if table is None:
            return None
        table = dataclasses.replace(table, file=None) if self.part else table
        self._tables[table.caption] = table
        if table.within and (inner := table.within.table).sheet:
            self._tables[inner.caption] = inner
        return table.html(_LIST_ROOM)

    def since_last_list(self) -> Html | None:
        """How the whole list differs from the last one issued. A part shows only its New marks."""
        return None if self.part else cycle_section(self.tracker)

    def trust(self, evidence: Any) -> Html:
        """How far to trust the report. Later quick runs quote it, and `finish` saves its files."""
        self.evidence = evidence
        self._summary["trust"] = list(filter(None, self._trust(evidence)))
        self._summary["checks"] = evidence.checks
        return part("paragraph", self._summary["trust"], "trust")

    def save(self, **frames: pd.DataFrame | None) -> None:
        """Write each frame as `<name>.csv`."""
        for name, frame in frames.items():
            if frame is not None and self._folder is not None:
                write_csv(frame, Path(self._folder, f"{name}.csv"))

    def finish(self) -> None:
        """Write the result files, issue the list, and write metrics.json to mark the run whole."""
        if self._folder is None:
            return
        folder, params, dataset = Path(self._folder), self.study.params, self.study.dataset_
        self.save(**{file: dataset.listed(ledger) for ledger, file in LEDGER_FILES.items()})
        self.save(**self._files(), track_record=self.tracker.track_record)
        self._write_workbook(folder / "results.xlsx", params.title)
        parts = self._parts()
        for value, name in split.file_names(parts).items():
            # A new report, and not a copy, so that nothing worked out for the whole can reach it.
            report = type(self)(self.study)
            report.whole, report.part, report._members = self, value, parts[value].unique()
            report._write_part(folder / PARTS, name)
        rows = pd.util.hash_pandas_object(dataset.frame, index=False).to_numpy()
        summary = {
            "study": params.study,
            "title": params.title,
            "simulated": dataset.simulated,
            "repairs": dataset.repairs,
            "data": {"checksum": sha256(rows.tobytes()).hexdigest(), "rows": dataset.accounts()},
            "parameters": params.shown(),
            **self._summary,
            "finding": self._found(),
            "metrics": self._metrics(),
            "cycle": self._issue(folder / ISSUED),
        }
        # JSON has no NaN or infinity, so they become null.
        strict = json.loads(json.dumps(summary, default=_plain), parse_constant=lambda _: None)
        (folder / "metrics.json").write_text(json.dumps(strict))

    def _tested(self, *names: str) -> dict[str, Any]:
        """These parts of the evidence, by name; none in a quick run."""
        return {name: getattr(self.evidence, name) for name in names if self.evidence}

    def _trust(self, evidence: Any) -> Iterable[str | None]:
        """The verdict. Its first sentence is in counts, names nobody, and stands on every part."""
        return []

    def _files(self) -> Mapping[str, pd.DataFrame | None]:
        """The result files, by name. `evidence` is None in a quick run."""
        return {}

    def _metrics(self) -> Mapping[str, Any]:
        return {}

    def _labels(self) -> pd.DataFrame:
        """A row for each item, indexed by its key, with each column that `split_by` may name."""
        return pd.DataFrame()

    def _part_sections(self) -> Mapping[str, Html | None]:
        """A part's page, by heading. It holds no row, name or figure of another part."""
        return {}

    def _parts(self) -> dict[str, pd.Index]:
        params = self.study.params
        return split.members(self._labels(), params) if params.split_by else {}

    def _write_part(self, folder: Path, name: str) -> None:
        """Its workbook, and the sections from which the build makes its page."""
        title = f"{self.study.params.title}: {self.part}"
        sections = {heading: html for heading, html in self._part_sections().items() if html}
        folder.mkdir(exist_ok=True)
        self._write_workbook(folder / f"{name}.xlsx", title)
        (folder / f"{name}.json").write_text(json.dumps({"title": title, "sections": sections}))

    def _write_workbook(self, file: Path, title: str) -> None:
        warning = [_SIMULATED] if self.study.dataset_.simulated else []
        write_workbook(file, self._tables.values(), [title, *warning, *self._found()])

    def _found(self) -> list[str]:
        repairs = () if self.part else self.study.dataset_.repairs
        return list(dict.fromkeys([*self._summary["finding"], *repairs]))

    def _issue(self, folder: Path) -> dict[str, Any]:
        rows, cycle = self.tracker.to_issue(), self.tracker.cycle
        file = cycle.issue(rows, folder)
        date = cycle.date if cycle.dated else None
        items = (f"{date} {key}".encode() for key in cycle.unseen)
        return {
            "date": date,
            "previous": cycle.previous,
            "issued": file.name if file and rows is not None else None,
            "changes": cycle.changes,
            "new_items": [sha256(item).hexdigest()[:16] for item in items],
            "unmatched_reviews": cycle.reviews.unmatched,
            "warnings": cycle_warnings(cycle),
        }


def _plain(value: Any) -> Any:
    """What stands in metrics.json for a value that JSON has no type for."""
    if isinstance(value, pd.DataFrame):
        labelled = any(value.index.names) or not pd.api.types.is_integer_dtype(value.index)
        return value.reset_index(drop=not labelled).rename(columns=str).to_dict("records")
    if isinstance(value, pd.Series | BaseModel | Mapping):
        return {str(key): item for key, item in dict(value).items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if dataclasses.is_dataclass(value):
        return vars(value)
    return None if pd.isna(value) else str(value).removesuffix(" 00:00:00")
