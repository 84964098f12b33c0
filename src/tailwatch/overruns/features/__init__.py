"""What was known about a project at each of its reports. Nothing here looks ahead."""

from collections.abc import Mapping, Sequence

import pandas as pd

from tailwatch.base.additions import Feature, same_values
from tailwatch.overruns.features import outlook, own, reference


def build(
    panel: pd.DataFrame, cost_tiers: Sequence[float], added: Mapping[str, Feature]
) -> pd.DataFrame:
    """The reference method's features, the recommended method's, and the user's own."""
    parts = [reference.build(panel, cost_tiers), outlook.build(panel), own.build(panel, added)]
    return pd.concat(parts, axis=1)


def moved(whole: pd.DataFrame, rebuilt: pd.DataFrame) -> list[str]:
    """The features that come out differently when they are rebuilt from fewer reports."""
    return [n for n in whole if n not in rebuilt or not same_values(whole[n], rebuilt[n])]
