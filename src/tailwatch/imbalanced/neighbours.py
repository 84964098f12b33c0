"""Nearest neighbours among rows of numbers and categories, in linear time and bounded memory."""

from typing import NamedTuple

import numpy as np

# A longer run is searched in blocks of adjacent targets, or time would grow with its square.
BLOCK_ROWS = 8192
# Distances held at once: few enough to stay in the processor's cache.
CHUNK_CELLS = 2**16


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
            keys += _mismatches(categories, chunk) * (size * steps**2)
        np.fill_diagonal(keys[:, chunk], -1)
        keys.partition(middle)
        ranked[chunk, count] = keys[:, middle]
        nearer = keys[:, : middle + 1] if count <= middle else keys
        nearer.partition(count)
        ranked[chunk, :count] = np.sort(nearer[:, : count + 1])[:, 1:]

    squared, rows = np.divmod(ranked.astype(np.int64), size)
    distances = np.sqrt(squared) / steps
    return Neighbours(first + rows[:, :count], distances[:, :count], distances[:, count])


def _mismatches(categories: np.ndarray, chunk: slice) -> np.ndarray:
    differing = categories[:, chunk, None] != categories[:, None, :]
    return differing.sum(axis=0, dtype=np.min_scalar_type(len(categories)))
