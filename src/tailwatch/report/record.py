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
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.params import StudyParams
from tailwatch.report import show, theme
from tailwatch.report.data_section import LEDGER_FILES, data_section
from tailwatch.report.markup import Html, part
from tailwatch.report.progress import show_progress
from tailwatch.studies import RESULTS_VARIABLE, TEMPLATES
from tailwatch.tables import Dataset, write_csv


class Report:
    """Start one at the top of a notebook, and `finish` it at the end.

    Files are written only under `tailwatch run`, so exploring in JupyterLab never alters a report.
    """

    def __init__(self, params: StudyParams) -> None:
        parallel.configure(params.workers, params.cluster)
        theme.apply()
        self._params = params
        self._folder = os.environ.get(RESULTS_VARIABLE)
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
            style = Html((TEMPLATES / "parts.css").read_text(encoding="utf-8"))
            show_progress()
            display(part("notebook_header", style, params.title, params.data is None))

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
        return part("finding", self._summary["finding"])

    def trust(self, *sentences: str) -> Html | None:
        """The plain verdict on the evidence, with its figures. Later quick runs quote it."""
        self._summary["trust"] = [sentence for sentence in sentences if sentence]
        return show.text(*sentences)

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
        """Write metrics.json, which marks the notebook as complete."""
        self.record(metrics or {}, checks)
        summary = _plain(self._summary | {"parameters": self._params.shown()})
        if self._folder is not None:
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
