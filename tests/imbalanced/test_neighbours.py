import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from tailwatch.imbalanced import smogn
from tailwatch.imbalanced.smogn import find_neighbours


@given(st.integers(2, 400), st.integers(0, 4), st.integers(1, 3), st.integers(1, 12))
def test_neighbours_are_those_of_the_full_distance_matrix(size, numeric, categorical, count):
    rng = np.random.default_rng(size)
    numbers, codes = rng.normal(size=(size, numeric)), rng.integers(3, size=(size, categorical))
    scaled = (numbers - numbers.min(axis=0)) / np.ptp(numbers, axis=0)
    squared = ((scaled[:, None] - scaled) ** 2).sum(axis=2)
    distances = np.sqrt(squared + categorical * cdist(codes, codes, "hamming"))
    np.fill_diagonal(distances, np.inf)
    to_others = np.sort(distances)[:, :-1]

    rows, to_nearest, to_median = find_neighbours(numbers, codes, count)

    assert to_nearest == pytest.approx(to_others[:, :count], abs=1e-5)
    assert np.take_along_axis(distances, rows, 1) == pytest.approx(to_nearest, abs=1e-5)
    median = np.quantile(to_others, 0.5, axis=1, method="lower")
    assert to_median == pytest.approx(median, abs=1e-5)


def test_a_long_run_is_searched_in_blocks_of_adjacent_rows(monkeypatch):
    monkeypatch.setattr(smogn, "BLOCK_ROWS", 3)
    scaled = np.array([[0.0], [0.5], [0.6], [0.01], [0.9], [1.0]])
    rows, *_ = find_neighbours(scaled, np.empty((6, 0), dtype=int), 1)
    assert rows.ravel().tolist() == [1, 2, 1, 4, 5, 4]
