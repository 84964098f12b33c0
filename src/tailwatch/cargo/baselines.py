"""What the forecast is compared with: rules of thumb, the reference method and added models.

Each is a method of the backtest: from a `history` and a target, columns for the `coming` calls.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwatch.base.additions import AddedModel
from tailwatch.cargo.calls import deadweight, in_order, labels, moving, tonnes
from tailwatch.cargo.features import CallEncoder, reference_features, ship_sizes
from tailwatch.cargo.params import Reference
from tailwatch.evaluation.regression import mae, median_error
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BalancedRegressor,
    BalancedSearchCV,
    BoostedTrees,
    Treatment,
    four_treatments,
)
from tailwatch.imbalanced.boosting import XGBOOST_SPACE, xgboost_candidates

TREATMENTS = ("plain", "smogn", "lds", "smogn_lds")
_ALWAYS_SAMPLED = 1e6  # a column's weight in sampling, against 1 for the others


def rules(history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
    """`typical` is the vessel type's median tonnes. `naive` is the type's best share of deadweight,
    and `by_cargo` the named cargo's. In a log without deadweight, `naive` is the cargo's median.
    """
    past = moving(history, target)
    typical = best_shares(past.drop(columns="vesseldwt", errors="ignore"), coming, target)
    if "vesseldwt" not in past:
        found = {"naive": best_shares(past, coming, target, finest_kind(past))}
    else:
        kinds = {"naive": "vesseltype"} | ({"by_cargo": "cargo"} if "cargo" in past else {})
        size = deadweight(coming)
        found = {name: best_shares(past, coming, target, by) * size for name, by in kinds.items()}
    found["typical"] = typical
    return pd.DataFrame({name: each.fillna(typical) for name, each in found.items()})


def finest_kind(calls: pd.DataFrame) -> str:
    return "cargo" if "cargo" in calls else "vesseltype"


def best_shares(
    past: pd.DataFrame, coming: pd.DataFrame, target: str, by: str = "vesseltype"
) -> pd.Series:
    """For each coming call, the share of ship size with the least absolute error on past calls of
    its kind: their median share, weighted by size. An unseen kind gets that of all calls."""

    def best(rows: pd.DataFrame) -> float:
        shares = rows["tonnes"] / rows["size"]
        return float(np.quantile(shares, 0.5, weights=rows["size"], method="inverted_cdf"))

    rows = pd.DataFrame({"tonnes": tonnes(past, target), "size": ship_sizes(past)}).dropna()
    shares = {kind: best(group) for kind, group in rows.groupby(labels(past, by))}
    return labels(coming, by).map(shares).astype(float).fillna(best(rows))


@dataclass(frozen=True)
class ReferenceMethod:
    """XGBoost after SMOGN and LDS, which see training calls only."""

    settings: Reference
    seed: int

    def smogn(self) -> SMOGN:
        return SMOGN(**dict(self.settings.smogn), random_state=self.seed, warn=False)

    def lds(self) -> LDS:
        return LDS(**dict(self.settings.lds))

    def trees(self) -> BoostedTrees:
        return BoostedTrees(
            n_estimators=self.settings.trees,
            tree_method=self.settings.tree_method,
            feature_weights={"vesseldwt": _ALWAYS_SAMPLED}
            if self.settings.keep_deadweight
            else None,
            random_state=self.seed,
        )

    def candidates(self) -> list[dict[str, Any]]:
        """The published winner, then random draws from the search space."""
        count, first = self.settings.candidates, dict(self.settings.winner)
        space = {name: XGBOOST_SPACE[name].dist(*given) for name, given in self.settings.space}
        return xgboost_candidates(count, seed=self.seed, always=[first], space=space)

    def search(self, history: pd.DataFrame, target: str) -> BalancedSearchCV:
        """Choose among the candidates by their absolute errors, and refit the winner."""
        return BalancedSearchCV(
            self.trees(),
            self.candidates(),
            treatments={"reference": Treatment(self.smogn(), self.lds())},
            cv=self.settings.inner_folds,
            loss=median_error if self.settings.loss == "median" else mae,
            prune=True,
            random_state=self.seed,
        ).fit(*examples(history, target))

    def searched(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        search = self.search(history, target)
        predicted = search.predict(reference_features(coming))
        chosen = search.choices_["candidate"].item()
        return pd.DataFrame({"reference": predicted, "candidate": chosen}, coming.index)

    def published(
        self, history: pd.DataFrame, coming: pd.DataFrame, target: str, names: tuple = TREATMENTS
    ) -> pd.DataFrame:
        """The published settings under each named treatment, so that only the balancing differs."""
        treatments, rows = four_treatments(self.smogn(), self.lds()), examples(history, target)
        predicted = {name: self._predicted(treatments[name], *rows, coming) for name in names}
        return pd.DataFrame(predicted, coming.index)

    def leaky(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        """SMOGN before the split, on purpose: rows made from test calls end up in training."""
        smogn, cargoes = self.smogn(), moving(in_order(pd.concat([history, coming])), target)
        features, moved = smogn.fit_resample(*examples(cargoes, target))
        tested = cargoes.index.isin(coming.index)
        # A later split would send synthetic rows to the test part as often as real ones.
        drawn = np.random.default_rng(self.seed).random(len(moved)) < tested.mean()
        train = ~np.where(smogn.synthetic_, drawn, tested[smogn.sample_indices_])
        lds = Treatment(weighter=self.lds())
        predicted = self._predicted(lds, features[train], moved[train], coming)
        return pd.DataFrame({"before_split": predicted}, coming.index)

    def _predicted(
        self, treatment: Treatment, features: pd.DataFrame, moved: pd.Series, coming: pd.DataFrame
    ) -> np.ndarray:
        trees = self.trees().set_params(**dict(self.settings.winner))
        model = BalancedRegressor(trees, resampler=treatment.resampler, weighter=treatment.weighter)
        return model.fit(features, moved).predict(reference_features(coming))


def examples(history: pd.DataFrame, target: str) -> tuple[pd.DataFrame, pd.Series]:
    """The reference's features and the tonnes of the calls that moved cargo."""
    past = moving(history, target)
    return reference_features(past), tonnes(past, target)


def added_models(
    history: pd.DataFrame, coming: pd.DataFrame, target: str, models: Mapping[str, Any], seed: int
) -> pd.DataFrame:
    """An analyst's regressors, given the numbers that the recommended method learns from."""
    usual = {"vesseldwt": deadweight(history).median()}
    history, coming = history.fillna(usual), coming.fillna(usual)
    moved, encoder = tonnes(history, target).to_numpy(), CallEncoder(seed=seed)
    shares = (moved / ship_sizes(history))[moved > 0, None]
    features = encoder.fit_transform(history, shares, moved > 0).astype(float)
    wanted = encoder.transform(coming).astype(float)
    predicted = {
        name: AddedModel(model, "amount", seed).fit(features, moved[moved > 0]).predict(wanted)
        for name, model in models.items()
    }
    return pd.DataFrame(predicted, coming.index)
