"""Expected counts, from a pass through the dates that forecasts and then learns.

The model is a dynamic generalised linear model (West and Harrison). Every series has a level and
calendar effects of its own, and a unit's log mean is the sum of its own, its group's and the whole
log's. Levels learn from each date in turn. All else learns once a block, which in a daily log is
up to a week, so that a block's dates are worked out together.

Arrays are (dates, measures, series). The series are the units, their groups, then the whole log.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from tailwatch.anomalies.features import Calendar, garrote, running, season
from tailwatch.anomalies.load import PERIOD_DAYS, WARM_UP_ROWS, Layout
from tailwatch.anomalies.models import noise
from tailwatch.anomalies.models.noise import Crowds, root_score
from tailwatch.anomalies.models.reporting import BUSY, DUE, NEXT_TO_NOTHING, Reporting

# Unless marked, these were chosen on planted Aadhaar anomalies, Covid reports and known events.
HUBER = 4.0  # standard deviations to which a count is clipped before its series learns from it
CUSHION = 0.05  # added to every mean, so that a single event never looks impossible
# The level's drift is its variance a period over that of the noise.
FIRST_DRIFTS, DRIFT_RANGE = (0.01, 0.05, 0.05), (3e-4, 2.0)
OWN_DRIFT_STEP, POOLED_DRIFT_STEP, DRIFT_FADING = 0.04, 0.017, 0.003
WEEKDAY_DRIFT, HOLIDAY_DRIFT = 0.02, 0.05  # shares of the level's drift, and of the prior
MOST_UNCERTAINTY = 2.0
# An event is in progress while the faded sum of scores is above RUN, and today's score
# is above GOES_ON, or above 1 and that of FAR_RATIO.
RUN, RUN_FADING, GOES_ON, FAR_RATIO = 2.75, 0.6, 2.25, 1.45
# During one, a level that usually moves this much a day learns on, and steady ones hardly at all.
RESTLESS = 0.09
FAR_OUT = 10.0  # the score at which a count has half its weight
# Periods after which an event is the new level, and twice which a silence is. A judgement.
NEW_LEVEL_AFTER = {"day": 28, "week": 13, "fortnight": 8, "half-month": 8, "month": 6, "quarter": 4}
FORMER_LEVEL = 4  # times as long, for which a return to the level before it is no event
RECURRENCE_PENALTY = 6.0  # see `garrote`
REPEATED_ERROR = 0.15  # the standard error of a season or a recurrence, as a share of it
# A score against the crowd is at most this many times the score against the unit's own habit.
OWN_HABIT = 5.0
ORDINARY = 0.5  # a smaller score against that habit is no departure
CROWD_ROWS, MOST_ROWS = 10, 170  # what the crowd adds to a unit's history, and the most that counts
FEATURE_PRIOR = 0.25  # the variance of a coefficient; a judgement
SERIES_AT_ONCE = 2000  # measures are forecast together up to this width; measured for speed
SINGLE_DATES = 14  # at the start of the log, where each date teaches much; a judgement


@dataclass(frozen=True)
class ExpectedCounts:
    """One measure's arrays (dates, series), of which `expected` has the units alone.

    `score` is a standard normal deviate, NaN where nothing is judged. Where a unit is `silent`, it
    is that of the whole silence so far. `autocorrelation` is that of the errors, for each tier.
    """

    expected: np.ndarray
    silent: np.ndarray
    score: np.ndarray
    mean: np.ndarray
    dispersion: np.ndarray
    autocorrelation: np.ndarray


def forecast(
    layout: Layout, calendar: Calendar, crowds: Crowds, scales: np.ndarray, *given: np.ndarray
) -> Iterator[ExpectedCounts]:
    """Given counts, which are NaN for crowds, their coverage, and predictors (dates, k, series).

    `scales` (measures, 1) turn amounts into counts.
    """
    counts, coverage, x = given[0] * scales, *given[1:]
    seen = ~np.isnan(counts)
    rows, counted = (each.cumsum(axis=0, dtype=np.int32) for each in (seen, counts > 0))
    # A unit's level starts at its first count, or at the first that follows early zeros.
    arrives = seen & ((rows == 1) | ((counted == 1) & (rows <= BUSY) & (counts > BUSY)))
    absent = ~seen & (rows > 0) & seen.any(axis=2, keepdims=True)
    given = counts, seen & (rows > 1), absent, arrives, coverage
    blocks = _blocks(calendar, (arrives | seen & (rows <= WARM_UP_ROWS + 1)).any(axis=(1, 2)))
    results, silent = np.empty((4, *counts.shape), np.float32), np.empty_like(seen)
    lagged = np.empty((*counts.shape[:2], 3), np.float32)
    together = max(SERIES_AT_ONCE // len(crowds.tiers), 1)
    for batch in (slice(first, first + together) for first in range(0, len(scales), together)):
        model = _Model(layout, calendar, crowds, counts[:, batch], x)
        for at in ((block, batch) for block in blocks):
            lagged[at] = model.levels.autocorrelation
            silent[at], *results[:, *at] = model.step(at[0], *(each[at] for each in given))
    results[0] /= scales
    arrays = results[0, ..., crowds.units], silent, *results[1:], lagged
    return map(ExpectedCounts, *(each.swapaxes(0, 1) for each in arrays))


def _blocks(calendar: Calendar, has_newcomer: np.ndarray) -> list[slice]:
    """Runs of dates that share no calendar term. A holiday or a new unit starts another run."""
    starts, used, breaks = [], set[int](), has_newcomer | calendar.is_holiday
    for at, terms in enumerate(calendar.terms.tolist()):
        if at < SINGLE_DATES or breaks[at] or used.intersection(terms) - {0}:
            starts.append(at)
            used.clear()
        used.update(terms)
    return [slice(*ends) for ends in pairwise([*starts, len(breaks)])]


class _Model:
    """What has been learnt so far, and the steps that forecast a block and learn from it."""

    def __init__(
        self, layout: Layout, calendar: Calendar, crowds: Crowds, counts: np.ndarray, x: np.ndarray
    ) -> None:
        self.x, self.seasons = x[:, None], season(layout, calendar.numbers, counts)
        shape, k = counts.shape[1:], x.shape[1]
        self.calendar, self.crowds, self.cycle = calendar, crowds, layout.cycle
        self.gaps = np.diff(calendar.numbers, prepend=calendar.numbers[0])[:, None, None] * 1.0
        self.warm_up = np.where(crowds.is_unit, WARM_UP_ROWS, max(2 * self.cycle, 5))
        self.levels = _Levels(layout, crowds, shape)
        self.dispersion = noise.Dispersion(crowds, shape, self.cycle)
        self.reporting = Reporting(shape, self.cycle, 2 * NEW_LEVEL_AFTER[layout.period])
        self.effects, self.variances = np.zeros((2, len(calendar.priors), *shape))
        self.recurring = np.zeros((3, calendar.recurrences.max(initial=0) + 1, *shape))
        self.rows, self.outlying = np.zeros(shape), np.zeros((self.cycle, *shape))
        self.coefficients = np.zeros((shape[0], k, 1))
        self.information = np.tile(np.eye(k) / FEATURE_PRIOR, (shape[0], 1, 1))

    def step(self, block: slice, *given: np.ndarray) -> tuple[np.ndarray, ...]:
        """A block's `silent`, `expected`, `score`, `mean` and `dispersion`."""
        counts, known, absent, arrives, coverage = given
        calendar, crowds, levels, rows = self.calendar, self.crowds, self.levels, self.rows
        terms, keys, x = calendar.terms[block], calendar.recurrences[block], self.x[block]
        terms, weekdays = terms[:, terms.any(axis=0)], calendar.numbers[block] % self.cycle
        is_holiday, counts = calendar.is_holiday[block, None, None], np.fmax(counts, 0)

        # The forecast, from the levels that the block starts with.
        effects, recurring = self.effects[terms], self._recurring(keys)
        repeated = crowds.inherited(recurring.sum(axis=1)) + self.seasons[block]
        holiday = crowds.inherited(effects[:, 1:].sum(axis=1))
        log_usual = crowds.inherited(levels.level + effects[:, 0]) + holiday + repeated
        if x.size:
            log_usual += (self.coefficients * x).sum(axis=2)
        log_usual += levels.start(arrives[0], counts[0] + 0.5, log_usual[0])
        usual = np.exp(log_usual) + CUSHION
        expected = self.reporting.expected(weekdays, usual)

        # Skipped reports are set apart, and the rest give the crowds' and their own variances.
        is_warm, is_busy, is_whole = rows >= self.warm_up, usual > BUSY, known & (coverage == 1)
        zero = is_whole & is_busy & (counts <= NEXT_TO_NOTHING * expected * is_warm)
        zero &= ~is_holiday | (self.reporting.silence[0] > 0)
        whole = is_whole & ~zero
        heard = whole.sum(axis=2, keepdims=True)
        has_crowd = heard >= noise.FEWEST_IN_CROWD
        in_crowd = crowds.is_unit & has_crowd
        priors, variances = calendar.priors[terms][..., None, None], self.variances[terms]
        is_new = (variances == 0) & (priors[:, :, 0] > 0)
        on_top = ((crowds.tiers == 2) | ~has_crowd)[:, None]
        variances += is_new * np.where(on_top, priors[:, :, 0], priors[:, :, 1])
        of_terms, of_rest = variances.sum(axis=1), (REPEATED_ERROR * repeated) ** 2
        if x.size:
            explained = (np.linalg.inv(self.information) @ x * x).sum(axis=2)
            of_rest += explained
        sizes = np.log1p(expected)
        sizes -= (sizes * whole).sum(axis=2, keepdims=True) / np.maximum(heard, 1)
        above, below = self.dispersion.predict(weekdays, sizes, in_crowd)
        uncertainty = levels.variance_after(self.gaps[block.start]) + of_terms + of_rest
        spread = np.sqrt(above * below) + uncertainty
        reported = known & ~zero & ((counts > 0) | is_holiday | ~is_busy)
        chance, late, most_late = self.reporting.judge(zero, absent, reported, spread)
        expected += late

        # A count is ordinary between the forecast, the same without a holiday, and a former level.
        voters = whole & (abs(levels.run) < 2 * RUN)
        observed, habit, crowd, active = crowds.of(counts, expected, spread, voters)
        active |= whole
        least = np.minimum(usual / expected, 1) * coverage
        most = np.where(most_late > 0, np.maximum((usual + most_late) / expected, 1), 1)
        plain, former = np.exp(-holiday), np.exp(-levels.shift())
        low = habit * least * np.minimum(plain, np.minimum(former, 1))
        high = habit * most * np.maximum(plain, np.maximum(former, 1))
        if is_new.any():
            first_visit = is_new[:, 0] & (rows < self.cycle)
            # Any series may shut on a holiday that is new to it.
            low[first_visit | (is_holiday & is_new[:, 1:].any(axis=1))] = 0
            high[first_visit] = np.inf
        mean = habit * crowd
        rest = np.where(observed > mean, above, below) + 1 / mean + of_rest
        own_variance = rest - of_rest + uncertainty + in_crowd * spread[..., -1:]
        is_ordinary = abs(_beyond(observed, (low, high), own_variance)) < ORDINARY

        # The levels follow the block's dates in turn, which gives each date its own forecast.
        given = observed / mean, rest, of_terms, active, is_ordinary, rows, self.gaps[block]
        moved, of_terms, score, in_event, pull, precision = levels.follow(*given)
        mean, moved = mean * np.exp(moved), np.exp(crowds.inherited(moved))
        dispersion, uncertainty = np.where(observed > mean, above, below), of_terms + of_rest
        learning, variance = active & ~in_event, rest + of_terms
        residual = np.log((observed + 0.5) / (mean + 0.5))

        # The rest learns, but not from an event in progress.
        self.effects[terms] += variances * pull[:, None]
        variances -= variances**2 * precision[:, None]
        if self.cycle > 1:
            drift = WEEKDAY_DRIFT * np.minimum(levels.drift_variance, 0.05 * variance)
            # A weekday that is far out on its first visit, or twice running, is learnt afresh.
            side = np.sign(score) * (learning & (abs(score) > HUBER))
            unknown = (side != 0) & (is_new[:, 0] | (side == self.outlying[weekdays]))
            variances[:, 0] += drift + unknown * residual**2
            self.outlying[weekdays] = side
        variances[:, 1:] += HOLIDAY_DRIFT * priors[:, 1:, 1]
        self.variances[terms] = variances * (active[:, None] | ~is_new)
        levels.learn_drift(score, variance, dispersion + np.minimum(1 / mean, 0.5), learning)
        self.dispersion.update(observed, mean, (dispersion, uncertainty), learning)
        recurring = (residual[:, None] + recurring) * learning[:, None]
        for power, values in enumerate((learning[:, None], recurring, recurring**2)):
            self.recurring[power, keys] += values
        uncushioned = mean * np.where(crowds.is_unit, 1 - CUSHION / usual, 1)
        levels.settle(in_event, active, (observed + CUSHION) / np.maximum(uncushioned, 1e-9))
        if x.size:
            self._learn_coefficients(x, counts, expected * moved, own_variance, explained, whole)
        self.reporting.learn_payments(counts * habit / mean - usual)
        self.rows = rows + (known | arrives | active).sum(axis=0)

        # A count is judged against its crowd, as far as its own habit agrees.
        is_due = (zero | absent) & (chance < DUE)
        shown = np.where(zero & ~is_due, counts, expected * moved)
        shown[~(is_warm & (known | is_due))] = np.nan
        limit = OWN_HABIT * _beyond(observed / moved, (low, high), own_variance)
        limit[~(is_warm & (known | active))] = np.nan
        mean = observed.clip(mean * least, np.maximum(mean, habit * moved * (most > 1)) * most)
        history = np.minimum(rows, MOST_ROWS) + CROWD_ROWS * in_crowd
        score = self.dispersion.score(observed, mean, dispersion + uncertainty, history, limit)
        by_habit = ndtri(chance.clip(1e-38, 0.5))
        silent = ~np.isnan(shown) & (absent | (zero | (counts == 0)) & (by_habit > score))
        return silent, shown, np.where(silent, by_habit, score), mean, dispersion + uncertainty

    def _recurring(self, keys: np.ndarray) -> np.ndarray:
        """The effects of the day of the month and of the year, where they repeat."""
        times, total, squares = self.recurring[:, keys]
        mean = total / np.maximum(times, 1)
        scatter = squares - total * mean + 2 * self.levels.noise
        return garrote(mean, scatter / np.maximum(times * (times - 1), 1e-9), RECURRENCE_PENALTY)

    def _learn_coefficients(self, x: np.ndarray, *given: np.ndarray) -> None:
        """Recursive least squares on the log residuals, with one set of coefficients for all."""
        counts, expected, variance, explained, whole = given
        limit = HUBER * np.sqrt(variance)
        residual = np.log((counts + 0.5) / (expected + 0.5)).clip(-limit, limit)
        weighted = x * (whole / np.maximum(variance - explained, 1e-6))[:, :, None]
        self.information += (weighted @ x.mT).sum(axis=0)
        gradient = (weighted @ residual[..., None]).sum(axis=0)
        self.coefficients += np.linalg.solve(self.information, gradient)


def _beyond(counts: np.ndarray, bounds: tuple, variance: np.ndarray) -> np.ndarray:
    """Standard deviations from the range between two bounds."""
    return root_score((counts + 1e-9) / np.maximum(counts.clip(*bounds), 1e-9), variance)


class _Levels:
    """Each series' log level with its variance, how fast it drifts, and any event in progress."""

    def __init__(self, layout: Layout, crowds: Crowds, shape: tuple[int, ...]) -> None:
        self.crowds, self.cycle = crowds, layout.cycle
        self.new_level_after = NEW_LEVEL_AFTER[layout.period]
        self.restless = (RESTLESS * PERIOD_DAYS[layout.period]) ** 2
        self.level, self.variance, self.last_step, self.run, self.run_length = np.zeros((5, *shape))
        self.drift, self.drift_variance, self.former, self.former_for = np.zeros((4, *shape))
        self.autocorrelation, self.periods = np.zeros((2, shape[0], 3))
        self.pooled_drift = np.log([FIRST_DRIFTS] * shape[0])
        self.past = np.zeros((2, *shape))  # the faded sum of errors, and the last one
        self.noise = np.zeros(shape)  # the latest variance of a count's ratio to its mean

    def start(self, arrives: np.ndarray, first: np.ndarray, log_usual: np.ndarray) -> np.ndarray:
        """Move the arriving units' levels to their first counts, and say by how much."""
        step = (np.log(first) - log_usual) * arrives
        self.level += step
        self.variance = np.where(arrives, 0.1 + 1 / first, self.variance)
        return step

    def variance_after(self, periods: np.ndarray) -> np.ndarray:
        return np.minimum(self.variance + self.drift_variance * periods, MOST_UNCERTAINTY)

    def shift(self) -> np.ndarray:
        return (self.level - self.former) * (self.former_for > 0)

    def follow(self, *given: np.ndarray) -> Iterator[np.ndarray]:
        """The conjugate gamma update of each mean, which an event in progress is kept out of.

        Before each date it gives how far the level has moved in the block, and the terms' variance.
        A term of variance v learns v * `pull` from the date, and loses v**2 * `precision` of v.
        """
        ratio, rest, of_terms, active, is_ordinary, rows, gaps = given
        is_settled = rows >= np.where(self.crowds.is_unit, WARM_UP_ROWS, self.cycle)
        far = root_score(FAR_RATIO, rest + of_terms + self.variance).clip(1, GOES_ON)
        far[is_ordinary | (rows <= 2 * self.cycle)] = np.inf
        following = np.minimum(self.drift_variance / self.restless, 1) ** 2
        fading, run, last_step = np.where(active, RUN_FADING, 1), self.run, self.last_step
        limit, moved, dates = np.where(is_settled, HUBER, np.inf), np.zeros_like(run), []
        root, on = np.sqrt(ratio), active * 1.0
        for at in range(len(ratio)):
            of_level = self.variance_after(gaps[at])
            uncertainty = of_level + of_terms[at]
            variance = uncertainty + rest[at]
            half = np.sqrt(variance) / 2
            score = (root[at] * np.exp(moved / -2) - 1) / half * on[at]
            size = abs(score)
            in_event = (size > far[at]) & (run * score > RUN * size)
            clipped = np.copysign(np.minimum(size, limit), score)
            run = fading[at] * run + (1 - RUN_FADING**2) ** 0.5 * clipped.clip(-4, 4)
            weight = np.where(in_event, following, on[at])
            weight /= variance * (1 + (score * is_settled / FAR_OUT) ** 2)
            miss = (1 + clipped * half) ** 2 - 1
            pull = np.log1p(weight * uncertainty * miss) / (uncertainty + 1e-12)
            precision = weight * ~in_event
            dates.append((moved, uncertainty, score, in_event, pull, precision))
            # Where the count is ordinary, the calendar or the crowd missed, and not the level.
            step = of_level * pull * ~(is_ordinary[at] & (size > GOES_ON))
            # An event is known by its second period, and then what the first taught is taken back.
            moved = moved + step - in_event * (1 - following) * last_step
            last_step = np.where(active[at], step * ~in_event, last_step)
            self.variance = of_level - of_level**2 * precision
        self.level, self.run, self.last_step = self.level + moved, run, last_step
        return map(np.array, zip(*dates, strict=True))

    def learn_drift(
        self, score: np.ndarray, variance: np.ndarray, scale: np.ndarray, learning: np.ndarray
    ) -> None:
        """A gradient step on the forecast errors: those that persist call for a faster level."""
        error = (score + score**2 * np.sqrt(variance) / 4).clip(-2, 2) * learning
        kept = 1 - (self.variance / variance).clip(0.15, 0.9) * learning
        added, kept = np.stack([0.6 * error, error], axis=1), np.stack([kept, ~learning], axis=1)
        past = running(added, kept, self.past)
        (gradient, products), self.past = error * past[:-1].swapaxes(0, 1), past[-1]
        learners = learning @ self.crowds.in_tier
        self.periods = np.minimum(self.periods + (learners > 0).sum(axis=0), 100)
        lagged = products @ self.crowds.in_tier / np.maximum(learners, 1) - self.autocorrelation
        self.autocorrelation += (lagged * (learners > 0)).sum(axis=0) / (self.periods + 3)

        self.drift += OWN_DRIFT_STEP * gradient.sum(axis=0) - DRIFT_FADING * len(error) * self.drift
        pooled = gradient @ self.crowds.in_tier / np.sqrt(learners + 3)
        self.pooled_drift[:, 0] += POOLED_DRIFT_STEP * pooled[..., 0].sum(axis=0)
        self.pooled_drift = self.pooled_drift.clip(*np.log(DRIFT_RANGE))
        drift = np.exp(self.drift + self.pooled_drift[:, self.crowds.tiers]).clip(*DRIFT_RANGE)
        active = score != 0
        scale = (scale * active).sum(axis=0) / np.maximum(active.sum(axis=0), 1)
        self.noise = np.where(scale > 0, scale, self.noise)
        self.drift_variance = drift * self.noise

    def settle(self, in_event: np.ndarray, active: np.ndarray, ratio: np.ndarray) -> None:
        """A long event becomes the level. For a while, the series may go back to its former one."""
        lengths = self.run_length + np.where(in_event, 1, -2 * active).cumsum(axis=0)
        self.run_length = lengths[-1] - np.minimum(lengths.min(axis=0), 0)
        self.former_for -= len(ratio)
        shift, is_long = self.shift(), self.run_length >= self.new_level_after
        is_back = self.run * np.sign(shift) < -RUN
        if (is_long | is_back).any():
            miss = running(np.log(ratio) * active, ~active, np.zeros_like(shift))[-1]
            is_back &= abs(miss + shift) < abs(miss)
            moves = is_long | is_back
            self.former[moves] = self.level[moves]
            self.former_for[moves] = FORMER_LEVEL * self.new_level_after * ~is_back[moves]
            self.level += np.where(is_back, -shift, miss) * moves
            self.variance[moves] += self.noise[moves] + 0.01
            self.run[moves] = self.run_length[moves] = 0
