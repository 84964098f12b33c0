"""Parquet files and frames keep their types."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tailwatch.tables import Column, read_table

DAY = pd.Timestamp("2025-03-01")


@pytest.fixture(params=["frame", "parquet"])
def typed(request, tmp_path):
    def typed(frame, kind):
        if request.param == "parquet":
            frame.to_parquet(tmp_path / "t.parquet")
            frame = tmp_path / "t.parquet"
        return read_table(frame, [Column("x", kind)]).frame["x"].astype(object).fillna("?").tolist()

    return typed


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pd.PeriodIndex(["2025-03-01", None], freq="D"), "date", DAY),
        (pd.PeriodIndex(["2025-03", None], freq="M"), "month", DAY),
        ([date(2025, 3, 1), None], "date", DAY),
        ([date(2025, 3, 1), date(9999, 12, 31)], "date", DAY),
        (pd.DatetimeIndex([DAY, None], tz="Asia/Kolkata"), "time", DAY),
        (pd.array([DAY, None], "timestamp[us, tz=Asia/Kolkata][pyarrow]"), "time", DAY),
        (pd.Categorical([DAY, None]), "date", DAY),
        ([20250301.0, np.nan], "date", DAY),
        ([12345678901.0, np.nan], "id", "12345678901"),
        (pd.array([2**60 + 1, None], "Int64"), "id", str(2**60 + 1)),
        (pd.array([7.0, None], "double[pyarrow]"), "id", "7"),
        ([b"P1", None], "id", "P1"),
        (np.array([0.1, np.nan], "float32"), "number", 0.1),
        ([0.1 + 0.2, np.nan], "number", 0.1 + 0.2),
        ([Decimal("122.000"), None], "number", 122),
        (pd.array([True, None], "boolean"), "category", "True"),
    ],
)
def test_types_survive(typed, values, kind, expected):
    frame = pd.DataFrame(
        {"x": values, "blob": [b"\xff\xfe", b"\x01"], "n": 1, "tags": [[1], [2, 3]]}
    )
    assert typed(frame, kind) == [expected, "?"]


def test_a_named_index_is_a_column(typed):
    assert typed(pd.DataFrame({"n": [1, 2]}, pd.Index(["a", "b"], name="x")), "id") == ["a", "b"]


def test_row_is_the_position_in_a_frame():
    table = read_table(pd.DataFrame({0: [1, None, 3]}, index=[9, 9, 7]), [], others=True)
    assert table.frame["0"].to_dict() == {0: 1, 2: 3}


def test_int96_times_do_not_overflow(tmp_path):
    times = pa.table({"x": [datetime(2025, 3, 1, 14, 30), datetime(9999, 12, 31)]})
    pq.write_table(times, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=False)
    table = read_table(tmp_path / "t", [Column("x", "time")])
    assert table.frame["x"].dropna().tolist() == [pd.Timestamp("2025-03-01 14:30")]
