"""The chance of an overrun: a hazard model, and trees that learn from the windows it completes."""

from typing import Self

import numpy as np
import pandas as pd
from scipy.special import logit

from tailwatch.overruns.models import boosting
from tailwatch.overruns.models.hazard import Hazard
from tailwatch.overruns.models.inputs import Encoded

PENALTY = 12
EVEN_AT = 400  # projects at which the trees count as much as the hazard model
LEAST_HAZARD_SHARE = 0.2
_RIGID = 2000  # a stiffness that leaves the rule only its level to fit
_SUREST = 0.005  # a tree's 0 or 1 means that it saw few cases, not that it is certain
# More of these never lowers the hazard.
RISING = (
    *("_slips", "_cost_rises", "_pace_needed", "_months_short", "_months_short_lifetime"),
    *("_behind_clock", "slip_speed", "cost_unrest", "time_used"),
)


class Risk:
    """`repeats` is how many reports make one piece of evidence; `rising` is for the hazard."""

    def __init__(self, horizon: int, trees: int, repeats: float, projects: int, seed: int) -> None:
        self.horizon, self.trees, self.repeats, self.seed = horizon, trees, repeats, seed
        self.hazard = Hazard(horizon, PENALTY * repeats, PENALTY * repeats)
        self.rule = Hazard(horizon, 0, _RIGID * repeats)
        self.hazard_share = max(LEAST_HAZARD_SHARE, EVEN_AT / (EVEN_AT + projects))

    def fit(
        self, inputs: Encoded, windows: pd.DataFrame, weight: np.ndarray, rising: np.ndarray
    ) -> Self:
        self.hazard.fit(*inputs, windows, weight, rising)
        self.rule.fit(inputs.values[:, :0], inputs.months_left, windows, weight, rising[:0])
        so_far = self.hazard.odds(*inputs, windows["clear"].to_numpy())
        still_to_come = 1 - (1 + so_far) / (1 + self.hazard.odds(*inputs))
        outcome = np.select([windows["struck"], windows["finished"]], [1, 0], still_to_come)
        seen, rows = windows["followed"].to_numpy() / self.horizon, len(windows)
        self.booster_ = boosting.train(
            boosting.rows(self.extended(inputs), outcome, weight=weight * seen**2),
            self.trees,
            self.seed,
            objective="cross_entropy",
            learning_rate=min(6 / self.trees, 0.3),
            num_leaves=int(np.clip(np.sqrt(rows / self.repeats) / 4, 3, 20)),
            min_child_samples=max(round(8 * self.repeats), rows // 300),
            extra_trees=True,
            colsample_bytree=0.4,
            subsample=0.7,
            reg_lambda=10,
            max_bin=63,
            feature_pre_filter=False,
        )
        return self

    def extended(self, inputs: Encoded) -> np.ndarray:
        """What trees are given: the inputs, and last the hazard model's log odds."""
        return np.column_stack([inputs.values, np.log(self.hazard.odds(*inputs))])

    def log_odds(self, inputs: Encoded) -> np.ndarray:
        extended = self.extended(inputs)
        trees = logit(np.clip(boosting.predict(self.booster_, extended), _SUREST, 1 - _SUREST))
        return trees + self.hazard_share * (extended[:, -1] - trees)

    def rule_log_odds(self, inputs: Encoded) -> np.ndarray:
        return np.log(self.rule.odds(inputs.values[:, :0], inputs.months_left))
