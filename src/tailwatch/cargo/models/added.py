"""An analyst's own regressors, given the numbers that the recommended method learns from."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from tailwatch.base.additions import seeded
from tailwatch.cargo.features import CallEncoder
from tailwatch.cargo.load.calls import tonnes


def added_models(
    history: pd.DataFrame,
    coming: pd.DataFrame,
    target: str,
    *,
    models: Mapping[str, Any],
    seed: int,
) -> pd.DataFrame:
    """A column of tonnes for each model."""
    usual = {"vesseldwt": history["vesseldwt"].median()}
    history, coming = history.fillna(usual), coming.fillna(usual)
    moved = tonnes(history, target).to_numpy()
    share = moved / history["vesseldwt"].to_numpy()
    encoder = CallEncoder(indicator_calls=4, seed=seed)
    features = encoder.fit_transform(history, share[moved > 0, None], moved > 0).astype(float)
    wanted = encoder.transform(coming).astype(float)
    fitted = {name: seeded(m, seed).fit(features, moved[moved > 0]) for name, m in models.items()}
    return pd.DataFrame(
        {name: model.predict(wanted) for name, model in fitted.items()}, coming.index
    )
