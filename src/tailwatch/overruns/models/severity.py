"""How late and how much: the distribution of delay and of cost growth, given the risk.

With the chance of an overrun, a project is like the past overruns that share its leaves in a
forest. Otherwise it is like any past report that was followed by none.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor

from tailwatch.overruns.outcomes import KINDS

AMOUNTS = {"delay": "delay_months", "growth": "cost_growth"}
LEVELS = {"p50": 0.5, "p80": 0.8}
_MOST = {"delay": 120, "growth": 1}  # in a mean; beyond it, one mistyped report would decide
_STEPS = 64
_LEAF = 14
_FAINT = 0.01  # the usual mix of kinds decides only where no like overrun is of a known kind


@dataclass(frozen=True)
class Amount:
    """One amount's possible `values`, with their chances in the reference class and when calm."""

    values: np.ndarray
    capped: np.ndarray
    usual: np.ndarray
    calm: np.ndarray

    def quantile(self, chances: np.ndarray, level: float) -> np.ndarray:
        return self.values[(chances.cumsum(axis=-1) < level - 1e-9).sum(axis=-1)]


class Severity:
    def __init__(self, trees: int, repeats: float, seed: int) -> None:
        self.trees, self.repeats, self.seed = trees, repeats, seed

    def fit(
        self, known: pd.DataFrame, overran: pd.DataFrame, inputs: np.ndarray, weight: np.ndarray
    ) -> Self:
        """`known` are all outcomes; `inputs` and `weight` go with those that `overran`."""
        self.amounts_: dict[str, Amount] = {}
        kinds = overran["kind"].isin
        counted = np.column_stack(
            [kinds(["cost", "both"]), kinds(["schedule", "both"]), kinds(KINDS)]
        )
        self.usual_kinds_ = (counted.sum(axis=0) + 1) / (counted[:, -1].sum() + 1)
        shown, targets = {"kind": counted.astype(float)}, [np.zeros(len(overran))]
        for name, column in AMOUNTS.items():
            if known[column].notna().any():
                every, bad = (
                    rows[column].fillna(0).clip(0).to_numpy() for rows in (known, overran)
                )
                values = _steps(bad, every[known["outcome"] == 0])
                usual, calm = (
                    _chances(values, some) for some in (every, every[known["outcome"] == 0])
                )
                self.amounts_[name] = Amount(values, np.minimum(values, _MOST[name]), usual, calm)
                shown[name] = np.eye(len(values))[_nearest(values, bad)]
                root = np.sqrt(np.minimum(bad, _MOST[name]))
                targets.append(root / (root.std() or 1) / len(targets))
        self.forest_ = ExtraTreesRegressor(
            self.trees,
            min_samples_leaf=max(round(_LEAF * self.repeats**0.5), len(overran) // 250),
            max_features=0.3,
            random_state=self.seed,
            n_jobs=1,
        ).fit(inputs, np.column_stack(targets[1:] or targets).squeeze(), weight)
        members = self._leaves(inputs).T.multiply(weight).tocsr()
        share = 1 / np.maximum(members.sum(axis=1), 1e-300)[:, None] / self.trees
        self.leaves_ = {name: share * (members @ table) for name, table in shown.items()}
        return self

    def predict(
        self, inputs: np.ndarray, risk: np.ndarray, shares: dict[str, float]
    ) -> dict[str, np.ndarray]:
        """An amount's share is how far it is trusted; the reference class makes up the rest."""
        leaves, chance = self._leaves(inputs), risk[:, None]
        kinds = leaves @ self.leaves_["kind"] + _FAINT * self.usual_kinds_
        cost_risk, schedule_risk = (chance * np.minimum(kinds[:, :2] / kinds[:, 2:], 1)).T
        forecast = {"cost_risk": cost_risk, "schedule_risk": schedule_risk}
        for name, amount in self.amounts_.items():
            own = chance * (leaves @ self.leaves_[name]) + (1 - chance) * amount.calm
            chances = amount.usual + shares[name] * (own - amount.usual)
            mean, square = (np.einsum("ij,j->i", chances, amount.capped**n) for n in (1, 2))
            forecast[f"{name}_mean"] = mean
            forecast[f"{name}_sd"] = np.sqrt(np.maximum(square - mean**2, 0))
            for label, level in LEVELS.items():
                forecast[f"{name}_{label}"] = amount.quantile(chances, level)
        return forecast

    def _leaves(self, inputs: np.ndarray) -> sparse.csr_array:
        """A row for each report, with a 1 at its leaf of each tree."""
        trees, single = [tree.tree_ for tree in self.forest_], inputs.astype(np.float32)
        starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        leaves = np.column_stack([tree.apply(single) for tree in trees]) + starts[:-1]
        rows = np.arange(0, leaves.size + 1, len(trees))
        return sparse.csr_array(
            (np.ones(leaves.size), leaves.ravel(), rows), (len(single), starts[-1])
        )


def _steps(*samples: np.ndarray) -> np.ndarray:
    """Values that stand for all those seen: evenly spaced in rank, then the rare largest."""
    levels = np.r_[(np.arange(_STEPS) + 0.5) / _STEPS, 0.998, 0.9995]
    return np.unique([np.quantile(sample, levels, method="inverted_cdf") for sample in samples])


def _nearest(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.searchsorted((values[1:] + values[:-1]) / 2, seen)


def _chances(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return np.bincount(_nearest(values, seen), minlength=len(values)) / len(seen)
