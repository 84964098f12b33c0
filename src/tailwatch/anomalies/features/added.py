"""The analyst's own features, which help to explain the expected counts."""

from collections.abc import Mapping

import pandas as pd

from tailwatch.base.additions import Feature, feature_values, same_values
from tailwatch.tables import OWN


def with_features(days: pd.DataFrame, features: Mapping[str, Feature]) -> pd.DataFrame:
    return days.assign(**{OWN + n: feature_values(n, f, days) for n, f in features.items()})


def looking_ahead(
    days: pd.DataFrame, features: Mapping[str, Feature], cut: pd.Timestamp
) -> list[str]:
    """The features whose values up to `cut` change when later days are taken away."""
    earlier = with_features(days[days["date"] <= cut], features)
    whole = with_features(days, features).loc[earlier.index]
    return [name for name in features if not same_values(earlier[OWN + name], whole[OWN + name])]
