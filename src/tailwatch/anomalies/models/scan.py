"""Every series' rarity in every period: that of the period alone, or of a run that ends with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from tailwatch.anomalies.features import Calendar, predictors
from tailwatch.anomalies.load import Layout, codes
from tailwatch.anomalies.models.forecast import ExpectedCounts, forecast
from tailwatch.anomalies.models.noise import Crowds
from tailwatch.common import fmt, limits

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
    crowds: Crowds
    forecasts: dict[str, ExpectedCounts]

    @classmethod
    def of(
        cls, layout: Layout, days: pd.DataFrame, train_until: pd.Timestamp, place: str | None
    ) -> Self:
        day, dates = pd.factorize(days["date"])
        places = days.drop_duplicates(layout.unit, ignore_index=True)
        places = places.reindex(columns=[*layout.nested, "latitude", "longitude"])
        cells, crowds = (day, codes(days[layout.unit])), Crowds(codes(places[layout.group]))
        log = f"A log of {len(places):,} {layout.word('units')} by {len(dates):,} {layout.period}s"
        limits.enforce(log, len(dates) * len(places), limits.ROWS, "unit-periods")

        def spread_out(values: np.ndarray, blank: float) -> np.ndarray:
            """Rows (n, k) as an array (dates, k, series)."""
            array = np.full((len(dates), values.shape[1], len(crowds.tiers)), blank, values.dtype)
            array[cells[0], :, cells[1]] = values
            return array

        calendar, training = Calendar.of(layout, dates, place), days["date"] <= train_until
        scales = {name: _scale(days[name][training]) for name in layout.measures}
        covers = [f"{family}_coverage" for family, each in layout.families.items() for _ in each]
        coverage = spread_out(days.reindex(columns=covers, fill_value=1).to_numpy(np.float32), 1)
        values = spread_out(days[layout.measures].to_numpy(float), np.nan)
        given = values, coverage, spread_out(predictors(days, training), 0)
        parts = forecast(layout, calendar, crowds, np.c_[list(scales.values())], *given)
        forecasts = dict(zip(layout.measures, parts, strict=True))
        if layout.twins:
            _excuse_copies(layout, values.mT, forecasts)
        counts = dict(zip(layout.measures, values[..., crowds.units].swapaxes(0, 1), strict=True))
        return cls(layout, dates, places, cells, counts, scales, crowds, forecasts)

    def __repr__(self) -> str:
        return f"{len(self.dates):,} dates by {len(self.places):,} units: {fmt.members(self)}."

    def recent(self, calendar_days: int) -> np.ndarray:
        """Which dates are among the last so many days."""
        return self.dates > self.dates[-1] - pd.Timedelta(days=calendar_days)

    def totals(self, view: str, at: tuple) -> tuple[np.ndarray, np.ndarray]:
        """Observed and expected counts in the cells `at`; both are 0 where nothing is judged."""
        measures = self.layout.views[view]
        expected = np.array([self.forecasts[name].expected[at] for name in measures], float)
        observed = np.fmax([self.counts[name][at] for name in measures], 0)
        return (observed * ~np.isnan(expected)).sum(axis=0), np.fmax(expected, 0).sum(axis=0)

    def scores(self, view: str) -> np.ndarray:
        """Standard normal deviates (dates, series)."""
        return _combined([self.forecasts[name] for name in self.layout.views[view]])[0]

    def risk(self) -> np.ndarray:
        """For each row of the frame."""
        return as_risk(self.rarity.value[self.cells].astype(float))

    @cached_property
    def rarity(self) -> Rarities:
        """The rarest view of each series and period, with Bonferroni's correction for the views."""
        shape, units = (len(self.dates), len(self.crowds.tiers)), np.s_[:, self.crowds.units]
        best = Rarities(*np.full((2, *shape), np.nan, np.float32), *np.zeros((3, *shape), np.int16))
        views, totals = self.layout.views, self.layout.totals
        shares = dict.fromkeys(views, 1 / PART_PENALTY) | dict.fromkeys(totals, 1)
        for number, (view, measures) in enumerate(views.items()):
            parts = [self.forecasts[name] for name in measures]
            scores, silent = _combined(parts)
            lagged = np.mean([part.autocorrelation for part in parts], axis=0)
            value, length = runs(scores, silent, lagged[:, self.crowds.tiers])
            # A silence takes time to become rare, but starts with the first report that was due.
            due = silent[units] & np.any([part.expected > 0 for part in parts], axis=0)
            periods = due.cumsum(axis=0)
            length[units][due] = (periods - np.maximum.accumulate(periods * ~due))[due]
            weight = np.ones_like(value)
            weight[units] = self._size(measures) ** SIZE_POWER
            value += np.log(weight * (shares[view] / sum(shares.values()) / 2))
            better = ~(value <= best.value) & ~np.isnan(value)
            found: tuple = value, weight, np.where(scores > 0, 1, -1), length, number
            for target, source in zip(vars(best).values(), found, strict=True):
                np.copyto(target, source, where=better)
        return best

    def _size(self, measures: list[str]) -> np.ndarray:
        """The excess or shortfall, as a multiple of the mean or, if more, its recent average."""
        observed, mean = np.zeros((2, len(self.dates), len(self.places)))
        for name in measures:
            is_judged = ~np.isnan(self.forecasts[name].expected)
            observed += is_judged * np.fmax(self.counts[name], 0) * self.scales[name]
            mean += is_judged * self.forecasts[name].mean[:, self.crowds.units]
        sums = np.cumsum([mean, mean > 0], axis=1)
        sums[:, LONGEST_RUN:] -= sums[:, :-LONGEST_RUN].copy()
        average = np.maximum(mean, sums[0] / np.maximum(sums[1], 1))
        return (abs(observed - mean) / (average + SIZE_CUSHION)).clip(*SIZE_RANGE)


def as_risk(rarity: np.ndarray) -> np.ndarray:
    """From 0 to 1: it is 0.4 where p is 1 in 100, and 0.7 where p is about 1 in 3,000."""
    with np.errstate(invalid="ignore"):
        odds = 2 / 3 * (np.logaddexp(0, rarity) / np.log(100)) ** 2.25
    return (odds / (1 + odds)).round(6)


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
    silent = (np.isnan(scores) | [part.silent for part in parts]).all(axis=0)
    if len(parts) == 1:
        return scores[0], silent
    weights = ~np.isnan(scores) / np.sqrt([part.dispersion + 1 / part.mean for part in parts])
    total = np.nansum(weights * scores, axis=0) / np.sqrt((weights**2).sum(axis=0) + 1e-30)
    return np.where(silent, np.fmin.reduce(scores), total), silent


def _scale(values: pd.Series) -> float:
    positive = values[values > 0]
    return 1.0 if (positive % 1 == 0).all() else DECIMAL_MEDIAN / positive.median()


def _excuse_copies(layout: Layout, counts: np.ndarray, forecasts: dict) -> None:
    """Where twin families hold the same counts, the one that fits worse is not judged."""
    same = np.array(np.nonzero(layout.mirrored(counts)))
    twins = [[forecasts[name] for name in layout.families[twin]] for twin in layout.twins or ()]
    misfit = [sum(part.score[*same] ** 2 for part in twin) for twin in twins]
    for twin, is_copy in zip(twins, (misfit[0] > misfit[1], misfit[0] <= misfit[1]), strict=True):
        for part in twin:
            part.score[*same[:, is_copy]] = part.expected[*same[:, is_copy]] = np.nan
