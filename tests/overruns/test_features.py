import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.peers import overruns_groupby
from tailwatch.errors import InputError
from tailwatch.overruns.features import outlook, reference
from tailwatch.overruns.features.outlook import plain
from tailwatch.overruns.params import Params, Reference
from tests.overruns.panels import assembled, drawn, history_of, one_project

WORKED = one_project(
    ["2020-01", "2020-02", "2020-04", "2020-05"],
    start="2019-07",
    cost=[200, 200, 200, 250],
    expenditure=[20, 28, 36, 50],  # 10%, 14%, 18% and 20%
    physical_progress=[5, 8, 8, 12],
    completion=["2021-01", "2021-05", "2021-03", "2021-06"],
)


def test_reference_features_of_a_worked_example():
    last = reference.build(WORKED, (150, 250)).iloc[-1]
    expected = {
        **{"V_fin_1m": 2, "V_fin_3m": 8 / 3, "A_fin": 0, "EWMA_V_fin": 0.3 * 2 + 0.7 * 3.4},
        **{"V_exp_1m": 14, "V_exp_3m": 26 / 3, "A_exp": 10},
        **{"V_phys_1m": 4, "V_phys_3m": 7 / 3, "A_phys": 4},
        **{"cost_revision_ratio": 1.25, "expenditure_to_baseline": 0.2},
        **{"schedule_deviation_months": 5, "schedule_deviation_change": 3},
        **{"completion_date_drift": 9, "financial_physical_gap": 8},
        "trajectory_risk_score": 100 * (0.25 / 3 + 0.15 + 0.15 * 0.5 + 0.1 * 0.4) / 0.8,
        **{"scale_bucket": 2, "C_base": 250, "project_age_months": 10, "observation_number": 4},
    }
    assert last[list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert len(last) == 23
    assert last[["Z_peer_V_fin", "sector_clean"]].isna().all()


def test_each_published_setting_of_the_features_can_be_changed_alone():
    signals = {"V_fin_1m": {"one": 1}, "cost_revision_ratio": {"weight": 0}}
    settings = Reference(speed_reports=2, ewma_alpha=1, signals=signals)
    last = reference.build(WORKED, (), settings).iloc[-1]
    score = 100 * (0.25 * 0.5 + 0.15 * 0.5 + 0.1 * 0.4) / 0.65
    found = last[["V_exp_3m", "EWMA_V_fin", "trajectory_risk_score"]].tolist()
    assert found == pytest.approx([9, 2, score], abs=1e-4)
    with pytest.raises(InputError, match=r"'Afin' is not a signal.*A_fin"):
        Params().changed(reference={"signals": {"Afin": {"weight": 1}}})


def test_size_classes_are_the_thirds_of_each_month_unless_given():
    reports = pd.DataFrame({"project_id": list("ABCDEF"), "cost": [5, 1, 9e9, 4, 2, 7]})
    panel = assembled(reports.assign(month="2020-01", completion="2030-01"))
    assert reference.build(panel, ())["scale_bucket"].tolist() == [1, 0, 2, 1, 0, 2]
    assert reference.build(panel, (5,))["scale_bucket"].tolist() == [1, 0, 1, 0, 0, 1]


@pytest.mark.parametrize(("peers", "score"), [(4, np.nan), (5, -2 / 2.5**0.5)])
def test_a_peer_score_needs_five_peers(peers, score):
    rows = [(f"P{p}", f"2020-0{m + 1}", p * m) for p in range(peers) for m in (0, 1)]
    reports = pd.DataFrame(rows, columns=["project_id", "month", "expenditure"])
    panel = assembled(reports.assign(cost=100, completion="2030-01", sector="Roads"))
    assert reference.build(panel, (1,))["Z_peer_V_fin"][1] == pytest.approx(score, nan_ok=True)


@settings(max_examples=12)
@given(st.integers(0, 10_000))
def test_reference_features_agree_with_plain_pandas(seed):
    panel = assembled(drawn(seed, projects=20, months=15))
    ours, theirs = (
        reference.build(panel, (150, 1000)),
        overruns_groupby.features(panel, (150, 1000)),
    )
    pd.testing.assert_frame_equal(ours, theirs[list(ours)], check_dtype=False, atol=1e-3)


def test_outlook_features_of_a_worked_example():
    last = outlook.build(WORKED).iloc[-1]
    expected = {
        **{"months_to_deadline": 13, "time_used": 10 / 23},
        **{"months_late": 5, "months_since_slip": 0},
        **{"built_pace": 7 / 4, "built_pace_needed": 88 / 13, "built_months_idle": 0},
        **{"built_months_short": 88 / 1.75 - 13, "built_months_short_lifetime": 88 / 1.2 - 13},
        **{"cost_growth_so_far": 0.25, "spent": 20, "spent_ahead_of_built": 8},
    }
    assert last[list(expected)].to_dict() == pytest.approx(expected, rel=1e-5)
    assert outlook.build(WORKED)["built_months_idle"][2] == 2


def test_a_rise_in_cost_does_not_pass_for_a_halt_in_spending():
    months = ["2020-01", "2020-05", "2020-07"]
    last = outlook.build(one_project(months, cost=[100, 200, 400], expenditure=[50, 62, 74])).iloc[
        -1
    ]
    assert last[["spent", "spent_pace", "spent_months_idle"]].tolist() == [18.5, 1, 0]


def test_an_agency_record_is_its_shrunk_excess_over_the_same_month_in_earlier_reports():
    reports = {
        "project_id": list("AAABBB"),
        "agency": ["Late"] * 3 + ["Prompt"] * 3,
        "month": ["2020-01", "2020-02", "2020-03"] * 2,
        "completion": ["2030-01", "2030-06", "2030-06"] + ["2030-01"] * 3,
    }
    features = outlook.build(assembled(pd.DataFrame(reports).assign(cost=1)))
    assert features["agency_slips"].tolist() == pytest.approx([0, 0, 0.5 / 11, 0, 0, -0.5 / 11])
    assert features["region_slips"].isna().all()


def test_every_feature_has_a_plain_name():
    assert not [name for name in history_of(WORKED).features if "_" in plain(name)]


@pytest.mark.parametrize(("name", "message"), [("lead_time", "leak"), ("V_fin_1", "V_fin_1m")])
def test_a_bad_whitelist_is_refused_with_the_parameters(name, message):
    with pytest.raises(InputError, match=message):
        Params().changed(reference={"features": [name]})
