"""The behaviour engine: an Isolation Forest."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.anomalies.models.engine import Engine


@dataclass
class Forest(Engine):
    """How easily a row is told from the rest; with `contamination`, only a yes or a no."""

    trees: int
    columns: list[str] | None = None
    rows_per_tree: int = 256
    contamination: float | None = None

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        from sklearn.ensemble import IsolationForest

        self.forest_ = IsolationForest(
            n_estimators=self.trees,
            max_samples=min(self.rows_per_tree, len(rows)),
            contamination=self.contamination or "auto",
            random_state=seed,
        ).fit(self._matrix(features, self.columns)[rows])

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        inputs = self._matrix(features, self.columns)[rows]
        if self.contamination:
            return self.forest_.predict(inputs) == -1
        return -self.forest_.score_samples(inputs)
