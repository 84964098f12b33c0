import unicodedata
from pathlib import PurePosixPath, PureWindowsPath

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tailwatch import Overruns
from tailwatch.errors import InputError
from tailwatch.report.split import file_names, members

LABELS = pd.DataFrame(
    {"agency": ["A", "B", "A", None], "Zone": [1.0, 1.0, 2.5, 1.0], "region": None},
    index=["p", "q", "r", "s"],
)


def parts(column, labels=LABELS):
    data = {"reports": pd.DataFrame(), "columns": {"agency": "Managed by"}}
    found = members(labels, Overruns.Params().changed(split_by=column, data=data))
    return {value: list(keys) for value, keys in found.items()}


def test_every_item_is_in_one_part_by_our_name_or_the_users_header():
    assert parts("agency") == {"(not given)": ["s"], "A": ["p", "r"], "B": ["q"]}
    assert parts("managed BY") == parts("agency")
    assert parts("zone") == {"1": ["p", "q", "s"], "2.5": ["r"]}


@pytest.mark.parametrize("column", ["region", "Owner"])
def test_a_column_with_no_values_is_refused_with_the_choices(column):
    with pytest.raises(InputError, match=r"agency, Zone, or name the column in data\.carry"):
        parts(column)


def test_too_many_parts_are_refused():
    with pytest.raises(InputError, match="1,001 values"):
        parts("id", pd.DataFrame({"id": range(1001)}))


@given(st.sets(st.text(min_size=1), max_size=6))
@example({"../up", "a/b", "a\\b", "a-b", "CON", "nul.txt", ".", "..", "é", "e\u0301", "x" * 300})
@example({"Parks", "PARKS", "~$a", "a.", "a ", "a", "पुणे", "C:"})
def test_file_names_stay_in_the_folder_and_never_collide(values):
    names = [f"{name}.html" for name in file_names(values).values()]
    assert len({unicodedata.normalize("NFC", name).casefold() for name in names}) == len(values)
    for name in names:
        assert PurePosixPath(name).name == PureWindowsPath(name).name == name
        assert name.partition(".")[0].upper() not in {"", "CON", "NUL"}
        assert not set(name) & set('<>:"|?*\0\n')
        assert len(name.encode()) < 130
