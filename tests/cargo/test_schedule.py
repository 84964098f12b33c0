import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailwatch.cargo.calls import in_order
from tailwatch.cargo.models import DRAWS, Forecast, HurdleModel
from tailwatch.cargo.params import ALL_CARGO
from tailwatch.cargo.schedule import Scheduler, common_shock, delay_and_stay, split_by_day
from tests.cargo import logs

NAMES = {"discharge1": "Ore", "discharge2": "Coal", "discharge3": "Oil"}


def times(*texts):
    return pd.to_datetime([text and f"2024-01-{text}" for text in texts], format="mixed")


def planned(**actual):
    """Day 5: a sure 100 t of ore, and an even chance of 40 t, a quarter ore. Day 6: a long shot."""
    past = logs.calls(
        eta=times("01", "02"),
        vesseldwt=500.0,
        discharge1=[100.0, 10],
        discharge2=[0.0, 30],
        discharge3=0.0,
        **actual,
    )
    coming = logs.calls(eta=times("05", "05", "06", None))
    draws, sources = (np.tile(v, (DRAWS, 1)).T for v in ([100.0, 40, 1000, 7], [0, 1, 0, 0]))
    made = Forecast(pd.DataFrame({"probability": [1, 0.5, 0.01, 1]}), draws, sources)
    scheduler = Scheduler(HurdleModel(past, "discharge", logs.QUICK_MODEL, 0), NAMES)
    plan = scheduler.schedule(made, coming, coming["eta"], scheduler.worked(past))
    return plan, scheduler.likely_cargo(made, coming)


def by_day(schedule, column, cargo=ALL_CARGO):
    days = schedule.days[schedule.days["cargo"] == cargo]
    return dict(zip(days["day"].dt.day, days[column], strict=True))


def test_without_actual_times_days_add_up_chances_and_cargo_types_by_eta():
    schedule, likely = planned()
    days = schedule.days.set_index([schedule.days["day"].dt.day, "cargo"])
    figures = days[["calls", "expected", "low", "high"]]
    assert figures.loc[5].T.to_dict("list") == {
        "All cargo": [2, 120, 100, 140],
        "Ore": [2, 105, 100, 110],
        "Coal": [2, 15, 0, 30],
    }
    assert figures.loc[6, "All cargo"].tolist() == [1, 10, 0, 10]
    assert likely.tolist() == ["Ore", "Coal", "Ore", "Ore"]
    # The call without an ETA counts in the total only.
    assert schedule.totals.set_index("cargo")["expected"]["All cargo"] == 137


def test_a_cargo_is_spread_over_days_as_its_analogues_was():
    # The first came a day late and worked two days; the second was on time and worked five.
    schedule, _ = planned(ata=times("02", "02"), atd=times("03", "06"))
    assert by_day(schedule, "expected") == {5: 4, 6: 54, 7: 59, 8: 9, 9: 4}
    assert by_day(schedule, "by_eta") == {5: 120, 6: 10, 7: 0, 8: 0, 9: 0}
    assert by_day(schedule, "alongside") == {5: 8, 6: 8, 7: 0, 8: 0, 9: 0}
    assert by_day(schedule, "total") == {5: 12, 6: 62, 7: 59, 8: 9, 9: 4}
    assert by_day(schedule, "total", "Coal") == {5: 9, 6: 9, 7: 3, 8: 3, 9: 3}
    assert by_day(schedule, "listed") == {5: True, 6: True, 7: False, 8: False, 9: False}
    assert by_day(schedule, "high")[7] == 58 + 1  # the long shot lifts the mean past the range


def test_a_ship_cannot_have_worked_before_the_list_begins():
    schedule, _ = planned(ata=pd.to_datetime(["2023-12-29", "2024-01-02"]))
    assert by_day(schedule, "expected") == {5: 130, 6: 0}


def test_clock_times_count_and_impossible_ones_take_the_median():
    calls = logs.calls(
        eta=times("01", "01", "01"),
        ata=times("01 12:00", "01 12:00", "01 12:00"),
        atd=times("02 18:00", "02 06:00", "01 06:00"),
    )
    assert delay_and_stay(calls)[1].tolist() == [1.25, 0.75, 1]


@given(st.lists(st.tuples(st.floats(-50, 20_000), st.floats(1e-6, 45)), min_size=1, max_size=9))
def test_spreading_keeps_every_tonne_within_the_stay(stays):
    start, stay = np.array(stays).T
    of, day, share = split_by_day(start, stay)
    assert np.bincount(of, share) == pytest.approx(1)
    assert (share >= 0).all()
    assert (day > start[of] - 1.001).all()
    assert (day <= (start + stay)[of] + 0.001).all()


def test_no_day_is_missing_and_an_overdue_call_brings_back_no_ship_that_has_left():
    log = logs.plain(60).assign(ata=lambda c: c["eta"], atd=lambda c: c["eta"] + pd.Timedelta("3D"))
    log.loc[50, ["ata", "atd"]] += pd.Timedelta("13D")  # late, and still to work on 4 to 7 March
    log.loc[40, "eta"] = pd.Timestamp("2024-03-10")  # early
    coming = pd.DataFrame({"eta": ["2024-02-10", "2024-03-01", "2024-03-20"], "vesseldwt": 1000})
    plan = logs.study().fit(log, expected=coming).schedule()
    days = plan.days.set_index("day")
    assert days["2024-02-29":].index.tolist() == list(pd.date_range("2024-02-29", "2024-03-23"))
    assert not days["alongside"][:"2024-02-28"].any()
    # Each logged ship moves 200 t on each of four days.
    in_port = days["alongside"]["2024-02-29":"2024-03-08"]
    assert in_port.tolist() == [800, 600, 400, 200, 200, 200, 200, 200, 0]


def test_a_days_ships_add_up_to_its_tonnes_and_all_days_to_the_calls():
    log, coming = logs.raw()
    study = logs.study().fit(log, expected=coming.head(60))
    schedule, calls = study.schedule(), study.predict()
    days = schedule.days.set_index(["target", "day"])
    whole = days.loc[days["cargo"] == ALL_CARGO, "expected"]
    ships = schedule.ships.groupby(["target", "day"])["expected"].sum()
    types = days[days["cargo"] != ALL_CARGO].groupby(["target", "day"])["expected"].sum()
    assert ships.reindex(whole.index, fill_value=0).to_dict() == pytest.approx(
        whole.to_dict(), abs=3
    )
    assert types.to_dict() == pytest.approx(whole.to_dict(), abs=1)
    by = ["target", "day", "cargo"]
    work, total = schedule.work.groupby(by)["tonnes"].sum(), schedule.days.set_index(by)["total"]
    assert work.to_dict() == total[total > 0].drop(ALL_CARGO, level="cargo").to_dict()
    true = schedule.days["expected"] + schedule.days["alongside"]
    assert total.tolist() == pytest.approx(true.tolist(), abs=1.2)
    by_call = schedule.ships.groupby(["target", "row"])["expected"].sum()
    assert by_call.tolist() == pytest.approx(calls["expected"].tolist(), abs=1)


def test_a_common_shock_makes_up_the_variance_that_scenarios_lack():
    scenarios = np.tile([90.0, 110], (2, 1))  # a mean of 100 and a variance of 100 on both days
    assert common_shock(np.array([95, 110]), scenarios) == 0
    shock = common_shock(np.array([70, 130]), scenarios)
    assert np.expm1(shock**2) == pytest.approx((900 - 100) / (100**2 + 100))


@pytest.mark.parametrize(("swing", "widened"), [(0, False), (0.25, True)])
def test_daily_ranges_hold_when_all_of_a_days_ships_err_together(swing, widened):
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(200), 15)
    sizes = rng.uniform(900, 1100, len(day))
    fill = rng.uniform(0.3, 0.5, len(day)) * rng.lognormal(0, swing, 200)[day]
    eta = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D")
    calls = in_order(logs.calls(eta=eta, vesseldwt=sizes, discharge1=sizes * fill))
    past, coming = calls[:1800], calls[1800:]
    scheduler = Scheduler(HurdleModel(past, "discharge", logs.QUICK_MODEL, 0), {})
    made, logged = scheduler.model.forecast(coming), scheduler.worked(past)
    days = scheduler.schedule(made, coming, coming["eta"], logged).days.set_index("day")
    actual = coming.groupby("eta")["discharge1"].sum()
    assert actual.between(days["low"], days["high"]).mean() >= 0.8
    assert (scheduler.shocks[0] > 0.1) == widened
    assert scheduler.shocks[1] <= 0.15  # unrelated days partly cancel
