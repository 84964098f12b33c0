"""Copies of the user's data with known anomalies in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.aadhaar.counts import COUNTS, codes
from tailwatch.aadhaar.params import Audit


@dataclass(frozen=True)
class Kind:
    """Which counts may move (one choice is drawn), and how far towards full size on each day."""

    choices: tuple[tuple[int, ...], ...]
    course: tuple[float, ...]
    falls: bool = False


_ONE_SIDE = ((0, 1), (2, 3))
KINDS = {
    "One-day spike on one side": Kind(_ONE_SIDE, (1,)),
    "One-day spike in everything": Kind(((0, 1, 2, 3),), (1,)),
    "One age group, two days": Kind(((0,), (1,), (2,), (3,)), (1, 1)),
    "Rise that lasts five days": Kind(_ONE_SIDE, (1,) * 5),
    "Climb over four days": Kind(_ONE_SIDE, (0.25, 0.5, 0.75, 1)),
    "Drop for two days": Kind(((0, 1, 2, 3),), (1, 1), falls=True),
}
SIZES = (2, 3, 5, 10)
# Each pincode's days are cut into slots, and one slot in so many gets a plant at its start.
SLOT_ROWS = 10
SLOTS_PER_PLANT = 8
MOST_COPIES = 4


def excerpt(days: pd.DataFrame, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """About so many rows, in whole pincodes and as far as possible whole districts."""
    sizes = days.groupby(["district", "pincode"]).size().reset_index(name="rows")
    district = codes(sizes["district"])
    sizes = sizes.iloc[np.argsort(rng.permutation(district.max() + 1)[district], kind="stable")]
    chosen = sizes.loc[sizes["rows"].cumsum() - sizes["rows"] < rows, "pincode"]
    return days[days["pincode"].isin(chosen)].reset_index(drop=True)


def copies(
    days: pd.DataFrame, open_to_plants: pd.Series, settings: Audit, rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    """Copies of `days` whose planted rows have a `plant` number, its `kind` and its `size`."""
    planted = 0
    for _ in range(MOST_COPIES):
        slots = _slots(days[open_to_plants], rng)
        wanted = min(-(-len(slots) // SLOTS_PER_PLANT), settings.plants - planted)
        if not wanted:
            return
        yield _planted(days, rng.permutation(slots)[:wanted], planted, rng)
        planted += wanted


def _slots(rows: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Row positions (slots, longest course), each slot within one pincode."""
    longest = max(len(kind.course) for kind in KINDS.values())
    rows = rows.sort_values("pincode", kind="stable")
    by_pincode = rows.groupby("pincode")
    phase = rng.integers(SLOT_ROWS, size=by_pincode.ngroups)[by_pincode.ngroup().to_numpy(int)]
    starts = ((by_pincode.cumcount() + phase) % SLOT_ROWS == 0) & (
        by_pincode.cumcount(ascending=False) >= longest - 1
    )
    return rows.index.to_numpy()[np.flatnonzero(starts)[:, None] + np.arange(longest)]


def _planted(
    days: pd.DataFrame, slots: np.ndarray, first_number: int, rng: np.random.Generator
) -> pd.DataFrame:
    counts = days[COUNTS].to_numpy(copy=True)
    numbers = np.full(len(days), -1)
    designs = [(name, size) for size in SIZES for name in KINDS]
    for number, slot in enumerate(slots, first_number):
        name, size = designs[number % len(designs)]
        kind = KINDS[name]
        rows = slot[: len(kind.course)]
        possible = [choice for choice in kind.choices if np.nansum(counts[np.ix_(rows, choice)])]
        if possible:
            cells = np.ix_(rows, possible[rng.integers(len(possible))])
            counts[cells] = _moved(counts[cells], kind, size, rng)
            numbers[rows] = number
    labels = pd.DataFrame(designs, columns=["kind", "size"]).astype(
        {"kind": pd.CategoricalDtype(list(KINDS))}
    )
    labels = labels.reindex(np.where(numbers < 0, -1, numbers % len(designs))).set_axis(days.index)
    return days.assign(**dict(zip(COUNTS, counts.T, strict=True)), plant=numbers).join(labels)


def _moved(counts: np.ndarray, kind: Kind, size: int, rng: np.random.Generator) -> np.ndarray:
    whole = np.nan_to_num(counts).astype(int)
    if kind.falls:
        return counts - rng.binomial(whole, 1 - 1 / size)
    return counts + rng.poisson(whole * (size - 1) * np.array(kind.course)[:, None])
