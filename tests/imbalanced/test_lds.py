import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailwatch.errors import InputError
from tailwatch.imbalanced import LDS


def test_weights_are_one_over_the_clipped_and_smoothed_counts():
    y = [1100] * 10 + [2500] * 3 + [4000]
    lds = LDS(bin_width=1000, min_count=2, max_count=8, window=3, sigma=1).fit(y)
    side = np.exp(-0.5)  # the clipped counts are 8, 3, 2, 2
    smoothed = np.array([8 + 3 * side, 3 + 10 * side, 2 + 2 * side])
    expected = np.repeat(1 / smoothed, [10, 3, 1])
    assert lds.edges_.tolist() == [1000, 2000, 3000, 4000, 5000]
    assert lds.counts_.tolist() == [10, 3, 0, 1]
    assert lds.fit_weights(y) == pytest.approx(expected / expected.mean())


def test_bins_follow_labels_from_0_to_5():
    y = 5 * np.linspace(0, 1, 2000) ** 4
    lds = LDS().fit(y)
    assert (lds.edges_[0], lds.edges_[-1]) == (0, 5)
    weights = lds.fit_weights(y)
    assert weights[np.searchsorted(y, 4.5)] > 10 * weights[0]


def test_power_softens_the_weights():
    y = [0] * 9 + [1]
    weights = LDS(bins=2, min_count=1, window=1, power=0.5).fit_weights(y)
    assert weights[-1] / weights[0] == pytest.approx(3)


@given(st.lists(st.integers(-500, 500), min_size=1), st.integers(-20, 20))
def test_weights_average_one_in_any_unit(values, exponent):
    weights = LDS().fit_weights(values)
    assert weights.mean() == pytest.approx(1)
    assert LDS().fit_weights(np.array(values) * 2.0**exponent) == pytest.approx(weights)


@pytest.mark.parametrize(("lds", "message"), [(LDS(window=4), "odd"), (LDS(bin_width=1), "Widen")])
def test_unusable_settings_are_refused(lds, message):
    with pytest.raises(InputError, match=message):
        lds.fit([0, 1e12])
