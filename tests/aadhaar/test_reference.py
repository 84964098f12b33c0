"""The published method's features and engines."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tailwatch.aadhaar import models
from tailwatch.aadhaar.params import ReferenceSettings, ReferenceWeights
from tailwatch.anomalies.alerts import verdicts
from tailwatch.anomalies.params import Alerts
from tests.aadhaar.helpers import LAYOUT, TRAIN_UNTIL, at, day, steady, table


def test_the_features_by_hand():
    features = models.ratios(
        table([(0, 1, 6, 2, 1, 2), (1, 1, 5, 5, None, None), (2, 1, 9, 3, 0, 2)]), 7
    )
    assert features[models.FEATURES].to_numpy() == pytest.approx(
        np.array([[2, 2, 0, 2], [4, 3, 2**0.5, 2.25]])
    )


def test_neighbours_by_hand():
    values = [(0, n, value) for n, value in enumerate([1, 2, 3, 4, 5, 6, 20])]
    features = table(values, ["bio_demo_ratio"])
    assert models.Neighbours(ReferenceSettings(), 0)._raw(features, np.array([0, 6])).tolist() == [
        3,
        16,
    ]


def test_every_engine_sees_a_spike_and_risk_is_their_weighted_mean():
    days = steady()
    model = models.Reference(ReferenceWeights(), ReferenceSettings())
    fitted = model.fit(days[days["date"] <= TRAIN_UNTIL], 40_000, seed=1)
    spike = at(days, "600003", 40)
    days.loc[spike, "bio_age_5_17"] *= 20
    scores = pickle.loads(pickle.dumps(fitted)).score(days)
    assert (scores[spike] == 1).all(axis=None)
    assert scores["risk"].median() < 0.1
    assert (scores["trend"].isna() == (days["date"] < day(14))).all()
    whole = scores.dropna().to_numpy()
    assert whole[:, 4] == pytest.approx(whole[:, :4] @ [0.3, 0.3, 0.2, 0.2], abs=2e-6)


def test_each_setting_reaches_its_engine():
    days = steady()
    settings = ReferenceSettings(
        trees=5, contamination=0.25, autoencoder_units=3, lstm_rows=4, lstm_units=2, neighbours=1
    )
    fitted = models.Reference(ReferenceWeights(), settings).fit(days, 40_000, seed=1)
    engines, scores = fitted.engines_, fitted.score(days)
    assert len(engines["behaviour"].forest_) == 5
    assert scores["behaviour"].mean() == pytest.approx(0.25, abs=0.01)
    assert engines["structure"].weights_[0].shape == (4, 3)
    assert engines["trend"].weights_[1].shape == (2, 8)
    assert (scores["trend"].isna() == (days["date"] < day(4))).all()
    line = table([(0, n, value) for n, value in enumerate([1, 3, 9])], ["bio_demo_ratio"])
    assert engines["neighbours"]._raw(line, np.arange(3)).tolist() == [2, 2, 6]


def test_levels_and_early_warnings_go_by_calendar_days():
    days = table([(n, 1, 1, 1, 1, 1) for n in (0, 1, 7, 8, 20)])
    judged = verdicts(LAYOUT, days, pd.Series([0.1, 0.1, 0.4, 0.7, 0.6]), Alerts())
    assert judged["level"].tolist() == ["Normal", "Normal", "Monitor", "High Risk", "Monitor"]
    assert judged["early_warning"].tolist() == [False, False, True, False, False]
