"""The imbalanced study: predictions for any table with a skewed target, and what balancing does."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tailwatch.balancing import checks, evaluate, features, load, models, tracking
from tailwatch.balancing.params import Params as Settings
from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.tables import Dataset

_LEADING = ("row", "fold", "actual", "plain", *models.TREATMENTS, "recommended", "naive")
_FURTHER = ("low", "high", "rare_chance", "rare", "relevance", "expected", "leaned", "mean")
_CHOICES = ("chosen", "lean", "stretch")


class ImbalancedEvidence(Evidence["Imbalanced"]):
    """SMOGN, LDS and any added models, on the same folds as the verdict."""

    @property
    def balancing_helps(self) -> bool:
        return self.study.verdict_.answer == "helps"

    @cached_property
    def main_scores(self) -> pd.DataFrame:
        """`scores` without SMOGN and LDS, whose searches take longer than all the rest."""
        added = self.study.added_models
        return self._scores(self._with_added, *added) if added else self.study.verdict_.scores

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
        return evaluate.by_fold(self.study.verdict_.rows)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """How often the ranges held, overall and among the rows predicted highest and lowest."""
        verdict = self.study.verdict_
        return evaluate.coverage(verdict.rows, verdict.units, self.study.params.seed)

    @cached_property
    def checks(self) -> list[Check]:
        verdict, examples = self.study.verdict_, self.study.examples_
        return [
            checks.enough_rare_rows(verdict),
            checks.one_row(verdict),
            checks.skill(verdict),
            checks.cost(verdict, self.study.params.search.tolerance),
            checks.gain_across_folds(self.folds),
            checks.ranges(self.coverage),
            checks.chances(verdict),
            checks.leakage(examples.features, examples.target),
        ]

    def _scores(self, rows: pd.DataFrame, *further: str) -> pd.DataFrame:
        methods = [*evaluate.METHODS[:2], *further, *evaluate.METHODS[2:]]
        return evaluate.scores(rows, methods, self.study.verdict_.units, self.study.params.seed)

    @cached_property
    def _with_added(self) -> pd.DataFrame:
        study, rows = self.study, self.study.verdict_.rows
        added = {
            name: models.added_model(study.examples_, study.design_, estimator)
            for name, estimator in study.added_models.items()
        }
        return rows.join(pd.DataFrame(added, rows.index))

    @cached_property
    def _rows(self) -> pd.DataFrame:
        study = self.study
        given = study.examples_, study.design_, study.verdict_.validations
        return self._with_added.join(cached(models.treatments)(*given))


class Imbalanced(Study[Settings, ImbalancedEvidence]):
    """Predict a skewed target with least error on its rare values, and test whether that helps.

    Attributes
    ----------
    examples_ : the features, target and groups learnt from.
    model_ : the fitted `LeaningRegressor`, and `recipe_`, what it chose.
    verdict_ : its nested test against the naive rule, with `answer`, `scores` and `importance`. It
        takes a fit for each fold, so it is run when first asked for.
    """

    Params = Settings
    main_input = "table"
    task = "amount"
    reserved_names = (*_LEADING, *_FURTHER, *_CHOICES)

    dataset_: load.Loaded

    @property
    def verdict_(self) -> evaluate.Verdict:
        self._require_fitted()
        return self.test_.verdict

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
        columns = models.most_used_columns(self.model_)
        self.test_ = evaluate.NestedTest(self.examples_, self.design_, columns)

    def _predict(self, new: Any) -> pd.DataFrame:
        """A row for each new row, in its order and, given a frame, under that frame's index."""
        if new is None:
            table = self.dataset_.tables.get("new")
        else:
            table = load.load_new(new, self.dataset_, self.params)
            self.dataset_.warn_of(table)
        if table is None:
            return pd.DataFrame(columns=["row", *tracking.PREDICTED], dtype=float).astype(
                {"row": int}
            )
        built = features.build(table.frame, self.params, self.added_features)
        predicted = self.model_.predict_each(built[self.examples_.features.columns])
        own = table.carried.rename(columns=tracking.own_headers(table))
        own = own.astype(dict.fromkeys(own.select_dtypes("category"), "str"))
        rows = predicted[list(tracking.PREDICTED)].set_axis(built.index).join(own).reset_index()
        return rows.set_axis(new.index[rows["row"]]) if isinstance(new, pd.DataFrame) else rows

    def _evaluate(self) -> ImbalancedEvidence:
        return ImbalancedEvidence(self)

    def _tracker(self, folder: Path | None) -> tracking.ImbalancedTracker:
        return tracking.ImbalancedTracker(
            self.dataset_, self.params, self.predict(), self.test_, folder
        )
