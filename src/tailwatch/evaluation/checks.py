"""Named checks on a study's method, each with a verdict that a reader can act on."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.common.fmt import say

Status = Literal["pass", "warn", "not applicable"]

# Both are judgements, not tuned.
SIGNIFICANCE = 0.01  # a check warns at a result this unlikely under the forecast
COVERAGE_TOLERANCE = 0.03  # a shortfall in coverage that changes no decision


@dataclass(frozen=True)
class Check:
    """One check: its plain name, its verdict, and a sentence giving the evidence.

    `problem` is the sentence that says what is wrong when it warns. It names nobody and gives no
    figure, because it also stands on each part of a split report.
    """

    name: str
    status: Status
    detail: str
    problem: str = ""

    @classmethod
    def that(cls, name: str, passed: bool | None, detail: str, problem: str = "") -> Self:
        """A check that passes or warns; with None, one that does not apply."""
        if passed is None:
            return cls(name, "not applicable", detail)
        return cls(name, "pass", detail) if passed else cls(name, "warn", detail, problem)


def ranges_hold(name: str, held: ArrayLike, tested: ArrayLike, level: float, detail: str) -> Check:
    """Warns if in any part too few ranges held: a one-sided binomial test, Bonferroni-corrected.

    `held` and `tested` are counts for each part. The test is against `level` less the tolerance.

    >>> [ranges_hold("Ranges", [held], [200], 0.9, "").status for held in (172, 150)]
    ['pass', 'warn']
    """
    from scipy.special import bdtr  # a tenth of a second to import, and only checks need it

    hits, trials = np.rint(np.array([held, tested], dtype=float)).astype(int)
    p_values = bdtr(hits, trials, level - COVERAGE_TOLERANCE)
    problem = "In the tests, outcomes fell outside their ranges more often than promised."
    return Check.that(name, bool(p_values.min() > SIGNIFICANCE / p_values.size), detail, problem)


def chances_add_up(parts: pd.DataFrame) -> Check:
    """Warns if, for any `event`, the sum of the `chance`s is far from the number that `happened`.

    `event` is a plural noun. The variance is the larger of the binomial one and the cluster-robust
    one, since the rows of a `unit` may err together.
    """
    name, passed, counts = "The chances add up", True, []
    if not parts["happened"].any():
        return Check(name, "not applicable", "Nothing that was given a chance happened.")
    limit = NormalDist().inv_cdf(1 - SIGNIFICANCE / 2)
    for event, rows in parts.groupby("event", sort=False):
        chance, happened = rows["chance"], rows["happened"].astype(float)
        residuals = (happened - chance).groupby(rows["unit"]).sum()
        variance = max((chance * (1 - chance)).sum(), (residuals**2).sum())
        # Half an event is the continuity correction.
        passed &= abs(residuals.sum()) - 0.5 <= limit * np.sqrt(variance)
        clause = "{due:count} {event} ({happened:count} happened)"
        counts.append(say(clause, due=chance.sum(), event=event, happened=happened.sum()))
    detail = say("They foresaw {counts:listing}.", counts=counts)
    return Check.that(name, bool(passed), detail, "In the tests, the chances were too high or low.")
