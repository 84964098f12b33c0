"""The Aadhaar study as a fitted object, and its audit beside the reference method."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.aadhaar import load, models, params
from tailwatch.aadhaar.params import COUNTS, FAMILIES, SIDES, ReferenceWeights
from tailwatch.aadhaar.training import LAYOUT, training_end
from tailwatch.anomalies.alerts import verdicts
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.load import UnitDays
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.cache import cached

_VERDICTS = ["risk", "level", *ReferenceWeights.model_fields, "early_warning"]
REFERENCE_COLUMNS = [f"reference_{name}" for name in _VERDICTS]


class AadhaarEvidence(AlertEvidence):
    """Where the reference runs, every method is tried on the updates of days with both sides."""

    @property
    def not_run(self) -> str | None:
        weights = self.study.params.reference_weights
        if not self.study.layout_.twins:
            return "The reference was not run: it needs both biometric and demographic updates."
        if (weights.structure or weights.trend) and not models.has_tensorflow():
            return "The reference was not run: it needs TensorFlow, which is not installed."
        return None

    @cached_property
    def reference(self) -> pd.DataFrame:
        """The reference's columns of scores.csv; blank if it was not run."""
        days = self.study.dataset_.frame
        params = self.study.params
        if self._reference is None:
            return pd.DataFrame(index=days.index, columns=REFERENCE_COLUMNS, dtype=float)
        engines = cached(models.score)(self._reference, days)
        judged = verdicts(self._planted, days, engines["risk"], params.alerts)
        return engines.assign(**judged)[_VERDICTS].add_prefix("reference_")

    @cached_property
    def _reference(self) -> models.Reference | None:
        days = self.study.dataset_.frame
        params = self.study.params
        training = days[days["date"] <= self.study.train_until_]
        if self.not_run or training[COUNTS].dropna().empty:
            return None
        settings = params.reference_weights, params.model.fit_rows, params.seed
        return cached(models.fit)(training, *settings)

    @property
    def _planted(self) -> Layout:
        return replace(LAYOUT, families=SIDES) if self._reference else super()._planted

    def _comparable(self, days: pd.DataFrame) -> pd.Series:
        return days[COUNTS].notna().all(axis=1) if self._reference else super()._comparable(days)

    def _scores(self, days: pd.DataFrame, on_trial: pd.Series) -> dict[str, Any]:
        scores = super()._scores(days, on_trial)
        if self._reference is None:
            return scores
        theirs = cached(models.score)(self._reference, days, on_trial)["risk"]
        return {"recommended": scores["recommended"], "reference": theirs} | scores


class Aadhaar(AnomalyStudy[params.Params]):
    """Pincodes whose updates or enrolments are unusual for them.

    Name each input, as in `fit(biometric=..., demographic=...)`, or give a dict of them. One
    without a name is known by its columns if it is a frame, and else taken to be biometric.
    """

    Params = params.Params
    main_input = "biometric"

    def score(self, new: Any = None) -> pd.DataFrame:
        """The rows of scores.csv. The reference's columns are blank: see `evaluate().reference`."""
        return super().score(new).assign(**dict.fromkeys(REFERENCE_COLUMNS, np.float32("nan")))

    def _load(self, params: params.Params, earlier: UnitDays | None = None) -> UnitDays:
        return load.load(params, earlier)

    def _training_end(self, days: pd.DataFrame) -> pd.Timestamp:
        return training_end(days, self.params.train_until)

    def _evaluate(self) -> AadhaarEvidence:
        return AadhaarEvidence(self)

    def _inputs(self, data: Any) -> Mapping[str, Any]:
        headers = set(getattr(data, "columns", ()))
        held = {name: data for name, counts in FAMILIES.items() if counts[0] in headers}
        return held or super()._inputs(data)

    @property
    def _count_inputs(self) -> list[str]:
        return list(FAMILIES)
