"""The cargo study as a fitted object."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.additions import refuse_classifier
from tailwatch.base.study import Study
from tailwatch.cargo import features, load
from tailwatch.cargo.evaluate import describe
from tailwatch.cargo.load.calls import in_order, known_in_advance
from tailwatch.cargo.models.caveats import caveats
from tailwatch.cargo.models.days import Planner, Schedule
from tailwatch.cargo.models.naive import rules
from tailwatch.cargo.models.recommended import Forecast, Recommended
from tailwatch.cargo.params import Model, Params
from tailwatch.tables import Dataset

if TYPE_CHECKING:
    from tailwatch.cargo.study.evidence import CargoEvidence

_TONNES = ["prediction", "low", "high", "expected", "naive"]
_PARTICULARS = ["eta", "vesselid", "vesseltype", "vesseldwt"]
_FORECAST = [
    "row",
    "target",
    "probability",
    *_TONNES[:-1],
    "cargo",
    *_PARTICULARS,
    "caveat",
    "naive",
]
# Columns that the page and the cycle add, which a carried header must not replace.
_TAKEN = {*_FORECAST, "reference", "vessel", "day", "due", "headline", "new", "dismissed", "review"}


class Cargo(Study[Params, "CargoEvidence"]):
    """Forecasts the tonnes that expected vessel calls will discharge and load.

    After `fit`, `calls_` is the log as the methods see it, `targets_` what it can forecast,
    `cargoes_` and `vessel_types_` describe it, `expected_` has the calls of `data.expected`, and
    `carried_` their columns of `data.carry`.
    """

    Params = Params
    main_input = "calls"
    reserved_names = (
        *("row", "target", "split", "fold", "actual", "candidate", "low", "high", "calls"),
        *("naive", "typical", "by_cargo", "reference", "recommended", "without_route"),
    )
    dataset_: load.PortLog

    def add_model(self, name: str, model: Any) -> Self:
        """Score a scikit-learn regressor of tonnes beside the other methods."""
        refuse_classifier(name, model)
        return super().add_model(name, model)

    def schedule(self, new: Any = None, *, without: Collection[int] = ()) -> Schedule:
        """Expected tonnes by ship and day, by day and cargo type, and in all.

        `without` are rows of the expected calls to leave out, such as cancelled ones.
        """
        self._require_fitted()
        coming, _, made = self._forecasts(new)
        kept = ~coming.index.isin(without)
        if not kept.any():
            return Schedule.empty()
        plans = [self.planners_[t].schedule(made[t].of(kept), coming[kept]) for t in self.targets_]
        return Schedule.joined(plans)

    def _load(self, params: Any) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        params, log = self.params, self.dataset_
        load.targets_left_out(log.frame, params, log.tables["calls"].sources[0].name)
        self.targets_ = load.targets(log.frame, params)
        self.log_ = in_order(known_in_advance(log.frame, params.known_in_advance))
        added = features.added(self.log_, self.added_features)
        self.calls_ = features.with_own_as_inputs(self.log_.join(added))
        self.cargoes_ = describe.cargoes(self.calls_, self.targets_)
        self.vessel_types_ = describe.by_vessel_type(self.calls_, self.targets_)
        self.expected_, self.carried_ = self._prepared(log.expected)
        inputs = (self.calls_, self.expected_, log.cargo_types, params.model, params.seed)
        fitted = Parallel(prefer="threads")(delayed(_fitted)(t, *inputs) for t in self.targets_)
        self.planners_ = {planner.model.target: planner for planner, _ in fitted}
        self.forecasts_ = {planner.model.target: made for planner, made in fitted}

    def _predict(self, new: Any) -> pd.DataFrame:
        coming, carried, made = self._forecasts(new)
        parts = [
            made[target]
            .calls.assign(
                target=target,
                cargo=planner.likely_cargo(made[target], coming),
                caveat=caveats(self.calls_, coming, target),
                naive=rules(self.calls_, coming, target)["naive"],
            )
            .join(coming.filter(_PARTICULARS))
            .sort_index()
            for target, planner in self.planners_.items()
        ]
        table = pd.concat(parts).reset_index(names="row").reindex(columns=_FORECAST)
        table = table.astype({"vesselid": "str", "vesseltype": "str"})
        return table.round(dict.fromkeys(_TONNES, 1)).join(carried, on="row")

    def _evaluate(self) -> "CargoEvidence":
        from tailwatch.cargo.study.evidence import CargoEvidence  # the reference is slow to import

        return CargoEvidence(self)

    def _forecasts(self, new: Any) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Forecast]]:
        if new is None:
            return self.expected_, self.carried_, self.forecasts_
        coming, carried = self._prepared(load.expected(new, self.dataset_, self.params.data))
        return coming, carried, {t: p.model.forecast(coming) for t, p in self.planners_.items()}

    def _prepared(self, expected: load.Expected) -> tuple[pd.DataFrame, pd.DataFrame]:
        coming = in_order(known_in_advance(expected.calls, self.params.known_in_advance))
        if self.added_features:
            # After the log, so that a feature may look back over earlier calls.
            both = pd.concat([self.log_, coming], ignore_index=True).rename_axis("row")
            added = features.added(both, self.added_features)[len(self.log_) :]
            coming = coming.join(added.set_axis(coming.index))
        carried = expected.carried.drop(columns=[*_PARTICULARS, "cargo"], errors="ignore")
        carried = carried.rename(columns={name: f"{name} (carried)" for name in _TAKEN})
        return features.with_own_as_inputs(coming), carried.astype("str")


def _fitted(
    target: str,
    calls: pd.DataFrame,
    expected: pd.DataFrame,
    cargo_types: Mapping[str, str],
    settings: Model,
    seed: int,
) -> tuple[Planner, Forecast]:
    model = Recommended(calls, target, settings, seed)
    planner = Planner(model, cargo_types)
    if expected.empty:
        model.forecast(model.complete_calls().tail(1))  # fits the models that most calls will need
    else:
        _ = planner.shocks  # found here, beside the other target's
    return planner, model.forecast(expected)
