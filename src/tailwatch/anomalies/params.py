"""The parameters that every study of counts has."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tailwatch.common.params import DataSection, Day, Files, Section, StudyParams

Period = Literal["day", "week", "fortnight", "half-month", "month", "quarter"]


def known_place(place: str) -> str | None:
    """A country, or a country and its region, as the `holidays` package names them; or `none`."""
    if place.lower() == "none":
        return None
    import holidays

    country, _, region = place.strip().upper().partition("-")
    try:
        regions = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
    except NotImplementedError:
        raise ValueError(f"'{place}' is not a known country code, such as GB or US-IL") from None
    if region and region not in regions:
        known = ", ".join(regions.values()) or "none"
        raise ValueError(f"{country} has no region '{region}'. Its regions are: {known}")
    return f"{country}-{regions[region]}" if region else country


Place = Annotated[str, AfterValidator(known_place)]


class Simulation(Section):
    """The simulated counts used when there is no `data`."""

    size: int = Field(default=100_000, ge=500, le=20_000_000)
    days: int = Field(default=200, ge=60, le=3650)
    anomalies: float = Field(default=0.002, ge=0, le=0.05)


class Alerts(Section):
    """What counts as a finding, a level or an early warning."""

    false_discovery_rate: float = Field(default=0.1, gt=0, le=0.5)
    monitor: float = Field(default=0.4, gt=0, lt=1)
    high_risk: float = Field(default=0.7, gt=0, le=1)
    warning_rise: float = Field(default=0.15, gt=0, lt=1)
    warning_days: int = Field(default=7, ge=1, le=365)
    current_days: int = Field(default=14, ge=1, le=3650)

    @model_validator(mode="after")
    def _levels_in_order(self) -> Self:
        if self.monitor >= self.high_risk:
            raise ValueError(f"monitor ({self.monitor}) must be below high_risk ({self.high_risk})")
        return self


class Model(Section):
    """The most rows that the reference and added models learn from; a neighbourhood's size."""

    fit_rows: int = Field(default=40_000, ge=1000, le=1_000_000)
    neighbours: int = Field(default=8, ge=2, le=50)


class Audit(Section):
    """How much is planted when the report tests itself."""

    plants: int = Field(default=600, ge=0, le=10_000)
    rows: int = Field(default=120_000, ge=1000, le=10_000_000)


class AnomalyData(DataSection):
    """The inputs beside the counts."""

    coordinates: Files | None = None
    reviews: Files | None = None


class AnomalyParams(StudyParams):
    """The keys beside `data`."""

    simulation: Simulation = Simulation()
    holidays: Place | None = None
    train_until: Day | None = None
    alerts: Alerts = Alerts()
    model: Model = Model()
    audit: Audit = Audit()
