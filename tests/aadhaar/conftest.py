import pytest

from tailwatch.aadhaar.evaluate import alerts
from tailwatch.aadhaar.models import detector
from tailwatch.aadhaar.params import Model, Params
from tests.aadhaar.helpers import TRAIN_UNTIL, steady


@pytest.fixture(scope="session")
def fitted():
    """Both methods, fitted on the first four weeks of steady counts."""
    days = steady()
    return {
        method.__name__: detector.fit(method(Model()), days[days["date"] <= TRAIN_UNTIL], seed=1)
        for method in (detector.recommended, detector.reference)
    }


@pytest.fixture(scope="session")
def score(fitted):
    def scored(days):
        engines = [detector.score(method, days) for method in fitted.values()]
        return alerts.scored(days, *engines, Params())

    return scored
