import pytest

from tests.overruns.panels import drawn, fitted


@pytest.fixture(scope="session")
def reports():
    """Six years of reports, from 2015-01 to 2020-12."""
    return drawn(0, projects=150, months=72)


@pytest.fixture(scope="session")
def study(reports):
    return fitted(reports)


@pytest.fixture(scope="session")
def evidence(study):
    return study.evaluate()


@pytest.fixture(scope="session")
def backtest(evidence):
    return evidence.backtest


@pytest.fixture(scope="session")
def watch(study):
    return study.predict()
