"""The overruns study as a fitted object, and the evidence on how far to trust it."""

from collections.abc import Collection
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.additions import looking_ahead
from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.cycles import Cycle
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.overruns import (
    checks,
    evaluate,
    folds,
    load,
    outcomes,
    outside_view,
    portfolio,
    tracking,
    walkforward,
)
from tailwatch.overruns.evaluate import Scored
from tailwatch.overruns.features import outlook, reference
from tailwatch.overruns.history import History, Past, dated, month_number
from tailwatch.overruns.models.recommended import CLASS_COLUMNS, COLUMNS, WORKING, RecommendedModel
from tailwatch.overruns.params import Params as OverrunsParams
from tailwatch.overruns.params import Recommended
from tailwatch.overruns.walkforward import OwnModel, ReferenceModel
from tailwatch.tables import Dataset

_FORECASTS = [name for name in (*COLUMNS, *CLASS_COLUMNS) if name != "risk"]
_RESERVED = (
    *("project_id", "month", "fold", "outcome", "kind", "cost_growth", "delay_months", "risk"),
    *("months_until_event", "recommended", "reference", "base_rate", "size", "cost", "sector"),
    *("by_rule", "tested", "loss", "expected_loss", "months_to_finish", "months_watched"),
    *("months_stated", "state", "motion", "unpurged", "net_growth", "rows", "overruns", "top"),
    *("measure", *evaluate.RULES, *_FORECASTS),
)


class Overruns(Study[OverrunsParams, "OverrunsEvidence"]):
    """Ranks running projects by what they stand to lose, and says how late and how much.

    >>> study = Overruns(simulation={"size": 3000}, recommended={"trees": 10}).fit()
    >>> study.predict()["expected_loss"].is_monotonic_decreasing
    True

    Attributes after `fit`:

    - `dataset_`: the reports as read, with what was set aside or repaired.
    - `panel_`, `features_`, `outcomes_`: a row per project and report, under one index.
    - `feature_names_`: what each feature means. `left_out_`: the user's that hold the future.
    - `folds_`: the test periods. `model_`: the recommended model, or None if none can be tested.
    - `month_`, `previous_month_`: of the latest report and of the one before, if there is one.
    - `watchlist_`, `portfolio_`: the forecasts for each running project, and their totals.
    - `changes_`: what changed since the report before. `unreported_`: who has stopped reporting.
    - `outside_view_`: what past projects came to. `proposals_`: that for `data.proposals`, or None.
    - `survivors_only_`: whether finished projects seem to have been removed from the reports.
    - `hindsight_`: how closely each of the user's features foretells what came after it.
    - `history_`, `plan_`, `_ranked_`, `_compared_`: working frames of the methods.
    """

    Params = OverrunsParams
    main_input = "reports"
    reserved_names = _RESERVED

    def _load(self, params: OverrunsParams) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        params, horizon = self.params, self.params.horizon_months
        self.panel_ = panel = dataset.frame
        labels = outcomes.label(panel, horizon, params.overrun, params.reference.first_report)
        self.plan_ = folds.plan(labels, folds.requested(params), horizon)
        described = self.describe(panel)
        self.hindsight_ = checks.hindsight(History(panel, described, labels, horizon))
        self.left_out_ = self._holding_the_future(described)
        features = described.drop(columns=self.left_out_)
        self.history_ = history = History(panel, features, labels, horizon)
        # The method counts in month numbers. These are the same frames, for people to read.
        self.outcomes_, self.folds_ = panel[["project_id"]].join(dated(labels)), dated(self.plan_)
        self.features_ = self.outcomes_[["project_id", "month"]].join(features)
        self.feature_names_ = outlook.key(features)

        # The earlier list comes from a model fitted as of its own month: it is the one given then.
        month = labels["month"]
        months = [int(each) for each in np.unique(month)[:-3:-1]]
        models: list[RecommendedModel | None] = [None] * len(months)
        if len(self.folds_):
            models = cached(_models)(history, months, params.recommended, params.seed)
        now, *before = (
            tracking.ranked(history, month == each, model, params)
            for each, model in zip(months, models, strict=True)
        )
        self.model_ = models[0]
        self.month_, *earlier = (pd.Period(ordinal=each, freq="M") for each in months)
        self.previous_month_ = earlier[0] if earlier else None
        previous = before[0] if before else None
        self.watchlist_ = tracking.explained(history, now, previous, self.model_, params.capacity)
        self._ranked_, self.portfolio_ = now, portfolio.by_group(now)
        self.unreported_ = tracking.unreported(history)
        self._compared_ = rows = tracking.compared(history, dataset.tables["reports"].frame)
        self.changes_ = rows[rows["change"] != ""][tracking.CHANGE_COLUMNS].reset_index(drop=True)
        self.outside_view_ = outside_view.build(self.panel_)
        self.survivors_only_ = checks.survivors(history).status == "warn"
        given = dataset.tables.get("proposals")
        self.proposals_ = given and outside_view.for_proposals(self.outside_view_, given.frame)

    def _predict(self, new: Any) -> pd.DataFrame:
        """With `new` reports, the list for their latest month, from the model as it was fitted."""
        if new is None:
            return self.watchlist_.copy()
        params = self.params
        panel, keys = load.extended(self.dataset_, params.changed(data={"reports": new}).data)  # type: ignore[arg-type]
        latest = keys["month"].max()
        labels = outcomes.label(panel, params.horizon_months, params.overrun)
        history = History(panel, self.describe(panel), labels, params.horizon_months)
        given = keys.loc[keys["month"] == latest, "project_id"]
        rows = (panel["month"] == latest) & panel["project_id"].isin(given)
        projects = tracking.ranked(history, rows, self.model_, params)
        previous = self.watchlist_ if month_number(latest) > self.month_.ordinal else None
        return tracking.explained(history, projects, previous, self.model_, params.capacity)

    def _evaluate(self) -> "OverrunsEvidence":
        return OverrunsEvidence(self)

    def _tracker(self, folder: Path | None) -> tracking.OverrunsTracker:
        cycle = Cycle(self.params, self.month_, self.panel_[["project_id"]], folder)
        return tracking.OverrunsTracker(cycle, self.watchlist_, self.panel_, self.params)

    def portfolio(self, project_ids: Collection[str]) -> pd.DataFrame:
        """These projects' part of `portfolio_`. Parts add up to the whole."""
        return portfolio.by_group(self._ranked_, project_ids)

    def change_totals(self, project_ids: Collection[str] | None = None) -> pd.DataFrame:
        """The running total before, each part of its change, and the total now."""
        rows = self._compared_
        return tracking.change_totals(
            rows if project_ids is None else rows[rows["project_id"].isin(project_ids)]
        )

    def outside_view(self, proposals: Any) -> pd.DataFrame:
        """What like projects came to, for each proposal in a frame or file, or one in a dict."""
        self._require_fitted()
        given = pd.DataFrame([proposals]) if isinstance(proposals, dict) else proposals
        table = load.proposals(given, self.dataset_.unrepaired["reports"], self.params)
        self.dataset_.warn_of(table)
        return outside_view.for_proposals(self.outside_view_, table.frame)

    def follow(self, project_id: str) -> pd.DataFrame:
        """One project by month: its reports, its features, the two rules and what came next."""
        self._require_fitted()
        rows = self.panel_["project_id"] == str(project_id)
        if not rows.any():
            raise InputError(f"No report has the project_id '{project_id}'.")
        features, reports = self.features_[rows], self.panel_[rows].drop(columns="month")
        rules = reference.baselines(features, self.params.reference)
        whole = pd.concat([reports, features, rules, self.outcomes_[rows]], axis=1)
        return whole.loc[:, ~whole.columns.duplicated()].set_index("month")

    def describe(self, panel: pd.DataFrame) -> pd.DataFrame:
        """The features of a cleaned frame: the reference's, the recommended and the user's."""
        ours = [
            reference.build(panel, self.params.cost_tiers, self.params.reference),
            outlook.build(panel),
        ]
        return pd.concat([*ours, outlook.own(panel, self.added_features)], axis=1)

    def _holding_the_future(self, described: pd.DataFrame) -> list[str]:
        """Own features that predict too well, or that change when later reports are deleted."""
        found = list(self.hindsight_.index[self.hindsight_ >= checks.HINDSIGHT])
        if self.added_features:
            build = partial(outlook.own, added=self.added_features)
            own, month = described[self.hindsight_.index], self.panel_["month"]
            for cut in month.quantile([0.5, 0.8], interpolation="lower"):
                found += looking_ahead(build, self.panel_, month <= cut, own)
        return list(dict.fromkeys(found))


def _models(history: History, months: list[int], settings: Recommended, seed: int) -> list:
    """The model that a user would have had in each month; None if too little was known."""

    def fit(past: Past) -> RecommendedModel | None:
        enough = folds.can_learn(history.outcomes["outcome"][past.known])
        return RecommendedModel(settings, history.horizon, seed).fit(past) if enough else None

    return Parallel(prefer="threads")(delayed(fit)(Past(history, month)) for month in months)


class OverrunsEvidence(Evidence[Overruns]):
    """A part that cannot be measured on this panel is None, or an empty frame.

    - `replay`, `backtest`: each running project in each test month, and those with an outcome.
    - `scores`, `pooled`, `by_fold`, `calibration`: how well each of the `methods` gave the risk.
    - `lists`, `capacity`: what the top of each list held, and its lead time.
    - `accuracy`, `portfolio`, `outside_view`: the amounts, totals and classes against the facts.
    - `ablation`, `unseen`, `leak`: further tests of the reference. `checks`: signs of trouble.
    """

    def __init__(self, study: Overruns) -> None:
        super().__init__(study)
        self.params, self.history, self.plan = study.params, study.history_, study.plan_

    @cached_property
    def models(self) -> dict[str, walkforward.Model]:
        params, seed = self.params, self.params.seed
        return {
            "recommended": RecommendedModel(params.recommended, params.horizon_months, seed),
            "reference": ReferenceModel(params.reference, seed),
            **{name: OwnModel(model, seed) for name, model in self.study.added_models.items()},
        }

    @cached_property
    def methods(self) -> list[str]:
        """The models, then the rules that this panel's columns allow."""
        dated = self.study.panel_["completion"].notna().any()
        return [*self.models, *(rule for rule in evaluate.RULES if dated or rule != "deadline")]

    @property
    def order(self) -> str:
        """The backtest's column that orders the watchlist."""
        return "recommended" if self.params.rank_by == "risk" else "expected_loss"

    @cached_property
    def replay(self) -> pd.DataFrame:
        """Every project that was running in a test month, with its outcome where that is known."""
        rows = cached(walkforward.replay)(self.history, self.plan, self.models)
        rows = rows.reindex(columns=rows.columns.union(_FORECASTS, sort=False))
        loss = partial(outcomes.loss, rows["size"], yearly_percent=self.params.delay_cost_percent)
        return rows.assign(
            expected_loss=loss(rows["growth_mean"], rows["delay_mean"]),
            loss=loss(rows["cost_growth"], rows["delay_months"]),
        ).join(Past(self.history, self.study.month_.ordinal).finishes(rows.index.to_numpy()))

    @cached_property
    def backtest(self) -> pd.DataFrame:
        return walkforward.tested(self.replay).drop(columns=["cost", *WORKING])

    @cached_property
    def lists(self) -> evaluate.ScoredLists | None:
        """The lists that a user would have been handed, beside those of every rival."""
        orders = list(dict.fromkeys([self.order, "expected_loss", "size", *self._rankers]))
        return evaluate.compare_lists(self.replay, orders, self.params.capacity, self.params.seed)

    @cached_property
    def accuracy(self) -> dict[str, evaluate.Accuracy]:
        return evaluate.accuracy(self.backtest, self.params.seed)

    @cached_property
    def portfolio(self) -> pd.DataFrame:
        return portfolio.by_month(self.replay)

    @cached_property
    def outside_view(self) -> pd.DataFrame:
        return outside_view.replay(self.study.panel_)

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
        folds, params = ({0: self.pooled} if self.pooled else {}) | self.by_fold, self.params
        return evaluate.score_table(self.backtest, folds, params.alert_risk, params.horizon_months)

    @cached_property
    def capacity(self) -> pd.DataFrame:
        params = self.params
        return evaluate.by_length(self.replay, self.methods, params.capacity, params.horizon_months)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return evaluate.calibration(self.backtest, list(self.models))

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
        params, seed = self.params, self.params.seed
        withheld = walkforward.withhold(self.history.panel, params.reference.withheld_share, seed)
        risks = RecommendedModel(params.recommended, params.horizon_months, seed, risk_only=True)
        models = self.models | {"recommended": risks}
        rows = cached(walkforward.backtest)(self.history, self.plan, models, withheld)
        return self._compare(rows, list(self.models))

    @cached_property
    def checks(self) -> list[Check]:
        study, history, overrun = self.study, self.history, self.params.overrun
        return [
            checks.leakage(history, self.plan, overrun, study.describe, study.left_out_),
            checks.own_features(study.hindsight_),
            checks.stated_risks(self.lists, self.order),
            checks.enough(self.backtest),
            checks.stable(self.by_fold),
            checks.vanishing(history),
            checks.survivors(history),
        ]

    @property
    def _rankers(self) -> list[str]:
        """The methods but for the baselines, whose two values leave nearly all projects tied."""
        return [name for name in self.methods if not name.startswith("baseline_")]

    def _compare(self, rows: pd.DataFrame, methods: list[str]) -> Scored | None:
        needed = rows[["project_id", "outcome", *methods]]
        return cached(evaluate.compare)(needed, methods, self.params.seed)

    def _refit(self, audit: Any) -> Any:
        return cached(audit)(self.history, self.plan, self.models["reference"])
