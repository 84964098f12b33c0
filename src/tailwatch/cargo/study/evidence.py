"""How far to trust a fitted cargo study."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwatch.base.study import Evidence
from tailwatch.cache import cached
from tailwatch.cargo import checks
from tailwatch.cargo.evaluate import backtest, scores
from tailwatch.cargo.evaluate.backtest import SPLITS, Method
from tailwatch.cargo.evaluate.rehearsal import Rehearsal, rehearse
from tailwatch.cargo.features import own_columns, reference_features
from tailwatch.cargo.load.calls import ROUTE_AND_HANDLERS
from tailwatch.cargo.models import naive, recommended
from tailwatch.cargo.models.added import added_models
from tailwatch.cargo.models.reference import BalancedBeforeSplit, Published, Reference
from tailwatch.evaluation.checks import Check
from tailwatch.imbalanced import BalancedSearchCV

if TYPE_CHECKING:
    from tailwatch.cargo.study import Cargo


class CargoEvidence(Evidence["Cargo"]):
    """Every method on the same three tests, a rehearsal of the days, and the audit of balancing."""

    def __init__(self, study: "Cargo") -> None:
        super().__init__(study)
        self.params, self.calls, self.targets = study.params, study.calls_, study.targets_
        self.added = list(study.added_models)
        self._ours: dict[str, Any] = {"settings": self.params.model, "seed": self.params.seed}
        self._reference = (self.params.reference, self.params.seed)
        # The reference never sees the user's columns, so new ones repeat none of its searches.
        self._plain = self.calls.drop(columns=own_columns(self.calls))

    @cached_property
    def folds(self) -> dict[str, pd.DataFrame]:
        """For each target, the fold in which each call is tested, by split."""
        return backtest.assign_folds(
            self.calls, self.targets, self.params.backtest, self.params.seed
        )

    @cached_property
    def rehearsal(self) -> Rehearsal:
        """All later calls and days, forecast from the earlier ones."""
        types, share = self.study.dataset_.cargo_types, self.params.backtest.later_share
        return cached(rehearse)(self.calls, self.targets, types, share, **self._ours)

    @cached_property
    def recommended(self) -> pd.DataFrame:
        """Its tests, with and without ports and stevedores."""
        tested = self._run(partial(recommended.recommended, **self._ours), ["nested", "grouped"])
        tested = pd.concat([tested, self.rehearsal.backtest()])
        if not self.calls.filter(ROUTE_AND_HANDLERS).notna().any(axis=None):
            return tested.assign(without_route=float("nan"))
        return tested.join(self._run(partial(recommended.without_route, **self._ours), SPLITS[:2]))

    @cached_property
    def reference(self) -> pd.DataFrame:
        """Its tests: a search in each training part, and the published settings for new vessels."""
        run = partial(cached(backtest.run), calls=self._plain, folds=self.folds)
        searched = run(Reference(*self._reference), splits=SPLITS[:2], searches=True)
        fixed = run(Published(*self._reference, ("smogn_lds",)), splits=["grouped"])
        return pd.concat([searched, fixed.rename(columns={"smogn_lds": "reference"})])

    @cached_property
    def final_reference(self) -> dict[str, BalancedSearchCV]:
        """One more search for each target, on the whole log."""
        search = partial(cached(Reference.search), Reference(*self._reference), self._plain)
        return {target: search(target) for target in self.targets}

    @cached_property
    def tested(self) -> pd.DataFrame:
        """Every method's tonnes in all three tests."""
        parts = [self._run(naive.rules, SPLITS), self.reference, self.recommended]
        if self.added:
            models = partial(added_models, models=self.study.added_models, seed=self.params.seed)
            parts.append(self._run(models, SPLITS))
        return backtest.combine(self.calls, *parts)

    @cached_property
    def backtest(self) -> pd.DataFrame:
        return self.tested[self.tested["split"] != "grouped"].round(1).reset_index(drop=True)

    @cached_property
    def unseen_vessels(self) -> pd.DataFrame:
        rows = self.tested[self.tested["split"] == "grouped"]
        return rows.drop(columns=["candidate", "without_route"]).round(1).reset_index(drop=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return cached(scores.accuracy)(self.tested, self.calls, self.params.seed, self.added)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        return scores.coverage(self.tested, self.calls, self.params.model.coverage)

    @cached_property
    def by_fold(self) -> pd.DataFrame:
        return scores.by_fold(self.tested, self.added)

    @cached_property
    def chance(self) -> pd.DataFrame:
        return scores.chance(self.rehearsal.calls, self.calls, self.params.seed)

    @cached_property
    def daily(self) -> pd.DataFrame:
        return scores.daily(self.rehearsal.days)

    @cached_property
    def final_settings(self) -> pd.DataFrame:
        """What those searches chose, a row for each target."""
        chosen = {
            target: {"candidate": search.choices_["candidate"].item(), **search.best_params_}
            for target, search in self.final_reference.items()
        }
        return pd.DataFrame.from_dict(chosen, orient="index").reset_index(names="target")

    @cached_property
    def balanced(self) -> dict[str, tuple[pd.DataFrame, pd.DataFrame]]:
        """For each target, what SMOGN and then LDS do to the whole log."""
        reference = Reference(*self._reference)
        return {t: reference.effects(self._plain, t) for t in self.targets}

    @cached_property
    def treatments(self) -> pd.DataFrame:
        """The published settings under each balancing, and with balancing before the split."""
        run = partial(cached(backtest.run), calls=self._plain, folds=self.folds, splits=["nested"])
        methods = (Published(*self._reference), BalancedBeforeSplit(*self._reference))
        return backtest.combine(self.calls, *map(run, methods)).round(1)

    @cached_property
    def balancing(self) -> pd.DataFrame:
        smogn, seed = self.params.reference.smogn, self.params.seed
        return cached(scores.balancing)(self.treatments, self._plain, smogn, seed)

    @cached_property
    def checks(self) -> list[Check]:
        level, study = self.params.model.coverage, self.study
        return [
            checks.beats_naive(self.scores),
            checks.ranges_hold(self.coverage, level),
            checks.daily_ranges_hold(self.daily, level),
            checks.chances_add_up(self.chance),
            checks.unseen_vessels(self.scores),
            checks.enough_cargoes(study.cargoes_),
            checks.cargo_fits(study.cargoes_),
            checks.expected_like_log(study.predict(), self.calls, study.expected_),
            checks.no_leak(study.log_, study.added_features),
        ]

    @property
    def files(self) -> dict[str, pd.DataFrame]:
        """The result files, by name."""
        tests = {"backtest": self.backtest, "unseen_vessels": self.unseen_vessels}
        return tests | {"balancing": self.treatments}

    @property
    def metrics(self) -> dict[str, pd.DataFrame]:
        """The tables of metrics.json."""
        return {
            "accuracy": self.scores,
            "folds": self.by_fold,
            "coverage": self.coverage,
            "balancing": self.balancing,
            "chance": self.chance,
            "daily": self.daily,
            "final_reference": self.final_settings,
        }

    def with_reference(self, forecast: pd.DataFrame) -> pd.DataFrame:
        """The study's own forecast, with the final reference model's tonnes beside it."""
        coming = self.study.expected_
        forecast = forecast.drop(columns="reference", errors="ignore")
        if coming.empty:
            return forecast.assign(reference=None)
        seen = reference_features(coming).reindex(columns=reference_features(self._plain).columns)
        theirs = {
            t: pd.Series(m.predict(seen), seen.index) for t, m in self.final_reference.items()
        }
        return forecast.join(pd.concat(theirs).round(1).rename("reference"), on=["target", "row"])

    def _run(self, method: Method, splits: Sequence[str]) -> pd.DataFrame:
        return cached(backtest.run)(method, self.calls, self.folds, splits)
