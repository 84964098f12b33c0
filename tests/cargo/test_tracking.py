"""Cycles of a small port, in which a ship a day discharges four fifths of its deadweight."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tailwatch.cargo import findings, tracking
from tailwatch.cycles import Cycle
from tailwatch.report import Report
from tests.cargo import logs

CALLS = logs.plain(110, vesselid=[f"V{n}" for n in range(110)], Ref=[f"C-{n}" for n in range(110)])
FIRST = "2024-02-29.csv"  # the list issued on the first 60 calls


@pytest.fixture(scope="module")
def study():
    return logs.study().fit(CALLS[:60])


def issue(study, folder, expected):
    """One morning's list, on the first 60 calls."""
    cycle = Cycle(study.params, study.log_["eta"].max(), study.log_[["vesselid"]], folder)
    tracker = tracking.CargoTracker(cycle, study.predict(expected), study.dataset_)
    cycle.issue(tracker.to_issue(), folder)
    return tracker


def record(study, folder, log):
    dataset = logs.study().load(log)
    cycle = Cycle(study.params, dataset.frame["eta"].max(), dataset.frame[[]], folder)
    return tracking.CargoTracker(cycle, study.predict(), dataset).track_record


def run(folder, log, expected, **data):
    study = logs.study(data={"carry": "Ref", **data})
    tracker = study.fit(log, expected=expected.drop(columns="discharge1")).tracker(folder)
    tracker.cycle.issue(tracker.to_issue(), folder)
    return study, tracker.listed, tracker.track_record


def moved(calls, row, **by):
    return calls.assign(
        eta=calls["eta"].mask(calls.index == row, calls["eta"] + pd.Timedelta(**by))
    )


def test_each_cycle_marks_new_calls_and_scores_the_earlier_ones(tmp_path):
    _, _, past = run(tmp_path, CALLS[:60], CALLS[60:65])
    assert past.empty
    issued = (tmp_path / FIRST).read_bytes()

    log = moved(CALLS.drop(61), 62, days=-1)  # 61 is cancelled
    log.loc[60, "discharge1"] = 500
    _, forecast, past = run(tmp_path, log.loc[:62], CALLS[63:67])
    assert forecast["new"].tolist() == [False, False, True, True]
    assert past["outcome"].tolist() == ["arrived", "not yet", "arrived", "not yet", "not yet"]

    _, _, past = run(tmp_path, log.loc[:75], CALLS[76:80])
    scores = tracking.summary(past)
    assert scores[["calls", "arrived", "absent", "actual", "held"]].to_numpy().tolist() == [
        [5, 4, 1, 2900, 3],
        [4, 4, 0, 3200, 4],
    ]
    assert scores["miss"].tolist() == pytest.approx([75, 0])
    assert "held for 7 of 8" in findings.track_record(past, 0.9)[0]
    assert (tmp_path / FIRST).read_bytes() == issued


def test_every_mornings_calls_are_scored_once_and_a_rerun_changes_nothing(study, tmp_path):
    for start in (60, 62, 64):
        issue(study, tmp_path, CALLS[start : start + 4])
    issued = (tmp_path / FIRST).read_bytes()
    issue(study, tmp_path, CALLS[64:68])
    assert (tmp_path / FIRST).read_bytes() == issued
    past = record(study, tmp_path, CALLS)
    assert past["vessel"].tolist() == [f"v{n}" for n in range(60, 68)]
    assert (past["actual"] == 800).all()


def test_each_morning_is_compared_with_the_one_before_though_the_log_is_the_same(
    study, tmp_path, monkeypatch
):
    def news(expected):
        tracker = issue(study, tmp_path, expected)
        marked, cycle = tracker.listed.query("new")["vesselid"].tolist(), tracker.cycle
        return marked, len(cycle.unseen), cycle.changes.gone

    assert news(CALLS[60:63]) == news(CALLS[60:63]) == ([], 3, 0)
    assert news(CALLS[60:64]) == news(CALLS[60:64]) == (["V63"], 1, 0)
    assert news(CALLS[61:65]) == news(CALLS[61:65][::-1]) == (["V64"], 1, 1)
    monkeypatch.setattr(tracking, "_today", lambda: pd.Timestamp("2200-01-01"))
    assert news(CALLS[61:65]) == ([], 0, 0)
    assert news(moved(CALLS, 62, days=12)[61:65]) == ([], 0, 0)


@pytest.mark.parametrize("unnamed", [[], ["vesselid"], ["vesselid", "vesseldwt"]])
def test_a_second_call_of_a_listed_ship_is_new(study, tmp_path, unnamed):
    calls = CALLS.assign(vesselid="Shuttle").drop(columns=unnamed)
    issue(study, tmp_path, calls.loc[[62]])
    assert issue(study, tmp_path, calls.loc[[62, 66]]).listed["new"].tolist() == [False, True]


def test_a_ship_that_came_early_and_is_listed_again_is_new(study, tmp_path):
    issue(study, tmp_path, CALLS[62:63])
    _, forecast, _ = run(tmp_path, moved(CALLS, 62, days=-1)[:63], moved(CALLS, 62, days=9)[62:63])
    assert forecast["new"].item()


def test_only_the_last_morning_decides_what_is_new(study, tmp_path):
    issue(study, tmp_path, CALLS[62:64])
    issue(study, tmp_path, CALLS[63:65])
    _, forecast, _ = run(tmp_path, CALLS[:62], CALLS[62:66])
    assert forecast["new"].tolist() == [True, False, False, True]


@pytest.mark.parametrize(("deadweight", "predictions"), [(1000, [800]), (2000, [800, 1600])])
def test_a_revised_call_counts_again_only_if_its_forecast_changed(
    study, tmp_path, deadweight, predictions
):
    issue(study, tmp_path, CALLS[62:63])
    issue(study, tmp_path, moved(CALLS[62:63], 62, days=2).assign(vesseldwt=deadweight))
    past = record(study, tmp_path, moved(CALLS, 62, days=2))
    assert past["prediction"].tolist() == pytest.approx(predictions, rel=0.05)
    assert (past["outcome"] == "arrived").all()


@pytest.mark.parametrize(
    ("hours", "outcome"),
    [
        *((hours, "arrived") for hours in (1, -72, 25 * 24)),
        (40 * 24, "never came"),
    ],
)
def test_a_ship_that_is_early_or_late_has_arrived(study, tmp_path, hours, outcome):
    calls = moved(CALLS, 60, hours=-8)  # due on the log's last day
    issue(study, tmp_path, calls[60:61])
    assert record(study, tmp_path, moved(calls, 60, hours=hours))["outcome"].item() == outcome


def test_a_regular_ships_next_call_is_not_its_cancelled_one(study, tmp_path):
    log = CALLS.assign(vesselid=CALLS["vesselid"].mask(CALLS.index % 15 == 0, "Liner"))
    issue(study, tmp_path, log[60:61])
    assert record(study, tmp_path, log.drop(60))["outcome"].item() == "never came"


def test_two_calls_of_one_ship_each_get_their_own_tonnes(study, tmp_path):
    log = CALLS.copy()
    log.loc[[60, 63], ["vesselid", "discharge1"]] = [["Shuttle", 100], ["Shuttle", 300]]
    issue(study, tmp_path, log.loc[[60]])
    issue(study, tmp_path, log.loc[[63]])
    assert record(study, tmp_path, moved(log, 60, days=1))["actual"].tolist() == [100, 300]
    issue(study, tmp_path, log.loc[[60, 63]])
    assert record(study, tmp_path, log.drop(60))["outcome"].tolist() == ["never came", "arrived"]


def test_a_ships_visit_before_is_not_taken_for_the_one_forecast(study, tmp_path):
    again = CALLS[60:62].assign(vesselid=["V59", "V61"])
    logged = moved(CALLS[57:59], 57, hours=2)
    issue(study, tmp_path, pd.concat([again, logged]))
    assert record(study, tmp_path, CALLS[:63].drop(60))["outcome"].tolist() == [
        "not yet",
        "arrived",
    ]


@pytest.mark.parametrize(
    ("listed", "log"),
    [
        (CALLS.assign(vesselid=CALLS["vesselid"].str.lower() + " "), CALLS),
        (CALLS.drop(columns="vesselid"), CALLS),
        (CALLS, CALLS.drop(columns="vesselid")),
        (CALLS.assign(eta=CALLS["eta"].mask(CALLS.index == 60)), CALLS),
    ],
    ids=["other case", "no id in the list", "no id in the log", "no eta"],
)
def test_a_ship_is_recognised_however_it_is_listed(study, tmp_path, listed, log):
    issue(study, tmp_path, listed[60:62])
    log = log.assign(discharge1=700.0 + log.index)
    assert record(study, tmp_path, log)["actual"].tolist() == [760, 761]


def test_what_the_log_cannot_tell_is_unknown(study, tmp_path):
    nameless = CALLS[69:70].assign(vesselid=None, vesseldwt=None)
    issue(study, tmp_path, pd.concat([CALLS[60:61], CALLS[66:69], nameless]))
    log = CALLS[63:].astype({"discharge1": object})  # a rolling export
    log.loc[[66, 67], "discharge1"] = ["TBC", 0]
    past = record(study, tmp_path, log)
    assert past["outcome"].tolist() == ["unknown", "unknown", "arrived", "arrived", "unknown"]
    [sentence] = findings.track_record(past, 0.9)
    assert "2 can now be checked" in sentence
    assert "the tonnes for 3 more" in sentence


def test_a_log_that_names_its_ships_in_no_way_of_the_lists_cannot_tell(study, tmp_path):
    issue(study, tmp_path, CALLS[60:61].drop(columns="vesselid"))
    assert record(study, tmp_path, CALLS.drop(columns="vesseldwt"))["outcome"].item() == "unknown"


def test_a_list_from_0_2_0_is_scored_and_outlasts_a_later_morning(study, tmp_path):
    # Release 0.2.0 wrote this from CALLS[:60], for V59 again and for V60, due that day, to V62.
    shutil.copy(Path(__file__).with_name("issued-0.2.0.txt"), tmp_path / FIRST)
    log = moved(CALLS, 60, hours=-7)
    before = record(study, tmp_path, log)
    assert before["outcome"].tolist() == ["arrived", "arrived", "arrived", "never came"]
    old = pd.read_csv(tmp_path / FIRST)

    run(tmp_path, CALLS[:60], CALLS[63:65])
    kept = ["row", "vesselid", "prediction", "low", "high", "naive", "Ref", "issue_format"]
    assert pd.read_csv(tmp_path / FIRST)[kept][:4].equals(old[kept])
    after = record(study, tmp_path, log)
    pd.testing.assert_frame_equal(after[:4], before)
    assert after["vessel"][4:].tolist() == ["v63", "v64"]


def test_a_dismissed_call_leaves_the_totals_and_the_record_and_stays_in_the_list(tmp_path):
    reviews = pd.DataFrame(
        {"id": ["C-61", "V62"], "status": ["dismissed", "reviewed"], "note": ["Off", "Berth 4"]}
    )
    study, forecast, _ = run(tmp_path, CALLS[:60], CALLS[60:63], reviews=reviews)
    assert forecast["review_note"].tolist() == ["", "Off", "Berth 4"]
    schedule = study.schedule(without=[1])
    assert schedule.ships["row"].tolist() == [0, 2]
    headline = (
        "The 2 calls expected from 1 Mar 2024 to 3 Mar 2024 should discharge about 1,600\xa0t."
    )
    assert headline in Report.of(study).days()
    assert record(study, tmp_path, CALLS.drop(61))["vessel"].tolist() == ["v60", "v62"]
