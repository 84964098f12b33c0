"""A rise spread thinly over many units: a space-time scan, and a search of whole groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri, xlogy

from tailwatch.anomalies.alerts import episodes
from tailwatch.anomalies.alerts.significance import NullScores
from tailwatch.anomalies.features.crowd import USUAL_REACH
from tailwatch.anomalies.features.departures import Departures, block
from tailwatch.anomalies.features.noise import Noise
from tailwatch.anomalies.layout import Layout, codes
from tailwatch.anomalies.models.surprise import Surprise
from tailwatch.anomalies.nearby import nearby

WINDOWS = (1, 2, 4, 7, 14)
FEWEST_MEMBERS = 3
# Without its largest contributor, a spread rise keeps at least this much of its strength.
WITHOUT_LARGEST = 0.7
# A group's total is judged when units that usually give this much of it have reported.
LEAST_REPORTING = 0.5
COLUMNS = ["members", "first_date", "last_date", "view", "chance"]


class Grid:
    """The scored rows as arrays (dates, units), with each unit's own anomalies pulled in."""

    def __init__(self, layout: Layout, scores: pd.DataFrame) -> None:
        self.layout, self.scores, self.places = layout, scores, layout.places(scores)
        day, self.dates = pd.factorize(scores["date"])
        self._cells = day, layout.units(scores)

    def measure(self, name: str) -> tuple[np.ndarray, Noise]:
        counts, *forecast = (
            self.scores[prefix + name].to_numpy(np.float32)
            for prefix in ("", "expected_", "dispersion_")
        )
        noise = Noise(*forecast)
        return noise.pulled_in(counts, USUAL_REACH), noise

    def dense(self, values: np.ndarray) -> np.ndarray:
        cells = np.zeros((len(self.dates), len(self.places)), np.float32)
        cells[self._cells] = np.nan_to_num(values)
        return cells


def among_neighbours(grid: Grid, neighbours: int) -> pd.DataFrame:
    """The strongest rises in a unit and its nearest others, over up to 14 reported days."""
    layout = grid.layout
    zones = _zones(nearby(layout, grid.places, 2 * neighbours), neighbours)
    tests = sum(zone.shape[0] for zone in zones) * len(grid.dates) * len(WINDOWS)
    found = []
    for view, family in zip(layout.totals, layout.families.values(), strict=True):
        # The score test for a common factor: the excess and its variance, in like units.
        excess = information = np.zeros(1, np.float32)
        for counts, noise in map(grid.measure, family if zones else []):
            excess = excess + grid.dense(noise.mean_slope(counts))
            information = information + grid.dense(noise.precision)
        for z, first, last, members in _scan(excess, information, zones, tests):
            chance = ndtr(-z) * tests * len(layout.families)
            found.append((members, grid.dates[first], grid.dates[last], view, chance))
    return pd.DataFrame(found, columns=COLUMNS)


def in_groups(grid: Grid, train_until: pd.Timestamp, seed: int) -> pd.DataFrame:
    """Rises in a group against the other groups, judged as if each group were a unit."""
    groups = codes(grid.places[grid.layout.group])
    layout = replace(grid.layout, unit="unit", group="group", region=None, twins=None)
    totals = _group_totals(grid, groups)
    training = totals[totals["date"] <= train_until]
    layout = layout.within(training)
    if totals["unit"].nunique() < 2 or not layout.families:
        return pd.DataFrame(columns=COLUMNS)
    scores = Departures().fit(layout, training).transform(totals)
    engine = Surprise().fit(layout, scores, np.flatnonzero(scores["date"] <= train_until), seed)
    if not engine.fitted_:
        return pd.DataFrame(columns=COLUMNS)
    scores["raw_surprise"] = odds = engine.score(scores, np.arange(len(scores)))
    null = NullScores(engine, scores, seed)
    found = episodes.of_units(layout, scores, null.rate(odds) < 0.01).query("kind == 'surge'")
    labels = layout.places(scores)["unit"].to_numpy()[found["unit"]]
    return found.assign(
        members=[np.flatnonzero(groups == label) for label in labels],
        chance=null.rate(found["log_odds"].to_numpy()) * len(scores),
    )[COLUMNS]


def _group_totals(grid: Grid, groups: np.ndarray) -> pd.DataFrame:
    """Each group's daily counts, as they would be if all its units had reported."""
    inside = csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    totals = {}
    for name, level in zip(
        grid.layout.measures, block(grid.scores, "usual", grid.layout).T, strict=True
    ):
        counted, usual = grid.dense(grid.measure(name)[0]) @ inside, grid.dense(level) @ inside
        whole = pd.DataFrame(usual).where(usual > 0).median().to_numpy()
        enough = (usual >= LEAST_REPORTING * whole) & (inside.sum(axis=0) >= FEWEST_MEMBERS)
        totals[name] = (counted * whole / np.where(enough, usual, np.nan)).ravel()
    index = pd.MultiIndex.from_product([grid.dates, range(inside.shape[1])], names=["date", "unit"])
    return pd.DataFrame(totals, index).dropna(how="all").reset_index().assign(group=0)


def _zones(nearest: np.ndarray, neighbours: int) -> list[csr_array]:
    """For each size of zone, which units (columns) are in each distinct zone (rows)."""
    zones = []
    for others in sorted({max(neighbours // 2, FEWEST_MEMBERS - 1), neighbours, 2 * neighbours}):
        members = np.column_stack([np.arange(len(nearest)), nearest[:, :others]])
        members = np.unique(np.sort(members[(members >= 0).all(axis=1)]), axis=0)
        if len(members):
            rows = np.arange(len(members)).repeat(others + 1)
            cells = np.ones(members.size, np.float32), (rows, members.ravel())
            zones.append(csr_array(cells, (len(members), len(nearest))))
    return zones


def _scan(
    excess: np.ndarray, information: np.ndarray, zones: list[csr_array], tests: int
) -> Iterator[tuple[float, int, int, np.ndarray]]:
    """Strength, first and last day and units of rises that do not overlap, strongest first."""
    candidates = []
    for size, zone in enumerate(zones):
        so_far = [
            np.pad(v @ zone.T, ((1, 0), (0, 0))).cumsum(axis=0) for v in (excess, information)
        ]
        for window in (window for window in WINDOWS if window < len(excess)):
            z = _standardised(_strength(*(sums[window:] - sums[:-window] for sums in so_far)))
            for first, at in zip(*np.nonzero(z > -ndtri(1 / tests)), strict=True):
                candidates.append((z[first, at], first, first + window, size, at))
    taken = np.zeros(excess.shape, bool)
    for z, first, stop, size, at in sorted(candidates, reverse=True):
        members = zones[size].indices[zones[size].indptr[at] : zones[size].indptr[at + 1]]
        if taken[first:stop, members].any():
            continue
        each, weights = (v[first:stop, members].sum(axis=0) for v in (excess, information))
        rest = np.arange(len(members)) != each.argmax()
        whole, without = (_strength(each[w].sum(), weights[w].sum()) for w in (rest | True, rest))
        if without >= WITHOUT_LARGEST * whole:
            # A day belongs to the rise if it is nearer to the risen level than to the usual one.
            half = each.sum() / weights.sum() / 2
            gains = (excess[:, members] - half * information[:, members]).sum(axis=1)
            first, last = _best_span(gains, first + gains[first:stop].argmax())
            taken[first : last + 1, members] = True
            yield float(z), first, last, members


def _strength(excess: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The signed root of a Poisson deviance, which allows for the skew of small counts."""
    expected = np.maximum(information, 0) + 0.5
    observed = np.maximum(expected + excess, 0)
    deviance = xlogy(observed, observed / expected) - excess
    return np.sign(excess) * np.sqrt(2 * np.maximum(deviance, 0))


def _standardised(z: np.ndarray) -> np.ndarray:
    """Neighbours may move together as a matter of course, which widens the ordinary spread."""
    usual = z[z != 0][:: z.size // 100_000 + 1]
    if not len(usual):
        return z
    centre, above = np.quantile(usual, [0.5, ndtr(1.5)])
    return (z - centre) / max((above - centre) / 1.5, 0.8)


def _best_span(gains: np.ndarray, inside: int) -> tuple[int, int]:
    """The first and last day of the run with the largest sum, among those that hold `inside`."""
    back, on = gains[inside::-1].cumsum().argmax(), gains[inside:].cumsum().argmax()
    return int(inside - back), int(inside + on)
