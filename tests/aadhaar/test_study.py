"""Promises about the study as a whole, from files to scores."""

import numpy as np
import pandas as pd

from tailwatch import parallel
from tailwatch.aadhaar import load, simulate
from tailwatch.aadhaar.counts import COUNTS, SIDES
from tailwatch.aadhaar.evaluate import alerts, fusion
from tailwatch.aadhaar.models import detector
from tailwatch.aadhaar.params import Params
from tailwatch.aadhaar.training import training_end
from tailwatch.cache import cached
from tests.aadhaar.helpers import TRAIN_UNTIL, steady, write


def fit(method, days, params):
    training = days[days["date"] <= training_end(days, params.train_until)]
    return detector.fit(method(params.model), training, params.seed)


def scores_file(params):
    days = load.load(params).frame
    methods = (fit(method, days, params) for method in (detector.recommended, detector.reference))
    scores = alerts.scored(days, *(detector.score(method, days) for method in methods), params)
    return alerts.for_file(scores).astype(object)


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
    params = Params().changed(simulation={"size": 30_000, "days": 100, "anomalies": 0})
    days = load.load(params).frame
    fitted = fit(detector.recommended, days, params)

    def levels(counts):
        return fusion.fuse(days, detector.score(fitted, counts), params.weights, params.alerts)[
            "level"
        ]

    shares = levels(days).value_counts(normalize=True)
    assert shares["High Risk"] <= 0.001
    assert shares["Monitor"] <= 0.02

    totals = days[COUNTS].sum(axis=1, min_count=4)
    about_fifty = totals.groupby(days["pincode"]).transform("mean").between(40, 60) & totals.notna()
    spiked = days[about_fifty & (days["date"] > "2025-07-01")].sample(100, random_state=0).index
    days.loc[spiked, COUNTS] *= 5
    assert (levels(days)[spiked] == "High Risk").mean() >= 0.9


def test_a_fitted_detector_is_a_stable_cache_key(monkeypatch):
    days = steady()
    training = days[days["date"] <= TRAIN_UNTIL]

    def steps():
        model = cached(detector.fit)(detector.recommended(Params().model), training, 1)
        return cached(detector.score)(model, days)

    first = steps()
    monkeypatch.setattr(detector.Departures, "transform", None)
    monkeypatch.setattr(detector.Departures, "fit_transform", None)
    pd.testing.assert_frame_equal(steps(), first, check_exact=True)


def test_constant_counts_raise_no_alert_for_a_ripple():
    days = steady().assign(**dict(zip(COUNTS, [12.0, 13.0, 4.0, 21.0], strict=True)))
    fitted = fit(detector.recommended, days, Params())
    days.loc[[1000, 1100], "demo_age_17_"] = [24, 105]
    risk = fusion.risk(detector.score(fitted, days), dict(Params().weights))
    assert risk[1000] < 0.4
    assert risk[1100] >= 0.7


def test_the_top_of_the_real_list_is_stable_and_not_small_counts(shared):
    params = Params.read(shared / "params/districts.yaml")
    days = load.load(params).frame
    first, second = (
        fusion.risk(
            detector.score(fit(detector.recommended, days, params.changed(seed=seed)), days),
            dict(params.weights),
        )
        .nlargest(100)
        .index
        for seed in (1, 2)
    )
    assert len(np.intersect1d(first, second)) >= 90
    small = days[SIDES["demographic"]].sum(axis=1, min_count=2) <= 3
    assert small[first].mean() <= small.mean()
