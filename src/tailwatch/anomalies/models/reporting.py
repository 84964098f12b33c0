"""Skipped reports: each unit's habit of them, and the backlog that may follow.

A unit skips when it has no row while others have, or counts next to nothing where it is busy.
"""

from dataclasses import dataclass

import numpy as np

# All are judgements.
BUSY, NEXT_TO_NOTHING = 8.0, 0.03  # an expected count, and a share of it
FADING = 0.04  # for each visit to a weekday
# Zeros are a habit above these rates: on the weekday, on any day, and among all units.
HABITUAL = (0.15, 0.03, 0.005)
ONE_OFFS = 1.5  # skips that make no habit
SHUT = 0.8  # above this rate, little is expected on the weekday, if most others have reports
SHORT_SPELL = 7  # periods; a longer silence teaches nothing about the habit
DUE = 0.05  # a report was due when the chance of the silence so far is below this
FEWEST_VISITS = {True: 1.9, False: 5}  # to a weekday, or periods, before a skip is judged
LONGEST_BACKLOG = 14
CATCHES_UP = 0.3  # the least share of a backlog that is expected in the next report


@dataclass(frozen=True)
class Skips:
    """Who skipped, who on an `odd` weekday, the `chance` of their silences, and who was `due`."""

    skipped: np.ndarray
    odd: np.ndarray
    chance: np.ndarray
    due: np.ndarray


class Reporting:
    """Fading counts of each unit's skips by weekday, and of how long silences last."""

    def __init__(self, units: int, cycle: int, longest: int) -> None:
        self.longest = longest
        self.visits, self.skips, self.starts, self.zero_starts = np.zeros((4, cycle, units))
        self.spell, self.odd, self.backlog, self.spells, self.continued = np.zeros((5, units))
        self.chance = np.ones(units)
        self.paid, self.payments = np.zeros((2, units))

    def expected(self, weekday: int, usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected counts, and the most that a late report could add up to."""
        rate = self.skips[weekday] / (self.visits[weekday] + 1)
        share = (self.paid + 4 * self.paid.sum() / (self.payments.sum() + 3)) / (self.payments + 4)
        share = np.minimum(share, 1) * (share > CATCHES_UP)
        is_shut = (rate > SHUT) & (2 * self.skips.sum(axis=0) < self.visits.sum(axis=0))
        expected = np.where(is_shut, 1 - rate, 1) * (usual + share * self.backlog)
        return expected, np.where((share > 0) & (self.backlog > 0), usual + self.backlog, expected)

    def judge(
        self, weekday: int, zero: np.ndarray, absent: np.ndarray, by_counting: np.ndarray
    ) -> Skips:
        """`by_counting` is the chance that a count is 0, which is all that excuses a first zero."""
        # A weekday that is mostly skipped says nothing about the others.
        is_open = 2 * self.skips <= self.visits + 1
        visits, starts, zero_starts = (
            (table * is_open).sum(axis=0) for table in (self.visits, self.starts, self.zero_starts)
        )
        rates = (
            (self.skips[weekday] - ONE_OFFS) / (self.visits[weekday] + 1),
            (starts - ONE_OFFS) / (visits + 1),
            (zero_starts.sum() - ONE_OFFS) / (visits.sum() + 1),
        )
        weekly, own, common = (r * (r > low) for r, low in zip(rates, HABITUAL, strict=True))
        of_absence = np.maximum(starts / (visits + 1), (starts.sum() + 0.2) / (visits.sum() + 10))
        lasting = (self.continued.sum() + 0.05) / (self.spells.sum() + 1)
        lasting = (self.continued + 3 * lasting) / (self.spells + 3)

        today = np.where(absent, of_absence, np.maximum(own, common))
        skipped = zero | absent
        today = np.maximum(np.maximum(today, lasting * (self.odd > 0)), weekly)
        today += skipped * by_counting
        untried = self.visits[weekday] < FEWEST_VISITS[len(self.visits) > 1]
        excused = untried | (self.spell >= self.longest)
        chance = np.where(excused, 1, self.chance * np.minimum(today, 1))
        return Skips(
            skipped, skipped & is_open[weekday] & ~untried, chance, skipped & (chance < DUE)
        )

    def update(
        self,
        weekday: int,
        skips: Skips,
        zero: np.ndarray,
        reported: np.ndarray,
        usual: np.ndarray,
        surplus: np.ndarray,
    ) -> None:
        """`surplus` is each reported count less the `usual` one."""
        skipped, begun = skips.skipped, skips.skipped & (self.spell == 0)
        counted = (skipped | reported) & (self.spell < SHORT_SPELL)
        kept = 1 - FADING * counted
        for table, event in (
            (self.visits, True),
            (self.skips, skipped),
            (self.starts, begun),
            (self.zero_starts, begun & zero),
        ):
            table[weekday] = table[weekday] * kept + (counted & event)

        ended = np.flatnonzero(reported & (self.spell > 0) & (self.spell <= SHORT_SPELL))
        self.spells[ended] += self.odd[ended]
        self.continued[ended] += np.maximum(self.odd[ended] - 1, 0)
        owing = ended[self.backlog[ended] > BUSY]
        self.paid[owing] = 0.9 * self.paid[owing] + np.clip(
            surplus[owing] / self.backlog[owing], -1, 1.5
        )
        self.payments[owing] = 0.9 * self.payments[owing] + 1

        self.spell = np.where(reported, 0, self.spell + skipped)
        self.odd = np.where(reported, 0, self.odd + skips.odd)
        self.chance = np.where(reported, 1, np.where(skipped, skips.chance, self.chance))
        owed = np.minimum(self.backlog + usual * skipped, LONGEST_BACKLOG * usual)
        self.backlog = np.where(reported, 0, np.where(skipped, owed, self.backlog))
