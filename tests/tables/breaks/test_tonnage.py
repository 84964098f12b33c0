import numpy as np
import pandas as pd
import pytest

from tailwatch import Cargo
from tailwatch.errors import InputError
from tests.tables.breaks.logs import calls, loaded, scaled

CLEAN = calls()
ROW = CLEAN.index
TONNES, SIZE = ["discharge"], ["vesseldwt"]


@pytest.mark.parametrize("seed", [0, 4])
def test_a_clean_log_passes_in_any_order(seed):
    assert not loaded(Cargo, calls(seed, 100 + 80 * seed).sort_values("vesseldwt")).repairs


@pytest.mark.parametrize(
    ("rows", "factor", "columns"),
    [
        (ROW >= 220, 0.001, TONNES),
        (ROW >= 120, 0.1, TONNES),
        ((ROW > 80) & (ROW < 130), 0.01, TONNES),
        (ROW % 5 == 0, 0.001, TONNES),
        (ROW >= 120, 0.001, SIZE + TONNES),
        (True, 0.001, SIZE),
        (True, 0.001, TONNES),
    ],
)
def test_a_change_of_unit_stops_the_run_and_mend_converts_it(rows, factor, columns):
    broken = scaled(CLEAN, rows, factor, *columns)
    with pytest.raises(InputError, match=r"(?s)row \d+.*another unit.*unit_change: mend"):
        loaded(Cargo, broken.sample(frac=1, random_state=0))
    frame = loaded(Cargo, broken, breaks={"unit_change": "mend"}).frame
    right = np.isclose(frame[["vesseldwt", "discharge1"]], CLEAN.loc[frame.index, SIZE + TONNES])
    assert right.all(axis=1).mean() > 0.9  # the edges of a period are estimated


def test_a_file_in_another_unit_is_named():
    with pytest.raises(InputError, match=r"frame 2.*about 100 times smaller"):
        loaded(Cargo, CLEAN[ROW % 3 > 0], scaled(CLEAN, True, 0.01, *TONNES)[ROW % 3 == 0])


def test_a_trade_that_fills_ships_less_is_no_change_of_unit():
    log = scaled(CLEAN, ROW < 180, 0.05, *TONNES).assign(cargo=np.where(ROW < 180, "Cars", "Grain"))
    assert not loaded(Cargo, log).repairs
    assert not loaded(Cargo, log[:180], log[180:]).repairs


def test_cargo_that_no_ship_could_carry_goes_and_a_small_deadweight_is_doubted():
    row = CLEAN["discharge"].idxmax()
    assert loaded(Cargo, scaled(CLEAN, row == ROW, 20, *TONNES)).listed("aside")[
        "row"
    ].tolist() == [row]
    doubted = loaded(Cargo, scaled(CLEAN, row == ROW, 0.001, *SIZE))
    assert len(doubted.frame) == len(CLEAN)
    assert "impossible_cargo: mend" in doubted.repairs[0]


def test_overlapping_logs_count_once_whatever_the_vessels_are_called():
    renamed = CLEAN[100:].assign(vesselid=CLEAN["vesselid"].map("mv {}".format))
    assert (
        loaded(Cargo, CLEAN[:150], renamed).frame["discharge1"].tolist()
        == CLEAN["discharge"].tolist()
    )


def test_a_period_pasted_twice_counts_once_but_sister_ships_stay():
    unnamed = CLEAN.drop(columns="vesselid")
    assert len(loaded(Cargo, unnamed.iloc[[*ROW, *ROW[100:140]]]).frame) == len(CLEAN)
    assert len(loaded(Cargo, unnamed.iloc[[*ROW, *ROW[::20]]]).frame) == len(CLEAN) + 12


@pytest.mark.parametrize("columns", [["eta", "vesseldwt"], ["eta", "vesseldwt", "vesselid"]])
def test_expected_calls_must_use_the_logs_unit(columns):
    coming = CLEAN.loc[:20, columns]
    assert not loaded(Cargo, CLEAN, expected=coming).repairs
    with pytest.raises(InputError, match="times smaller than in the log"):
        loaded(Cargo, CLEAN, expected=scaled(coming, True, 0.001, *SIZE))


def test_a_wrong_year_among_the_calls_goes_and_a_new_seasons_first_call_stays():
    for row, left in ((100, len(CLEAN) - 1), (ROW[-1], len(CLEAN))):
        eta = CLEAN["eta"].mask(row == ROW, pd.Timestamp("2025-04-01"))
        assert len(loaded(Cargo, CLEAN.assign(eta=eta)).frame) == left


def test_equal_calls_with_their_own_references_are_two_calls():
    log = pd.concat([CLEAN, CLEAN[-1:]])
    assert len(loaded(Cargo, log.assign(ticket=range(241))).frame) == 241
    assert len(loaded(Cargo, log.assign(ticket=log.index)).frame) == 240
