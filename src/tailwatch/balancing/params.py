"""The imbalanced study's parameters."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tailwatch.common.params import DataSection, Files, Names, Section, StudyParams, Window

Point = tuple[float, Annotated[float, Field(ge=0, le=1)]]


class Reading(DataSection):
    new: Files | None = None
    reviews: Files | None = None


class Data(Reading):
    table: Files


class Simulation(Section):
    size: int = Field(default=800, ge=100, le=5_000_000)
    new: int = Field(default=100, ge=0, le=1_000_000)


class Rare(Section):
    """Which targets are rare: by the box plot, unless `points` are given."""

    tails: Literal["both", "high", "low"] = "both"
    coefficient: float = Field(default=1.5, gt=0, le=100)
    points: tuple[Point, ...] | None = Field(default=None, min_length=2)
    threshold: float = Field(default=0.8, gt=0, le=1)


class Smogn(Section):
    k_neighbors: int = Field(default=5, ge=1, le=100)
    perturbation: float = Field(default=0.02, ge=0, le=1)


class Lds(Section):
    bins: int = Field(default=30, ge=2, le=1000)
    bin_width: float | None = Field(default=None, gt=0)
    min_count: float = Field(default=1, gt=0, le=1e6)
    max_count: float | None = Field(default=None, gt=0, le=1e6)
    window: Window = 5
    sigma: float = Field(default=3, gt=0, le=1000)


class Search(Section):
    folds: int = Field(default=4, ge=2, le=20)
    inner_folds: int = Field(default=4, ge=2, le=20)
    candidates: int = Field(default=8, ge=1, le=1000)
    shortlist: int = Field(default=3, ge=1, le=1000)
    members: int = Field(default=3, ge=1, le=20)
    trees: int = Field(default=200, ge=1, le=20_000)
    tolerance: float = Field(default=0.04, ge=0, le=10)
    max_stretch: float = Field(default=0.1, ge=0, le=1)


class Params(StudyParams):
    study: Literal["imbalanced"] = "imbalanced"
    title: str = "Does balancing help?"
    data: Data | None = None
    target: str | None = None
    ignore: Names = ()
    group: str | None = None
    time: str | None = None
    rare: Rare = Rare()
    smogn: Smogn = Smogn()
    lds: Lds = Lds()
    search: Search = Search()
    simulation: Simulation = Simulation()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.data is not None and self.target is None:
            raise ValueError("'target' is required: name the column to predict")
        named = [*dict.fromkeys([*self.ignore, self.group]), self.time, self.target]
        for role, name in {"target": self.target, "time": self.time}.items():
            if name is not None and named.count(name) > 1:
                raise ValueError(f"'{name}' is the {role}: remove it from the other keys")
        if (points := self.rare.points) and len(dict(points)) < len(points):
            raise ValueError("'rare.points': two points have the same target value; keep one")
        if self.data is not None and self.data.month_from:
            raise ValueError("'data.month_from': this study reads dates from a column; see 'time'")
        return self
