"""The cleaned table as features, a target, and the groups that a fold must not split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwatch.balancing.load import row_groups, target_name
from tailwatch.balancing.params import Params


@dataclass(frozen=True)
class Examples:
    """Rows with the same number in `groups` share a fold, and are bootstrapped together."""

    features: pd.DataFrame
    target: pd.Series
    groups: np.ndarray


def examples(frame: pd.DataFrame, params: Params) -> Examples:
    target = target_name(params)
    features = frame.drop(columns=[target, *filter(None, [params.group])])
    return Examples(features, frame[target], pd.factorize(row_groups(frame, params.group))[0])
