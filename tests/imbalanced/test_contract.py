import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    BalancedRegressor,
    BalancedSearchCV,
    BoostedTrees,
    LeaningRegressor,
    Rarity,
    TradeOffSearchCV,
    Treatment,
    rare_rmse_scorer,
    sera_scorer,
)
from tests.imbalanced.tables import skewed

BOTH = Treatment(SMOGN(random_state=0), LDS())
ESTIMATORS = [
    SMOGN(),
    LDS(),
    BoostedTrees(n_estimators=20, learning_rate=0.3),
    BalancedRegressor(Ridge(), resampler=BOTH.resampler, weighter=BOTH.weighter),
    BalancedSearchCV(Ridge(), treatments={"both": BOTH}, cv=2),
    TradeOffSearchCV(Ridge(), treatments={"both": {"full": BOTH}}, cv=2),
    LeaningRegressor(Ridge(), cv=2),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_scikit_learns_own_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_an_estimator_displays_briefly_and_its_help_lists_its_attributes(estimator):
    shown, _ = DisplayFormatter().format(estimator)
    assert sum(map(len, shown.values())) < 500
    assert "Attributes" in estimator.__doc__


def test_scorers_give_minus_the_error_on_rare_rows():
    X, y = np.zeros((4, 1)), np.array([0, 5, 10, 20])
    zero = DummyRegressor(strategy="constant", constant=0).fit(X, y)
    rarity = Rarity(points=[(0, 0), (10, 1)])
    assert sera_scorer(rarity=rarity)(zero, X, y) == -(0.5 * 25 + 100 + 400)
    assert rare_rmse_scorer(rarity=rarity)(zero, X, y) == pytest.approx(-(250**0.5))
    # Among the numbers 0 to 8 the upper fence is 12.
    assert rare_rmse_scorer(range(9))(zero, X, y) == -20


@pytest.mark.parametrize("scorer", [sera_scorer, rare_rmse_scorer])
def test_a_grid_search_by_either_scorer_favours_weights_on_rare_rows(scorer):
    X, y = skewed()
    model = BalancedRegressor(Ridge(), weighter=LDS())
    for scoring in (scorer(), scorer(y)):
        search = GridSearchCV(model, {"weighter__power": [0, 0.5]}, scoring=scoring)
        assert search.fit(X[["size"]], y).best_params_ == {"weighter__power": 0.5}


def test_a_fold_without_rare_rows_does_not_spoil_the_score():
    y = np.r_[np.linspace(0, 1, 39), 50]
    scores = cross_val_score(Ridge(), y[:, None], y, scoring=rare_rmse_scorer(y), cv=KFold(2))
    assert scores[0] == 0 > scores[1]
