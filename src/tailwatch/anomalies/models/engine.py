"""What every engine does."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import Layout, named
from tailwatch.anomalies.training import FEWEST_ROWS


class Engine(ABC):
    """One view of what is abnormal.

    `features` is sorted by date, then unit, and `rows` are positions in it. A row's score may
    draw on any row of the same day or before, never after.
    """

    def fit(self, layout: Layout, features: pd.DataFrame, rows: np.ndarray, seed: int) -> Self:
        """Learn what is normal from `rows`. With too few of them, the engine always abstains."""
        self.layout_ = layout
        rows = rows[self._able(features)[rows]]
        self.fitted_ = len(rows) >= FEWEST_ROWS
        if self.fitted_:
            self._fit(features, rows, seed)
        return self

    def score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """A score for each of `rows`: higher is stranger, and NaN abstains."""
        scores = np.full(len(rows), np.nan)
        able = self._able(features)[rows]
        if self.fitted_ and able.any():
            scores[able] = self._score(features, rows[able])
        return scores

    def _able(self, features: pd.DataFrame) -> np.ndarray:
        return np.ones(len(features), bool)

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:  # noqa: B027
        """Nothing, for engines that have nothing to learn."""

    @abstractmethod
    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray: ...

    def _chosen(self, features: pd.DataFrame, columns: list[str] | None) -> pd.DataFrame:
        """The columns, which are by default every departure and each total's run."""
        layout = self.layout_
        return features[
            columns or [*named("departure", layout.views), *named("run", layout.totals)]
        ]

    def _matrix(self, features: pd.DataFrame, columns: list[str] | None) -> np.ndarray:
        """The same as an array, in which an absent value is an ordinary one: zero."""
        values = self._chosen(features, columns).to_numpy(np.float32)
        return np.nan_to_num(np.ascontiguousarray(values))
