"""The reference method: SMOGN, LDS and XGBoost, with its search and its variants."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.cargo import params
from tailwatch.cargo.features import reference_features
from tailwatch.cargo.load.calls import in_order, moving, tonnes
from tailwatch.cargo.models import TREATMENTS
from tailwatch.evaluation.regression import median_error
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BalancedRegressor,
    BalancedSearchCV,
    BoostedTrees,
    Treatment,
    four_treatments,
    lds_bins,
    smogn_bins,
    xgboost_candidates,
)

PUBLISHED_WINNER: dict[str, Any] = {
    "max_depth": 16,
    "learning_rate": 0.01944,
    "gamma": 10.18,
    "reg_lambda": 6.261,
    "reg_alpha": 0,
    "min_child_weight": 4,
    "subsample": 0.7212,
    "colsample_bytree": 0.8802,
    "tree_method": "exact",
    "random_state": 32,
}
_ALWAYS = 1e6  # a column's weight in sampling, against 1 for the others


@dataclass(frozen=True)
class _Configured:
    settings: params.Reference
    seed: int

    def smogn(self) -> SMOGN:
        return SMOGN(**dict(self.settings.smogn), random_state=self.seed, warn=False)

    def lds(self) -> LDS:
        return LDS(**dict(self.settings.lds))

    def trees(self) -> BoostedTrees:
        return BoostedTrees(
            n_estimators=self.settings.trees,
            feature_weights={"vesseldwt": _ALWAYS} if self.settings.keep_deadweight else None,
            random_state=self.seed,
        )

    def published(self, treatment: Treatment) -> BalancedRegressor:
        trees = self.trees().set_params(**PUBLISHED_WINNER)
        return BalancedRegressor(trees, resampler=treatment.resampler, weighter=treatment.weighter)


@dataclass(frozen=True)
class Reference(_Configured):
    """A whole search on the calls it is given, balancing each inner training part alone."""

    def candidates(self) -> list[dict[str, Any]]:
        count = self.settings.candidates
        return xgboost_candidates(count, seed=self.seed, always=[PUBLISHED_WINNER])

    def search(self, history: pd.DataFrame, target: str) -> BalancedSearchCV:
        """Choose among the candidates by median absolute error, and refit the winner."""
        return BalancedSearchCV(
            self.trees(),
            self.candidates(),
            treatments={"reference": Treatment(self.smogn(), self.lds())},
            cv=self.settings.inner_folds,
            loss=median_error,
            prune=True,
            random_state=self.seed,
        ).fit(*examples(history, target))

    def effects(self, calls: pd.DataFrame, target: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """SMOGN's and LDS's bins on the whole log, for figures: no scored model sees these rows."""
        smogn, (features, before) = self.smogn(), examples(calls, target)
        _, after = smogn.fit_resample(features, before)
        bins = smogn_bins(before, after, lambda t: smogn.relevance_(t) >= smogn.threshold)
        return bins, lds_bins(self.lds().fit(after))

    def __call__(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        search = self.search(history, target)
        predicted = search.predict(reference_features(coming))
        chosen = search.choices_["candidate"].item()
        return pd.DataFrame({"reference": predicted, "candidate": chosen}, coming.index)


@dataclass(frozen=True)
class Published(_Configured):
    """The published settings under each named treatment, so that only the balancing differs."""

    treatments: tuple[str, ...] = TREATMENTS

    def __call__(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        features, moved = examples(history, target)
        wanted = reference_features(coming)
        by_name = four_treatments(self.smogn(), self.lds())
        models = {name: self.published(by_name[name]) for name in self.treatments}
        predicted = {name: m.fit(features, moved).predict(wanted) for name, m in models.items()}
        return pd.DataFrame(predicted, coming.index)


@dataclass(frozen=True)
class BalancedBeforeSplit(_Configured):
    """The mistake, made on purpose: offspring of the test calls end up among the training rows."""

    def __call__(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        everything = moving(in_order(pd.concat([history, coming])), target)
        smogn = self.smogn()
        features, moved = smogn.fit_resample(*examples(everything, target))
        tested = everything.index.isin(coming.index)
        # A later split would send synthetic rows to the test part as often as real ones.
        drawn = np.random.default_rng(self.seed).random(len(moved)) < tested.mean()
        train = ~np.where(smogn.synthetic_, drawn, tested[smogn.sample_indices_])
        model = self.published(Treatment(weighter=self.lds())).fit(features[train], moved[train])
        return pd.DataFrame(
            {"before_split": model.predict(reference_features(coming))}, coming.index
        )


def examples(history: pd.DataFrame, target: str) -> tuple[pd.DataFrame, pd.Series]:
    """The features and tonnes of the calls that moved cargo."""
    past = moving(history, target)
    return reference_features(past), tonnes(past, target)
