"""The cargo study as a fitted object, and its evidence."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.additions import carried_headers
from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.cargo import baselines, checks, evaluate, features, load
from tailwatch.cargo.calls import (
    ROUTE_AND_HANDLERS,
    among,
    deadweight,
    in_order,
    known_in_advance,
    tonnes,
    vessel_types,
)
from tailwatch.cargo.evaluate import KEYS, METHODS, SPLITS
from tailwatch.cargo.models import Forecast, HurdleModel
from tailwatch.cargo.params import Model, Params
from tailwatch.cargo.schedule import COLUMNS, Explanation, Schedule, Scheduler
from tailwatch.cargo.tracking import CargoTracker
from tailwatch.cycles import Cycle
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check
from tailwatch.imbalanced import BalancedSearchCV
from tailwatch.tables import Dataset

_TONNES = ["prediction", "low", "high", "expected"]
_PARTICULARS = ["eta", "vesselid", "vesseltype", "vesseldwt"]
_FORECAST = ["row", "target", "probability", *_TONNES, "cargo", *_PARTICULARS, "caveat", "naive"]
_TAKEN = {*_FORECAST, *CargoTracker.kept, "reference"}
_BUT_GROUPED = ("nested", "chronological")


class Cargo(Study[Params, "CargoEvidence"]):
    """Forecasts the tonnes that expected vessel calls will discharge and load.

    Attributes, after `fit`
    -----------------------
    dataset_ : the rows as read, with the ledger of those set aside.
    log_, calls_ : the log in order of ETA, and the same with the user's features as inputs.
    targets_ : which of discharge and load it can forecast.
    cargoes_ : a row for each call and target that moved cargo.
    expected_, carried_ : the calls of `data.expected`, and their columns of `data.carry`.
    schedulers_, forecasts_ : for each target, its `Scheduler` and `model`, and their `Forecast`.
    """

    Params = Params
    main_input = "calls"
    task = "amount"
    reserved_names = (*KEYS, *METHODS, "actual", "candidate", "low", "high", "calls")
    dataset_: load.PortLog

    def schedule(
        self,
        new: Any = None,
        *,
        without: Collection[int] = (),
        rows: Collection[int] | None = None,
        log_rows: Collection[int] | None = None,
    ) -> Schedule:
        """Tonnes by ship and day, by day and cargo type, and in all, with the ships in port.

        `without` are rows of the expected calls to leave out, such as cancelled ones. For one
        terminal's or agent's share of that schedule, give its `rows` and its `log_rows`.
        """
        self._require_fitted()
        coming, _, made = self._forecasts(new)
        kept = ~coming.index.isin(without)
        if not kept.any():
            return Schedule(*(pd.DataFrame(columns=columns) for columns in COLUMNS))
        own = kept if rows is None else kept & coming.index.isin(rows)
        parts = []
        for target, scheduler in self.schedulers_.items():
            logged = scheduler.worked(self.calls_[~among(self.calls_, coming[kept])])
            logged = logged if log_rows is None else logged[logged.index.isin(log_rows, "row")]
            etas = coming["eta"][kept]
            parts.append(scheduler.schedule(made[target].of(own), coming[own], etas, logged))
        return Schedule(*_stacked(parts))

    def explain(self, row: int | None = None, target: str | None = None) -> Explanation:
        """The steps of an expected call's forecast; by default, of the most expected tonnes.

        With no expected calls it is the log's last cargo, forecast from the other calls.
        """
        found = self.predict() if len(self.expected_) else self.cargoes_
        wanted = {name: v for name, v in {"row": row, "target": target}.items() if v is not None}
        if (found := evaluate.where(found, **wanted)).empty:
            raise InputError(f"No call to explain has {wanted}.")
        row, target = found.loc[found.get("expected", found["eta"]).idxmax(), ["row", "target"]]
        scheduler, calls = self.schedulers_[target], self.expected_
        if calls.empty:
            model = HurdleModel(self.calls_.drop(row), target, self.params.model, self.params.seed)
            scheduler, calls = Scheduler(model, {}), self.calls_.loc[[row]]
        return scheduler.explain(calls.loc[[row]], calls["eta"])

    def _load(self, params: Any) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        params, log = self.params, self.dataset_
        load.targets_left_out(log.frame, params, log.tables["calls"].sources[0].name)
        self.targets_ = load.targets(log.frame, params)
        self.log_ = in_order(known_in_advance(log.frame, params.known_in_advance))
        added = features.added(self.log_, self.added_features)
        self.calls_ = features.with_own_as_inputs(self.log_.join(added))
        self.cargoes_ = cargoes(self.calls_, self.targets_)
        self.expected_, self.carried_ = self._prepared(*log.expected())
        inputs = (self.calls_, self.expected_, log.cargo_types, params.model, params.seed)
        fitted = Parallel(prefer="threads")(delayed(_fitted)(t, *inputs) for t in self.targets_)
        self.schedulers_ = {scheduler.model.target: scheduler for scheduler, _ in fitted}
        self.forecasts_ = {scheduler.model.target: made for scheduler, made in fitted}

    def _predict(self, new: Any) -> pd.DataFrame:
        coming, carried, made = self._forecasts(new)
        parts = []
        for target, scheduler in self.schedulers_.items():
            calls = made[target].calls.assign(
                target=target,
                cargo=scheduler.likely_cargo(made[target], coming),
                caveat=checks.caveats(self.calls_, coming, target),
                naive=baselines.rules(self.calls_, coming, target)["naive"],
            )
            parts.append(calls.join(coming.filter(_PARTICULARS)).sort_index())
        table = pd.concat(parts).reset_index(names="row").reindex(columns=_FORECAST)
        table = table.astype({"vesselid": "str", "vesseltype": "str"})
        return table.round(dict.fromkeys([*_TONNES, "naive"], 1)).join(carried, on="row")

    def _evaluate(self) -> "CargoEvidence":
        return CargoEvidence(self)

    def _tracker(self, folder: Path | None) -> CargoTracker:
        forecast, logged = self.predict(), self.log_.filter(["vesselid"]).astype("str")
        # A review may name a vessel, or a value of a carried column.
        known = pd.concat([forecast[["vesselid", *self.carried_]], logged])
        cycle = Cycle(self.params, self.log_["eta"].max(), known, folder)
        return CargoTracker(cycle, forecast, self.dataset_)

    def _forecasts(self, new: Any) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Forecast]]:
        if new is None:
            return self.expected_, self.carried_, self.forecasts_
        coming, carried = self._prepared(*self.dataset_.expected(new))
        return coming, carried, {t: s.model.forecast(coming) for t, s in self.schedulers_.items()}

    def _prepared(self, coming: pd.DataFrame, carried: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
        coming = in_order(known_in_advance(coming, self.params.known_in_advance))
        if self.added_features:
            # After the log, so that a feature may look back over earlier calls.
            both = pd.concat([self.log_, coming], ignore_index=True).rename_axis("row")
            added = features.added(both, self.added_features)[len(self.log_) :]
            coming = coming.join(added.set_axis(coming.index))
        carried = carried.rename(columns=carried_headers(carried, _TAKEN))
        return features.with_own_as_inputs(coming), carried.astype("str")


class CargoEvidence(Evidence[Cargo]):
    """Every method on the same three tests, a hindcast of the days, and the audit of balancing.

    `backtest`, `unseen_vessels` and `treatments` are the result files, and `scores`, `coverage`,
    `daily` and the rest of `metrics` their figures. `hindcast` has the later calls and
    days, and `final_reference` the reference's search on the whole log.
    """

    def __init__(self, study: Cargo) -> None:
        super().__init__(study)
        self.params, self.calls, self.targets = study.params, study.calls_, study.targets_
        self.seed, self.added = self.params.seed, list(study.added_models)
        self.folds = {
            target: evaluate.assign_folds(self.calls, target, self.params.backtest, self.seed)
            for target in self.targets
        }
        self._ours: dict[str, Any] = {"settings": self.params.model, "seed": self.seed}
        self._theirs = baselines.ReferenceMethod(self.params.reference, self.seed)
        # The reference never sees the user's columns, so new ones repeat none of its searches.
        self._plain = self.calls.drop(columns=features.own_columns(self.calls))

    @cached_property
    def hindcast(self) -> evaluate.Hindcast:
        given = (self.study.dataset_.cargo_types, self.params.backtest.later_share)
        step = delayed(partial(cached(evaluate.hindcast), self.calls, **self._ours))
        parts = Parallel(prefer="threads")(step(target, *given) for target in self.targets)
        return evaluate.Hindcast(*_stacked(parts))

    @cached_property
    def daily(self) -> pd.DataFrame:
        return evaluate.daily(self.hindcast.days)

    @cached_property
    def recommended(self) -> pd.DataFrame:
        """Its tests, with and without ports and stevedores. The hindcast is the later one."""
        tested = self._run(partial(evaluate.recommended, **self._ours), ["nested", "grouped"])
        later = self.hindcast.calls.query("actual > 0").assign(split="chronological", fold=0)
        later = later.set_index(KEYS).rename(columns={"prediction": "recommended"})
        tested = pd.concat([tested, later[["recommended", "low", "high"]]])
        if not self.calls.filter(ROUTE_AND_HANDLERS).notna().any(axis=None):
            return tested.assign(without_route=float("nan"))
        return tested.join(self._run(partial(evaluate.without_route, **self._ours), _BUT_GROUPED))

    @cached_property
    def reference(self) -> pd.DataFrame:
        """Its tests: a search in each training part, and the published settings for new vessels."""
        run = partial(cached(evaluate.run), calls=self._plain, folds=self.folds)
        searched = run(self._theirs.searched, splits=_BUT_GROUPED, searches=True)
        fixed = run(partial(self._theirs.published, names=("smogn_lds",)), splits=["grouped"])
        return pd.concat([searched, fixed.rename(columns={"smogn_lds": "reference"})])

    @cached_property
    def final_reference(self) -> dict[str, BalancedSearchCV]:
        """One more search for each target, on the whole log."""
        return {t: cached(self._theirs.search)(self._plain, t) for t in self.targets}

    @cached_property
    def tested(self) -> pd.DataFrame:
        """Every method's tonnes in all three tests."""
        parts = [self._run(baselines.rules, SPLITS), self.reference, self.recommended]
        if models := self.study.added_models:
            added = partial(baselines.added_models, models=models, seed=self.seed)
            parts.append(self._run(added, SPLITS))
        return evaluate.combine(self.calls, *parts)

    @cached_property
    def backtest(self) -> pd.DataFrame:
        return self.tested[self.tested["split"] != "grouped"].round(1).reset_index(drop=True)

    @cached_property
    def unseen_vessels(self) -> pd.DataFrame:
        rows = self.tested[self.tested["split"] == "grouped"]
        return rows.drop(columns=["candidate", "without_route"]).round(1).reset_index(drop=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return cached(evaluate.accuracy)(self.tested, self.calls, self.seed, self.added)

    @cached_property
    def treatments(self) -> pd.DataFrame:
        """The published settings under each balancing, and with balancing before the split."""
        run = partial(cached(evaluate.run), calls=self._plain, folds=self.folds, splits=["nested"])
        results = run(self._theirs.published), run(self._theirs.leaky)
        return evaluate.combine(self.calls, *results).round(1)

    @cached_property
    def metrics(self) -> dict[str, pd.DataFrame]:
        """The tables of metrics.json."""
        balanced = (self.treatments, self._plain, self.params.reference.smogn, self.seed)
        chosen = [
            {"target": t, "candidate": search.choices_["candidate"].item(), **search.best_params_}
            for t, search in self.final_reference.items()
        ]
        return {
            "accuracy": self.scores,
            "folds": evaluate.by_fold(self.tested, self.added),
            "coverage": self.coverage,
            "balancing": cached(evaluate.balancing)(*balanced),
            "chance": evaluate.chance(self.hindcast.calls),
            "daily": self.daily,
            "latest": evaluate.latest(self.tested),
            "final_reference": pd.DataFrame(chosen),
        }

    @cached_property
    def coverage(self) -> pd.DataFrame:
        return evaluate.coverage(self.tested, self.calls, self.params.model.coverage)

    @cached_property
    def checks(self) -> list[Check]:
        level, study = self.params.model.coverage, self.study
        return [
            checks.beats_naive(self.scores),
            checks.call_ranges(self.coverage, level),
            checks.daily_ranges(self.daily, level),
            checks.chances(self.hindcast.calls),
            checks.unseen_vessels(self.scores),
            checks.enough_cargoes(study.cargoes_),
            checks.cargo_fits(study.cargoes_),
            checks.expected_like_log(study.predict(), self.calls, study.expected_),
            checks.no_lookahead(study.log_, study.added_features),
        ]

    def examples(self, target: str) -> tuple[pd.DataFrame, pd.Series]:
        """The reference's features and the tonnes, for the log's calls that moved cargo."""
        return baselines.examples(self._plain, target)

    def reference_features(self, coming: pd.DataFrame) -> pd.DataFrame:
        """Other calls with the columns of `examples`."""
        columns = features.reference_features(self._plain).columns
        coming = coming.filter(self._plain.columns)
        return features.reference_features(coming).reindex(columns=columns)

    def with_reference(self, forecast: pd.DataFrame) -> pd.DataFrame:
        """The study's own forecast, with the final reference model's tonnes beside it."""
        if forecast.empty:
            return forecast.assign(reference=None)
        seen = self.reference_features(self.study.expected_)
        found = {t: pd.Series(m.predict(seen), seen.index) for t, m in self.final_reference.items()}
        return forecast.join(pd.concat(found).round(1).rename("reference"), on=["target", "row"])

    def _run(self, method: evaluate.Method, splits: Sequence[str]) -> pd.DataFrame:
        return cached(evaluate.run)(method, self.calls, self.folds, splits)


def cargoes(calls: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """A row for each call and target that moved cargo."""
    ships = calls.filter(["eta", "vesselid"]).join(vessel_types(calls))
    ships["deadweight"] = deadweight(calls)
    rows = pd.concat(ships.assign(target=t, tonnes=tonnes(calls, t)) for t in targets)
    return rows[rows["tonnes"] > 0].reset_index()


def _stacked(by_target: Sequence[Sequence[pd.DataFrame]]) -> list[pd.DataFrame]:
    return [pd.concat(frames, ignore_index=True) for frames in zip(*by_target, strict=True)]


def _fitted(
    target: str,
    calls: pd.DataFrame,
    expected: pd.DataFrame,
    cargo_types: Mapping[str, str],
    settings: Model,
    seed: int,
) -> tuple[Scheduler, Forecast]:
    model = HurdleModel(calls, target, settings, seed)
    scheduler = Scheduler(model, cargo_types)
    if expected.empty:
        model.forecast(model.complete_calls().tail(1))  # fits the models that most calls will need
    else:
        scheduler.shocks()  # calibrated here, in parallel with the other target's
    return scheduler, model.forecast(expected)
