"""The audit: anomalies are planted in copies of the data, and each method is graded on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.load import Layout, codes
from tailwatch.anomalies.params import Audit
from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.comparison import Comparison, Verdict
from tailwatch.evaluation.ranking import Ranking

# All are judgements. A kind of plant has the counts that move, and how far towards full size they
# rise, or fall, in each period.
KINDS: dict[str, tuple[str, tuple[float, ...]]] = {
    "Spike in one total": ("family", (1,)),
    "Spike in everything": ("all", (1,)),
    "One count, two in a row": ("measure", (1, 1)),
    "Rise, five in a row": ("family", (1, 1, 1, 1, 1)),
    "Climb, four in a row": ("family", (0.25, 0.5, 0.75, 1)),
    "Drop, two in a row": ("all", (-1, -1)),
}
DESIGNS = list(product((2, 3, 5, 10), KINDS))  # by size and kind
# Each unit's days are cut into slots, and one slot in so many gets a plant at its start.
SLOT_ROWS, SLOTS_PER_PLANT, LONGEST_PLANT = 10, 8, 5
# Small data gets more copies, until it has enough plants to grade.
USUAL_COPIES, MOST_COPIES, ENOUGH_PLANTS, FEWEST_PLANTS = 4, 12, 40, 20
METRICS, VOLUMES, DRAWS = ["average_precision", "caught"], (3, 10, 30, 100, 1000), 200
FEWEST_UNITS = 10  # with fewer to resample, their weeks are resampled instead
RIVALS = {  # by name, and for a reader who has not heard of them
    "reference": ("the reference", "the published method"),
    "ears_c2": ("EARS C2", "a simple rule on the recent average"),
    "naive": ("the naive rule", "a simple rule on the recent peak"),
}
MOST_ALERTS, LEAST_SCORED = 0.05, 0.9  # shares of the rows


def excerpt(layout: Layout, days: pd.DataFrame, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """About `n` rows, in whole units and as far as possible whole groups."""
    sizes = days.groupby([layout.group, layout.unit]).size().reset_index(name="rows")
    group = codes(sizes[layout.group])
    sizes = sizes.iloc[np.argsort(rng.permutation(group.max() + 1)[group], kind="stable")]
    chosen = sizes.loc[sizes["rows"].cumsum() - sizes["rows"] < n, layout.unit]
    return days[days[layout.unit].isin(chosen)].reset_index(drop=True)


def copies(
    layout: Layout, days: pd.DataFrame, is_open: pd.Series, audit: Audit, rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    """Copies of `days` whose planted rows have a `plant` number, its `kind` and its `size`."""
    units, planted = days.loc[is_open, layout.unit].sort_values(kind="stable"), 0
    by_unit = units.groupby(units)
    unit, place = by_unit.ngroup().to_numpy(int), by_unit.cumcount()
    has_room = by_unit.cumcount(ascending=False) >= LONGEST_PLANT - 1
    for number in range(MOST_COPIES):
        phase = rng.integers(SLOT_ROWS, size=by_unit.ngroups)[unit]
        starts = np.flatnonzero(((place + phase) % SLOT_ROWS == 0) & has_room)
        wanted = min(-(-len(starts) // SLOTS_PER_PLANT), audit.plants - planted)
        if not wanted or (number >= USUAL_COPIES and planted >= ENOUGH_PLANTS):
            return
        slots = rng.permutation(starts)[:wanted, None] + np.arange(LONGEST_PLANT)
        yield _planted(layout, days, units.index.to_numpy()[slots], planted, rng)
        planted += wanted


def _planted(
    layout: Layout, days: pd.DataFrame, slots: np.ndarray, first: int, rng: np.random.Generator
) -> pd.DataFrame:
    """`slots` has the rows that each plant may take, and `first` the first plant's number."""
    counts, plants = days[layout.measures].to_numpy(copy=True), np.full(len(days), -1)
    every = np.arange(len(layout.measures))
    families = [every[np.isin(layout.measures, names)] for names in layout.families.values()]
    choices = {"measure": list(every[:, None]), "family": families, "all": [every]}
    for number, slot in enumerate(slots, first):
        size, kind = DESIGNS[number % len(DESIGNS)]
        moves, course = KINDS[kind]
        rows = slot[: len(course), None]
        if possible := [columns for columns in choices[moves] if np.nansum(counts[rows, columns])]:
            cells, plants[rows] = (rows, possible[rng.integers(len(possible))]), number
            known, rise = np.nan_to_num(counts[cells]), (size - 1) * np.c_[list(course)]
            if (known % 1).any():  # amounts have no counting noise
                counts[cells] *= 1 / size if course[0] < 0 else 1 + rise
            elif course[0] < 0:
                counts[cells] -= rng.binomial(known.astype(int), 1 - 1 / size)
            else:
                counts[cells] += rng.poisson(known * rise)
    labels = pd.DataFrame(DESIGNS, columns=["size", "kind"])
    labels["kind"] = pd.Categorical(labels["kind"], list(KINDS))
    labels = labels.reindex(np.fmod(plants, len(DESIGNS))).set_axis(days.index)
    moved = pd.DataFrame(counts, days.index, layout.measures)
    return days.assign(**moved, plant=plants, **labels)


def ears_c2(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """Standard deviations, either way, from the unit's 7 rows that end three rows earlier."""
    totals, past = _totals_and_past(layout, days, lag=3, rows=7)
    # A flat baseline would otherwise make one more count infinitely strange.
    mean, spread = past.mean().droplevel(0), past.std().droplevel(0).clip(lower=1)
    return ((totals - mean).abs() / spread).max(axis=1).sort_index().to_numpy()


def naive(layout: Layout, days: pd.DataFrame) -> np.ndarray:
    """How many times the highest of the unit's last 14 rows."""
    totals, past = _totals_and_past(layout, days, lag=1, rows=14)
    return ((totals + 1) / (past.max().droplevel(0) + 1)).max(axis=1).sort_index().to_numpy()


RULES = {"ears_c2": ears_c2, "naive": naive}


def _totals_and_past(layout: Layout, days: pd.DataFrame, lag: int, rows: int) -> tuple[Any, Any]:
    sums = {name: days[each].sum(axis=1, min_count=1) for name, each in layout.families.items()}
    totals, units = pd.DataFrame(sums).reset_index(drop=True), codes(days[layout.unit])
    return totals, totals.groupby(units).shift(lag).groupby(units).rolling(rows, 3)


def volume_bands(typical: pd.Series) -> pd.Series:
    between = (f"{low:,} to {high:,}" for low, high in pairwise(VOLUMES))
    labels = [f"Under {VOLUMES[0]}", *between, f"{VOLUMES[-1]:,} or more"]
    return pd.cut(typical, [0, *VOLUMES, np.inf], right=False, labels=labels)


@dataclass(frozen=True)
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
        rankings = [Ranking(scores[name], planted) for name in scores]
        rows, apart = by_plant["row"].first().to_numpy(), [unit]
        if trials[unit].nunique() < FEWEST_UNITS:
            apart.append(trials["date"].dt.to_period("W"))

        def metrics(weights: np.ndarray) -> list[Any]:
            shares = weights[rows] @ caught.to_numpy() / max(weights[rows].sum(), 1)
            return [[ranking.areas(weights)[1] for ranking in rankings], shares]

        groups = trials.groupby(apart).ngroup()
        paired = Comparison(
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


def checks(scores: pd.DataFrame, grades: Grades | None) -> Iterator[Check]:
    """Whether the alerts can be trusted for this data."""
    name = "Finds planted anomalies better than"
    if grades is None:
        yield Check.that(f"{name} simple rules", None, "Too few could be planted after training.")
    for method, (rival, plainly) in RIVALS.items():
        if grades and method in grades.caught:
            yield Check.that(
                f"{name} {rival}",
                grades.verdict(method) == "better",
                f"It found {grades.caught['recommended']:,} against {grades.caught[method]:,}.",
                f"This method did not find clearly more planted changes than {plainly}.",
            )
    scored = scores["risk"].notna()
    alerts = (scores["level"][scored] > "Normal").mean()
    yield Check.that(
        "Alerts are rare",
        alerts <= MOST_ALERTS,
        f"{alerts:.1%} of rows look unusual, where chance gives about 1%.",
        "These counts are erratic, so more findings may be chance than is stated.",
    )
    yield Check.that(
        "Nearly all rows can be scored",
        scored.mean() >= LEAST_SCORED,
        f"{scored.mean():.1%} have enough history.",
        "Many rows have too little history to be checked, so a change in them would be missed.",
    )
