import pickle
from dataclasses import replace

import pandas as pd
import pytest

from tailwatch.errors import InputError
from tailwatch.overruns import tracking
from tailwatch.report import Report
from tests.overruns.panels import fitted, two_phases

FORECASTS = ["risk", "expected_loss", "delay_p80", "growth_p80", "finish_p50", "reasons"]


def test_every_running_project_of_the_latest_report_is_ranked_by_expected_loss(reports, watch):
    latest = reports[(reports["month"] == "2020-12") & (reports["status"] == "Running")]
    assert set(watch["project_id"]) == set(latest["project_id"])
    assert watch["rank"].tolist() == list(range(1, len(latest) + 1))
    assert watch["expected_loss"].is_monotonic_decreasing


def test_the_list_can_be_ranked_by_risk_and_delay_can_be_priced(study, watch):
    params = study.params.changed(rank_by="risk", delay_cost_percent=50)
    latest = study.panel_["month"] == "2020-12"
    dearer = tracking.ranked(study.history_, latest, study.model_, params)
    assert dearer["risk"].is_monotonic_decreasing
    assert dearer["expected_loss"].sum() > 2 * watch["expected_loss"].sum()


def test_the_portfolio_adds_up_the_list_in_all_and_by_agency(study, watch):
    totals = study.portfolio_.set_index("group")["expected_loss"]
    by_agency = watch.groupby("agency")["expected_loss"].sum().to_dict()
    assert totals["All"] == pytest.approx(watch["expected_loss"].sum())
    assert totals[list(by_agency)].to_dict() == pytest.approx(by_agency)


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


def test_a_doubt_about_the_latest_report_is_shown_on_its_row(study, watch):
    doubted = study.panel_["project_id"] == watch["project_id"][1]
    panel = study.panel_.assign(doubt=pd.Series("Its cost rose tenfold.", doubted.index[doubted]))
    history = replace(study.history_, panel=panel)
    ranked = tracking.ranked(history, panel["month"] == "2020-12", study.model_, study.params)
    listed = tracking.explained(history, ranked, None, study.model_, 20)
    assert listed["doubt"].dropna().to_dict() == {1: "Its cost rose tenfold."}


def test_a_short_panel_is_ranked_by_a_rule_with_no_forecast_and_no_backtest(reports):
    study = fitted(reports, as_of="2016-06")
    assert study.evaluate().backtest.empty
    assert study.predict()["risk"].isna().all()
    assert study.predict()["size"].dropna().is_monotonic_decreasing
    assert "18 of the 27 months needed" in study.dataset_.notes[-1]
    by_risk = fitted(reports, as_of="2016-06", rank_by="risk").predict()
    assert by_risk["completion"].dropna().is_monotonic_increasing


@pytest.mark.parametrize(("chance", "cause"), [(0, "none of"), (1, "nothing tells them apart")])
def test_a_panel_with_one_outcome_says_so_and_is_not_called_short(chance, cause):
    study = fitted(two_phases(0, (chance, 3, 0.1), (chance, 3, 0.1), projects=20))
    assert cause in Report.of(study).summary()


def test_a_project_with_no_size_is_ranked_as_one_of_median_size_and_says_so():
    sizes = {"large": 900, "unknown": None, "middling": 50, "small": 20, "tiny": 10}
    reports = pd.DataFrame({"project_id": list(sizes), "size": sizes.values(), "month": "2024-01"})
    listed = fitted(reports.assign(completion="2030-01")).predict()
    assert listed["project_id"].tolist() == ["large", "middling", "unknown", "small", "tiny"]
    assert listed["caution"][2] == "too little history, no size"
    assert listed["reasons"][2].endswith("size unknown, so ranked as if of median size")


def test_a_project_can_be_followed_by_real_months_and_its_features_have_a_key(study, reports):
    followed, given = study.follow("P007"), reports[reports["project_id"] == "P007"]
    assert followed.index.astype("str").tolist() == given["month"].tolist()
    assert followed["observation_number"].tolist() == list(range(1, len(given) + 1))
    assert {"cost", "baseline_state", "outcome"} <= set(followed)
    known = study.outcomes_.dropna(subset="known_from")
    assert (known["known_from"] >= known["month"] + 12).all()
    assert study.features_[["project_id", "month"]].equals(study.outcomes_[["project_id", "month"]])
    meanings = study.feature_names_.set_index("feature")["meaning"]
    assert meanings["months_to_deadline"] == "months to the deadline"
    assert study.model_.predict(study.features_.tail(3))["risk"].between(0, 1).all()
    with pytest.raises(InputError, match="No report has the project_id 'P999'"):
        study.follow("P999")


def test_the_rank_before_takes_its_median_size_from_no_later_report():
    sizes = {"large": 900, "unknown": None, "middling": 50, "small": 20, "tiny": 10}
    first = pd.DataFrame({"project_id": list(sizes), "size": sizes.values(), "month": "2024-01"})
    giants = pd.DataFrame({"project_id": range(20), "size": 5000}).astype({"project_id": "str"})
    reports = pd.concat([first, pd.concat([first, giants]).assign(month="2024-02")])
    listed = fitted(reports.assign(completion="2030-01")).predict().set_index("project_id")
    assert listed.loc["unknown", "previous_rank"] == 3


def test_the_caution_on_history_follows_the_first_report_that_is_tested(study):
    params = study.params.changed(reference={"first_report": 100})
    listed = tracking.ranked(study.history_, study.panel_["month"] == "2020-12", None, params)
    assert listed["caution"].str.startswith("too little history").all()
