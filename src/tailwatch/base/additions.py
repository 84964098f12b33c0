"""An analyst's own features and models, as every study takes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.errors import InputError

Feature = Callable[[pd.DataFrame], Any]


def feature_values(name: str, feature: Feature, frame: pd.DataFrame) -> pd.Series:
    """The feature's value for each row. Whatever it does to its frame stays with it."""
    values = feature(frame.copy(deep=False))
    mislabelled = isinstance(values, pd.Series) and not frame.index.isin(values.index).all()
    if np.shape(values) != (len(frame),) or mislabelled:
        raise InputError(f"The feature '{name}' must give one value for each row of the frame.")
    return pd.Series(values, frame.index)


def same_values(one: pd.Series, other: pd.Series) -> bool:
    """Whether a feature came out the same again, though its categories may be fewer."""
    if isinstance(one.dtype, pd.CategoricalDtype) and one.dtype != other.dtype:
        one, other = one.astype("str"), other.astype("str")
    if one.dtype != other.dtype:  # whole numbers become floats beside a blank
        one, other = one.astype(object), other.astype(object)
    return bool(one.array.equals(other.array))


def seeded(model: Any, seed: int) -> Any:
    """An unfitted copy, in which the study's seed fixes any random choice left open."""
    from sklearn.base import clone

    model = clone(model)
    open_ = (n for n, v in model.get_params().items() if n.endswith("random_state") and v is None)
    return model.set_params(**dict.fromkeys(open_, seed))


def refuse_classifier(name: str, model: Any) -> None:
    """For the studies that compare amounts."""
    from sklearn.base import BaseEstimator, is_classifier

    if isinstance(model, BaseEstimator) and is_classifier(model):
        raise InputError(f"The model '{name}' is a classifier. Here it must be a regressor.")
