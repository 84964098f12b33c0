import numpy as np
import pandas as pd
import pytest

from tailwatch.cargo.features import MOST_INDICATORS, CallEncoder, reference_features
from tests.cargo import logs


def encoded(calls, outcomes):
    encoder = CallEncoder(calls, pd.DataFrame({"y": outcomes}, calls.index, dtype=float), 0, 2)
    return encoder, encoder.training


def test_the_reference_has_its_five_features_and_nothing_read_from_the_cargo():
    day = pd.Timestamp("2024-01-01")
    calls = logs.calls(
        vesseldwt=[100.0, 200.0],
        vesseltype=["Tanker", "Bulk"],
        traveltype=["SHIFT", "ARRIVAL"],
        stevedorenames=["A,B", None],
        earliesteta=day,
        latesteta=[day, day + pd.Timedelta(hours=36)],
        discharge1=[5.0, 0.0],
        discharge3=[0.0, 9.0],
    )
    assert reference_features(calls).to_dict("list") == {
        "vesseldwt": [100, 200],
        "vesseltype": ["tanker", "bulk"],
        "traveltype": ["shift", "arrival"],
        "stevedores": [2, 0],
        "eta_range": [0, 1.5],
    }


def test_a_target_encoding_is_the_shrunk_deviation_averaged_over_the_names_known():
    past = logs.calls(vesseldwt=1.0, stevedorenames=["A", "A", "B", "C"])
    encoder, _ = encoded(past, [1, 1, 0, 0])
    coming = logs.calls(vesseldwt=1.0, stevedorenames=["a", "A,B", "New", "B,New", None])
    a, b = (0.5 + 0.5) / (2 + 2), -0.5 / (1 + 2)
    numbers = pd.DataFrame(encoder.transform(coming), columns=encoder.key["meaning"])
    assert numbers["target encoding of y"].tolist() == pytest.approx([a, (a + b) / 2, 0, b, 0])
    assert numbers["is a"].tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize("row", [0, 7, 29])
def test_a_calls_features_never_depend_on_its_own_outcome(row):
    rng = np.random.default_rng(0)
    past = logs.calls(vesseldwt=1.0, previousportid=rng.choice(["x", "y", "z"], 30))
    outcomes = rng.random(30)
    _, before = encoded(past, outcomes)
    outcomes[row] += 100
    _, after = encoded(past, outcomes)
    assert (before[row] == after[row]).all()
    assert (before != after).any()


def test_thousands_of_ports_do_not_widen_the_table():
    ports = np.repeat(np.arange(3000), 2).astype(str)
    _, features = encoded(logs.calls(vesseldwt=1.0, previousportid=ports), np.zeros(6000))
    assert MOST_INDICATORS < features.shape[1] < MOST_INDICATORS + 10
