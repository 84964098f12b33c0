"""What a row's target may turn out to be, from the misses of validation rows predicted alike."""

from typing import NamedTuple

import numpy as np

from tailwatch.imbalanced.relevance import Rarity

COVERAGE = 0.9
_FEWEST_PEERS, _MOST_PEERS, _PEERS_SHARE = 50, 400, 1 / 8
_FOREST_WEIGHT = 1 / 3
_ROWS_AT_ONCE = 2000


class Prospects(NamedTuple):
    """For each row: its range, its chance of being rare, and what leaning needs to know."""

    low: np.ndarray
    high: np.ndarray
    rare_chance: np.ndarray
    emphasis: np.ndarray
    pull: np.ndarray

    def lean(self, weight: float) -> np.ndarray:
        """How far the outcomes' mean moves when each weighs 1 + `weight` x its emphasis."""
        return weight * self.pull / (1 + weight * self.emphasis)


class Outcomes:
    """Learnt from validation rows: their `expected` values, forest `likes` and `actual` targets.

    A row's outcomes are its expected value plus each miss of its peers, the validation rows with
    the nearest expected values, together with the targets of its likes. Its range comes from the
    peers' misses too, each scaled by how much that peer's likes disagreed.
    """

    def __init__(
        self,
        expected: np.ndarray,
        likes: np.ndarray,
        actual: np.ndarray,
        target: np.ndarray,
        rarity: Rarity,
    ) -> None:
        order = np.argsort(expected, kind="stable")
        self._places = np.argsort(order)
        self._expected, self._actual = expected[order], actual[order]
        # Added to each row's own, because a forest that is sure of a row is often wrong.
        self._usual_spread = likes.std(axis=1).mean() or 1.0
        self._spread = self._spread_of(likes)[order]
        self._target, self._rarity = target, rarity
        self._limits = limits(target)
        usual = np.median(target)
        self._usual = usual if np.mean(target == usual) > 0.5 else np.nan

    def __call__(
        self, expected: np.ndarray, likes: np.ndarray, *, validation: bool = False
    ) -> Prospects:
        """With `validation`, these are the rows learnt from, and none is its own peer."""
        places = self._places if validation else np.searchsorted(self._expected, expected)
        chunks = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(places), _ROWS_AT_ONCE))
        parts = [
            self._prospects(
                expected[rows, None], likes[rows], self._peers(places[rows], validation)
            )
            for rows in chunks
        ]
        return Prospects(*map(np.concatenate, zip(*parts, strict=True)))

    def _peers(self, places: np.ndarray, skip_own: bool) -> np.ndarray:
        known = len(self._expected)
        skipped = int(skip_own and known > 1)
        count = int(min(np.clip(_PEERS_SHARE * known, _FEWEST_PEERS, _MOST_PEERS), known - skipped))
        peers = (places - count // 2).clip(0, known - count - skipped)[:, None] + np.arange(count)
        return peers + skipped * (peers >= places[:, None])

    def _prospects(self, expected: np.ndarray, likes: np.ndarray, peers: np.ndarray) -> Prospects:
        misses = self._actual - self._expected
        # Weibull's positions are the conformal ranks: they allow for the row being one more peer.
        ends = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
        reach = np.quantile((misses / self._spread)[peers], ends, axis=1, method="weibull")
        moved, least, most = expected + misses[peers], self._target.min(), self._target.max()
        # Scaling alone must not take a range past every value seen.
        seen = np.minimum(moved.min(axis=1), least), np.maximum(moved.max(axis=1), most)
        scaled = expected[:, 0] + reach * self._spread_of(likes)
        low, high = scaled.clip(*seen).clip(*self._limits)

        moved = moved.clip(least, most)
        # A value that most rows have, such as a claim of 0, is had exactly and not nearly.
        moved[(self._actual == self._usual)[peers]] = self._usual
        outcomes = np.hstack([moved, likes])
        counts = [moved.shape[1], likes.shape[1]]
        weights = np.repeat(np.divide([1 - _FOREST_WEIGHT, _FOREST_WEIGHT], counts), counts)
        rare, emphasis = (
            mark(outcomes.ravel(), self._target).reshape(outcomes.shape)
            for mark in (self._rarity.rows, self._rarity.emphasis)
        )
        means = (np.sum(v * weights, 1) for v in (rare, emphasis, emphasis * (outcomes - expected)))
        return Prospects(low, high, *means)

    def _spread_of(self, likes: np.ndarray) -> np.ndarray:
        return likes.std(axis=1) + self._usual_spread


def limits(target: np.ndarray) -> tuple[float, float]:
    """Values that no prediction need pass: an end at which rows pile up, or else zero."""

    def floor(values: np.ndarray) -> float:
        least = values.min()
        piled = np.count_nonzero(values == least) >= max(3, len(values) / 50)
        return least if piled else 0.0 if least >= 0 else -np.inf

    return floor(target), -floor(-target)
