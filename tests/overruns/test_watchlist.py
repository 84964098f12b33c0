from dataclasses import replace

import numpy as np
import pandas as pd

from tailwatch.overruns import reasons, watchlist
from tailwatch.overruns.features import outlook
from tests.overruns.panels import one_project, params_for
from tests.overruns.study import Study


def test_every_running_project_of_the_latest_report_is_ranked_with_three_reasons(reports, watch):
    latest = reports[(reports["month"] == "2020-12") & (reports["status"] == "Running")]
    projects = watch.projects
    assert set(projects["project_id"]) == set(latest["project_id"])
    assert projects["rank"].tolist() == list(range(1, len(latest) + 1))
    assert projects["risk"].is_monotonic_decreasing
    assert (projects["reasons"].str.count("; ") == 2).all()


def test_a_newcomer_is_ranked_and_marked_and_an_absentee_is_named(reports, tmp_path):
    newcomer = {"project_id": "New", "month": "2020-12", "status": "Running", "sector": "Space"}
    absentee = newcomer | {"project_id": "Quiet", "month": "2020-10"}
    more = pd.concat([reports, pd.DataFrame([newcomer, absentee])])
    watch = Study(params_for(more, tmp_path)).watch()
    row = watch.projects.set_index("project_id").loc["New"]
    assert row["caution"] == "too little history, date left blank, no cost"
    assert 0 < row["risk"] < 1
    assert row["name"] == "New"
    assert "Quiet" in watch.unreported["project_id"].tolist()


def test_leaving_the_date_blank_does_not_take_a_project_off_the_list(reports, watch, tmp_path):
    first = watch.projects.iloc[0]
    latest = (reports["project_id"] == first["project_id"]) & (reports["month"] == "2020-12")
    blanked = reports.assign(completion=reports["completion"].mask(latest))
    projects = Study(params_for(blanked, tmp_path)).watch().projects
    row = projects.set_index("project_id").loc[first["project_id"]]
    assert row["rank"] <= 5
    assert "date left blank" in row["caution"]


def test_a_short_panel_is_ranked_by_deadline_with_no_risk_and_no_backtest(reports, tmp_path):
    study = Study(params_for(reports, tmp_path, as_of="2016-06"))
    projects = study.watch().projects
    assert study.backtest().empty
    assert projects["risk"].isna().all()
    assert projects["completion"].dropna().is_monotonic_increasing
    assert "at least 27 months" in study.dataset.notes[-1]


def test_new_means_inside_the_capacity_now_and_not_before(watch):
    projects = pd.DataFrame({"rank": [1, 2, 3, 4], "previous_rank": [3, 4, np.nan, np.nan]})
    marked = watchlist.mark_new(replace(watch, projects=projects), capacity=3)
    assert marked["new"].tolist() == [False, True, True, False]


def test_reasons_give_values_strongest_first_and_say_when_one_lowers_the_risk():
    panel = one_project(
        ["2020-01", "2020-05"],
        cost=[100, 123],
        completion=["2020-04", "2020-07"],
        physical_progress=[41, 41],
    )
    facts = outlook.build(panel).join(panel[["expenditure", "physical_progress"]]).tail(1)
    effects = pd.DataFrame(
        {"revisions": [-0.2], "slips": -0.1, "spending": 0.5, "pace": 0.1, "deadline": 0.3}
    )
    assert reasons.explain(facts, effects) == [
        "due in 2 months, 41% built; no building reported for 4 months; "
        "cost 23% above the original, last raised in this report (lowers the risk)"
    ]


def test_the_deadline_leads_the_reasons_where_it_is_the_cause(watch):
    leading = watch.projects["reasons"].head(5).str.split(";").str[0]
    assert leading.str.contains("due").all()
