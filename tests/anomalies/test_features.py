import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tailwatch.aadhaar.features.ratios import ratios
from tailwatch.aadhaar.params import COUNTS, SIDES
from tailwatch.anomalies.features.departures import Departures, runs
from tailwatch.anomalies.features.learning import Regression
from tailwatch.anomalies.features.noise import Noise
from tailwatch.anomalies.layout import named
from tests.aadhaar.helpers import LAYOUT, at, day, steady, table

EXPECTED = named("expected", COUNTS)


@pytest.fixture
def departures(fitted):
    return fitted["recommended"].features.transform


def test_reference_features_by_hand():
    features = ratios(
        table(
            [
                (0, 600001, 6, 2, 1, 2),
                (0, 600002, 50, 49, 0, 0),
                (1, 600001, 9, 9, None, None),
                (5, 600001, 8, 0, 0, 1),
            ]
        )
    )
    assert features.index.tolist() == [0, 1, 3]
    assert features["bio_demo_ratio"].tolist() == [2, 99, 4]
    assert features["rolling_mean"].tolist() == [2, 99, 3]
    assert features["rolling_std"].tolist() == pytest.approx([0, 0, 2**0.5])
    assert features["age_transition_skew"].tolist() == [2, 1, 8]


def test_the_rolling_window_is_seven_rows():
    features = ratios(table([(number, 600001, number, 0, 0, 0) for number in range(10)]))
    assert features["rolling_mean"].iloc[-1] == np.mean([3, 4, 5, 6, 7, 8, 9])


@given(st.integers(1, 500), st.floats(0.1, 300), st.floats(0.01, 2), st.floats(0.05, 8))
def test_likelihoods_agree_with_scipy(count, mean, dispersion, factor):
    def likelihood(mean, dispersion=dispersion):
        return stats.nbinom.logpmf(count, 1 / dispersion, 1 / (1 + dispersion * mean))

    noise, up, down = Noise(mean, dispersion), np.exp(1e-4), np.exp(-1e-4)
    ratio = noise.log_ratio(count, mean * factor)
    assert ratio == pytest.approx(likelihood(mean * factor) - likelihood(mean), abs=1e-6)
    in_mean = (likelihood(mean * up) - likelihood(mean * down)) / 2e-4
    in_spread = (likelihood(mean, dispersion * up) - likelihood(mean, dispersion * down)) / 2e-4
    assert noise.mean_slope(count) == pytest.approx(in_mean, rel=1e-4, abs=1e-4)
    assert noise.dispersion_slope(count) == pytest.approx(in_spread, rel=1e-4, abs=1e-4)
    assert noise.count_at(noise.departure(count)) == pytest.approx(count)


def test_the_regression_recovers_known_coefficients():
    rng, model = np.random.default_rng(0), Regression([0, 0], measures=1, firmness=1)
    for _ in range(100):
        x = rng.normal(size=(200, 1))
        predictors = np.stack([np.ones_like(x), x])
        counts = rng.negative_binomial(10, 1 / (1 + 0.1 * 20 * np.exp(0.5 * x)))
        noise = Noise(15 * np.exp(model.predict(predictors)), 0.1)
        model.learn(predictors, noise.mean_slope(counts), noise.precision)
    assert model.weights[0] == pytest.approx([np.log(20 / 15), 0.5], abs=0.03)


def test_runs_fade_by_calendar_day():
    days = table([(0, 600001, 0), (1, 600001, 0), (4, 600001, 0)], ["unused"])
    summed = runs(LAYOUT, days, np.array([[9.0], [1.0], [1.0]]))[:, 0] / 0.8
    assert summed == pytest.approx([4, 1 + 0.6 * 4, 1 + 0.6**3 * 3.4])


def test_lags_are_calendar_days():
    days = table([(0, 600001, 0), (1, 600002, 0), (7, 600001, 0), (7, 600002, 0)], ["unused"])
    assert LAYOUT.rows_at(days, 7).tolist() == [-1, -1, 0, -1]


def test_expected_counts_follow_the_district_and_not_the_day_itself(departures):
    days = steady()
    days.loc[(days["date"] == day(40)) & (days["district"] == "District 600"), COUNTS] *= 3
    days.loc[at(days, "700001", 40), COUNTS] *= 3
    expected = departures(days)[EXPECTED].sum(axis=1)
    assert expected[at(days, "600001", 40)].item() == pytest.approx(150, rel=0.2)
    assert expected[at(days, "700001", 40)].item() == pytest.approx(50, rel=0.2)


def test_one_absurd_count_moves_no_other_expectation(departures):
    days = steady()
    before = departures(days)[EXPECTED]
    days.loc[at(days, "600001", 35), COUNTS] *= 100_000
    assert departures(days)[EXPECTED].to_numpy() == pytest.approx(before.to_numpy(), rel=0.2)


def test_a_copied_side_is_left_out(departures):
    days = steady()
    row = at(days, "600001", 40)
    days.loc[row, COUNTS] = [3, 24, 3, 24]
    assert departures(days).loc[row, EXPECTED].notna().to_numpy().tolist() == [
        [False, False, True, True]
    ]


def test_unlisted_zeros_do_not_make_small_counts_look_steady():
    rng, days = np.random.default_rng(0), steady(pincodes=200, days=60)
    means = 0.3 * rng.lognormal(0, 0.8, 200)[LAYOUT.units(days), None]
    days[COUNTS] = rng.negative_binomial(2, 1 / (1 + 0.5 * means), (len(days), 4)).astype(float)
    for side in SIDES.values():
        days.loc[days[side].sum(axis=1) == 0, side] = np.nan
    features = Departures().fit(LAYOUT, days).transform(days)
    assert 0.2 < features[named("dispersion", COUNTS)].tail(1000).stack().median() < 1
