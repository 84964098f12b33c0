import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, mean_pinball_loss, roc_auc_score

from tailwatch.overruns import evaluate
from tests.overruns.panels import assembled, history_of, two_phases


def test_scores_and_paired_gains_match_scikit_learn(evidence, backtest):
    pooled, outcome = evidence.pooled, backtest["outcome"]
    areas = {method: roc_auc_score(outcome, backtest[method]) for method in evidence.methods}
    assert {method: pooled.estimate("roc_auc", method).value for method in areas} == pytest.approx(
        areas
    )
    gain = pooled.difference("roc_auc", "recommended", "reference")
    assert gain.value == pytest.approx(areas["recommended"] - areas["reference"])
    assert pooled.estimate("brier", "reference").value == pytest.approx(
        brier_score_loss(outcome, backtest["reference"])
    )


def test_the_pinball_ratio_matches_scikit_learn(backtest):
    rows = backtest.dropna(subset="delay_months")
    ours, rule = (
        sum(
            mean_pinball_loss(rows["delay_months"].clip(0), rows[f"{name}_p{at}"], alpha=at / 100)
            for at in (50, 80)
        )
        for name in ("delay", "class_delay")
    )
    assert evaluate.accuracy(backtest, 0).loc["delay", "ratio"] == pytest.approx(ours / rule)


def test_repeating_a_projects_rows_does_not_narrow_the_interval(backtest):
    once, often = (
        evaluate.compare(rows, ["recommended"], 0).estimate("roc_auc", "recommended")
        for rows in (backtest, pd.concat([backtest] * 5))
    )
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_a_past_list_ranks_every_running_project_and_counts_the_unknown():
    replayed = pd.DataFrame(
        {
            "project_id": list("ABCD") * 2,
            "month": np.repeat([1, 2], 4),
            "recommended": [0.9, 0.8, 0.7, 0.1, 0.1, 0.6, 0.4, 0.2],
            "size": [1, 9, 8, 2] * 2,
            "outcome": [np.nan, 1, 1, 0, 1, 1, 0, 0],
            "loss": [np.nan, 10, 30, 0, 5, 15, 0, 0],
        }
    )
    lists = evaluate.compare_lists(replayed, ["recommended"], places=2, seed=0)
    assert lists.table.loc["recommended", ["entries", "unknown"]].tolist() == [4, 1]
    found = [lists.paired.estimate(name, "recommended").value for name in evaluate.LIST_METRICS]
    assert found == pytest.approx([(10 / 40 + 15 / 20) / 2, 2 / 3])
    assert lists.table.loc["recommended", "overlap"] == 1.5  # B, then B and C
    assert lists.table.loc["recommended", "stated"] == pytest.approx((0.8 + 0.6 + 0.4) / 3)


def test_the_replay_holds_every_project_running_in_a_test_month(reports, evidence):
    months = evidence.replay["month"].astype("str")
    running = reports[reports["month"].isin(months) & (reports["status"] == "Running")]
    assert len(evidence.replay) == len(running) > len(evidence.backtest)


def test_capacity_and_lead_time_of_a_worked_example():
    # A overruns in June and B in March. One place a month: A, then A or B by lot, then C.
    tested = pd.DataFrame(
        [
            *(("A", "2020-01", 5, 0.9), ("A", "2020-02", 4, 0.7), ("A", "2020-03", 3, 0.1)),
            *(("B", "2020-01", 2, 0.2), ("B", "2020-02", 1, 0.7)),
            ("C", "2020-03", np.nan, 0.8),
        ],
        columns=["project_id", "month", "months_until_event", "score"],
    ).astype({"project_id": "category", "month": "period[M]"})
    tested["outcome"] = tested["months_until_event"].notna().astype(int)
    row = evaluate.by_length(tested, ["score"], places=1, horizon=12).iloc[0]
    expected = {
        "precision": 2 / 3,
        "recall": 2 / 5,
        "events_warned": 1.5 / 2,
        "lead_months": (5 + 0.5 * 1) / 1.5,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected)


def statuses(results):
    return [check.status for check in results]


def test_a_backtest_with_few_overruns_is_a_warning(backtest):
    found = statuses(evaluate.enough(backtest.head(rows)) for rows in (len(backtest), 60, 0))
    assert found == ["pass", "warn", "not applicable"]


def test_panel_checks_tell_finishing_from_vanishing_from_surviving(reports):
    def verdicts(rows):
        history = history_of(assembled(rows))
        return statuses([evaluate.vanishing(history), evaluate.survivors(history)])

    last = reports.groupby("project_id")["month"].transform("max")
    leaving = (reports["month"] == last) & (last < "2020-12")
    assert verdicts(reports.assign(status=np.where(leaving, "Done", "Active"))) == ["pass", "pass"]
    assert verdicts(reports.assign(status="Active")) == ["warn", "pass"]
    assert verdicts(reports[last == "2020-12"]) == ["pass", "warn"]
    assert verdicts(reports[reports["month"] < "2015-09"])[1] == "not applicable"


@pytest.mark.parametrize("how", ["absent", "empty"])
def test_projects_missing_from_the_latest_report_alone_have_vanished(how):
    reports = two_phases(0, (0.1, 3, 0.1), (0.1, 3, 0.1), projects=12, months=24)
    missing = (reports["month"] == "2016-10") & (reports.pop("Phase") == "Design")
    reports.loc[missing, ["cost", "completion"]] = None
    check = evaluate.vanishing(history_of(assembled(reports[~missing | (how == "empty")])))
    assert check.detail.startswith("Over the whole history, 4 of 12 projects (33%)")
    assert "stop reporting" in check.problem


def test_scores_by_fold_match_scikit_learn(evidence, backtest):
    rows, by_fold = backtest[backtest["fold"] == 1], evidence.scores.set_index(["fold", "method"])
    area = roc_auc_score(rows["outcome"], rows["reference"])
    assert by_fold.loc[(1, "reference"), "roc_auc"] == pytest.approx(area)


def test_the_rules_use_the_deadline_and_the_outcomes_known_when_the_fold_began(study, backtest):
    rows, outcomes = backtest[backtest["fold"] == 2], study.history_.outcomes
    start = study.plan_.set_index("fold").loc[2, "test_from"]
    known = outcomes[outcomes["at_risk"] & (outcomes["known_from"] <= start)]
    p80 = np.nanquantile(known["delay_months"].clip(0), 0.8)
    assert rows["class_delay_p80"].unique().tolist() == pytest.approx([p80])
    due = study.panel_.loc[rows.index, "completion"].dt.to_period("M")
    assert rows["deadline"].tolist() == (rows["month"].array.asi8 - due.array.asi8).tolist()


def test_stated_risks_that_did_not_come_true_are_a_warning(evidence):
    lists = evidence.lists
    happened = lists.paired.estimate("overran", "size").value
    stated = [lists._replace(table=lists.table.assign(stated=happened - gap)) for gap in (0, 0.3)]
    assert statuses(evaluate.stated_risks(each, "size") for each in stated) == ["pass", "warn"]
