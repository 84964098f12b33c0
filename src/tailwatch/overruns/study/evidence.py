"""How far to trust a fitted overruns study."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwatch.base.study import Evidence
from tailwatch.cache import cached
from tailwatch.evaluation.checks import Check
from tailwatch.overruns import checks, outcomes, walkforward
from tailwatch.overruns.evaluate import amounts, lists, scores
from tailwatch.overruns.evaluate.scores import Scored
from tailwatch.overruns.history import Past
from tailwatch.overruns.models import forecaster, portfolio, rules
from tailwatch.overruns.models.added import AddedModel
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.models.reference import ReferenceModel

if TYPE_CHECKING:
    pass

if TYPE_CHECKING:
    from tailwatch.overruns.study import Overruns

_FORECASTS = [
    *forecaster.COLUMNS[1:],
    *("delay_swing", "growth_swing"),
    *(f"class_{name}_{label}" for name in ("delay", "growth") for label in ("p50", "p80")),
]
_WORKING = ["cost", "delay_sd", "growth_sd", "delay_swing", "growth_swing"]
TAKEN = (
    *("project_id", "month", "fold", "outcome", "kind", "cost_growth", "delay_months", "risk"),
    *("months_until_event", "recommended", "reference", "base_rate", "size", "cost", "sector"),
    *("cost_tier", "tested", "loss", "expected_loss", "months_to_finish", "months_watched"),
    *("months_stated", "state", "motion", "unpurged", "segment", "rows", "overruns", "top"),
    *("measure", *scores.RULES, *_FORECASTS),
)


class OverrunsEvidence(Evidence["Overruns"]):
    """A part that cannot be measured on this panel is None, or an empty frame."""

    study: "Overruns"

    @cached_property
    def models(self) -> dict[str, walkforward.Model]:
        params = self.study.params
        return {
            "recommended": RecommendedModel(params.recommended, params.horizon_months, params.seed),
            "reference": ReferenceModel(params.reference, params.seed),
            **{
                name: AddedModel(model, params.seed)
                for name, model in self.study.added_models.items()
            },
        }

    @cached_property
    def methods(self) -> list[str]:
        """The models, then the rules that this panel's columns allow."""
        dated = self.study.panel_["completion"].notna().any()
        return [*self.models, *(rule for rule in scores.RULES if dated or rule != "deadline")]

    @property
    def order(self) -> str:
        """The backtest's column that orders the watchlist."""
        return "recommended" if self.study.params.rank_by == "risk" else "expected_loss"

    @cached_property
    def replay(self) -> pd.DataFrame:
        """Every project that was running in a test month, with its outcome where that is known."""
        history, price = self.study.history_, self.study.params.delay_cost_percent
        rows = cached(walkforward.replay)(history, self.study.folds_, self.models)
        rows = rows.reindex(columns=rows.columns.union(_FORECASTS, sort=False))
        today = Past(history, self.study.month_.ordinal)
        return rows.assign(
            expected_loss=portfolio.expected_loss(rows, price),
            loss=outcomes.loss(rows["size"], rows["cost_growth"], rows["delay_months"], price),
        ).join(rules.finish_trial(today, rows.index.to_numpy()))

    @cached_property
    def backtest(self) -> pd.DataFrame:
        return walkforward.tested(self.replay).drop(columns=_WORKING)

    @cached_property
    def record(self) -> lists.Record | None:
        """The lists that a user would have been handed, beside those of every rival."""
        return self._record(self.replay)

    @cached_property
    def record_on_tested(self) -> lists.Record | None:
        """The same, had each list been drawn only from the tested reports."""
        return self._record(self.backtest)

    @cached_property
    def accuracy(self) -> dict[str, amounts.Accuracy]:
        return amounts.accuracy(self.backtest, self._seed)

    @cached_property
    def portfolio(self) -> pd.DataFrame:
        return amounts.portfolio_ranges(self.replay)

    @cached_property
    def pooled(self) -> Scored | None:
        return self._compare(self.backtest, [*self.methods, "base_rate"])

    @cached_property
    def by_fold(self) -> dict[int, Scored]:
        parts = self.backtest.groupby("fold")
        found = {int(fold): self._compare(rows, self.methods) for fold, rows in parts}
        return {fold: scored for fold, scored in found.items() if scored}

    @cached_property
    def scores(self) -> pd.DataFrame:
        folds, params = ({0: self.pooled} if self.pooled else {}) | self.by_fold, self.study.params
        return scores.table(self.backtest, folds, params.alert_risk, params.horizon_months)

    @cached_property
    def capacity(self) -> pd.DataFrame:
        params = self.study.params
        return lists.by_length(self.replay, self.methods, params.capacity, params.horizon_months)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return scores.calibration(self.backtest, list(self.models))

    @cached_property
    def kinds(self) -> dict[str, float]:
        return scores.kinds(self.backtest)

    @cached_property
    def ablation(self) -> Scored | None:
        """The reference model on each half of its features, and on both."""
        halves = self._refit(walkforward.ablation)
        return self._compare(self.backtest.join(halves), [*halves, "reference"])

    @cached_property
    def leak(self) -> Scored | None:
        """What learning from outcomes not yet known would have added, in the last fold."""
        rows = self.backtest.join(self._refit(walkforward.unpurged), how="inner")
        return self._compare(rows, ["unpurged", "reference"])

    @cached_property
    def unseen(self) -> Scored | None:
        """The models on projects that were kept out of training altogether."""
        history = self.study.history_
        withheld = walkforward.withhold(history.panel, self._seed)
        params = self.study.params
        risks = RecommendedModel(params.recommended, history.horizon, params.seed, risk_only=True)
        models = self.models | {"recommended": risks}
        rows = cached(walkforward.backtest)(history, self.study.folds_, models, withheld)
        return self._compare(rows, list(self.models))

    @cached_property
    def drift(self) -> pd.DataFrame:
        return scores.drift(self.study.history_)

    @cached_property
    def segments(self) -> dict[str, pd.DataFrame]:
        methods = [name for name in self.methods if not name.startswith("baseline_")]
        return {
            column: cached(scores.by_segment)(self.backtest, column, methods, self._seed)
            for column in ("sector", "cost_tier")
        }

    @cached_property
    def checks(self) -> list[Check]:
        study, history = self.study, self.study.history_
        return [
            checks.leakage(
                history, study.folds_, study.params.overrun, study.describe, study.left_out_
            ),
            checks.own_features(study.hindsight_),
            checks.stated_risks(self.record, self.order),
            *checks.on_backtest(history, self.backtest, self.by_fold),
            *checks.on_panel(history),
        ]

    @property
    def _seed(self) -> int:
        return int(self.study.params.seed)

    def _compare(self, rows: pd.DataFrame, methods: list[str]) -> Scored | None:
        needed = rows[["project_id", "outcome", *methods]]
        return cached(scores.compare)(needed, methods, self._seed)

    def _record(self, rows: pd.DataFrame) -> lists.Record | None:
        rivals = [name for name in self.methods if not name.startswith("baseline_")]
        orders = list(dict.fromkeys([self.order, "expected_loss", "size", *rivals]))
        return lists.record(rows, orders, self.study.params.capacity, self._seed)

    def _refit(self, audit: Any) -> Any:
        return cached(audit)(self.study.history_, self.study.folds_, self.models["reference"])
