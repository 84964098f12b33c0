"""The recommended model: one design for every panel, shrunk towards rules that it does not beat.

The tuning values are judgements, tried on earlier reports of the panels in docs/overruns.md.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, gammaincinv, ndtr

from tailwatch.evaluation.ranking import Ranking
from tailwatch.overruns.folds import MIN_EACH, can_learn
from tailwatch.overruns.history import Past
from tailwatch.overruns.models.estimators import (
    PENALTY,
    QUANTILES,
    Encoded,
    Encoder,
    Hazard,
    Risk,
    Severity,
)
from tailwatch.overruns.outcomes import AMOUNTS
from tailwatch.overruns.params import Recommended
from tailwatch.tables import OWN

# Ensemble
HALF_LIFE = 48  # months after which a report counts half
LEAST_OBSERVED = 0.5  # of a window, before its amounts are learnt from or it is validated on
FEWEST_COMPLETIONS = 30  # projects, before a finish is forecast
LONGEST_WAIT = 180  # months; a finish is not forecast further off
COPIES = 9  # of the two inputs that say most about amounts, so that most splits try them
# More of a feature that ends in one of these never lowers the hazard.
RISING = (
    *("_slips", "_cost_rises", "_pace_needed", "_months_short", "_months_short_lifetime"),
    *("_behind_clock", "slip_speed", "cost_unrest", "time_used"),
)

# Validation
ROUNDS = 3
ROUND_SIZE = Recommended(trees=30, max_reports=2500)
SIGNIFICANT = 2  # standard errors
USEFUL_AUC = 0.6
FEWEST_PROJECTS = 10  # for a standard error
EVEN_AT = 150  # projects at which, unvalidated, the model counts about as much as the rule
PRIOR_SLOPE = 0.9  # standard errors granted for each factor of e in the number of projects
HEAD_START = {"risk": 0, "delay": 1.5, "growth": 0}  # the delay rests on a risk already shrunk
MOST_SHRINKAGE = 0.85  # a round's model has seen less than the final one
PRIOR_SHOCK, PRIOR_ROUNDS = 0.3, 2  # the common shock, and as how many rounds that counts

_BLOCK = 20_000  # reports forecast at a time, which bounds the memory
COLUMNS = [
    *("risk", "cost_risk", "schedule_risk"),
    *(f"{name}_{figure}" for name in AMOUNTS for figure in (*QUANTILES, "mean", "sd")),
    *(f"months_to_finish_{label}" for label in QUANTILES),
    *(f"{name}_shock" for name in AMOUNTS),
]
CLASS_COLUMNS = [f"class_{name}_{label}" for name in AMOUNTS for label in QUANTILES]


class RecommendedModel:
    """`risk_only` saves time where nothing else is scored. The risks are the same."""

    def __init__(
        self, settings: Recommended, horizon: int, seed: int, *, risk_only: bool = False
    ) -> None:
        self.settings, self.horizon, self.seed, self.risk_only = settings, horizon, seed, risk_only

    def fit(self, past: Past) -> Self:
        if past.history.horizon != self.horizon:
            raise ValueError("The model and the history must have the same horizon.")
        self.validation_ = Validation.of(past, self.seed, self.risk_only)
        self.ensemble_ = Ensemble(past, self.settings, self.seed, self.risk_only)
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """The risk of any overrun and of each kind, how late and how much, and when it finishes."""
        return self.ensemble_.predict(features, self.validation_)

    def effects(self, features: pd.DataFrame) -> pd.DataFrame:
        """What each feature adds to the hazard model's log odds, against the training mean."""
        fitted = self.ensemble_
        if fitted.risk is None:
            return features[[]]
        names = fitted.encoder.names
        added = (fitted.encoder(features).values - fitted.centre) * fitted.risk.hazard.effects_
        return (
            pd.DataFrame(added[:, : len(names)], features.index, names).T.groupby(level=0).sum().T
        )


@dataclass(frozen=True)
class Validation:
    """What a rolling-origin validation inside the training data decides.

    `shares` are the model's weights against its rules, and `shift` recalibrates the log odds.
    `shocks` say how far a year's total departs from its forecast, as a coefficient of variation.
    `skilful` names the forecasts that clearly beat their baseline.
    """

    shares: dict[str, float]
    shift: float
    shocks: dict[str, float]
    skilful: tuple[str, ...]

    @classmethod
    def of(cls, past: Past, seed: int, risk_only: bool) -> Self:
        rows = _validation_rows(past, seed, risk_only)
        known = rows[rows["outcome"].notna()]
        gains = {"risk": _ranking_gain(rows, rows["event"], rows["risk"], rows["deadline"])}
        for name, column in AMOUNTS.items():
            gains[name] = _ranking_gain(known, known[column].clip(0), known[f"{name}_mean"])
        # The fewer the projects, the clearer the gain has to be.
        projects = np.count_nonzero(np.bincount(past.history.timeline.group[past.started]))
        prior = PRIOR_SLOPE * np.log(projects / EVEN_AT)
        shares = {
            name: float(1 - MOST_SHRINKAGE * ndtr(-gain - prior - HEAD_START[name]))
            for name, gain in gains.items()
        }
        shocks = {name: _common_shock(known, name) for name in AMOUNTS}
        return cls(shares, _calibration_shift(known), shocks, _skilful(rows, known))


UNVALIDATED = Validation(dict.fromkeys(HEAD_START, 1), 0, dict.fromkeys(AMOUNTS, PRIOR_SHOCK), ())


class Ensemble:
    """The estimators, fitted together. One with too little to learn from is None."""

    def __init__(self, past: Past, settings: Recommended, seed: int, risk_only: bool) -> None:
        history, trees, most = past.history, settings.trees, settings.max_reports
        rows = past.sample(past.started, most, seed)
        windows = past.windows(rows)
        self.risk: Risk | None = None
        self.severity: Severity | None = None
        self.finish: Hazard | None = None
        event = windows["event"]
        if event.nunique() < 2 or not (can_learn(event) or len(rows) == most):
            return
        rows = windows.index.to_numpy()
        project, month = history.timeline.group[rows], history.timeline.month[rows]
        features = history.features.iloc[rows]
        self.encoder = Encoder(features)
        inputs = self.encoder(features)
        self.centre = inputs.values.mean(axis=0)
        weight = np.exp2((month - month.max()).astype(float) / HALF_LIFE)
        weight /= weight.mean()
        # A project's reports within one horizon are about one observation between them.
        distinct = (np.diff(project) != 0) | (np.diff(month // history.horizon) != 0)
        repeats = len(rows) / (1 + np.count_nonzero(distinct))
        names = self.encoder.names or [""]
        rising = np.array([name.endswith(RISING) and not name.startswith(OWN) for name in names])
        self.risk = Risk(history.horizon, trees, repeats, len(np.unique(project)), seed)
        self.risk.fit(inputs, windows, weight, rising)
        if risk_only:
            return

        known = history.outcomes.loc[past.known, ["outcome", *AMOUNTS.values()]]
        usable = np.zeros(len(history.panel), bool)
        usable[rows] = event & (windows["observed"] >= LEAST_OBSERVED * history.horizon)
        overran = np.searchsorted(rows, past.sample(usable, most // 3, seed))
        if len(overran) >= MIN_EACH and (known["outcome"] == 0).any():
            amounts = past.amounts(windows.iloc[overran])
            matrix = self._for_severity(self.risk, inputs)[overran]
            self.severity = Severity(max(trees // 3, 10), repeats, seed)
            self.severity.fit(known, amounts, matrix, weight[overran])

        waits = past.completions(rows)
        if len(np.unique(project[waits["event"]])) >= FEWEST_COMPLETIONS:
            self.finish = Hazard(LONGEST_WAIT, PENALTY * repeats, repeats)
            self.finish.fit(inputs, waits, weight, np.zeros_like(rising))

    def predict(self, features: pd.DataFrame, validation: Validation) -> pd.DataFrame:
        """All of `COLUMNS`, blank where the estimator is None."""
        if self.risk is None or features.empty:
            return pd.DataFrame(np.nan, features.index, COLUMNS)
        blocks = (features.iloc[at : at + _BLOCK] for at in range(0, len(features), _BLOCK))
        return pd.concat([self._forecast(self.risk, block, validation) for block in blocks])

    def _forecast(self, model: Risk, features: pd.DataFrame, chosen: Validation) -> pd.DataFrame:
        inputs = self.encoder(features)
        rule = np.log(model.rule.odds(inputs.deadline_only()))
        risk = expit(rule + chosen.shares["risk"] * (model.log_odds(inputs) - rule) + chosen.shift)
        forecast = {"risk": risk}
        forecast |= {f"{name}_shock": shock for name, shock in chosen.shocks.items()}
        if self.severity:
            forecast |= self.severity.predict(
                self._for_severity(model, inputs), risk, chosen.shares
            )
        if self.finish:
            for label, level in QUANTILES.items():
                wait = self.finish.wait(inputs, np.full(len(risk), level / (1 - level)))
                forecast[f"months_to_finish_{label}"] = np.where(wait > LONGEST_WAIT, np.nan, wait)
        return _floored(pd.DataFrame(forecast, features.index).reindex(columns=COLUMNS), features)

    def _for_severity(self, model: Risk, inputs: Encoded) -> np.ndarray:
        """Categories come in through the hazard: alone, they split few overruns too finely."""
        leading = [np.arcsinh(inputs.months_left), np.log(model.hazard.odds(inputs))]
        return np.column_stack([inputs.values[:, : len(self.encoder.ranked)], *leading * COPIES])


def _floored(forecast: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """No forecast finishes in the past or before its own delay, or costs less than is spent."""
    left = features["months_to_deadline"]
    for label in QUANTILES:
        delay, growth, finish = (f"{name}_{label}" for name in (*AMOUNTS, "months_to_finish"))
        forecast[delay] = np.maximum(forecast[delay], np.fmax(-left, 0))
        forecast[growth] = np.maximum(forecast[growth], np.fmax(features["overspent"], 0))
        later_date = (left + forecast[delay]).where(forecast[delay] > 0)
        forecast[finish] = np.maximum(forecast[finish], np.fmax(later_date, 1))
    return forecast


def _validation_rows(past: Past, seed: int, risk_only: bool) -> pd.DataFrame:
    """Earlier reports, each with a forecast made before it and with what is known of it now."""
    history, month = past.history, past.history.timeline.month
    usable = past.started & (month <= past.month - LEAST_OBSERVED * history.horizon)
    months = np.unique(month[usable])
    parts: list[pd.DataFrame] = []
    # A short panel is cut into shorter rounds, so that the first has something to learn from.
    length = np.clip(np.ptp(months) / (ROUNDS + 1), 1, history.horizon) if len(months) else 0
    while len(parts) < ROUNDS and len(months) and months[0] <= months[-1] - length:
        first = months[months > months[-1] - length][0]
        in_round = usable & (month >= first) & (month <= months[-1])
        windows = past.windows(past.sample(in_round, ROUND_SIZE.max_reports, seed))
        rows, then = windows.index.to_numpy(), replace(past, month=int(first))
        features = history.features.iloc[rows]
        forecast = Ensemble(then, ROUND_SIZE, seed, risk_only).predict(features, UNVALIDATED)
        parts.append(forecast.join(windows).assign(round=first, **reference_class(then)))
        months = months[months < first]
    blank = pd.DataFrame(columns=[*COLUMNS, *CLASS_COLUMNS, "event", "round"], dtype=float)
    found = pd.concat(parts or [blank]).dropna(subset="risk")
    rows = found.index.to_numpy(int)
    outcomes = history.outcomes.iloc[rows].loc[
        past.known[rows], ["outcome", "kind", *AMOUNTS.values()]
    ]
    return found.join([outcomes, past.finishes(rows)]).assign(
        project_id=history.timeline.group[rows],
        deadline=-history.features["months_to_deadline"].iloc[rows].fillna(0),
    )


def _t_statistic(gain: pd.Series, project: pd.Series) -> float:
    """The mean gain in standard errors, counting each project once; 0 if it cannot be told."""
    totals = gain.dropna().groupby(project).sum()
    if len(totals) < FEWEST_PROJECTS or not totals.std() > 1e-12:
        return 0.0
    return float(totals.mean() / totals.sem())


def _ranking_gain(
    rows: pd.DataFrame, actual: pd.Series, forecast: pd.Series, rule: pd.Series | None = None
) -> float:
    """The t statistic of the rank covariance with `actual` in each round, less the rule's."""

    def ranks(values: pd.Series) -> pd.Series:
        rounds = values.astype(float).groupby(rows["round"])
        return (rounds.rank() - 0.5) / rounds.transform("count") - 0.5

    ours = ranks(forecast) - (0 if rule is None else ranks(rule))
    return _t_statistic(ranks(actual) * ours, rows["project_id"])


def _calibration_shift(known: pd.DataFrame) -> float:
    """The move in log odds that brings risks near their outcomes, less one standard error.

    It is 0 unless significant. Whole years differ by chance, so a round is a random effect.
    """
    risk, rounds = known["risk"], known["round"]
    reports = known.groupby(["round", "project_id"])["risk"].transform("size")
    information = (risk * (1 - risk) / reports).groupby(rounds).sum()
    misses = ((known["outcome"] - risk) / reports).groupby(rounds).sum() / information
    weights = 1 / (1 / information + PRIOR_SHOCK**2)
    miss, error = (weights * misses.clip(-2, 2)).sum(), np.sqrt(weights.sum())
    if abs(miss) <= SIGNIFICANT * error:
        return 0
    return float(np.sign(miss) * (abs(miss) - error) / error**2)


def _common_shock(known: pd.DataFrame, name: str) -> float:
    """The root mean square of each round's total over its forecast, less 1."""
    actual = known[AMOUNTS[name]].clip(0, 1 if name == "growth" else None)
    totals = known.assign(actual=actual).groupby("round")[["actual", f"{name}_mean"]].sum()
    totals = totals[totals[f"{name}_mean"] > 0]
    misses = (totals["actual"] / totals[f"{name}_mean"] - 1).clip(-1, 1)
    squares = (misses**2).sum() + PRIOR_ROUNDS * PRIOR_SHOCK**2
    return float(np.sqrt(squares / (len(misses) + PRIOR_ROUNDS)))


def _skilful(rows: pd.DataFrame, known: pd.DataFrame) -> tuple[str, ...]:
    """A risk's baseline is chance, an amount's the reference class, a finish's the stated date."""
    happened = {
        "risk": known["outcome"] == 1,
        "cost_risk": known["kind"].isin(["cost", "both"]),
        "schedule_risk": known["kind"].isin(["schedule", "both"]),
    }
    gains = {}
    for name, actual in happened.items():
        given = known[known[name].notna()]
        if Ranking(given[name], actual[given.index]).areas()[0] >= USEFUL_AUC:
            gains[name] = _ranking_gain(given, actual[given.index], given[name])
    for name, (ours, rule) in losses(rows).items():
        gains[name] = _t_statistic(rule - ours, rows["project_id"])
    return tuple(name for name, gain in gains.items() if gain >= SIGNIFICANT)


def reference_class(past: Past) -> dict[str, float]:
    """The same forecast for every project: the quantiles of the outcomes known so far."""
    known = past.history.outcomes.loc[past.known, list(AMOUNTS.values())].clip(0)
    quantiles = [known[name].dropna().quantile(q) for name in known for q in QUANTILES.values()]
    return dict(zip(CLASS_COLUMNS, map(float, quantiles), strict=True))


def losses(rows: pd.DataFrame) -> dict[str, tuple[pd.Series, pd.Series]]:
    """Each row's loss for the model and for its baseline: on `delay`, `growth` and `finish`."""
    return {
        name: (_pinball(rows, column, name), _pinball(rows, column, f"class_{name}"))
        for name, column in AMOUNTS.items()
    } | {"finish": finish_errors(rows)}


def _pinball(rows: pd.DataFrame, actual: str, prefix: str) -> pd.Series:
    misses = {q: rows[actual].clip(0) - rows[f"{prefix}_{label}"] for label, q in QUANTILES.items()}
    return sum(np.maximum(q * miss, (q - 1) * miss) for q, miss in misses.items()) / len(misses)


def finish_errors(rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """By how many months the P50 finish and the stated date are known to miss.

    Forecast and finish are both cut at the months watched, so unfinished projects count too.
    """
    watched, ours = rows["months_watched"], rows["months_to_finish_p50"]
    ours = ours.fillna(LONGEST_WAIT) if ours.notna().any() else ours
    actual = rows["months_to_finish"].fillna(watched)
    stated = rows["months_stated"].where(ours.notna())
    ours, stated = ((np.minimum(wait, watched) - actual).abs() for wait in (ours, stated))
    return ours.where(stated.notna()), stated


def totals(rows: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """For each group: cost `growth` in money and mean `delay` by size, each with an 80% range.

    Each project varies by itself, and all share a common shock. The total is taken as a gamma
    variable with that mean and variance.
    """
    sums = rows[["size", "cost"]].assign(projects=1).groupby(by).sum()
    share = rows["size"] / rows["size"].groupby(by).transform("sum")
    for name, weight in (("delay", share), ("growth", rows["cost"])):
        parts = {
            "mean": weight * rows[f"{name}_mean"],
            "alone": (weight * rows[f"{name}_sd"]) ** 2,
            "together": weight * rows[f"{name}_mean"] * rows[f"{name}_shock"],
        }
        total = pd.DataFrame(parts, dtype=float).groupby(by).sum(min_count=1)
        scale = (total["alone"] + total["together"] ** 2) / total["mean"]
        sums[name] = total["mean"]
        for end, level in (("low", 0.1), ("high", 0.9)):
            bound = gammaincinv(total["mean"] / scale, level) * scale
            bound = bound.mask(bound < total["mean"] / 100, 0)  # the tail is not that exact
            sums[f"{name}_{end}"] = np.where(total["mean"] > 0, bound, total["mean"])
    return sums
