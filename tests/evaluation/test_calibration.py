import pandas as pd
import pytest

from tailwatch.evaluation.calibration import reliability


def test_tied_risks_share_a_bin():
    risk = pd.Series([0.2] * 100 + [0.9] * 50)
    outcome = pd.Series([1] * 20 + [0] * 80 + [1] * 30 + [0] * 20)
    bins = reliability(risk, outcome)
    assert bins.to_numpy().ravel() == pytest.approx([0.2, 0.2, 100, 0.9, 0.6, 50])
