"""What the studies of counts have in common: everything but their files and their reference."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from tailwatch.anomalies import alerts, evaluate
from tailwatch.anomalies.evaluate import RULES, Grades, volume_bands
from tailwatch.anomalies.load import Layout, UnitDays, sample, training_end
from tailwatch.anomalies.models import episodes
from tailwatch.anomalies.models.scan import Scan
from tailwatch.anomalies.params import AnomalyParams
from tailwatch.anomalies.tracking import AlertTracker
from tailwatch.base import additions
from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.tables import OWN

_Params = TypeVar("_Params", bound=AnomalyParams)
DESIGN = ["plant", "kind", "size", "volume", "finding"]


class AnomalyStudy(Study[_Params, "AlertEvidence"]):
    """`predict` lists the episodes, findings first, and `score` judges every unit-day."""

    reserved_names = ("recommended", "reference", *RULES, *DESIGN, "date", "unit", "pincode")
    task = "outlier"
    dataset_: UnitDays
    _load: Callable[..., UnitDays]  # takes the parameters, and any fitted dataset to extend
    _count_inputs: tuple[str, ...]  # the keys under `data` that hold counts

    def score(self, new: Any = None) -> pd.DataFrame:
        """The rows of scores.csv: for the fitted days, or for `new` ones."""
        self._require_fitted()
        layout, scores = self.layout_, self.scores_ if new is None else self._extended(new)[0]
        columns = [*layout.key, *layout.nested[:0:-1], "risk", "level", "early_warning", "reason"]
        columns += ["surprise", *layout.measures, *(f"expected_{name}" for name in layout.measures)]
        return scores.filter([*columns, *(f"{name}_coverage" for name in layout.families)])

    def follow(self, unit: str) -> pd.DataFrame:
        """One unit's steps from each count to its place on the list, by `date` and `measure`.

        Its `count` has an `expected` value, which is `adjusted` for what the other units did. With
        the `dispersion`, these give a normal `score`. A date's `rarity` is log(`weight` / p), for
        the rarest `view` and `run` of periods, and gives the `risk`. `place` is that of the unit's
        own episode, if the date is in one. Decimal amounts are scaled to counts by `scan_.scales`.
        """
        self._require_fitted()
        found = np.flatnonzero(self.scan_.places[self.layout_.unit] == str(unit))
        if not found.size:
            raise InputError(f"The data has no {self.layout_.word(self.layout_.unit)} '{unit}'.")
        return alerts.steps(self.scan_, self.episodes_, found[0])

    def _fit(self, dataset: Any) -> None:
        params, days = self.params, with_features(dataset.frame, self.added_features)
        self.layout_: Layout = dataset.layout.within(days)
        self.train_until_ = training_end(self.layout_, days, params.train_until)
        self.scan_ = Scan.of(self.layout_, days, self.train_until_, params.holidays)
        self.scores_ = alerts.scored(self.scan_, days, params.alerts)
        found = episodes.find(self.scan_, self.train_until_, params)
        self.episodes_, self.alerts_ = alerts.listed(self.scan_, found, days, params.alerts)
        self.carried_ = additions.carried_columns(days, taken=[*self.alerts_, "alert"])
        if self.carried_:
            self.alerts_ = alerts.with_carried(self.alerts_, days, self.layout_.unit, self.carried_)

    def _predict(self, new: Any) -> pd.DataFrame:
        return self.alerts_.copy(deep=False) if new is None else self._extended(new)[1]

    def _evaluate(self) -> "AlertEvidence":
        return AlertEvidence(self)

    def _tracker(self, folder: Path | None) -> AlertTracker:
        return AlertTracker(self.params, self.scan_, self.predict(), folder)

    def _extended(self, new: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The scores of the new days, and the episodes that reach into them."""
        fitted, given = self.dataset_, self.params.data
        inputs = dict.fromkeys(self._count_inputs) | dict(self._inputs(new))
        reading = (dict(given) if given else {}) | {"coordinates": None, "reviews": None} | inputs
        dataset = self._load(self.params.changed(data=None).changed(data=reading), fitted)
        fitted.warn_of(dataset)
        if unknown := set(dataset.layout.families) - set(self.layout_.families):
            raise InputError(f"The study was fitted without {unknown.pop()}. Fit it again.")
        tables = (dataset.tables[name] for name in self._count_inputs if inputs[name] is not None)
        later, start, end = copy(self), dataset.new_from, max(t.frame["date"].max() for t in tables)
        later._fit(dataset)
        scores = later.scores_[later.scores_["date"].between(start, end)]
        found = later.alerts_[later.alerts_["last_date"] >= start]
        return scores.reset_index(drop=True), found.reset_index(drop=True)


def with_features(days: pd.DataFrame, features: Mapping[str, additions.Feature]) -> pd.DataFrame:
    values = {OWN + n: additions.feature_values(n, f, days) for n, f in features.items()}
    return days.assign(**values)


class AlertEvidence(Evidence[AnomalyStudy]):
    """The report's test of itself: anomalies are planted in copies of the days after training.

    It has the `backtest`, each method's `grades` and `scores`, and the `checks`.
    """

    def __init__(self, study: AnomalyStudy) -> None:
        super().__init__(study)
        self.not_run = ""  # why a method that belongs in the comparison is missing from it
        # The measures that every method can see, and how many of them a row needs to be on trial.
        self._layout, self._needed = study.layout_, 1
        unused = dict.fromkeys(["data", "split_by", "workers", "cluster", "notebook"])
        self._settings = study.params.changed(title="", **unused)  # so these keep the cache valid

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """A row for each unit-day on trial: its plant (-1 for none) and every method's score."""
        columns = [*self._layout.key, *DESIGN]
        each = [c.filter(columns).assign(**self._scores(n)) for n, c in enumerate(self._copies)]
        trials = pd.concat(each) if each else pd.DataFrame(columns=columns)
        return trials.dropna(subset="volume", ignore_index=True)

    @cached_property
    def grades(self) -> Grades | None:
        """None when too little could be planted."""
        methods = list(self.backtest.columns.drop([*self._layout.key, *DESIGN]))
        return Grades.of(self.backtest, self._layout.unit, methods, self.study.params.seed)

    @cached_property
    def scores(self) -> pd.DataFrame:
        if self.grades is None:
            return pd.DataFrame(columns=["metric", "method", "value", "low", "high"])
        table = self.grades.comparison.table("ears_c2").query("metric == 'average_precision'")
        return table.assign(caught=self.grades.caught.to_numpy() / len(self.grades.plants))

    @cached_property
    def checks(self) -> list[Check]:
        study, days = self.study, self.study.dataset_.frame
        found = list(evaluate.checks(study.scores_, self.grades))
        if study.added_features:
            build = partial(with_features, features=study.added_features)
            ahead = additions.looking_ahead(build, days, days["date"] <= study.train_until_)
            names = [name.removeprefix(OWN) for name in ahead]
            found.append(additions.lookahead_check(names, "the days after training"))
        return found

    @cached_property
    def _copies(self) -> list[pd.DataFrame]:
        """The planted copies. Only rows on trial have a `volume`."""
        study, layout = self.study, self._layout
        rng, audit = np.random.default_rng(study.params.seed), study.params.audit
        days = evaluate.excerpt(layout, study.dataset_.frame, audit.rows, rng)
        counts = days[layout.measures]
        on_trial = (counts.count(axis=1) >= self._needed) & (days["date"] > study.train_until_)
        typical = counts[on_trial].sum(axis=1).groupby(days[layout.unit]).transform("mean")
        copies = evaluate.copies(layout, days, on_trial, audit, rng)
        return [planted.assign(volume=volume_bands(typical)) for planted in copies]

    def _scores(self, number: int) -> dict[str, Any]:
        """Each method's score for the rows of one copy."""
        study, layout = self.study, self.study.layout_
        days = with_features(self._copies[number][list(study.dataset_.frame)], study.added_features)
        ours, departures = cached(_rescanned)(layout, days, study.train_until_, self._settings)
        scores = ours | {name: rule(self._layout, days) for name, rule in RULES.items()}
        return scores | {name: model.predict(departures) for name, model in self._added.items()}

    @cached_property
    def _added(self) -> dict[str, additions.AddedModel]:
        """The analyst's detectors, fitted on the training period's departures."""
        study, models, seed = self.study, self.study.added_models, self.study.params.seed
        early = (study.dataset_.frame["date"] <= study.train_until_) & pd.notna(study.scan_.risk())
        rows = sample(np.flatnonzero(early), study.params.model.fit_rows, seed=0)
        added = {name: additions.AddedModel(models[name], "outlier", seed) for name in models}
        return {name: model.fit(_departures(study.scan_)[rows]) for name, model in added.items()}


def _rescanned(layout: Layout, days: pd.DataFrame, end: Any, params: AnomalyParams) -> tuple:
    """Each row's risk and whether it is in a finding of its own unit; and its departures."""
    scan = Scan.of(layout, days, end, params.holidays)
    inside = np.zeros(scan.rarity.value.shape, bool)
    for row in episodes.find(scan, end, params).query("finding and search == 'unit'").itertuples():
        inside[row.first : row.last + 1, row.series] = True
    return {"finding": inside[scan.cells], "recommended": scan.risk()}, _departures(scan)


def _departures(scan: Scan) -> np.ndarray:
    """Each row's normal scores, in every view; 0 where there is none."""
    return np.nan_to_num([scan.scores(view)[scan.cells] for view in scan.layout.views]).T
