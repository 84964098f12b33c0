"""However a port heads and lays out its tonnes, none are lost, doubled or made up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.cargo.calls import tonnes
from tailwatch.cargo.load import respelt
from tailwatch.errors import InputError
from tests.cargo import logs
from tests.cargo.logs import plain

THIRDS = np.arange(60) % 3
BARE = plain().drop(columns="discharge1")


def read(log, columns=None, **settings):
    return logs.study(data={"columns": columns or {}}, **settings).load(log)


def discharged(dataset):
    return tonnes(dataset.frame, "discharge").sum()


@pytest.mark.parametrize("header", ["discharge5", "Discharge 12", "discharge_2 (t)"])
def test_a_further_numbered_column_is_read(header):
    assert discharged(read(plain(**{header: (THIRDS == 0) * 100}))) == 48_000 + 2000


@pytest.mark.parametrize("header", ["Discharge (t)", "tonnes discharged", "DISCHARGED_MT"])
def test_a_renamed_header_is_the_same_column(header):
    log = plain()
    dataset = read([log[:30], log[30:].rename(columns={"discharge1": header})])
    assert dataset.frame["discharge1"].tolist() == [800] * 60


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Entladen": 800}, "no column 'discharge1', which frame 1 has.*Entladen"),
        ({"discharge1": 800, "load1": 0}, "frame 1: no column 'load1'"),
    ],
)
def test_a_column_that_one_file_lacks_stops_the_run(columns, message):
    with pytest.raises(InputError, match=message):
        read([plain()[:30], BARE[30:].assign(**columns)])


@pytest.mark.parametrize(
    "header", ["Coal discharged", "salt_import", "Grain (t)", "Discharge (kt)"]
)
def test_other_tonnes_are_never_passed_over(header):
    log = plain(discharge1=(THIRDS > 0) * 800, **{header: (THIRDS == 0) * 500})
    with pytest.raises(InputError, match=r"looks like tonnes.*discharge: \[\"discharge1\", "):
        read(log)
    assert discharged(read(log, {"discharge": ["discharge1", header]})) == 42_000
    assert discharged(logs.study(data={"carry": header}).load(log)) == 32_000


def test_totals_restatements_and_other_measures_are_neither_added_nor_refused():
    others = {
        "Total discharge": 800 + THIRDS * 50,
        "discharge": 800 + THIRDS * 50,
        "Discharge (m3)": (800 + THIRDS * 50) * 1.18,
        "Discharge port": 400 + THIRDS * 200,
        "Load date": "2024-01-01",
        "Loading agent": "Smith",
        "Discharge rate (t/h)": 100 + THIRDS * 400,
        "Gross tonnage": 600,
        "Download": THIRDS * 300,
    }
    dataset = read(plain(discharge2=THIRDS * 50, **others))
    assert discharged(dataset) == 48_000 + 3000
    assert set(dataset.tables["calls"].ignored) == set(others)


@pytest.mark.parametrize("key", ["discharge", "discharge1", "discharge7"])
def test_mapped_columns_are_added(key):
    dataset = read(BARE.assign(Ore=300, Salt=THIRDS * 100), {key: ["Ore", "Salt"]})
    assert discharged(dataset) == 18_000 + 6000
    assert list(dataset.cargo_types.values()) == (
        ["Ore", "Salt"] if key == "discharge" else ["Ore + Salt"]
    )


def test_a_list_may_name_a_column_and_its_later_header():
    files = [BARE[:30].assign(In=800), BARE[30:].assign(Entladen=700)]
    assert discharged(read(files, {"discharge": ["In", "Entladen"]})) == 45_000


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"discharge1": ["Weighed", "Declared"]}, "map only one"),
        ({"discharge": ["Wieghed"]}, "no column 'Wieghed'.*Weighed"),
        ({"discharge": "Weighed", "load": "Weighed"}, "twice"),
    ],
)
def test_a_mapping_that_cannot_be_right_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read(BARE.assign(Weighed=800, Declared=790), columns)


def test_cargo_types_take_the_given_name_then_the_mapped_header():
    log = BARE.assign(A=100, B=THIRDS, discharge3=THIRDS, discharge5=THIRDS**2)
    dataset = read(log, {"discharge1": "A", "discharge2": "B"}, cargo_types=["Wheat"])
    assert sorted(dataset.cargo_types.values()) == ["B", "Cargo 5", "Oil", "Wheat"]


@pytest.mark.parametrize("cell", ["#N/A", "n/a", "#REF!", "?"])
def test_unknown_tonnes_are_not_zero(cell):
    log = plain(discharge1=[cell] * 5 + ["800"] * 55, load1=100)
    dataset = read(log)
    assert dataset.frame.index.tolist() == list(range(5, 60))
    assert dataset.repairs[0].startswith("5 rows have unknown tonnes: set aside (from row 1")


def test_a_dash_is_no_cargo_and_a_log_of_unknowns_is_refused():
    assert discharged(read(plain(discharge1=["-"] * 5 + ["800"] * 55))) == 44_000
    with pytest.raises(InputError, match=r"load1.*write 0"):
        read(plain(load1=["n/a"] * 50 + ["5"] * 10))


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 30))
def test_a_row_for_each_product_gives_each_call_its_whole_cargo(seed, kinds):
    rng = np.random.default_rng(seed)
    rows = BARE.loc[BARE.index.repeat(rng.integers(1, 4, 60))].sample(frac=1, random_state=seed)
    rows = rows.assign(
        discharge=50 + rng.permutation(len(rows)),
        cargo=[f"Grade {n}" for n in rng.integers(kinds, size=len(rows))],
    )
    dataset = read(rows)
    by_ship = tonnes(dataset.frame, "discharge").set_axis(dataset.frame["vesselid"].astype(int))
    assert by_ship.to_dict() == rows.groupby("vesselid")["discharge"].sum().to_dict()
    assert dataset.accounts()["used"].item() == len(rows)
    assert len(dataset.cargo_types) <= 21


def test_one_unknown_product_leaves_out_its_whole_call():
    rows = pd.concat(
        [plain(cargo="Ore", discharge1="500"), plain(2, cargo="Salt", discharge1=["#N/A", "70"])]
    )
    assert tonnes(read(rows).frame, "discharge").tolist() == [570] + [500] * 58


def test_products_in_columns_of_their_own_are_one_call_too():
    rows = pd.concat([plain(discharge2=0), plain(10, discharge1=0, discharge2=100)])
    assert tonnes(read(rows).frame, "discharge").tolist() == [900] * 10 + [800] * 50


def test_a_column_of_figures_headed_cargo_is_no_name():
    assert "cargo" not in read(plain(cargo=800)).frame


def test_misspelt_cargoes_join_the_usual_spelling_and_different_ones_do_not():
    usual = ["Fertiliser", "Methanol", "Diesel S10", "Óleo", "Diesel / Petrol"] * 5
    odd = {
        "Fertliser": "Fertiliser",
        "OLEO": "Óleo",
        "Petrol+Diesel": "Diesel / Petrol",
        "Ethanol": "Ethanol",
        "Diesel S50": "Diesel S50",
    }
    log = pd.Series([*usual, *odd])
    assert respelt(log, log).tolist() == [*usual, *odd.values()]


def test_tonnes_merged_over_two_calls_are_not_counted_twice(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx", engine="openpyxl") as book:
        plain().to_excel(book, index=False)
        book.sheets["Sheet1"].merge_cells("C5:C6")
    with pytest.raises(InputError, match=r"discharge1.*merged"):
        read(tmp_path / "log.xlsx")
