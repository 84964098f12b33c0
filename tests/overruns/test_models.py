import numpy as np
import pandas as pd
import pytest

from tailwatch.errors import InputError
from tailwatch.overruns import evaluate
from tailwatch.overruns.models import rules, training
from tailwatch.overruns.models.hazard import Hazard
from tailwatch.overruns.models.ranks import Ranks
from tailwatch.overruns.models.reference import ReferenceModel
from tailwatch.overruns.timeline import month_number


def test_rules_alert_at_their_thresholds_and_never_on_a_blank():
    features = pd.DataFrame(
        [
            (0.90, 0, 1.0, 0.5, -1.0, 3),
            (0.89, 12, 0.0, 1.0, 0.0, -2),
            (0.89, 11, 1.0, 0.49, 0.0, 0),
            (np.nan, np.nan, np.nan, np.nan, -1.1, 9),
            (np.nan, np.nan, np.nan, np.nan, np.nan, 9),
        ],
        columns=[
            *("expenditure_to_baseline", "schedule_deviation_months"),
            *("V_fin_1m", "EWMA_V_fin", "Z_peer_V_fin", "months_to_deadline"),
        ],
    )
    scores = rules.scores(features)
    assert scores["baseline_state"].tolist() == [0.8, 0.8, 0.2, 0.2, 0.2]
    assert scores["baseline_kinetic"].tolist() == [0.2, 0.8, 0.8, 0.8, 0.2]
    assert scores["deadline"].tolist() == [-3, 2, 0, -9, -9]


def test_the_hazard_model_recovers_a_known_law_from_unfinished_quarterly_windows():
    rng, rows = np.random.default_rng(0), 20_000
    signal = rng.choice([-1.0, 1.0], rows)
    chance = rng.random(rows)
    wait = chance / (1 - chance) / (0.1 * np.exp(signal))  # the odds by month k are 0.1 k e^signal
    followed = rng.choice([3, 6, 9, 12], rows)
    shown = np.ceil(wait / 3) * 3
    struck = shown <= followed
    lessons = pd.DataFrame(
        {"struck": struck, "clear": np.where(struck, shown - 3, followed), "struck_by": shown}
    )
    hazard = Hazard(12, penalty=1).fit(
        signal[:, None], np.full(rows, 200.0), lessons, np.ones(rows), np.array([False])
    )
    odds = hazard.odds(np.array([[-1.0], [1.0]]), np.full(2, 200.0))
    np.testing.assert_allclose(odds, 0.1 * np.outer(np.exp([-1, 1]), range(13)), rtol=0.08)


@pytest.mark.parametrize(("rising", "sign"), [(False, -1), (True, 0)])
def test_a_rising_input_never_lowers_the_hazard(rising, sign):
    signal = np.tile([-1.0, 1.0], 50)
    lessons = pd.DataFrame({"struck": signal < 0, "clear": 12 * (signal > 0), "struck_by": 12})
    hazard = Hazard(12, penalty=1)
    hazard.fit(signal[:, None], np.zeros(100), lessons, np.ones(100), np.array([rising]))
    assert np.sign(hazard.weights_[0]) == sign


def test_ranks_are_symmetric_bounded_and_neutral_for_blanks():
    ranks = Ranks(pd.DataFrame({"varied": [1.0, 2, 3], "constant": 5.0, "blank": np.nan}))
    scores = ranks(pd.DataFrame({"varied": [1, 2, 3, np.nan, 1e30], "constant": 9.0}))
    assert scores[:, 0] / 0.3 == pytest.approx([-0.967, 0, 0.967, 0, 2.576], abs=1e-3)
    assert not scores[:, 1:].any()


def reference_risks(study, **settings):
    model = ReferenceModel(study.models["reference"].settings.changed(**settings), seed=0)
    features = study.history.features
    material = training.material(model, features, study.history.lessons(month_number("2020-01")))
    return model, material, training.fit_predict(model, *material, features)["risk"]


def test_the_reference_really_subsamples(study):
    assert not reference_risks(study, subsample=0.5)[2].equals(
        reference_risks(study, subsample=1)[2]
    )


def test_the_order_of_columns_at_prediction_does_not_matter(study):
    model, material, risks = reference_risks(study)
    reordered = study.history.features.iloc[:, ::-1]
    assert training.fit_predict(model, *material, reordered)["risk"].equals(risks)


@pytest.mark.parametrize("name", ["reference", "recommended"])
def test_every_fit_runs_the_guard(study, name):
    model, history = study.models[name], study.history
    features, lessons = training.material(model, history.features, history.lessons(10_000))
    with pytest.raises(InputError, match="outcome"):
        training.fit_predict(model, features.assign(outcome=1), lessons, features)


def test_the_three_risks_agree_with_each_other(backtest):
    risk, kinds = backtest["recommended"], backtest[["cost_risk", "schedule_risk"]]
    assert risk.between(0, 1, inclusive="neither").all()
    assert (kinds.max(axis=1) <= risk).all()
    assert (kinds.sum(axis=1) >= risk - 1e-12).all()
    assert backtest["months_to_event"].between(1, 12).all()


def test_where_only_the_deadline_matters_the_model_keeps_up_with_the_rule(backtest):
    pooled = evaluate.overall(backtest, seed=0)
    assert pooled.scores.loc["recommended", "roc_auc"].value > 0.65
    assert pooled.gains.loc[("recommended", "deadline"), "roc_auc"].high > 0
    assert pooled.gains.loc[("recommended", "base_rate"), "brier"].high < 0
