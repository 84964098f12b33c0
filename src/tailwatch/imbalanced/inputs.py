"""What the estimators accept as settings, features and target, and frames as matrices."""

import re
from collections.abc import Collection, Hashable
from functools import cache
from typing import Annotated, Any, TypeAlias, get_origin

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from tailwatch.errors import InputError

Features: TypeAlias = pd.DataFrame | np.ndarray

# A judgement: the rank of a smaller category would mostly repeat its own rows' targets.
MIN_CATEGORY_ROWS = 5
_validator = cache(TypeAdapter)


class Estimator(BaseEstimator):
    """Displays as a few lines of text, since a search's settings would fill a screen."""

    _repr_html_ = _repr_mimebundle_ = None

    def __repr__(self, N_CHAR_MAX: int = 200) -> str:
        return super().__repr__(N_CHAR_MAX)

    def __sklearn_tags__(self) -> Tags:
        """Features may have gaps, unless it wraps an `estimator` that refuses them."""
        tags, wrapped = super().__sklearn_tags__(), getattr(self, "estimator", None)
        tags.input_tags.allow_nan = wrapped is None or get_tags(wrapped).input_tags.allow_nan
        return tags


def check_settings(estimator: Any) -> None:
    """Refuse the first setting that is outside its `Annotated` limits."""
    for name, field in estimator.__dataclass_fields__.items():
        value = getattr(estimator, name)
        try:
            if get_origin(field.type) is Annotated:
                plain = value.item() if isinstance(value, np.generic) else value
                _validator(field.type).validate_python(plain, strict=True)
        except ValidationError as error:
            problems = " or ".join(problem["msg"].lower() for problem in error.errors())
            setting = f"The '{name}' parameter of {type(estimator).__name__}"
            raise InputError(f"{setting} is {value!r}: {problems}.") from None


def as_target(y: ArrayLike) -> np.ndarray:
    """The target as a flat array of finite floats."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    try:
        target = np.asarray(y, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The target must hold numbers: this is regression.") from None
    if not target.size or target.shape not in ((target.size,), (target.size, 1)):
        raise InputError(f"The target must be one column of numbers, not shape {target.shape}.")
    if unusable := np.count_nonzero(~np.isfinite(target)):
        raise InputError(f"The target is missing or infinite in {unusable} rows. Drop them first.")
    return target.ravel()


def as_features(X: Any) -> Features:
    """A frame as it is, and anything else as a two-dimensional array."""
    if isinstance(X, pd.DataFrame) and X.shape[1]:
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # NumPy would turn the numbers into text to match the words
    try:
        return check_array(X, dtype=None, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The features must be dense rows by columns. {error}") from None


def as_examples(X: Any, y: ArrayLike) -> tuple[Features, np.ndarray]:
    """Features and target, matched by position."""
    features, target = as_features(X), as_target(y)
    if len(features) != len(target):
        raise InputError(f"The features have {len(features)} rows but the target {len(target)}.")
    return features, target


def training_examples(estimator: Any, X: Any, y: ArrayLike) -> tuple[Features, np.ndarray]:
    """`as_examples` for `fit`. It sets `n_features_in_`, and any `feature_names_in_`."""
    features, target = as_examples(X, y)
    if np.asarray(y).ndim == 2:
        column_or_1d(y, warn=is_regressor(estimator))
    estimator.n_features_in_ = features.shape[1]
    vars(estimator).pop("feature_names_in_", None)
    if names := _names(features):
        estimator.feature_names_in_ = np.fromiter(names, dtype=object)
    return features, target


def as_fitted(estimator: Any, X: Any) -> Features:
    """The columns that `fit` saw, and no others: by name where both have names, else by place."""
    check_is_fitted(estimator)
    features, known = as_features(X), list(getattr(estimator, "feature_names_in_", ()))
    if known and (given := _names(features)):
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
    return as_frame(features).set_axis(known, axis="columns") if known else np.asarray(features)


def _names(features: Features) -> list[Any]:
    """A frame's column names; none for an array, or if they only number the columns."""
    names = features.columns.tolist() if isinstance(features, pd.DataFrame) else []
    return [] if names == [*range(len(names))] else names


def as_frame(features: Features) -> pd.DataFrame:
    """A frame whose columns have their own types, even if they came in an array of objects."""
    return pd.DataFrame(features).infer_objects() if isinstance(features, np.ndarray) else features


def _sorted_columns(frame: pd.DataFrame) -> dict[Any, pd.Series]:
    """By name, so that neither their order nor a header's capitals and spaces change a result."""
    if len(repeated := frame.columns[frame.columns.duplicated()]):
        raise InputError(f"Two columns are named '{repeated[0]}'. Rename one.")
    names = sorted(frame, key=lambda name: (re.sub(r"[\W_]", "", str(name)).casefold(), str(name)))
    return {name: frame[name] for name in names}


def _is_quantity(column: pd.Series) -> bool:
    """Whether values between two of the column's make sense: numbers, even held as objects."""
    kinds = ("integer", "floating", "mixed-integer-float", "decimal")
    return pd.api.types.infer_dtype(column, skipna=True) in kinds


def _numbers(column: pd.Series) -> np.ndarray:
    """The column as floats, NaN where it is blank. Dates and durations are counted in seconds."""
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).to_numpy("M8[us]").view("m8[us]") / np.timedelta64(1, "s")
    if column.dtype.kind == "m":
        return pd.TimedeltaIndex(column).total_seconds().to_numpy()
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
        problem = "each cell of this argument must be a string or a number"
        raise TypeError(f"Column '{column.name}': {problem}.") from None


class TreeEncoder:
    """Numbers keep their order, and each category becomes its rank by mean training target.

    A category that training seldom or never saw counts as missing. On ten tables, scikit-learn's
    target and ordinal encoders each gave 1.5% more RMSE. Numbers are counted from the point of
    their range nearest zero, so that single precision keeps their detail.
    """

    def __init__(self, features: Features, target: np.ndarray) -> None:
        columns = _sorted_columns(as_frame(features))
        self.names, self.ranks, self._origins = list(columns), {}, {}
        for name, column in columns.items():
            if _is_quantity(column) or column.dtype.kind in "Mm":
                numbers = _numbers(column)
                self._origins[name] = np.clip(0, np.fmin.reduce(numbers), np.fmax.reduce(numbers))
            else:
                self.ranks[name] = _ranks(column, target)

    def __call__(self, features: Features) -> np.ndarray:
        frame = as_frame(features)
        return np.stack([self._encoded(frame[name]) for name in self.names], 1, dtype=np.float32)

    def _encoded(self, column: pd.Series) -> np.ndarray:
        if column.name in self._origins:
            return _numbers(column) - self._origins[column.name]
        codes, levels = _categories(column)
        ranks = [self.ranks[column.name].get(level, np.nan) for level in levels]
        return np.append(ranks, np.nan)[codes]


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
        self._header, self._columns = frame.columns, _sorted_columns(frame)
        numbers, codes, flags, self._levels = [], [], [], {}
        for name, column in self._columns.items():
            values = _numbers(column) if _is_quantity(column) else None
            is_flag = column.dtype.kind == "b" or (values is not None and _has_two_values(values))
            if values is None or is_flag or name in categorical:
                coded, self._levels[name] = _categories(column)
                codes.append(coded)
                flags.append(is_flag)
            else:
                numbers.append(values)
        self.numbers = np.array(numbers).reshape(-1, len(frame)).T
        self.codes = np.array(codes, dtype=np.intp).reshape(-1, len(frame)).T
        self.flags = np.array(flags, dtype=bool)

    def rebuilt(self, kept: np.ndarray, numbers: np.ndarray, codes: np.ndarray) -> pd.DataFrame:
        """The `kept` rows exactly as they were, followed by new ones."""
        new, coded, columns = iter(numbers.T), iter(np.vstack([self.codes[kept], codes]).T), {}
        for name, column in self._columns.items():
            if name in self._levels:
                values = self._levels[name].take(next(coded), allow_fill=True)
                columns[name] = pd.Series(values, dtype=column.dtype, copy=False)
            else:
                columns[name] = extended(column, kept, next(new))
        frame = pd.DataFrame({name: columns[name] for name in self._header}, copy=False)
        return frame.set_axis(self._header, axis="columns")


def _has_two_values(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    return len(set(known[:8])) <= 2 and len(pd.unique(known)) == 2  # the first test is for speed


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
