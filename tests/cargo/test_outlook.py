from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tailwatch.cargo import backtest, load, outlook
from tailwatch.cargo.models.recommended import Forecast, Recommended
from tailwatch.cargo.models.reference import Reference
from tailwatch.cargo.params import Backtest, Model, Params
from tests.cargo import logs

QUICK = Recommended(logs.QUICK_MODEL, seed=0)
NAMES = load.cargo_types(Params())


@pytest.fixture(scope="module")
def four_calls():
    """Day 1: a sure 100 t of ore, and an even chance of 40 t, a quarter ore. Day 2: a long shot."""
    past = logs.calls(vesseldwt=500.0, discharge1=[100.0, 10], discharge2=[0.0, 30], discharge3=0.0)
    coming = logs.calls(
        eta=pd.to_datetime(["2024-01-01 08:00", "2024-01-01 22:00", "2024-01-02 00:00", None]),
        vesseldwt=[500, 500, 900, np.nan],
    )
    amounts = [100.0, 40, 1000, 7]
    calls = pd.DataFrame({"probability": [1, 0.5, 0.01, 1], "prediction": amounts})
    draws, sources = (pd.DataFrame(np.tile(v, (2000, 1)).T) for v in (amounts, [0, 1, 0, 0]))
    made = Forecast(calls.assign(low=amounts, high=amounts), draws, sources)
    method = SimpleNamespace(forecast=lambda *_: made, seed=0, settings=Model())
    return outlook.forecast(method, past, coming, ["discharge"], NAMES)


def test_days_add_up_chances_and_cargo_types(four_calls):
    days = four_calls.days.set_index([four_calls.days["day"].dt.day, "cargo"])
    figures = days[["calls", "expected", "low", "high"]]
    assert figures.loc[1].T.to_dict("list") == {
        "All cargo": [2, 120, 100, 140],
        "Ore": [2, 105, 100, 110],
        "Coal": [2, 15, 0, 30],
    }
    assert figures.loc[2, "All cargo"].tolist() == [1, 10, 0, 10]


def test_a_call_without_an_eta_counts_in_the_total_only(four_calls):
    assert four_calls.totals.set_index("cargo")["expected"]["All cargo"] == 137


def test_each_call_has_its_likely_cargo_and_caveat(four_calls):
    assert four_calls.calls["cargo"].tolist() == ["Ore", "Coal", "Ore", "Ore"]
    assert four_calls.calls["caveat"].tolist()[1:] == [
        "",
        "larger than any before",
        "no deadweight given",
    ]


def test_the_rehearsal_is_the_chronological_test(port):
    log, _ = port
    rehearsal = outlook.rehearse(QUICK, log, ["load"], NAMES, 0.25)
    folds = backtest.assign_folds(log, ["load"], Backtest(), seed=0)
    tested = backtest.run(QUICK, log, folds, ["chronological"])
    moved = rehearsal.calls[rehearsal.calls["actual"] > 0]
    assert moved["prediction"].tolist() == tested["recommended"].tolist()
    by_cargo = rehearsal.days.groupby("cargo")["actual"].sum()
    assert by_cargo.pop("All cargo") == by_cargo.sum() == moved["actual"].sum()


def test_expected_calls_need_only_an_eta(port):
    log, coming = port
    coming = coming[["eta"]].head(3)
    ahead = outlook.forecast(QUICK, log, coming, ["discharge"], NAMES)
    final = {"discharge": Reference(logs.QUICK_REFERENCE, 0).search(log, "discharge")}
    table = outlook.with_other_methods(ahead, log, coming, final)
    assert table["row"].tolist() == [0, 1, 2]
    assert (table[["probability", "prediction", "high", "naive", "reference"]] > 0).all(axis=None)
