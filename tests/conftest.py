import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from joblib import parallel_config

# The test processes already use every core, and hold large libraries that are slow to search for
# garbage. These two settings take a quarter off the suite's time.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
gc.set_threshold(100_000, 50, 100)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parents[1]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol():
    """A report turns on joblib's threads for good, which must not reach the next test."""
    with parallel_config():
        return (yield)


@pytest.fixture(scope="session")
def shared():
    """The folder of real public data, kept beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not beside the checkout, in ../shared")
    return folder


@pytest.fixture
def no_kernel(monkeypatch):
    """Builds run their notebook in this process."""
    from tests.in_process import execute_here

    monkeypatch.setattr("tailwatch.build.run.execute", execute_here)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAILWATCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
