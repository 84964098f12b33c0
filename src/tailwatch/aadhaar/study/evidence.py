"""The audit, with the reference method beside the others."""

from functools import cached_property
from typing import Any

import pandas as pd

from tailwatch.aadhaar.evaluate import fusion
from tailwatch.aadhaar.models import detector
from tailwatch.aadhaar.params import COUNTS, ReferenceWeights
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.models import networks
from tailwatch.anomalies.models.detector import Detector
from tailwatch.anomalies.models.fusion import risk
from tailwatch.anomalies.study.evidence import AlertEvidence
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
        if (weights.structure or weights.trend) and not networks.installed():
            return "The reference was not run: it needs TensorFlow, which is not installed."
        return None

    @cached_property
    def reference(self) -> pd.DataFrame:
        """The reference's columns of scores.csv; blank if it was not run."""
        days, params = self.study.dataset_.frame, self.study.params
        if self._reference is None:
            return pd.DataFrame(index=days.index, columns=REFERENCE_COLUMNS, dtype=float)
        engines = cached(detector.score)(self._reference, days)
        verdicts = fusion.fuse(days, engines, params.reference_weights, params.alerts)
        return verdicts[_VERDICTS].add_prefix("reference_")

    @cached_property
    def _reference(self) -> Detector | None:
        days, params = self.study.dataset_.frame, self.study.params
        training = days[days["date"] <= self.study.train_until_]
        if self.not_run or training[COUNTS].dropna().empty:
            return None
        unfitted = detector.reference(params.model, params.reference_weights)
        return cached(detector.fit)(unfitted, training, params.seed)

    @property
    def _planted(self) -> Layout:
        return self._reference.layout if self._reference else super()._planted

    def _comparable(self, days: pd.DataFrame) -> pd.Series:
        return days[COUNTS].notna().all(axis=1) if self._reference else super()._comparable(days)

    def _scores(self, days: pd.DataFrame, on_trial: pd.Series) -> dict[str, Any]:
        scores = super()._scores(days, on_trial)
        if self._reference is None:
            return scores
        engines = cached(detector.score)(self._reference, days, on_trial)
        theirs = risk(engines, self.study.params.reference_weights.in_use())
        return {"recommended": scores["recommended"], "reference": theirs} | scores
