import pytest

from tests.overruns.panels import drawn, params_for
from tests.overruns.study import Study


@pytest.fixture(scope="session")
def reports():
    """Six years of reports, from 2015-01 to 2020-12."""
    return drawn(0, projects=150, months=72)


@pytest.fixture(scope="session")
def study(reports, tmp_path_factory):
    return Study(params_for(reports, tmp_path_factory.mktemp("study")))


@pytest.fixture(scope="session")
def backtest(study):
    return study.backtest()


@pytest.fixture(scope="session")
def watch(study):
    return study.watch()
