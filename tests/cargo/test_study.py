import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression

from tailwatch import Cargo
from tailwatch.cargo import evaluate
from tailwatch.cargo.calls import in_order, later, moving, tonnes
from tailwatch.cargo.evaluate import METHODS, on_later_calls
from tailwatch.cargo.features import with_own_as_inputs
from tailwatch.cargo.models import HurdleModel
from tailwatch.cargo.params import Params
from tailwatch.errors import InputError
from tailwatch.report import Report
from tests.cargo import logs


def small_port(seed=0, count=240):
    """Ships of many sizes, whose `Draught` says how full they are."""
    rng = np.random.default_rng(seed)
    size, fill = rng.uniform(2e4, 9e4, count).round(), rng.uniform(0.2, 0.95, count)
    log = logs.plain(count, vesseldwt=size, discharge1=(size * fill).round())
    return log.assign(vesselid=rng.integers(80, size=count), Draught=(4 + 9 * fill).round(2))


def miss(study, coming):
    return (study.predict(coming)["prediction"] - coming["discharge1"].to_numpy()).abs().mean()


def test_the_order_of_rows_decides_nothing_and_a_pickle_forgets_nothing():
    log, coming = small_port(count=80), small_port(1, 30)
    study = logs.study(targets="discharge").fit(log, expected=coming)
    shuffled = logs.study(targets="discharge").fit(log.sample(frac=1, random_state=0))
    shuffled = pickle.loads(pickle.dumps(shuffled))
    backwards = shuffled.predict(coming[::-1])[::-1].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        study.predict().drop(columns="row"), backwards.drop(columns="row")
    )
    pd.testing.assert_frame_equal(study.schedule().days, shuffled.schedule(coming[::-1]).days)


def test_a_users_column_is_learnt_from_and_carried_ones_come_back():
    log, coming = small_port(), small_port(1, 40).assign(Ref=[f"0{n}" for n in range(40)], low="x")
    log = log.assign(Ref="old", low="y")
    informed = logs.study(data={"features": "Draught", "carry": ["Ref", "low"]}).fit(log)
    assert miss(informed, coming) < 0.5 * miss(logs.study().fit(log), coming)
    forecast = informed.predict(coming)
    assert forecast["Ref"].tolist() == coming["Ref"].tolist()
    assert (forecast["low (yours)"] == "x").all()


def test_a_named_cargo_decides_the_direction_and_the_type():
    log = small_port().assign(cargo=["Soya", "Diesel"] * 120)
    soya = log["cargo"] == "Soya"
    log = log.assign(load1=log["discharge1"] * soya, discharge1=log["discharge1"] * ~soya)
    coming = pd.DataFrame(
        {"eta": "2024-09-01", "vesseldwt": 5e4, "vesselid": ["a", "b", "b"], "Ref": ["1", "2", "3"]}
    ).assign(cargo=["soya", "Diesell", "Diesel"])
    study = logs.study(data={"carry": "Ref"}).fit(log.assign(Ref="old"), expected=coming)
    likely = study.predict().query("probability > 0.9")
    assert likely[["row", "target", "cargo", "Ref"]].to_numpy().tolist() == [
        [1, "discharge", "Diesel", "2; 3"],
        [0, "load", "Soya", "1"],
    ]
    totals = study.schedule().totals.set_index(["target", "cargo"])["expected"]
    assert totals["load", "Soya"] == totals["load", "All cargo"]


def test_an_added_feature_is_used_and_cannot_see_the_tonnes():
    log, coming = small_port(), small_port(1, 40)
    for calls in (log, coming):
        calls["discharge1"] = calls["vesseldwt"] * np.where(
            calls["eta"].dt.day_of_week < 3, 0.3, 0.9
        )
    study = logs.study().add_feature("weekday", lambda calls: calls["eta"].dt.day_of_week).fit(log)
    assert miss(study, coming) < 0.3 * miss(logs.study().fit(log), coming)
    assert evaluate.no_lookahead(study.log_, study.added_features).status == "pass"
    with pytest.raises(InputError, match="'peek' would leak"):
        logs.study().add_feature("peek", lambda calls: calls["discharge1"]).fit(log)
    ahead = {"next": lambda calls: calls["vesseldwt"].shift(-1)}
    assert evaluate.no_lookahead(study.log_, ahead).status == "warn"


@pytest.fixture(scope="module")
def evidence():
    """Ships from the north come full and the rest a third full. Shifts move nothing."""
    log, rng = small_port(count=480), np.random.default_rng(1)
    north, shift = rng.random((2, 480)) < [[0.5], [0.25]]
    fill = np.where(north, 0.9, 0.3) * rng.uniform(0.9, 1.1, 480)
    log = log.assign(
        previousportid=np.where(north, "North", "South"),
        traveltype=np.where(shift, "Shift", "Arrival"),
        discharge1=(log["vesseldwt"] * fill * ~shift).round(),
    )
    study = logs.study(reference=logs.QUICK_REFERENCE.changed(trees=40))
    flat = DummyRegressor(strategy="constant", constant=7)
    return study.add_model("flat", flat).fit(log).evaluate()


def test_real_skill_is_shown_and_credited_to_the_route(evidence):
    later = evidence.backtest.query("split == 'chronological'")
    misses = later[list(METHODS[-2:])].sub(later["actual"], axis=0).abs().mean()
    # A tenth either way of 60% of 55,000 t is a mean error of 1,650 t; without the port, 16,500 t.
    assert misses["recommended"] < 4000 < 12_000 < misses["without_route"]
    assert on_later_calls(evidence.scores, "discharge")["value"].iloc[0] == pytest.approx(
        misses["recommended"], abs=0.1
    )
    assert [check.status for check in evidence.checks[:5]] == ["pass"] * 5
    ours, rule = ((later[name] - later["actual"]).abs() for name in ("recommended", "naive"))
    assert next(Report.of(evidence.study)._trust(evidence)) == (
        f"Of the last {len(later)} cargoes, the forecast was closer on {sum(ours < rule)} and a"
        f" simple rule on {sum(rule < ours)}; on average it is clearly better."
    )


def test_the_reference_learns_that_larger_ships_carry_more(evidence):
    for rows, column in ((evidence.backtest, "reference"), (evidence.treatments, "plain")):
        size = evidence.calls["vesseldwt"][rows["row"]].to_numpy()
        assert np.corrcoef(size, rows[column])[0, 1] > 0.4


def test_later_days_and_chances_are_scored_against_what_happened(evidence):
    calls, days = evidence.hindcast
    assert days["actual"].sum() == evidence.calls["discharge1"].tail(len(calls)).sum()
    [daily] = evidence.daily.itertuples()
    assert daily.miss == pytest.approx((days["actual"] - days["expected"]).abs().mean())
    assert daily.miss < 0.2 * daily.actual
    moved = calls["happened"]
    assert calls["chance"][moved].min() > calls["chance"][~moved].max()


def test_a_log_without_rare_cargoes_or_expected_calls_says_so(evidence):
    report = Report.of(evidence.study)
    assert "Against no balancing" in report.balancing(evidence)
    assert "Rare calls" not in report.balancing(evidence)
    assert "No expected calls" in report.days()
    assert not report.calls()
    assert not report.cargo_types()
    assert "Past calls" in report.vessels()


def test_without_a_list_the_last_cargo_is_explained_from_the_other_calls(evidence):
    ship, cargoes = evidence.study.explain(), evidence.study.cargoes_
    assert ship.call["eta"].item() == cargoes["eta"].max()
    assert "discharge1" not in ship.call
    assert ship.call.index[0] not in set(ship.draws["row"])
    with pytest.raises(InputError, match="No call to explain"):
        evidence.study.explain(row=9999)


def test_an_added_model_is_in_every_comparison(evidence):
    assert (evidence.backtest["flat"] == 7).all()
    assert (evidence.unseen_vessels["flat"] == 7).all()
    assert on_later_calls(evidence.scores, "discharge")["verdict"]["flat"] == "better"
    assert ">flat" in Report.of(evidence.study).errors(evidence)
    with pytest.raises(InputError, match="must be a regressor"):
        logs.study().add_model("logit", LogisticRegression())


def test_beating_a_useless_naive_rule_is_no_claim_of_skill():
    rng = np.random.default_rng(0)
    log = small_port(count=240).assign(previousportid=rng.integers(9, size=240))
    log["discharge1"] = rng.uniform(1e4, 2e4, 240)
    evidence = logs.study().fit(log).evaluate()
    assert evaluate.beats_naive(evidence.scores).status == "warn"
    assert "it is not clearly better" in Report.of(evidence.study).trust(evidence)


def test_expected_calls_need_only_an_eta():
    coming = pd.DataFrame({"eta": ["2024-09-01", None], "vesselid": ["a", "b"]})
    study = logs.study().fit(small_port(), expected=coming)
    table = study.evaluate().with_reference(study.predict())
    assert table["caveat"].tolist() == ["no deadweight given"] * 2
    assert (table[["probability", "prediction", "high", "naive", "reference"]] > 0).all(axis=None)


def test_a_doubt_about_an_expected_call_is_among_its_caveats():
    coming = logs.plain(5).assign(eta=["2024-03-02"] * 4 + ["2024-10-02"])
    caveats = logs.study().fit(logs.plain(), expected=coming).predict()["caveat"]
    assert caveats[:4].tolist() == [""] * 4
    assert "far from the rest" in caveats[4]


def test_without_deadweight_the_rule_is_the_median_by_cargo_and_the_terminal_beats_it():
    rng = np.random.default_rng(0)
    corn, deep = rng.random((2, 300)) < [[0.5], [0.3]]
    log = logs.plain(
        300, cargo=np.where(corn, "Corn", "Oil"), Berth=np.where(deep, "Deep", "Shoal")
    )
    moved = np.where(corn, 30_000, 5000) * (1 + deep) + rng.integers(500, size=300)
    log = log.assign(discharge1=moved).drop(columns="vesseldwt")
    coming = log.tail(2).assign(cargo=["Corn", "Oil"], Berth="Deep", vesseldwt=70_000)
    study = logs.study(data={"features": "Berth"}).fit(log, expected=coming)
    evidence = study.evaluate()
    forecast = evidence.with_reference(study.predict())
    medians = log.groupby("cargo")["discharge1"].median().tolist()
    assert forecast["naive"].tolist() == pytest.approx(medians, abs=20)
    assert forecast["prediction"].tolist() == pytest.approx([60_000, 10_000], rel=0.06)
    assert forecast["reference"][0] > forecast["reference"][1]
    assert on_later_calls(evidence.scores, "discharge")["ratio"]["naive"] < 0.3
    assert {c.name: c.status for c in evidence.checks}["Cargo fits the ship"] == "not applicable"


@pytest.mark.parametrize("given", [0, 10])
def test_a_log_of_dates_and_tonnes_with_hardly_a_deadweight_runs(given):
    log = small_port(count=60).drop(columns=["vesselid", "Draught"])
    log.loc[given:, "vesseldwt"] = 0
    study = logs.study().fit(log, expected=log[["eta"]].tail(1))
    assert "deadweight for too few calls" in study.dataset_.notes[0]
    [[low, prediction, high]] = study.predict()[["low", "prediction", "high"]].to_numpy()
    assert low < prediction == pytest.approx(log["discharge1"].median(), rel=0.15)
    assert high > prediction
    assert given or study.evaluate().checks[0].status == "warn"


def test_argentinas_later_loads_are_a_quarter_under_the_median_by_cargo(shared):
    params = Params.read(shared / "params" / "argentina.yaml")
    calls = with_own_as_inputs(in_order(Cargo(params).load().frame))
    tested = later(calls, "load", 0.25)
    past, coming = calls[~tested], moving(calls[tested], "load")
    ours = HurdleModel(past, "load", params.model, params.seed).tonnes(coming)["prediction"]
    past, actual = moving(past, "load"), tonnes(coming, "load")
    medians = tonnes(past, "load").groupby(past["cargo"].astype(str)).median()
    rule = coming["cargo"].astype(str).map(medians).fillna(tonnes(past, "load").median())
    assert (ours - actual).abs().mean() < 0.75 * (rule - actual).abs().mean()


def test_the_port_of_itaqui_is_read_whole(shared):
    calls = Cargo(Params.read(shared / "params" / "itaqui.yaml")).load().frame
    raw = pd.read_csv(shared / "data" / "port" / "itaqui_calls.csv")
    for target in ("discharge", "load"):
        assert calls.filter(regex=f"^{target}").sum(axis=1).tolist() == raw[target].tolist()
