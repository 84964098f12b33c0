"""The Aadhaar study's parameters, and the counts that each input holds."""

from typing import Literal, Self

from pydantic import model_validator

from tailwatch.anomalies.params import AnomalyData, AnomalyParams, EngineWeights, Place, Weight
from tailwatch.common.params import Files

SIDES = {
    "biometric": ["bio_age_5_17", "bio_age_17_"],
    "demographic": ["demo_age_5_17", "demo_age_17_"],
}
COUNTS = [count for side in SIDES.values() for count in side]
FAMILIES = SIDES | {"enrolment": ["age_0_5", "age_5_17", "age_18_greater"]}


class Data(AnomalyData):
    """The published counts, of one kind or several."""

    biometric: Files | None = None
    demographic: Files | None = None
    enrolment: Files | None = None

    @model_validator(mode="after")
    def _has_counts(self) -> Self:
        if not (self.biometric or self.demographic or self.enrolment):
            raise ValueError("name your files under 'biometric', 'demographic' or 'enrolment'")
        return self


class ReferenceWeights(EngineWeights):
    """The reference method's four engines."""

    behaviour: Weight = 0.3
    structure: Weight = 0.3
    trend: Weight = 0.2
    neighbours: Weight = 0.2


class Params(AnomalyParams):
    """Everything that an Aadhaar parameter file may hold."""

    study: Literal["aadhaar"] = "aadhaar"
    title: str = "Unusual Aadhaar update activity"
    data: Data | None = None
    holidays: Place | None = "IN"
    reference_weights: ReferenceWeights = ReferenceWeights()
