from dataclasses import replace

import pytest

from tailwatch.aadhaar.models import detector
from tailwatch.aadhaar.params import Params
from tailwatch.anomalies.alerts import scored
from tailwatch.anomalies.params import Model
from tests.aadhaar.helpers import LAYOUT, TRAIN_UNTIL, steady


@pytest.fixture(scope="session")
def fitted():
    """Both methods, fitted on the first four weeks of steady counts, with every engine."""
    days = steady()
    return {
        method.__name__: detector.fit(method(Model()), days[days["date"] <= TRAIN_UNTIL], seed=1)
        for method in (detector.recommended, detector.reference)
    }


@pytest.fixture(scope="session")
def score(fitted):
    ours = replace(fitted["recommended"])
    ours.engines = {"surprise": ours.engines["surprise"]}
    return lambda days: scored.judged(LAYOUT, days, detector.score(ours, days), Params())
