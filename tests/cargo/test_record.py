"""Three cycles of a small port, in which every ship discharges four fifths of its deadweight."""

import pandas as pd
import pytest

from tailwatch.cargo import findings
from tailwatch.cargo.evaluate import record
from tests.cargo import logs

CALLS = logs.plain(80).assign(Ref=[f"C-{n}" for n in range(80)])


def run(folder, log, expected, **data):
    study = logs.study(data={"carry": "Ref", **data})
    study.fit(log, expected=expected.drop(columns="discharge1"))
    answer = study.predict()
    cycle = record.cycle(study.params, study.log_, answer, ["Ref"], folder)
    forecast = record.marked(cycle, answer)
    cycle.issue(forecast, folder)
    schedule = study.schedule(without=forecast.loc[forecast["dismissed"], "row"])
    return forecast, schedule, record.track_record(cycle, study.log_, study.targets_)


def test_each_cycle_marks_new_calls_and_scores_the_earlier_ones(tmp_path):
    _, _, past = run(tmp_path, CALLS[:60], CALLS[60:65])
    assert past.empty
    issued = (tmp_path / "2024-02-29.csv").read_bytes()

    log = CALLS.drop(61)  # cancelled
    log.loc[60, "discharge1"] = 500
    log.loc[62, "eta"] -= pd.Timedelta(days=1)
    forecast, _, past = run(tmp_path, log.loc[:62], CALLS[63:67])
    assert forecast["new"].tolist() == [False, False, True, True]
    assert past["outcome"].tolist() == ["arrived", "not yet", "arrived", "not yet", "not yet"]

    _, _, past = run(tmp_path, log.loc[:75], CALLS[76:])
    scores = record.summary(past)
    assert scores[["calls", "arrived", "absent", "actual", "held"]].to_numpy().tolist() == [
        [5, 4, 1, 2900, 3],
        [4, 4, 0, 3200, 4],
    ]
    assert scores["miss"].tolist() == pytest.approx([75, 0])
    assert "held for 7 of 8" in findings.answer.record_in_words(past, 0.9)[0]
    assert (tmp_path / "2024-02-29.csv").read_bytes() == issued


def test_a_ships_visit_before_is_not_taken_for_the_one_forecast(tmp_path):
    again = CALLS[60:62].assign(vesselid=[59, 61])
    run(tmp_path, CALLS[:60], pd.concat([again, CALLS[58:59]]))
    _, _, past = run(tmp_path, CALLS[:63].drop(60), CALLS[63:65])
    assert past["outcome"].tolist() == ["not yet", "arrived"]


def test_a_dismissed_call_leaves_the_totals_and_stays_in_the_list(tmp_path):
    reviews = pd.DataFrame(
        {
            "id": ["C-61", "62"],
            "status": ["dismissed", "reviewed"],
            "note": ["Cancelled", "Berth 4"],
        }
    )
    forecast, schedule, _ = run(tmp_path, CALLS[:60], CALLS[60:63], reviews=reviews)
    assert forecast["review_note"].tolist() == ["", "Cancelled", "Berth 4"]
    assert schedule.ships["row"].tolist() == [0, 2]
    assert findings.answer.headline(forecast, schedule, 0.9)[0] == (
        "The 2 calls expected from 1 Mar 2024 to 3 Mar 2024 should discharge about 1,600\xa0t."
    )
