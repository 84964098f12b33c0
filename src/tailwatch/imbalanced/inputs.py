"""What the estimators accept as settings, features and target, and frames as matrices."""

import re
from collections.abc import Collection, Hashable
from dataclasses import fields
from functools import cache
from typing import Annotated, Any, TypeAlias, get_origin

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tailwatch.errors import InputError

Features: TypeAlias = pd.DataFrame | np.ndarray

# A judgement: the rank of a smaller category would mostly repeat its own rows' targets.
MIN_CATEGORY_ROWS = 5
_NUMBER_KINDS = ("integer", "floating", "mixed-integer-float", "decimal")


class Estimator(BaseEstimator):
    """Displays as a few lines of text, since a search's settings would fill a screen."""

    _repr_html_ = _repr_mimebundle_ = None

    def __repr__(self, N_CHAR_MAX: int = 200) -> str:
        return super().__repr__(N_CHAR_MAX)


def check_settings(estimator: Any) -> None:
    """Refuse the first setting that is outside its `Annotated` limits."""
    for name, rule in _rules(estimator.__class__).items():
        value = getattr(estimator, name)
        try:
            rule.validate_python(value.item() if hasattr(value, "item") else value, strict=True)
        except ValidationError as error:
            problems = " or ".join(problem["msg"].lower() for problem in error.errors())
            raise InputError(
                f"The '{name}' parameter of {type(estimator).__name__} is {value!r}: {problems}."
            ) from None


@cache
def _rules(kind: type) -> dict[str, TypeAdapter]:
    hints: dict[str, Any] = {field.name: field.type for field in fields(kind)}
    return {name: TypeAdapter(h) for name, h in hints.items() if get_origin(h) is Annotated}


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


def as_frame(features: Features) -> pd.DataFrame:
    """A frame whose columns have their own types, even if they came in an array of objects."""
    return pd.DataFrame(features).infer_objects() if isinstance(features, np.ndarray) else features


def _sorted_columns(frame: pd.DataFrame) -> list[tuple[Any, pd.Series]]:
    """By name, so that neither their order nor a header's capitals and spaces change a result."""
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Two columns are named '{repeated}'. Rename one.")
    names = sorted(frame, key=lambda name: (re.sub(r"[\W_]", "", str(name)).casefold(), str(name)))
    return [(name, frame[name]) for name in names]


def _is_quantity(column: pd.Series) -> bool:
    """Whether values between two of the column's make sense: numbers, even held as objects."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column, skipna=True) in _NUMBER_KINDS
    return column.dtype.kind in "iuf"


def _quantities(column: pd.Series) -> np.ndarray:
    """The column as floats, NaN where it is blank."""
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise InputError(f"Column '{column.name}' must hold numbers, as it did in fit.") from None
    if np.isinf(numbers).any():
        raise InputError(f"Column '{column.name}' holds infinity. Replace it, or leave it blank.")
    return numbers


def _categories(column: pd.Series) -> tuple[np.ndarray, Any]:
    """Each row's code, -1 where it is blank, and the values that the codes stand for."""
    try:
        return column.array.factorize()
    except TypeError:
        raise TypeError(
            f"Column '{column.name}': each cell of this argument must be a string or a number."
        ) from None


class TreeEncoder:
    """Numbers keep their order, and each category becomes its rank by mean training target.

    Columns are matched by name, so their order is free and their names may hold anything. A
    category that training seldom or never saw counts as missing. scikit-learn's target and ordinal
    encoders were tried in its place: see docs/smogn.md.
    """

    def __init__(self, features: Features, target: np.ndarray) -> None:
        columns = _sorted_columns(as_frame(features))
        self.names = [name for name, _ in columns]
        self.ranks = {name: _ranks(c, target) for name, c in columns if not _is_ordered(c)}
        self._origins = {name: _origin(_numbers(c)) for name, c in columns if _is_ordered(c)}

    def __call__(self, features: Features) -> np.ndarray:
        frame = as_frame(features)
        matrix = np.empty((len(frame), len(self.names)), dtype=np.float32)
        for position, name in enumerate(self.names):
            if name in self._origins:
                matrix[:, position] = _numbers(frame[name]) - self._origins[name]
            else:
                codes, levels = _categories(frame[name])
                ranks = [self.ranks[name].get(level, np.nan) for level in levels]
                matrix[:, position] = np.append(ranks, np.nan)[codes]
        return matrix


def _is_ordered(column: pd.Series) -> bool:
    return _is_quantity(column) or column.dtype.kind in "Mm"


def _numbers(column: pd.Series) -> np.ndarray:
    """Dates and durations are counted in seconds."""
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    return _quantities(column.dt.total_seconds() if column.dtype.kind == "m" else column)


def _origin(numbers: np.ndarray) -> float:
    """The point of their range nearest zero: from there, single precision keeps their detail."""
    known = numbers[~np.isnan(numbers)]
    return float(np.clip(0, known.min(), known.max())) if known.size else 0.0


def _ranks(column: pd.Series, target: np.ndarray) -> dict[Any, int]:
    codes, levels = _categories(column)
    known = codes >= 0
    counts = np.bincount(codes[known], minlength=len(levels))
    order = np.argsort(np.bincount(codes[known], target[known]) / counts, kind="stable")
    ranked = order[counts[order] >= MIN_CATEGORY_ROWS]
    return {level: rank for rank, level in enumerate(levels.take(ranked))}


class Columns:
    """A frame as a matrix of `numbers` and one of category `codes`, and back with its types intact.

    `flags` marks the codes of two-valued columns, which may be one category's dummies.
    """

    def __init__(self, frame: pd.DataFrame, categorical: Collection[Hashable]) -> None:
        if unknown := [name for name in categorical if name not in frame.columns]:
            raise InputError(f"categorical_features names '{unknown[0]}', which is not a column.")
        self._header = frame.columns
        self._quantities: dict[Hashable, pd.Series] = {}
        self._categories: dict[Hashable, pd.Series] = {}
        numbers, flags = [], []
        for name, column in _sorted_columns(frame):
            values = _quantities(column) if _is_quantity(column) else None
            is_flag = column.dtype.kind == "b" or (values is not None and _has_two_values(values))
            if values is None or is_flag or name in categorical:
                self._categories[name] = column
                flags.append(is_flag)
            else:
                self._quantities[name] = column
                numbers.append(values)

        self.numbers = np.array(numbers).reshape(len(numbers), len(frame)).T
        self.flags = np.array(flags, dtype=bool)
        self.codes = np.empty((len(frame), len(self._categories)), dtype=np.intp, order="F")
        self._levels = []
        for position, column in enumerate(self._categories.values()):
            self.codes[:, position], levels = _categories(column)
            self._levels.append(levels)

    def rebuilt(self, kept: np.ndarray, numbers: np.ndarray, codes: np.ndarray) -> pd.DataFrame:
        """The `kept` rows exactly as they were, followed by new ones."""
        columns = {
            name: extended(column, kept, new)
            for (name, column), new in zip(self._quantities.items(), numbers.T, strict=True)
        }
        all_codes = np.concatenate([self.codes[kept], codes])
        for position, (name, column) in enumerate(self._categories.items()):
            values = self._levels[position].take(all_codes[:, position], allow_fill=True)
            columns[name] = pd.Series(values, dtype=column.dtype, copy=False)
        frame = pd.DataFrame({name: columns[name] for name in self._header}, copy=False)
        return frame.set_axis(self._header, axis="columns")


def _has_two_values(numbers: np.ndarray) -> bool:
    if len({value for value in numbers[:8].tolist() if value == value}) > 2:  # for speed
        return False
    return len(pd.unique(numbers[~np.isnan(numbers)])) == 2


def extended(column: pd.Series, kept: np.ndarray, new: np.ndarray) -> Any:
    """The column's `kept` values followed by `new` ones of the same type."""
    if column.dtype == object:
        typed = extended(pd.Series(pd.array(pd.to_numeric(column).tolist())), kept[:0], new)
        return np.concatenate([column.to_numpy()[kept], typed.to_numpy(object, na_value=np.nan)])
    new = np.rint(new) if column.dtype.kind in "iub" else new
    if isinstance(column.dtype, np.dtype):
        return np.concatenate([column.to_numpy()[kept], new.astype(column.dtype)])
    parts = [column.iloc[kept], pd.Series(new).astype(column.dtype)]
    return pd.concat(parts, ignore_index=True).array
