"""The one way in which either model is fitted: on what was known in a given month."""

from copy import copy
from typing import Protocol, Self

import pandas as pd


class Model(Protocol):
    whitelist: tuple[str, ...]

    def choose(self, lessons: pd.DataFrame) -> pd.DataFrame:
        """The lessons that this model can learn from."""

    def fit(self, features: pd.DataFrame, lessons: pd.DataFrame) -> Self: ...

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """A `risk` for each row, and whatever else the model can say."""


def material(
    model: Model, features: pd.DataFrame, lessons: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The arguments of `model.fit`. The index of `lessons` gives positions in `features`."""
    chosen = model.choose(lessons)
    return features[list(model.whitelist)].iloc[chosen.index], chosen


def fit_predict(
    model: Model, features: pd.DataFrame, lessons: pd.DataFrame, test: pd.DataFrame
) -> pd.DataFrame:
    """Fit a copy, so that one configured model can serve every fold at once."""
    return copy(model).fit(features, lessons).predict(test)
