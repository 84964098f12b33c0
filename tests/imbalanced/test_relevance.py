import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailwatch.errors import InputError
from tailwatch.imbalanced import Rarity, Relevance, beyond_fences

# Quartiles 3 and 7, median 5, fences at -3 and 13.
HIGH_OUTLIER = [1, 2, 3, 4, 5, 6, 7, 9, 40]


def test_relevance_rises_from_the_median_to_the_whisker_with_outliers():
    relevance = Rarity().relevance(HIGH_OUTLIER)
    # A quarter of the way from 5 to 9, the cubic 3t² - 2t³ is 5/32.
    assert relevance([1, 5, 6, 7, 9, 40]).tolist() == [0, 0, 5 / 32, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("tails", "expected"), [("both", [1, 0, 1]), ("high", [0, 0, 1]), ("low", [1, 0, 0])]
)
def test_tails_choose_the_ends_that_count(tails, expected):
    y = [-30, *HIGH_OUTLIER]
    assert Rarity(tails=tails).relevance(y)([-30, 4.5, 40]).tolist() == expected


def test_a_value_on_the_fence_is_not_an_outlier():
    assert not beyond_fences([1, 2, 3, 4, 5, 6, 7, 9, 13]).any()
    assert beyond_fences([1, 2, 3, 4, 5, 6, 7, 9, 13], coefficient=1.4).sum() == 1


def test_mostly_zeros_make_every_other_value_rare():
    assert Rarity().relevance([0] * 18 + [3, 8])([0, 3, 8]).tolist() == [0, 1, 1]


def test_manual_points_may_come_in_any_order_and_make_the_middle_rare():
    rarity = Rarity(points=[(10, 0), (0, 0), (5, 1)], threshold=1)
    assert rarity.rows([0, 4, 5, 6, 10]).tolist() == [False, False, True, False, False]


def test_slopes_shape_the_curve():
    assert Relevance([(0, 0, 0.1), (10, 1, 0.1)])([2, 7]) == pytest.approx([0.2, 0.7])


@pytest.mark.parametrize(
    "points", [[], [1, 2, 3, 4], [(1, 2)], [(1, 0), (1, 1)], [(np.nan, 1)], [("a", 1)], [(1,), ()]]
)
def test_malformed_points_are_refused(points):
    with pytest.raises(InputError, match="elevance"):
        Relevance(points)


@given(st.lists(st.integers(-1000, 1000), min_size=1, max_size=60))
def test_relevance_never_falls_away_from_the_median_and_outliers_have_it_all(values):
    y = np.sort(np.array(values, dtype=float) ** 3)
    relevance = Rarity().relevance(y)(y)
    above = y >= np.median(y)
    assert (np.diff(relevance[above]) >= 0).all()
    assert (np.diff(relevance[~above]) <= 0).all()
    assert (relevance[beyond_fences(y)] == 1).all()


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(-9, 9)), min_size=2, max_size=5))
def test_no_slope_makes_the_curve_turn_between_two_points(given_points):
    relevance = Relevance([(n, *point) for n, point in enumerate(given_points)])
    for n in range(len(given_points) - 1):
        steps = np.diff(relevance(np.linspace(n, n + 1, 50)))
        assert steps.min() >= -1e-9 or steps.max() <= 1e-9
