"""The Aadhaar study as a fitted object, and its audit beside the reference method."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.aadhaar import load, models, params
from tailwatch.aadhaar.params import COUNTS, FAMILIES, SIDES, ReferenceWeights
from tailwatch.anomalies.alerts import verdicts
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.cache import cached

_VERDICTS = ["risk", "level", *ReferenceWeights.model_fields, "early_warning"]
REFERENCE_COLUMNS = [f"reference_{name}" for name in _VERDICTS]


class AadhaarEvidence(AlertEvidence):
    """It also has the published method's `features` and its scores, in `reference`.

    Where that method runs, all are tried on the updates of days with both sides.
    """

    def __init__(self, study: "Aadhaar") -> None:
        super().__init__(study)
        days, weights = study.dataset_.frame, study.params.reference_weights
        self.features = models.ratios(days, study.params.reference.rolling_rows)
        opening = "The published method was not run: it needs"
        if self.features["date"].gt(study.train_until_).all():
            self.not_run = f"{opening} both biometric and demographic updates to learn from."
        elif (weights.structure or weights.trend) and not find_spec("tensorflow"):
            self.not_run = f"{opening} TensorFlow, which is not installed."
        else:
            self._layout, self._needed = replace(load.LAYOUT, families=SIDES), len(COUNTS)

    @cached_property
    def reference(self) -> pd.DataFrame:
        """The reference's columns of scores.csv; blank if it was not run."""
        days = self.study.dataset_.frame
        if self.not_run:
            return pd.DataFrame(index=days.index, columns=REFERENCE_COLUMNS, dtype=float)
        engines = self._engines.loc[0].reindex(days.index)
        judged = verdicts(self._layout, days, engines["risk"], self.study.params.alerts)
        return engines.assign(**judged).add_prefix("reference_")[REFERENCE_COLUMNS]

    @cached_property
    def _engines(self) -> pd.DataFrame:
        """The reference's scores for the days as they are, and then for each planted copy."""
        study, copies = self.study, [self.study.dataset_.frame, *self._copies]
        return cached(models.scores)(copies, study.train_until_, self._settings)

    def _scores(self, number: int) -> dict[str, Any]:
        reference = {} if self.not_run else {"reference": self._engines["risk"][number + 1]}
        return super()._scores(number) | reference


class Aadhaar(AnomalyStudy[params.Params]):
    """Pincodes whose updates or enrolments are unusual for them.

    Name each input, as in `fit(biometric=..., demographic=...)`, or give a dict of them. One
    without a name is known by its columns if it is a frame, and else taken to be biometric.
    Fitted, it has `dataset_`, `layout_` (what its columns mean), `train_until_`, `scores_`,
    `alerts_` (the list), `carried_` (your columns) and the model's own `scan_` and `episodes_`.
    """

    Params = params.Params
    main_input = "biometric"
    _count_inputs = tuple(FAMILIES)
    _load = staticmethod(load.load)

    def score(self, new: Any = None) -> pd.DataFrame:
        """The rows of scores.csv. The reference's columns are blank: see `evaluate().reference`."""
        return super().score(new).assign(**dict.fromkeys(REFERENCE_COLUMNS, np.float32("nan")))

    def _evaluate(self) -> AadhaarEvidence:
        return AadhaarEvidence(self)

    def _inputs(self, data: Any) -> Mapping[str, Any]:
        headers = set(getattr(data, "columns", ()))
        held = {name: data for name, counts in FAMILIES.items() if counts[0] in headers}
        return held or super()._inputs(data)
