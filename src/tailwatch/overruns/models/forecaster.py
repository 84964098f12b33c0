"""The parts of the recommended model, fitted together on what was known in one month."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwatch.overruns.folds import MIN_EACH, can_learn
from tailwatch.overruns.history import Past
from tailwatch.overruns.models.hazard import Hazard
from tailwatch.overruns.models.inputs import Encoded, Inputs
from tailwatch.overruns.models.risk import PENALTY, RISING, Risk
from tailwatch.overruns.models.severity import AMOUNTS, LEVELS, Severity
from tailwatch.tables import OWN

HALF_LIFE = 48  # months after which a report counts half
FEWEST_COMPLETIONS = 30
LONGEST_WAIT = 180  # months; a finish is not forecast further off
COLUMNS = [
    *("risk", "cost_risk", "schedule_risk", "months_to_event"),
    *(f"{name}_{figure}" for name in AMOUNTS for figure in (*LEVELS, "mean", "sd")),
    *(f"months_to_finish_{label}" for label in LEVELS),
]
_RIPE = 0.5  # the share of a window that must be seen before its amounts are learnt from
_LEAD = 9  # copies of the two inputs that say most about amounts
_BLOCK = 20_000  # reports forecast at a time, which bounds the memory


@dataclass(frozen=True)
class Trust:
    """The share of each forecast that is the model's and not a rule's; a shift of the log odds."""

    shares: dict[str, float] = field(default_factory=lambda: dict.fromkeys(["risk", *AMOUNTS], 1))
    shift: float = 0


class Forecaster:
    """A part that has too little to learn from is None, and its columns stay blank."""

    def __init__(self, past: Past, trees: int, most: int, seed: int, *, risk_only: bool) -> None:
        history = past.history
        rows = past.sample(past.started, most, seed)
        windows = past.windows(rows)
        self.risk: Risk | None = None
        self.severity: Severity | None = None
        self.finish: Hazard | None = None
        if windows["struck"].nunique() < 2 or not (
            can_learn(windows["struck"]) or len(rows) == most
        ):
            return
        rows, timeline = windows.index.to_numpy(), history.timeline
        features = history.features.iloc[rows]
        self.inputs = Inputs(features)
        inputs, weight = self.inputs(features), _recency(timeline.month[rows])
        self.centre = inputs.values.mean(axis=0)
        # A project's reports within one horizon are about one piece of evidence between them.
        project, period = timeline.group[rows], timeline.month[rows] // history.horizon
        repeats = len(rows) / (1 + np.count_nonzero(np.diff(project) | (np.diff(period) != 0)))
        rising = np.zeros(inputs.values.shape[1], bool)
        rising[: len(self.inputs.names)] = [
            name.endswith(RISING) and not name.startswith(OWN) for name in self.inputs.names
        ]
        self.risk = Risk(history.horizon, trees, repeats, len(np.unique(project)), seed)
        self.risk.fit(inputs, windows, weight, rising)
        self.report_gap = int((windows["struck_by"] - windows["clear"])[windows["struck"]].median())
        if risk_only:
            return
        known = history.outcomes.loc[past.known, ["outcome", *AMOUNTS.values()]]
        ripe = np.zeros(len(timeline.rows), bool)
        ripe[rows] = windows["struck"] & (windows["followed"] >= _RIPE * history.horizon)
        overran = past.sample(ripe, most // 3, seed)
        if len(overran) >= MIN_EACH and (known["outcome"] == 0).any():
            among = np.searchsorted(rows, overran)
            self.severity = Severity(max(trees // 3, 10), repeats, seed).fit(
                known,
                past.amounts(windows.iloc[among]),
                self._for_severity(self.risk, Encoded(*(part[among] for part in inputs))),
                weight[among],
            )

        waits = past.completions(rows)
        if len(np.unique(project[waits["struck"]])) >= FEWEST_COMPLETIONS:
            self.finish = Hazard(LONGEST_WAIT, PENALTY * repeats, repeats)
            self.finish.fit(*inputs, waits, weight, np.zeros_like(rising))

    def predict(self, features: pd.DataFrame, trust: Trust) -> pd.DataFrame:
        parts = [
            self._forecast(self.risk, features.iloc[start : start + _BLOCK], trust)
            for start in range(0, len(features), _BLOCK)
            if self.risk
        ]
        return pd.concat(parts or [pd.DataFrame(index=features.index)]).reindex(columns=COLUMNS)

    def _forecast(self, model: Risk, features: pd.DataFrame, trust: Trust) -> pd.DataFrame:
        inputs = self.inputs(features)
        rule = model.rule_log_odds(inputs)
        risk = expit(rule + trust.shares["risk"] * (model.log_odds(inputs) - rule) + trust.shift)
        forecast = {"risk": risk, "months_to_event": self._months_to_event(model, inputs, risk)}
        if self.severity:
            forecast |= self.severity.predict(self._for_severity(model, inputs), risk, trust.shares)
        for label, level in LEVELS.items() if self.finish else ():
            odds = np.full(len(risk), level / (1 - level))
            wait = self.finish.wait(*inputs, odds)  # type: ignore[union-attr]
            forecast[f"months_to_finish_{label}"] = np.where(wait > LONGEST_WAIT, np.nan, wait)
        return _possible(pd.DataFrame(forecast, features.index), features)

    def _for_severity(self, model: Risk, inputs: Encoded) -> np.ndarray:
        """The numbers, with the time left and the hazard repeated so that most splits try them.

        Categories come in through the hazard: by themselves they split few overruns too finely.
        """
        leading = [np.arcsinh(inputs.months_left), np.log(model.hazard.odds(*inputs))]
        return np.column_stack([inputs.values[:, : len(self.inputs.ranked)], *leading * _LEAD])

    def _months_to_event(self, model: Risk, inputs: Encoded, risk: np.ndarray) -> np.ndarray:
        """The median wait until a report shows the overrun, if there is one."""
        half = model.hazard.odds(*inputs) * (1 - risk) / (2 - risk)
        reports = np.ceil(model.hazard.wait(*inputs, half) / self.report_gap)
        return np.minimum(reports * self.report_gap, model.horizon)


def _recency(month: np.ndarray) -> np.ndarray:
    weight = np.exp2((month - month.max()).astype(float) / HALF_LIFE)
    return weight / weight.mean()


def _possible(forecast: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """No forecast finishes in the past or before its own delay, or costs less than is spent."""
    left, forecast = features["months_to_deadline"], forecast.reindex(columns=COLUMNS)
    for label in LEVELS:
        delay, growth, finish = (f"{name}_{label}" for name in (*AMOUNTS, "months_to_finish"))
        forecast[delay] = np.maximum(forecast[delay], np.fmax(-left, 0))
        forecast[growth] = np.maximum(forecast[growth], np.fmax(features["overspent"], 0))
        later_date = (left + forecast[delay]).where(forecast[delay] > 0)
        forecast[finish] = np.maximum(forecast[finish], np.fmax(later_date, 1))
    return forecast
