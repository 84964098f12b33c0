"""The one paired comparison: every method is scored on the same resamples of the same rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tailwatch.evaluation.intervals import DRAWS, Estimate, Verdict, resampled


@dataclass(frozen=True)
class Comparison:
    """Metrics of several methods, with 95% intervals for each and for any difference or ratio.

    >>> misses = np.array([[1.0, 2.0, 3.0], [2.0, 3.0, 4.0]])
    >>> mean = lambda weights: [misses @ weights / weights.sum()]
    >>> paired = Comparison.of(mean, range(3), ["miss"], ["ours", "rule"], seed=0)
    >>> paired.difference("miss", "ours", "rule").value, paired.verdict("miss", "ours", "rule")
    (-1.0, 'better')
    """

    metrics: tuple[str, ...]
    methods: tuple[str, ...]
    higher_is_better: frozenset[str]
    figures: np.ndarray  # metric, method, then the figure on all rows and on each resample

    @classmethod
    def of(
        cls,
        statistic: Callable[[np.ndarray], ArrayLike],
        groups: ArrayLike,
        metrics: Sequence[str],
        methods: Sequence[str],
        *,
        seed: int,
        higher_is_better: Collection[str] = (),
        draws: int = DRAWS,
    ) -> Self:
        """`statistic(row weights)` gives a row for each metric, with a column for each method.

        `groups` labels the rows that are resampled together.
        """
        figures = resampled(statistic, groups, seed=seed, draws=draws)
        shaped = figures.reshape(len(metrics), len(methods), draws + 1)
        return cls(tuple(metrics), tuple(methods), frozenset(higher_is_better), shaped)

    def estimate(self, metric: str, method: str) -> Estimate:
        return Estimate.of(self._of(metric, method))

    def difference(self, metric: str, method: str, against: str) -> Estimate:
        return Estimate.of(self._of(metric, method) - self._of(metric, against))

    def ratio(self, metric: str, method: str, against: str) -> Estimate:
        base = self._of(metric, against)
        return Estimate.of(self._of(metric, method) / np.where(base, base, np.nan))

    def verdict(self, metric: str, method: str, against: str) -> Verdict:
        higher = metric in self.higher_is_better
        return self.difference(metric, method, against).verdict(higher_is_better=higher)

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
