"""What is found, what is not, and that every view of a finding agrees."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from tailwatch import Counts
from tailwatch.anomalies.findings import Selection
from tailwatch.errors import InputError
from tailwatch.report import Report
from tests.counts.helpers import day, findings, flat, log


def summary(study):
    report = Report.of(study)
    report.findings()
    return report._summary["finding"]


def found(rows, rate=0.005, **settings):
    """The current findings, as (unit, kind). Beside real ones, a rate of 10% admits chance ones."""
    table = findings(Counts(alerts={"false_discovery_rate": rate}, **settings).fit(rows))
    table = table[table["current"]]
    return list(zip(table["unit"], table["kind"], strict=True))


@pytest.fixture(scope="module")
def rows():
    """A spike in a quiet shop and a busy one, a fall, a silence, and a town's rise."""
    means = flat()
    means[:, 3], means[:, 4], means[:, 5] = 3, 74, 900
    means[85, 3], means[86, 4], means[84:86, 5] = 30, 300, 90
    means[60:62, 10:20] *= 2
    return log(means).query("unit != 'S006' or date < @day(87)")


@pytest.fixture(scope="module")
def study(rows):
    return Counts().fit(rows)


def test_findings_lead_by_their_excess(study):
    assert findings(study)[["unit", "scope", "kind", "first_date", "days"]].to_numpy().tolist() == [
        ["S005", "unit", "drop", day(84), 2],
        ["S004", "unit", "surge", day(86), 1],
        ["S006", "unit", "silence", day(87), 3],
        ["S003", "unit", "surge", day(85), 1],
        ["All of Town 1", "group", "surge", day(60), 2],
    ]
    assert findings(study)["expected"].tolist() == pytest.approx([1800, 74, 120, 3, 800], rel=0.2)
    assert summary(study)[0] == "4 findings among 30 units in the 14 days to 30 Mar 2024."


def test_the_list_the_sentence_the_chart_and_the_scores_agree(study):
    scores, alerts = study.score(), study.predict()
    charts = Selection.of(study, alerts).courses(alerts.index)
    for alert in alerts.itertuples():
        own = {"unit": scores["unit"] == alert.unit, "group": scores["group"] == alert.group}
        during = scores["date"].between(alert.first_date, alert.last_date)
        sums = scores.loc[during & own.get(alert.scope, True), ["sales", "expected_sales"]].sum()
        chart = charts.query(
            "alert == @alert.Index and @alert.first_date <= date <= @alert.last_date"
        )
        for totals in (sums, chart[["observed", "expected"]].sum()):
            assert totals.tolist() == pytest.approx([alert.observed, alert.expected], abs=0.2)
        assert alert.expected < 10 or f"against {alert.expected:,.0f} expected" in alert.reason


@pytest.mark.parametrize(
    ("periods", "shops", "step", "means"), [(45, 60, 1, [0.5, 80]), (70, 12, 7, [8])]
)
def test_noise_gives_few_findings_however_sparse_or_spread(periods, shops, step, means):
    rng, shape = np.random.default_rng(periods), (periods, shops)
    kinds = [
        np.ones(shape),
        rng.gamma(5, 0.2, shape),
        rng.gamma(1, 1, shape),
        rng.lognormal(0, 0.5, shape),
        rng.random(shape) > 0.15,
        np.exp(np.linspace(0, 1, periods)[:, None] * rng.normal(0.5, 0.5, shops)),
    ]
    logs = [log(m * rng.lognormal(0, 0.7, shops) * k, step=step) for k in kinds for m in means]
    assert np.mean([len(found(rows, rate=0.1)) for rows in logs]) <= 0.3


def test_about_one_finding_in_ten_is_chance():
    rng, real = np.random.default_rng(1), []
    for noise in (rng.gamma(8, 1 / 8, (100, 80)), rng.lognormal(0, 0.3, (100, 80))):
        events = rng.random(noise.shape) < 0.01
        study = Counts().fit(log(rng.lognormal(3, 1, 80) * noise * (1 + 4 * events)))
        for row in findings(study).query("scope == 'unit'").itertuples():
            first = (row.first_date - day(0)).days
            real.append(events[first : first + row.days, int(row.unit[1:])].any())
    assert len(real) > 80
    assert 1 - np.mean(real) <= 0.15


def test_a_followed_unit_has_its_own_counts_risks_and_place(study, rows):
    steps, scores = (
        study.follow("S004"),
        study.score().query("unit == 'S004'").dropna(subset="risk"),
    )
    assert steps["count"].tolist() == rows.query("unit == 'S004'")["sales"][3:].tolist()
    assert steps["risk"].tolist() == scores["risk"].tolist()
    assert steps.query("place == 2")["date"].tolist() == [day(86)]
    with pytest.raises(InputError, match="no unit 'S999'"):
        study.follow("S999")


def test_nothing_is_said_plainly():
    assert summary(Counts().fit(log(flat(60)))) == [
        "Nothing beyond chance among 30 units in the 14 days to 29 Feb 2024."
    ]


@pytest.mark.parametrize(("factor", "kind"), [(1.4, "surge"), (0.6, "drop"), (0, "silence")])
def test_a_move_of_everything_is_listed_once_and_leads(factor, kind):
    means = flat(60)
    means[:, 7] = 400
    means[57] *= factor
    means[52, 7] *= 9
    study = Counts().fit(log(means))
    first, second = findings(study).query("q_value < 0.001").itertuples()
    assert (first.unit, first.scope, first.kind, second.unit) == ("All units", "all", kind, "S007")
    assert "The largest moves were in S007" in first.reason


@pytest.mark.parametrize("listed_as_zeros", [True, False])
def test_a_few_units_that_go_dark_are_named_and_many_are_one_finding(listed_as_zeros):
    few = [(unit, "silence") for unit in ("S000", "S001", "S002")]
    for dark, wanted in ((3, few), (12, [("All units", "drop")])):
        means = flat(60)
        means[56:, :dark] = 0
        rows = log(means).drop(columns="group")
        listed = found(rows if listed_as_zeros else rows.query("sales > 0"))
        assert sorted(listed) == wanted


def test_a_unit_that_stays_put_while_the_rest_fall_has_not_surged():
    means = flat(60, mean=500)
    means[58, 1:] *= 0.4
    assert found(log(means)) == [("All units", "drop")]


def test_a_units_own_habits_are_no_findings_and_hide_no_other():
    rng, means = np.random.default_rng(0), flat(200)
    means[:, 0] *= np.exp(np.sin(np.arange(200) / 20))
    means[:, 1] *= np.exp(np.arange(200) / 60)
    means[:, 2] *= np.resize([0, 0, 7, 0, 0, 0, 0], 200)
    means[:, 3] *= rng.lognormal(0, 0.8, 200)
    means[:, 5] *= rng.random(200) > 0.3
    means[190, 4] *= 2.5
    assert found(log(means)) == [("S004", "surge")]


def test_trade_on_a_day_that_is_always_shut_is_found():
    means = flat(98)
    means[6::7, 0] = 0
    means[90, 0] = 30
    assert found(log(means)) == [("S000", "surge")]


def test_shutting_at_weekends_does_not_excuse_a_week_of_silence():
    means = flat(96, 20, 100)
    means[5::7] = means[6::7] = means[86:, 0] = 0
    [silence] = findings(Counts().fit(log(means))).query("q_value < 0.01").itertuples()
    assert (silence.unit, silence.kind, silence.days) == ("S000", "silence", 10)


def test_a_weekday_unlike_the_crowds_is_learnt_at_once():
    means = flat(60, 20, 100)
    means[6::7, :3] /= 10
    means[5::7, 3:6] *= 5
    assert findings(Counts().fit(log(means))).empty


def test_going_back_to_the_former_level_is_no_surge():
    means = flat(170, 10, 100)
    means[100:150, 0] /= 2
    assert findings(Counts().fit(log(means)))["kind"].tolist() == ["drop"]


def test_a_frequent_surge_says_so_and_gives_way_to_a_smaller_new_one():
    means = flat(150, 10, 100)
    means[[20, 45, 70, 97, 122, 146], 0] *= 6
    means[147, 1] *= 3
    new, frequent = findings(Counts().fit(log(means))).head(2).itertuples()
    assert (new.unit, frequent.unit) == ("S001", "S000")
    assert frequent.reason.endswith("This happens often: 5 similar findings within a year.")


def test_rows_that_are_missing_at_random_are_no_findings():
    rows = log(flat(70, 60))
    assert findings(Counts().fit(rows.sample(frac=0.96, random_state=0))).empty


def test_a_finding_carries_the_doubt_about_its_own_rows_and_no_other():
    means = flat(60)
    means[:, 0] *= 10  # larger than any other shop, but not their sum
    means[57, :2] *= 5
    rows = log(means).replace({"unit": {"S000": "Total"}})
    reasons = findings(Counts(alerts={"false_discovery_rate": 0.005}).fit(rows)).set_index("unit")
    assert reasons["doubt"].notna().to_dict() == {"Total": True, "S001": False}
    assert reasons.loc["Total", "doubt"] in reasons.loc["Total", "reason"]


def test_a_shortfall_that_is_made_up_is_a_late_report():
    means = flat(60, mean=300)
    means[55:57, 0], means[57, 0] = 0, 900
    [late] = findings(Counts().fit(log(means))).itertuples()
    assert (late.kind, late.days) == ("late", 2)
    assert "made up by 27 Feb 2024, so it may be a late report" in late.reason


def told(sales, visits):
    """The findings of one shop whose two measures are multiplied by these on the last days."""
    means = np.array([flat(60, mean=400)] * 2)
    means[:, -len(sales) :, 0] *= [sales, visits]
    rows = log(means[0]).assign(visits=log(means[1], seed=1)["sales"])
    table = findings(Counts().fit(rows)).query("unit == 'S000'").sort_values("first_date")
    return [(row.view, row.days, row.observed / row.expected) for row in table.itertuples()]


@pytest.mark.parametrize("order", [1, -1])
def test_a_fall_is_not_added_to_a_day_on_which_only_another_measure_fell(order):
    wanted = [("sales", 1, pytest.approx(0.2, abs=0.1)), ("visits", 1, pytest.approx(0.4, abs=0.1))]
    assert told([0.2, 1.2][::order], [1.1, 0.4][::order]) == wanted[::order]


def test_measures_that_fall_together_are_one_finding_whichever_falls_most():
    [(_, days, ratio)] = told([0.2, 0.6, 0.2, 0.6], [0.6, 0.2, 0.6, 0.2])
    assert (days, ratio) == (4, pytest.approx(0.4, abs=0.05))


@pytest.mark.parametrize("factor", [1.8, 0.5])
def test_a_step_is_no_baseline_for_three_weeks_but_is_in_the_end(factor):
    means = flat(150, 10, 100)
    means[70:, 0] *= factor
    rows = log(means)
    [step] = findings(Counts().fit(rows[rows["date"] <= day(90)])).itertuples()
    assert (step.first_date, step.last_date) == (day(70), day(90))
    assert step.expected == pytest.approx(2100, rel=0.1)
    assert found(rows) == []


def test_long_history_does_not_hide_this_week():
    means = flat(520, 12)
    means[-1, 0] *= 2.2
    rows = log(means, step=7)
    q_values = [
        Counts().fit(part).predict().query("unit == 'S000' and current")["q_value"].item()
        for part in (rows, rows.tail(12 * 40))
    ]
    assert q_values[0] <= q_values[1] <= 0.1


def test_one_series_of_small_amounts_is_judged():
    sales = np.random.default_rng(0).normal(0.5, 0.02, 36)
    sales[-1] = 0.3
    rows = pd.DataFrame({"date": pd.date_range("2020", periods=36, freq="MS"), "sales": sales})
    [fall] = findings(Counts().fit(rows)).itertuples()
    assert (fall.kind, fall.observed, fall.expected) == ("drop", 0.3, pytest.approx(0.5, rel=0.05))


def test_a_thin_rise_over_neighbours_is_one_finding():
    means = flat(shops=60)
    means[80:87, 20:29] *= 1.3
    rows = log(means).drop(columns="group")
    study = Counts().fit(rows.assign(latitude=rows.index % 60 / 10, longitude=5))
    [rise] = findings(study).query("q_value < 0.05").itertuples()
    assert (rise.kind, rise.scope, rise.current) == ("spread", "group", True)
    assert len(set(rise.members.split("; ")) & {f"S{n:03d}" for n in range(20, 29)}) >= 7


def test_the_page_gives_the_share_of_plants_found_by_volume_and_size():
    study = Counts(audit={"plants": 60}).fit(log(flat() * np.resize([0.05, 5], 30)))
    evidence = study.evaluate()
    cells = re.sub("<[^>]+>", " ", Report.of(study).planted_test(evidence)).split()
    quiet = evidence.grades.plants.query("volume == 'Under 3' and size == 2")["recommended"]
    assert f"Under 3 {quiet.mean():.0%}" in " ".join(cells)
    assert "100 to 1,000 100% 100% 100% 100%" in " ".join(cells)


def test_totals_agree_with_the_rows(study, rows):
    table = Selection.of(study, study.tracker().listed).totals("group", day(76))
    lately = rows[rows["date"] >= day(76)].groupby("group")["sales"].sum()
    assert table.set_index("group")["total_sales"].to_dict() == lately.to_dict()
    assert table["n_current"].tolist() == [4, 0, 0]


def test_new_days_get_the_scores_and_findings_of_the_whole_log(study, rows):
    earlier, new = rows[rows["date"] < day(84)], rows[rows["date"] >= day(84)]
    fitted = Counts().fit(earlier)
    both = pd.concat([fitted.score(), fitted.score(new)])
    np.testing.assert_array_equal(both["risk"], study.score()["risk"])
    fresh = study.predict().query("last_date >= @day(84)").reset_index(drop=True)
    pd.testing.assert_frame_equal(fitted.predict(new), fresh)


@pytest.mark.parametrize("values", [(1, 0), ("half price", "full price")])
def test_a_feature_explains_what_would_be_findings(values):
    offer = np.random.default_rng(0).random((90, 30)) < 0.02
    rows = log(flat() * (1 + 2 * offer)).assign(offer=np.where(offer.ravel(), *values))
    assert len(found(rows, data={"measures": "sales"})) >= 5
    assert found(rows, data={"measures": "sales", "features": "offer"}) == []


def test_added_features_and_models_are_audited(rows):
    study = Counts(audit={"plants": 24}).add_model("forest", IsolationForest(n_estimators=10))
    study.add_feature("last", lambda days: days["date"] == days["date"].max())
    evidence = study.fit(rows).evaluate()
    precision = evidence.scores.set_index("method")["value"]
    assert evidence.backtest["plant"].max() == 23
    assert precision["recommended"] > precision["naive"]
    assert precision["forest"] > 5 * (evidence.backtest["plant"] >= 0).mean()
    assert (evidence.checks[-1].status, evidence.checks[-1].detail[-12:]) == (
        "warn",
        "last change.",
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": {"trend": 0.2}}, "unknown parameter 'weights'"),
        ({"alerts": {"district_swing": 4}}, "unknown parameter 'district_swing'"),
        ({"holidays": "Narnia"}, "'Narnia' is not a known country"),
        ({"holidays": "US-XX"}, "no region 'XX'. Its regions are: AK"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Counts(**settings)
