"""The analyst's own features, which help to explain the expected counts."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from tailwatch.errors import InputError
from tailwatch.tables import OWN

Added = Mapping[str, Callable[[pd.DataFrame], Any]]


def with_features(days: pd.DataFrame, features: Added) -> pd.DataFrame:
    columns = {}
    for name, feature in features.items():
        values = feature(days.copy(deep=False))
        if (
            getattr(values, "ndim", 1) != 1
            or not hasattr(values, "__len__")
            or len(values) != len(days)
        ):
            raise InputError(f"The feature '{name}' must give one value for each row of the frame.")
        columns[OWN + name] = values
    return days.assign(**columns)


def looking_ahead(days: pd.DataFrame, features: Added, cut: pd.Timestamp) -> list[str]:
    """The features whose values up to `cut` change when later days are taken away."""
    earlier = with_features(days[days["date"] <= cut], features)
    whole = with_features(days, features).loc[earlier.index]
    return [
        name
        for name in features
        if not earlier[OWN + name].astype(object).equals(whole[OWN + name].astype(object))
    ]
