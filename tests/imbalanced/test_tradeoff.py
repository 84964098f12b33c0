import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge

from tailwatch.evaluation.regression import rmse
from tailwatch.imbalanced import (
    LDS,
    SMOGN,
    TradeOffSearchCV,
    Treatment,
    beyond_fences,
    graded_treatments,
)
from tailwatch.imbalanced.tradeoff import TradeOff, column_rmse, pick_members
from tests.imbalanced.tables import skewed


def search(estimator, candidates=({},), **settings):
    treatments = graded_treatments(SMOGN(random_state=0), LDS())
    return TradeOffSearchCV(estimator, candidates, treatments=treatments, **settings)


def with_errors(*ratios):
    """Predictions of 100 zeros, the last rare, with these (overall, rare) RMSEs."""
    columns = [[((100 * o**2 - r**2) / 99) ** 0.5] * 99 + [r] for o, r in ratios]
    return np.array(columns).T


@pytest.mark.parametrize(
    ("offers", "best"),
    [
        ([(1.04, 0.9)], 1),
        ([(1.04, 0.95)], 0),  # 4% overall must buy 7%
        ([(1.06, 0.1)], 0),  # past the tolerance, whatever it buys
        ([(1.04, 0.9), (1.01, 0.92), (1.06, 0.1)], 2),
    ],
)
def test_the_best_trade_pays_its_price_within_the_tolerance(offers, best):
    trade = TradeOff(np.zeros(100), np.ones(100), np.arange(100) == 99, tolerance=0.05)
    predicted = with_errors((1, 1), *offers)
    ratios = [trade.ratio(predicted, weights) for weights in (1, trade.weights)]
    assert np.transpose(ratios)[1:] == pytest.approx(np.array(offers))
    assert trade.best(predicted) == best


def test_without_rare_rows_the_baseline_stands():
    trade = TradeOff(np.zeros(100), np.ones(100), np.zeros(100), tolerance=0.05)
    assert trade.best(with_errors((1, 1), (0.99, 1))) == 0


def test_members_are_picked_for_their_average_starting_among_the_first():
    predicted = np.array([[4.0, 1, -2, 6]])
    picks = pick_members(
        predicted,
        lambda averages: column_rmse(averages, np.zeros(1)),
        3,
        first=np.array([0, 3]),
        later=np.arange(4),
    )
    assert picks == [0, 2, 2]


def test_plain_is_tuned_for_overall_error_and_only_its_best_are_treated():
    X, y = skewed()
    constants = {"constant": [-50, 40, y.mean(), 30]}
    fitted = search(DummyRegressor(strategy="constant"), constants, shortlist=1).fit(X, y)
    assert set(fitted.choices_["candidate"]) == {2}
    assert fitted.best_treatment_ == "plain"


def test_a_wider_tolerance_buys_less_rare_error_on_new_rows():
    X, y = skewed(4000)
    X, rare = X[["size"]], beyond_fences(y)[2000:]
    errors = {}
    for tolerance in (0, 0.1):
        fitted = search(Ridge(), tolerance=tolerance).fit(X[:2000], y[:2000])
        predicted = fitted.predict(X[2000:])
        errors[tolerance] = np.array([rmse(y[2000:], predicted, w) for w in (None, rare)])
    overall, on_rare = errors[0.1] / errors[0]
    assert 1 < overall < 1.1
    assert on_rare < 0.95


def test_a_treatment_starts_from_its_best_strength():
    X, y = skewed(1000)
    treatments = {"lds": {"none": Treatment(), "some": Treatment(weighter=LDS(power=0.3))}}
    tuned = TradeOffSearchCV(Ridge(), {"alpha": [1, 2]}, treatments=treatments, tolerance=1)
    assert tuned.fit(X[["size"]], y).choices_.loc["lds", "strength"].iloc[0] == "some"
    rare = tuned.validated_.query("rare == 1")
    assert (rare["actual"] - rare["plain"]).mean() > 1  # a line falls short of an exponential
