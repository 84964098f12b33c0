"""What the estimators accept as features and as a target."""

import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tailwatch.errors import InputError

Features: TypeAlias = pd.DataFrame | np.ndarray

_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


def as_target(y: ArrayLike) -> np.ndarray:
    """The target as a flat array of finite floats."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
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
    if isinstance(X, pd.DataFrame) and X.shape[1]:
        return X
    array = np.asarray(X)
    # NumPy would turn a list's numbers into text to match its words.
    array = np.array(X, dtype=object) if array.dtype.kind == "U" and array is not X else array
    try:
        return check_array(array, dtype=None, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"The features must be rows by columns. {error}") from None


def as_examples(X: Any, y: ArrayLike) -> tuple[Features, np.ndarray]:
    """Features and target, matched by position."""
    features, target = as_features(X), as_target(y)
    if len(features) != len(target):
        raise InputError(f"The features have {len(features)} rows but the target {len(target)}.")
    return features, target


def training_examples(regressor: Any, X: Any, y: ArrayLike) -> tuple[Features, np.ndarray]:
    """`as_examples` for a regressor's `fit`, which notes the columns."""
    features, target = as_examples(X, y)
    if np.asarray(y).ndim == 2:
        column_or_1d(y, warn=True)
    note_columns(regressor, features)
    return features, target


def note_columns(estimator: Any, features: Features) -> None:
    """Set `n_features_in_`, and `feature_names_in_` if the columns are named."""
    estimator.n_features_in_ = features.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if _is_named(features):
        estimator.feature_names_in_ = pd.DataFrame(features).columns.to_numpy(dtype=object)


def as_fitted(estimator: Any, X: Any) -> Features:
    """The columns that `fit` saw, and no others: by name where both have names, else by place."""
    check_is_fitted(estimator)
    features, names = as_features(X), getattr(estimator, "feature_names_in_", None)
    if names is not None and isinstance(features, pd.DataFrame) and _is_named(features):
        known, given = list(names), list(features.columns)
        if given == known:
            return features
        if absent := [name for name in known if name not in given]:
            raise InputError(f"The model was fitted with a column '{absent[0]}', which is absent.")
        if extra := [name for name in given if name not in known]:
            raise InputError(f"The model was fitted without the column '{extra[0]}'. Drop it.")
        return features[known]
    if features.shape[1] != estimator.n_features_in_:
        raise InputError(
            f"X has {features.shape[1]} features, but {type(estimator).__name__} is expecting"
            f" {estimator.n_features_in_} features as input."
        )
    if names is None:
        return features.to_numpy() if isinstance(features, pd.DataFrame) else features
    return as_frame(features).set_axis(names, axis="columns")


def _is_named(features: Features) -> bool:
    return isinstance(features, pd.DataFrame) and list(features) != [*range(features.shape[1])]


def take(features: Features, rows: np.ndarray) -> Features:
    """The rows at these positions."""
    return features.take(rows, axis=0)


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
    """Whether values between two of the column's make sense: numbers, even held as objects."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column, skipna=True) in _NUMBER_KINDS
    return column.dtype.kind in "iuf"


def quantities(column: pd.Series) -> np.ndarray:
    """The column as floats, NaN where it is blank."""
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"Column '{column.name}' must hold numbers, as it did in fit.") from None
    if np.isinf(numbers).any():
        raise InputError(f"Column '{column.name}' holds infinity. Replace it, or leave it blank.")
    return numbers


def categories(column: pd.Series) -> tuple[np.ndarray, Any]:
    """Each row's code, -1 where it is blank, and the values that the codes stand for."""
    try:
        return column.array.factorize()
    except TypeError:
        raise TypeError(
            f"Column '{column.name}': each cell of this argument must be a string or a number."
        ) from None
