"""SMOGN's synthetic rows for one run of rare targets, on plain arrays."""

from typing import NamedTuple

import numpy as np

from tailwatch.imbalanced.neighbours import find_neighbours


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


def synthesise(
    run: Rows,
    count: int,
    *,
    flags: np.ndarray,
    k_neighbors: int,
    perturbation: float,
    rng: np.random.Generator,
) -> tuple[Rows, np.ndarray]:
    """`count` new rows like those of `run`, and the position of each one's seed row.

    The codes marked in `flags` all come from one row, so that dummies stay a valid set.
    """
    run = _without_gaps(run, flags)
    size = len(run.target)
    scaled = _range_scaled(run.numbers)
    neighbours = find_neighbours(scaled, run.codes, k_neighbors)

    seeds = np.resize(rng.permutation(size), count)
    rank = rng.integers(neighbours.rows.shape[1], size=count)
    safe_distance = neighbours.median_distance[seeds] / 2
    distance = neighbours.distances[seeds, rank]
    near = distance < safe_distance

    partners = neighbours.rows[seeds, rank]
    draws = rng.random((count, len(flags)))
    draws[:, flags] = draws[:, flags][:, :1]
    parents = run.take(seeds[near]), run.take(partners[near])
    between = _interpolated(*parents, distance[near], draws[near], rng)
    noise = np.minimum(safe_distance[~near], perturbation)
    around = _perturbed(run, seeds[~near], noise, draws[~near], rng)
    return Rows.joined([between, around]), np.concatenate([seeds[near], seeds[~near]])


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
    values = np.column_stack([run.numbers, run.target])
    low, high = values.min(axis=0), values.max(axis=0)
    noise = rng.standard_normal((len(seeds), values.shape[1])) * values.std(axis=0)
    moved = values[seeds] + noise * scale[:, None]
    # Reflected at the run's limits, noise neither piles up there nor makes an impossible value.
    moved = (2 * moved.clip(low, high) - moved).clip(low, high)
    donors = (draws * len(values)).astype(np.intp)
    return Rows(moved[:, :-1], np.take_along_axis(run.codes, donors, axis=0), moved[:, -1])
