"""Columns that no study defines: features, carried columns and the rest of a table."""

import pandas as pd
import pytest

from tailwatch.errors import InputError
from tailwatch.params import DataSection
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
