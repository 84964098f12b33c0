"""Bootstrap intervals that resample whole groups, and the one paired comparison of methods."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

LEVEL = 0.95
DRAWS = 500
Verdict = Literal["better", "worse", "unclear"]
Statistic = Callable[[np.ndarray], ArrayLike]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, figures: np.ndarray) -> Self:
        """From a figure followed by its resamples, of which the undefined ones are left out."""
        defined = figures[1:][~np.isnan(figures[1:])]
        ends = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
        low, high = np.quantile(defined, ends) if len(defined) else (np.nan, np.nan)
        return cls(float(figures[0]), float(low), float(high))


def resampled(statistic: Statistic, groups: ArrayLike, *, seed: int, draws: int) -> np.ndarray:
    """A row for each of the statistic's figures: on all rows, then on each bootstrap draw.

    The statistic takes row weights: how often each row appears when whole `groups` are resampled.
    """
    codes, labels = pd.factorize(pd.Series(groups), sort=True, use_na_sentinel=False)
    rng, figures = np.random.default_rng(seed), [np.ravel(statistic(np.ones(len(codes))))]
    for _ in range(draws):
        drawn = np.bincount(rng.integers(len(labels), size=len(labels)), minlength=len(labels))
        figures.append(np.ravel(statistic(drawn.astype(float)[codes])))
    return np.column_stack(figures).astype(float)


def bootstrap(statistic: Statistic, groups: ArrayLike, *, seed: int) -> list[Estimate]:
    """Percentile intervals for the figures that are `resampled`, all on the same draws.

    >>> bootstrap(lambda weights: np.average([1, 2, 6], weights=weights), range(3), seed=0)[0].value
    3.0
    """
    return [Estimate.of(row) for row in resampled(statistic, groups, seed=seed, draws=DRAWS)]


class Comparison:
    """Methods scored on the same resamples, with 95% intervals for any difference or ratio.

    The `resampled` statistic gives a row for each metric, with a column for each method.

    >>> misses = np.array([[1.0, 2.0, 3.0], [2.0, 3.0, 4.0]])
    >>> mean = lambda weights: [misses @ weights / weights.sum()]
    >>> paired = Comparison(mean, range(3), ["miss"], ["ours", "rule"], seed=0)
    >>> paired.difference("miss", "ours", "rule").value, paired.verdict("miss", "ours", "rule")
    (-1.0, 'better')
    """

    def __init__(
        self,
        statistic: Statistic,
        groups: ArrayLike,
        metrics: Sequence[str],
        methods: Sequence[str],
        *,
        seed: int,
        higher_is_better: Collection[str] = (),
        draws: int = DRAWS,
    ) -> None:
        self.metrics, self.methods = tuple(metrics), tuple(methods)
        self.higher_is_better = higher_is_better
        figures = resampled(statistic, groups, seed=seed, draws=draws)
        self.figures = figures.reshape(len(metrics), len(methods), draws + 1)

    def __repr__(self) -> str:
        return f"A comparison of the methods {self.methods} on the metrics {self.metrics}."

    def estimate(self, metric: str, method: str) -> Estimate:
        return Estimate.of(self._of(metric, method))

    def difference(self, metric: str, method: str, against: str) -> Estimate:
        return Estimate.of(self._of(metric, method) - self._of(metric, against))

    def ratio(self, metric: str, method: str, against: str) -> Estimate:
        base = self._of(metric, against)
        return Estimate.of(self._of(metric, method) / np.where(base, base, np.nan))

    def verdict(self, metric: str, method: str, against: str) -> Verdict:
        """Unclear unless the interval of the difference excludes zero."""
        found = self.difference(metric, method, against)
        if found.low > 0 or found.high < 0:
            return "better" if (found.low > 0) == (metric in self.higher_is_better) else "worse"
        return "unclear"

    def table(self, baseline: str) -> pd.DataFrame:
        """One row for each `metric` and `method`, alone and against the baseline.

        `value`, `difference` and `ratio` come with bounds: `low`, `high`, `difference_low`, ...,
        `ratio_high`. `verdict` is better, worse or unclear.
        """
        rows = []
        for metric in self.metrics:
            for method in self.methods:
                row = {"metric": metric, "method": method, **vars(self.estimate(metric, method))}
                for name, paired in (("difference", self.difference), ("ratio", self.ratio)):
                    found = paired(metric, method, baseline)
                    row |= {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
                rows.append(row | {"verdict": self.verdict(metric, method, baseline)})
        return pd.DataFrame(rows)

    def _of(self, metric: str, method: str) -> np.ndarray:
        return self.figures[self.metrics.index(metric), self.methods.index(method)]
