"""What is found, what is not, and what is remembered."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression

from tailwatch import Counts
from tailwatch.anomalies.alerts import memory, overview, sensitivity, swings
from tailwatch.anomalies.findings import answer, tables
from tailwatch.errors import InputError
from tests.counts.helpers import day, findings, flat, log


def summary(study, folder=None):
    alerts = memory.marked(study, memory.cycle_of(study, folder))
    volume = swings.volumes(study.layout_, study.scores_)
    return list(
        answer.summary(study, alerts, swings.swings(study.layout_, volume, study.params.alerts))
    )


@pytest.fixture(scope="module")
def rows():
    means = flat()
    means[:, 3], means[:, 4] = 3, 74
    means[85, 3], means[86, 4] = 30, 223
    return log(means)


@pytest.fixture(scope="module")
def study(rows):
    return Counts().fit(rows)


def test_findings_lead_by_their_excess(study):
    assert findings(study).query("current")["unit"].tolist() == ["S004", "S003"]
    assert (study.predict()["finding"] == (study.predict()["q_value"] <= 0.1)).all()
    assert summary(study)[0] == "2 findings among 30 units in the 14 days to 30 Mar 2024."


def test_noise_gives_few_findings_however_sparse_or_spread():
    rng, found = np.random.default_rng(0), []
    for mean in (0.3, 5, 300):
        for spread in (0.001, 0.2, 1):
            means = mean * rng.lognormal(0, 0.7, 60) * rng.gamma(1 / spread, spread, (70, 60))
            found.append(findings(Counts().fit(log(means)))["current"].sum())
    assert np.mean(found) <= 0.3


def test_nothing_is_said_plainly():
    assert summary(Counts().fit(log(flat(60)))) == [
        "Nothing beyond chance among 30 units in the 14 days to 29 Feb 2024."
    ]


def test_a_rise_everywhere_is_no_all_clear():
    means = flat(60)
    means[58] *= 4
    assert summary(Counts().fit(log(means)))[1].startswith("Separately, sales in most groups")


def test_a_units_own_habits_are_no_findings():
    rng, means = np.random.default_rng(0), flat(200)
    means[:, 0] *= np.exp(np.sin(np.arange(200) / 20))
    means[:, 1] *= np.exp(np.arange(200) / 60)
    means[:, 2] *= np.resize([0, 0, 7, 0, 0, 0, 0], 200)
    means[:, 3] *= rng.lognormal(0, 0.8, 200)
    means[190, 4] *= 2.5
    assert findings(Counts().fit(log(means))).query("last_date > @day(60)")["unit"].tolist() == [
        "S004"
    ]


def test_silence_is_judged_against_the_habit_of_reporting():
    rows = log(flat())
    fitful = (rows["unit"] == "S001") & (np.random.default_rng(0).random(len(rows)) < 0.6)
    silent = rows["unit"].isin(["S000", "S001"]) & (rows["date"] >= day(85))
    [found] = findings(Counts().fit(rows[~fitful & ~silent])).itertuples()
    assert (found.unit, found.kind, found.first_date, found.days) == ("S000", "silence", day(85), 5)
    assert found.expected == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize("mapped", [True, False])
def test_a_thin_rise_over_neighbours_or_a_group_is_one_finding(mapped):
    means = flat(shops=60)
    means[80:87, 20:30] *= 1.25
    rows = log(means)
    if mapped:
        rows = rows.drop(columns="group").assign(latitude=rows.index % 60 / 10, longitude=5)
    study = Counts().fit(rows)
    [found] = findings(study).itertuples()
    covered = set(found.members.split("; "))
    assert (found.kind, found.current) == ("spread", True)
    assert len(covered & {f"S{number:03d}" for number in range(20, 30)}) >= 8
    course = overview.courses(study.layout_, study.scores_, findings(study))
    during = course[course["date"].between(found.first_date, found.last_date)]
    assert during[["observed", "expected"]].sum().tolist() == pytest.approx(
        [found.observed, found.expected]
    )


def test_the_stated_sensitivity_is_about_what_is_found():
    means = flat(shops=100)
    [needed] = sensitivity.smallest_changes(Counts().fit(log(means)))["spike"]
    for factor, found in ((1 + (needed - 1) * 0.5, 0), (1 + (needed - 1) * 1.5, 1)):
        rows = log(means)
        rows.loc[8800, "sales"] = round(40 * factor)
        assert len(findings(Counts().fit(rows))) == found


def test_totals_agree_with_the_rows(study, rows):
    table = tables.totals(study, memory.marked(study, memory.cycle_of(study)), "group").rows
    lately = rows[rows["date"] >= day(76)].groupby("group")["sales"].sum()
    assert table.set_index("group")["total_sales"].to_dict() == lately.to_dict()
    assert table["findings"].tolist() == [2, 0, 0]


def test_new_days_get_the_scores_and_findings_of_the_whole_log(study, rows):
    earlier, new = rows[rows["date"] < day(84)], rows[rows["date"] >= day(84)]
    fitted = Counts().fit(earlier)
    both = pd.concat([fitted.score(), fitted.score(new)])
    np.testing.assert_array_equal(both["risk"], study.score()["risk"])
    assert fitted.predict(new).query("finding")["unit"].tolist() == ["S004", "S003"]


def test_an_engine_at_zero_is_not_fitted(study, rows):
    mixed = Counts(weights={"neighbours": 0, "behaviour": 0.4}).fit(rows)
    assert list(study.detector_.engines) == ["surprise"]
    scores = mixed.score()
    assert scores["risk"].tolist() == pytest.approx(
        scores[["surprise", "behaviour"]].mean(axis=1).tolist(), abs=1e-5, nan_ok=True
    )


def test_a_feature_explains_what_would_be_findings():
    offer = np.random.default_rng(0).random((90, 30)) < 0.02
    rows = log(flat() * (1 + 2 * offer)).assign(offer=offer.ravel() * 1)
    plain = Counts(data={"measures": "sales"}).fit(rows)
    told = Counts(data={"measures": "sales", "features": "offer"}).fit(rows)
    assert findings(plain)["current"].sum() >= 5
    assert findings(told)["current"].sum() == 0


def test_added_features_and_models_are_audited(rows):
    study = Counts(audit={"plants": 24}).add_model("forest", IsolationForest(n_estimators=10))
    study.add_feature("tomorrow", lambda days: days.groupby("unit")["sales"].shift(-1))
    evidence = study.fit(rows).evaluate()
    precision = evidence.scores.set_index("method")["value"]
    assert evidence.backtest["plant"].max() == 23
    assert precision["forest"] > 5 * evidence.grades.chance
    assert (evidence.checks[-1].status, evidence.checks[-1].detail[-9:]) == ("warn", "tomorrow.")
    with pytest.raises(InputError, match="outlier detector"):
        study.add_model("classifier", LogisticRegression())


def test_three_cycles(tmp_path):
    means = flat(100)
    means[[68, 69], [1, 2]] *= 4
    means[[78, 79], [1, 3]] *= 4
    means[[88, 89], [3, 4]] *= 3
    rows, seen = log(means).assign(Manager="Ann"), []
    reviews = pd.DataFrame({"unit": ["S003"], "status": "dismissed", "note": "Sale week"})
    for last, data in ((70, {}), (80, {}), (95, {"reviews": reviews})):
        study = Counts(data={"carry": "Manager", **data}).fit(rows[rows["date"] <= day(last)])
        cycle = memory.cycle_of(study, tmp_path)
        alerts, record = memory.marked(study, cycle), memory.track_record(study, cycle)
        cycle.issue(alerts[alerts["current"] & alerts["finding"]], tmp_path)
        seen.append([sorted(alerts.loc[alerts[mark], "unit"]) for mark in ("new", "dismissed")])
    assert seen == [[[], []], [["S001", "S003"], []], [["S004"], ["S003"]]]
    assert set(alerts["Manager"]) == {"Ann"}
    assert sorted(record[["issued", "unit", "outcome"]].to_numpy().tolist()) == [
        [day(70), "S001", "again"],
        [day(70), "S002", "ended"],
        [day(80), "S001", "ended"],
        [day(80), "S003", "again"],
    ]


def test_a_name_that_holds_the_separator_is_still_one_member():
    rows = log(flat(70)).query("group != 'Town 0' or date < @day(64)")
    study = Counts().fit(rows.assign(unit=rows["unit"] + "; annexe"))
    covered = overview.members(study.layout_, findings(study).head(1))
    assert sorted(covered) == [f"S{number:03d}; annexe" for number in range(10)]


def test_a_slow_climb_is_found():
    means = flat()
    means[76:, 0] *= np.linspace(1, 2, 14)
    assert findings(Counts().fit(log(means))).query("current")["unit"].tolist() == ["S000"]


def test_skewed_noise_is_not_taken_for_a_crowd_that_has_moved():
    """Most such counts lie under their mean. Excusing that would shrink the spread."""
    means = flat(70, 300) * np.random.default_rng(0).gamma(1 / 3, 3, (70, 300))
    scores = Counts().fit(log(means)).scores_
    assert (scores["expected_sales"] == scores["sales"]).mean() < 0.01
