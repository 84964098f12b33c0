"""Imbalanced regression in scikit-learn's style: SMOGN, LDS and searches that tune them."""

from tailwatch.imbalanced.boosting import BoostedTrees, xgboost_candidates
from tailwatch.imbalanced.lds import LDS, lds_bins
from tailwatch.imbalanced.leaning import LeaningRegressor
from tailwatch.imbalanced.relevance import (
    Rarity,
    Relevance,
    beyond_fences,
    rare_rmse_scorer,
    sera_scorer,
)
from tailwatch.imbalanced.search import (
    BalancedRegressor,
    BalancedSearchCV,
    ForwardFolds,
    NestedResult,
    Treatment,
    four_treatments,
    nested_search,
)
from tailwatch.imbalanced.smogn import SMOGN, UnchangedWarning, smogn_bins
from tailwatch.imbalanced.tradeoff import TradeOffSearchCV, graded_treatments
