"""Ranges for a port's later discharges, beside MAPIE's."""

from pathlib import Path
from timeit import repeat
from typing import TYPE_CHECKING

from benchmarks.harness import Case, Peer

if TYPE_CHECKING:
    import pandas as pd

MAPIE = Peer("MAPIE's conformalised quantile regression", "mapie_ranges.py")


def write_fold(
    file: Path, past: "pd.DataFrame", coming: "pd.DataFrame", target: str, level: float
) -> None:
    """One test as the peer reads it, in the numbers that the recommended method learns from."""
    import numpy as np

    from tailwatch.cargo.calls import moving, tonnes
    from tailwatch.cargo.features import CallEncoder, ship_sizes

    if "vesseldwt" in past:
        past = past.dropna(subset="vesseldwt")
        coming = coming.fillna({"vesseldwt": past["vesseldwt"].median()})
    cargoes = moving(past, target)
    moved, size = tonnes(cargoes, target), ship_sizes(cargoes)
    encoder = CallEncoder(past, (moved / size).to_frame(), seed=0)
    np.savez(
        file,
        features=encoder.training,
        tonnes=moved,
        size=size,
        coming=encoder.transform(coming),
        coming_size=ship_sizes(coming),
        level=level,
    )


def _parts() -> tuple["pd.DataFrame", "pd.DataFrame"]:
    from tailwatch import Cargo
    from tailwatch.cargo.calls import later, moving

    calls = Cargo().load().frame.dropna(subset="vesseldwt")
    tested = later(calls, "discharge", 0.25)
    return calls[~tested], moving(calls[tested], "discharge")


def prepare(folder: Path) -> None:
    write_fold(folder / "fold.npz", *_parts(), "discharge", 0.9)


def ranges(folder: Path) -> float:
    """The second of two runs, as the peer's is. Ours includes encoding the log; its does not."""
    from tailwatch.cargo.models import HurdleModel
    from tailwatch.cargo.params import Model

    past, coming = _parts()
    return repeat(
        lambda: HurdleModel(past, "discharge", Model(), 0).tonnes(coming), number=1, repeat=2
    )[1]


CASES = [Case("Cargo ranges for later discharges, 8,208 calls", prepare, ranges, peers=(MAPIE,))]
