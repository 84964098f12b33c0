"""Imbalanced regression in scikit-learn's style: SMOGN, LDS and a search that keeps them honest."""

from tailwatch.imbalanced.boosting import BoostedTrees, xgboost_candidates
from tailwatch.imbalanced.effects import lds_bins, smogn_bins
from tailwatch.imbalanced.folds import ForwardFolds
from tailwatch.imbalanced.forest import LeafMembers, find_leaves, forest_mean, leaf_means
from tailwatch.imbalanced.lds import LDS
from tailwatch.imbalanced.leaning import LeaningRegressor
from tailwatch.imbalanced.nested import NestedResult, nested_search
from tailwatch.imbalanced.relevance import Rarity, Relevance, beyond_fences
from tailwatch.imbalanced.scoring import rare_rmse_scorer, sera_scorer
from tailwatch.imbalanced.search import BalancedSearchCV
from tailwatch.imbalanced.smogn import SMOGN, UnchangedWarning
from tailwatch.imbalanced.tradeoff import TradeOffSearchCV
from tailwatch.imbalanced.treatment import (
    BalancedRegressor,
    Treatment,
    four_treatments,
    graded_treatments,
)

__all__ = [
    "LDS",
    "SMOGN",
    "BalancedRegressor",
    "BalancedSearchCV",
    "BoostedTrees",
    "ForwardFolds",
    "LeafMembers",
    "LeaningRegressor",
    "NestedResult",
    "Rarity",
    "Relevance",
    "TradeOffSearchCV",
    "Treatment",
    "UnchangedWarning",
    "beyond_fences",
    "find_leaves",
    "forest_mean",
    "four_treatments",
    "graded_treatments",
    "lds_bins",
    "leaf_means",
    "nested_search",
    "rare_rmse_scorer",
    "sera_scorer",
    "smogn_bins",
    "xgboost_candidates",
]
