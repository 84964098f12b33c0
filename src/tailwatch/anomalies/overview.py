"""Small frames behind the page's tables and pictures."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tailwatch.anomalies.layout import recent, sample
from tailwatch.anomalies.models.episodes import SHARES, cells
from tailwatch.anomalies.models.forecast import ExpectedCounts
from tailwatch.anomalies.models.noise import normal_score
from tailwatch.anomalies.models.scan import Scan, as_risk, rarest
from tailwatch.anomalies.params import Alerts

VOLUMES = (3, 10, 30, 100, 1000)
PERIODS_BEFORE, PERIODS_AFTER, PERIODS_SHOWN = 35, 14, 120
RISES, FALLS = np.geomspace(1.1, 100, 48), np.linspace(0.9, 0, 10)
LASTING = 5
ROWS_PER_BAND = 41


def volume_bands(typical: pd.Series) -> pd.Series:
    between = (f"{low:,} to {high:,}" for low, high in pairwise(VOLUMES))
    labels = [f"Under {VOLUMES[0]}", *between, f"{VOLUMES[-1]:,} or more"]
    return pd.cut(typical, [0, *VOLUMES, np.inf], right=False, labels=labels)


def current(scan: Scan, settings: Alerts) -> slice:
    """The positions of the current period's dates."""
    return slice(np.argmax(recent(scan.dates, scan.dates[-1], settings.current_days)), None)


def totals(scan: Scan, findings: pd.DataFrame, settings: Alerts, by: list[str]) -> pd.DataFrame:
    """Per area: its units, those that reported lately, their counts, and its current findings."""
    layout, dates = scan.layout, current(scan, settings)
    counts = {name: values[dates] for name, values in scan.counts.items()}
    units = (
        scan.places[by]
        .astype("str")
        .assign(
            units=1,
            reporting=~np.isnan([*counts.values()]).all(axis=(0, 1)),
            **{
                f"total_{view}": np.nansum(
                    [counts[name] for name in layout.views[view]], axis=(0, 1)
                )
                for view in layout.totals
            },
        )
    )
    found = findings[by].assign(findings=1, excess=findings["excess"].abs().round())
    table = units.groupby(by, dropna=False, as_index=False).sum()
    table = table.merge(found.groupby(by, dropna=False, as_index=False).sum(), "left")
    table = table.fillna({"findings": 0, "excess": 0})
    return table.sort_values(["excess", "units"], ascending=False, kind="stable", ignore_index=True)


def courses(scan: Scan, episodes: pd.DataFrame) -> pd.DataFrame:
    """Observed and expected counts by date around each episode, whose index is in `alert`."""
    parts = [np.empty((4, 0))]
    for row in episodes.itertuples():
        first = max(row.first - PERIODS_BEFORE, 0)
        observed, expected = np.sum(cells(scan, row, first, row.last + PERIODS_AFTER), axis=2)
        at = np.flatnonzero(observed + expected)
        parts.append(
            np.array([np.full(len(at), row.Index), first + at, observed[at], expected[at]])
        )
    alert, date, observed, expected = np.hstack(parts)
    columns = {"alert": alert.astype(int), "date": scan.dates[date.astype(int)]}
    return pd.DataFrame({**columns, "observed": observed, "expected": expected})


def whole_log(scan: Scan, view: str) -> pd.DataFrame:
    """All units' observed and expected counts in the latest periods."""
    observed, expected = np.sum(scan.totals(view, np.s_[-PERIODS_SHOWN:, :]), axis=2)
    dates = scan.dates[-PERIODS_SHOWN:]
    return pd.DataFrame({"date": dates, "observed": observed, "expected": expected})[expected > 0]


def smallest_changes(scan: Scan, alerts: pd.DataFrame, settings: Alerts) -> pd.DataFrame:
    """Per family and volume: the factor that half of the recent rows would have needed.

    `spike` lasts one period, and `rise` and `drop` five. NaN means that no factor would do.
    """
    layout, dates, units = scan.layout, current(scan, settings), len(scan.places)
    tests = np.isfinite(scan.rarity.value[dates, :units]).sum() * len(layout.families)
    found = (alerts["finding"] & alerts["current"] & (alerts["scope"] == "unit")).sum()
    needed = np.log(max(tests, 1) / SHARES["unit"] / settings.false_discovery_rate / (found + 1))
    table = []
    for view in layout.totals:
        expected = scan.totals(view, (dates, slice(None)))[1]
        day, unit = np.nonzero(expected)
        typical = pd.Series(expected[day, unit]).groupby(unit).transform("mean")
        for volume, band in typical.groupby(volume_bands(typical)):
            some = sample(band.index.to_numpy(), ROWS_PER_BAND, seed=0)
            at = dates.start + day[some], unit[some]
            factors = []
            for tried in (RISES, FALLS):
                rarity, weight = _rarity_if(scan, view, at, tried)
                gain = np.log(np.maximum(weight / np.sqrt(found + 1), 1))
                seen = (rarity - gain >= needed) & (as_risk(rarity) >= settings.monitor)
                enough = seen.mean(axis=2) >= 0.5
                factors.append([next(iter(tried[row]), np.nan) for row in enough[[0, -1]]])
            table.append((view, volume, len(set(unit[band.index])), *factors[0], factors[1][1]))
    columns = ["view", "volume", "units", "spike", "rise", "drop"]
    return pd.DataFrame(table, columns=columns).round(1)


def _rarity_if(scan: Scan, view: str, at: tuple, factors: np.ndarray) -> np.ndarray:
    """Rarities and weights (periods, factors, cells) of counts so many times those expected."""
    measures = scan.layout.views[view]
    counts, forecasts = {}, {}
    for name in measures:
        part = scan.forecasts[name]
        mean, dispersion, history = (
            np.tile(values[at].astype(float), (LASTING, len(factors)))
            for values in (part.mean, part.dispersion, part.history)
        )
        counts[name] = mean * factors.repeat(len(at[0]))
        score = normal_score(counts[name], mean, dispersion, history)
        lagged, silent = np.tile(part.autocorrelation[-1], (LASTING, 1)), np.zeros(mean.shape, bool)
        forecasts[name] = ExpectedCounts(mean, score, silent, mean, dispersion, history, lagged)
    layout = replace(scan.layout, families={view: measures})
    rarity = rarest(layout, counts, forecasts, np.zeros(len(factors) * len(at[0]), int))
    return np.reshape([rarity.value, rarity.weight], (2, LASTING, len(factors), -1))
