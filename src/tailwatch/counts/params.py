"""The counts study's parameters."""

from typing import Literal

from pydantic import Field

from tailwatch.anomalies.params import AnomalyData, AnomalyParams, Period, Simulation
from tailwatch.common.params import Files, Names


class Data(AnomalyData):
    """The log, and what it cannot always show of its own shape."""

    counts: Files
    measures: Names | None = None
    rows: Literal["totals", "events"] | None = None
    period: Period | None = None


class SmallSimulation(Simulation):
    """Simulated counts for 200 branches."""

    size: int = Field(default=40_000, ge=500, le=20_000_000)


class Params(AnomalyParams):
    """Everything that a counts parameter file may hold."""

    study: Literal["counts"] = "counts"
    title: str = "Unusual counts"
    data: Data | None = None
    simulation: SmallSimulation = SmallSimulation()
