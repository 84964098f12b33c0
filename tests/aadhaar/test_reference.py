"""The published method's features and engines."""

import numpy as np
import pandas as pd
import pytest

from tailwatch import parallel
from tailwatch.aadhaar import models
from tailwatch.aadhaar.params import Params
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


@pytest.mark.parametrize(
    ("ratios", "count", "distances"),
    [([1, 2, 3, 4, 5, 6, 20], 5, [3, 1.8, 0.6, 0.6, 1.8, 3, 16]), ([1, 3, 9], 1, [2, 2, 6])],
)
def test_neighbours_by_hand(ratios, count, distances):
    features = table([(0, n, value) for n, value in enumerate(ratios)], ["bio_demo_ratio"])
    params = Params(reference={"neighbours": count})
    assert models.neighbours(features.assign(copy=0), [], params) == pytest.approx(distances)


def test_every_engine_sees_a_spike_and_risk_is_their_weighted_mean():
    days, spiked = steady(), steady()
    spike = at(days, "600003", 40)
    spiked.loc[spike, "bio_age_5_17"] *= 20
    both = models.scores([days, spiked], TRAIN_UNTIL, Params(seed=1))
    scores, before = both.loc[1], days["date"] < day(40)
    assert (scores[spike] == 1).all(axis=None)
    assert scores["risk"].median() < 0.1
    assert (scores["trend"].isna() == (days["date"] < day(14))).all()
    whole = scores.dropna().to_numpy()
    assert whole[:, 4] == pytest.approx(whole[:, :4] @ [0.3, 0.3, 0.2, 0.2], abs=2e-6)
    pd.testing.assert_frame_equal(scores[before], both.loc[0][before], atol=2e-6)


def test_the_networks_write_no_temporary_file_for_a_killed_kernel_to_leave(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    scores = models.scores([steady()], TRAIN_UNTIL, Params())
    assert scores[["structure", "trend"]].notna().any().all()
    assert not list(tmp_path.iterdir())


def test_each_setting_reaches_its_engine(monkeypatch):
    import keras
    from sklearn.ensemble import IsolationForest

    fitted = []
    for kind, method in ((IsolationForest, "fit"), (keras.Sequential, "compile")):
        real = getattr(kind, method)

        def noted(model, *given, real=real):
            fitted.append(model)
            return real(model, *given)

        monkeypatch.setattr(kind, method, noted)
    days, settings = steady(), {"trees": 5, "contamination": 0.25, "autoencoder_units": 3}
    params = Params(reference=settings | {"lstm_rows": 4, "lstm_units": 2})
    with parallel.configure(workers=1):
        scores = models.scores([days], day(49), params).loc[0]
    forest, autoencoder, lstm = fitted
    assert len(forest) == 5
    assert scores["behaviour"].mean() == pytest.approx(0.25, abs=0.01)
    assert autoencoder.get_weights()[0].shape == (4, 3)
    assert lstm.get_weights()[1].shape == (2, 8)
    assert (scores["trend"].isna() == (days["date"] < day(4))).all()


def test_an_engine_with_too_few_rows_or_no_weight_abstains():
    days, params = steady(pincodes=3), Params(reference_weights={"structure": 0})
    scores = models.scores([days], TRAIN_UNTIL, params)  # 3 x 14 rows have 14 before them
    assert list(scores.dropna(axis=1, how="all")) == ["behaviour", "neighbours", "risk"]
    assert scores["risk"].to_numpy() == pytest.approx(
        scores.eval("0.6 * behaviour + 0.4 * neighbours").to_numpy(), abs=2e-6
    )


def test_levels_and_early_warnings_go_by_calendar_days():
    days = table([(n, 1, 1, 1, 1, 1) for n in (0, 1, 7, 8, 20)])
    judged = verdicts(LAYOUT, days, pd.Series([0.1, 0.1, 0.4, 0.7, 0.6]), Alerts())
    assert judged["level"].tolist() == ["Normal", "Normal", "Monitor", "High Risk", "Monitor"]
    assert judged["early_warning"].tolist() == [False, False, True, False, False]
