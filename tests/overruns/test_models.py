from copy import copy

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import roc_auc_score

from tailwatch.errors import InputError
from tailwatch.overruns.features.reference import baselines
from tailwatch.overruns.history import Past, month_number
from tailwatch.overruns.models import recommended
from tailwatch.overruns.models.estimators import (
    Encoded,
    Encoder,
    Hazard,
    PoissonRegression,
    Severity,
)
from tailwatch.overruns.params import Recommended, Reference
from tailwatch.overruns.walkforward import ReferenceModel
from tests.overruns.panels import assembled, history_of, two_phases


def test_rules_alert_at_their_thresholds_and_never_on_a_blank():
    features = pd.DataFrame(
        [
            (0.90, 0, 1.0, 0.5, -1.0),
            (0.89, 12, 0.0, 1.0, 0.0),
            (0.89, 11, 1.0, 0.49, 0.0),
            (np.nan, np.nan, np.nan, np.nan, -1.1),
            (np.nan, np.nan, np.nan, np.nan, np.nan),
        ],
        columns=[
            *("expenditure_to_baseline", "schedule_deviation_months"),
            *("V_fin_1m", "EWMA_V_fin", "Z_peer_V_fin"),
        ],
    )
    scores = baselines(features)
    assert scores["baseline_state"].tolist() == [0.8, 0.8, 0.2, 0.2, 0.2]
    assert scores["baseline_kinetic"].tolist() == [0.2, 0.8, 0.8, 0.8, 0.2]
    changed = Reference(late_at_least=11, spent_at_least=1, peer_z_below=-2, quiet_score=0)
    assert baselines(features, changed).T.to_numpy().tolist() == [
        [0, 0.8, 0.8, 0, 0],
        [0, 0.8, 0.8, 0, 0],
    ]


def test_the_hazard_model_recovers_a_known_law_from_unfinished_quarterly_windows():
    rng, rows = np.random.default_rng(0), 20_000
    signal = rng.choice([-1.0, 1.0], rows)
    chance = rng.random(rows)
    wait = chance / (1 - chance) / (0.1 * np.exp(signal))  # the odds by month k are 0.1 k e^signal
    observed = rng.choice([3, 6, 9, 12], rows)
    shown = np.ceil(wait / 3) * 3
    event = shown <= observed
    waits = pd.DataFrame(
        {"event": event, "event_free": np.where(event, shown - 3, observed), "event_by": shown}
    )
    hazard = Hazard(12, penalty=1, stiffness=1).fit(
        Encoded(signal[:, None], np.full(rows, 200.0)), waits
    )
    both = Encoded(np.array([[-1.0], [1.0]]), np.full(2, 200.0))
    odds = np.column_stack([hazard.odds(both, within) for within in range(13)])
    assert [hazard.wait(both, 0.13)[0], hazard.wait(both, 1.5)[1]] == [4, 6]
    np.testing.assert_allclose(odds, 0.1 * np.outer(np.exp([-1, 1]), range(13)), rtol=0.08)


@pytest.mark.parametrize(("rising", "sign"), [(False, -1), (True, 0)])
def test_a_rising_input_never_lowers_the_hazard(rising, sign):
    signal = np.tile([-1.0, 1.0], 50)
    waits = pd.DataFrame({"event": signal < 0, "event_free": 12 * (signal > 0), "event_by": 12})
    hazard = Hazard(12, penalty=1, stiffness=1)
    hazard.fit(Encoded(signal[:, None], np.zeros(100)), waits, np.array([rising]))
    assert np.sign(hazard.effects_[0]) == sign


def test_inputs_are_symmetric_bounded_and_neutral_for_blanks(study):
    inputs = Encoder(study.history_.features.iloc[[0] * 3].assign(age=[1.0, 2, 3]))
    scores = inputs(study.history_.features.head().assign(age=[1, 2, 3, np.nan, 1e30])).values
    assert inputs.names == ["age"]
    assert scores[:, 0] / 0.3 == pytest.approx([-0.967, 0, 0.967, 0, 2.576], abs=1e-3)


def reference(study, **settings):
    model = ReferenceModel(study.params.reference.changed(**settings), seed=0)
    return model.fit(Past(study.history_, month_number("2020-01")))


def test_the_reference_really_subsamples(study):
    half, whole = (reference(study, subsample=s).predict(study.history_.features) for s in (0.5, 1))
    assert not half.equals(whole)
    assert (
        reference(study, subsample=0.5, subsample_freq=0)
        .predict(study.history_.features)
        .equals(whole)
    )


def test_the_order_of_columns_at_prediction_does_not_matter(study):
    features = study.history_.features
    for model in (reference(study), study.model_):
        assert model.predict(features.iloc[:, ::-1]).equals(model.predict(features))


@pytest.mark.parametrize("name", ["outcome", "event_month", "Future_cost", "is_overrun", "colour"])
def test_every_fit_of_the_reference_refuses_outcomes_and_what_is_off_the_whitelist(study, name):
    model = ReferenceModel(Reference.model_construct(features=("C_base", name)), seed=0)
    with pytest.raises(InputError, match=name):
        model.fit(Past(study.history_, 10_000))


def test_an_unfinished_project_counts_against_a_finish_forecast_only_as_far_as_it_was_watched():
    rows = pd.DataFrame(
        [(7, 20, 9, 3), (np.nan, 10, 30, 4)],
        columns=["months_to_finish", "months_watched", "months_to_finish_p50", "months_stated"],
    )
    assert [miss.tolist() for miss in recommended.finish_errors(rows)] == [[2, 0], [4, 6]]


MONTHS = st.floats(0, 200) | st.just(np.nan)


@given(st.integers(-60, 200) | st.just(np.nan), st.floats(0, 90), st.floats(0, 90), MONTHS, MONTHS)
def test_a_due_date_its_delays_and_its_finishes_agree(left, delay, more, finish, later):
    raw = {"delay_p50": delay, "delay_p80": delay + more, "growth_p50": 0.0, "growth_p80": 0.0}
    raw |= {"months_to_finish_p50": finish, "months_to_finish_p80": later}
    features = pd.DataFrame({"months_to_deadline": [left], "spent": np.nan})
    row = pd.DataFrame(recommended.consistent(raw, features)).iloc[0]
    assert row["delay_p50"] <= row["delay_p80"]
    assert not left + row["delay_p50"] < 0
    p50, p80 = row["months_to_finish_p50"], row["months_to_finish_p80"]
    assert np.isnan(p80) or 1 <= p50 <= p80
    for label in ("p50", "p80"):
        gap = row[f"months_to_finish_{label}"] - left - row[f"delay_{label}"]
        assert np.isnan(gap) or -1e-9 <= gap < 25
    if 1 <= left + delay + 1 <= finish <= min(left + delay + 24, 180) and left >= 0:
        assert p50 == finish


@pytest.mark.parametrize("by_rule", [(), ("finish",), ("delay",), recommended.FIGURES])
def test_every_projects_dates_agree_whoever_gives_each_figure(study, by_rule):
    model = copy(study.model_)
    model.by_rule_ = [*model.by_rule_, *by_rule]
    rows = model.predict(study.history_.features)
    for label in ("p50", "p80"):
        date = study.history_.features["months_to_deadline"] + rows[f"delay_{label}"]
        gap = (rows[f"months_to_finish_{label}"] - date).dropna()
        assert len(gap) > 100
        assert gap.between(0, 25).all()


def test_the_steps_lead_to_the_risk_that_is_given(study):
    model, features = study.model_, study.history_.features.tail(9)
    steps, curve = model.steps(features), model.hazard_curve(features)
    assert steps["model"].equals(model.predict(features)["risk"])
    assert curve.loc[12].to_numpy() == pytest.approx(steps["hazard"].to_numpy())
    assert (curve.diff().dropna() > 0).all(axis=None)


@pytest.mark.parametrize("elasticity", [0, -0.5])
def test_growth_follows_size_only_as_far_as_it_did_in_the_past(elasticity):
    rng, size = np.random.default_rng(0), np.geomspace(1, 1000, 2000)
    growth = 0.3 * size**elasticity * rng.uniform(0.5, 1.5, 2000)
    severity = Severity(np.log(size)[:, None], growth, [0], cap=1, repeats=1)
    found = severity.predict(np.log([[1], [1000], [1e9]]), np.full(3, 0.5))["mean"]
    assert found == pytest.approx(0.5 * 0.3 * np.array([1, 1000, 1000]) ** float(elasticity), 0.1)


def test_the_regression_of_amounts_matches_scikit_learn():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(300, 3))
    target = rng.gamma(2, np.exp(inputs @ [0.5, -0.3, 0]))
    target /= target.mean()
    ours = PoissonRegression(inputs, target, repeats=2)
    theirs = PoissonRegressor(alpha=12 * 2 * target.var() / 300).fit(inputs, target)
    assert ours.level * ours.scale(inputs) == pytest.approx(theirs.predict(inputs), rel=0.01)


@pytest.mark.parametrize("risk", [0.05, 0.3, 0.6, 0.95])
def test_the_quantiles_are_those_of_the_mixture_of_overruns_and_sound_reports(risk):
    overran, sound = np.repeat([0, 3, 6, 12, 30], 20), np.repeat([0, 1, 2], [45, 25, 30])
    severity = Severity(np.zeros((100, 1)), overran, sound, cap=120, repeats=1)
    found = severity.predict(np.zeros((1, 1)), np.array([risk]))
    both, weights = np.r_[overran, sound], np.repeat([risk, 1 - risk], 100)
    expected = np.quantile(both, [0.5, 0.8], weights=weights, method="inverted_cdf")
    assert [*found["p50"], *found["p80"]] == pytest.approx(expected)
    assert found["mean"] == pytest.approx(np.average(both, weights=weights))
    assert found["sd"][0] ** 2 == pytest.approx(np.cov(both, aweights=weights, ddof=0))


def test_trees_find_an_interaction_that_the_hazard_model_cannot():
    reports = two_phases(0, (0.5, 6, 0.1), (0.02, 6, 0.1), projects=600, months=18)
    left = reports["project_id"] % 2
    right = (reports.pop("Phase") == "Design") ^ left
    history = history_of(assembled(reports).assign(own_left=left, own_right=right))
    model = recommended.RecommendedModel(Recommended(), 12, seed=0)
    first = history.features[history.panel["month"] == "2015-01"]
    risks = model.fit(Past(history, month_number("2016-04"))).steps(first)
    troubled = np.arange(600) % 3 == 0
    assert roc_auc_score(troubled, risks["model"]) > 0.9 > roc_auc_score(troubled, risks["hazard"])


def test_the_three_risks_agree_with_each_other(backtest):
    risk, kinds = backtest["recommended"], backtest[["cost_risk", "schedule_risk"]]
    assert risk.between(0, 1, inclusive="neither").all()
    assert (kinds.max(axis=1) <= risk).all()
    assert (kinds.sum(axis=1) >= risk - 1e-12).all()


def test_where_only_the_deadline_matters_the_model_keeps_up_with_the_rule(evidence):
    pooled = evidence.pooled
    assert pooled.estimate("roc_auc", "recommended").value > 0.65
    assert pooled.difference("roc_auc", "recommended", "deadline").high > 0
    assert pooled.difference("brier", "recommended", "base_rate").high < 0
