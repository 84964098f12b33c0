import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from tailwatch.aadhaar.params import COUNTS, ReferenceWeights
from tailwatch.anomalies.alerts import episodes, reasons, swings
from tailwatch.anomalies.alerts.significance import q_values
from tailwatch.anomalies.layout import named
from tailwatch.anomalies.models import fusion
from tailwatch.anomalies.params import Alerts
from tests.aadhaar.helpers import COVERAGE, LAYOUT, at, day, steady, table

ENGINES = list(ReferenceWeights.model_fields)


def fused(rows):
    days = table(rows, ENGINES)
    return fusion.verdicts(LAYOUT, days, days, ReferenceWeights(), Alerts())


def test_fusion_by_hand():
    verdicts = fused(
        [
            (0, 600001, 1, 0.2, 0.1, 0.05),
            (0, 600002, 1, 0, 0.5, 0),
            (0, 600003, 1, 1, 0.25, 0.25),
            (0, 600004, 1, 0.2, None, 0.4),
            (0, 600005, None, None, None, None),
        ]
    )
    assert verdicts["risk"].tolist() == pytest.approx([0.39, 0.4, 0.7, 0.55, np.nan], nan_ok=True)
    assert verdicts["level"].dropna().tolist() == ["Normal", "Monitor", "High Risk", "Monitor"]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 9)), min_size=1, max_size=5))
def test_an_abstaining_engine_has_no_say(votes):
    scores, weights = zip(*votes, strict=True)
    risk = fusion.risk(pd.DataFrame([[*scores, np.nan]]), dict(enumerate([*weights, 5])))
    assert risk.item() == pytest.approx(np.average(scores, weights=weights), abs=1e-6)


@pytest.mark.parametrize(
    ("days_later", "risk", "warned"),
    [
        (7, 0.26, True),
        (7, 0.25, False),
        (7, 0.69, True),
        (7, 0.7, False),
        (6, 0.5, False),
        (8, 0.5, False),
    ],
)
def test_early_warnings_look_back_seven_calendar_days(days_later, risk, warned):
    verdicts = fused([(0, 600001, *[0.1] * 4), (days_later, 600001, *[risk] * 4)])
    assert verdicts["early_warning"].tolist() == [False, warned]


def judged(risks, count=90, busy=1):
    """Scores in which adult demographic updates depart from an expected 30 where risk is high."""
    rows = table(
        [(n, pincode, 9, 8, 2, count, risk) for n, pincode, risk in risks], [*COUNTS, "risk"]
    )
    expected, alert = np.array([9.0, 8.0, 2.0, 30.0]), rows["risk"].to_numpy() >= 0.4
    rows[named("expected", COUNTS)], rows[named("usual", COUNTS)] = expected, expected / busy
    rows[named("run", LAYOUT.views)], rows["raw_surprise"] = 0.0, rows["risk"]
    departure = np.sign(count - 30) * np.outer(alert, [0, 0, 0, 6, 0, 5])
    rows[named("departure", LAYOUT.views)] = departure
    return rows


def test_consecutive_days_are_one_episode():
    first = [(0, 0.5), (1, 0.9), (4, 0.5), (5, 0.1), (6, 0.5), (10, 0.6)]
    scores = judged([*((n, 600001, risk) for n, risk in first), (1, 600002, 0.5)])
    found = episodes.of_units(LAYOUT, scores, scores["risk"].to_numpy() >= 0.4)
    assert found[["unit", "first_date", "last_date", "peak_risk"]].to_numpy().tolist() == [
        [0, day(0), day(4), 0.9],
        [0, day(6), day(6), 0.5],
        [0, day(10), day(10), 0.6],
        [1, day(1), day(1), 0.5],
    ]
    assert found.loc[0, "reason"] == (
        "Demographic updates at ages 17+: 270 over 3 days against 90 expected (3.0 times as many)."
    )


def test_a_drop_is_explained_as_one():
    explained = reasons.explain(LAYOUT, judged([(0, 600001, 0.8)], count=3), np.array([0]))
    assert explained["reason"].item().endswith("3 against 30 expected (90% fewer).")


def test_a_quiet_day_is_mentioned():
    explained = reasons.explain(LAYOUT, judged([(0, 600001, 0.8)], busy=0.3), np.array([0]))
    assert explained["reason"].item().endswith("Less than usual was expected that day.")


@given(st.lists(st.floats(1e-9, 1), min_size=1, max_size=30))
def test_q_values_agree_with_scipy(p):
    assert q_values(np.array(p) * len(p)) == pytest.approx(false_discovery_control(p))


@pytest.mark.parametrize(
    ("hit", "factor", "where", "direction"),
    [
        (["District 600", "District 700"], 0.1, "Most districts", "drop"),
        (["District 700"], 0.1, "District 700", "drop"),
        (["District 600"], 4, "District 600", "surge"),
    ],
)
def test_a_swing_is_one_event_and_no_pincode_alerts(score, hit, factor, where, direction):
    days = steady()
    swung = days["date"].between(day(40), day(41)) & days["district"].isin(hit)
    days.loc[swung, COUNTS[2:]] = np.random.default_rng(0).poisson(
        factor * np.array([4, 21]), (swung.sum(), 2)
    )
    scores = score(days)
    events = swings.swings(LAYOUT, swings.volumes(LAYOUT, scores), Alerts())
    columns = ["side", "where", "direction", "first_date", "last_date"]
    assert events[columns].to_numpy().tolist() == [
        ["demographic", where, direction, day(40), day(41)]
    ]
    assert events["observed"].item() == days.loc[swung, COUNTS[2:]].sum(axis=None)
    assert events["typical"].item() == pytest.approx(25 * swung.sum(), rel=0.15)
    assert fusion.is_alert(scores[swung]).mean() <= 0.1


def test_a_missing_listing_is_neither_a_drop_nor_a_surge(score):
    days = steady()
    short, whole = at(days, "600001", 40), at(days, "600002", 40)
    days.loc[short, COUNTS] = [1, 1, 0, 2]
    assert fusion.is_alert(score(days))[short].item()
    days.loc[short | whole, COVERAGE] = 0.1
    assert not fusion.is_alert(score(days))[short | whole].any()


def test_districts_of_one_state_that_swing_together_are_one_event():
    volume = pd.DataFrame({"district": list("ABCDEFGH"), "state": list("XXXXYYYY")})
    volume["observed"] = volume["expected"] = [10, 20, 30, 100, 400, 100, 100, 100]
    volume = volume.assign(side="biometric", date=day(0), typical=100, variance=100, units=5)
    events = swings.swings(LAYOUT, volume, Alerts())
    assert events[["where", "districts", "change"]].to_numpy().tolist() == [
        ["E", "E", 3.0],
        ["Several districts in X", "A; B; C", -0.8],
    ]


def test_neither_quiet_sundays_nor_one_huge_pincode_is_a_swing(score):
    days = steady()
    days.loc[days["date"].dt.day_of_week == 6, COUNTS] //= 5
    days.loc[at(days, "600001", 40), COUNTS] *= 100
    assert swings.swings(LAYOUT, swings.volumes(LAYOUT, score(days)), Alerts()).empty
