"""Features on one scale, whatever their units and outliers."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

SPREAD = 0.3  # the standard deviation of a ranked feature, which the hazard's penalty presumes
_TAIL = 0.005


class Ranks:
    """Each numeric feature as the normal score of its rank among the training rows.

    A blank is 0, so it says nothing either way. Features that are all blank are dropped.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        numeric = features.select_dtypes("number").dropna(axis=1, how="all")
        self.known = {str(name): np.sort(numeric[name].dropna().to_numpy()) for name in numeric}

    def typical(self, name: str) -> float:
        return self.known[name][len(self.known[name]) // 2]

    def __call__(self, features: pd.DataFrame) -> np.ndarray:
        ranks = np.empty((len(features), len(self.known)), order="F")
        for place, (name, known) in enumerate(self.known.items()):
            codes, values = pd.factorize(features[name].to_numpy(known.dtype))
            middle = np.searchsorted(known, values) + np.searchsorted(known, values, "right")
            share = np.clip(middle / (2 * len(known)), _TAIL, 1 - _TAIL)
            # What never varied in training says nothing about a value that differs now.
            scores = SPREAD * ndtri(share) * (known[0] < known[-1])
            ranks[:, place] = np.append(scores, 0)[codes]
        return ranks
