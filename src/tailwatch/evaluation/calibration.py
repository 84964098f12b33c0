"""Whether things given a 70% chance happen about 70% of the time."""

import numpy as np
import pandas as pd

_ROWS_PER_BIN = 40


def reliability(probability: pd.Series, outcome: pd.Series, most_bins: int = 10) -> pd.DataFrame:
    """Mean `predicted` and `observed` in bins of about equal `rows`. Ties share a bin."""
    bins = int(np.clip(len(outcome) // _ROWS_PER_BIN, 1, most_bins))
    place = (probability.rank(method="min") - 1) * bins // max(len(outcome), 1)
    grouped = pd.DataFrame({"predicted": probability, "observed": outcome}).groupby(place)
    return grouped.mean().assign(rows=grouped.size()).reset_index(drop=True)
