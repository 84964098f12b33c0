"""What the estimators accept as features and as a target."""

import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from tailwatch.errors import InputError

Features: TypeAlias = pd.DataFrame | np.ndarray


def as_target(y: ArrayLike) -> np.ndarray:
    """The target as a flat array of finite floats."""
    try:
        target = np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The target must hold numbers: this is regression.") from None
    if target.shape[1:] == (1,):
        target = target[:, 0]
    if target.ndim != 1 or not target.size:
        raise InputError(f"The target must be one column of numbers, not shape {target.shape}.")
    if unusable := np.count_nonzero(~np.isfinite(target)):
        raise InputError(f"The target is missing or infinite in {unusable} rows. Drop them first.")
    return target


def as_features(X: Any) -> Features:
    """A frame as it is, and anything else as a two-dimensional array."""
    if issparse(X):
        raise InputError("Sparse features are not supported. Convert them with .toarray().")
    features = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if features.ndim != 2 or not features.shape[1]:
        raise InputError(f"The features must be rows by columns, not shape {features.shape}.")
    return features


def as_examples(X: Any, y: ArrayLike) -> tuple[Features, np.ndarray]:
    """Features and target, matched by position."""
    features, target = as_features(X), as_target(y)
    if len(features) != len(target):
        raise InputError(f"The features have {len(features)} rows but the target {len(target)}.")
    return features, target


def as_frame(features: Features) -> pd.DataFrame:
    """A frame whose columns have their own types, even if they came in an array of objects."""
    return pd.DataFrame(features).infer_objects() if isinstance(features, np.ndarray) else features


def columns_by_name(frame: pd.DataFrame) -> list[tuple[Any, pd.Series]]:
    """The columns sorted by name, so that their order in the frame changes no result."""
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are named '{repeated}'. Rename one.")
    return sorted(frame.items(), key=lambda item: _sorting_name(str(item[0])))


def _sorting_name(name: str) -> tuple[str, str]:
    """Nor does a header retyped in capitals or with spaces."""
    return re.sub(r"[\W_]", "", name).casefold(), name


def is_quantity(column: pd.Series) -> bool:
    """Whether values between two of the column's make sense: integers and floats."""
    return column.dtype.kind in "iuf"
