"""SMOGN: under-sample the common targets and synthesise rare ones.

Branco, Torgo and Ribeiro, "SMOGN: a pre-processing approach for imbalanced regression", PMLR 74,
2017. A new row starts from a rare seed row and one of its nearest neighbours. If that is within
half the seed's median distance to its run, the new row is seed + U(0, 1) x (neighbour - seed).
Otherwise it is the seed plus Gaussian noise.
"""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils import check_random_state

from tailwatch.imbalanced import inputs
from tailwatch.imbalanced.relevance import Rarity, Relevance, Tails

# Limits on time and memory. A longer run is searched in blocks of adjacent targets, so that time
# stays linear, and few enough distances are held at once to stay in the processor's cache.
BLOCK_ROWS = 8192
CHUNK_CELLS = 2**16
_BARS_DRAWN = 30

_Share = Annotated[float, Field(gt=0, le=1)]


class UnchangedWarning(UserWarning):
    """SMOGN found nothing to balance, and returned the rows as they were."""


@dataclass(kw_only=True, repr=False, eq=False)
class SMOGN(inputs.Estimator):
    """Resampling for regression with rare targets.

    Rows are sorted by target and cut into runs of rare and of common values. Each run is brought
    towards an equal share of the row count: common runs lose rows, rare runs gain synthetic ones.

    Parameters
    ----------
    k_neighbors : a synthetic row's second parent is one of its seed's nearest `k_neighbors`.
    perturbation : the noise, in standard deviations, used when that neighbour is too far away.
    threshold : targets with at least this relevance are rare.
    relevance : `(target, relevance)` points or a `Relevance`; by default, from the box plot.
    tails, coefficient : which ends of the box plot count, and its whiskers' length in boxes.
    sampling : "balance" for equal shares, or how far to go towards them, from 0 to 1.
    under_sample : False keeps every original row.
    categorical_features : numeric columns that hold codes; positions, for an array.
    warn : False leaves out the `UnchangedWarning`; `reason_` is still set.
    random_state : seed.

    Attributes
    ----------
    relevance_ : the `Relevance` used.
    sample_indices_ : for each row returned, the position of its original or of its seed.
    synthetic_ : which of the rows returned are new. They come last.
    reason_ : why the data came back unchanged, or None.

    Examples
    --------
    >>> y = np.r_[np.linspace(0, 10, 95), 50, 52, 55, 58, 60]
    >>> X_new, y_new = SMOGN(relevance=[(10, 0), (50, 1)]).fit_resample(y[:, None] / 2, y)
    >>> len(y_new), int((y_new >= 50).sum())
    (100, 50)
    """

    k_neighbors: Annotated[int, Field(ge=1)] = 5
    perturbation: Annotated[float, Field(ge=0, le=1)] = 0.02
    threshold: _Share = 0.8
    relevance: ArrayLike | Relevance | None = None
    tails: Annotated[Tails, Field()] = "both"
    coefficient: Annotated[float, Field(gt=0)] = 1.5
    sampling: Annotated[Literal["balance"] | _Share, Field()] = "balance"
    under_sample: Annotated[bool, Field()] = True
    categorical_features: Collection[Hashable] | None = None
    warn: bool = True
    random_state: int | np.random.RandomState | None = None

    @property
    def strength(self) -> float:
        """`sampling` as a number: how far each run goes towards an equal share."""
        return 1.0 if self.sampling == "balance" else self.sampling

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Set the attributes that `fit_resample` sets, without returning the rows."""
        self.fit_resample(X, y)
        return self

    def fit_resample(self, X: Any, y: ArrayLike) -> tuple[Any, Any]:
        """Resample `X` (rows by columns) and `y`, matched by position.

        Frames, series and arrays come back as such, with their types and a fresh index.
        """
        inputs.check_settings(self)
        features, target = inputs.training_examples(self, X, y)
        categorical = () if self.categorical_features is None else self.categorical_features
        columns = inputs.Columns(inputs.as_frame(features), categorical)
        rarity = Rarity(self.relevance, self.threshold, self.tails, self.coefficient)
        self.relevance_ = rarity.relevance(target)

        kept, seeds, values, codes = self._resample(columns, target)
        self.sample_indices_ = np.concatenate([kept, seeds])
        self.synthetic_ = np.arange(len(self.sample_indices_)) >= len(kept)
        if self.reason_ and self.warn:
            warnings.warn(f"SMOGN changed nothing: {self.reason_}.", UnchangedWarning, 2)
        rows: Any = columns.rebuilt(kept, values[:, :-1], codes)
        if isinstance(features, np.ndarray):
            rows = rows.to_numpy(dtype=features.dtype, copy=True)
        return rows, _target_like(y, kept, values[:, -1])

    def _resample(self, columns: inputs.Columns, target: np.ndarray) -> tuple[np.ndarray, ...]:
        """The positions of the rows kept; then the new rows' seeds, values and codes."""
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        rare, order = self.relevance_(target) >= self.threshold, np.argsort(target, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(rare[order])) + 1)
        self.reason_ = _why_unchanged(runs, rare)

        values, keep = np.column_stack([columns.numbers, target]), np.ones(len(target), dtype=bool)
        made: list[tuple[np.ndarray, ...]] = [(order[:0], values[:0], columns.codes[:0])]
        for run in [] if self.reason_ else runs:
            change = round(self.strength * (len(rare) / len(runs) - len(run)))
            if rare[run[0]] and change > 0 and len(run) > 1:
                parents = _RareRun(values[run], columns.codes[run], columns.flags, rng)
                seeds, *new = parents.synthesise(change, self.k_neighbors, self.perturbation)
                made.append((run[seeds], *new))
            elif not rare[run[0]] and change < 0 and self.under_sample:
                keep[rng.choice(run, -change, replace=False)] = False
        return np.flatnonzero(keep), *map(np.concatenate, zip(*made, strict=True))


def _why_unchanged(runs: list[np.ndarray], rare: np.ndarray) -> str | None:
    if not rare.any():
        return "no target is rare; give relevance points or a smaller coefficient"
    if rare.all():
        return "every target is rare; raise the threshold"
    sizes = [len(run) for run in runs if rare[run[0]]]
    if max(sizes) == 1:
        return "a rare row has no other beside it to be combined with"
    if not any(1 < size < len(rare) / len(runs) for size in sizes):
        return "the rare targets already have their share of the rows"
    return None


def _target_like(y: Any, kept: np.ndarray, new: np.ndarray) -> Any:
    if isinstance(y, pd.DataFrame):
        return _target_like(y.iloc[:, 0], kept, new).to_frame()
    if isinstance(y, pd.Series):
        return pd.Series(inputs.extended(y, kept, new), name=y.name)
    return inputs.extended(pd.Series(np.ravel(y)), kept, new)


@dataclass
class _RareRun:
    """Rows of numeric `values`, of which the last is the target, and of category `codes`.

    A new row's codes marked in `flags` all come from one row, so that dummies stay a valid set.
    """

    values: np.ndarray
    codes: np.ndarray
    flags: np.ndarray
    rng: np.random.Generator

    def synthesise(self, count: int, k: int, perturbation: float) -> tuple[np.ndarray, ...]:
        """The seeds' positions, the values and the codes of `count` new rows."""
        self._fill_gaps()
        neighbours, distances, medians = find_neighbours(self.values[:, :-1], self.codes, k)
        seeds = np.resize(self.rng.permutation(len(self.values)), count)
        rank = self.rng.integers(neighbours.shape[1], size=count)
        partners, distance = neighbours[seeds, rank], distances[seeds, rank]
        draws = self.rng.random((count, len(self.flags)))
        draws[:, self.flags] = draws[:, self.flags][:, :1]

        safe = medians[seeds] / 2
        near, far = distance < safe, distance >= safe
        between = self._interpolated(seeds[near], partners[near], distance[near], draws[near])
        around = self._perturbed(seeds[far], np.minimum(safe[far], perturbation), draws[far])
        return tuple(map(np.concatenate, zip(between, around, strict=True)))

    def _fill_gaps(self) -> None:
        """Gaps take the run's median or commonest category, unless it has no value at all."""
        if (gaps := np.isnan(self.values)).any():
            self.values = np.where(gaps, pd.DataFrame(self.values).median(), self.values)
        for group in (self.flags, *np.flatnonzero((self.codes < 0).any(axis=0))[:, None]):
            codes = self.codes[:, group]
            complete = (codes >= 0).all(axis=1)
            if complete.any() and not complete.all():
                patterns, counts = np.unique(codes[complete], axis=0, return_counts=True)
                self.codes[:, group] = np.where(codes < 0, patterns[counts.argmax()], codes)

    def _interpolated(
        self, seeds: np.ndarray, partners: np.ndarray, distance: np.ndarray, draws: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Categories come from either parent; the target is their mean, weighted by closeness."""
        step, start = self.rng.random(len(seeds)), self.values[seeds]
        codes = np.where(draws < 0.5, self.codes[seeds], self.codes[partners])
        unlike_seed, unlike_partner = ((codes != self.codes[p]).sum(1) for p in (seeds, partners))
        numeric_part = np.maximum(distance**2 - unlike_seed - unlike_partner, 0)
        to_seed = np.sqrt(step**2 * numeric_part + unlike_seed)
        apart = to_seed + np.sqrt((1 - step) ** 2 * numeric_part + unlike_partner)
        steps = np.repeat(step[:, None], start.shape[1], axis=1)
        steps[:, -1] = np.divide(to_seed, apart, out=np.full_like(apart, 0.5), where=apart > 0)
        return seeds, start + steps * (self.values[partners] - start), codes

    def _perturbed(
        self, seeds: np.ndarray, scale: np.ndarray, draws: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Noise of `scale` standard deviations; categories are drawn by their frequency."""
        start, low, high = self.values[seeds], self.values.min(axis=0), self.values.max(axis=0)
        noise = self.rng.standard_normal(start.shape) * self.values.std(axis=0)
        moved = start + noise * scale[:, None]
        # Reflected at the run's limits, noise neither piles up there nor makes an impossible value.
        moved = (2 * moved.clip(low, high) - moved).clip(low, high)
        donors = (draws * len(self.values)).astype(np.intp)
        return seeds, moved, np.take_along_axis(self.codes, donors, axis=0)


def find_neighbours(numbers: np.ndarray, codes: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Each row's nearest `count` others, their distances, and its median distance to all others.

    Distance is Euclidean, over `numbers` scaled by their range and a 1 for each differing code.
    """
    shifted, span = numbers - numbers.min(axis=0), np.ptp(numbers, axis=0)
    scaled = np.divide(shifted, span, out=np.zeros_like(shifted), where=span > 0)
    blocks = np.array_split(np.arange(len(scaled)), -(-len(scaled) // BLOCK_ROWS))
    count = min(count, len(blocks[-1]) - 1)
    found = [_search_block(scaled[block], codes[block], count, block[0]) for block in blocks]
    rows, distances = map(np.concatenate, zip(*found, strict=True))
    return rows[:, :count], distances[:, :count], distances[:, count]


def _search_block(scaled: np.ndarray, codes: np.ndarray, count: int, first: int) -> tuple:
    """Rank pairs by one whole number: the squared distance on a fine grid, then the row.

    Whole numbers below 2**53 multiply and add exactly, so neither threads nor column order can
    change a neighbour, and ties need no slower sort of indices.
    """
    size = len(scaled)
    steps = np.floor(np.sqrt(2.0**50 / (size * (scaled.shape[1] + codes.shape[1]))))
    grid = np.rint(scaled * steps)
    squares = size * (grid**2).sum(axis=1)
    left = np.column_stack([-2 * size * grid, squares, np.ones(size)])
    right = np.vstack([grid.T, np.ones(size), squares + np.arange(size)])
    categories = np.ascontiguousarray(codes.T, dtype=np.int32)

    ranked = np.empty((size, count + 1))  # the nearest, then the median
    middle, height = size // 2, max(32, CHUNK_CELLS // size)
    for start in range(0, size, height):
        chunk = slice(start, start + height)
        keys = left[chunk] @ right
        if len(categories):
            differing = categories[:, chunk, None] != categories[:, None, :]
            keys += differing.sum(0, np.min_scalar_type(len(categories))) * (size * steps**2)
        np.fill_diagonal(keys[:, chunk], -1)
        keys.partition(middle)
        ranked[chunk, count] = keys[:, middle]
        nearer = keys[:, : middle + 1] if count <= middle else keys
        nearer.partition(count)
        ranked[chunk, :count] = np.sort(nearer[:, : count + 1])[:, 1:]

    squared, rows = np.divmod(ranked.astype(np.int64), size)
    return first + rows, np.sqrt(squared) / steps


def smogn_bins(before: ArrayLike, after: ArrayLike) -> pd.DataFrame:
    """Histograms of the target `before` and `after` resampling, by each bin's middle `value`."""
    given = inputs.as_target(before)
    edges = np.histogram_bin_edges(given, _BARS_DRAWN)
    if (given % 1 == 0).all():  # bins with unequal counts of whole numbers would show false spikes
        width = np.ceil((np.ptp(given) + 1) / _BARS_DRAWN)
        edges = np.arange(given.min() - 0.5, given.max() + width, width)
    counts = {"before": np.histogram(given, edges)[0], "after": np.histogram(after, edges)[0]}
    return pd.DataFrame(counts, pd.Index((edges[:-1] + edges[1:]) / 2, name="value"))
