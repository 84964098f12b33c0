"""One measure's expected counts, from a pass through the dates that forecasts and then learns.

The model is a dynamic generalised linear model (West and Harrison). Every series has a level and
calendar effects of its own, and a unit's log mean is the sum of its own, its group's and the whole
log's. Arrays have a value for each series: the units, then their groups, then the whole log.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tailwatch.anomalies.features import Calendar, garrote, season
from tailwatch.anomalies.layout import PERIOD_DAYS, WARM_UP_ROWS, Layout
from tailwatch.anomalies.models import noise
from tailwatch.anomalies.models.noise import ratio_at, root_score
from tailwatch.anomalies.models.reporting import BUSY, NEXT_TO_NOTHING, Reporting

# Unless marked, these were chosen on planted Aadhaar anomalies, Covid reports and known events.

# Standard deviations to which a count is clipped before its series, or its crowd, learns from it.
HUBER, CROWD_HUBER = 4.0, 3.0
CUSHION = 0.05  # added to every mean, so that a single event never looks impossible
# The level's drift is its variance a period over that of the noise.
FIRST_DRIFTS, DRIFT_RANGE = (0.01, 0.05, 0.05), (3e-4, 2.0)
OWN_DRIFT_STEP, POOLED_DRIFT_STEP, DRIFT_FADING = 0.04, 0.017, 0.003
WEEKDAY_DRIFT, HOLIDAY_DRIFT = 0.02, 0.05  # shares of the level's drift, and of the prior
MOST_UNCERTAINTY = 2.0
# An event is in progress while the faded sum of scores is above RUN, and today's score
# is above GOES_ON or its ratio beyond FAR_RATIO.
RUN, RUN_FADING, GOES_ON, FAR_RATIO = 2.75, 0.6, 2.25, 1.5
# During one, a level that usually moves this much a day learns on, and steady ones hardly at all.
RESTLESS = 0.09
FAR_OUT = 10.0  # the score at which a count has half its weight
# Periods after which an event is the new level, and twice which a silence is. A judgement.
NEW_LEVEL_AFTER = {"day": 28, "week": 13, "fortnight": 8, "half-month": 8, "month": 6, "quarter": 4}
FORMER_LEVEL = 4  # times as long, for which a return to the level before it is no event
RECURRENCE_PENALTY = 6.0  # see `garrote`
REPEATED_ERROR = 0.15  # the standard error of a season or a recurrence, as a share of it
FEWEST_IN_CROWD = 3
# A score against the crowd is at most this many times the score against the unit's own habit.
OWN_HABIT = 5.0
ORDINARY = 0.5  # a smaller score against that habit is no departure
CROWD_ROWS, MOST_ROWS = 10, 170  # what the crowd adds to a unit's history, and the most that counts
FEATURE_PRIOR = 0.25  # the variance of a coefficient; a judgement


@dataclass(frozen=True)
class ExpectedCounts:
    """Arrays (dates, series), of which `expected` and `silent` have the units alone.

    `score` is a standard normal deviate, NaN where nothing is judged. Where a unit is `silent`, it
    is that of the whole silence so far. `autocorrelation` is that of the scores, for each tier.
    """

    expected: np.ndarray
    score: np.ndarray
    silent: np.ndarray
    mean: np.ndarray
    dispersion: np.ndarray
    history: np.ndarray
    autocorrelation: np.ndarray


def tiers_of(groups: np.ndarray) -> np.ndarray:
    """0 for each unit, 1 for each group if there are several, and 2 for the whole log."""
    count = groups.max() + 1
    return np.repeat([0, 1, 2], [len(groups), count if count > 1 else 0, 1])


def forecast(
    layout: Layout,
    calendar: Calendar,
    groups: np.ndarray,
    counts: np.ndarray,
    coverage: np.ndarray,
    predictors: np.ndarray,
) -> ExpectedCounts:
    """`counts` and `coverage` are (dates, units), and `predictors` (dates, units, k)."""
    model = _Model(layout, calendar, groups, predictors.shape[2])
    seasons = season(layout, calendar.numbers, counts)
    dates, units, series = len(counts), len(groups), len(model.tiers)
    expected, chance = np.full((2, dates, units), np.nan, np.float32)
    tests = np.full((5, dates, series), np.nan, np.float32)
    autocorrelation = np.zeros((dates, 3), np.float32)
    for day in np.flatnonzero(~np.isnan(counts).all(axis=1)).tolist():
        autocorrelation[day] = model.autocorrelation
        today = counts[day], coverage[day], seasons[day], predictors[day]
        expected[day], chance[day], tests[:, day] = model.step(day, *today)

    observed, mean, dispersion, history, limit = tests
    low, high = np.minimum(limit, 0), np.maximum(limit, 0)
    score = noise.normal_score(observed.astype(float), mean, dispersion, history).clip(low, high)
    score, bursts = score.astype(np.float32), noise.burst_rates(score)
    at = np.nonzero(bursts)
    again = noise.normal_score(*(values[at].astype(float) for values in (*tests[:4], bursts)))
    score[at] = again.clip(low[at], high[at])
    own, by_habit = score[:, :units], ndtri(np.clip(chance, np.finfo(np.float32).tiny, 0.5))
    silent = ~np.isnan(expected) & (np.isnan(counts) | (by_habit > own))
    own[silent] = by_habit[silent]
    return ExpectedCounts(expected, score, silent, mean, dispersion, history, autocorrelation)


class _Model:
    """What has been learnt so far: each term's effect and variance, and how fast levels drift."""

    def __init__(self, layout: Layout, calendar: Calendar, groups: np.ndarray, k: int) -> None:
        self.calendar, self.cycle, self.groups = calendar, layout.cycle, groups
        self.tiers = tiers_of(groups)
        self.is_unit, self.units = self.tiers == 0, slice(len(groups))
        self.new_level_after = NEW_LEVEL_AFTER[layout.period]
        self.restless = (RESTLESS * PERIOD_DAYS[layout.period]) ** 2
        self.warm_up = np.where(self.is_unit, WARM_UP_ROWS, max(2 * self.cycle, 5))
        series = len(self.tiers)
        self.effects, self.variances = np.zeros((2, len(calendar.priors), series))
        self.recurring = np.zeros((3, calendar.recurrences.max(initial=0) + 1, series))
        self.rows, self.run, self.run_length, self.last_score = np.zeros((4, series))
        self.drift, self.sensitivity, self.drift_variance, self.last_step = np.zeros((4, series))
        self.former, self.former_for = np.zeros((2, series))
        self.outlying = np.zeros((self.cycle, series))
        self.variance, self.counted = np.ones(series), np.zeros(len(groups), bool)
        self.pooled_drift, self.autocorrelation = np.log(FIRST_DRIFTS), np.zeros(3)
        self.periods, self.last_number = np.zeros(3), calendar.numbers[0]
        self.coefficients, self.information = np.zeros(k), np.eye(k) / FEATURE_PRIOR
        self.dispersion = noise.Dispersion(self.tiers, self.cycle)
        self.reporting = Reporting(len(groups), self.cycle, 2 * self.new_level_after)

    def step(
        self, at: int, counts: np.ndarray, coverage: np.ndarray, season: np.ndarray, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """The units' expected counts, the chance of any silence, and what each test needs."""
        calendar, units = self.calendar, self.units
        terms, weekday = calendar.terms[at], calendar.numbers[at] % self.cycle
        seen, started = ~np.isnan(counts), self.rows[units] > 0
        counts, known = np.where(seen, counts, 0), seen & started

        # The forecast, from earlier periods alone.
        recurring = self._recurring(calendar.recurrences[at])
        repeated = self._inherited(recurring.sum(axis=0)) + season
        holiday = self._inherited(self.effects[terms[2:]].sum(axis=0))
        log_usual = self._inherited(self.effects[0] + self.effects[terms[1]]) + (holiday + repeated)
        log_usual = self._with_newcomers(log_usual + x @ self.coefficients, counts, seen)
        usual = np.exp(log_usual) + CUSHION
        expected, with_backlog = self.reporting.expected(weekday, usual)

        # Skipped reports are set apart, and the rest give the crowds' and their own variances.
        is_warm = self.rows >= self.warm_up
        zero = known & (usual > BUSY) & (counts <= NEXT_TO_NOTHING * expected * is_warm[units])
        zero &= (coverage == 1) & (~calendar.is_holiday[at] | (self.reporting.spell > 0))
        whole = known & ~zero & (coverage == 1)
        has_crowd = bool(whole.sum() >= FEWEST_IN_CROWD)
        variances, is_new = self._variances(at, has_crowd)
        uncertainty = variances.sum(axis=0) + self._averaged(REPEATED_ERROR * repeated, whole) ** 2
        if x.shape[1]:
            uncertainty[units] += (x @ np.linalg.inv(self.information) * x).sum(axis=1)
        sizes = np.zeros(len(self.tiers))
        if has_crowd:
            sizes[units] = np.log1p(expected)
            sizes[units] -= sizes[units] @ whole / whole.sum()
        sides = self.dispersion.predict(weekday, sizes)
        above, below = sides[0], sides[1]
        spread = np.sqrt(above * below) + uncertainty
        by_counting = (1 + spread[units] * expected) ** (-1 / spread[units])
        skips = self.reporting.judge(weekday, zero, ~seen & started, by_counting)

        # Today's counts: first the crowds', then each series' against its crowd.
        voters = whole & (abs(self.run[units]) < 2 * RUN)
        observed, habit, crowd, active = self._crowds(counts, expected, spread, voters)
        active[units] = whole
        mean = habit * crowd
        dispersion = np.where(observed > mean, above, below)
        variance = dispersion + uncertainty + 1 / mean

        # A count is ordinary between the forecast, the same without a holiday, and a former level.
        plain = habit * self._averaged(np.exp(-holiday), whole)
        former = habit * np.exp(-self._shift())
        low, high = np.min([habit, plain, former], axis=0), np.max([habit, plain, former], axis=0)
        least, most = np.ones((2, len(mean)))
        least[units] = np.minimum(usual / expected, 1) * coverage
        most[units] = np.maximum(with_backlog / expected, 1)
        if calendar.is_holiday[at]:
            low[is_new[2:].any(axis=0)] = 0  # any series may shut on a holiday that is new to it
        if self.cycle > 1:
            first_visit = is_new[1] & (self.rows < self.cycle)
            low[first_visit], high[first_visit] = 0, np.inf
        ordinary = np.maximum(np.clip(observed, low * least, high * most), 1e-9)
        own_variance = variance + self.is_unit * has_crowd * spread[-1]
        against_habit = root_score((observed + 1e-9) / ordinary, own_variance)

        judged = active & is_warm
        judged[units] = known & is_warm[units]
        in_crowd = self.is_unit & has_crowd
        tests = [
            np.where(judged, observed, np.nan),
            np.clip(observed, mean * least, np.maximum(mean, habit * (most > 1)) * most),
            dispersion + uncertainty,
            np.minimum(self.rows, MOST_ROWS) + CROWD_ROWS * in_crowd,
            OWN_HABIT * against_habit,
        ]

        # Learning, which an event in progress is kept out of.
        score = root_score(observed / mean, variance) * active
        residual = np.log((observed + 0.5) / (mean + 0.5))
        is_ordinary = abs(against_habit) < ORDINARY
        is_far = (abs(score) > GOES_ON) | ((abs(score) > 1) & (abs(residual) > np.log(FAR_RATIO)))
        in_event = self._in_event(score, is_far & ~is_ordinary, active)
        learning = active & ~in_event
        self._learn(
            terms, variances, observed / mean, score, variance, active, in_event, is_ordinary
        )
        self._learn_drift(score, variance, dispersion + np.minimum(1 / mean, 0.5), learning)
        self.dispersion.update(observed, mean, dispersion, uncertainty, learning, in_crowd)
        self._learn_recurring(calendar.recurrences[at], residual + recurring, learning)
        if self.cycle > 1:
            # A weekday that is far out on its first visit, or twice running, is learnt afresh.
            side = np.sign(score) * (learning & (abs(score) > HUBER))
            unknown = (side != 0) & (is_new[1] | (side == self.outlying[weekday]))
            self.variances[terms[1], unknown] += residual[unknown] ** 2
            self.outlying[weekday] = side
        miss = np.log((observed + CUSHION) / mean)
        miss[units] += np.log(usual) - log_usual
        self._accept_new_levels(miss, variance)
        if x.shape[1]:
            self._learn_coefficients(x, counts, expected, own_variance[units], whole)
        reported = known & ~zero & ((counts > 0) | calendar.is_holiday[at] | (usual <= BUSY))
        self.reporting.update(weekday, skips, zero, reported, usual, counts / crowd[units] - usual)
        self.variance = dispersion + 1 / mean
        active[units] = seen
        self.rows += active

        shown = np.where(zero & ~skips.due, counts, expected)
        shown[~(is_warm[units] & (known | skips.due))] = np.nan
        chance = np.where(skips.skipped | (counts == 0), skips.chance, np.nan)
        return shown, chance, tests

    def _inherited(self, own: np.ndarray) -> np.ndarray:
        """Each unit's own value, plus its group's and the whole log's."""
        of_group = own[len(self.groups) + self.groups] if self.tiers[-2] == 1 else 0
        return own[self.units] + of_group + own[-1]

    def _averaged(self, values: np.ndarray, among: np.ndarray) -> np.ndarray:
        """The units' values, followed by their means in each group and in the whole log."""
        sums, sizes = (np.bincount(self.groups, each) for each in (values * among, among))
        means = (np.append(sums, sums.sum()) + 1e-9) / (np.append(sizes, sizes.sum()) + 1e-9)
        return np.append(values, means[len(values) - len(self.tiers) :])

    def _with_newcomers(
        self, log_usual: np.ndarray, counts: np.ndarray, seen: np.ndarray
    ) -> np.ndarray:
        """A unit's level starts at its first count, or at the first that follows early zeros."""
        rows = self.rows[self.units]
        new = seen & ((rows == 0) | (~self.counted & (rows < BUSY) & (counts > BUSY)))
        self.counted |= counts > 0
        if new.any():
            at, first = np.flatnonzero(new), counts[new] + 0.5
            self.effects[0, at] += np.log(first) - log_usual[at]
            self.variances[0, at] = 0.1 + 1 / first
            log_usual[at] = np.log(first)
        return log_usual

    def _variances(self, at: int, has_crowd: bool) -> tuple[np.ndarray, np.ndarray]:
        """The variances (terms, series) of today's effects, and which of those are new."""
        terms, number = self.calendar.terms[at], self.calendar.numbers[at]
        self.variances[0] += self.drift_variance * (number - self.last_number)
        self.variances[0] = np.minimum(self.variances[0], MOST_UNCERTAINTY)
        self.last_number = number
        variances, (shared, particular) = self.variances[terms], self.calendar.priors[terms].T
        on_top = (self.tiers == 2) | (not has_crowd)
        is_new = variances == 0
        priors = np.where(on_top, shared[:, None], particular[:, None])
        return np.where(is_new, priors, variances), is_new

    def _recurring(self, keys: np.ndarray) -> np.ndarray:
        """The effects (keys, series) of the day of the month and of the year, where they repeat."""
        times, total, squares = self.recurring[:, keys]
        mean = total / np.maximum(times, 1)
        scatter = squares - total * mean + 2 * self.variance
        return garrote(mean, scatter / np.maximum(times * (times - 1), 1e-9), RECURRENCE_PENALTY)

    def _crowds(
        self, counts: np.ndarray, expected: np.ndarray, spread: np.ndarray, voters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each series' count and expected count, its crowd's factor, and which crowds count today.

        A crowd's ratio is Huber's estimate of its units' ratios, weighted by their precision. It
        is written as a Poisson count of the same precision, so that it is judged as a unit is.
        """
        series, units = len(self.tiers), len(counts)
        observed, habit, crowd = np.ones((3, series))
        observed[:units], habit[:units], active = counts, expected, np.zeros(series, bool)
        voting = voters.sum()
        if voting < FEWEST_IN_CROWD:
            return observed, habit, crowd, active
        weight, ratio = voters / (spread[:units] + 1 / expected), counts / expected
        crowds = [(np.zeros(units, int), slice(series - 1, series))]
        if series > units + 1:
            crowds.append((self.groups, slice(units, series - 1)))
        for member_of, places in crowds:
            number, wider = places.stop - places.start, crowd[:units]
            size = np.bincount(member_of[voters], minlength=number)
            relative = (counts + 1) / (expected * wider + 1)
            centre = _medians(relative[voters], member_of[voters], size)[member_of] * wider
            variance = spread[:units] + 1 / (expected * centre)
            scores = np.clip(root_score(ratio / centre, variance), -CROWD_HUBER, CROWD_HUBER)
            vote = weight * centre * ratio_at(scores, variance)
            observed[places] = np.bincount(member_of, vote, number)
            habit[places] = np.bincount(member_of, weight, number) + 1e-6
            active[places] = (size >= FEWEST_IN_CROWD) & ((size < voting) | (number == 1))

            # The ratio is shrunk towards the wider crowd's, and less so when it has plainly moved.
            due = habit[places] * crowd[places]
            moved = np.log((observed[places] + 1) / (due + 1)) ** 2 - 4 / due
            prior = 1 / np.maximum(spread[places], moved)
            if number == 1:
                crowd[units:-1] = (observed[-1] + prior) / (habit[-1] + prior)
            others = (observed[places] + prior)[member_of] - vote
            others /= habit[places][member_of] - weight + prior[member_of] / wider
            crowd[:units] = np.where(active[places][member_of], others, wider)
        return observed, habit, crowd, active

    def _in_event(self, score: np.ndarray, departs: np.ndarray, active: np.ndarray) -> np.ndarray:
        """Which series go on departing the way that they have been."""
        in_event = departs & (self.run * np.sign(score) > RUN) & (self.rows > 2 * self.cycle)
        run = RUN_FADING * self.run + (1 - RUN_FADING**2) ** 0.5 * np.clip(score, -4, 4)
        self.run = np.where(active, run, self.run)
        self.run_length = np.maximum(self.run_length + np.where(in_event, 1, -2 * active), 0)
        return in_event

    def _learn(
        self,
        terms: np.ndarray,
        variances: np.ndarray,
        ratio: np.ndarray,
        score: np.ndarray,
        variance: np.ndarray,
        active: np.ndarray,
        in_event: np.ndarray,
        is_ordinary: np.ndarray,
    ) -> None:
        """The conjugate gamma update of the mean, shared among the terms by their variances."""
        clipped = ratio_at(np.clip(score, -HUBER, HUBER), variance)
        is_early = self.rows < np.where(self.is_unit, WARM_UP_ROWS, self.cycle)
        ratio = np.where(is_early, ratio, clipped)
        following = np.minimum(self.drift_variance / self.restless, 1) ** 2
        weight = np.where(in_event, following, active) / (1 + (score * ~is_early / FAR_OUT) ** 2)
        uncertainty = variances.sum(axis=0) + 1e-12
        gain, shares = weight * uncertainty / variance, variances / uncertainty
        steps = shares * np.log(np.maximum(1 + gain * (ratio - 1), 0.01))
        # Where the count is ordinary, it was the calendar or the crowd that missed, not the level.
        steps[0, is_ordinary & (abs(score) > GOES_ON)] = 0
        self.effects[terms] += steps
        # An event is known by its second period, and then what the first taught is taken back.
        self.effects[0] -= in_event * (1 - following) * self.last_step
        self.last_step = np.where(active, steps[0] * ~in_event, self.last_step)

        variances = variances * (1 - shares * gain * ~in_event)
        if self.cycle > 1:
            variances[1] += WEEKDAY_DRIFT * np.minimum(self.drift_variance, 0.05 * variance)
        variances[2:] += HOLIDAY_DRIFT * self.calendar.priors[terms[2:], 1:]
        self.variances[terms] = np.where(active, variances, self.variances[terms])

    def _learn_drift(
        self, score: np.ndarray, variance: np.ndarray, scale: np.ndarray, learning: np.ndarray
    ) -> None:
        """A gradient step on the forecast error: errors that persist call for a faster level."""
        error = np.clip((ratio_at(score, variance) - 1) / np.sqrt(variance), -2, 2) * learning
        gradient = error * self.sensitivity
        self.drift += OWN_DRIFT_STEP * gradient - DRIFT_FADING * self.drift
        pooled = gradient[self.units].sum() / np.sqrt(learning[self.units].sum() + 3)
        low, high = np.log(DRIFT_RANGE)
        self.pooled_drift[0] = min(
            max(self.pooled_drift[0] + POOLED_DRIFT_STEP * pooled, low), high
        )
        kept = 1 - np.clip(self.variances[0] / variance, 0.15, 0.9)
        self.sensitivity = np.where(
            learning, kept * self.sensitivity + 0.6 * error, self.sensitivity
        )
        drift_variance = (
            np.exp(np.clip(self.drift + self.pooled_drift[self.tiers], low, high)) * scale
        )
        self.drift_variance = np.where(score != 0, drift_variance, self.drift_variance)

        learners = np.bincount(self.tiers, learning, 3)
        lagged = np.bincount(self.tiers, error * self.last_score, 3) / np.maximum(learners, 1)
        self.periods = np.minimum(self.periods + (learners > 0), 100)
        self.autocorrelation += (
            (learners > 0) * (lagged - self.autocorrelation) / (self.periods + 3)
        )
        self.last_score = np.where(learning, error, self.last_score)

    def _learn_recurring(self, keys: np.ndarray, seen: np.ndarray, learning: np.ndarray) -> None:
        self.recurring[0, keys] += learning
        self.recurring[1, keys] += learning * seen
        self.recurring[2, keys] += learning * seen**2

    def _accept_new_levels(self, residual: np.ndarray, variance: np.ndarray) -> None:
        """A long event becomes the level. For a while, the series may go back to its former one."""
        self.former_for = np.maximum(self.former_for - 1, 0)
        level, shift = self.effects[0], self._shift()
        is_back = (self.run * np.sign(shift) < -RUN) & (abs(residual + shift) < abs(residual))
        if (moved := (self.run_length >= self.new_level_after) | is_back).any():
            self.former[moved] = level[moved]
            self.former_for[moved] = FORMER_LEVEL * self.new_level_after * ~is_back[moved]
            level[moved] += np.where(is_back, -shift, residual)[moved]
            self.variances[0, moved] += variance[moved] + 0.01
            self.run[moved] = self.run_length[moved] = 0

    def _shift(self) -> np.ndarray:
        return (self.effects[0] - self.former) * (self.former_for > 0)

    def _learn_coefficients(
        self,
        x: np.ndarray,
        counts: np.ndarray,
        expected: np.ndarray,
        variance: np.ndarray,
        whole: np.ndarray,
    ) -> None:
        """Recursive least squares on the log residuals, with one set of coefficients for all."""
        limit = HUBER * np.sqrt(variance)
        residual = np.clip(np.log((counts + 0.5) / (expected + 0.5)), -limit, limit)
        explained = (x @ np.linalg.inv(self.information) * x).sum(axis=1)
        weighted = x.T * whole / np.maximum(variance - explained, 1e-6)
        self.information += weighted @ x
        self.coefficients += np.linalg.solve(self.information, weighted @ residual)


def _medians(values: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The median of each group's positive values, by one sort. An empty group's means nothing."""
    ordered = np.sort(groups + values / (1 + values) / 2)
    starts = np.minimum(np.cumsum(sizes) - sizes, len(values) - 1)
    middle = (ordered[starts + np.maximum(sizes - 1, 0) // 2] + ordered[starts + sizes // 2]) / 2
    squashed = np.clip(2 * (middle % 1), 1e-9, 1 - 1e-9)
    return squashed / (1 - squashed)
