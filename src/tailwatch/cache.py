"""Remember expensive steps from one build to the next.

Only a build of an unedited notebook is given a scope to remember under. No other kernel reads or
writes the cache, so an experiment can neither get a stale result nor leave its own behind.
"""

import hashlib
import io
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import accumulate
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from pydantic import BaseModel

from tailwatch.common.checksums import checksum
from tailwatch.common.registry import SCOPE_VARIABLE

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_LARGEST_BYTES = 4 * 2**30
_SUFFIX = ".step"
_DIGEST_BYTES = 32
_TABULAR = (pd.DataFrame, pd.Series, pd.Index, pd.api.extensions.ExtensionArray, np.ndarray)


def cached(step: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """`step`, which a build computes once for each content of its arguments."""

    @wraps(step)
    def remembered(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        scope = os.environ.get(SCOPE_VARIABLE)
        key = scope and _key((scope, step, args, kwargs))
        if not key:
            return step(*args, **kwargs)
        file = _folder() / f"{key}{_SUFFIX}"
        if stored := _read(file):
            return pickle.loads(stored)
        result = step(*args, **kwargs)
        with suppress(OSError):  # a cache that cannot be written costs only time
            _write(file, pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
        return result

    return remembered


def clear() -> None:
    """Forget every remembered step."""
    for file in _folder().glob(f"*{_SUFFIX}"):
        file.unlink(missing_ok=True)


def note(file: Path) -> None:
    """Remember that Tailwatch wrote this content, which can be made again."""
    with suppress(OSError):
        _write(_folder() / f"{checksum(file)}{_SUFFIX}", b"")


def is_noted(file: Path) -> bool:
    return (_folder() / f"{checksum(file)}{_SUFFIX}").exists()


def _folder() -> Path:
    parent = os.environ.get("TAILWATCH_CACHE") or user_cache_path("tailwatch")
    return Path(parent, "tailwatch-steps")


def _read(file: Path) -> memoryview | None:
    """The stored bytes, unless they are absent or damaged."""
    try:
        stored = memoryview(file.read_bytes())
        file.touch()
    except OSError:
        return None
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == digest else None


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # results hold the user's data
    (file.parent / ".gitignore").write_text("*\n")
    with NamedTemporaryFile(dir=file.parent, suffix=_SUFFIX, delete=False) as staged:
        staged.writelines([hashlib.sha256(content).digest(), content])
    Path(staged.name).replace(file)
    newest = sorted(file.parent.glob(f"*{_SUFFIX}"), key=lambda entry: -entry.stat().st_mtime)
    for entry, total in zip(newest, accumulate(e.stat().st_size for e in newest), strict=True):
        if total > _LARGEST_BYTES:
            entry.unlink()


def _key(call: tuple) -> str | None:
    buffer = io.BytesIO()
    try:
        _ContentPickler(buffer).dump(call)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError):
        return None
    return hashlib.sha256(buffer.getvalue()).hexdigest()


class _ContentPickler(pickle.Pickler):
    """Writes equal values as equal bytes, however they lie in memory."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, _TABULAR):
            return _tabular_content(value)
        if isinstance(value, BaseModel):
            return type(value), dict(value)
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, Path):
            return value.name, checksum(value)
        return None


def _tabular_content(value: Any) -> tuple:
    """Labels and values, as parts that the pickler takes apart in turn."""
    if isinstance(value, pd.DataFrame):
        return value.columns, value.index, [column.array for _, column in value.items()]
    if isinstance(value, pd.Series):
        return value.name, value.index, value.array
    if isinstance(value, pd.Index):
        return list(value.names), [value.get_level_values(i).array for i in range(value.nlevels)]
    if isinstance(value, pd.Categorical):
        return value.categories, value.ordered, value.codes
    array = value.asi8 if isinstance(value, pd.arrays.PeriodArray) else np.asarray(value)
    content = array.tolist() if array.dtype == object else hashlib.sha256(array.tobytes()).digest()
    return str(value.dtype), value.shape, content
