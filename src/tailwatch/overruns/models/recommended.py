"""The recommended model: one design for every panel, and the rule's figure where that does better.

The tuning values are judgements, tried on earlier reports of the panels in docs/overruns.md.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import kl_div

from tailwatch.overruns import portfolio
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
from tailwatch.overruns.outcomes import AMOUNTS, CAPS
from tailwatch.overruns.params import Recommended
from tailwatch.tables import OWN

HALF_LIFE = 48  # months after which a report counts half
LEAST_OBSERVED = 0.5  # of a window, before its amounts are learnt from
FEWEST_COMPLETIONS = 30  # projects, before a finish is forecast
LONGEST_WAIT = 180  # months from now, beyond which no finish is given
FINISH_REACH = 24  # and likewise from the due date plus its delay
COPIES = 9  # of the two inputs that say most about amounts, so that most splits try them
# More of a feature that ends in one of these never lowers the hazard.
RISING = (
    *("_slips", "_cost_rises", "_pace_needed", "_months_short", "_months_short_lifetime"),
    *("_behind_clock", "slip_speed", "cost_unrest", "time_used"),
)
# Validation
PARTS = 3  # of the projects
PART_SIZE = Recommended(trees=30, max_reports=2500)
RECENT_HORIZONS = 3  # of reports with a known outcome are scored
# The share of the rule's loss that the model must save: on made-up panels with nothing to learn
# it seldom saved more. A total rests on a few periods, not on many projects.
LEAST_GAIN, LEAST_TOTAL_GAIN = 0.01, 0.3
CLEARLY = 1.645  # standard errors: the one-sided 5% point
LEAST_MEAN = 1e-3  # added to an expected amount, so that no loss is infinite
_BLOCK = 20_000  # reports forecast at a time, which bounds the memory

# The figures that are each the model's or the rule's. `delay` and `growth` are the quantiles.
FIGURES = ("risk", *(n + part for n in AMOUNTS for part in ("", "_mean", "_total")), "finish")
# The columns that only the portfolio's totals read.
WORKING = [*portfolio.RECORD, *(f"{name}_{n}" for name in AMOUNTS for n in ("sd", "total"))]
COLUMNS = [
    *("risk", "cost_risk", "schedule_risk"),
    *(f"{name}_{figure}" for name in AMOUNTS for figure in (*QUANTILES, "mean")),
    *(f"months_to_finish_{label}" for label in QUANTILES),
    *WORKING,
]
CLASS_COLUMNS = [f"class_{name}_{label}" for name in AMOUNTS for label in QUANTILES]


class RecommendedModel:
    """Forecasts each project's risk, delay, cost growth and finish.

    After `fit`, `validation_` has the loss of the `model` and of the `rule` for each figure, and
    `sources_` says which of them is given. The risk is always the model's, and `risk_is_proven_`
    says whether it clearly beat its rule. `risk_only` saves time where nothing else is scored.
    """

    def __init__(
        self, settings: Recommended, horizon: int, seed: int, *, risk_only: bool = False
    ) -> None:
        self.settings, self.horizon, self.seed, self.risk_only = settings, horizon, seed, risk_only

    def __repr__(self) -> str:
        sources = "".join(f"\n  {n}: the {s}'s" for n, s in getattr(self, "sources_", {}).items())
        return f"Recommended model of overruns within {self.horizon} months{sources}"

    def fit(self, past: Past) -> Self:
        if past.history.horizon != self.horizon:
            raise ValueError("The model and the history must have the same horizon.")
        self.ensemble_ = Ensemble(past, self.settings, self.seed, self.risk_only)
        losses, self.risk_is_proven_ = _validate(past, self.seed, self.risk_only)
        losses = losses.reindex(self.ensemble_.figures())
        least = [LEAST_TOTAL_GAIN if "total" in name else LEAST_GAIN for name in losses.index]
        beaten = 1 - losses["model"] / losses["rule"] >= least
        # On real panels, the model's risk did better later than the rule's even where it lost here.
        beaten[beaten.index == "risk"] = True
        if "finish" in beaten and past.history.panel["completion"][past.started].isna().all():
            beaten["finish"] = True  # with no stated dates, it has no rule
        self.validation_, self.by_rule_ = losses, list(beaten.index[~beaten])
        self.sources_ = {name: "model" if won else "rule" for name, won in beaten.items()}
        return self

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """The risk of any overrun and of each kind, how late and how much, and when it finishes."""
        forecast = self.ensemble_.predict(features, self.by_rule_)
        return forecast.assign(by_rule=" ".join(self.by_rule_))

    def steps(self, features: pd.DataFrame) -> pd.DataFrame:
        """The risk from the `hazard` model, the `trees`, their blend (`model`) and the `rule`."""
        risk, inputs = self.ensemble_.risk, self.ensemble_.encoder(features)
        return pd.DataFrame(risk.predict(inputs), features.index)

    def hazard_curve(self, features: pd.DataFrame) -> pd.DataFrame:
        """The hazard model's chance of an overrun within so many months, a column per report."""
        hazard, inputs = self.ensemble_.risk.hazard, self.ensemble_.encoder(features)
        months = pd.RangeIndex(1, self.horizon + 1, name="months_ahead")
        odds = pd.DataFrame([hazard.odds(inputs, n) for n in months], months, features.index)
        return odds / (1 + odds)

    def effects(self, features: pd.DataFrame) -> pd.DataFrame:
        """What each feature adds to the hazard model's log odds, against the training mean."""
        fitted = self.ensemble_
        if not fitted.learnt:
            return features[[]]
        names = fitted.encoder.names
        added = (fitted.encoder(features).values - fitted.centre) * fitted.risk.hazard.effects_
        return (
            pd.DataFrame(added[:, : len(names)], features.index, names).T.groupby(level=0).sum().T
        )


class Ensemble:
    """The estimators and their rules. With too little data, `severity` or `finish` is None."""

    def __init__(self, past: Past, settings: Recommended, seed: int, risk_only: bool) -> None:
        history, trees, most = past.history, settings.trees, settings.max_reports
        rows = past.sample(past.started, most, seed)
        windows = past.windows(rows)
        self.learnt = False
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
        self.learnt = True
        if risk_only:
            return

        size = history.features["size"]
        sound = past.sample(past.known & (history.outcomes["outcome"] == 0), most, seed)
        usable = np.zeros(len(history.panel), bool)
        usable[rows] = event & (windows["observed"] >= LEAST_OBSERVED * history.horizon)
        overran = np.searchsorted(rows, past.sample(usable, most // 3, seed))
        if len(overran) >= MIN_EACH and len(sound):
            good, bad = history.outcomes.iloc[sound], past.amounts(windows.iloc[overran])
            matrix = self._for_severity(inputs)[overran]
            self.severity = Severity(max(trees // 3, 10), repeats, seed)
            self.severity.fit(good.join(size), bad.join(size), matrix, weight[overran])
            self.rules = reference_class(past) | portfolio.record(past)

        waits = past.completions(rows)
        if len(np.unique(project[waits["event"]])) >= FEWEST_COMPLETIONS:
            self.finish = Hazard(LONGEST_WAIT, PENALTY * repeats, repeats)
            self.finish.fit(inputs, waits, weight, np.zeros_like(rising))

    def figures(self) -> list[str]:
        """Those of `FIGURES` that there was enough to learn."""
        given = {"risk": self.learnt, "finish": self.finish}
        given |= dict.fromkeys(self.severity.bins_ if self.severity else (), True)
        return [name for name in FIGURES if given.get(name.partition("_")[0])]

    def predict(self, features: pd.DataFrame, by_rule: Collection[str]) -> pd.DataFrame:
        """All of `COLUMNS`, blank where the estimator is None. `by_rule` names `FIGURES`."""
        if not self.learnt or features.empty:
            return pd.DataFrame(np.nan, features.index, COLUMNS)
        blocks = (features.iloc[at : at + _BLOCK] for at in range(0, len(features), _BLOCK))
        return pd.concat([self._forecast(block, by_rule) for block in blocks])

    def _forecast(self, features: pd.DataFrame, by_rule: Collection[str]) -> pd.DataFrame:
        inputs = self.encoder(features)
        risk = self.risk.predict(inputs)["rule" if "risk" in by_rule else "model"]
        forecast = pd.DataFrame({"risk": risk}, features.index)
        if self.severity:
            amounts = self.severity.predict(self._for_severity(inputs), risk, features["size"])
            forecast = forecast.assign(**amounts).assign(**self._ruled(by_rule))
        if self.finish:
            stated = features["months_to_deadline"]
            for label, level in QUANTILES.items():
                wait = self.finish.wait(inputs, np.full(len(risk), level / (1 - level)))
                forecast[f"months_to_finish_{label}"] = stated if "finish" in by_rule else wait
        return consistent(forecast.reindex(columns=COLUMNS).astype(float), features)

    def _ruled(self, by_rule: Collection[str]) -> dict[str, float]:
        """The portfolio's record, and the rule's value of each amount that is to be the rule's."""
        values = {name: self.rules[name] for name in portfolio.RECORD}
        for name in AMOUNTS:
            if name in by_rule:
                values |= {f"{name}_{q}": self.rules[f"class_{name}_{q}"] for q in QUANTILES}
            if f"{name}_mean" in by_rule:
                values[f"{name}_mean"] = values[f"{name}_rule"] + values[f"{name}_cuts"]
            if f"{name}_total" in by_rule:
                values[f"{name}_total"] = values[f"{name}_rule"]
        return values

    def _for_severity(self, inputs: Encoded) -> np.ndarray:
        """Categories come in through the hazard: alone, they split few overruns too finely."""
        leading = [np.arcsinh(inputs.months_left), np.log(self.risk.hazard.odds(inputs))]
        return np.column_stack([inputs.values[:, : len(self.encoder.ranked)], *leading * COPIES])


def consistent(forecast: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    """The forecast, made to agree with itself and with what has already happened.

    A delay is at least the months overdue, and growth at least the overspending. A finish is in the
    future, and from 0 to `FINISH_REACH` months after the due date plus its delay; a later one is
    left blank. P80 is never below P50, and a finish has no P80 without a P50.
    """
    left, earlier = features["months_to_deadline"], 1
    for label in QUANTILES:
        delay, growth, finish = (f"{name}_{label}" for name in (*AMOUNTS, "months_to_finish"))
        forecast[delay] = np.maximum(forecast[delay], np.fmax(-left, 0))
        forecast[growth] = np.maximum(forecast[growth], np.fmax(features["overspent"], 0))
        date = np.ceil(left + forecast[delay].fillna(0)).clip(0)
        wait = np.maximum(np.fmax(date, 1), np.maximum(forecast[finish], earlier))
        forecast[finish] = earlier = wait.where(wait <= np.fmin(date + FINISH_REACH, LONGEST_WAIT))
    return forecast


def reference_class(past: Past) -> dict[str, float]:
    """The same forecast for every project: the quantiles of the outcomes known so far."""
    known = past.history.outcomes.loc[past.known, list(AMOUNTS.values())].clip(0)
    quantiles = [known[name].dropna().quantile(q) for name in known for q in QUANTILES.values()]
    return dict(zip(CLASS_COLUMNS, map(float, quantiles), strict=True))


def _validate(past: Past, seed: int, risk_only: bool) -> tuple[pd.DataFrame, bool]:
    """Each figure's mean loss, by `model` and by `rule`, in a cross-validation over projects.

    It also says whether the risk won, by a one-sided t-test on each project's summed gain.
    Earlier periods would be a harder test, but a short panel has none to learn from.
    """
    history, month, known = past.history, past.history.timeline.month, past.known
    recent = known & (month >= month[known].max(initial=0) - RECENT_HORIZONS * history.horizon)
    found: dict[str, list[pd.DataFrame]] = {"model": [], "rule": []}
    for part in range(PARTS):
        held_out = history.project_hashes % PARTS == part
        rows = past.sample(recent & held_out, PART_SIZE.max_reports, seed)
        others = replace(past, allowed=past.allowed & ~held_out)
        ensemble = Ensemble(others, PART_SIZE, seed, risk_only)
        facts = history.outcomes.iloc[rows].join(history.panel[["size", "cost"]].iloc[rows])
        facts = facts.join(past.finishes(rows))
        for source, by_rule in (("model", ()), ("rule", FIGURES)):
            scored = facts.join(ensemble.predict(history.features.iloc[rows], by_rule))
            if ensemble.finish:  # a blank is a late finish, even if all are blank
                scored = scored.fillna({"months_to_finish_p50": LONGEST_WAIT})
            found[source] += [_losses(scored), portfolio.squared_errors(scored)]
    ours, rule = (pd.concat(each)["risk"].dropna() for each in found.values())
    gains = (rule - ours).groupby(history.panel["project_id"]).sum()
    means = pd.DataFrame({source: pd.concat(each).mean() for source, each in found.items()})
    return means, bool(gains.mean() > CLEARLY * gains.sem())


def _losses(rows: pd.DataFrame) -> pd.DataFrame:
    """The Brier score, the finish's miss, quantiles' pinball loss and a mean's Poisson deviance."""
    losses = {"risk": (rows["risk"] - rows["outcome"]) ** 2, "finish": finish_errors(rows)[0]}
    for name, column in AMOUNTS.items():
        actual = rows[column].clip(0, CAPS[name])
        losses[name] = pinball(rows, column, name)
        losses[f"{name}_mean"] = 2 * kl_div(actual, rows[f"{name}_mean"] + LEAST_MEAN)
    return pd.DataFrame(losses)


def pinball(rows: pd.DataFrame, actual: str, prefix: str) -> pd.Series:
    """Each row's mean pinball loss at P50 and P80."""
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
