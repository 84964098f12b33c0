"""Promises about the study as a whole, from files to scores."""

import numpy as np
import pandas as pd
import pytest

from tailwatch import Aadhaar, parallel
from tailwatch.aadhaar import simulate
from tailwatch.aadhaar.params import COUNTS, SIDES, Params
from tailwatch.errors import InputError
from tailwatch.report import Report
from tests.aadhaar.helpers import at, day, side_file, steady, write


def scores_file(params):
    study = Aadhaar(params).fit()
    return study.score().assign(**study.evaluate().reference).astype(object)


def sides(days):
    return {side: side_file(days, side) for side in SIDES}


def findings(alerts):
    return (
        alerts.loc[alerts["finding"] & alerts["current"], ["pincode", "kind"]].to_numpy().tolist()
    )


def test_no_score_depends_on_later_days_on_order_or_on_workers(tmp_path):
    simulate.write(tmp_path, Params().changed(simulation={"size": 4200, "days": 70}))
    whole = {name: pd.read_csv(tmp_path / f"{name}.csv") for name in (*SIDES, "coordinates")}
    earlier = dict(whole)
    for side in SIDES:
        rows = whole[side].assign(date=pd.to_datetime(whole[side]["date"], format="%d-%m-%Y"))
        future = rows["date"] > "2025-07-01"
        earlier[side] = rows[~future].sample(frac=1, random_state=0).iloc[:, ::-1]
        # The future brings another spelling, far more updates and new pincodes next door.
        later = rows[future].drop_duplicates(["date", "pincode"]).assign(district="Renamed")
        later.iloc[:, -2:] *= 3
        whole[side] = pd.concat([rows[~future], later, later.assign(pincode=later["pincode"] - 60)])

    with parallel.configure(workers=1):
        before = scores_file(write(tmp_path, **earlier))
    with parallel.configure(workers=3):
        after = scores_file(write(tmp_path, **whole))
    assert len(after) > 2 * len(before)
    assert before[["risk", "reference_trend"]].notna().mean().min() > 0.3
    pd.testing.assert_frame_equal(after[: len(before)], before, check_exact=True)


def test_levels_mean_what_they_say_on_clean_data():
    study = Aadhaar(simulation={"size": 20_000, "days": 100, "anomalies": 0})
    dataset = study.load()
    shares = study.fit(dataset).score()["level"].value_counts(normalize=True)
    assert shares["High Risk"] <= 0.001
    assert shares["Monitor"] <= 0.02

    days = dataset.frame.copy()
    totals = days[COUNTS].sum(axis=1, min_count=4)
    about_fifty = totals.groupby(days["pincode"]).transform("mean").between(40, 60) & totals.notna()
    spiked = days[about_fifty & (days["date"] > "2025-07-01")].sample(100, random_state=0).index
    days.loc[spiked, COUNTS] *= 5
    levels = study.fit(dataset.with_frame(days)).score()["level"]
    assert (levels[spiked] == "High Risk").mean() >= 0.9


def test_constant_counts_raise_no_alert_for_a_ripple():
    days = steady().assign(**dict(zip(COUNTS, [12.0, 13.0, 4.0, 21.0], strict=True)))
    days.loc[[1000, 1100], "demo_age_17_"] = [24, 105]
    risk = Aadhaar().fit(**sides(days)).score()["risk"]
    assert risk[1000] < 0.4
    assert risk[1100] >= 0.7


@pytest.fixture(scope="module")
def spiked():
    days = steady(days=70)
    days.loc[at(days, "600001", 60), COUNTS[:2]] *= 5
    return days


SPIKE = ["600001", "surge"]


def test_a_mistyped_year_and_a_respelt_download_change_no_finding(spiked):
    rows = side_file(spiked, "biometric")
    again = rows[rows["date"] > day(66)].assign(district=rows["district"].str.upper())
    rows, typo = (
        rows.drop(500),
        rows.loc[[500]].assign(date=lambda row: row["date"] + pd.DateOffset(years=1)),
    )
    study = Aadhaar().fit([pd.concat([rows, typo]), again])
    pd.testing.assert_frame_equal(study.predict(), Aadhaar().fit(rows).predict())
    assert findings(study.predict()) == [SPIKE]
    assert [repair.split()[0] for repair in study.dataset_.repairs] == ["72", "1"]


def test_a_district_that_stops_is_one_finding_and_is_stated():
    days = steady(days=70)
    days = days[(days["district"] == "District 600") | (days["date"] < day(49))]
    study = Aadhaar().fit(side_file(days, "demographic"))
    [found] = study.predict().query("finding").itertuples()
    assert (found.kind, found.district, found.units, found.days) == (
        "silence",
        "District 700",
        12,
        21,
    )


def test_enrolments_are_judged_alone_or_beside_updates(spiked):
    names = {"bio_age_5_17": "age_0_5", "bio_age_17_": "age_5_17"}
    enrolment = side_file(spiked, "biometric").rename(columns=names).assign(age_18_greater=0)
    for inputs in ({}, sides(steady(days=70, seed=1))):
        [found] = (
            Aadhaar()
            .fit(enrolment=enrolment, **inputs)
            .predict()
            .query("finding and current")
            .itertuples()
        )
        assert (found.pincode, found.reason[:10]) == ("600001", "Enrolments")


def test_copied_rows_reach_the_finding():
    days = steady()
    days.loc[days["date"].between(day(40), day(41)), COUNTS[2:]] = days[COUNTS[:2]].set_axis(
        COUNTS[2:], axis=1
    )
    assert "In 48 cases a pincode has exactly the same" in Aadhaar().load(**sides(days)).repairs[0]


def test_new_days_are_scored_as_if_they_had_been_there(spiked):
    """The new batch is a single 1st of a month, which alone could be a monthly total."""
    first = pd.Timestamp("2025-05-01")
    whole = Aadhaar().fit(**sides(spiked[spiked["date"] <= first])).score()
    study = Aadhaar().fit(**sides(spiked[spiked["date"] < first]))
    new = study.score(sides(spiked[spiked["date"] == first]))
    assert new["risk"].tolist() == whole["risk"].tail(24).tolist()
    assert findings(study.predict(sides(spiked[spiked["date"] >= first]))) == [SPIKE]


def test_own_columns_may_be_in_one_side_only(spiked):
    inputs = sides(spiked)
    inputs["demographic"] = inputs["demographic"].assign(
        Office="00" + spiked["pincode"].astype(str), camp=0
    )
    study = Aadhaar(data={"carry": "Office", "features": "camp"}).fit(**inputs)
    assert study.predict().query("finding and current")["Office"].tolist() == ["00600001"]
    assert "own_camp" in study.scores_
    with pytest.raises(InputError, match="no file of counts has a column 'Ofice'"):
        Aadhaar(data={"carry": "Ofice"}).fit(**inputs)


def test_without_tensorflow_only_the_reference_is_lost(spiked, monkeypatch):
    monkeypatch.setattr("tailwatch.aadhaar.study.find_spec", lambda name: None)
    evidence = Aadhaar().fit(**sides(spiked)).evaluate()
    assert evidence.scores["method"].tolist() == ["recommended", "ears_c2", "naive"]
    assert evidence.reference.isna().all(axis=None)
    assert "was not run: it needs TensorFlow" in Report.of(evidence.study).trust(evidence)


def test_the_top_of_the_real_list_is_not_small_counts(shared):
    scores = Aadhaar(Params.read(shared / "params/districts.yaml")).fit().score()
    small = scores[SIDES["demographic"]].sum(axis=1, min_count=2) <= 3
    assert np.mean(small[scores["risk"].nlargest(100).index]) <= small.mean()
