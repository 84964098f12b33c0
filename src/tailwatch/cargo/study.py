"""The cargo study as a fitted object, and its evidence."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from tailwatch.base.additions import carried_headers
from tailwatch.base.study import Evidence, Study
from tailwatch.cache import cached
from tailwatch.cargo import baselines, evaluate, features, load, tonnage
from tailwatch.cargo.calls import among, cargo_columns, cargoes, in_order, known_in_advance, tonnes
from tailwatch.cargo.evaluate import KEYS, METHODS
from tailwatch.cargo.models import AnalogueForest, Forecast, HurdleModel
from tailwatch.cargo.params import Params
from tailwatch.cargo.schedule import COLUMNS, Schedule, Scheduler
from tailwatch.cargo.tracking import CargoTracker
from tailwatch.cycles import Cycle
from tailwatch.errors import InputError
from tailwatch.evaluation.checks import Check, chances_add_up
from tailwatch.imbalanced import BalancedSearchCV
from tailwatch.tables import Dataset

Rows = Collection[int] | None
_TONNES = ["prediction", "low", "high", "expected"]
_PARTICULARS = ["eta", "vesselid", "vesseltype", "vesseldwt"]
_FORECAST = ["row", "target", "probability", *_TONNES, "cargo", *_PARTICULARS, "caveat", "naive"]
_TAKEN = {*_FORECAST, *CargoTracker.kept, "reference"}


class Explanation:
    """How one `call` gets its forecast for one `target`.

    `features` are the numbers that the forest sees, and `draws` equally likely `tonnes`, each with
    the past call that it came from. `terms` has the forecast and what goes into it, `scores`
    the log's conformity scores, and `days` each day's share of the call's tonnes.
    """

    def __init__(self, scheduler: Scheduler, call: pd.DataFrame, etas: pd.Series) -> None:
        model, self.target = scheduler.model, scheduler.model.target
        self.call = call.drop(columns=[*cargo_columns(call), "ata", "atd"], errors="ignore")
        made, [(forest, seen)] = model.forecast(call), model.submodels(AnalogueForest, call)
        numbers = forest.encoder.key.assign(value=forest.encoder.transform(seen)[0].astype(float))
        self.features = numbers[numbers["column"].isin(seen.columns) & (numbers["value"] != 0)]
        past = model.cargoes.iloc[made.analogues[0]]
        draws = past.filter(["eta", "vesselid", "vesseldwt", "cargo"]).reset_index(names="row")
        self.draws = draws.assign(moved=tonnes(past, self.target).array, tonnes=made.draws[0])
        self.terms = made.calls.combine_first(forest.predict(seen).calls).iloc[0]
        self.scores = forest.scores
        self.days = scheduler.day_shares(made, call, etas).droplevel("row").reset_index()

    def __repr__(self) -> str:
        return f"Explanation of row {self.call.index[0]}, with {', '.join(vars(self))}"


class Cargo(Study[Params, "CargoEvidence"]):
    """Forecasts the tonnes that expected vessel calls will discharge and load.

    Attributes, after `fit`
    -----------------------
    dataset_ : the rows as read, with the ledger of those set aside.
    log_, calls_ : the log in order of ETA, and the same with the user's features as inputs.
    targets_ : which of discharge and load it can forecast.
    cargoes_ : a row for each call and target that moved cargo.
    expected_, carried_ : the calls of `data.expected`, and their columns of `data.carry`.
    schedulers_ : for each target, its `Scheduler`, which holds its `model`.
    """

    Params = Params
    main_input = "calls"
    task = "amount"
    reserved_names = (*KEYS, *METHODS, "actual", "candidate", "low", "high", "calls")
    dataset_: load.PortLog

    def schedule(
        self, new: Any = None, *, without: Rows = (), rows: Rows = None, log_rows: Rows = None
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
            theirs = Forecast(*(each[own] for each in made[target]))
            parts.append(scheduler.schedule(theirs, coming[own], coming["eta"][kept], logged))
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
        if len(self.expected_):
            scheduler, calls = self.schedulers_[target], self.expected_
            return Explanation(scheduler, calls.loc[[row]], calls["eta"])
        model = HurdleModel(self.calls_.drop(row), target, self.params.model, self.params.seed)
        return Explanation(Scheduler(model, {}), self.calls_.loc[[row]], self.calls_["eta"][[row]])

    def _load(self, params: Any) -> Dataset:
        return load.load(params)

    def _fit(self, dataset: Dataset) -> None:
        params, log = self.params, self.dataset_
        self.targets_, _ = tonnage.targets(log.frame, params, log.tables["calls"])
        self.log_ = in_order(known_in_advance(log.frame, params.known_in_advance))
        added = features.added(self.log_, self.added_features)
        self.calls_ = features.with_own_as_inputs(self.log_.join(added))
        self.cargoes_ = cargoes(self.calls_, self.targets_)
        self.expected_, self.carried_ = self._prepared(*log.expected())
        models = {t: HurdleModel(self.calls_, t, params.model, params.seed) for t in self.targets_}
        self.schedulers_ = {t: Scheduler(model, log.cargo_types) for t, model in models.items()}
        # Models are fitted by their first forecast, which may as well be of the log's last call.
        first = self.expected_ if len(self.expected_) else self.calls_.tail(1)
        made = Parallel(require="sharedmem")(delayed(m.forecast)(first) for m in models.values())
        self._forecast = dict(zip(models, made, strict=True)) if len(self.expected_) else {}

    def _predict(self, new: Any) -> pd.DataFrame:
        coming, carried, made = self._forecasts(new)
        parts = []
        for target, scheduler in self.schedulers_.items():
            calls = made[target].calls.assign(
                target=target,
                cargo=scheduler.likely_cargo(made[target], coming),
                caveat=features.caveats(self.calls_, scheduler.model.cargoes, coming),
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
        if new is None and self._forecast:
            return self.expected_, self.carried_, self._forecast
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

    `backtest`, `unseen_vessels` and `treatments` are the result files, and `metrics` has their
    figures. `final_reference` is the reference's search on the whole log.
    """

    def __init__(self, study: Cargo) -> None:
        super().__init__(study)
        self.params, self.calls, self.targets = study.params, study.calls_, study.targets_
        self.seed, self.added = self.params.seed, list(study.added_models)
        assign = partial(evaluate.assign_folds, settings=self.params.backtest, seed=self.seed)
        self.folds = {target: assign(self.calls, target) for target in self.targets}
        self._run = partial(cached(evaluate.run), folds=self.folds)
        self._theirs = baselines.ReferenceMethod(self.params.reference, self.seed)
        # The reference never sees the user's columns, so new ones repeat none of its searches.
        self._plain = self.calls.drop(columns=features.own_columns(self.calls))

    @cached_property
    def hindcast(self) -> list[pd.DataFrame]:
        """The later calls' chances, and the later days."""
        types, step = self.study.dataset_.cargo_types, delayed(cached(evaluate.hindcast))
        given = types, self.params.backtest.later_share, self.params.model, self.seed
        jobs = (step(self.calls, target, *given) for target in self.targets)
        return _stacked(Parallel(prefer="threads")(jobs))

    @cached_property
    def final_reference(self) -> dict[str, BalancedSearchCV]:
        return {t: cached(self._theirs.search)(self._plain, t) for t in self.targets}

    @cached_property
    def tested(self) -> pd.DataFrame:
        """Every method's tonnes in all three tests. For unseen vessels nothing is searched."""
        searched = self._run(self._theirs.searched, self._plain, splits=["nested", "chronological"])
        published = self._run(self._theirs.published, self._plain, splits=["grouped"])
        ours = partial(evaluate.recommended, settings=self.params.model, seed=self.seed)
        added = partial(baselines.added_models, models=self.study.added_models, seed=self.seed)
        rules = self._run(baselines.rules, self.calls)
        others = (self._run(each, self.calls) for each in ([ours, added] if self.added else [ours]))
        return evaluate.combine(self.calls, rules, pd.concat([searched, published]), *others)

    @cached_property
    def backtest(self) -> pd.DataFrame:
        return self.tested.query("split != 'grouped'").round(1).reset_index(drop=True)

    @cached_property
    def unseen_vessels(self) -> pd.DataFrame:
        return self.tested.query("split == 'grouped'").round(1).reset_index(drop=True)

    @cached_property
    def treatments(self) -> pd.DataFrame:
        """The published settings under each balancing, and with balancing before the split."""
        run = partial(self._run, calls=self._plain, splits=["nested"])
        results = run(self._theirs.treated), run(self._theirs.leaky)
        return evaluate.combine(self.calls, *results).round(1)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return cached(evaluate.accuracy)(self.tested, self.calls, self.seed, self.added)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        return evaluate.coverage(self.tested)

    @cached_property
    def daily(self) -> pd.DataFrame:
        """By cargo type: how many later `days` their range `held`, and the mean miss and tonnes."""
        how = {"day": "size", "held": "sum", "miss": "mean", "actual": "mean"}
        found = self.hindcast[1].groupby(["target", "cargo"], as_index=False, sort=False).agg(how)
        return found.rename(columns={"day": "days"})

    @cached_property
    def metrics(self) -> dict[str, pd.DataFrame]:
        """The tables of metrics.json."""
        balanced = (self.treatments, self._plain, self.params.reference.smogn, self.seed)
        tables = {"accuracy": self.scores, "coverage": self.coverage, "daily": self.daily}
        return tables | {"balancing": cached(evaluate.balancing)(*balanced)}

    @cached_property
    def checks(self) -> list[Check]:
        level, study = self.params.model.coverage, self.study
        return [
            evaluate.beats_naive(self.scores),
            evaluate.call_ranges(self.coverage, level),
            evaluate.daily_ranges(self.daily, level),
            chances_add_up(self.hindcast[0]),
            evaluate.cargo_fits(study.cargoes_),
            evaluate.expected_like_log(study.predict()),
            evaluate.no_lookahead(study.log_, study.added_features),
        ]

    def reference_features(self, calls: pd.DataFrame) -> pd.DataFrame:
        """What the reference sees of these calls, with the columns that it has for the log."""
        columns = features.reference_features(self._plain[:1]).columns
        return features.reference_features(calls.filter(list(self._plain))).reindex(columns=columns)

    def with_reference(self, forecast: pd.DataFrame) -> pd.DataFrame:
        """The study's own forecast, with the final reference model's tonnes beside it."""
        seen = self.reference_features(self.study.expected_)
        found = {t: pd.Series(m.predict(seen), seen.index) for t, m in self.final_reference.items()}
        return forecast.join(pd.concat(found).round(1).rename("reference"), on=["target", "row"])


def _stacked(by_target: Sequence[Sequence[pd.DataFrame]]) -> list[pd.DataFrame]:
    return [pd.concat(frames, ignore_index=True) for frames in zip(*by_target, strict=True)]
