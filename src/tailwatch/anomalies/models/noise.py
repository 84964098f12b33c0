"""How counts vary by chance: a negative binomial, of variance `mean + dispersion * mean**2`.

Arrays are those of `forecast`, with the series last.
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
FEWEST_IN_CROWD, CROWD_HUBER = 3, 3.0  # units, and the standard deviations at which each is clipped


def deviance(counts: np.ndarray, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """Twice the log likelihood ratio of a mean equal to the count, with a continuity correction."""
    counts = counts - np.clip(counts - mean, 0, CONTINUITY)
    widened = np.log1p(dispersion * (counts - mean) / (1 + dispersion * mean))
    return np.maximum(2 * (xlogy(counts, counts / mean) - (counts + 1 / dispersion) * widened), 0)


def root_score(ratio: np.ndarray | float, variance: np.ndarray) -> np.ndarray:
    """Standard deviations of a count's ratio to its mean, on the square root scale."""
    return 2 * (np.sqrt(ratio) - 1) / np.sqrt(variance)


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


class Crowds:
    """The series: a unit is of tier 0, a group (if there are several) of 1, and the whole log of 2.

    `members` has each series' units, and `parents` each unit's whole log, then its group.
    """

    def __init__(self, groups: np.ndarray) -> None:
        self.groups, units, order = groups, len(groups), np.argsort(groups, kind="stable")
        of_groups = np.split(order, np.bincount(groups).cumsum()[:-1]) if groups.any() else []
        self.members = np.fromiter([*np.c_[:units], *of_groups, np.arange(units)], object)
        self.tiers = np.repeat([0, 1, 2], [units, len(of_groups), 1])
        self.units, self.is_unit = slice(units), self.tiers == 0
        self.parents = [np.full(units, len(self.tiers) - 1)]
        self._ranks: list[tuple] = [(np.s_[..., -1:], 0 * groups, order, [0])]
        if of_groups:
            self.parents.append(units + groups)
            starts = groups[order].searchsorted(range(len(of_groups)))
            self._ranks.append((np.s_[..., units:-1], groups, order, starts))
        self.in_tier = np.eye(3)[self.tiers]  # a product with it sums each tier's series

    def inherited(self, own: np.ndarray) -> np.ndarray:
        """Each series' own value, plus those of the crowds that it is in."""
        total = own + own[..., -1:] * (self.tiers < 2)
        for groups in self.parents[1:]:
            total[..., self.units] += own.take(groups, -1)
        return total

    def of(
        self, counts: np.ndarray, expected: np.ndarray, spread: np.ndarray, voters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each series' count and expected count, its crowd's factor, and which crowds count.

        A crowd's ratio is Huber's estimate of its units' ratios, weighted by their precision. It
        is written as a Poisson count of the same precision, so that it is judged as a unit is.
        """
        observed, habit, factor = counts.copy(), expected.copy(), np.ones_like(counts)
        active, units = np.zeros_like(voters), np.s_[..., self.units]
        counts, expected, voters = counts[units], expected[units], voters[units]
        weight, root = voters / (spread[units] + 1 / expected), np.sqrt(counts / expected)
        for crowd, member_of, order, starts in self._ranks:
            size = np.add.reduceat(voters.take(order, -1), starts, -1, dtype=int)
            wider = factor[units]
            relative = (counts + 1) / (expected * wider + 1)
            centre = _medians(relative, voters, member_of, starts, size).take(member_of, -1) * wider
            reach = CROWD_HUBER / 2 * np.sqrt(spread[units] * centre + 1 / expected)
            vote = weight * root.clip(np.sqrt(centre) - reach, np.sqrt(centre) + reach) ** 2
            total, due = np.add.reduceat(np.array([vote, weight]).take(order, -1), starts, -1)
            is_part = size < size.sum(axis=-1, keepdims=True) if len(starts) > 1 else True
            active[crowd] = is_crowd = (size >= FEWEST_IN_CROWD) & is_part
            observed[crowd], habit[crowd] = total, due + 1e-6

            # The ratio is shrunk towards the wider crowd's, and less so when it has plainly moved.
            mean = habit[crowd] * factor[crowd]
            prior = 1 / np.maximum(spread[crowd], np.log((total + 1) / (mean + 1)) ** 2 - 4 / mean)
            if len(starts) == 1:  # the groups' crowd is the whole log
                factor[..., len(order) : -1] = 1 + is_crowd * (total - due) / (due + prior)
            total, due, prior = np.array([total, due, prior]).take(member_of, -1)
            others = (total - vote + prior) / (due - weight + prior / wider)
            factor[units] = np.where(is_crowd.take(member_of, -1), others, wider)
        return observed, habit, factor, active


def _medians(
    values: np.ndarray, among: np.ndarray, groups: np.ndarray, starts: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The median of each group's positive values, by one sort. An empty group's means nothing."""
    ordered = np.sort(2 * groups + np.where(among, values / (1 + values), 1), axis=-1)
    first = np.arange(0, ordered.size, len(groups)).reshape(*sizes.shape[:-1], 1) + starts
    middle = ordered.take(first + np.maximum(sizes - 1, 0) // 2) + ordered.take(first + sizes // 2)
    squashed = (middle / 2 % 2).clip(1e-9, 1 - 1e-9)
    return squashed / (1 - squashed)


class Dispersion:
    """Its log is the series' own + its tier's by side and weekday + slope * relative log size.

    Each term takes one Fisher scoring step a block.
    """

    def __init__(self, crowds: Crowds, shape: tuple[int, ...], cycle: int) -> None:
        self.crowds, measures = crowds, shape[0]
        self.own, self.own_information = np.zeros((2, *shape))
        self.by_side = np.tile(np.log(FIRST_DISPERSIONS), (2, 1, measures, 1))  # rises, then falls
        self.by_weekday, self.weekday_information = np.zeros((2, cycle, measures, 3))
        self.information = np.zeros((measures, 3))
        self.periods, self.slope_information = np.zeros((2, measures, 1))
        self.bursts, self.last_side = np.zeros((3, *shape)), np.zeros((1, *shape))
        self.slope = np.full((measures, 1), FIRST_SLOPE)

    def predict(self, weekdays: np.ndarray, sizes: np.ndarray, in_crowd: np.ndarray) -> np.ndarray:
        """The dispersions above and below the mean."""
        self.weekdays, self.sizes, self.in_crowd = weekdays, sizes * in_crowd, in_crowd
        pooled = (self.by_side + self.by_weekday[weekdays]).take(self.crowds.tiers, axis=-1)
        return np.exp(np.maximum(pooled + (self.own + self.slope * self.sizes), LOG_RANGE[0]))

    def score(self, *given: np.ndarray) -> np.ndarray:
        """Normal scores between 0 and a limit, given how often each series bursts the same way.

        Consecutive periods are one burst, so an event in progress adds little.
        """
        counts, mean, dispersion, history, limit = given
        bursts = np.maximum(self.bursts[:2] - ONE_OFF_BURSTS, 0) / np.maximum(self.bursts[2], 1)
        score = normal_score(counts, mean, dispersion, history, np.where(counts > mean, *bursts))
        score = score.clip(np.minimum(limit, 0), np.maximum(limit, 0))
        sides = np.concatenate([self.last_side, 1 * (score > BURST) - (score < -BURST)])
        begun, self.last_side = sides[1:] * (sides[1:] != sides[:-1]), sides[-1:]
        self.bursts *= 1 - len(score) / BURST_MEMORY
        self.bursts += np.sum([begun > 0, begun < 0, ~np.isnan(score)], axis=1)
        return score

    def update(
        self, counts: np.ndarray, mean: np.ndarray, parts: tuple, learning: np.ndarray
    ) -> None:
        """`parts` are the dispersion and the variance of the log mean, which is not noise."""
        dispersion = parts[0] + parts[1]
        squared, share = deviance(counts, mean, dispersion), parts[0] / (dispersion + 1 / mean)
        weight = learning * np.minimum(mean, 1) * (LEAST_WEIGHT + (1 - LEAST_WEIGHT) * share)
        information, in_tier, dates = weight * share, self.crowds.in_tier, len(counts)

        self.own_information += information.sum(axis=0)
        known = np.minimum(self.own_information, OWN_STEP / LEAST_STEP)
        step = OWN_STEP / (known + np.where(self.in_crowd, PRIOR_IN_CROWD, PRIOR_ALONE))
        change = (step * weight * (np.minimum(squared, OUTLYING) - 1)).sum(axis=0)
        self.own += np.log1p(np.maximum(change, -0.5))
        self.own -= OWN_FADING * self.own * (learning & self.in_crowd).sum(axis=0)

        self.periods += learning.any(axis=2, keepdims=True).sum(axis=0)
        early = SETTLING / (SETTLING + self.periods)
        score = weight * np.where(squared < OUTLYING, squared - TRUNCATED_MEAN, early * OUTLYING)
        sided = ((mean - SIDES_FROM[0]) / (SIDES_FROM[1] - SIDES_FROM[0])).clip(0, 1)
        total, today = score @ in_tier, information @ in_tier
        difference = score * np.copysign(sided, counts - mean) @ in_tier
        self.information = _faded(self.information, today.sum(axis=0), POOLED_MEMORY / dates)
        sides = np.array([total + difference, total - difference]).sum(axis=1, keepdims=True)
        self.by_side = (self.by_side + sides / (self.information + SIDE_PRIOR)).clip(*LOG_RANGE)
        known = _faded(self.weekday_information[self.weekdays], today, WEEKDAY_MEMORY)
        self.weekday_information[self.weekdays] = known
        self.by_weekday[self.weekdays] += total / (known + POOLED_PRIOR)
        self.by_weekday -= self.by_weekday.sum(axis=0) / len(self.by_weekday)
        spread, lean = np.vecdot([information * self.sizes, score], self.sizes).sum(1)[..., None]
        self.slope_information = _faded(self.slope_information, spread, POOLED_MEMORY / dates)
        self.slope += lean / (self.slope_information + POOLED_PRIOR)
        self.slope = self.slope.clip(*SLOPE_RANGE)

        rest = self.by_side.sum(axis=(0, 1)).take(self.crowds.tiers, axis=-1) / 2
        rest = rest + self.slope * self.sizes[-1]
        least = np.log(LEAST_SHARE / np.maximum((mean * learning).max(axis=0), 1))
        held = self.own.clip(least - rest, LOG_RANGE[1] - rest)
        self.own = np.where(learning.any(axis=0), held, self.own)


def _faded(information: np.ndarray, new: np.ndarray, memory: float) -> np.ndarray:
    """Information adds up until it is `memory` times the new, and a few rows."""
    return np.minimum(information + new, np.where(new > 0, memory * new + FEWEST_ROWS, np.inf))
