"""One contract for every engine of both methods, then what is particular to each."""

import pickle
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailwatch.aadhaar.params import COUNTS, ReferenceWeights
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.models.neighbours import MapNeighbours, ValueNeighbours
from tailwatch.anomalies.models.scales import MinMax, TailScale
from tailwatch.anomalies.params import Weights
from tests.aadhaar.helpers import LAYOUT, at, day, steady, table

ENGINES = [
    *(("recommended", name) for name in Weights.model_fields),
    *(("reference", name) for name in ReferenceWeights.model_fields),
]


def every(features):
    return np.arange(len(features))


@pytest.fixture(scope="module", params=ENGINES, ids="-".join)
def case(request, fitted):
    """A fitted engine, features with one great spike, and its scores for them."""
    method, name = request.param
    days = steady()
    days.loc[at(days, "600003", 40), "bio_age_5_17"] *= 20
    features = fitted[method].features.transform(days)
    engine, _ = fitted[method].engines[name]
    return engine, features, engine.score(features, every(features))


def test_a_spike_scores_among_the_highest(case):
    _, features, scores = case
    assert scores.shape == (len(features),)
    assert not np.isinf(scores).any()
    assert scores[at(features, "600003", 40)] >= np.nanquantile(scores, 0.98)
    assert scores[at(features, "600003", 40)] > np.nanmedian(scores)


def test_later_days_change_no_score(case):
    engine, features, scores = case
    earlier = features[features["date"] <= day(38)]
    np.testing.assert_array_equal(engine.score(earlier, every(earlier)), scores[: len(earlier)])


def test_a_stored_engine_scores_any_rows_the_same(case):
    engine, features, scores = case
    untouched, rows = features.copy(), every(features)[::7]
    again = pickle.loads(pickle.dumps(engine)).score(features, rows)
    assert again == pytest.approx(scores[rows], rel=1e-4, nan_ok=True)
    pd.testing.assert_frame_equal(features, untouched)


def test_an_engine_with_too_little_to_learn_from_abstains(case):
    engine, features, _ = case
    starved = deepcopy(engine).fit(LAYOUT, features, every(features)[:10], seed=1)
    assert np.isnan(starved.score(features, every(features))).all()


def test_the_reference_lstm_abstains_without_fourteen_rows(fitted):
    features = fitted["reference"].features.transform(steady())
    scores = fitted["reference"].engines["trend"][0].score(features, every(features))
    assert (np.isnan(scores) == (features["date"] < day(14))).all()


def test_our_lstm_sees_calendar_gaps(fitted):
    features = fitted["recommended"].features.transform(steady())
    last = np.flatnonzero(features["date"] == day(49))
    later = features.assign(date=features["date"].replace(day(49), day(90)))
    engine, _ = fitted["recommended"].engines["trend"]
    assert (engine.score(features, last) != engine.score(later, last)).all()


def test_our_autoencoder_is_narrower_than_the_counts(fitted):
    engine, _ = fitted["recommended"].engines["structure"]
    assert min(weights.shape[-1] for weights in engine.weights_) < len(COUNTS)


def test_a_modest_rise_that_lasts_builds_up(score):
    days = steady()
    days.loc[at(days, "600001", 40, 41, 42, 43), COUNTS] = [12, 13, 7, 35]
    days.loc[at(days, "600001", 44), COUNTS] = [12, 13, 4, 21]
    surprise = score(days).loc[at(days, "600001", 40, 43, 44), "surprise"].tolist()
    assert surprise[1] > max(surprise[0], surprise[2], 0.7)


def test_value_neighbours_by_hand():
    values = [(0, 600001, 1), (0, 600002, 2), (0, 600003, 4), (0, 600004, 10), (1, 600001, 5)]
    features, engine = table(values, ["ratio"]), ValueNeighbours("ratio", neighbours=2)
    engine.fitted_, engine.layout_ = True, LAYOUT
    assert engine.score(features, every(features)) == pytest.approx(
        [2, 0.5, 2.5, 7, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(
    ("latitudes", "shared"), [([10, 50, 50.1, 10.1, 10.2], 3 + 2), ([np.nan] * 5, 1 - 1)]
)
def test_neighbours_are_near_on_the_map_or_else_in_the_district(latitudes, shared):
    pincodes, departures = [600001, 600002, 600007, 601001, 601002], [5, 1, -1, 9, 2]
    rows = [(n, *row) for n in range(10) for row in zip(pincodes, departures, strict=True)]
    features = table(rows, ["departure_n"]).assign(
        run_n=0.0, latitude=latitudes * 10, longitude=80.0
    )
    layout = Layout({"n": ["n"]}, "pincode", "district", numbered=True)
    engine = MapNeighbours(neighbours=2).fit(layout, features, every(features), seed=0)
    assert engine.score(features, np.array([0])) == pytest.approx((5 - shared / 4) ** 2)


def test_min_max_is_fixed_by_training():
    scale = MinMax().fit(np.array([2.0, 6.0]))
    assert scale.transform(np.array([0.0, 3.0, 60.0])).tolist() == [0, 0.25, 1]


def test_the_tail_scale_matches_a_known_tail():
    exponential = -np.log(np.linspace(1, 0, 100_000, endpoint=False))
    scale = TailScale(least_tail=0.1).fit(exponential)
    assert scale.transform(np.log([100, 3000])) == pytest.approx([0.4, 0.7], abs=0.005)


@given(st.floats(10, 1e30), st.integers(0, 100))
def test_an_extreme_training_score_flattens_nothing(extreme, seed):
    scores = np.sort(np.random.default_rng(seed).exponential(size=500))
    plain = TailScale(0.1).fit(scores).transform(scores)
    spoilt = TailScale(0.1).fit(np.append(scores[:-1], extreme)).transform(scores)
    assert spoilt.tolist() == plain.tolist()
    assert (np.diff(plain) >= 0).all()
