"""How counts vary by chance: a negative binomial, of variance `mean + dispersion * mean**2`.

Arrays have a value for each series: the units, then their groups, then the whole log.
"""

import numpy as np
from scipy.special import xlogy

# These were chosen on anomalies planted in Aadhaar counts, and on simulated noise.
# Student's t has 1 / freedom = the sum of four terms: see `normal_score`.
RISE_TAIL, SKEW_TAIL, FALL_TAIL, ESTIMATION_TAIL = 1 / 60, 0.2, 0.1, 1.5
MOST_SKEW, HEAVIEST_TAIL = 0.5, 0.4
# A series' rate of bursts, beyond the one-offs, is multiplied by BURST_TAIL to give 1 / freedom.
BURST, BURST_MEMORY, ONE_OFF_BURSTS, BURST_TAIL = 3.5, 365, 2, 4.0
CONTINUITY = 0.25
# Deviances above this are capped in a series' own estimate, and left out of the pooled one.
OUTLYING, TRUNCATED_MEAN = 9.0, 0.97
FIRST_DISPERSIONS = (0.05, 0.02, 0.02)  # of units, groups and the whole log
SETTLING = 10  # periods over which the pooled estimate comes to ignore them
FIRST_SLOPE, SLOPE_RANGE = -0.2, (-1.0, 0.2)
# A series' own step is OWN_STEP / (its information so far + a prior), down to LEAST_STEP.
OWN_STEP, LEAST_STEP, PRIOR_IN_CROWD, PRIOR_ALONE = 2.0, 0.03, 30, 6
OWN_FADING = 0.005
POOLED_MEMORY, WEEKDAY_MEMORY = 15, 10  # periods
SIDE_PRIOR, POOLED_PRIOR, FEWEST_ROWS = 10, 20, 30  # rows' worth of information
LEAST_WEIGHT = 0.17  # lets a dispersion grow again from near 0
LOG_RANGE = (-11.5, 1.5)
LEAST_SHARE = 0.05  # of the Poisson variance
SIDES_FROM = (2, 10)  # means between which rises and falls come to have their own dispersions


def deviance(counts: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Twice the log likelihood ratio of a mean equal to the count, with a continuity correction.

    >>> deviance(np.array([0.0]), np.array([8.0]), np.array([1e-9])).round(2)
    array([16.])
    """
    counts = counts - np.clip(counts - mean, 0, CONTINUITY)
    widened = np.log1p(dispersion * (counts - mean) / (1 + dispersion * mean))
    return np.maximum(2 * (xlogy(counts, counts / mean) - (counts + 1 / dispersion) * widened), 0)


def root_score(ratio: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Standard deviations of a count's ratio to its mean, on the square root scale."""
    return 2 * (np.sqrt(ratio) - 1) / np.sqrt(variance)


def ratio_at(score: np.ndarray | float, variance: np.ndarray) -> np.ndarray:
    """The inverse of `root_score`."""
    return np.maximum(1 + score * np.sqrt(variance) / 2, 0) ** 2


def normal_score(
    counts: np.ndarray,
    mean: np.ndarray,
    dispersion: np.ndarray,
    history: np.ndarray,
    bursts: np.ndarray | float = 0,
) -> np.ndarray:
    """The standard normal deviate that is as rare as the count.

    The deviance residual is read as Student's t, by Wallace's approximation. Its tail is heavier
    where more of the variance is not Poisson, `history` has fewer rows, or `bursts` are common.
    """
    share, rises = dispersion / (dispersion + 1 / mean), counts > mean
    skew = SKEW_TAIL * np.minimum(dispersion, MOST_SKEW)
    tail = RISE_TAIL * share**2 + np.where(rises, skew * share**2, FALL_TAIL * share)
    tail = np.clip(BURST_TAIL * bursts, tail, np.maximum(tail, HEAVIEST_TAIL))
    freedom = 1 / (tail + ESTIMATION_TAIL / (history + 1))
    squared = deviance(counts, mean, dispersion) / (freedom - np.minimum(2, freedom / 3))
    return np.where(rises, 1, -1) * np.sqrt(np.maximum(freedom - 0.5, 0.5) * np.log1p(squared))


def burst_rates(scores: np.ndarray) -> np.ndarray:
    """For scores (dates, series), how often the series has lately burst the way that each goes.

    Consecutive periods are one burst, so an event in progress adds little.
    """
    rises, falls = scores > BURST, scores < -BURST
    events = [rises[1:] & ~rises[:-1], falls[1:] & ~falls[:-1], ~np.isnan(scores[1:])]
    counts = np.pad(np.cumsum(events, axis=1, dtype=np.float32), [(0, 0), (2, 0), (0, 0)])[:, :-1]
    counts[:, BURST_MEMORY:] -= counts[:, :-BURST_MEMORY].copy()
    bursts = np.where(scores > 0, counts[0], counts[1])
    return np.maximum(bursts - ONE_OFF_BURSTS, 0) / np.maximum(counts[2], 1)


class Dispersion:
    """Its log is the series' own + its tier's by side and weekday + slope * relative log size.

    Each term takes one Fisher scoring step a period. The tiers are units, groups and the whole log.
    """

    def __init__(self, tiers: np.ndarray, cycle: int) -> None:
        self.tiers = tiers
        self.own, self.own_information = np.zeros((2, len(tiers)))
        self.by_side = np.log([FIRST_DISPERSIONS] * 2)  # for rises, then falls
        self.by_weekday, self.weekday_information = np.zeros((2, cycle, 3))
        self.information, self.periods = np.zeros(3), 0
        self.slope, self.slope_information = FIRST_SLOPE, np.zeros(())

    def predict(self, weekday: int, sizes: np.ndarray) -> np.ndarray:
        """The dispersions (2, series) above and below the mean."""
        self.sizes, self.weekday = sizes, weekday
        pooled = (self.by_side + self.by_weekday[weekday])[:, self.tiers]
        return np.exp(np.maximum(pooled + self.own + self.slope * sizes, LOG_RANGE[0]))

    def update(
        self,
        counts: np.ndarray,
        mean: np.ndarray,
        dispersion: np.ndarray,
        uncertainty: np.ndarray,
        learning: np.ndarray,
        in_crowd: np.ndarray,
    ) -> None:
        """`uncertainty` is the variance of the log mean, which is not noise."""
        squared = deviance(counts, mean, dispersion + uncertainty)
        share = dispersion / (dispersion + uncertainty + 1 / mean)
        weight = learning * np.minimum(mean, 1) * (LEAST_WEIGHT + (1 - LEAST_WEIGHT) * share)
        information = weight * share

        self.own_information = np.minimum(self.own_information + information, OWN_STEP / LEAST_STEP)
        step = OWN_STEP / (self.own_information + np.where(in_crowd, PRIOR_IN_CROWD, PRIOR_ALONE))
        self.own += np.log1p(step * weight * (np.minimum(squared, OUTLYING) - 1))
        self.own -= OWN_FADING * self.own * (learning & in_crowd)

        self.periods += bool(learning.any())
        early = SETTLING / (SETTLING + self.periods)
        score = weight * np.where(squared < OUTLYING, squared - TRUNCATED_MEAN, early * OUTLYING)
        sided = np.clip((mean - SIDES_FROM[0]) / (SIDES_FROM[1] - SIDES_FROM[0]), 0, 1)
        total, difference, today = (
            np.bincount(self.tiers, values, 3)
            for values in (score, score * sided * np.sign(counts - mean), information)
        )
        self.information = _faded(self.information, today, POOLED_MEMORY)
        self.by_side += np.array([total + difference, total - difference]) / (
            self.information + SIDE_PRIOR
        )
        self.by_side = np.clip(self.by_side, *LOG_RANGE)
        weekday = self.weekday
        self.weekday_information[weekday] = _faded(
            self.weekday_information[weekday], today, WEEKDAY_MEMORY
        )
        self.by_weekday[weekday] += total / (self.weekday_information[weekday] + POOLED_PRIOR)
        self.by_weekday -= self.by_weekday.mean(axis=0)
        spread = information @ self.sizes**2
        self.slope_information = _faded(self.slope_information, spread, POOLED_MEMORY)
        self.slope += score @ self.sizes / (self.slope_information + POOLED_PRIOR)
        self.slope = min(max(self.slope, SLOPE_RANGE[0]), SLOPE_RANGE[1])

        rest = self.by_side.mean(axis=0)[self.tiers] + self.slope * self.sizes
        least = np.log(LEAST_SHARE / np.maximum(mean, 1))
        self.own = np.where(
            learning, np.clip(self.own, least - rest, LOG_RANGE[1] - rest), self.own
        )


def _faded(information: np.ndarray, today: np.ndarray, memory: int) -> np.ndarray:
    """Information adds up until it is that of `memory` periods like this one, and a few rows."""
    return np.minimum(information + today, memory * today + FEWEST_ROWS)
