"""The overruns study as a fitted object, and the evidence on how far to trust it."""

from collections.abc import Collection
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.cycles import Cycle
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.evaluation.comparison import Comparison
from tailwatch.evaluation.ranking import reliability
from tailwatch.overruns import evaluate, folds, load, outcomes, portfolio, tracking, walkforward
from tailwatch.overruns.features import outlook, reference
from tailwatch.overruns.history import History, Past, dated, periods
from tailwatch.overruns.models import recommended
from tailwatch.overruns.params import MOTION_FEATURES, STATE_FEATURES
from tailwatch.overruns.params import Params as OverrunsParams
from tailwatch.tables import Dataset

_FORECASTS = [*recommended.FORECASTS[1:], *recommended.CLASS_COLUMNS]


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
    - `changes_`: what changed since the report before. `latest_`: each project's last values.
    - `unreported_`: the projects that have stopped reporting.
    - `outside_view_`: what past projects came to. `proposals_`: that for `data.proposals`, or None.
    - `hindsight_`: how closely each of the user's features foretells what came after it.
    - `history_`, `plan_`, `_ranked_`: working frames of the methods.
    """

    Params = OverrunsParams
    main_input = "reports"
    reserved_names = (
        *("project_id", "month", "fold", "risk", "recommended", "reference", "base_rate", "random"),
        *("size", "cost", "sector", "tested", "loss", "expected_loss", "months_stated"),
        *("months_to_finish", "months_watched", *walkforward.FACTS, *evaluate.RULES, *_FORECASTS),
    )

    def _load(self, params: OverrunsParams) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        params, horizon = self.params, self.params.horizon_months
        self.panel_ = panel = dataset.frame
        labels = outcomes.label(panel, horizon, params.overrun, params.reference.first_report)
        self.plan_ = folds.plan(labels, folds.requested(params), horizon)
        described = self.describe(panel)
        self.hindsight_ = evaluate.hindsight(whole := History(panel, described, labels, horizon))
        self.left_out_ = evaluate.left_out(whole, self.hindsight_, self.added_features)
        features = described.drop(columns=self.left_out_)
        self.history_ = history = History(panel, features, labels, horizon)
        # The method counts in month numbers. These are the same frames, for people to read.
        self.outcomes_, self.folds_ = panel[["project_id"]].join(dated(labels)), dated(self.plan_)
        self.features_ = self.outcomes_[["project_id", "month"]].join(features)
        self.feature_names_ = outlook.key(features)

        # The earlier list comes from a model fitted as of its own month: it is the one given then.
        months = [int(each) for each in np.unique(labels["month"])[:-3:-1]]
        models = Parallel(prefer="threads")(delayed(self._model)(month) for month in months)
        now, *before = (
            tracking.ranked(history, labels["month"] == month, model, params)
            for month, model in zip(months, models, strict=True)
        )
        self.model_: recommended.RecommendedModel | None = models[0]
        self.month_: pd.Period = periods(months)[0]
        self.previous_month_: pd.Period | None = periods(months)[1] if before else None
        previous = before[0] if before else None
        self.watchlist_ = tracking.explained(history, now, previous, self.model_, params.capacity)
        self._ranked_, self.portfolio_ = now, portfolio.by_group(now)
        self.latest_ = tracking.latest(panel)
        self.unreported_ = tracking.unreported(self.latest_, horizon)
        self.changes_ = tracking.changes(history, dataset.tables["reports"].frame)
        self.outside_view_ = portfolio.outside_view(self.panel_)
        given = dataset.tables.get("proposals")
        self.proposals_ = given and portfolio.for_proposals(self.outside_view_, given.frame)

    def _model(self, month: int) -> recommended.RecommendedModel | None:
        """The model that a user would have had in that month; None if too little was known."""
        past, params = Past(self.history_, month), self.params
        if self.folds_.empty or not folds.can_learn(past.history.outcomes["outcome"][past.known]):
            return None
        model = recommended.RecommendedModel(params.recommended, params.horizon_months, params.seed)
        return model.fit(past)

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
        previous = self.watchlist_ if latest > self.month_.end_time else None
        return tracking.explained(history, projects, previous, self.model_, params.capacity)

    def _evaluate(self) -> "OverrunsEvidence":
        return OverrunsEvidence(self)

    def _tracker(self, folder: Path | None) -> tracking.OverrunsTracker:
        cycle = Cycle(self.params, self.month_, self.panel_[["project_id"]], folder)
        return tracking.OverrunsTracker(cycle, self.watchlist_, self.panel_, self.params)

    def portfolio(self, project_ids: Collection[str]) -> pd.DataFrame:
        """These projects' part of `portfolio_`. Parts add up to the whole."""
        return portfolio.by_group(self._ranked_, project_ids)

    def outside_view(self, proposals: Any) -> pd.DataFrame:
        """What like projects came to, for each proposal in a frame or file, or one in a dict."""
        self._require_fitted()
        given = pd.DataFrame([proposals]) if isinstance(proposals, dict) else proposals
        table = load.proposals(given, self.dataset_.unrepaired["reports"], self.params)
        self.dataset_.warn_of(table)
        return portfolio.for_proposals(self.outside_view_, table.frame)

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
        published = reference.build(panel, self.params.cost_tiers, self.params.reference)
        own = outlook.own(panel, self.added_features)
        return pd.concat([published, outlook.build(panel), own], axis=1)


class OverrunsEvidence(Evidence[Overruns]):
    """A part that cannot be measured on this panel is None, or an empty frame.

    - `replay`, `backtest`: each running project in each test month, and those with an outcome.
    - `scores`, `pooled`, `calibration`: how well each of the `methods` gave the risk.
    - `lists`, `capacity`: what the top of each list held, and its lead time.
    - `accuracy`, `portfolio`, `outside_view`: the amounts, totals and classes against the facts.
    - `ablation`, `unseen`, `leak`: further tests of the reference. `checks`: signs of trouble.
    """

    def __init__(self, study: Overruns) -> None:
        super().__init__(study)
        self.params, self.history, self.plan = study.params, study.history_, study.plan_
        settings, seed = (self.params.recommended, self.params.horizon_months), self.params.seed
        self.models: dict[str, Any] = {
            "recommended": recommended.RecommendedModel(*settings, seed),
            "reference": walkforward.ReferenceModel(self.params.reference, seed),
            **{name: walkforward.OwnModel(each, seed) for name, each in study.added_models.items()},
        }
        dated = study.panel_["completion"].notna().any()
        self.methods = [*self.models, *(n for n in evaluate.RULES if dated or n != "deadline")]
        # The backtest's column that orders the watchlist.
        self.order = "recommended" if self.params.rank_by == "risk" else "expected_loss"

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
        return walkforward.tested(self.replay).drop(columns=["cost", *recommended.WORKING])

    @cached_property
    def lists(self) -> evaluate.Lists | None:
        """The lists that a user would have been handed, beside those of every rival."""
        rivals = [name for name in self.methods if not name.startswith("baseline_")]  # they tie
        orders = list(dict.fromkeys([self.order, "expected_loss", "size", *rivals]))
        return evaluate.compare_lists(self.replay, orders, self.params.capacity, self.params.seed)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return evaluate.accuracy(self.backtest, self.params.seed)

    @cached_property
    def portfolio(self) -> pd.DataFrame:
        return portfolio.by_month(self.replay)

    @cached_property
    def outside_view(self) -> pd.DataFrame:
        return portfolio.replay(self.study.panel_)

    @cached_property
    def pooled(self) -> Comparison | None:
        return self._compare(self.backtest, [*self.methods, "base_rate"])

    @cached_property
    def scores(self) -> pd.DataFrame:
        rows, params = self.backtest, self.params
        found = {fold: self._compare(part, self.methods) for fold, part in rows.groupby("fold")}
        scored = {fold: each for fold, each in ({0: self.pooled} | found).items() if each}
        return evaluate.score_table(rows, scored, params.alert_risk, params.horizon_months)

    @cached_property
    def capacity(self) -> pd.DataFrame:
        params = self.params
        return evaluate.by_length(self.replay, self.methods, params.capacity, params.horizon_months)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        bins = {n: reliability(self.backtest[n], self.backtest["outcome"]) for n in self.models}
        return pd.concat(bins, names=["method", "bin"])

    @cached_property
    def ablation(self) -> Comparison | None:
        """The reference model on each half of its features, and on both."""
        settings, seed, halves = self.params.reference, self.params.seed, {}
        for half, members in (("state", STATE_FEATURES), ("motion", MOTION_FEATURES)):
            if names := [name for name in settings.features if name in members]:
                halves[half] = walkforward.ReferenceModel(settings.changed(features=names), seed)
        rows = cached(walkforward.backtest)(self.history, self.plan, halves)
        return self._compare(rows.join(self.backtest["reference"]), [*halves, "reference"])

    @cached_property
    def leak(self) -> Comparison | None:
        """What learning from outcomes not yet known would have added, in the last fold."""
        if self.plan.empty or not (fold := self.plan.iloc[-1])["purged_rows"]:
            return None
        rows = self.backtest[self.backtest["fold"] == fold["fold"]]
        risk = walkforward.unpurged(self.history, fold, self.models["reference"], rows.index)
        return self._compare(rows.assign(unpurged=risk), ["unpurged", "reference"])

    @cached_property
    def unseen(self) -> Comparison | None:
        """The models on projects that were kept out of training. The risk needs no validation."""
        params, seed = self.params, self.params.seed
        withheld = walkforward.withhold(self.history.panel, params.reference.withheld_share, seed)
        ours = recommended.Ensemble(params.recommended, params.horizon_months, seed, whole=False)
        models = self.models | {"recommended": ours}
        rows = cached(walkforward.backtest)(self.history, self.plan, models, withheld)
        return self._compare(rows, list(self.models))

    @cached_property
    def checks(self) -> list[Check]:
        study, history, overrun = self.study, self.history, self.params.overrun
        return [
            evaluate.leakage(history, self.plan, overrun, study.describe),
            evaluate.own_features(study.hindsight_, study.left_out_),
            evaluate.stated_risks(self.lists, self.order),
            evaluate.enough(self.backtest),
            evaluate.vanishing(history),
            evaluate.survivors(history),
        ]

    def _compare(self, rows: pd.DataFrame, methods: list[str]) -> Comparison | None:
        needed = rows[["project_id", "outcome", *methods]]
        return cached(evaluate.compare)(needed, methods, self.params.seed)
