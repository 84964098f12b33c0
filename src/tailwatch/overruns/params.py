"""The overruns study's parameter file."""

from collections.abc import Iterable
from itertools import combinations, pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tailwatch.common.params import DataSection, Files, Month, Names, Section, StudyParams
from tailwatch.errors import InputError, did_you_mean

MOTION_FEATURES = (
    *("V_fin_1m", "V_fin_3m", "A_fin", "EWMA_V_fin", "V_exp_1m", "V_exp_3m", "A_exp"),
    *("V_phys_1m", "V_phys_3m", "A_phys", "schedule_deviation_change", "completion_date_drift"),
    *("Z_peer_V_fin", "trajectory_risk_score"),
)
STATE_FEATURES = (
    *("cost_revision_ratio", "expenditure_to_baseline"),
    *("schedule_deviation_months", "financial_physical_gap"),
    *("sector_clean", "scale_bucket", "C_base", "project_age_months", "observation_number"),
)
REFERENCE_FEATURES = MOTION_FEATURES + STATE_FEATURES


def refuse_leaks(names: Iterable[str]) -> None:
    """Stop at a feature that is off the whitelist, as any outcome or name of one is."""
    for name in names:
        if name not in REFERENCE_FEATURES:
            hint = did_you_mean(name, REFERENCE_FEATURES)
            raise InputError(f"'{name}' is not a reference feature, and any other may leak.{hint}")


class Status(Section):
    """What the values of the status column mean. `other` is stopped, or not yet started."""

    running: Names = ()
    completed: Names = ()
    other: Names = ()

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        for (first, names), (second, others) in combinations(self, 2):
            if both := set(map(str.casefold, names)) & set(map(str.casefold, others)):
                raise ValueError(f"'{min(both)}' is listed as both {first} and {second}")
        return self


class Data(DataSection):
    reports: Files
    status: Status | None = None
    reviews: Files | None = None
    proposals: Files | None = None


class Simulation(Section):
    size: int = Field(default=200_000, ge=500, le=20_000_000)


class Overrun(Section):
    """How much growth counts as an overrun."""

    cost_percent: float = Field(default=5, gt=0, le=1000)
    schedule_months: int = Field(default=3, ge=1, le=120)


class Fold(Section):
    """Test months, both ends included. Training may be made to end early with `train_until`."""

    test_from: Month
    test_to: Month
    train_until: Month | None = None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.test_to < self.test_from:
            raise ValueError("test_to is before test_from")
        if self.train_until and self.train_until >= self.test_from:
            raise ValueError("train_until must be before test_from")
        return self


class Signal(Section):
    """One part of the trajectory risk score: 0 at `zero`, 1 at `one`, and linear between them."""

    weight: float = Field(ge=0)
    zero: float
    one: float

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if self.zero == self.one:
            raise ValueError("zero and one must differ")
        return self


SIGNALS = {
    "V_fin_1m": Signal(weight=0.25, zero=3, one=0),
    "A_fin": Signal(weight=0.15, zero=0, one=-2),
    "cost_revision_ratio": Signal(weight=0.15, zero=1, one=1.25),
    "schedule_deviation_change": Signal(weight=0.15, zero=0, one=6),
    "Z_peer_V_fin": Signal(weight=0.15, zero=0, one=-2),
    "financial_physical_gap": Signal(weight=0.10, zero=0, one=20),
}


class Reference(Section):
    """The published method. Every default is as published, but for `subsample_freq`."""

    features: Names = Field(default=REFERENCE_FEATURES, min_length=1)
    speed_reports: int = Field(default=3, ge=1, le=36)
    ewma_alpha: float = Field(default=0.3, gt=0, le=1)
    min_peers: int = Field(default=5, ge=2)
    signals: dict[str, Signal] = SIGNALS
    min_signals: int = Field(default=2, ge=1, le=len(SIGNALS))
    spent_at_least: float = 0.9
    late_at_least: float = 12
    speed_at_most: float = 0
    smoothed_speed_below: float = 0.5
    peer_z_below: float = -1
    alert_score: float = Field(default=0.8, gt=0.5, le=1)
    quiet_score: float = Field(default=0.2, ge=0, lt=0.5)
    first_report: int = Field(default=3, ge=1, le=100)
    withheld_share: float = Field(default=0.2, gt=0, lt=1)
    trees: int = Field(default=150, ge=1, le=5000)
    learning_rate: float = Field(default=0.05, gt=0, le=1)
    depth: int = Field(default=5, ge=1, le=16)
    leaves: int = Field(default=31, ge=2, le=4096)
    min_child_samples: int = Field(default=50, ge=1, le=100_000)
    subsample: float = Field(default=0.8, ge=0.1, le=1)
    subsample_freq: int = Field(default=1, ge=0, le=5000)
    colsample_bytree: float = Field(default=0.8, gt=0, le=1)

    @field_validator("features")
    @classmethod
    def _computed_here(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        refuse_leaks(names)
        return tuple(dict.fromkeys(names))

    @field_validator("signals", mode="before")
    @classmethod
    def _published_unless_given(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name in given.keys() - SIGNALS.keys():
            raise ValueError(f"'{name}' is not a signal.{did_you_mean(str(name), SIGNALS)}")
        changed = {n: dict(SIGNALS[n]) | v for n, v in given.items() if isinstance(v, dict)}
        return SIGNALS | given | changed


PUBLISHED = Reference()


class Recommended(Section):
    """What the recommended model may spend."""

    trees: int = Field(default=100, ge=10, le=5000)
    max_reports: int = Field(default=15_000, ge=1000, le=10_000_000)


class Params(StudyParams):
    study: Literal["overruns"] = "overruns"
    title: str = "Project overruns"
    data: Data | None = None
    simulation: Simulation = Simulation()
    as_of: Month | None = None
    horizon_months: int = Field(default=12, ge=1, le=60)
    overrun: Overrun = Overrun()
    cost_tiers: tuple[Annotated[float, Field(gt=0)], ...] = ()
    delay_cost_percent: float = Field(default=5, ge=0, le=1000)
    rank_by: Literal["expected_loss", "risk"] = "expected_loss"
    money_unit: str = Field(default="", max_length=30)
    capacity: int = Field(default=20, ge=1, le=200)
    alert_risk: float = Field(default=0.5, gt=0, lt=1)
    folds: tuple[Fold, ...] = Field(default=(), max_length=60)
    reference: Reference = Reference()
    recommended: Recommended = Recommended()

    @property
    def unit(self) -> str:
        """The label for amounts; the simulator's are in crore."""
        return self.money_unit or ("crore" if self.data is None else "")

    @field_validator("cost_tiers")
    @classmethod
    def _rising(cls, tiers: tuple[float, ...]) -> tuple[float, ...]:
        if any(low >= high for low, high in pairwise(tiers)):
            raise ValueError("list the cut points from smallest to largest, each once")
        return tiers

    @field_validator("folds")
    @classmethod
    def _apart(cls, folds: tuple[Fold, ...]) -> tuple[Fold, ...]:
        ordered = tuple(sorted(folds, key=lambda fold: fold.test_from))
        for early, late in pairwise(ordered):
            if late.test_from <= early.test_to:
                raise ValueError(f"two folds both test {late.test_from}; give each month to one")
        return ordered
