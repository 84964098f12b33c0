"""Every series' rarity in every period: that of the period alone, or of a run that ends with it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from tailwatch.anomalies.features import Calendar, predictors
from tailwatch.anomalies.layout import Layout, codes
from tailwatch.anomalies.models.forecast import ExpectedCounts, forecast, tiers_of
from tailwatch.common import fmt, limits
from tailwatch.errors import InputError

# These were chosen on anomalies planted in Aadhaar counts, and on simulated noise.
LONGEST_RUN = 7
RUN_PENALTY = 30.0  # multiplies a run's p-value, for the search over its length
# In a run, an earlier period counts for at most this score, and this many times the last period's.
RUN_CAP, RUN_RATIO = 3.5, 2.5
LEAST_AUTOCORRELATION = 0.06
PART_PENALTY = 3.0  # one measure of a family is less likely to move alone than with the others
# A unit's p-value is divided by a power of its excess in average periods, within these limits.
SIZE_RANGE, SIZE_POWER, SIZE_CUSHION = (0.45, 2.0), 3, 0.5
DECIMAL_MEDIAN = 1000  # amounts are rescaled to this, where Poisson noise is slight


@dataclass(frozen=True)
class Rarities:
    """Arrays (dates, series): the rarest run's `sign`, `length` and `view`.

    Its `value` is -log(p / weight), where the `weight` grows with the size of the change.
    """

    value: np.ndarray
    weight: np.ndarray
    sign: np.ndarray
    length: np.ndarray
    view: np.ndarray


@dataclass(frozen=True, repr=False)
class Scan:
    """The log as arrays (dates, units) for each measure, with their forecasts and rarities.

    `cells` gives the date and the unit of each row of the frame. `scales` turn amounts into counts.
    """

    layout: Layout
    dates: pd.DatetimeIndex
    places: pd.DataFrame
    cells: tuple[np.ndarray, np.ndarray]
    counts: dict[str, np.ndarray]
    scales: dict[str, float]
    forecasts: dict[str, ExpectedCounts]
    rarity: Rarities

    @classmethod
    def of(
        cls, layout: Layout, days: pd.DataFrame, train_until: pd.Timestamp, place: str | None
    ) -> Self:
        day, dates = pd.factorize(days["date"])
        places, cells = layout.places(days), (day, codes(days[layout.unit]))
        shape, groups = (len(dates), len(places)), codes(places[layout.group])
        if shape[0] * shape[1] > limits.ROWS:
            raise InputError(
                f"{shape[1]:,} {layout.word('units')} over {shape[0]:,} {layout.period}s are past"
                f" the limit of {limits.ROWS:,} pairs. Keep only the period and places you need."
            )

        def spread_out(values: np.ndarray, blank: float) -> np.ndarray:
            array = np.full((*shape, *values.shape[1:]), blank, values.dtype)
            array[cells] = values
            return array

        calendar, training = Calendar.of(layout, dates, place), days["date"] <= train_until
        own = spread_out(predictors(days, training), 0)
        counts = {name: spread_out(days[name].to_numpy(float), np.nan) for name in layout.measures}
        scales = {name: _scale(days[name][training]) for name in layout.measures}
        scaled, forecasts = {name: counts[name] * scales[name] for name in counts}, {}
        for family, measures in layout.families.items():
            coverage = days.get(f"{family}_coverage", pd.Series(1, days.index))
            coverage = spread_out(coverage.to_numpy(np.float32), 1)
            for name in measures:
                forecasts[name] = forecast(layout, calendar, groups, scaled[name], coverage, own)
                forecasts[name].expected[:] /= scales[name]
        _excuse_copies(layout, counts, forecasts)
        rarity = rarest(layout, scaled, forecasts, tiers_of(groups))
        return cls(layout, dates, places, cells, counts, scales, forecasts, rarity)

    def __repr__(self) -> str:
        return f"{len(self.dates):,} dates by {len(self.places):,} units: {fmt.members(self)}."

    @property
    def groups(self) -> np.ndarray:
        return codes(self.places[self.layout.group])

    def totals(self, view: str, at: tuple) -> tuple[np.ndarray, np.ndarray]:
        """Observed and expected counts in the cells `at`; both are 0 where nothing is judged."""
        return _totals(self.layout.views[view], self.counts, self.forecasts, at)

    def scores(self, view: str) -> np.ndarray:
        """Standard normal deviates (dates, series)."""
        return _combined([self.forecasts[name] for name in self.layout.views[view]])[0]

    def risk(self) -> np.ndarray:
        """For each row of the frame: 0.4 where p is 1 in 100, and 0.7 where about 1 in 3,000."""
        return as_risk(self.rarity.value[self.cells].astype(float))


def as_risk(rarity: np.ndarray) -> np.ndarray:
    """
    >>> as_risk(np.log([99, 2999])).round(2)
    array([0.4, 0.7])
    """
    with np.errstate(invalid="ignore"):
        odds = 2 / 3 * (np.logaddexp(0, rarity) / np.log(100)) ** 2.25
    return (odds / (1 + odds)).round(6)


def rarest(
    layout: Layout,
    counts: dict[str, np.ndarray],
    forecasts: dict[str, ExpectedCounts],
    tiers: np.ndarray,
) -> Rarities:
    """The rarest view of each series and period, with Bonferroni's correction for the views."""
    shape = next(iter(forecasts.values())).score.shape
    best = Rarities(*np.full((2, *shape), np.nan, np.float32), *np.zeros((3, *shape), np.int16))
    shares = {view: 1 if view in layout.totals else 1 / PART_PENALTY for view in layout.views}
    for number, (view, measures) in enumerate(layout.views.items()):
        parts = [forecasts[name] for name in measures]
        scores, silent = _combined(parts)
        lagged = np.mean([part.autocorrelation for part in parts], axis=0)[:, tiers]
        value, length = runs(scores, silent, lagged)
        value += np.log(shares[view] / sum(shares.values()) / 2)
        means = np.array([part.mean[:, tiers == 0] for part in parts])
        means[np.isnan([part.expected for part in parts])] = np.nan
        excess = np.nansum(np.nan_to_num([counts[name] for name in measures]) - means, axis=0)
        weight = np.ones_like(value)
        weight[:, tiers == 0] = _size(excess, np.nansum(means, axis=0)) ** SIZE_POWER
        value += np.log(weight)
        better = ~(value <= best.value) & ~np.isnan(value)
        best.value[better], best.sign[better] = value[better], np.sign(scores[better])
        best.length[better], best.view[better] = length[better], number
        best.weight[better] = weight[better]
    return best


def runs(
    scores: np.ndarray, silent: np.ndarray | bool, autocorrelation: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """-log of the one-sided p-value, and the length, of the rarest run that ends in each period.

    A run of n scores is worth their sum over sqrt(n * (1 + (n - 1) * autocorrelation)). A silence
    already has the score of its whole length, so it is in no run.
    """
    usable = ~(np.isnan(scores) | silent)
    values, sign = np.where(usable, scores, 0), np.sign(scores)
    correlation = np.maximum(autocorrelation, 0) + np.float32(LEAST_AUTOCORRELATION)
    total, periods = abs(values), np.ones_like(values)
    cap = np.minimum(RUN_RATIO * total, RUN_CAP)
    best, length = np.zeros_like(values), np.ones(values.shape, np.int16)
    for lag in range(1, LONGEST_RUN):
        total[lag:] += np.minimum(values[:-lag] * sign[lag:], cap[lag:])
        periods[lag:] += usable[:-lag]
        score = total / np.sqrt(periods * (1 + (periods - 1) * correlation))
        length[score > best] = lag + 1
        best = np.fmax(best, score)
    alone, together = -log_ndtr(-abs(scores)), -log_ndtr(-best) - np.float32(np.log(RUN_PENALTY))
    return np.maximum(alone, together), np.where(together > alone, length, 1)


def _combined(parts: list[ExpectedCounts]) -> tuple[np.ndarray, np.ndarray]:
    """Stouffer's sum of the measures' scores, weighted by precision; and where it is a silence."""
    scores = np.array([part.score for part in parts])
    silent = np.zeros(scores.shape[1:], bool)
    units = slice(parts[0].silent.shape[1])
    silent[:, units] = (np.isnan(scores[..., units]) | [part.silent for part in parts]).all(axis=0)
    if len(parts) == 1:
        return scores[0], silent
    weights = np.array([(part.dispersion + 1 / part.mean) ** -0.5 for part in parts])
    weights[np.isnan(scores) | np.isnan(weights)] = 0
    squares = (weights**2).sum(axis=0)
    total = (weights * np.nan_to_num(scores)).sum(axis=0)
    total /= np.sqrt(np.where(squares > 0, squares, np.nan))
    return np.where(silent, np.fmin.reduce(scores), total), silent


def _totals(
    measures: list[str],
    counts: dict[str, np.ndarray],
    forecasts: dict[str, ExpectedCounts],
    at: tuple,
) -> tuple[np.ndarray, np.ndarray]:
    expected = np.array([forecasts[name].expected[at] for name in measures], float)
    observed = np.where(np.isnan(expected), 0, [counts[name][at] for name in measures])
    return np.nansum(observed, axis=0), np.nansum(expected, axis=0)


def _size(excess: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The excess or shortfall, as a multiple of the expected count or, if more, its recent mean."""
    sums = np.cumsum([expected, expected > 0], axis=1)
    sums[:, LONGEST_RUN:] -= sums[:, :-LONGEST_RUN].copy()
    average = np.maximum(expected, sums[0] / np.maximum(sums[1], 1))
    return np.clip(abs(excess) / (average + SIZE_CUSHION), *SIZE_RANGE)


def _scale(values: pd.Series) -> float:
    positive = values[values > 0]
    return 1.0 if (positive % 1 == 0).all() else DECIMAL_MEDIAN / positive.median()


def _excuse_copies(
    layout: Layout, counts: dict[str, np.ndarray], forecasts: dict[str, ExpectedCounts]
) -> None:
    """Where twin families hold the same counts, the one that fits worse is not judged."""
    if layout.twins is None:
        return
    rows = np.column_stack([counts[name].ravel() for name in layout.measures])
    same = np.nonzero(layout.mirrored(rows).reshape(counts[layout.measures[0]].shape))
    twins = [[forecasts[name] for name in layout.families[twin]] for twin in layout.twins]
    misfit = np.array([sum(part.score[same] ** 2 for part in twin) for twin in twins])
    for twin, is_copy in zip(twins, (misfit[0] > misfit[1], misfit[0] <= misfit[1]), strict=True):
        for part in twin:
            cells = same[0][is_copy], same[1][is_copy]
            part.score[cells] = part.expected[cells] = np.nan
