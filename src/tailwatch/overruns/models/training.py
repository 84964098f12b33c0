"""The one way in which either model is fitted: on what was known in a given month."""

from typing import Protocol, Self, TypeVar

import pandas as pd


class Model(Protocol):
    whitelist: tuple[str, ...]

    def choose(self, lessons: pd.DataFrame) -> pd.DataFrame:
        """The lessons that this model can learn from."""

    def fit(self, features: pd.DataFrame, lessons: pd.DataFrame) -> Self: ...

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """A `risk` for each row, and whatever else the model can say."""


_Model = TypeVar("_Model", bound=Model)


def fit(model: _Model, features: pd.DataFrame, lessons: pd.DataFrame) -> _Model:
    """Fit on `lessons`, whose index gives positions in `features`."""
    chosen = model.choose(lessons)
    return model.fit(features[list(model.whitelist)].iloc[chosen.index], chosen)
