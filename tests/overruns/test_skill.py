"""Skill is found and shown on data that has it, and not on data that has none."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tailwatch import Overruns
from tailwatch.overruns.history import Past, month_number
from tailwatch.overruns.models.recommended import RecommendedModel
from tailwatch.overruns.params import Recommended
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


def test_forecasts_with_skill_are_the_models(signal):
    assert signal.model_.risk_is_proven_
    for figure in ("delay", "growth", "delay_mean", "growth_mean"):
        assert signal.model_.sources_[figure] == "model"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_where_overruns_come_at_random_every_project_gets_the_rules_figures(seed):
    reports = two_phases(seed, (0.1, 6, 0.1), (0.1, 6, 0.1)).drop(columns="Phase")
    history = history_of(assembled(reports))
    model = RecommendedModel(Recommended(trees=10), 12, seed)
    model.fit(Past(history, month_number("2019-10")))
    given = model.predict(history.features)[["risk", "delay_p80", "growth_p80", "growth_mean"]]
    assert not model.risk_is_proven_
    assert given["risk"].std() < 0.06
    assert given.drop(columns="risk").nunique().tolist() == [1] * 3
    # In four quarters, 66% of projects take no step of a kind and 29% take one.
    assert given.mean().tolist() == pytest.approx([1 - 0.9**8, 6, 0.1, 1.01**4 - 1], rel=0.15)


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


def test_a_troubled_group_bears_its_own_growth_and_delay_in_the_portfolio(signal):
    listed = signal.predict()
    for phase, (chance, delay, growth) in (("Design", TROUBLED), ("Build", SOUND)):
        total = signal.portfolio(listed.loc[listed["Phase"] == phase, "project_id"]).iloc[0]
        expected = (1 + chance * growth) ** 4 - 1
        assert total["growth"] / total["cost"] == pytest.approx(expected, rel=0.25, abs=0.01)
        assert total["delay"] == pytest.approx(4 * chance * delay, rel=0.3, abs=0.5)


def area(paired, method):
    return paired.estimate("roc_auc", method).value


def test_the_backtest_finds_the_skill(signal, tested):
    rows = tested.backtest
    in_design = signal.panel_.loc[rows.index, "project_id"].astype(int) % 3 == 0
    best = roc_auc_score(rows["outcome"], in_design)
    assert area(tested.pooled, "recommended") > best - 0.03
    assert min(area(tested.pooled, name) for name in ("reference", "Mine")) > 0.7
    assert min(area(tested.ablation, half) for half in ("state", "motion")) > 0.7
    assert area(tested.unseen, "recommended") > 0.7
    assert tested.accuracy["verdict"].tolist() == ["better"] * 2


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


@pytest.mark.parametrize("years_late", [1, 4])
def test_the_finish_is_learnt_where_projects_end_long_after_their_date(years_late):
    rng, rows, quarters = np.random.default_rng(0), [], 4 + 4 * years_late
    for project, start in enumerate(rng.integers(0, 36, 150)):
        months = pd.period_range("2010-01", periods=100, freq="Q")[start : start + quarters + 1]
        months = months.asfreq("M")
        # The date is a year on, and half the projects move it once.
        due = [months[4] + 3 * (project % 2 and month > months[2]) for month in months]
        status = ["Running"] * quarters + ["Completed"]
        columns = {"project_id": project, "month": months, "completion": due, "status": status}
        rows.append(pd.DataFrame(columns).astype("str"))
    study = Overruns(as_of="2018-12", **QUICK).fit(pd.concat(rows))
    listed = study.predict().query("completion > month")
    assert study.model_.sources_["finish"] == "model"
    if years_late == 4:  # too far from the due date plus its delay to be given
        assert listed["finish_p50"].isna().all()
    else:
        late = listed["finish_p50"].array.asi8 - listed["completion"].array.asi8
        assert np.median(late) == pytest.approx(12, abs=4)
