"""Copies of the user's data with known anomalies in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, codes
from tailwatch.anomalies.params import Audit


@dataclass(frozen=True)
class Kind:
    """Which counts move, and how far towards full size in each period."""

    moves: Literal["measure", "family", "all"]
    course: tuple[float, ...]
    falls: bool = False

    def choices(self, layout: Layout) -> list[np.ndarray]:
        """The sets of measures, by position, of which one is drawn."""
        sets = {
            "measure": [[name] for name in layout.measures],
            "family": list(layout.families.values()),
            "all": [layout.measures],
        }
        return [np.flatnonzero(np.isin(layout.measures, names)) for names in sets[self.moves]]


KINDS = {
    "Spike in one total": Kind("family", (1,)),
    "Spike in everything": Kind("all", (1,)),
    "One count, two in a row": Kind("measure", (1, 1)),
    "Rise, five in a row": Kind("family", (1,) * 5),
    "Climb, four in a row": Kind("family", (0.25, 0.5, 0.75, 1)),
    "Drop, two in a row": Kind("all", (1, 1), falls=True),
}
SIZES = (2, 3, 5, 10)
# Each unit's days are cut into slots, and one slot in so many gets a plant at its start.
SLOT_ROWS = 10
SLOTS_PER_PLANT = 8
# Small data gets more copies, until it has enough plants to grade.
USUAL_COPIES, MOST_COPIES, ENOUGH_PLANTS = 4, 12, 40


def excerpt(
    layout: Layout, days: pd.DataFrame, rows: int, rng: np.random.Generator
) -> pd.DataFrame:
    """About so many rows, in whole units and as far as possible whole groups."""
    sizes = days.groupby([layout.group, layout.unit]).size().reset_index(name="rows")
    group = codes(sizes[layout.group])
    sizes = sizes.iloc[np.argsort(rng.permutation(group.max() + 1)[group], kind="stable")]
    chosen = sizes.loc[sizes["rows"].cumsum() - sizes["rows"] < rows, layout.unit]
    return days[days[layout.unit].isin(chosen)].reset_index(drop=True)


def copies(
    layout: Layout,
    days: pd.DataFrame,
    open_to_plants: pd.Series,
    settings: Audit,
    rng: np.random.Generator,
) -> Iterator[pd.DataFrame]:
    """Copies of `days` whose planted rows have a `plant` number, its `kind` and its `size`."""
    planted = 0
    for number in range(MOST_COPIES):
        slots = _slots(days.loc[open_to_plants, layout.unit], rng)
        wanted = min(-(-len(slots) // SLOTS_PER_PLANT), settings.plants - planted)
        if not wanted or (number >= USUAL_COPIES and planted >= ENOUGH_PLANTS):
            return
        yield _planted(layout, days, rng.permutation(slots)[:wanted], planted, rng)
        planted += wanted


def _slots(units: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """Row positions (slots, longest course), each slot within one unit."""
    longest = max(len(kind.course) for kind in KINDS.values())
    units = units.sort_values(kind="stable")
    by_unit = units.groupby(units)
    phase = rng.integers(SLOT_ROWS, size=by_unit.ngroups)[by_unit.ngroup().to_numpy(int)]
    starts = ((by_unit.cumcount() + phase) % SLOT_ROWS == 0) & (
        by_unit.cumcount(ascending=False) >= longest - 1
    )
    return units.index.to_numpy()[np.flatnonzero(starts)[:, None] + np.arange(longest)]


def _planted(
    layout: Layout,
    days: pd.DataFrame,
    slots: np.ndarray,
    first_number: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    counts = days[layout.measures].to_numpy(copy=True)
    numbers = np.full(len(days), -1)
    designs = [(name, size) for size in SIZES for name in KINDS]
    choices = {name: kind.choices(layout) for name, kind in KINDS.items()}
    for number, slot in enumerate(slots, first_number):
        name, size = designs[number % len(designs)]
        kind = KINDS[name]
        rows = slot[: len(kind.course)]
        possible = [choice for choice in choices[name] if np.nansum(counts[np.ix_(rows, choice)])]
        if possible:
            cells = np.ix_(rows, possible[rng.integers(len(possible))])
            counts[cells] = _moved(counts[cells], kind, size, rng)
            numbers[rows] = number
    labels = pd.DataFrame(designs, columns=["kind", "size"]).astype(
        {"kind": pd.CategoricalDtype(list(KINDS))}
    )
    labels = labels.reindex(np.where(numbers < 0, -1, numbers % len(designs))).set_axis(days.index)
    return days.assign(**dict(zip(layout.measures, counts.T, strict=True)), plant=numbers).join(
        labels
    )


def _moved(counts: np.ndarray, kind: Kind, size: int, rng: np.random.Generator) -> np.ndarray:
    known, rise = np.nan_to_num(counts), (size - 1) * np.array(kind.course)[:, None]
    if (known % 1).any():  # amounts have no counting noise
        return counts / size if kind.falls else counts * (1 + rise)
    if kind.falls:
        return counts - rng.binomial(known.astype(int), 1 - 1 / size)
    return counts + rng.poisson(known * rise)
