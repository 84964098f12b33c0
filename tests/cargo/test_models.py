import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tailwatch.cargo.baselines import rules
from tailwatch.cargo.calls import moving, tonnes
from tailwatch.cargo.models import (
    AnalogueForest,
    HurdleModel,
    conformal_quantile,
    quantile_positions,
)
from tailwatch.cargo.params import Model
from tests.cargo import logs


def fitted(past, target="discharge", settings=logs.QUICK_MODEL):
    return HurdleModel(past, target, settings, seed=0)


@pytest.fixture(scope="module")
def model(port):
    return fitted(port[0])


def forest(past):
    return AnalogueForest(past, "discharge", logs.QUICK_MODEL, seed=0)


def medians(past, coming):
    return np.median(forest(past).predict(coming).draws, axis=1)


def test_the_naive_rule_takes_each_types_deadweight_weighted_median_share():
    past = logs.calls(
        vesseltype=["a", "a", "a", "b", "b"],
        vesseldwt=[10.0, 10, 100, 200, 50],
        discharge1=[1.0, 2, 90, 100, 0],
    )
    coming = logs.calls(vesseltype=["a", "b", "new", "a"], vesseldwt=[1000, 1000, 1000, np.nan])
    tonnes = rules(past, coming, "discharge")
    assert tonnes["naive"].tolist() == [900, 500, 500, 2]
    assert tonnes["typical"].tolist() == [2, 100, 2, 2]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5)), min_size=1), st.floats(0.01, 0.99))
def test_weighted_quantiles_match_those_of_repeated_values(pairs, level):
    values, weights = np.array(pairs).T
    [[position]] = quantile_positions(values[None], weights[None], np.array([level]))
    assert values[position] == np.quantile(values.repeat(weights), level, method="inverted_cdf")


def test_sister_ships_carry_the_same_parcel_and_a_larger_class_carries_more():
    past = logs.calls(vesseldwt=np.linspace(108_000, 112_000, 60), discharge1=80_000.0)
    sister, double = medians(past, logs.calls(vesseldwt=[111_000.0, 220_000.0]))
    assert sister == pytest.approx(80_000)
    assert double == pytest.approx(2 * 80_000, rel=0.1)


def test_cargo_stops_at_the_deadweight_unless_the_log_often_exceeds_it():
    sizes = np.linspace(900, 1100, 60)
    slips = np.where(sizes < 905, 1.8, 0.9)
    past = logs.calls(vesseldwt=sizes, discharge1=sizes * slips)
    assert forest(past).predict(logs.calls(vesseldwt=[900.0])).draws.max() == 900
    in_barrels = logs.calls(vesseldwt=sizes, discharge1=7 * sizes)
    assert medians(in_barrels, logs.calls(vesseldwt=[1000.0])) == pytest.approx(7000, rel=0.02)


def test_a_busy_port_with_two_kinds_of_cargo_keeps_both_in_its_range():
    rng = np.random.default_rng(0)
    past = logs.calls(
        vesseldwt=1000.0,
        previousportid=rng.choice(["x", "y"], 400),
        discharge1=rng.choice([200.0, 900.0], 400, p=[0.25, 0.75]),
    )
    [[prediction, low, high]] = fitted(past).tonnes(past.head(1)).to_numpy()
    assert (prediction, low, high) == pytest.approx((900, 200, 900), abs=1)


@pytest.mark.parametrize(("count", "coverage", "rank"), [(9, 0.9, 9), (99, 0.9, 90), (5, 0.99, 5)])
def test_the_conformal_rank_allows_for_the_new_call(count, coverage, rank):
    assert conformal_quantile(np.arange(count, 0.0, -1), coverage) == rank


def test_the_margin_moves_each_bound_by_a_share_of_its_room():
    past = logs.calls(vesseldwt=1000.0, discharge1=[400.0, 600] * 199 + [200, 800])
    model = forest(past)
    model.scores[:] = 0.25
    made = model.predict(past[:1]).calls.iloc[0]
    # A full ship is the fullest in the log and a twentieth more: 840 t.
    assert (made["low"], made["high"]) == pytest.approx((300, 600 + 240 / 4), abs=1)


def test_no_call_is_its_own_analogue_when_ranges_are_calibrated(port):
    analogues = forest(port[0].dropna(subset="vesseldwt")).held_out
    assert (analogues != np.arange(len(analogues))[:, None]).all()


@pytest.mark.parametrize("coverage", [0.6, 0.9])
def test_ranges_hold_as_often_as_asked_and_grow_with_the_ship(coverage):
    rng = np.random.default_rng(1)
    sizes = rng.lognormal(10, 1, 2600)
    calls = logs.calls(vesseldwt=sizes, discharge1=sizes * rng.beta(5, 2, 2600))
    past, coming = calls[:600], calls[600:]
    made = fitted(past, settings=Model(trees=100, coverage=coverage)).tonnes(coming)
    held = coming["discharge1"].between(made["low"], made["high"])
    assert held.mean() == pytest.approx(coverage, abs=0.05)
    assert (made["high"] - made["low"]).corr(coming["vesseldwt"], method="spearman") > 0.8


def test_only_what_is_known_before_arrival_moves_a_forecast(port):
    log, _ = port
    past, coming = log[:1200], log[1200:]
    afterwards = ["ata", "atd", "earliesteta", "latesteta"]
    blind = coming.drop(columns=[*afterwards, *coming.filter(regex=r"\d$")])
    full = fitted(past).forecast(coming).calls
    pd.testing.assert_frame_equal(full, fitted(past.drop(columns=afterwards)).forecast(blind).calls)
    moved = tonnes(coming, "discharge") > 0
    assert full["probability"][moved].mean() > 4 * full["probability"][~moved].mean()


@pytest.mark.parametrize(
    "blank", [[], ["previousportid", "nextportid"], ["stevedorenames"], ["vesselid", "vesseldwt"]]
)
def test_a_forecast_does_not_depend_on_the_other_expected_calls(port, model, blank):
    coming = port[1].head(40).copy()
    coming.loc[5, blank] = np.nan
    alone = fitted(port[0]).forecast(coming.loc[[5]]).calls
    pd.testing.assert_frame_equal(model.forecast(coming).calls.loc[[5]], alone, check_exact=True)


def test_a_blank_that_means_no_cargo_in_the_log_means_it_in_the_list(port):
    log, coming = (c.assign(stevedorenames=c["stevedorenames"].astype("str")) for c in port)
    log.loc[(tonnes(log, "discharge") == 0) & (log.index % 2 == 0), "stevedorenames"] = np.nan
    model = fitted(log)
    assert model.forecast(coming.assign(stevedorenames=None)).calls["probability"].mean() < 0.03
    assert model.forecast(coming.drop(columns="stevedorenames")).calls["probability"].mean() > 0.1


def test_unseen_names_and_blanks_all_get_an_ordered_forecast(model):
    coming = logs.calls(
        vesselid=["new", "new", None, "new"],
        vesseldwt=[110_000, np.nan, np.nan, 900_000],
        vesseltype=["5", "5", None, "hovercraft"],
        traveltype="ARRIVAL",
        previousportid=["Atlantis", None, None, "1"],
        nextportid="Atlantis",
        stevedorenames=["Nobody", "Nobody", None, None],
    )
    made = model.forecast(coming).calls
    assert made["probability"].between(0, 1, inclusive="neither").all()
    assert (made["prediction"].between(made["low"], made["high"]) & (made["prediction"] > 0)).all()
    assert made["high"][1] / made["prediction"][1] > made["high"][0] / made["prediction"][0]


@pytest.mark.parametrize("name", [None, "A new firm"])
def test_unknown_stevedores_do_not_read_as_no_cargo(port, model, name):
    _, coming = port
    usual = model.forecast(coming).calls["probability"].sum()
    unknown = model.forecast(coming.assign(stevedorenames=name)).calls
    assert unknown["probability"].sum() == pytest.approx(usual, rel=0.2)


def test_a_returning_vessel_needs_no_deadweight(port, model):
    log, _ = port
    again = moving(log, "discharge").dropna(subset="vesseldwt").head(5)
    pd.testing.assert_frame_equal(
        model.tonnes(again.drop(columns="vesseldwt")), model.tonnes(again)
    )


def test_a_short_log_of_luck_costs_little_against_the_naive_rule():
    rng, misses = np.random.default_rng(0), []
    for _ in range(6):
        size = rng.uniform(2e4, 9e4, 460)
        calls = logs.calls(vesseldwt=size, discharge1=size * rng.uniform(0.1, 0.95, 460))
        past, coming = calls[:60], calls[60:]
        guesses = fitted(past).tonnes(coming).join(rules(past, coming, "discharge"))
        misses.append(guesses[["prediction", "naive"]].sub(coming["discharge1"], axis=0).abs())
    mean = pd.concat(misses).mean()
    assert mean["prediction"] < 1.03 * mean["naive"]
