import numpy as np
import pandas as pd
import pytest

from tailwatch import cache
from tailwatch.common.params import DataSection
from tailwatch.common.registry import SCOPE_VARIABLE

FRAME = pd.DataFrame({"a": [1.0, 2.0], "b": pd.Categorical(["x", "y"])})


def draw(_):
    """Never gives the same result twice, so equal results were remembered."""
    return np.random.default_rng().bytes(16)


remembered = cache.cached(draw)


@pytest.fixture(autouse=True)
def in_a_build(monkeypatch, tmp_path):
    monkeypatch.setenv("TAILWATCH_CACHE", str(tmp_path))
    monkeypatch.setenv(SCOPE_VARIABLE, "some code")


def test_equal_content_is_computed_once_until_cleared():
    first = remembered(FRAME)
    assert remembered(pd.concat([FRAME[["a"]], FRAME[["b"]]], axis=1)) == first
    cache.clear()
    assert remembered(FRAME) != first


def test_any_difference_in_an_argument_is_computed_afresh(tmp_path):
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
    results = list(map(remembered, arguments))
    assert list(map(remembered, arguments)) == results
    for content in ("1", "2"):
        (tmp_path / "data").write_text(content)
        results.append(remembered(tmp_path / "data"))
    assert len(set(results)) == len(results)


def test_other_code_has_other_results(monkeypatch):
    first = remembered(FRAME)
    monkeypatch.setenv(SCOPE_VARIABLE, "other code")
    assert remembered(FRAME) != first


def test_outside_a_build_nothing_is_read_or_written(monkeypatch, tmp_path):
    built = remembered(FRAME)
    stored = set(tmp_path.rglob("*"))
    monkeypatch.delenv(SCOPE_VARIABLE)
    assert len({built, remembered(FRAME), remembered(FRAME), remembered(1)}) == 4
    assert set(tmp_path.rglob("*")) == stored


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-5], lambda b: b[:-9] + b"x" * 9])
def test_a_damaged_entry_is_computed_again(tmp_path, damage):
    first = remembered(FRAME)
    (entry,) = tmp_path.rglob("*.step")
    entry.write_bytes(damage(entry.read_bytes()))
    second = remembered(FRAME)
    assert (second != first, len(second), remembered(FRAME)) == (True, 16, second)


def test_clearing_spares_what_the_user_keeps_beside_the_cache(tmp_path):
    (tmp_path / "steps").mkdir()
    mine = [tmp_path / "steps" / "plan.txt", tmp_path / "bracket.step"]
    for file in mine:
        file.write_text("mine")
    remembered(FRAME)
    cache.clear()
    assert [file.read_text() for file in mine] == ["mine", "mine"]


def test_the_least_recently_used_go_first(monkeypatch, tmp_path):
    remembered(0)
    monkeypatch.setattr(cache, "_LARGEST_BYTES", next(tmp_path.rglob("*.step")).stat().st_size)
    latest = remembered(1)
    assert len(list(tmp_path.rglob("*.step"))) == 1
    assert remembered(1) == latest
