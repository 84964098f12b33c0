"""Features as numbers on one scale, whatever their units and outliers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tailwatch.overruns.features import outlook
from tailwatch.tables import OWN

# The hazard's penalty is the same for every input, so these sizes say how large an effect is
# expected. A category that the user chose to give, or a status, is expected to matter most.
SPREAD, SECTOR, CATEGORY = 0.3, 1.2, 2.5
MOST_LEVELS, FEWEST_REPORTS = 20, 5
_TAIL = 0.005
_FAR_OFF = 120  # months left, in a panel with no dates


class Encoded(NamedTuple):
    values: np.ndarray
    months_left: np.ndarray


class Inputs:
    """A number becomes the normal score of its rank among the training rows; a blank becomes 0.

    A category becomes a column for each of its commonest values. What never varied is dropped.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        own = [name for name in features if name.startswith(OWN)]
        self.ranked: dict[str, np.ndarray] = {}
        self.levels: dict[str, pd.Index] = {}
        for name in (*outlook.NAMES, *own):
            column = features[name]
            if isinstance(column.dtype, pd.CategoricalDtype):
                counts = column.astype("str").fillna("").value_counts().sort_index()
                common = counts[counts.between(FEWEST_REPORTS, len(column) - FEWEST_REPORTS)]
                self.levels[name] = common.nlargest(MOST_LEVELS).index
            else:
                known = np.sort(column.to_numpy()[column.notna().to_numpy()])
                if len(known) and known[0] < known[-1]:
                    self.ranked[name] = known
        self.names = [*self.ranked, *(n for n, levels in self.levels.items() for _ in levels)]
        self.usual_months_left = np.nan_to_num(
            features["months_to_deadline"].median(), nan=_FAR_OFF
        )

    def __call__(self, features: pd.DataFrame) -> Encoded:
        values = np.zeros((len(features), max(len(self.names), 1)))
        for place, (name, known) in enumerate(self.ranked.items()):
            codes, distinct = pd.factorize(features[name].to_numpy(known.dtype), sort=True)
            middle = np.searchsorted(known, distinct) + np.searchsorted(known, distinct, "right")
            share = np.clip(middle / (2 * len(known)), _TAIL, 1 - _TAIL)
            values[:, place] = np.append(SPREAD * ndtri(share), 0)[codes]
        start = len(self.ranked)
        for name, levels in self.levels.items():
            labels = features[name].cat
            level = levels.get_indexer([*map(str, labels.categories), ""])[labels.codes]
            values[level >= 0, start + level[level >= 0]] = SECTOR if name == "sector" else CATEGORY
            start += len(levels)
        left = features["months_to_deadline"].fillna(self.usual_months_left).to_numpy()
        return Encoded(values, left)
