"""The imbalanced study: predictions for any table with a skewed target, and what balancing does."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from tailwatch.balancing import checks, features, load, models
from tailwatch.balancing.evaluate import describe, scoring, tracking
from tailwatch.balancing.evaluate.verdict import METHODS, Verdict
from tailwatch.balancing.params import Params as Settings
from tailwatch.base import study as base
from tailwatch.base.additions import refuse_classifier
from tailwatch.cache import cached
from tailwatch.cycles import Cycle
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.tables import Dataset, Table

PREDICTED = ("prediction", "low", "high", "rare_chance", "expected")
_LISTED = ("row", *PREDICTED, *tracking.COLUMNS)
_LEADING = ("row", "fold", "actual", "plain", *models.TREATMENTS, "recommended", "naive")
_FURTHER = ("low", "high", "rare_chance", "rare", "relevance", "expected", "leaned", "mean")
_CHOICES = ("chosen", "lean", "stretch")


class Evidence(base.Evidence["Imbalanced"]):
    """SMOGN, LDS and any added models, on the same folds as the verdict."""

    @property
    def balancing_helps(self) -> bool:
        return self.study.verdict_.helps

    @cached_property
    def main_scores(self) -> pd.DataFrame:
        """`scores` without SMOGN and LDS, whose searches take longer than all the rest."""
        added = self.study.added_models
        return self._scores(self._rivalled, *added) if added else self.study.verdict_.scores

    @cached_property
    def backtest(self) -> pd.DataFrame:
        columns = [*_LEADING, *self.study.added_models, *_FURTHER, *_CHOICES]
        return self._rows.sort_index().reset_index()[columns]

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self._scores(self._rows, *models.TREATMENTS, *self.study.added_models)

    @cached_property
    def folds(self) -> pd.DataFrame:
        """What each fold chose, and how that did against the naive rule."""
        return describe.by_fold(self.study.verdict_.rows)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """How often the ranges held, overall and among the rows predicted highest and lowest."""
        verdict = self.study.verdict_
        return describe.coverage(verdict.rows, verdict.units, self.study.params.seed)

    @cached_property
    def checks(self) -> list[Check]:
        verdict = self.study.verdict_
        return [
            checks.enough_rare_rows(verdict),
            checks.one_row(verdict),
            checks.skill(verdict),
            checks.cost(verdict, self.study.params.search.tolerance),
            checks.steadiness(self.folds),
            checks.ranges(self.coverage),
            checks.chances(verdict),
            checks.giveaway(describe.rank_correlations(self.study.examples_)),
        ]

    def _scores(self, rows: pd.DataFrame, *further: str) -> pd.DataFrame:
        methods = [*METHODS[:2], *further, *METHODS[2:]]
        return scoring.scores(rows, methods, self.study.verdict_.units, self.study.params.seed)

    @cached_property
    def _rivalled(self) -> pd.DataFrame:
        study, rows = self.study, self.study.verdict_.rows
        if not study.added_models:
            return rows
        return rows.join(models.rivals(study.examples_, study.design_, study.added_models))

    @cached_property
    def _rows(self) -> pd.DataFrame:
        study = self.study
        given = study.examples_, study.design_, study.tested_.validations
        return self._rivalled.join(cached(models.treatments)(*given))


class Imbalanced(base.Study[Settings, Evidence]):
    """Predict a skewed target with least error on its rare values, and test whether that helps.

    Attributes
    ----------
    examples_ : the features, target and groups learnt from.
    model_ : the fitted `LeaningRegressor`, and `recipe_`, what it chose.
    verdict_ : its nested test against the naive rule, with `helps`, `scores` and `importance`. It
        takes a fit for each fold, so it is run when first asked for.
    """

    Params = Settings
    main_input = "table"
    reserved_names = (*_LEADING, *_FURTHER, *_CHOICES)

    dataset_: load.Loaded

    def add_model(self, name: str, model: Any) -> Self:
        """Score a scikit-learn regressor beside the other methods in every comparison."""
        refuse_classifier(name, model)
        return super().add_model(name, model)

    @cached_property
    def tested_(self) -> models.Tested:
        self._require_fitted()
        shuffle = models.likeliest_to_matter(self.model_)
        return cached(models.nested_test)(self.examples_, self.design_, shuffle)

    @cached_property
    def verdict_(self) -> Verdict:
        return Verdict.of(self.tested_, self.examples_, self.design_)

    def cycle(self, folder: Path | None = None) -> Cycle:
        """This run among the earlier ones, whose predictions are in `folder`."""
        self._require_fitted()
        ids = tracking.ids(self.dataset_).to_frame() if self.dataset_.id else pd.DataFrame()
        date = tracking.data_date(self.dataset_, self.params)
        cycle = Cycle(self.params, date or pd.Timestamp.today(), ids.rename(columns=_own), folder)
        cycle.remembers &= date is not None
        return cycle

    def ranked(self, cycle: Cycle) -> pd.DataFrame | None:
        """The predictions for `data.new`, likeliest to be rare first, with the cycle's marks."""
        if (new := self.dataset_.tables.get("new")) is None:
            return None
        rows = self.predict().assign(
            key=tracking.new_keys(self.dataset_, self.params).to_numpy(),
            usual=self.examples_.target.mean(),
        )
        shown = new.frame.filter(self.verdict_.mattering["column"]).rename(columns=_own)
        rows = rows.join(shown.drop(columns=list(rows), errors="ignore"), on="row")
        return tracking.ranked(rows, cycle, self.model_.rare_share_, self.verdict_.skilful)

    def track_record(self, cycle: Cycle) -> pd.DataFrame:
        """What earlier cycles predicted for the rows whose target has since become known."""
        self._require_fitted()
        return tracking.track_record(cycle, self.dataset_, self.params, self.design_.rarity())

    def _load(self, params: Settings) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        if problem := load.unfitness(dataset.frame, self.params):
            raise InputError(f"After the filter, {problem}")
        self.target_ = load.target_name(self.params)
        self.design_ = models.Design.of(self.params)
        self.examples_ = features.examples(dataset.frame, self.params, self.added_features)
        self.model_ = cached(models.fit)(self.examples_, self.design_)
        self.recipe_ = models.recipe(self.model_)

    def _predict(self, new: Any) -> pd.DataFrame:
        """A row for each new row, in its order and, given a frame, under that frame's index."""
        if new is None:
            table = self.dataset_.tables.get("new")
        else:
            table = load.load_new(new, self.dataset_, self.params)
        if table is None:
            return pd.DataFrame(columns=["row", *PREDICTED], dtype=float).astype({"row": int})
        rows = self._predictions(table)
        return rows.set_axis(new.index[rows["row"]]) if isinstance(new, pd.DataFrame) else rows

    def _predictions(self, table: Table) -> pd.DataFrame:
        built = features.build(table.frame, self.params, self.added_features)
        predicted = self.model_.predict_each(built[self.examples_.features.columns])
        own = table.carried.rename(columns=_own)
        own = own.astype(dict.fromkeys(own.select_dtypes("category"), "str"))
        return predicted[list(PREDICTED)].set_axis(built.index).join(own).reset_index()

    def _evaluate(self) -> Evidence:
        return Evidence(self)


def _own(header: str) -> str:
    """The user's header, unless a list has a column of that name."""
    return f"{header} (yours)" if header in _LISTED else header
