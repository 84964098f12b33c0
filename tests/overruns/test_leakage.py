"""Nothing at month t may depend on a later report, on the order of the file, or on the workers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch import parallel
from tailwatch.overruns import checks
from tailwatch.overruns.params import Overrun
from tailwatch.overruns.timeline import month_number
from tailwatch.tables import csv_bytes
from tests.overruns.panels import assembled, drawn, history_of, params_for
from tests.overruns.study import Study

SCORES = ["reference", "recommended", "deadline", "cost_risk", "months_to_event", "base_rate"]


def rewritten_after(reports, month):
    """Other values after `month`, and a project, sector and agency that sort before all others."""
    later, rng = reports["month"] > month, np.random.default_rng(1)
    changed = reports[later].assign(
        cost=lambda rows: rows["cost"] * rng.uniform(0.5, 2, len(rows)),
        expenditure=1e9,
        completion=lambda rows: rng.permutation(rows["completion"]),
        sector="Airports",
        agency="A new one",
    )
    newcomer = changed.drop_duplicates("month").assign(project_id="A000")
    return pd.concat([reports[~later], changed, newcomer])


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from(["2015-09", "2016-04", "2017-01"]))
def test_changing_or_deleting_the_future_moves_no_feature_and_no_lesson(seed, month):
    reports = drawn(seed, projects=25)
    seen = []
    for variant in (reports, rewritten_after(reports, month), reports[reports["month"] <= month]):
        history = history_of(assembled(variant), horizon=6)
        past = history.features[history.panel["month"] <= month]
        lessons = history.lessons(month_number(month)).drop(columns="project")
        seen.append((csv_bytes(past), csv_bytes(lessons)))
    assert seen[0] == seen[1] == seen[2]


@pytest.mark.parametrize("sample", [1000, 15_000])
def test_changing_the_future_moves_no_prediction(reports, tmp_path, sample):
    settings = {
        "folds": [{"test_from": "2018-06", "test_to": "2018-06"}],
        "recommended": {"trees": 10, "max_reports": sample},
    }
    before, after = (
        Study(params_for(variant, tmp_path, **settings)).backtest()
        for variant in (reports, rewritten_after(reports, "2018-06"))
    )
    assert len(before) > 20
    assert before["outcome"].tolist() != after["outcome"].tolist()
    np.testing.assert_array_equal(before[SCORES], after[SCORES])


def test_as_of_equals_running_on_the_truncated_file(reports, tmp_path):
    whole = rewritten_after(reports, "2019-08")
    conflicting = pd.concat([whole, whole.tail(1).assign(cost=1)])
    rebuilt = Study(params_for(conflicting, tmp_path, as_of="2019-08"))
    then = Study(params_for(reports[reports["month"] <= "2019-08"], tmp_path))
    pd.testing.assert_frame_equal(rebuilt.dataset.frame, then.dataset.frame)
    assert csv_bytes(rebuilt.watch().projects) == csv_bytes(then.watch().projects)


def test_the_previous_list_is_the_one_that_was_given_then(reports, watch, tmp_path):
    then = Study(params_for(reports, tmp_path, as_of="2020-11")).watch().projects
    both = watch.projects.merge(then, on="project_id", suffixes=("", "_then"))
    assert len(both) > 10
    np.testing.assert_array_equal(
        both[["previous_rank", "previous_risk"]], both[["rank_then", "risk_then"]]
    )


def test_row_order_column_order_and_workers_change_nothing(reports, backtest, watch, tmp_path):
    shuffled = reports.sample(frac=1, random_state=0)[reports.columns[::-1]]
    with parallel.configure(workers=3):
        again = Study(params_for(shuffled, tmp_path))
        assert csv_bytes(again.backtest()) == csv_bytes(backtest)
        assert csv_bytes(again.watch().projects) == csv_bytes(watch.projects)


def test_the_page_check_passes_and_catches_a_planted_leak(study):
    history = study.history
    assert checks.leakage(history, study.plan, Overrun(), (150, 1000)).status == "pass"
    final_cost = history.panel.groupby("project_id")["cost"].transform("last")
    leaky = replace(history, features=history.features.assign(C_base=final_cost))
    verdict = checks.leakage(leaky, study.plan, Overrun(), (150, 1000))
    assert verdict.status == "warn"
    assert "C_base" in verdict.detail
