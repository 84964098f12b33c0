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
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.load import UnitDays
from tailwatch.anomalies.study import AlertEvidence, AnomalyStudy
from tailwatch.cache import cached

_VERDICTS = ["risk", "level", *ReferenceWeights.model_fields, "early_warning"]
REFERENCE_COLUMNS = [f"reference_{name}" for name in _VERDICTS]


class AadhaarEvidence(AlertEvidence):
    """It also has the published method's `features` and its scores, in `reference`.

    Where that method runs, all are tried on the updates of days with both sides.
    """

    @cached_property
    def not_run(self) -> str:  # type: ignore[override]
        weights, opening = self.study.params.reference_weights, "The published method was not run"
        if self.features["date"].gt(self.study.train_until_).all():
            return f"{opening}: it needs both biometric and demographic updates to learn from."
        if (weights.structure or weights.trend) and not find_spec("tensorflow"):
            return f"{opening}: it needs TensorFlow, which is not installed."
        return ""

    @cached_property
    def features(self) -> pd.DataFrame:
        """The reference's four features, before they are standardised."""
        return models.ratios(self.study.dataset_.frame, self.study.params.reference.rolling_rows)

    @cached_property
    def reference(self) -> pd.DataFrame:
        """The reference's columns of scores.csv; blank if it was not run."""
        days = self.study.dataset_.frame
        if self._reference is None:
            return pd.DataFrame(index=days.index, columns=REFERENCE_COLUMNS, dtype=float)
        engines = cached(models.Reference.score)(self._reference, days)
        judged = verdicts(self._planted, days, engines["risk"], self.study.params.alerts)
        return engines.assign(**judged)[_VERDICTS].add_prefix("reference_")

    @cached_property
    def _reference(self) -> models.Reference | None:
        days, params = self.study.dataset_.frame, self.study.params
        model = models.Reference(params.reference_weights, params.reference)
        given = days[days["date"] <= self.study.train_until_], params.model.fit_rows, params.seed
        return None if self.not_run else cached(models.Reference.fit)(model, *given)

    @property
    def _planted(self) -> Layout:
        return replace(load.LAYOUT, families=SIDES) if self._reference else super()._planted

    def _comparable(self, days: pd.DataFrame) -> pd.Series:
        return days[COUNTS].notna().all(axis=1) if self._reference else super()._comparable(days)

    def _scores(self, days: pd.DataFrame, on_trial: pd.Series) -> dict[str, Any]:
        scores = super()._scores(days, on_trial)
        if model := self._reference:
            scores["reference"] = cached(models.Reference.score)(model, days, on_trial)["risk"]
        return scores


class Aadhaar(AnomalyStudy[params.Params]):
    """Pincodes whose updates or enrolments are unusual for them.

    Name each input, as in `fit(biometric=..., demographic=...)`, or give a dict of them. One
    without a name is known by its columns if it is a frame, and else taken to be biometric.

    Fitted, it has `dataset_`, `layout_` (what its columns mean), `train_until_`, `scores_` (every
    pincode-day with its expected counts) and `alerts_` (the list). `scan_` and `episodes_` are the
    model's working arrays and episodes, by position; `follow` gives them with names and dates.
    """

    Params = params.Params
    main_input = "biometric"
    _count_inputs = tuple(FAMILIES)

    def score(self, new: Any = None) -> pd.DataFrame:
        """The rows of scores.csv. The reference's columns are blank: see `evaluate().reference`."""
        return super().score(new).assign(**dict.fromkeys(REFERENCE_COLUMNS, np.float32("nan")))

    def _load(self, params: params.Params, earlier: UnitDays | None = None) -> UnitDays:
        return load.load(params, earlier)

    def _evaluate(self) -> AadhaarEvidence:
        return AadhaarEvidence(self)

    def _inputs(self, data: Any) -> Mapping[str, Any]:
        headers = set(getattr(data, "columns", ()))
        held = {name: data for name, counts in FAMILIES.items() if counts[0] in headers}
        return held or super()._inputs(data)
