"""The settings of SMOGN and LDS, for every study that balances a target.

A study with other defaults subclasses a section and repeats only the type and its own default.
"""

from typing import Annotated

from pydantic import AfterValidator, Field

from tailwatch.common.params import Section


def _odd(window: int) -> int:
    if window % 2 == 0:
        raise ValueError(f"the window needs a middle bin; make it odd, not {window}")
    return window


Neighbours = Annotated[int, Field(ge=1, le=100)]
Perturbation = Annotated[float, Field(ge=0, le=1)]
Threshold = Annotated[float, Field(gt=0, le=1)]
Coefficient = Annotated[float, Field(gt=0, le=100)]
BinCount = Annotated[float, Field(gt=0, le=1e6)]


class Smogn(Section):
    k_neighbors: Neighbours = 5
    perturbation: Perturbation = 0.02


class Lds(Section):
    min_count: BinCount = 1
    window: Annotated[int, Field(ge=1, le=999), AfterValidator(_odd)] = 5
    sigma: float = Field(default=3, gt=0, le=1000)
