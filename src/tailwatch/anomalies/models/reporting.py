"""Skipped reports: each unit's habit of them, and the backlog that may follow.

A unit skips when it has no row while others have, or counts next to nothing where it is busy.
Arrays are those of `forecast`: a block's are (dates, measures, series).
"""

from functools import partial

import numpy as np

from tailwatch.anomalies.features import running

# All are judgements.
BUSY, NEXT_TO_NOTHING = 8.0, 0.03  # an expected count, and a share of it
FADING, PAYMENT_FADING = 0.04, 0.1  # for each visit to a weekday, and each backlog
# Zeros are a habit above these rates: on the weekday, on any day, and among all units.
HABITUAL = (0.15, 0.03, 0.005)
ONE_OFFS = 1.5  # skips that make no habit
SHUT = 0.8  # above this rate, little is expected on the weekday, if most others have reports
SHORT_SPELL = 7  # periods; a longer silence teaches nothing about the habit
DUE = 0.05  # a report was due when the chance of the silence so far is below this
FEWEST_VISITS = {True: 1.9, False: 5}  # to a weekday, or periods, before a skip is judged
LONGEST_BACKLOG = 14
CATCHES_UP = 0.3  # the least share of a backlog that is expected in the next report
_all = partial(np.sum, axis=-1, keepdims=True)  # over all units


class Reporting:
    """Fading counts of each unit's skips by weekday, and of the backlogs that it made up."""

    def __init__(self, shape: tuple[int, ...], cycle: int, longest: int) -> None:
        self.longest = longest
        # By weekday: the visits, the skips, those that began a silence, and did so with a zero.
        self.habits = np.zeros((cycle, 4, *shape))
        # Of the silence so far: its periods, those on open weekdays, and the counts usual in it.
        self.silence, self.surprise = np.zeros((3, *shape)), np.zeros(shape)
        self.paid, self.payments = np.zeros((2, *shape))

    def expected(self, weekdays: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """The usual counts, or a small share of them on a weekday when the unit is shut."""
        visits, skips = self.habits[:, 0], self.habits[:, 1]
        rate = skips[weekdays] / (visits[weekdays] + 1)
        self.turnout = 1 - rate * ((rate > SHUT) & (2 * skips.sum(axis=0) < visits.sum(axis=0)))
        self.weekdays, self.usual = weekdays, usual
        return self.turnout * usual

    def judge(
        self, zero: np.ndarray, absent: np.ndarray, reported: np.ndarray, dispersion: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chance of the silence so far, were each date a skip; then the habits learn.

        With it come the part of any backlog that is expected, and the most of it that may come.
        """
        weekdays, usual = self.weekdays, self.usual
        # A weekday that is mostly skipped says nothing about the others.
        is_open = 2 * self.habits[:, 1:2] <= self.habits[:, :1] + 1
        visits, skips, starts, zeros = (self.habits * is_open).sum(axis=0)
        habits, skipped = self.habits[weekdays], zero | absent
        untried = habits[:, 0] < FEWEST_VISITS[len(self.habits) > 1]
        odd = skipped & is_open[weekdays, 0] & ~untried
        added = np.stack([skipped, odd, usual * skipped], axis=1)
        silence = running(added, ~reported[:, None], self.silence)
        spell, odd, backlog = silence[:-1].swapaxes(0, 1)

        rates = (
            (habits[:, 1] - ONE_OFFS) / (habits[:, 0] + 1),
            (starts - ONE_OFFS) / (visits + 1),
            (_all(zeros) - ONE_OFFS) / (_all(visits) + 1),
        )
        weekly, own, common = (r * (r > low) for r, low in zip(rates, HABITUAL, strict=True))
        of_absence = np.maximum(starts / (visits + 1), (_all(starts) + 0.2) / (_all(visits) + 10))
        skips = np.maximum(skips - np.minimum(self.silence[1], SHORT_SPELL), 0)  # before this one
        continued = np.maximum(skips - starts, 0)
        lasting = (continued + 3 * (_all(continued) + 0.05) / (_all(skips) + 1)) / (skips + 3)
        today = np.maximum(np.where(absent, of_absence, np.maximum(own, common)), weekly)
        # The chance that a count is 0 is all that excuses a first zero.
        by_counting = np.exp(-np.log1p(dispersion * self.turnout * usual) / dispersion)
        today = np.maximum(today, lasting * (odd > 0)) + skipped * by_counting
        judged = ~untried & (spell < self.longest)
        today = -np.log(today.clip(1e-40, 1)) * judged
        surprise = running(today * skipped, ~reported & (judged | ~skipped), self.surprise)

        counted, begun = (skipped | reported) & (spell < SHORT_SPELL), skipped & (spell == 0)
        events = np.stack([counted, counted & skipped, begun, begun & zero], axis=1)
        self.habits[weekdays] = habits * (1 - FADING * counted[:, None]) + events
        self.silence, self.surprise = silence[-1], surprise[-1]
        self.backlog = np.minimum(backlog, LONGEST_BACKLOG * usual)
        self.owing = reported & (spell <= SHORT_SPELL) & (self.backlog > BUSY)
        share = (self.paid + 4 * _all(self.paid) / (_all(self.payments) + 3)) / (self.payments + 4)
        most = self.backlog * (share > CATCHES_UP)
        chance = np.exp(-(surprise[:-1] * judged + today))
        return chance, self.turnout * most * np.minimum(share, 1), most

    def learn_payments(self, surplus: np.ndarray) -> None:
        """How much of each backlog came as a `surplus` over the usual count."""
        paid = (surplus / np.maximum(self.backlog, BUSY)).clip(-1, 1.5) * self.owing
        payments = self.owing.sum(axis=0)
        kept = (1 - PAYMENT_FADING) ** payments
        self.paid = kept * self.paid + paid.sum(axis=0)
        self.payments = kept * self.payments + payments
