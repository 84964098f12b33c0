"""The imbalanced study: predictions for any table with a skewed target, and what balancing does."""

from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from tailwatch.balancing import evaluate, features, load, models, tracking
from tailwatch.balancing.params import Params as Settings
from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.imbalanced.tradeoff import Gain
from tailwatch.tables import Dataset

_PREDICTED = ("plain", *models.TREATMENTS, "recommended", "naive", "expected", "leaned", "mean")
_BESIDE = ("low", "high", "rare_chance", "rare", "relevance", "chosen", "lean", "stretch")


class ImbalancedEvidence(Evidence["Imbalanced"]):
    """The nested test: each fold makes every choice again, whether to lean among them.

    Attributes
    ----------
    balancing_helps : whether the fitted model leans, as its own cross-validation decided.
    gain, leaned : the same question asked of the test rows, and what each fold decided.
    backtest, scores : each test row with every method's prediction, and the methods' errors.
    coverage, importance : how the ranges and chances held, and how much each column matters.
    checks : signs that the method does or does not suit the table.
    """

    @property
    def balancing_helps(self) -> bool:
        return self.study.model_.gain_.helps

    @cached_property
    def gain(self) -> Gain:
        return Gain.of(self._nested[0], self.study.params.seed)

    @cached_property
    def backtest(self) -> pd.DataFrame:
        columns = ["row", "fold", "actual", *_PREDICTED, *self.study.added_models, *_BESIDE]
        return self._rows.sort_index().reset_index()[columns]

    @cached_property
    def scores(self) -> pd.DataFrame:
        methods = [*evaluate.METHODS, *models.TREATMENTS, *self.study.added_models]
        return evaluate.scores(self._rows, methods, self.study.params.seed)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        return evaluate.coverage(self._nested[0], self.study.params.seed)

    @cached_property
    def importance(self) -> pd.DataFrame:
        return evaluate.importance(*self._nested, self.study.params.seed)

    @cached_property
    def checks(self) -> list[Check]:
        return list(evaluate.checks(self, self._nested[0]))

    @property
    def leaned(self) -> pd.Series:
        return self._nested[0].groupby("fold")["chosen"].first() == "leaned"

    @cached_property
    def _nested(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        study, columns = self.study, models.most_used_columns(self.study.model_)
        return cached(models.nested_test)(study.examples_, models.design(study.params), columns)

    @cached_property
    def _rows(self) -> pd.DataFrame:
        """With XGBoost, SMOGN, LDS and any added models, which take longer than all the rest."""
        study, given = self.study, (self.study.examples_, models.design(self.study.params))
        treated = cached(models.references)(*given, self._nested[0].groupby("fold")["cost"].first())
        added = {name: models.added_model(*given, m) for name, m in study.added_models.items()}
        return self._nested[0].assign(**treated, **added)


class Imbalanced(Study[Settings, ImbalancedEvidence]):
    """Predict a skewed target, leaning towards its rare values where that clearly helps.

    Attributes
    ----------
    dataset_, target_, examples_ : the table, the target's name, and what is learnt from.
    model_, recipe_ : the fitted `LeaningRegressor`, and a table of what it chose.
    answer_ : "helps", or why balancing does not: "one row", "no skill", "too few" or "no gain".
    """

    Params = Settings
    main_input = "table"
    task = "amount"
    reserved_names = ("row", "fold", "actual", *_PREDICTED, *_BESIDE, "unit", "flat", "cost")

    dataset_: load.Loaded

    def follow(self, row: int) -> tuple[pd.Series, pd.Series, pd.Series, pd.DataFrame]:
        """A row's columns, its features, its steps in the model, and the rows like it.

        `row` counts the new rows. Without any it counts the table's, and the steps are those of
        the cross-validation. The steps are the columns of `LeaningRegressor.predict_each`.
        """
        self._require_fitted()
        new, known = self.dataset_.tables.get("new"), self.model_.validated_
        columns = (new or self.dataset_).frame.loc[[row]]
        built = self._features_of(columns)
        steps = self.model_.predict_each(built) if new else known.loc[[row]].drop(columns="rare")
        own = None if new else known.index.get_indexer(columns.index)
        near = self.model_.neighbours(steps["expected"].to_numpy(), own)[0]
        return columns.iloc[0], built.iloc[0], steps.iloc[0], known.iloc[near]

    def _load(self, params: Settings) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        if problem := load.unfitness(dataset.frame, self.params):
            raise InputError(f"After the filter, {problem}")
        self.target_ = load.target_name(self.params)
        self.examples_ = features.examples(dataset.frame, self.params, self.added_features)
        self.model_ = cached(models.fit)(self.examples_, models.design(self.params))
        self.recipe_ = models.recipe(self.model_)
        self.answer_ = evaluate.answer(self.model_.gain_, self.examples_.target)

    def _features_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        built = features.build(rows, self.params, self.added_features)
        return built[self.examples_.features.columns]

    def _predict(self, new: Any) -> pd.DataFrame:
        """A row for each new row, in its order and, given a frame, under that frame's index."""
        table = self.dataset_.tables.get("new")
        if new is not None:
            table = load.load_new(new, self.dataset_, self.params)
            self.dataset_.warn_of(table)
        if table is None:
            return pd.DataFrame({"row": range(0)} | {name: [] for name in tracking.PREDICTED})
        built = self._features_of(table.frame)
        predicted = self.model_.predict_each(built).set_axis(built.index)
        own = table.carried.rename(columns=tracking.own_headers(table))
        own = own.astype(dict.fromkeys(own.select_dtypes("category"), "str"))
        rows = predicted[list(tracking.PREDICTED)].join(own).reset_index()
        return rows.set_axis(new.index[rows["row"]]) if isinstance(new, pd.DataFrame) else rows

    def _evaluate(self) -> ImbalancedEvidence:
        return ImbalancedEvidence(self)

    def _tracker(self, folder: Path | None) -> tracking.ImbalancedTracker:
        return tracking.ImbalancedTracker(copy(self), folder)  # as fitted now
