"""Skill is found and shown on data that has it, and not on data that has none."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tailwatch import Overruns
from tailwatch.overruns import findings
from tailwatch.overruns.history import Past, month_number
from tailwatch.overruns.models.recommended import Validation
from tests.overruns.panels import QUICK, assembled, history_of, two_phases

# The chance of a step each quarter, its months of delay and its share of cost.
TROUBLED, SOUND = (0.4, 9, 0.2), (0.04, 3, 0.06)
FOLD = [{"test_from": "2018-01", "test_to": "2018-10"}]


def fitted_with_phase(reports):
    data = {"features": ["Phase"], "carry": ["Phase", "risk"]}
    study = Overruns(data=data, folds=FOLD, **QUICK).add_model("Mine", LogisticRegression())
    return study.fit(reports.assign(risk="Desk 7"))


@pytest.fixture(scope="module")
def signal():
    return fitted_with_phase(two_phases(0, TROUBLED, SOUND))


@pytest.fixture(scope="module")
def tested(signal):
    return signal.evaluate()


def main_columns(study):
    fields = findings.watchlist(study, study.predict()).fields
    return {name for name, field in fields.items() if not field.detail}


def test_forecasts_with_skill_are_given_their_weight_and_shown(signal):
    validation = signal.model_.validation_
    assert set(validation.skilful) == {"risk", "cost_risk", "schedule_risk", "delay", "growth"}
    assert min(validation.shares.values()) > 0.95
    assert {"risk", "delay_p50", "delay_p80", "growth_p50", "growth_p80"} <= main_columns(signal)
    assert "no clear skill" not in " ".join(findings.key(signal, signal.predict()))


def test_forecasts_without_skill_are_kept_out_of_view_and_the_page_says_so():
    study = fitted_with_phase(two_phases(0, (0.1, 6, 0.1), (0.1, 6, 0.1)))
    assert not {"risk", "delay_p50", "growth_p50"} & main_columns(study)
    assert "no clear skill for the risk" in " ".join(findings.key(study, study.predict()))
    assert "clearly better" not in " ".join(findings.trust(study.evaluate()))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_overruns_at_random_show_no_skill(seed):
    reports = two_phases(seed, (0.1, 6, 0.1), (0.1, 6, 0.1)).drop(columns="Phase")
    past = Past(history_of(assembled(reports)), month_number("2019-10"))
    assert Validation.of(past, seed, risk_only=False).skilful == ()


@pytest.mark.parametrize(("phase", "law"), [("Design", TROUBLED), ("Build", SOUND)])
def test_the_forecasts_are_near_the_law_that_made_the_data(signal, phase, law):
    """A year has four quarters, so the steps of each kind are binomial."""
    chance, delay, growth = law
    listed = signal.predict().query("Phase == @phase")
    assert listed["risk"].mean() == pytest.approx(1 - (1 - chance) ** 8, abs=0.08)
    assert listed["schedule_risk"].mean() == pytest.approx(1 - (1 - chance) ** 4, abs=0.1)
    expected = (1 + chance * growth) ** 4 - 1 + 0.05 * 4 * chance * delay / 12
    share = listed["expected_loss"] / listed["size"]
    assert share.mean() == pytest.approx(expected, rel=0.25, abs=0.01)  # a forest smooths


def test_the_backtest_finds_the_skill(signal, tested):
    rows = tested.backtest
    in_design = signal.panel_.loc[rows.index, "project_id"].astype(int) % 3 == 0
    best = roc_auc_score(rows["outcome"], in_design)
    assert tested.pooled.area("recommended") > best - 0.03
    assert min(tested.pooled.area(name) for name in ("reference", "Mine")) > 0.7
    assert min(tested.ablation.area(half) for half in ("state", "motion")) > 0.7
    assert tested.unseen.area("recommended") > 0.7
    assert [tested.accuracy[name].verdict for name in ("delay", "growth")] == ["better"] * 2
    assert "clearly better than one forecast for all" in " ".join(findings.trust(tested))


def test_an_added_model_is_in_every_comparison(tested):
    for methods in (
        tested.scores["method"],
        tested.capacity["method"],
        tested.lists.paired.methods,
    ):
        assert "Mine" in list(methods)


def test_own_columns_are_given_as_reasons_and_carried(signal):
    listed = signal.predict()
    assert not listed.loc[listed["Phase"] == "Build", "reasons"].str.contains("Phase").any()
    assert listed.loc[listed["Phase"] == "Design", "reasons"].str.contains("Phase: Design").all()
    assert (listed["risk (yours)"] == "Desk 7").all()


def test_the_finish_is_learnt_where_projects_end_two_years_after_their_date():
    rng, rows = np.random.default_rng(0), []
    for project, start in enumerate(rng.integers(0, 24, 150)):
        months = pd.period_range("2010-01", periods=100, freq="Q")[start : start + 13]
        months = months.asfreq("M")
        # The date is a year on, and half the projects move it once.
        due = [months[4] + 3 * (project % 2 and month > months[2]) for month in months]
        status = ["Running"] * 12 + ["Completed"]
        columns = {"project_id": project, "month": months, "completion": due, "status": status}
        rows.append(pd.DataFrame(columns).astype("str"))
    study = Overruns(as_of="2016-12", **QUICK).fit(pd.concat(rows))
    listed = study.predict().query("completion > month")
    late = listed["finish_p50"].array.asi8 - listed["completion"].array.asi8
    assert "finish" in study.model_.validation_.skilful
    assert np.median(late) == pytest.approx(24, abs=6)


def test_after_the_rate_has_fallen_risks_are_lowered_and_ranges_widened(signal):
    before, after = (two_phases(0, law, law) for law in ((0.3, 3, 0.1), (0.03, 3, 0.1)))
    reports = before.drop(columns=["Phase", "completion"])
    turn = before["month"] >= "2018-01"
    carried_on = (
        before["cost"].mask(turn).ffill() * after["cost"] / after["cost"].mask(turn).ffill()
    )
    reports.loc[turn, "cost"] = carried_on
    past = Past(history_of(assembled(reports)), month_number("2019-10"))
    validation, steady = Validation.of(past, 0, risk_only=False), signal.model_.validation_
    assert validation.shift < -0.5 < steady.shift
    assert validation.shocks["growth"] > 0.4 > steady.shocks["growth"]
