"""The Aadhaar study's parameters, and the counts that each input holds."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from tailwatch.anomalies.params import AnomalyData, AnomalyParams, Place
from tailwatch.common.params import Files, Section

Weight = Annotated[float, Field(ge=0, le=1000)]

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


class ReferenceWeights(Section):
    """The shares of the reference method's four engines. One at 0 is not fitted."""

    behaviour: Weight = 0.3
    structure: Weight = 0.3
    trend: Weight = 0.2
    neighbours: Weight = 0.2

    @model_validator(mode="after")
    def _not_all_zero(self) -> Self:
        if not any(dict(self).values()):
            raise ValueError("give at least one engine a weight above 0")
        return self


class ReferenceSettings(Section):
    """The reference method's other settings, as published."""

    rolling_rows: PositiveInt = 7
    trees: PositiveInt = 200
    contamination: float = Field(default=0.05, gt=0, le=0.5)
    autoencoder_units: PositiveInt = 8
    autoencoder_epochs: PositiveInt = 20
    autoencoder_batch: PositiveInt = 256
    lstm_rows: PositiveInt = 14
    lstm_units: PositiveInt = 8
    lstm_epochs: PositiveInt = 2
    lstm_batch: PositiveInt = 128
    neighbours: PositiveInt = 5


class Params(AnomalyParams):
    """Everything that an Aadhaar parameter file may hold."""

    study: Literal["aadhaar"] = "aadhaar"
    title: str = "Unusual Aadhaar update activity"
    data: Data | None = None
    holidays: Place | None = "IN"
    reference_weights: ReferenceWeights = ReferenceWeights()
    reference: ReferenceSettings = ReferenceSettings()
