"""The count-surprise engine: the odds that a unit's counts have left their usual level."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwatch.anomalies.features.noise import Noise
from tailwatch.anomalies.layout import named
from tailwatch.anomalies.models.engine import Engine

# Each shift that is looked for: a factor, the most standard deviations that it may span (so that
# a very steady unit is searched for smaller factors), how likely it is beforehand, and how likely
# to last another day.
# Units shut for ordinary reasons, so a drop needs more evidence.
SHIFTS = [
    (2, 2.8, 0.03, 0.94),
    (3, 4.5, 1, 0.65),
    (5, 9, 1, 0.65),
    (9, 16, 0.5, 0.65),
    (0.2, -5, 0.05, 0.65),
    (0.05, -12, 0.05, 0.65),
]
# The measures of a family are this much likelier to move together than any other pattern is.
TOGETHER = 6
# One measure of a family often drifts alone for ordinary reasons, so its evidence fades faster.
PART_FADES = 4
STARTS = 0.01
# A day with less evidence of its own than this is marked down, whatever came before it.
OWN_EVIDENCE = 1.0
# Added to a count and to its mean, because one visit can bring several to a unit that expects none.
CUSHION = 0.1
# Evidence may pass what heavy-tailed noise would allow by this much, and by this share where the
# noise is mere counting. FREEDOM is that of Student's t.
ALLOWANCE, COUNTING, FREEDOM = 1.5, 0.4, 100
# Once a drop is within this much of what a habit of dipping explains, evidence grows as a log.
DIP_ALLOWANCE, DIP_GROWTH = 3.0, 0.5
# A unit that skips more of its reports than this, as by closing on Sundays, has no fixed day.
REGULAR_SKIPS = 0.2
# Below these log odds, one day is no more normal than another.
PLAINLY_NORMAL = -12.0
NEEDS = ("expected", "dispersion", "usual", "pace", "skips", "dips")


@dataclass
class Surprise(Engine):
    """The log odds that today's counts come from a shifted level, not the expected one.

    This is the forward pass of a hidden Markov model whose states are "normal" and each pattern of
    measures at each shift. Evidence carries over from day to day, so a modest shift that lasts
    adds up, while an ordinary day after a spike is recognised as ordinary at once.
    """

    def _fit(self, features: pd.DataFrame, rows: np.ndarray, seed: int) -> None:
        layout = self.layout_
        families, patterns = list(layout.families.values()), list(layout.views.values())
        patterns += [layout.measures] * (len(families) > 1)
        self.patterns_ = layout.members(patterns)
        weights = [TOGETHER if len(view) > 1 and view in families else 1 for view in patterns]
        share = np.outer([likelihood for _, _, likelihood, _ in SHIFTS], weights).ravel()
        self.starts_ = STARTS * share / share.sum()
        fading = [1 if view in [*families, layout.measures] else PART_FADES for view in patterns]
        self.lasts_ = np.power.outer([lasts for *_, lasts in SHIFTS], fading).ravel()

        # Measures that share their noise are not separate witnesses.
        counts, expected, dispersion, *_ = self.arrays(features.iloc[rows])
        noise = Noise(expected, dispersion)
        departure = pd.DataFrame(np.clip(noise.departure(counts), -3, 3))
        loose = np.nan_to_num(np.sqrt(noise.beyond_counting))
        both = departure.notna().to_numpy(float)
        shared = np.nan_to_num(departure.corr(min_periods=30).to_numpy()) * (both.T @ both)
        self.kinship_ = np.clip(shared / (loose.T @ loose + 1), 0, 1) * (1 - np.eye(both.shape[1]))

    def _score(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        layout, features = self.layout_, features.iloc[: rows.max() + 1]
        arrays, units = self.arrays(features), layout.units(features)
        waited = layout.since_previous(features)
        belief = np.zeros((units.max() + 1, len(self.starts_)))
        log_odds = np.empty(len(features))
        for _, day in layout.each_day(features):
            evidence = self.evidence(*(values[day].astype(float) for values in arrays))
            at = units[day]
            log_odds[day], belief[at] = self.next_day(belief[at], evidence, waited[day])
        return np.maximum(log_odds[rows], PLAINLY_NORMAL)

    def arrays(self, features: pd.DataFrame) -> list[np.ndarray]:
        """The arguments of `evidence`."""
        measures = self.layout_.measures
        columns = [measures, *(named(prefix, measures) for prefix in NEEDS)]
        return [features[names].to_numpy(np.float32) for names in columns]

    def next_day(
        self, belief: np.ndarray, evidence: np.ndarray, waited: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log odds of any shift and the belief in each, given the belief `waited` days ago."""
        carried = belief * self.lasts_
        if waited is not None:
            carried[waited > 1] *= self.lasts_ ** (waited[waited > 1, None] - 1)
        prior = carried + self.starts_ * (1 - carried.sum(axis=1, keepdims=True))
        strongest = evidence.max(axis=1, keepdims=True)
        shifted = prior * np.exp(evidence - strongest)
        total = shifted.sum(axis=1, keepdims=True)
        odds = strongest + np.log(total / (1 - prior.sum(axis=1, keepdims=True)))
        marked = odds + np.minimum(strongest - OWN_EVIDENCE, 0)
        return marked[:, 0], shifted * (expit(odds) / total)

    def evidence(
        self,
        counts: np.ndarray,
        expected: np.ndarray,
        dispersion: np.ndarray,
        usual: np.ndarray,
        pace: np.ndarray,
        skips: np.ndarray,
        dips: np.ndarray,
    ) -> np.ndarray:
        """Log likelihood ratios (n, states), from counts and their forecasts (n, measures)."""
        counts, noise = counts + CUSHION, Noise(expected + CUSHION, dispersion)
        # A unit that often skips reports may send a whole one on any day.
        irregular = np.where(skips > REGULAR_SKIPS, skips - REGULAR_SKIPS, np.nan)
        excuse = np.fmax(noise.log_ratio(counts, pace + CUSHION) + np.log(irregular), 0)
        loose, weight = np.nan_to_num(np.sqrt([noise.beyond_counting, noise.precision]))
        patterns, reported = self.patterns_, weight > 0
        witnesses = np.maximum(reported @ patterns, 1)
        worth = np.sqrt(witnesses / (witnesses + self._overlap(loose)))
        # The same counts under lognormal noise, whose tail is heavier than the negative binomial's.
        variance = weight**2 @ patterns + self._overlap(weight * loose) + 1e-9
        squared = (np.nan_to_num(noise.departure(counts)) * weight @ patterns) ** 2 / variance
        counting = 1 - loose**2 @ patterns / witnesses
        ceiling = FREEDOM / 2 * np.log1p(squared / FREEDOM) * (1 + COUNTING * counting) + ALLOWANCE
        habitual = -np.log(np.nan_to_num(dips) @ patterns / witnesses + 1e-9) - DIP_ALLOWANCE

        each = []
        for factor, reach, *_ in SHIFTS:
            if factor > 1:
                # A surge is sized by an average day, even when it comes on a quiet one.
                mean = noise.mean + (factor - 1) * np.maximum(noise.mean, usual)
                mean = np.minimum(mean, noise.count_at(reach))
            else:
                mean = np.maximum(factor * noise.mean, noise.count_at(reach))
            ratio = np.nan_to_num(noise.log_ratio(counts, mean) - excuse) @ patterns * worth
            if factor < 1:
                beyond = np.maximum(ratio - habitual, 0)
                ratio += DIP_GROWTH * np.log1p(beyond) - beyond
            each.append(np.minimum(ratio, ceiling))
        return np.hstack(each)

    def _overlap(self, loadings: np.ndarray) -> np.ndarray:
        """Per pattern, the sum of the covariances between its different measures."""
        overlap = np.zeros((len(loadings), self.patterns_.shape[1]))
        for at in np.flatnonzero(self.patterns_.sum(axis=0) > 1):
            inside = loadings * self.patterns_[:, at]
            overlap[:, at] = np.einsum("nm,nm->n", inside @ self.kinship_, inside)
        return overlap
