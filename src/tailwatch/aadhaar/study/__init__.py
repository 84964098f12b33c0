"""The Aadhaar study as a fitted object."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.aadhaar import load, params
from tailwatch.aadhaar.params import FAMILIES
from tailwatch.aadhaar.study.evidence import REFERENCE_COLUMNS, AadhaarEvidence
from tailwatch.aadhaar.training import training_end
from tailwatch.anomalies.load import UnitDays
from tailwatch.anomalies.study import AnomalyStudy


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
