import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tailwatch.cycles.issued import read_issues, write_issue
from tailwatch.errors import InputError

AWKWARD = ["007", "=x", "'=x", "''=x", "'", "-5", "NA", "nan", " a ", "1e5", 'a,"b"\r\nc', "港口"]
IDS = st.text(st.sampled_from("'=+-@\t\r\n\",;07.eNA é"), min_size=1, max_size=5)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(IDS, min_size=1, max_size=8), st.sampled_from(["str", "category", "object"]))
@example(AWKWARD, "str")
def test_ids_come_back_exactly(tmp_path_factory, ids, dtype):
    file = tmp_path_factory.mktemp("issued") / "2024-03.csv"
    write_issue(pd.DataFrame({"id": pd.Series(ids, dtype=dtype)}), file)
    assert read_issues([file], {"id": "str"})["id"].tolist() == ids


def test_every_type_comes_back_and_a_column_added_since_is_blank(tmp_path):
    rows = pd.DataFrame(
        {
            "risk": [0.1 + 0.2, None],
            "calls": pd.array([None, 3], "Int64"),
            "listed": [True, False],
            "month": pd.PeriodIndex(["2024-03", None], freq="M"),
            "eta": pd.to_datetime([None, "2024-03-05 06:30"]).astype("M8[s]"),
        }
    )
    write_issue(rows, file := tmp_path / "2024-03.csv")
    write_issue(rows[:0], empty := tmp_path / "2024-04.csv")
    back = read_issues([file, empty], {**rows.dtypes, "added": "float"})
    pd.testing.assert_frame_equal(back[list(rows)], rows, check_exact=True)
    assert back["added"].isna().all()
    assert read_issues([], dict(rows.dtypes))[list(rows)].dtypes.equals(rows.dtypes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("risk,issue_format\n0.5,2\n", "is in format 2.*Upgrade"),
        ("risk,issue_format\n50%,1\n", "has been altered"),
        ("risk;issue_format\n0.5;1\n", "has no issue_format"),
        ("risk,issue_format\n0.5,1\n0.", "no longer valid CSV"),
        ("", "no longer valid CSV"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_named(tmp_path, text, message):
    write_issue(pd.DataFrame({"risk": [0.5]}), good := tmp_path / "2024-02.csv")
    (bad := tmp_path / "2024-03.csv").write_text(text)
    with pytest.raises(InputError, match=f"2024-03.csv.* {message}"):
        read_issues([good, bad], {"risk": "float"})
