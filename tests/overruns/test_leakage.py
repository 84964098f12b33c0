"""Nothing at month t may depend on a later report, on the order of the file, or on the workers."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch import Overruns, parallel
from tailwatch.overruns import evaluate, folds, walkforward
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.history import Past, month_number
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.params import Fold, Recommended
from tests.overruns.panels import QUICK, assembled, drawn, fitted, history_of
from tests.tables.books import csv_lines

SCORES = [
    *("reference", "recommended", "deadline", "cost_risk", "base_rate", "delay_mean"),
    *("delay_p80", "growth_p80", "class_delay_p80", "months_to_finish_p50"),
]


def rewritten_after(reports, month):
    """Other values after `month`, and a project, sector and agency that sort before all others."""
    later, rng = reports["month"] > month, np.random.default_rng(1)
    changed = reports[later].assign(
        cost=lambda rows: rows["cost"] * rng.uniform(0.9, 1.2, len(rows)),
        expenditure=lambda rows: rows["cost"] / 2,
        completion=lambda rows: rows["completion"].str[:5] + "12",
        sector="Airports",
        agency="A new one",
    )
    newcomer = changed.drop_duplicates("month").assign(project_id="A000")
    return pd.concat([reports[~later], changed, newcomer])


@settings(max_examples=6)
@given(st.integers(0, 10_000), st.sampled_from(["2015-09", "2016-04", "2017-01"]))
def test_changing_or_deleting_the_future_moves_no_feature_and_no_training_label(seed, month):
    reports = drawn(seed, projects=25)
    seen = []
    for variant in (reports, rewritten_after(reports, month), reports[reports["month"] <= month]):
        history = history_of(assembled(variant), horizon=6)
        past = Past(history, month_number(month))
        rows = np.flatnonzero(past.started)
        known = history.features[history.panel["month"] <= month]
        seen.append([*map(csv_lines, (known, past.windows(rows), past.completions(rows)))])
    assert seen[0] == seen[1] == seen[2]


def test_changing_the_future_moves_no_prediction(reports, evidence, monkeypatch):
    monkeypatch.setattr("tailwatch.overruns.models.recommended.FEWEST_FOR_TREES", 0)
    model = RecommendedModel(Recommended(trees=10, max_reports=1000), 12, seed=0)
    models, results = evidence.models | {"recommended": model}, []
    for variant in (reports, rewritten_after(reports, "2018-06")):
        history = history_of(assembled(variant))
        plan = folds.plan(history.outcomes, [Fold(test_from="2018-06", test_to="2018-06")], 12)
        results.append(walkforward.backtest(history, plan, models))
    before, after = results
    assert len(before) > 20
    assert before["outcome"].tolist() != after["outcome"].tolist()
    np.testing.assert_array_equal(before[SCORES], after[SCORES])


def test_as_of_and_the_previous_list_are_what_the_truncated_file_gives(reports, watch):
    whole = rewritten_after(reports, "2020-11")
    rebuilt = fitted(pd.concat([whole, whole.tail(1).assign(cost=1)]), as_of="2020-11")
    then = fitted(reports[reports["month"] <= "2020-11"])
    pd.testing.assert_frame_equal(rebuilt.panel_, then.panel_)
    assert csv_lines(rebuilt.predict()) == csv_lines(then.predict())
    both = watch.merge(then.predict(), on="project_id", suffixes=("", "_then"))
    assert len(both) > 10
    np.testing.assert_array_equal(
        both[["previous_rank", "previous_risk"]], both[["rank_then", "risk_then"]]
    )


def test_three_workers_give_the_backtest_of_one(study, evidence, backtest):
    with parallel.configure(workers=3):
        again = walkforward.backtest(study.history_, study.plan_.tail(2), evidence.models)
    np.testing.assert_array_equal(again[SCORES], backtest.loc[again.index, SCORES])


def test_the_page_check_passes_and_catches_a_planted_leak(study):
    history, rest = study.history_, (study.plan_, study.params.overrun, study.describe)
    assert evaluate.leakage(history, *rest).status == "pass"
    final_cost = history.panel.groupby("project_id")["cost"].transform("last")
    leaky = replace(history, features=history.features.assign(age=final_cost))
    verdict = evaluate.leakage(leaky, *rest)
    assert verdict.status == "warn"
    assert "months since the start" in verdict.detail


def test_columns_filled_in_afterwards_are_left_out_and_change_nothing(reports, watch):
    ordered = reports.sort_values("month")
    due = pd.to_datetime(ordered["completion"]).groupby(ordered["project_id"])
    columns = {
        "Total slip": (due.transform("last") - due.transform("first")).dt.days,
        "Actual end": due.transform("last"),
    }
    study = fitted(reports.assign(**columns), data={"features": list(columns)})
    assert list(map(plain, study.left_out_)) == list(columns)
    assert csv_lines(study.predict()) == csv_lines(watch)


def test_an_added_feature_that_looks_ahead_is_left_out_and_an_honest_one_is_kept(reports):
    def shifted(reports_back):
        return lambda frame: frame.groupby("project_id")["expenditure"].shift(reports_back)

    study = Overruns(**QUICK).add_feature("next", shifted(-1)).add_feature("last", shifted(1))
    assert list(map(plain, study.fit(reports[reports["month"] < "2018-09"]).left_out_)) == ["next"]
    assert "last" in map(plain, study.model_.effects(study.history_.features.head()))
