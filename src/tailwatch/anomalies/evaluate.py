"""The audit: anomalies are planted in copies of the data, and each method is graded on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, codes
from tailwatch.anomalies.params import Audit
from tailwatch.evaluation.comparison import Comparison, Verdict
from tailwatch.evaluation.ranking import Ranking

METRICS = ["average_precision", "caught"]
VOLUMES = (3, 10, 30, 100, 1000)
FEWEST_PLANTS = 20
DRAWS = 200
# With fewer units than this to resample, their weeks are resampled instead.
FEWEST_UNITS = 10
EARS_BASELINE, EARS_GUARD = 7, 2
# A flat baseline would otherwise make one more count infinitely strange.
LEAST_SPREAD = 1.0
NAIVE_ROWS = 14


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


def ears_c2(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """Standard deviations, either way, from the unit's 7 rows that end three rows earlier."""
    totals = _totals(layout, days)
    past = _past(layout, days, totals, EARS_GUARD, EARS_BASELINE)
    mean, spread = (each.droplevel(0).sort_index() for each in (past.mean(), past.std()))
    return ((totals - mean).abs() / spread.clip(lower=LEAST_SPREAD)).max(axis=1).to_numpy()


def naive(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """How many times the highest of the unit's last 14 rows."""
    totals = _totals(layout, days) + 1
    highest = _past(layout, days, totals, 0, NAIVE_ROWS).max().droplevel(0).sort_index()
    return (totals / highest).max(axis=1).to_numpy()


RULES = {"ears_c2": ears_c2, "naive": naive}


def _totals(layout: Layout, days: pd.DataFrame) -> pd.DataFrame:
    families = layout.families.items()
    totals = {name: days[measures].sum(axis=1, min_count=1) for name, measures in families}
    return pd.DataFrame(totals).reset_index(drop=True)


def _past(layout: Layout, days: pd.DataFrame, totals: pd.DataFrame, guard: int, rows: int) -> Any:
    units = codes(days[layout.unit])
    return totals.groupby(units).shift(guard + 1).groupby(units).rolling(rows, 3)


def volume_bands(typical: pd.Series) -> pd.Series:
    between = (f"{low:,} to {high:,}" for low, high in pairwise(VOLUMES))
    labels = [f"Under {VOLUMES[0]}", *between, f"{VOLUMES[-1]:,} or more"]
    return pd.cut(typical, [0, *VOLUMES, np.inf], right=False, labels=labels)


@dataclass(frozen=True, repr=False)
class Grades:
    """`plants` says which methods caught each plant, and `comparison` has their METRICS.

    We catch a plant if it falls in a finding of its unit. Every other method may name as many
    unit-days as those findings cover, so that none catches more just by naming more.
    """

    comparison: Comparison
    plants: pd.DataFrame

    @classmethod
    def of(cls, trials: pd.DataFrame, unit: str, methods: list[str], seed: int) -> Self | None:
        """None when too little could be planted. Unscored rows rank last."""
        planted = trials["plant"] >= 0
        by_plant = trials[planted].assign(row=np.flatnonzero(planted)).groupby("plant")
        if by_plant.ngroups < FEWEST_PLANTS:
            return None
        scores = trials[methods].dropna(axis=1, how="all").fillna(-np.inf)
        named = scores.rank(ascending=False, method="first") <= trials["finding"].sum()
        caught = named.assign(recommended=trials["finding"])[planted].groupby(trials["plant"]).any()
        rankings = [Ranking(_steps(scores[name], planted), planted) for name in scores]
        rows, apart = by_plant["row"].first().to_numpy(), [unit]
        if trials[unit].nunique() < FEWEST_UNITS:
            apart.append(trials["date"].dt.to_period("W"))

        def metrics(weights: np.ndarray) -> list[Any]:
            shares = weights[rows] @ caught.to_numpy() / max(weights[rows].sum(), 1)
            return [[ranking.areas(weights)[1] for ranking in rankings], shares]

        groups = trials.groupby(apart).ngroup()
        paired = Comparison.of(
            metrics, groups, METRICS, list(scores), seed=seed, higher_is_better=METRICS, draws=DRAWS
        )
        return cls(paired, by_plant[["kind", "size", "volume"]].first().join(caught))

    @property
    def caught(self) -> pd.Series:
        """How many plants each method caught, ours first."""
        return self.plants[list(self.comparison.methods)].sum()

    def verdict(self, rival: str) -> Verdict:
        """Whether we caught clearly more plants. Average precision decides nothing."""
        return self.comparison.verdict("caught", "recommended", rival)

    def caught_by(self, trait: str) -> pd.DataFrame:
        """The share of plants that each method caught, by `kind`, `size` or `volume`."""
        groups = self.plants.groupby(trait)
        return groups[self.caught.index].mean().assign(plants=groups.size()).reset_index()

    def __repr__(self) -> str:
        return f"Of {len(self.plants):,} .plants, each method .caught: {self.caught.to_dict()}."


def _steps(scores: pd.Series, planted: pd.Series) -> np.ndarray:
    """Average precision changes only at the scores of plants, so the others need no own rank."""
    return np.searchsorted(np.unique(scores[planted]), scores, side="right")
