import numpy as np
import pandas as pd
import pytest

from tailwatch import cache, sources
from tailwatch.evaluation import intervals
from tailwatch.params import DataSection
from tailwatch.tables import csv_bytes


@pytest.fixture
def computed(monkeypatch, tmp_path):
    """How often csv_bytes, standing in for an expensive step, has really run."""
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path))
    calls = []
    factorize = pd.factorize  # called once, for FRAME's one text column
    monkeypatch.setattr(pd, "factorize", lambda column: calls.append(1) or factorize(column))
    return calls


FRAME = pd.DataFrame({"a": [1.0, 2.0], "b": pd.Categorical(["x", "y"])})


def test_equal_content_is_computed_once_until_cleared(computed):
    assert cache.cached(csv_bytes)(FRAME) == b"a,b\n1,x\n2,y\n"
    assert cache.cached(csv_bytes)(pd.concat([FRAME[["a"]], FRAME[["b"]]], axis=1)).endswith(b"y\n")
    assert len(computed) == 1
    cache.clear()
    cache.cached(csv_bytes)(FRAME)
    assert len(computed) == 2


def test_any_difference_in_an_argument_changes_the_key(tmp_path):
    large = np.zeros(100_000)
    arguments = [
        FRAME,
        FRAME.assign(a=[1.0, 2.0000001]),
        FRAME.astype({"a": int}),
        FRAME.rename(columns={"a": "c"}),
        FRAME.set_axis([5, 6]),
        FRAME.assign(b=pd.Categorical(["x", "y"], ["y", "x"])),
        large,
        np.where(np.arange(100_000) == 50_000, 1.0, large),
        DataSection(),
        DataSection(decimal="comma"),
    ]
    keys = [cache._key((csv_bytes, argument)) for argument in arguments]
    for content in ("1", "2"):
        (tmp_path / "data").write_text(content)
        keys.append(cache._key((csv_bytes, tmp_path / "data")))
    assert None not in keys
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    ("module", "recomputed"),
    [
        ("tailwatch.tables.write", True),
        ("tailwatch.errors", True),
        ("tailwatch.report.show", False),
    ],
)
def test_only_source_that_the_step_uses_matters(computed, monkeypatch, module, recomputed):
    cache.cached(csv_bytes)(FRAME)
    edited = cache._LOADED | {module: cache._LOADED[module] + b"# edit"}
    monkeypatch.setattr(cache, "_LOADED", edited)
    monkeypatch.setattr(sources, "read_modules", lambda: edited)
    cache.cached(csv_bytes)(FRAME)
    assert len(computed) == 1 + recomputed


def test_other_library_versions_recompute(computed, monkeypatch):
    cache.cached(csv_bytes)(FRAME)
    monkeypatch.setattr(cache, "_LIBRARIES", ["pandas-9.dist-info"])
    cache.cached(csv_bytes)(FRAME)
    assert len(computed) == 2


def test_source_edited_under_a_running_kernel_is_never_stored(monkeypatch):
    edited = cache._LOADED | {"tailwatch.tables.write": b"# edit"}
    monkeypatch.setattr(sources, "read_modules", lambda: edited)
    assert cache._key((csv_bytes, FRAME)) is None


def test_what_a_notebook_defines_or_patches_is_never_stale(monkeypatch):
    assert cache._key((intervals.bootstrap, lambda weights: 1)) is None
    before = cache._key((intervals.bootstrap,))
    monkeypatch.setattr(intervals, "LEVEL", 0.5)
    assert cache._key((intervals.bootstrap,)) not in (before, None)
    monkeypatch.setattr(intervals, "resample_weights", lambda: None)
    assert cache._key((intervals.bootstrap,)) is None
