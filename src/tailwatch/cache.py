"""Remember expensive steps between runs, keyed so that a result cannot be stale."""

import hashlib
import io
import os
import pickle
import sys
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

import joblib
import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from pydantic import BaseModel

from tailwatch import sources

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_LARGEST = "4G"
_TABULAR = (pd.DataFrame, pd.Series, pd.Index, pd.api.extensions.ExtensionArray, np.ndarray)
_LOADED = sources.read_modules()
_LIBRARIES = sources.installed()


def cached(step: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """`step`, computed once for each content of its arguments, its source and the libraries.

    What cannot be keyed safely is computed every time: anything that involves a function or class
    defined outside the installed packages, and source edited since the kernel started.
    """

    @wraps(step)
    def remembered(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        compute = partial(step, *args, **kwargs)
        key = _key((step, args, kwargs))
        if key is None:
            return compute()
        memory = _memory()
        result = memory.cache(_stored, ignore=["compute"])(key, compute)
        memory.reduce_size(_LARGEST)
        return result

    return remembered


def clear() -> None:
    """Forget every remembered step."""
    _memory().clear(warn=False)


def _stored(key: str, compute: Callable[[], _Result]) -> _Result:
    return compute()


def _memory() -> joblib.Memory:
    folder = Path(os.environ.get("TAILWATCH_CACHE") or user_cache_path("tailwatch"))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # results hold the user's data
    return joblib.Memory(folder / "steps", verbose=0)


def _key(call: tuple) -> str | None:
    buffer = io.BytesIO()
    content = _ContentPickler(buffer)
    try:
        content.dump(call)
    except (pickle.PicklingError, AttributeError, OSError, TypeError, ValueError):
        return None
    source = sources.used_by(content.modules, _LOADED)
    live = [
        (module, name, value)
        for module in sources.used_by(content.modules, _LOADED, eager=True)
        for name, value in vars(sys.modules[module]).items()
        if not name.startswith("__")
    ]
    # A notebook can also replace a module's function, or set one of its constants.
    origins = {value.__module__ for *_, value in live if isinstance(value, FunctionType | type)}
    constants = [entry for entry in live if _is_plain(entry[2])]
    edited = source != sources.used_by(content.modules, sources.read_modules())
    if edited or not all(map(_is_installed, content.modules | origins)):
        return None
    return hashlib.sha256(
        buffer.getvalue() + repr((source, constants, _LIBRARIES)).encode()
    ).hexdigest()


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list | dict):
        return all(map(_is_plain, value.items() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | BaseModel | None)


def _is_installed(name: str) -> bool:
    """Whether a module's code is covered by the key: Tailwatch, a library or Python itself."""
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    standard = name.partition(".")[0] in sys.stdlib_module_names
    return name != "__main__" and (name in _LOADED or standard or "-packages" in file)


class _ContentPickler(pickle.Pickler):
    """Writes equal values as equal bytes, however they lie in memory, and notes whose they are."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True
        self.modules: set[str] = set()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, FunctionType | type):
            self.modules.add(value.__module__)
        elif isinstance(value, _TABULAR):
            return _tabular_content(value)
        elif isinstance(value, BaseModel):
            return type(value), dict(value)
        elif isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        elif isinstance(value, Path):
            return value.name, sources.checksum(value)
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
    return str(value.dtype), value.shape, _array_content(array)


def _array_content(array: np.ndarray) -> Any:
    if array.dtype.names:  # the padding between a record's fields holds arbitrary bytes
        return [_array_content(array[name]) for name in array.dtype.names]
    return array.tolist() if array.dtype == object else hashlib.sha256(array.tobytes()).digest()
