import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from tailwatch import Overruns
from tailwatch.overruns import findings, tracking
from tailwatch.overruns.features import outlook
from tests.overruns.panels import QUICK, fitted, one_fold, one_project

FORECASTS = ["risk", "expected_loss", "delay_p80", "growth_p80", "finish_p50", "reasons"]


def test_every_running_project_of_the_latest_report_is_ranked_by_expected_loss(reports, watch):
    latest = reports[(reports["month"] == "2020-12") & (reports["status"] == "Running")]
    assert set(watch["project_id"]) == set(latest["project_id"])
    assert watch["rank"].tolist() == list(range(1, len(latest) + 1))
    assert watch["expected_loss"].is_monotonic_decreasing


def test_the_list_can_be_ranked_by_risk_and_delay_can_be_priced(reports, watch):
    dearer = fitted(reports, rank_by="risk", delay_cost_percent=50).predict()
    assert dearer["risk"].is_monotonic_decreasing
    assert dearer["expected_loss"].sum() > 2 * watch["expected_loss"].sum()


def test_no_forecast_finishes_in_the_past_or_costs_less_than_is_spent(study, reports):
    late = reports[reports["month"] == "2020-12"].assign(
        month="2021-01", cost=1000, expenditure=5000, completion="2017-01", status="Running"
    )
    listed = study.predict(late)
    assert (listed["delay_p50"] >= 48).all()
    assert (listed["growth_p50"] >= 4).all()
    assert (listed["finish_p50"] > listed["month"]).all()
    assert (listed["delay_p80"] >= listed["delay_p50"]).all()


def test_a_pickled_study_forecasts_a_report_alone_as_it_does_in_company(study, reports):
    new = reports[(reports["month"] == "2020-12") & (reports["status"] == "Running")]
    new = new.assign(month="2021-01")
    together = study.predict(new).set_index("project_id")[FORECASTS]
    alone = pickle.loads(pickle.dumps(study)).predict(new.head(1)).set_index("project_id")
    pd.testing.assert_frame_equal(alone[FORECASTS], together.loc[alone.index])


def test_a_newcomer_is_ranked_with_a_caution_and_the_absent_and_empty_are_not(reports, watch):
    newcomer = {"project_id": "New", "month": "2020-12", "status": "Running", "sector": "Space"}
    absentee = newcomer | {"project_id": "Quiet", "month": "2020-10"}
    more = pd.concat([reports, pd.DataFrame([newcomer, absentee])], ignore_index=True)
    emptied, undated = watch["project_id"].head(2)
    latest = more["month"] == "2020-12"
    more.loc[latest & (more["project_id"] == emptied), "cost":] = None
    more.loc[latest & (more["project_id"] == undated), "completion"] = None
    study = fitted(more)
    listed = study.predict().set_index("project_id")
    assert listed.loc["New", "caution"] == "too little history, date left blank, no cost"
    assert 0 < listed.loc["New", "risk"] < 1
    assert listed.loc[undated, "rank"] <= 5
    assert "date left blank" in listed.loc[undated, "caution"]
    assert {"Quiet", emptied} <= set(study.unreported_["project_id"]) - set(listed.index)


def test_a_short_panel_is_ranked_by_a_rule_with_no_forecast_and_no_backtest(reports):
    study = fitted(reports, as_of="2016-06")
    assert study.evaluate().backtest.empty
    assert study.predict()["risk"].isna().all()
    assert study.predict()["size"].dropna().is_monotonic_decreasing
    assert "18 of the 27 months needed" in study.dataset_.notes[-1]
    by_risk = fitted(reports, as_of="2016-06", rank_by="risk").predict()
    assert by_risk["completion"].dropna().is_monotonic_increasing


def steady(growth, projects=80, months=60):
    """Projects whose costs grow by `growth` each month, and whose dates never move."""
    grid = pd.MultiIndex.from_product(
        [range(projects), pd.period_range("2015-01", periods=months, freq="M").astype("str")],
        names=["project_id", "month"],
    ).to_frame(index=False)
    cost = 100 * np.broadcast_to(1 + growth, (projects, months)).cumprod(axis=1)
    return grid.assign(
        cost=cost.ravel(), completion=(2030 + grid["project_id"] % 9).astype("str") + "-01"
    )


@pytest.mark.parametrize(("growth", "cause"), [(0, "none of"), (0.02, "nothing tells them apart")])
def test_a_panel_with_one_outcome_says_so_and_is_not_called_short(growth, cause):
    study = fitted(steady(growth))
    assert cause in findings.finding(study, study.predict().assign(headline=True))[0]


def test_overruns_at_random_earn_no_more_claims_of_skill_than_chance_gives():
    claims = 0
    for seed in range(3):
        study = fitted(steady(0.1 * (np.random.default_rng(seed).random((80, 60)) < 0.04)))
        assert not study.model_.validation_.skilful
        claims += " ".join(findings.trust(study.evaluate())).count("clearly better")
    assert claims <= 1  # of twelve verdicts, each with a chance of one in forty


def test_own_columns_are_learnt_from_and_carried():
    troubled = np.arange(80) % 3 == 0
    rises = np.random.default_rng(0).random((80, 60)) < np.where(troubled, 0.1, 0.02)[:, None]
    phase = np.repeat(np.where(troubled, "Design", "Build"), 60)
    reports = steady(0.06 * rises).assign(Phase=phase, Contact="Desk 7")
    listed = fitted(reports, data={"features": ["Phase"], "carry": ["Contact", "Phase"]}).predict()
    risk = listed.groupby("Phase")["risk"].mean()
    assert risk["Design"] > risk["Build"] + 0.2
    assert listed["reasons"].str.contains("Phase: Design").equals(listed["Phase"] == "Design")
    assert (listed["Contact"] == "Desk 7").all()


def test_an_added_model_is_in_every_comparison(reports):
    study = Overruns(folds=one_fold("2019-06"), **QUICK).add_model("Mine", LogisticRegression())
    found = study.fit(reports).evaluate()
    assert found.backtest["Mine"].between(0, 1).all()
    for methods in (found.scores["method"], found.capacity["method"], found.lists.paired.methods):
        assert "Mine" in list(methods)


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ((0.1, 0.5), "cost 23% above the original, last raised in this report; no building"),
        ((0.5, -0.5), "no building reported for 4 months; 3 months behind its first date"),
    ],
)
def test_reasons_open_with_the_deadline_then_give_the_strongest_warnings(effects, expected):
    panel = one_project(
        ["2020-01", "2020-05"],
        cost=[100, 123],
        completion=["2020-02", "2020-05"],
        physical_progress=[42, 42],
    )
    facts = outlook.build(panel).join(panel[["expenditure", "physical_progress"]]).tail(1)
    effects = pd.DataFrame([effects], columns=["built_months_idle", "cost_growth_so_far"])
    assert tracking.reasons(facts, effects, 12)[0].startswith(
        f"due this month, 42% built; {expected}"
    )
