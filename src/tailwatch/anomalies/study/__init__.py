"""What the studies of counts have in common: everything but their files and their reference."""

import warnings
from abc import abstractmethod
from typing import Any, Self, TypeVar

import pandas as pd

from tailwatch.anomalies.alerts import scored
from tailwatch.anomalies.alerts.listing import Search
from tailwatch.anomalies.alerts.significance import NullScores
from tailwatch.anomalies.features.added import with_features
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.load import POSITION, UnitDays
from tailwatch.anomalies.models import detector
from tailwatch.anomalies.models.added import refuse_unless_detector
from tailwatch.anomalies.params import AnomalyParams, Weights
from tailwatch.anomalies.study.evidence import AlertEvidence
from tailwatch.base.study import Study
from tailwatch.cache import cached
from tailwatch.errors import InputError

_Params = TypeVar("_Params", bound=AnomalyParams)


class AnomalyStudy(Study[_Params, AlertEvidence]):
    """`predict` lists the episodes, findings first, and `score` judges every unit-day.

    Fitted, it has `layout_`, `train_until_`, `detector_`, `alerts_`, and `scores_`, which holds
    every unit-day with its expected counts and departures.
    """

    reserved_names = (
        *("recommended", "reference", "ears_c2", "naive", "plant", "kind", "size", "volume"),
        *("date", "unit", "pincode", *Weights.model_fields),
    )
    dataset_: UnitDays

    def add_model(self, name: str, model: Any) -> Self:
        """Score an outlier detector, given each day's departures, beside the other methods."""
        refuse_unless_detector(name, model)
        return super().add_model(name, model)

    def score(self, new: Any = None) -> pd.DataFrame:
        """The rows of scores.csv: for the fitted days, or for `new` ones."""
        self._require_fitted()
        if new is None:
            return scored.for_file(self.layout_, self.scores_)
        scores, is_new = self._continued(new)
        return scored.for_file(self.layout_, scores[is_new]).reset_index(drop=True)

    @abstractmethod
    def _load(self, params: _Params, earlier: UnitDays | None = None) -> UnitDays: ...

    @abstractmethod
    def _training_end(self, days: pd.DataFrame) -> pd.Timestamp: ...

    def _fit(self, dataset: Any) -> None:
        params = self.params
        days = with_features(dataset.frame, self.added_features)
        self.train_until_ = self._training_end(days)
        unfitted = detector.on_departures(dataset.layout, params.model, params.weights)
        self.detector_, engines = cached(detector.fit_and_score)(
            unfitted, days, self.train_until_, params.seed
        )
        self.layout_: Layout = self.detector_.layout
        self.scores_ = scored.judged(self.layout_, days, engines, params)
        learnt = self.scores_[(days["date"] <= self.train_until_) & engines["surprise"].notna()]
        null = NullScores(self.detector_.surprise, learnt, params.seed)
        self.search_ = Search(self.layout_, null, self.train_until_, params)
        self.alerts_ = self.search_.alerts(self.scores_)

    def _predict(self, new: Any) -> pd.DataFrame:
        """With `new` days, the episodes that reach into them."""
        if new is None:
            return scored.with_carried(self.layout_, self.alerts_, self.scores_)
        scores, is_new = self._continued(new)
        alerts = self.search_.alerts(scores)
        alerts = alerts[alerts["last_date"] >= scores.loc[is_new, "date"].min()]
        return scored.with_carried(self.layout_, alerts.reset_index(drop=True), scores)

    def _evaluate(self) -> AlertEvidence:
        return AlertEvidence(self)

    def _continued(self, new: Any) -> tuple[pd.DataFrame, pd.Series]:
        """The scores of the fitted days and the new, which replace any that they repeat."""
        layout, fitted, given = self.layout_, self.dataset_, self.params.data
        inputs = dict.fromkeys(self._count_inputs) | dict(self._inputs(new))
        reading = (dict(given) if given else {}) | {"coordinates": None, "reviews": None} | inputs
        params = self.params.changed(data=None).changed(data=reading)
        later = self._load(params, fitted)
        for repair in (repair for repair in later.repairs if repair not in fitted.repairs):
            warnings.warn(repair, stacklevel=4)
        if unknown := set(later.layout.families) - set(layout.families):
            raise InputError(f"The study was fitted without {unknown.pop()}. Fit it again.")
        days = later.frame.assign(_new=later.frame["date"] >= later.new_from)
        places = [*layout.areas, *POSITION]
        days[places] = days.groupby(layout.unit)[places].transform("first", skipna=False)
        days = days.astype(dict.fromkeys([layout.unit, *layout.areas], "category"))
        days = days.groupby(layout.key, as_index=False).last()
        is_new = days.pop("_new")
        days = with_features(days[fitted.frame.columns], self.added_features)
        return scored.judged(
            layout, days, detector.score(self.detector_, days), self.params
        ), is_new

    @property
    def _count_inputs(self) -> list[str]:
        return [self.main_input]
