"""Write a table in a random form that people use, read it, and get the table back."""

import csv
import gzip
import io
from datetime import date

import openpyxl
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.tables import Column, read_table, write_csv
from tests.tables.books import csv_lines

COLUMNS = [
    Column("project_id", "id", key=True),
    Column("day", "date", key=True),
    Column("name", "text"),
    Column("cost", "number"),
]
NAMES = st.tuples(
    st.sampled_from(["x", "São Paulo", "Café", "€ 5"]), st.text("abc ;,\"'<>=|", max_size=8)
).map(lambda parts: " ".join(" ".join(parts).split()))
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["007", "7", "NA", "P-1", "1e3"]),
        st.dates(date(1990, 1, 1), date(2060, 1, 1)),
        NAMES,
        st.none() | st.integers(-(10**10), 10**10).map(lambda cents: cents / 100),
    ),
    max_size=12,
    # One day past the 12th, so that the order of day and month can be decided.
).map(lambda rows: [*rows, ("last", date(2024, 3, 31), "x", 1.5)])
DATE_FORMATS = ["%F", "%d.%m.%Y", "%m/%d/%Y", "%d-%m-%y", "%d %b %Y", "%F 00:00:00+00", "%B %d, %Y"]
NUMBER_FORMATS = [
    repr,
    lambda v: f"{v:,.2f}",
    lambda v: f"€ {v:,.2f}",
    lambda v: f"{v:,.2f}".translate(str.maketrans(",.", ".,")),
    lambda v: f"{v:.2f}%",
    lambda v: f"({-v:.2f})" if v < 0 else f"{v:.2f}",
]


def pick(data, *options):
    return data.draw(st.sampled_from(options))


def laid_out(data, rows):
    """Header and rows, with the furniture of a spreadsheet and the columns in any order."""
    case = pick(data, str, str.upper, lambda name: f" {name.replace('_', ' ').title()} ")
    body = [[case(column.name) for column in COLUMNS], *map(list, rows)]
    if pick(data, True, False):
        body.insert(data.draw(st.integers(1, len(body))), [None] * 4)
    body += pick(data, [], [["Total", None, None, 99]])
    order = data.draw(st.permutations(range(4)))
    title = pick(data, [], [["Quarterly return"], []], [["Exported", "today"]])
    return [*title, *([row[i] for i in order] for row in body)]


def as_text(data, rows, folder):
    dates, numbers = pick(data, *DATE_FORMATS), pick(data, *NUMBER_FORMATS)
    blank = pick(data, "", "N.A.", "-")
    typed = [(i, d.strftime(dates), n, blank if c is None else numbers(c)) for i, d, n, c in rows]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=pick(data, *",;\t"),
        lineterminator=pick(data, "\n", "\r\n"),
        quoting=pick(data, csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    ).writerows(laid_out(data, typed))
    content = text.getvalue().encode(pick(data, "utf-8", "utf-8-sig", "utf-16"))
    file = folder / pick(data, "t.csv", "t.csv.gz")
    file.write_bytes(gzip.compress(content) if file.suffix == ".gz" else content)
    return file


def as_workbook(data, rows, folder):
    book = openpyxl.Workbook()
    for row in laid_out(data, rows):
        book.active.append(row)
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def as_parquet(data, rows, folder):
    pd.DataFrame(rows, columns=[column.name for column in COLUMNS]).to_parquet(folder / "t.parquet")
    return folder / "t.parquet"


@settings(max_examples=40)
@given(rows=ROWS, data=st.data())
def test_any_form_gives_the_table_back(tmp_path_factory, rows, data):
    write = pick(data, as_text, as_text, as_text, as_workbook, as_parquet)
    frame = read_table([write(data, rows, tmp_path_factory.getbasetemp())], COLUMNS).frame
    found = [(i, d.date(), n, None if pd.isna(c) else c) for i, d, n, c in frame.to_numpy()]
    assert found == rows


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)))
def test_written_text_is_never_a_formula_and_otherwise_unchanged(tmp_path_factory, names):
    file = tmp_path_factory.getbasetemp() / "written.csv"
    names = [*names, "=1+1", "+1", "-x", "@a", "\t=1", "a;=1"]
    for dtype in ("str", "category", object):
        frame = pd.DataFrame({"=name": pd.Series(names, dtype=dtype), "change": -1.5})
        write_csv(frame, file)
        assert file.read_bytes().startswith(b"\xef\xbb\xbf") != "".join(names).isascii()
        header, *rows = csv.reader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline=""))
        assert header == ["'=name", "change"]
        assert rows == [["'" * (name[0] in "=+-@\t\r") + name, "-1.5"] for name in names]


def test_written_values_keep_their_usual_forms():
    frame = pd.DataFrame(
        {
            "month": pd.PeriodIndex(["2024-03", None], freq="M"),
            "day": pd.to_datetime(["2024-03-31", None]),
            "count": pd.array([3, None], "Int64"),
            "exact": [0.1 + 0.2, float("nan")],
            "flag": [True, False],
        }
    )
    assert csv_lines(frame)[1:] == [
        "2024-03,2024-03-31,3,0.30000000000000004,True",
        ",,,,False",
    ]
    assert csv_lines(frame.head(0)) == ["month,day,count,exact,flag"]
