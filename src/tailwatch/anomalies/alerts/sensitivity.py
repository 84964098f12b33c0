"""The smallest change that would have been a finding, in units of each volume."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwatch.anomalies.alerts.overview import current_rows, volume_bands
from tailwatch.anomalies.alerts.significance import SHARES
from tailwatch.anomalies.features.departures import block
from tailwatch.anomalies.layout import sample

if TYPE_CHECKING:
    from tailwatch.anomalies.study import AnomalyStudy

RISES = np.geomspace(1.1, 100, 48)
DROPS = np.linspace(0.9, 0, 10)
LASTING = 5
ROWS_PER_BAND = 41


def smallest_changes(study: "AnomalyStudy") -> pd.DataFrame:
    """Per family and volume: the factor that half of the recent rows would have needed.

    `spike` lasts one period, and `rise` and `drop` five. NaN means that no factor would do.
    """
    layout, settings, scores = study.layout_, study.params.alerts, study.scores_
    rows = current_rows(scores, settings)
    searched = scores["raw_surprise"][scores["date"] > study.train_until_].count()
    found = (study.alerts_["finding"] & (study.alerts_["last_date"] > study.train_until_)).sum()
    rarest = settings.false_discovery_rate * SHARES["unit"] * (found + 1) / max(searched, len(rows))
    usual = layout.summed(block(rows, "usual", layout), layout.families.values())
    moved = layout.members(layout.families.values()).T > 0
    table = []
    for view, level, measures in zip(layout.totals, usual.T, moved, strict=True):
        typical = pd.Series(level, rows.index).dropna().groupby(rows[layout.unit]).transform("mean")
        for volume, band in typical.groupby(volume_bands(typical)):
            some = rows.loc[sample(band.index.to_numpy(), ROWS_PER_BAND, seed=0)]
            spike, rise = _needed(study, some, measures, RISES, rarest)
            drop = _needed(study, some, measures, DROPS, rarest)[1]
            table.append(
                (view, volume, rows.loc[band.index, layout.unit].nunique(), spike, rise, drop)
            )
    return pd.DataFrame(table, columns=["view", "volume", "units", "spike", "rise", "drop"]).round(
        1
    )


def _needed(
    study: "AnomalyStudy",
    rows: pd.DataFrame,
    measures: np.ndarray,
    factors: np.ndarray,
    rarest: float,
) -> list[float]:
    """The first of the factors that is rare enough in half the rows: at once, and if it lasts."""
    engine = study.detector_.surprise
    _, *forecasts = (np.tile(v.astype(float), (len(factors), 1)) for v in engine.arrays(rows))
    scale = np.where(measures, factors.repeat(len(rows))[:, None], 1)
    evidence = engine.evidence(forecasts[0] * scale, *forecasts)
    belief, needed = np.zeros_like(evidence), []
    for _ in range(LASTING):
        odds, belief = engine.next_day(belief, evidence)
        seen = (study.search_.null.rate(odds) <= rarest).reshape(len(factors), -1).mean(axis=1)
        needed.append(next(iter(factors[seen >= 0.5]), np.nan))
    return [needed[0], needed[-1]]
