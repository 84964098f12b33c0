"""The cargo study's parameters, and the names that its log's columns go by."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from tailwatch.common.params import DataSection, Files, Names, Section, StudyParams, Window

TARGETS = ("discharge", "load")
PORTS = ("previousportid", "nextportid")
ROUTE_AND_HANDLERS = (*PORTS, "stevedorenames")
TRADE = (*ROUTE_AND_HANDLERS, "cargo")
BEFORE_ARRIVAL = ("vesseldwt", "vesseltype", "traveltype", *TRADE, "vesselid")
SEPARATORS = {"stevedorenames": ",", "cargo": " / "}  # of the columns that hold lists
ALL_CARGO, OTHER_CARGO = "All cargo", "Other cargo"
FEWEST_TO_LEARN_FROM = 20  # cargoes; a judgement
_Share = Annotated[float, Field(gt=0, le=1)]


class Data(DataSection):
    calls: Files
    expected: Files | None = None
    reviews: Files | None = None


class Simulation(Section):
    size: int = Field(default=8208, ge=1200, le=2_000_000)
    expected_days: int = Field(default=7, ge=0, le=60)


class Known(Section):
    """Which of the log's columns the planner has before a vessel arrives."""

    previous_port: bool = True
    next_port: bool = True
    stevedores: bool = True
    cargo: bool = True


class Backtest(Section):
    folds: int = Field(default=4, ge=2, le=10)
    later_share: float = Field(default=0.25, ge=0.1, le=0.5)


class Model(Section):
    trees: int = Field(default=64, ge=20, le=2000)
    coverage: float = Field(default=0.9, ge=0.5, le=0.99)


class Smogn(Section):
    k_neighbors: int = Field(default=8, ge=1, le=100)
    perturbation: float = Field(default=0.05, ge=0, le=1)
    threshold: _Share = 0.8
    coefficient: float = Field(default=1.6, gt=0, le=100)
    tails: Literal["both", "high", "low"] = "both"
    sampling: Literal["balance"] | _Share = "balance"


class Lds(Section):
    bin_width: float = Field(default=1000, ge=1, le=1e6)
    min_count: float = Field(default=5, gt=0, le=1e6)
    max_count: float = Field(default=1000, gt=0, le=1e6)
    window: Window = 5
    sigma: float = Field(default=3, gt=0, le=1000)


class Winner(Section):
    """XGBoost's settings for the first candidate. The defaults won the published search."""

    max_depth: int = Field(default=16, ge=1)
    learning_rate: _Share = 0.01944
    gamma: float = Field(default=10.18, ge=0)
    reg_lambda: float = Field(default=6.261, ge=0)
    reg_alpha: float = Field(default=0, ge=0)
    min_child_weight: float = Field(default=4, ge=0)
    subsample: _Share = 0.7212
    colsample_bytree: _Share = 0.8802
    tree_method: Literal["exact", "hist"] = "exact"
    random_state: int = 32


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("give the least value, then a larger one")
    return ends


class Space(Section):
    """SciPy's arguments for the distribution of each setting in `XGBOOST_SPACE`."""

    learning_rate: Annotated[tuple[_Share, _Share], AfterValidator(_rising)] = (0.0001, 0.5)
    max_depth: tuple[PositiveFloat, _Share] = (20, 0.5)
    subsample: tuple[PositiveFloat, PositiveFloat] = (2.5, 1)
    colsample_bytree: tuple[PositiveFloat, PositiveFloat] = (2.5, 1)
    reg_lambda: tuple[NonNegativeFloat, PositiveFloat] = (0, 3)
    min_child_weight: tuple[PositiveFloat, _Share, NonNegativeInt] = (2, 0.4, 1)
    gamma: tuple[PositiveFloat, PositiveFloat, NonNegativeFloat, PositiveFloat] = (2, 6, 0, 10)


class Reference(Section):
    candidates: int = Field(default=30, ge=1, le=10_000)
    inner_folds: int = Field(default=4, ge=2, le=10)
    trees: int = Field(default=300, ge=1, le=10_000)
    keep_deadweight: bool = True
    tree_method: Literal["exact", "hist"] = "hist"
    loss: Literal["median", "mean"] = "median"
    winner: Winner = Winner()
    space: Space = Space()
    smogn: Smogn = Smogn()
    lds: Lds = Lds()

    @property
    def in_full(self) -> bool:
        """Whether it searches at least as widely as by default, and so stands for the method."""
        sizes = ("candidates", "inner_folds", "trees")
        return all(getattr(self, size) >= getattr(Reference(), size) for size in sizes)


def _known_targets(targets: tuple[str, ...]) -> tuple[str, ...]:
    if unknown := [target for target in targets if target not in TARGETS]:
        raise ValueError(f"'{unknown[0]}' is not a target; choose from discharge and load")
    return targets


class Params(StudyParams):
    study: Literal["cargo"] = "cargo"
    title: str = "Cargo forecast"
    data: Data | None = None
    simulation: Simulation = Simulation()
    targets: Annotated[Names, Field(min_length=1), AfterValidator(_known_targets)] | None = None
    cargo_types: Names | None = Field(default=None, min_length=1)
    known_in_advance: Known = Known()
    backtest: Backtest = Backtest()
    model: Model = Model()
    reference: Reference = Reference()
