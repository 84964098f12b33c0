import pandas as pd
import pytest

from tailwatch.errors import InputError
from tailwatch.overruns import folds, walkforward
from tailwatch.overruns.history import month_number
from tailwatch.overruns.params import Fold, Params
from tests.overruns.panels import assembled, history_of


def steady_outcomes(last="2025-12"):
    """Monthly from 2017-01: project Late slips every month, and project Prompt never."""
    months = pd.period_range("2017-01", last, freq="M")
    due = {"Late": (months + 24).astype(str), "Prompt": "2040-01"}
    parts = [
        pd.DataFrame({"project_id": name, "month": months.astype(str), "completion": dates})
        for name, dates in due.items()
    ]
    return history_of(assembled(pd.concat(parts).assign(cost=1))).outcomes


def test_the_third_reference_fold_is_purged():
    plan = folds.plan(steady_outcomes(), folds.REFERENCE_CALENDAR, 12)
    # From 2017-03: to 2018-12, to 2020-12, and to 2022-07 in place of 2022-12.
    assert plan["train_rows"].tolist() == [2 * 22, 2 * 46, 2 * 65]
    assert plan["purged_rows"].tolist() == [0, 0, 2 * 5]
    assert plan["test_rows"].tolist() == [24, 24, 18]


def test_chosen_folds_start_once_ten_of_each_outcome_are_known_and_never_move():
    short, longer = (folds.plan(steady_outcomes(last), (), 12) for last in ("2021-06", "2022-03"))
    starts = [month_number(month) for month in ("2018-12", "2019-12", "2020-12")]
    assert short["test_from"].tolist() == starts[:2]
    assert longer["test_from"].tolist() == starts
    assert short["test_to"].iloc[-1] == month_number("2020-06")


def test_a_fold_with_nothing_to_learn_from_is_left_out_and_keeps_its_number():
    wanted = [Fold(test_from=f"{year}-01", test_to=f"{year}-12") for year in (2018, 2020, 2030)]
    assert folds.plan(steady_outcomes(), wanted, 12)["fold"].tolist() == [2]


def test_a_short_panel_has_no_fold():
    assert folds.plan(steady_outcomes("2019-11"), (), 12).empty


@pytest.mark.parametrize(
    "wanted",
    [
        [{"test_from": "2020-02", "test_to": "2020-01"}],
        [{"test_from": "2020-01", "test_to": "2020-01", "train_until": "2020-01"}],
        [
            {"test_from": "2020-01", "test_to": "2020-06"},
            {"test_from": "2020-06", "test_to": "2020-09"},
        ],
    ],
)
def test_impossible_folds_are_refused(wanted):
    with pytest.raises(InputError, match="folds"):
        Params().changed(folds=wanted)


class Spy:
    """A model whose risk reports on its training rows."""

    def __init__(self, measure):
        self.measure = measure

    def fit(self, past):
        self.training = past.history.outcomes[past.known]
        return self

    def predict(self, features):
        return pd.DataFrame({"risk": self.measure(self.training)}, features.index)


def test_no_training_window_reaches_past_the_first_test_month(study):
    latest = {"last_window_end": Spy(lambda training: training["month"].max() + 12)}
    tested = walkforward.backtest(study.history_, study.plan_, latest)
    first_month = tested["fold"].map(study.plan_.set_index("fold")["test_from"])
    assert len(study.plan_) > 1
    assert (tested["last_window_end"] <= first_month).all()


def test_the_leak_shown_on_the_page_does_reach_into_the_test(study):
    spy = Spy(lambda training: training["month"].max() + 12)
    leaked = walkforward.unpurged(
        study.history_, study.plan_.iloc[-1], spy, study.panel_.index[-5:]
    )
    assert leaked.min() == study.plan_["test_from"].iloc[-1] + 11


def test_withheld_projects_are_tested_and_never_trained_on(study):
    withheld = walkforward.withhold(study.history_.panel, 0.2, seed=1)
    spies = {"withheld_in_training": Spy(lambda training: withheld[training.index].sum())}
    tested = walkforward.backtest(study.history_, study.plan_, spies, withheld)
    assert 0.1 < withheld.mean() < 0.3
    assert len(tested) > 20
    assert withheld[tested.index].all()
    assert (tested["withheld_in_training"] == 0).all()
