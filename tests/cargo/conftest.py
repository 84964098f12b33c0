import pytest

from tests.cargo import logs


@pytest.fixture(scope="session")
def port(tmp_path_factory):
    """A cleaned log, and the 60 days of calls after it."""
    return logs.read(tmp_path_factory.mktemp("port"), *logs.raw())
