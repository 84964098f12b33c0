"""Imbalanced regression in scikit-learn's style: SMOGN, LDS and a search that keeps them honest."""

from tailwatch.imbalanced.boosting import BoostedTrees, xgboost_candidates
from tailwatch.imbalanced.folds import ForwardFolds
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
    "LeaningRegressor",
    "NestedResult",
    "Rarity",
    "Relevance",
    "TradeOffSearchCV",
    "Treatment",
    "UnchangedWarning",
    "beyond_fences",
    "four_treatments",
    "graded_treatments",
    "nested_search",
    "rare_rmse_scorer",
    "sera_scorer",
    "xgboost_candidates",
]
