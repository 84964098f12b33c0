"""SMOGN: under-sample the common targets and synthesise rare ones.

Branco, Torgo and Ribeiro, "SMOGN: a pre-processing approach for imbalanced regression", PMLR 74,
2017. A new row starts from a rare seed row and one of its nearest neighbours. If that is within
half the seed's median distance to its run, the new row is seed + U(0, 1) x (neighbour - seed).
Otherwise it is the seed plus Gaussian noise.
"""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils import Tags, check_random_state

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


class Rows(NamedTuple):
    """Numeric features, category codes (-1 when missing) and targets of the same rows."""

    numbers: np.ndarray
    codes: np.ndarray
    target: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.numbers[rows], self.codes[rows], self.target[rows])

    @staticmethod
    def joined(parts: list["Rows"]) -> "Rows":
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))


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
        features, target = inputs.as_examples(X, y)
        categorical = () if self.categorical_features is None else self.categorical_features
        columns = inputs.Columns(inputs.as_frame(features), categorical)
        inputs.note_columns(self, features)
        rarity = Rarity(self.relevance, self.threshold, self.tails, self.coefficient)
        self.relevance_ = rarity.relevance(target)

        rows = Rows(columns.numbers, columns.codes, target)
        kept, new, seeds = self._resample(rows, columns.flags)
        self.sample_indices_ = np.concatenate([kept, seeds])
        self.synthetic_ = np.arange(len(self.sample_indices_)) >= len(kept)
        if self.reason_ and self.warn:
            warnings.warn(f"SMOGN changed nothing: {self.reason_}.", UnchangedWarning, 2)

        frame = columns.rebuilt(kept, new.numbers, new.codes)
        is_array = isinstance(features, np.ndarray)
        return (
            frame.to_numpy(dtype=features.dtype, copy=True) if is_array else frame,
            _target_like(y, kept, new.target),
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _resample(self, rows: Rows, flags: np.ndarray) -> tuple[np.ndarray, Rows, np.ndarray]:
        """The positions of the rows kept, the new rows, and the positions of their seeds."""
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        rare = self.relevance_(rows.target) >= self.threshold
        runs = _runs(rows.target, rare)
        self.reason_ = _why_unchanged(runs, rare)

        keep = np.ones(len(rare), dtype=bool)
        nothing = np.empty(0, dtype=np.intp)
        made, seeds = [rows.take(nothing)], [nothing]
        for run in [] if self.reason_ else runs:
            change = round(self.strength * (len(rare) / len(runs) - len(run)))
            if rare[run[0]] and change > 0 and len(run) > 1:
                new, parents = self._synthesise(rows.take(run), change, flags, rng)
                made.append(new)
                seeds.append(run[parents])
            elif not rare[run[0]] and change < 0 and self.under_sample:
                keep[rng.choice(run, -change, replace=False)] = False
        return np.flatnonzero(keep), Rows.joined(made), np.concatenate(seeds)

    def _synthesise(
        self, run: Rows, count: int, flags: np.ndarray, rng: np.random.Generator
    ) -> tuple[Rows, np.ndarray]:
        """`count` new rows like those of `run`, and the position of each one's seed row.

        The codes marked in `flags` all come from one row, so that dummies stay a valid set.
        """
        run = _without_gaps(run, flags)
        neighbours = find_neighbours(_range_scaled(run.numbers), run.codes, self.k_neighbors)

        seeds = np.resize(rng.permutation(len(run.target)), count)
        rank = rng.integers(neighbours.rows.shape[1], size=count)
        safe_distance = neighbours.median_distance[seeds] / 2
        distance = neighbours.distances[seeds, rank]
        near = distance < safe_distance

        partners = neighbours.rows[seeds, rank]
        draws = rng.random((count, len(flags)))
        draws[:, flags] = draws[:, flags][:, :1]
        parents = run.take(seeds[near]), run.take(partners[near])
        between = _interpolated(*parents, distance[near], draws[near], rng)
        noise = np.minimum(safe_distance[~near], self.perturbation)
        around = _perturbed(run, seeds[~near], noise, draws[~near], rng)
        return Rows.joined([between, around]), np.concatenate([seeds[near], seeds[~near]])


def _runs(target: np.ndarray, rare: np.ndarray) -> list[np.ndarray]:
    """Row positions in order of target, cut wherever rare meets common."""
    order = np.argsort(target, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(rare[order])) + 1)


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


def _without_gaps(run: Rows, flags: np.ndarray) -> Rows:
    """Gaps take the run's median or commonest category, unless it has no value at all."""
    numbers, codes = run.numbers.copy(), run.codes.copy()
    for column in np.flatnonzero(np.isnan(numbers).any(axis=0)):
        known = ~np.isnan(numbers[:, column])
        if known.any():
            numbers[~known, column] = np.median(numbers[known, column])
    gaps = (codes < 0) & flags
    if gaps.any() and not gaps.any(axis=1).all():
        patterns, counts = np.unique(codes[~gaps.any(axis=1)] * flags, axis=0, return_counts=True)
        codes = np.where(gaps, patterns[counts.argmax()], codes)
    for column in np.flatnonzero((codes < 0).any(axis=0)):
        known = codes[:, column] >= 0
        if known.any():
            codes[~known, column] = np.bincount(codes[known, column]).argmax()
    return Rows(numbers, codes, run.target)


def _range_scaled(numbers: np.ndarray) -> np.ndarray:
    shifted = numbers - numbers.min(axis=0)
    span = shifted.max(axis=0)
    return np.divide(shifted, span, out=np.zeros_like(shifted), where=span > 0)


def _interpolated(
    seed: Rows, partner: Rows, distance: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> Rows:
    """Categories come from either parent; the target is their mean, weighted by closeness."""
    step = rng.random(len(distance))
    numbers = seed.numbers + step[:, None] * (partner.numbers - seed.numbers)
    codes = np.where(draws < 0.5, seed.codes, partner.codes)

    unlike_seed, unlike_partner = ((codes != p.codes).sum(axis=1) for p in (seed, partner))
    numeric_part = np.maximum(distance**2 - unlike_seed - unlike_partner, 0)
    to_seed = np.sqrt(step**2 * numeric_part + unlike_seed)
    apart = to_seed + np.sqrt((1 - step) ** 2 * numeric_part + unlike_partner)
    share = np.divide(to_seed, apart, out=np.full_like(apart, 0.5), where=apart > 0)
    return Rows(numbers, codes, seed.target + share * (partner.target - seed.target))


def _perturbed(
    run: Rows, seeds: np.ndarray, scale: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> Rows:
    """Noise of `scale` standard deviations; categories are drawn by their frequency in the run."""
    values = np.column_stack([run.numbers, run.target])
    low, high = values.min(axis=0), values.max(axis=0)
    noise = rng.standard_normal((len(seeds), values.shape[1])) * values.std(axis=0)
    moved = values[seeds] + noise * scale[:, None]
    # Reflected at the run's limits, noise neither piles up there nor makes an impossible value.
    moved = (2 * moved.clip(low, high) - moved).clip(low, high)
    donors = (draws * len(values)).astype(np.intp)
    return Rows(moved[:, :-1], np.take_along_axis(run.codes, donors, axis=0), moved[:, -1])


class Neighbours(NamedTuple):
    """For each row, its nearest others from the closest on, and its median distance to all."""

    rows: np.ndarray
    distances: np.ndarray
    median_distance: np.ndarray


def find_neighbours(scaled: np.ndarray, codes: np.ndarray, count: int) -> Neighbours:
    """Neighbours by Euclidean distance over `scaled` (0 to 1) and a 1 for each differing code."""
    blocks = np.array_split(np.arange(len(scaled)), -(-len(scaled) // BLOCK_ROWS))
    count = min(count, len(blocks[-1]) - 1)
    found = [_search_block(scaled[block], codes[block], count, block[0]) for block in blocks]
    return Neighbours(*map(np.concatenate, zip(*found, strict=True)))


def _search_block(scaled: np.ndarray, codes: np.ndarray, count: int, first: int) -> Neighbours:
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

    ranked = np.empty((size, count + 1))
    middle = size // 2
    height = max(32, CHUNK_CELLS // size)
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
    distances = np.sqrt(squared) / steps
    return Neighbours(first + rows[:, :count], distances[:, :count], distances[:, count])


def smogn_bins(before: ArrayLike, after: ArrayLike) -> pd.DataFrame:
    """Histograms of the target `before` and `after` resampling, by each bin's middle `value`."""
    given = inputs.as_target(before)
    edges = np.histogram_bin_edges(given, _BARS_DRAWN)
    if (given % 1 == 0).all():  # bins with unequal counts of whole numbers would show false spikes
        width = np.ceil((np.ptp(given) + 1) / _BARS_DRAWN)
        edges = np.arange(given.min() - 0.5, given.max() + width, width)
    counts = {"before": np.histogram(given, edges)[0], "after": np.histogram(after, edges)[0]}
    return pd.DataFrame(counts, pd.Index((edges[:-1] + edges[1:]) / 2, name="value"))
