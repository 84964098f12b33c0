"""The report's test of itself: plant anomalies in copies of the data, and score the copies."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwatch.anomalies import checks
from tailwatch.anomalies.alerts.overview import volume_bands
from tailwatch.anomalies.evaluate import planting
from tailwatch.anomalies.evaluate.grading import Grades
from tailwatch.anomalies.evaluate.rules import RULES
from tailwatch.anomalies.features.added import with_features
from tailwatch.anomalies.features.departures import Departures
from tailwatch.anomalies.layout import Layout
from tailwatch.anomalies.models import detector, fusion
from tailwatch.anomalies.models.added import Added
from tailwatch.anomalies.models.scales import MinMax
from tailwatch.base.study import Evidence
from tailwatch.cache import cached
from tailwatch.evaluation.checks import Check

if TYPE_CHECKING:
    from tailwatch.anomalies.study import AnomalyStudy  # noqa: F401

DESIGN = ["plant", "kind", "size", "volume"]


class AlertEvidence(Evidence["AnomalyStudy"]):
    """Days on trial come after training, so the fitted detectors serve as they are."""

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """A row for each unit-day on trial: its plant (-1 for none) and every method's score."""
        study, layout = self.study, self._planted
        rng, audit = np.random.default_rng(study.params.seed), study.params.audit
        days = planting.excerpt(layout, study.dataset_.frame, audit.rows, rng)
        on_trial = self._comparable(days) & (days["date"] > study.train_until_)
        totals = days.loc[on_trial, layout.measures].sum(axis=1)
        volume = volume_bands(totals.groupby(days[layout.unit]).transform("mean"))
        trials = [
            copy.assign(volume=volume)[[*layout.key, *DESIGN]]
            .assign(**self._scores(copy[days.columns], on_trial))
            .loc[on_trial]
            for copy in planting.copies(layout, days, on_trial, audit, rng)
        ]
        empty = pd.DataFrame(columns=[*layout.key, *DESIGN])
        return pd.concat(trials, ignore_index=True) if trials else empty

    @cached_property
    def grades(self) -> Grades | None:
        """None when too little could be planted."""
        layout, params = self._planted, self.study.params
        methods = list(self.backtest.columns.drop([*layout.key, *DESIGN]))
        return Grades.of(self.backtest, layout.unit, methods, params.alerts.monitor, params.seed)

    @property
    def scores(self) -> pd.DataFrame:
        if self.grades is None:
            return pd.DataFrame(columns=["metric", "method", "value", "low", "high"])
        table = self.grades.comparison.table("ears_c2")
        return table.assign(caught=self.grades.plants[self.grades.methods].mean().to_numpy())

    @cached_property
    def checks(self) -> list[Check]:
        return checks.run(self.study, self.grades)

    @property
    def not_run(self) -> str | None:
        """Why a method that belongs in the comparison is missing from it."""
        return None

    @property
    def _planted(self) -> Layout:
        """The measures that every method can see."""
        return self.study.layout_

    def _comparable(self, days: pd.DataFrame) -> pd.Series:
        """The rows that every method can score."""
        return days[self._planted.measures].notna().any(axis=1)

    def _scores(self, days: pd.DataFrame, on_trial: pd.Series) -> dict[str, Any]:
        study, days = self.study, with_features(days, self.study.added_features)
        engines = cached(detector.score)(study.detector_, days, on_trial)
        weights = study.params.weights.in_use()
        scores: dict[str, Any] = {"recommended": fusion.risk(engines, weights)}
        if list(weights) != ["surprise"]:
            scores["surprise"] = engines["surprise"]
        scores |= {name: rule(self._planted, days) for name, rule in RULES.items()}
        if study.added_models:
            theirs = detector.score(self._added, days, on_trial)
            scores |= {name: theirs[f"raw_{name}"] for name in study.added_models}
        return scores

    @cached_property
    def _added(self) -> detector.Detector:
        study, days = (
            self.study,
            with_features(self.study.dataset_.frame, self.study.added_features),
        )
        engines: Any = {name: (Added(m), MinMax()) for name, m in study.added_models.items()}
        unfitted = detector.Detector(study.layout_, Departures(), engines, study.detector_.fit_rows)
        return detector.fit(unfitted, days[days["date"] <= study.train_until_], study.params.seed)
