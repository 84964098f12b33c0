import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.errors import InputError
from tailwatch.tables import breaks
from tests.tables.breaks.logs import calls, scaled, table, untouched

CLEAN = calls()
ROW = CLEAN.index


def checked(*files):
    log = breaks.overlaps(breaks.lone_dates(table(*files), "eta"), "eta", ["dwt", "tonnes"])
    return breaks.in_tonnes(log, ["tonnes"], capacity="dwt", unit="vessel", time="eta")


@settings(max_examples=25)
@given(st.integers(0, 9999), st.integers(5, 400), st.sampled_from(["eta", "dwt", "tonnes"]))
def test_a_clean_log_passes_in_any_order(seed, size, order):
    assert untouched(checked(calls(seed, size).sort_values(order)))


@pytest.mark.parametrize(
    ("rows", "factor", "columns"),
    [
        (ROW >= 120, 0.001, ["tonnes"]),
        (ROW < 30, 1000, ["tonnes"]),
        (ROW >= 220, 0.001, ["tonnes"]),
        (ROW >= 120, 0.1, ["tonnes"]),
        ((ROW > 80) & (ROW < 130), 0.01, ["tonnes"]),
        (ROW % 5 == 0, 0.001, ["tonnes"]),
        (ROW >= 120, 0.001, ["dwt"]),
        (ROW >= 120, 0.001, ["dwt", "tonnes"]),
        (ROW % 5 == 0, 0.001, ["dwt", "tonnes"]),
        (True, 0.001, ["dwt"]),
        (True, 0.001, ["tonnes"]),
    ],
)
def test_a_change_of_unit_stops_the_run(rows, factor, columns):
    with pytest.raises(InputError, match=r"a\.csv, row \d+.*unit.*Give every row in tonnes"):
        checked(scaled(CLEAN, rows, factor, *columns).sample(frac=1, random_state=0))


def test_a_file_in_another_unit_is_named():
    with pytest.raises(InputError, match=r"b\.csv.*about 100 times smaller"):
        checked(CLEAN[ROW % 3 > 0], scaled(CLEAN, True, 0.01, "tonnes")[ROW % 3 == 0])


def test_one_call_in_kilograms_is_set_aside():
    row = CLEAN["tonnes"].idxmax()
    result = checked(scaled(CLEAN, row == ROW, 1000, "tonnes"))
    assert ROW.difference(result.frame.index).tolist() == [row]


def test_overlapping_logs_count_once_whatever_the_vessels_are_called():
    result = checked(CLEAN[:150], CLEAN[100:].assign(vessel=CLEAN["vessel"].map("mv {}".format)))
    np.testing.assert_array_equal(result.frame["tonnes"], CLEAN["tonnes"])


def test_a_period_pasted_twice_counts_once_but_sister_ships_stay():
    unnamed = CLEAN.drop(columns="vessel")
    assert len(checked(unnamed.iloc[[*ROW, *ROW[100:140]]]).frame) == len(CLEAN)
    assert untouched(checked(unnamed.iloc[[*ROW, *ROW[::20]]]))


@pytest.mark.parametrize("columns", [["eta", "dwt"], ["eta", "dwt", "vessel"]])
def test_expected_calls_must_use_the_logs_unit(columns):
    coming = CLEAN.loc[:20, columns]
    breaks.like_log(table(coming), table(CLEAN), "dwt", unit="vessel")
    with pytest.raises(InputError, match="times smaller than in the log"):
        breaks.like_log(
            table(scaled(coming, True, 0.001, "dwt")), table(CLEAN), "dwt", unit="vessel"
        )
