import pandas as pd

from tailwatch.tables import Column, read_table

COLUMNS = [Column("date", "date")]
PLAIN, AMBIGUOUS = (pd.DataFrame({"date": [text]}) for text in ("01/13/2025", "02/03/2025"))


def test_an_earlier_file_decides_the_order_for_a_later_one():
    assert read_table([PLAIN, AMBIGUOUS], COLUMNS).frame["date"].dt.month.tolist() == [1, 2]


def test_new_rows_take_the_order_of_the_old():
    new = read_table(AMBIGUOUS, COLUMNS, like=read_table(PLAIN, COLUMNS))
    assert new.frame["date"].tolist() == [pd.Timestamp("2025-02-03")]
