"""A notebook's link to the build: it collects the finding and writes the result files."""

import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display
from pydantic import BaseModel

from tailwatch import parallel
from tailwatch.common.params import StudyParams
from tailwatch.common.registry import ISSUED, RESULTS_VARIABLE
from tailwatch.cycles import Tracker
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.report import theme
from tailwatch.report.markup import Html, part
from tailwatch.report.progress import show_progress
from tailwatch.report.result_table import ResultTable
from tailwatch.report.sections import LEDGER_FILES, cycle_section, cycle_warnings, data_section
from tailwatch.report.workbook import write_workbook
from tailwatch.tables import Dataset, write_csv

# Characters for the main lists' packed rows. Charts, text and small tables fit in the rest of 5 MB.
_LISTS_ROOM = 3_300_000
_LIST_SHARE = 0.85  # of what the lists before it have left
_SIMULATED = "Simulated data: these figures prove nothing about the world."


class Report:
    """Start one at the top of a notebook, and `finish` it at the end.

    Files are written only under `tailwatch run`, so exploring in JupyterLab never alters a report.
    """

    def __init__(self, params: StudyParams) -> None:
        parallel.configure(params.workers, params.cluster)
        theme.apply()
        self._params = params
        self._folder = os.environ.get(RESULTS_VARIABLE)
        self._tables: dict[str, ResultTable] = {}
        self._sizes: dict[str, int] = {}
        self._summary: dict[str, Any] = {
            "study": params.study,
            "title": params.title,
            "simulated": params.data is None,
            "finding": [],
            "repairs": [],
            "trust": [],
            "checks": [],
            "metrics": {},
        }
        if self._folder is None:
            show_progress()
            display(part("notebook_header", params.title, params.data is None))

    def data(self, dataset: Dataset) -> Html:
        """The data section. The rows set aside and flagged are saved in full."""
        if dataset.params and not dataset.params.same_but_for_data(self._params):
            raise InputError("Report and the study were given different params. Give both one.")
        self._params = dataset.params or self._params
        self._summary |= {"simulated": dataset.simulated, "repairs": dataset.repairs}
        self.save(**{file: dataset.listed(ledger) for ledger, file in LEDGER_FILES.items()})
        rows = pd.util.hash_pandas_object(dataset.frame, index=False).to_numpy()
        self._summary["data"] = {
            "checksum": hashlib.sha256(rows.tobytes()).hexdigest(),
            "rows": dataset.accounts(),
        }
        return data_section(dataset)

    def finding(self, *sentences: str) -> Html:
        """What the report found. The first sentence is its headline in the index.

        What was done about breaks in the data comes second, since the rest depends on it.
        """
        found = [sentence for sentence in sentences if sentence]
        self._summary["finding"] = [*found[:1], *self._summary["repairs"], *found[1:]]
        return part("finding", found, self._summary["repairs"])

    def table(self, table: ResultTable | None) -> Html | None:
        """A main list: whole in the page, and a sheet of results.xlsx."""
        if table is None:
            return None
        self._tables[table.caption] = table
        self._sizes.pop(table.caption, None)  # a cell may be run again
        html = table.html(int(_LIST_SHARE * (_LISTS_ROOM - sum(self._sizes.values()))))
        self._sizes[table.caption] = len(html or "")
        return html

    def issue(self, tracker: Tracker) -> Html:
        """Keep this cycle's list, save the track record, and show what has changed."""
        self.save(track_record=tracker.track_record)
        rows, cycle = tracker.to_issue(), tracker.cycle
        file = cycle.issue(rows, Path(self._folder, ISSUED)) if self._folder else None
        kept = file.name if file and rows is not None else None
        self._summary["cycle"] = {
            "date": cycle.date,
            "previous": cycle.previous,
            "issued": kept,
            "changes": cycle.changes,
            "unmatched_reviews": cycle.reviews.unmatched,
            "warnings": cycle_warnings(cycle),
        }
        return cycle_section(cycle, kept)

    def trust(self, *sentences: str) -> Html:
        """The plain verdict on the evidence, with its figures. Later quick runs quote it."""
        self._summary["trust"] = [sentence for sentence in sentences if sentence]
        return part("paragraph", " ".join(self._summary["trust"]), "trust")

    def answer(self, **answers: bool) -> None:
        """What the headline says, for programs: at the top level of metrics.json."""
        self._summary |= answers

    def record(self, metrics: Mapping[str, Any], checks: Iterable[Check] = ()) -> None:
        """Add to what metrics.json will hold."""
        self._summary["metrics"] |= metrics
        self._summary["checks"] += checks

    def save(self, **frames: pd.DataFrame | None) -> None:
        """Write each frame as `<name>.csv`."""
        for name, frame in frames.items():
            if frame is not None and self._folder is not None:
                write_csv(frame, Path(self._folder, f"{name}.csv"))

    def finish(
        self, metrics: Mapping[str, Any] | None = None, checks: Iterable[Check] = ()
    ) -> None:
        """Write results.xlsx, then metrics.json, which marks the notebook as complete."""
        self.record(metrics or {}, checks)
        summary = _plain(self._summary | {"parameters": self._params.shown()})
        if self._folder is not None:
            warning = [_SIMULATED] if summary["simulated"] else []
            about = [summary["title"], *warning, *summary["finding"]]
            write_workbook(Path(self._folder, "results.xlsx"), [*self._tables.values()], about)
            text = json.dumps(summary, indent=2, ensure_ascii=False, allow_nan=False)
            Path(self._folder, "metrics.json").write_text(text + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    """The value in JSON's own types. An undefined number is null."""
    if isinstance(value, pd.DataFrame):
        labelled = any(value.index.names) or not pd.api.types.is_integer_dtype(value.index)
        value = value.reset_index(drop=not labelled).to_dict("records")
    elif isinstance(value, pd.Series | BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif isinstance(value, np.generic | np.ndarray):
        value = value.tolist()

    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | str):
        return value
    return None if pd.isna(value) else str(value).removesuffix(" 00:00:00")
