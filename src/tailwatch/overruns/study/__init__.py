"""The overruns study as a fitted object."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.study import Study
from tailwatch.cache import cached
from tailwatch.overruns import features, folds, load, outcomes
from tailwatch.overruns.evaluate import issued
from tailwatch.overruns.features import own
from tailwatch.overruns.history import History
from tailwatch.overruns.history.timeline import month_number
from tailwatch.overruns.models import portfolio, watchlist
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.params import Params as OverrunsParams
from tailwatch.overruns.params import Recommended
from tailwatch.overruns.study.evidence import TAKEN, OverrunsEvidence
from tailwatch.tables import Dataset


class Overruns(Study[OverrunsParams, OverrunsEvidence]):
    """Ranks running projects by what they stand to lose, and says how late and how much.

    >>> study = Overruns(simulation={"size": 3000}, recommended={"trees": 10}).fit()
    >>> study.predict()["expected_loss"].is_monotonic_decreasing
    True

    After `fit`: `panel_`, `features_` and `outcomes_` have a row per report, and `folds_` one per
    test period. `portfolio_` has the forecast totals, and `unreported_` the projects that have gone
    quiet. `model_` is None where none can be tested. `left_out_` names the user's features that
    hold the future.
    """

    Params = OverrunsParams
    main_input = "reports"
    reserved_names = TAKEN

    def _load(self, params: OverrunsParams) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        params, horizon = self.params, self.params.horizon_months
        self.panel_ = dataset.frame
        self.outcomes_ = outcomes.label(self.panel_, horizon, params.overrun)
        self.folds_ = folds.plan(self.outcomes_, folds.requested(params), horizon)
        described = self.describe(self.panel_)
        self.hindsight_ = own.hindsight(History(self.panel_, described, self.outcomes_, horizon))
        self.left_out_ = self._holding_the_future(described)
        self.features_ = described.drop(columns=self.left_out_)
        self.history_ = history = History(self.panel_, self.features_, self.outcomes_, horizon)

        # The earlier list comes from a model fitted as of its own month: it is the one given then.
        month = self.outcomes_["month"]
        months = [int(each) for each in np.unique(month)[:-3:-1]]
        models: list[RecommendedModel | None] = [None] * len(months)
        if len(self.folds_):
            models = cached(_models)(history, months, params.recommended, params.seed)
        now, *before = (
            watchlist.ranked(history, month == each, model, params)
            for each, model in zip(months, models, strict=True)
        )
        self.model_ = models[0]
        self.month_, *earlier = (pd.Period(ordinal=each, freq="M") for each in months)
        self.previous_month_ = earlier[0] if earlier else None
        previous = before[0] if before else None
        self.watchlist_ = watchlist.explained(history, now, previous, self.model_, params.capacity)
        self.portfolio_ = portfolio.split(now)
        self.unreported_ = watchlist.unreported(history)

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
        projects = watchlist.ranked(history, rows, self.model_, params)
        previous = self.watchlist_ if month_number(latest) > self.month_.ordinal else None
        return watchlist.explained(history, projects, previous, self.model_, params.capacity)

    def _evaluate(self) -> OverrunsEvidence:
        return OverrunsEvidence(self)

    @property
    def stake(self) -> str:
        """The list's column by which a dismissed project can get clearly worse."""
        return "expected_loss" if self.watchlist_["expected_loss"].notna().any() else "size"

    def describe(self, panel: pd.DataFrame) -> pd.DataFrame:
        """The features of a cleaned frame, with any that were added."""
        return features.build(panel, self.params.cost_tiers, self.added_features)

    def track_record(self, earlier: pd.DataFrame) -> pd.DataFrame:
        """Rows of earlier lists, with what has happened to each since."""
        return issued.scored(earlier, self.panel_, self.params.delay_cost_percent)

    def _holding_the_future(self, described: pd.DataFrame) -> list[str]:
        """Own features that foretell too well, or that change when later reports are deleted."""
        found = list(self.hindsight_.index[self.hindsight_ >= own.HINDSIGHT])
        month = self.panel_["month"]
        for cut in month.quantile([0.5, 0.8], interpolation="lower") if self.added_features else ():
            rebuilt = own.build(
                self.panel_[month <= cut].reset_index(drop=True), self.added_features
            )
            found += features.moved(described.loc[month <= cut, list(rebuilt)], rebuilt)
        return list(dict.fromkeys(found))


def _models(
    history: History, months: list[int], settings: Recommended, seed: int
) -> list[RecommendedModel | None]:
    fit = delayed(watchlist.fitted)
    return Parallel(prefer="threads")(fit(history, month, settings, seed) for month in months)
