"""What the forecast is compared with: rules of thumb, the reference method and added models.

Each is a method of the backtest: from a `history` and a target, columns for the `coming` calls.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tailwatch import imbalanced
from tailwatch.base.additions import AddedModel
from tailwatch.cargo.calls import deadweight, in_order, moving, tonnes
from tailwatch.cargo.features import CallEncoder, reference_features, ship_sizes
from tailwatch.cargo.models import best_shares
from tailwatch.cargo.params import Reference
from tailwatch.evaluation.regression import mae, median_error
from tailwatch.imbalanced import LDS, SMOGN, BalancedSearchCV, BoostedTrees, Treatment
from tailwatch.imbalanced.boosting import XGBOOST_SPACE

_ALWAYS_SAMPLED: Any = {"vesseldwt": 1e6}  # its weight in column sampling; the others have 1


def rules(history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
    """`typical` is the vessel type's median tonnes. `naive` is the type's best share of deadweight,
    and `by_cargo` the named cargo's. In a log without deadweight, `naive` is the cargo's median.
    """
    past = moving(history, target)
    shares = partial(best_shares, coming=coming, target=target)
    typical = shares(past.drop(columns="vesseldwt", errors="ignore"), by="vesseltype")
    if "vesseldwt" not in past:
        return pd.DataFrame({"naive": shares(past), "typical": typical})
    kinds = {"naive": "vesseltype"} | ({"by_cargo": "cargo"} if "cargo" in past else {})
    found = {name: shares(past, by=by) * deadweight(coming) for name, by in kinds.items()}
    return pd.DataFrame(found).apply(pd.Series.fillna, value=typical).assign(typical=typical)


@dataclass(frozen=True)
class ReferenceMethod:
    """XGBoost after SMOGN and LDS, which see training calls only."""

    settings: Reference
    seed: int

    def balancing(self) -> Treatment:
        smogn = SMOGN(**dict(self.settings.smogn), random_state=self.seed, warn=False)
        return Treatment(smogn, LDS(**dict(self.settings.lds)))

    def trees(self) -> BoostedTrees:
        return BoostedTrees(
            n_estimators=self.settings.trees,
            tree_method=self.settings.tree_method,
            feature_weights=_ALWAYS_SAMPLED if self.settings.keep_deadweight else None,
            random_state=self.seed,
        )

    def candidates(self) -> list[dict[str, Any]]:
        """The published winner, then random draws from the search space."""
        count, first = self.settings.candidates, dict(self.settings.winner)
        space = {name: XGBOOST_SPACE[name].dist(*given) for name, given in self.settings.space}
        return imbalanced.xgboost_candidates(count, seed=self.seed, always=[first], space=space)

    def search(self, history: pd.DataFrame, target: str) -> BalancedSearchCV:
        """Choose among the candidates by their absolute errors, and refit the winner."""
        return BalancedSearchCV(
            self.trees(),
            self.candidates(),
            treatments={"reference": self.balancing()},
            cv=self.settings.inner_folds,
            loss=median_error if self.settings.loss == "median" else mae,
            prune=True,
            random_state=self.seed,
        ).fit(*examples(history, target))

    def searched(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        search = self.search(history, target)
        predicted, chosen = search.predict(reference_features(coming)), search.choices_["candidate"]
        return pd.DataFrame({"reference": predicted, "candidate": chosen.item()}, coming.index)

    def published(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        """The published winner, without a search."""
        rows = examples(history, target)
        return self._winner(self.balancing(), *rows, coming).to_frame("reference")

    def treated(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        """The published winner with neither balancing, each and both."""
        both, rows = self.balancing(), examples(history, target)
        four = imbalanced.four_treatments(both.resampler, both.weighter)
        return pd.DataFrame({n: self._winner(each, *rows, coming) for n, each in four.items()})

    def leaky(self, history: pd.DataFrame, coming: pd.DataFrame, target: str) -> pd.DataFrame:
        """SMOGN before the split, on purpose: rows made from test calls end up in training."""
        both, cargoes = self.balancing(), moving(in_order(pd.concat([history, coming])), target)
        smogn, tested = both.resampler, cargoes.index.isin(coming.index)
        features, moved = smogn.fit_resample(*examples(cargoes, target))
        # A later split would send synthetic rows to the test part as often as real ones.
        drawn = np.random.default_rng(self.seed).random(len(moved)) < tested.mean()
        train = ~np.where(smogn.synthetic_, drawn, tested[smogn.sample_indices_])
        lds = Treatment(weighter=both.weighter)
        return self._winner(lds, features[train], moved[train], coming).to_frame("before_split")

    def _winner(
        self, treatment: Treatment, features: pd.DataFrame, moved: pd.Series, coming: pd.DataFrame
    ) -> pd.Series:
        trees = self.trees().set_params(**dict(self.settings.winner))
        model = imbalanced.BalancedRegressor(trees, **vars(treatment)).fit(features, moved)
        return pd.Series(model.predict(reference_features(coming)), coming.index)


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
    past = moving(history, target)
    moved = tonnes(past, target)
    encoder = CallEncoder(history, (moved / ship_sizes(past)).to_frame(), seed)
    features, wanted = encoder.training.astype(float), encoder.transform(coming).astype(float)
    fitted = {n: AddedModel(m, "amount", seed).fit(features, moved) for n, m in models.items()}
    return pd.DataFrame({name: each.predict(wanted) for name, each in fitted.items()}, coming.index)
