"""The recommended model: one design for every panel, and the rule's figure where that does better.

The tuning values are judgements, tried on earlier reports of the panels in docs/results.md.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, kl_div, logit

from tailwatch.overruns import portfolio
from tailwatch.overruns.folds import MIN_EACH, can_learn
from tailwatch.overruns.history import Past
from tailwatch.overruns.models import estimators
from tailwatch.overruns.models.estimators import PENALTY, TAIL, Encoded, Hazard
from tailwatch.overruns.outcomes import AMOUNTS, CAPS, QUANTILES
from tailwatch.overruns.params import Recommended
from tailwatch.tables import OWN

LEAST_OBSERVED = 0.5  # of a window, before its amounts are learnt from
FEWEST_COMPLETIONS = 30  # projects, before a finish is forecast
FEWEST_FOR_TREES = 500  # projects; trees added nothing on smaller panels
HAZARD_SHARE = 0.25  # of the log odds, beside trees
RULE_STIFFNESS = 2000  # leaves the deadline rule only its level and trend to fit
LONGEST_WAIT = 180  # months from now, beyond which no finish is given
FINISH_REACH = 24  # and likewise from the due date plus its delay
# More of a feature that ends in one of these never lowers the hazard.
RISING = ("_slips", "_rises", "_needed", "_short", "_short_lifetime", "_clock", "time_used")
# Validation
PARTS = 3  # of the projects
PART_SIZE = Recommended(trees=30, max_reports=2500)
RECENT_HORIZONS = 3  # of reports with a known outcome are scored
# The share of the rule's loss that the model must save: on made-up panels with nothing to learn
# it seldom saved 1%, or 10% on a total, which rests on a few periods and not on many projects.
LEAST_GAIN, LEAST_TOTAL_GAIN = 0.01, 0.2
CLEARLY = 1.645  # standard errors: the one-sided 5% point
LEAST_MEAN = 1e-3  # added to an expected amount, so that no loss is infinite

# The figures that are each the model's or the rule's. `delay` and `growth` are the quantiles.
FIGURES = ("risk", *(n + part for n in AMOUNTS for part in ("", "_mean", "_total")), "finish")
# The columns that only the portfolio's totals read.
WORKING = [*portfolio.RECORD, *(f"{name}_{n}" for name in AMOUNTS for n in ("sd", "total"))]
FORECASTS = ["risk", "cost_risk", "schedule_risk"]
FORECASTS += [f"{name}_{figure}" for name in AMOUNTS for figure in (*QUANTILES, "mean")]
FORECASTS += [*(f"months_to_finish_{label}" for label in QUANTILES), *WORKING]
CLASS_COLUMNS = [f"class_{name}_{label}" for name in AMOUNTS for label in QUANTILES]


class Ensemble:
    """The estimators and their rules. Those with too little data to learn from are left out."""

    def __init__(self, settings: Recommended, horizon: int, seed: int, whole: bool = True) -> None:
        self.settings, self.horizon, self.seed = settings, horizon, seed
        self.whole = whole  # or the risk alone, where nothing else is scored
        self.by_rule_: Sequence[str] = ()  # the `FIGURES` for which `predict` gives the rule's

    def fit(self, past: Past) -> Self:
        history, most = past.history, self.settings.max_reports
        if history.horizon != self.horizon:
            raise ValueError("The model and the history must have the same horizon.")
        windows = past.windows(sampled := past.sample(past.started, most, self.seed))
        rows, event = windows.index.to_numpy(), windows["event"]
        self.severity: dict[str, estimators.Severity] = {}
        self.finish: Hazard | None = None
        self.learnt = event.nunique() == 2 and (can_learn(event) or len(sampled) == most)
        if not self.learnt:
            return self
        project, month = history.timeline.group[rows], history.timeline.month[rows]
        # A project's reports within one horizon are about one observation between them.
        distinct = (np.diff(project) != 0) | (np.diff(month // self.horizon) != 0)
        repeats = len(rows) / (1 + np.count_nonzero(distinct))
        self.encoder = estimators.Encoder(features := history.features.iloc[rows])
        inputs, names = self.encoder(features), self.encoder.names or [""]
        self.centre = inputs.values.mean(axis=0)
        rising = np.array([name.endswith(RISING) and not name.startswith(OWN) for name in names])
        penalty, trees, self.booster = PENALTY * repeats, self.settings.trees, None
        self.hazard = Hazard(self.horizon, penalty, penalty).fit(inputs, windows, rising)
        self.rule = Hazard(self.horizon, penalty, RULE_STIFFNESS * repeats)
        self.rule.fit(inputs.deadline_only(), windows)
        if len(np.unique(project)) >= FEWEST_FOR_TREES:
            self.booster = estimators.grow(inputs, windows, self.hazard, repeats, trees, self.seed)
        if not self.whole:
            return self
        self._fit_amounts(past, windows, self.encoder.for_amounts(features, inputs), repeats)
        waits = past.completions(rows)
        if len(np.unique(project[waits["event"]])) >= FEWEST_COMPLETIONS:
            self.finish = Hazard(LONGEST_WAIT, penalty, repeats).fit(inputs, waits)
        return self

    def _fit_amounts(self, past: Past, windows: pd.DataFrame, inputs: Any, repeats: float) -> None:
        seen = windows["event"] & (windows["observed"] >= LEAST_OBSERVED * self.horizon)
        outcomes, overran, inputs = past.history.outcomes, past.amounts(windows[seen]), inputs[seen]
        sound = outcomes[past.known & (outcomes["outcome"] == 0)]
        known = overran["kind"].notna().to_numpy()
        if len(overran) < MIN_EACH or sound.empty or not known.any():
            return
        self.rules = reference_class(past) | portfolio.record(past)
        kinds = (overran["kind"].isin([name, "both"]).to_numpy() for name in ("cost", "schedule"))
        self.kinds = [estimators.PoissonRegression(inputs[known], y[known], repeats) for y in kinds]
        for name, column in AMOUNTS.items():
            if sound[column].count():
                amounts = overran[column], sound[column], CAPS[name]
                self.severity[name] = estimators.Severity(inputs, *amounts, repeats)

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """All of `FORECASTS`, blank where nothing was learnt."""
        forecast: dict[str, Any] = dict.fromkeys(FORECASTS, np.nan)
        if not self.learnt or features.empty:
            return pd.DataFrame(forecast, features.index)
        inputs, ruled = self.encoder(features), self.by_rule_
        forecast["risk"] = risk = self._risks(inputs)["rule" if "risk" in ruled else "model"]
        if self.severity:
            forecast |= self._amounts(self.encoder.for_amounts(features, inputs), risk)
        for label, level in QUANTILES.items():
            if self.finish:
                wait = self.finish.wait(inputs, level / (1 - level))
                stated = features["months_to_deadline"].to_numpy()
                forecast[f"months_to_finish_{label}"] = stated if "finish" in ruled else wait
        return pd.DataFrame(consistent(forecast, features), features.index, dtype=float)

    def _risks(self, inputs: Encoded) -> dict[str, np.ndarray]:
        hazard = np.log(self.hazard.odds(inputs))
        log_odds = {"hazard": hazard, "model": hazard}
        if self.booster:
            chance = self.booster.predict(np.column_stack([inputs.values, hazard]), num_threads=1)
            trees = logit(np.clip(chance, TAIL, 1 - TAIL))
            log_odds |= {"trees": trees, "model": trees + HAZARD_SHARE * (hazard - trees)}
        log_odds["rule"] = np.log(self.rule.odds(inputs.deadline_only()))
        return {name: expit(values) for name, values in log_odds.items()}

    def _amounts(self, inputs: np.ndarray, risk: np.ndarray) -> dict:
        shares = np.clip([kind.level * kind.scale(inputs) for kind in self.kinds], 1e-9, 1)
        shares /= np.minimum(shares.sum(axis=0), 1)  # every overrun is of at least one kind
        found = {"cost_risk": risk * shares[0], "schedule_risk": risk * shares[1]}
        found |= {name: self.rules[name] for name in portfolio.RECORD}
        for name, severity in self.severity.items():
            given: dict[str, Any] = severity.predict(inputs, risk)
            rate, cuts = self.rules[f"{name}_rule"], self.rules[f"{name}_cuts"]
            if name in self.by_rule_:
                given |= {label: self.rules[f"class_{name}_{label}"] for label in QUANTILES}
            if f"{name}_mean" in self.by_rule_:
                given["mean"] = rate + cuts
            given["total"] = rate if f"{name}_total" in self.by_rule_ else given["mean"] - cuts
            found |= {f"{name}_{figure}": values for figure, values in given.items()}
        return found


class RecommendedModel(Ensemble):
    """Forecasts each project's risk, delay, cost growth and finish.

    After `fit`, `validation_` has the loss of the `model` and of the `rule` for each figure, and
    `sources_` says which of them is given. The risk is always the model's, and `risk_is_proven_`
    says whether it clearly beat its rule.
    """

    def __repr__(self) -> str:
        sources = "".join(f"\n  {n}: the {s}'s" for n, s in getattr(self, "sources_", {}).items())
        return f"Recommended model of overruns within {self.horizon} months{sources}"

    def fit(self, past: Past) -> Self:
        super().fit(past)
        losses, self.risk_is_proven_ = _validate(past, self.seed)
        learnt = {"risk": self.learnt, "finish": self.finish, **self.severity}
        self.validation_ = losses.loc[[n for n in FIGURES if learnt.get(n.partition("_")[0])]]
        dated = past.history.panel["completion"][past.started].notna().any()
        self.sources_ = {}
        for name, model, rule in self.validation_.itertuples():
            won = model < rule * (1 - (LEAST_TOTAL_GAIN if "total" in name else LEAST_GAIN))
            # The risk did better later than its rule even where it lost here.
            stands = name == "risk" or (name == "finish" and not dated)
            self.sources_[name] = "model" if won or stands else "rule"
        self.by_rule_ = [name for name, source in self.sources_.items() if source == "rule"]
        return self

    def steps(self, features: pd.DataFrame) -> pd.DataFrame:
        """The risk from the `hazard` model, any `trees`, their blend (`model`) and the `rule`."""
        return pd.DataFrame(self._risks(self.encoder(features)), features.index)

    def hazard_curve(self, features: pd.DataFrame) -> pd.DataFrame:
        """The hazard model's chance of an overrun within so many months, a column per report."""
        months = pd.RangeIndex(1, self.horizon + 1, name="months_ahead")
        odds = self.hazard.odds(self.encoder(features), months.to_numpy()[:, None])
        return pd.DataFrame(odds / (1 + odds), months, features.index)

    def effects(self, features: pd.DataFrame) -> pd.DataFrame:
        """What each feature adds to the hazard model's log odds, against the training mean."""
        if not self.learnt or features.empty:
            return features[[]]
        added = (self.encoder(features).values - self.centre) * self.hazard.effects_
        by_input = pd.DataFrame(added.T[: len(self.encoder.names)], self.encoder.names)
        return by_input.groupby(level=0).sum().T.set_axis(features.index)


def consistent(forecast: dict[str, Any], features: pd.DataFrame) -> dict[str, Any]:
    """The forecast, made to agree with itself and with what has already happened.

    A delay is at least the months overdue, and growth at least the overspending. A finish is in the
    future, and from 0 to `FINISH_REACH` months after the due date plus its delay; a later one is
    left blank. P80 is never below P50, and a finish has no P80 without a P50.
    """
    left, spent = (features[name].to_numpy(float) for name in ("months_to_deadline", "spent"))
    earlier = np.ones(len(left))
    for label in QUANTILES:
        delay, growth, finish = (f"{name}_{label}" for name in (*AMOUNTS, "months_to_finish"))
        forecast[delay] = np.maximum(forecast[delay], np.fmax(-left, 0))
        forecast[growth] = np.maximum(forecast[growth], np.fmax(spent / 100 - 1, 0))
        date = np.ceil(left + np.nan_to_num(forecast[delay])).clip(0)
        wait = np.maximum(np.fmax(date, 1), np.maximum(forecast[finish], earlier))
        latest = np.fmin(date + FINISH_REACH, LONGEST_WAIT)
        forecast[finish] = earlier = np.where(wait <= latest, wait, np.nan)
    return forecast


def reference_class(past: Past) -> dict[str, float]:
    """The same forecast for every project: the quantiles of the outcomes known so far."""
    known = past.history.outcomes.loc[past.known, list(AMOUNTS.values())]
    quantiles = known.quantile(list(QUANTILES.values())).to_numpy().clip(0).T.ravel()
    return dict(zip(CLASS_COLUMNS, quantiles, strict=True))


def _validate(past: Past, seed: int) -> tuple[pd.DataFrame, bool]:
    """Each figure's mean loss, by `model` and by `rule`, in a cross-validation over projects.

    It also says whether the risk won, by a one-sided t-test on each project's summed gain.
    Earlier periods would be a harder test, but a short panel has none to learn from.
    """
    history, month, known = past.history, past.history.timeline.month, past.known
    recent = known & (month >= month[known].max(initial=0) - RECENT_HORIZONS * history.horizon)
    by_model, by_rule = [], []
    for part in range(PARTS):
        held_out = history.project_hashes % PARTS == part
        ensemble = Ensemble(PART_SIZE, history.horizon, seed)
        ensemble.fit(Past(history, past.month, past.started & ~held_out))
        rows = past.sample(recent & held_out, PART_SIZE.max_reports, seed)
        features = history.features.iloc[rows]
        marks = {"part": part, "has_finish": bool(ensemble.finish)}
        by_model.append(ensemble.predict(features).assign(**marks))
        ensemble.by_rule_ = FIGURES
        by_rule.append(ensemble.predict(features).assign(**marks))
    rows = np.concatenate([forecast.index for forecast in by_model])
    facts = history.outcomes.iloc[rows].join(history.panel[["project_id", "size", "cost"]])
    facts = facts.join(past.finishes(rows))
    model, rule = (_losses(facts.join(pd.concat(each))) for each in (by_model, by_rule))
    gains = (rule["risk"] - model["risk"]).dropna().groupby(facts["project_id"]).sum()
    means = {name: (model[name].mean(), rule[name].mean()) for name in model}
    return pd.DataFrame(means, ["model", "rule"]).T, bool(gains.mean() > CLEARLY * gains.sem())


def _losses(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """The Brier score, the finish's miss, quantiles' pinball loss and a mean's Poisson deviance.

    A total's loss is its squared error in each month and part.
    """
    finishes = rows[rows["has_finish"]].fillna({"months_to_finish_p50": LONGEST_WAIT})
    losses = {"risk": (rows["risk"] - rows["outcome"]) ** 2, "finish": finish_errors(finishes)[0]}
    by_part = rows.assign(month=rows["month"] * PARTS + rows["part"])
    for name, column in AMOUNTS.items():
        actual = np.clip(rows[column].to_numpy(), 0, CAPS[name])
        losses[name] = pinball(rows, column, name)
        losses[f"{name}_mean"] = 2 * kl_div(actual, rows[f"{name}_mean"] + LEAST_MEAN)
        losses[f"{name}_total"] = pd.Series(portfolio.misses(by_part, name) ** 2)
    return losses


def pinball(rows: pd.DataFrame, actual: str, prefix: str) -> pd.Series:
    """Each row's mean pinball loss at P50 and P80."""
    amounts = np.maximum(rows[actual], 0)
    misses = {q: amounts - rows[f"{prefix}_{label}"] for label, q in QUANTILES.items()}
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
