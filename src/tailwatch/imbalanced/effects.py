"""What SMOGN and LDS do to a whole table's target, for figures: no scored model sees these rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.imbalanced.inputs import as_target
from tailwatch.imbalanced.lds import LDS

_BARS = 30
_MOST_BINS = 400


def smogn_bins(before: ArrayLike, after: ArrayLike, is_rare: Any) -> pd.DataFrame:
    """For each bin from `low` to `high`: `rows` and `rare_rows`, and both `_after` resampling.

    `is_rare` marks the rare ones among any targets.
    """
    given, resampled = as_target(before), as_target(after)
    edges = _edges(given)
    counted = {
        "rows": given,
        "rare_rows": given[is_rare(given)],
        "rows_after": resampled,
        "rare_rows_after": resampled[is_rare(resampled)],
    }
    counts = {name: np.histogram(values, edges)[0] for name, values in counted.items()}
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], **counts})


def lds_bins(lds: LDS) -> pd.DataFrame:
    """A fitted LDS's bins: their middle `value`, `count`, `smoothed` count and `weight`.

    `weight` is blank where no row has it. More bins than can be drawn are averaged.
    """
    bins = pd.DataFrame(
        {
            "value": (lds.edges_[:-1] + lds.edges_[1:]) / 2,
            "count": lds.counts_,
            "smoothed": lds.smoothed_,
            "weight": np.where(lds.counts_ > 0, lds.bin_weights_, np.nan),
        }
    )
    return bins.groupby(bins.index // -(-len(bins) // _MOST_BINS)).mean()


def _edges(target: np.ndarray) -> np.ndarray:
    if (target % 1 != 0).any():
        return np.histogram_bin_edges(target, _BARS)
    # Bins that held unequal counts of whole numbers would draw gaps and spikes that are not there.
    width = np.ceil((target.max() - target.min() + 1) / _BARS)
    return np.arange(target.min() - 0.5, target.max() + width, width)
