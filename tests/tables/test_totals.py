"""Rows that sum up others leave; rows that only sound like them stay."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.common.params import DataSection
from tailwatch.tables import read_table


def sales(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "shop": list("abcdef") * 3,
            "day": np.repeat(["2024-01-01", "2024-01-02", "2024-01-03"], 6),
            "units": rng.integers(1, 99, 18),
            "price": rng.integers(100, 999, 18) / 10,
        }
    )


def kept(*pieces):
    frame = pd.concat([p if isinstance(p, pd.DataFrame) else pd.DataFrame([p]) for p in pieces])
    return read_table(frame[list(sales())], [], others=True).frame


@settings(max_examples=10)
@given(
    seed=st.integers(0, 99),
    label=st.sampled_from(["Total", "TOTAL:", "Sub-total", "Total {}", "{} Total", "All shops"]),
    dated=st.booleans(),
    above=st.booleans(),
    grand=st.sampled_from([None, "Total", "Grand Total"]),
)
def test_subtotals_anywhere(seed, label, dated, above, grand):
    data, pieces = sales(seed), []
    for day, rows in data.groupby("day"):
        total = {"shop": label.format(day), "day": day * dated, **rows[["units", "price"]].sum()}
        pieces += [total, rows] if above else [rows, total]
    pieces += [{"shop": grand, **data[["units", "price"]].sum()}] if grand else []
    assert kept(*pieces)["units"].tolist() == data["units"].tolist()


@pytest.mark.parametrize(
    "row",
    [
        {"shop": "Average", "units": 50},
        {"shop": "Gesamtergebnis", "price": 1},
        {"shop": "a", "day": "Total", "units": 5, "price": 1},
        {"shop": "Total for the year", "units": sales()["units"].sum()},
        {"shop": "Mean", "day": "2024-01-03", **sales()[["units", "price"]].mean().round(1)},
        {"shop": "Northern region"},
        {"day": "Source: the ministry"},
    ],
)
def test_other_furniture_at_the_head_middle_and_foot(row):
    data = sales()
    for at in (0, 7, 18):
        assert kept(data[:at], row, data[at:])["units"].tolist() == data["units"].tolist()


def test_a_total_with_no_label():
    data = sales()
    assert len(kept(data, {"units": data["units"].sum()})) == 18
    assert len(kept(data, {"units": data["units"].sum() - 1})) == 19


@pytest.mark.parametrize("name", ["Total", "Average", "Total Energies", "All Saints", "Port Max"])
def test_a_name_is_not_enough(name):
    data = sales().replace({"shop": {"f": name}})
    data.loc[5, "price"] = np.nan
    assert len(kept(data)) == 18
    assert len(kept(sales(), {"shop": name, "day": "2024-01-03", "units": 9, "price": 12.5})) == 19


@pytest.mark.parametrize("remark", ["Total outage", "All tills down", "Max", "Total", "Sum owed"])
def test_a_remark_is_no_proof(remark):
    data = sales().assign(note="", capacity="50")
    data.loc[17, ["units", "price", "note", "capacity"]] = 4000, np.nan, remark, remark
    assert len(read_table(data, [], others=True).frame) == 18


def test_a_record_with_an_id_is_no_total_whatever_its_name_and_gaps():
    data = sales().assign(name="Corner shop")
    data.loc[17, ["name", "units", "price"]] = "All Saints", np.nan, np.nan
    assert len(read_table(data, [], others=True).frame) == 18


def test_the_user_has_the_last_word_on_a_total():
    data = sales()
    total = {"shop": "Total", "day": "2024-01-03", **data[["units", "price"]].sum()}

    def read(row, **breaks):
        frame = pd.concat([data, pd.DataFrame([row])])
        return read_table(frame, [], DataSection(breaks=breaks), others=True)

    assert [len(read(total).frame), len(read(total, totals_row="keep").frame)] == [18, 19]
    assert "'totals_row: keep'" in read(total).repairs[0]
    larger = total | {"units": 5000, "price": 5000}
    assert read(larger).doubts.index.tolist() == [18]
    assert len(read(larger, totals_row="mend").frame) == 18


@pytest.mark.parametrize("name", ["All Saints", "Total Fitness", "Total loss", "Max"])
def test_a_name_with_a_gap_beside_it_is_doubted_and_stays(name):
    rows = sales().replace({"shop": {"c": name}})
    rows.loc[rows["shop"] == name, "price"] = np.nan
    table = read_table(rows, [], others=True)
    assert len(table.frame) == 18
    assert table.doubts.index.tolist() == [2, 8, 14]


def test_a_large_category_called_average_is_not_a_row_of_means():
    rng = np.random.default_rng(0)
    grades = rng.choice(["Good", "Fair", "Average", "Poor"], 8000)
    rows = pd.DataFrame({"grade": grades, "price": rng.poisson(100, 8000)})
    assert len(read_table(rows, [], others=True).frame) == 8000
