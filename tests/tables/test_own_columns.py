"""Columns that no study defines: features, carried columns and the rest of a table."""

import pandas as pd
import pytest

from tailwatch.common.params import DataSection
from tailwatch.errors import InputError
from tailwatch.tables import Column, read_table


def test_features_and_carried_columns_follow_the_rows_in_use():
    frame = pd.DataFrame({"Id": ["a", None, "c"], "cost": [" 1,200", "2", "n/a"], "k": list("xyx")})
    options = DataSection(features=["COST", "k"], carry=["cost", "Id"])
    columns = [Column("id", "id", key=True), Column("cost", "number")]
    table = read_table(frame, columns, options, own=True)
    table = table.with_frame(table.frame[::-1])
    assert list(table.frame) == ["id", "cost"]
    assert table.features.fillna({"own_COST": -1}).to_dict("list") == {
        "own_COST": [-1, 1200],
        "own_k": ["x", "x"],
    }
    assert table.carried.to_dict("index") == {
        2: {"cost": "n/a", "Id": "c"},
        0: {"cost": "1,200", "Id": "a"},
    }


def test_a_misspelt_feature_is_named():
    with pytest.raises(InputError, match=r"no column 'fase', which data\.features.*'Phase'"):
        read_table(pd.DataFrame({"Phase": [1]}), [], DataSection(features="fase"), own=True)


def test_new_rows_take_the_types_of_the_old():
    old = read_table(pd.DataFrame({"rooms": ["1", "5+"], "area": [1.5, 2]}), [], others=True)
    new = pd.DataFrame({"AREA": ["big", "3"], "rooms": [1, 2], "extra": 0})
    frame = read_table(new, [], others=True, like=old).frame
    assert frame.fillna({"area": -1}).to_dict("list") == {"area": [-1, 3], "rooms": ["1", "2"]}


def test_unknown_cells_are_told_from_blank_ones():
    first = pd.DataFrame({"n": range(7), "t": ["5", "", "-", "#N/A", "#REF!", "NULL", "?"]})
    files = [first, pd.DataFrame({"n": [7]})]
    defined = read_table(files, [Column("t", "number")])
    chosen = read_table(files, [], others=lambda header: header == "t")
    for table in (defined, chosen):
        assert list(table.frame) == ["t"]
        assert table.frame["t"].isna().tolist() == [0, 1, 1, 1, 1, 1, 1, 1]
        assert table.unknown("t").tolist() == [0, 0, 0, 1, 1, 1, 1, 1]


def test_a_new_row_is_read_as_the_old_ones_were_written():
    old = pd.DataFrame({"k": ["Pump", "Fan"], "on": ["03/25/2024", ""], "n": ["2,5", "1"]})
    new = pd.DataFrame({"k": ["PUMP"], "on": ["03/04/2024"], "n": ["1,234"]})
    frame = read_table(new, [], others=True, like=read_table(old, [], others=True)).frame
    assert frame.iloc[0].tolist() == ["Pump", 1.234, pd.Timestamp("2024-03-04")]


AMOUNTS = [str(1000 + 37 * n) for n in range(60)]


@pytest.mark.parametrize(
    ("cells", "kind", "gaps"),
    [
        (AMOUNTS + ["unknown"] * 20, "number", 20),
        (AMOUNTS + ["keine Angabe"] * 40, "number", 40),
        (["1", "2", "Unknown", "#DIV/0!"] * 9, "number", 18),
        ([*AMOUNTS, "0950"], "number", 0),
        ([*AMOUNTS, "7-8", "about 7"], "number", 2),
        ([*AMOUNTS, "$1", "€2", "1e99"], "number", 1),
        ([str(10**6 + 99_991 * n) for n in range(60)], "number", 0),
        (["1", "2", "3", "4", "5+"] * 9, "category", 0),
        (["007", "008", "120"] * 9, "category", 0),
        ([f"555{n:04d}" for n in range(60)] + ["5550001 - 5550002"], "category", 0),
        ([f"+44 20 7946 {n:04d}" for n in range(60)], "category", 0),
        (["Jan", "May", "none"], "category", 0),
        ([f"{day}/01/2024" for day in range(1, 29)] + ["soon", ""], "time", 2),
        (["01/02/2024", "01/03/2024"], "time", 0),
        (["13/02/2024", "02/13/2024", "14/02/2024"], "time", 1),
        (["20240131", "20240201"], "time", 0),
        ([f"{year}-{(year + 1) % 100:02d}" for year in range(2001, 2013)], "category", 0),
        ([f"{year}-07" for year in range(2001, 2013)], "time", 0),
        (list(pd.date_range("2024-01-01", periods=90).strftime("%b %d")), "category", 0),
        (list(pd.date_range("2022-01", periods=30, freq="MS").strftime("%b-%y")), "time", 0),
        (["3-Mar", "4-Mar"], "category", 0),
        (["2020-W53", "2021-W01"], "time", 0),
        (["Q1-10", "Q2-11"], "category", 0),
        ([str(1_500_000_000 + 7_000_001 * n) for n in range(40)], "number", 0),
        (["$4.8M", "$450K"], "number", 0),
        (["34,800 t", "12 MT"], "number", 0),
        (["12B", "14B", "3M", "20T", "12 m"], "category", 0),
        ([*AMOUNTS, "12B"], "number", 1),
        (["45382", "202403", "2024.5"], "number", 0),
    ],
)
def test_an_inferred_type_never_refuses(cells, kind, gaps):
    table = read_table(pd.DataFrame({"x": cells, "k": 1}), [], others=True)
    assert (table.inferred["x"], table.frame["x"].isna().sum()) == (kind, gaps)
