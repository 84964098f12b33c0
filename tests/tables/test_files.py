import gzip
import io
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

from tailwatch import limits
from tailwatch.errors import InputError
from tailwatch.params import DataSection
from tailwatch.tables import Column, Dataset, read_table
from tailwatch.tables.headers import propose


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_every_row_is_accounted_for_by_its_row_in_the_file(read):
    text = "Report\n\nid,month,cost\na,2024-01,1\n\nid,month,cost\n,2024-01,2\na,2024-01,1\n"
    table = read(
        text + "Total,,4\nSource: ministry\n",
        Column("id", "id", key=True),
        month="month",
        cost="number",
    ).unique_by(["id", "month"])
    dataset = Dataset(table.frame, {"log": table}, simulated=False)
    assert dataset.accounts().iloc[0].tolist() == ["log", 6, 1, 5]
    assert sorted(dataset.listed("aside")[["file_row", "row", "reason"]].to_numpy().tolist()) == [
        [6, 1, "repeated header row"],
        [7, 2, "no id"],
        [8, 3, "exact duplicate"],
        [9, 4, "totals row"],
        [10, 5, "note or heading"],
    ]


def test_a_project_called_total_is_data(read):
    assert len(read("id,month,cost\na,2024-01,1\nTotal,2024-01,1\n", id="id").frame) == 2


def test_rows_that_disagree_are_both_named(read):
    table = read("id,Cost\na,1\nb,2\na,3\n", id="id", cost="number")
    with pytest.raises(InputError, match=r"row 4, column 'Cost'.*row 2.*1 there, 3 here"):
        table.unique_by(["id"])


def test_rows_cannot_leave_without_a_reason(read):
    table = read("id\na\nb\n", id="id")
    with pytest.raises(ValueError, match="set_aside"):
        table.with_frame(table.frame.head(1))


def test_a_list_takes_the_first_filled_column(read):
    mapping = {"cost": ["Revised", "Original"], "who": ["a", "b"]}
    text = "Revised,Original,a,b\n,1,,x\n5,2,y,z\n"
    frame = read(text, cost="number", who="text", options={"columns": mapping}).frame
    assert frame.to_numpy().tolist() == [[1, "x"], [5, "y"]]


def test_other_columns_are_typed_by_their_content(read):
    frame = read("y,b,a,code\n1,x,1.5,007\n2,y,NA,008\n", y="number", others=True).frame
    assert frame.dtypes.astype(str).to_dict() == {
        "y": "float64",
        "a": "float64",
        "b": "category",
        "code": "category",
    }


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "log.csv", "is empty"),
        ("\n \n", "log.csv", "is empty"),
        ("id,cost\n", "log.csv", "no rows under it"),
        ("id,cots\na,1\n", "log.csv", "row 1: no column 'cost'. Did you mean 'cots'"),
        ("id,cost,cost\na,1,2\n", "log.csv", "columns 2 and 3"),
        ("id,cost\na,1\nb, c,2\n", "log.csv", "row 3: 3 cells under 2 headers"),
        ('cost,id\n1,a\n2,"b\n3,c\n', "log.csv", "row 3: a quote"),
        ('id,cost\n"a,1\nb,2\n"c",3\n', "log.csv", "row 2: a quote"),
        (b"\x00\x01\x02", "log.csv", "not a text table"),
        (b"junk", "log.xlsx", "cannot be read"),
        (b"junk", "log.parquet", "cannot be read"),
        (gzip.compress(b"id,cost\n" * 99, mtime=0)[:-9], "log.csv.gz", "cannot be read"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_broken_files_name_the_cause(read, content, name, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(content, name=name, id="id", cost="number")


def test_a_misspelt_mapping_is_named(read):
    with pytest.raises(InputError, match=r"data\.columns\.cots.*'cost'"):
        read("a\n1\n", cost="number", options={"columns": {"cots": "a"}})


def test_inch_marks_and_trimmed_rows_are_read(read):
    frame = read('id,cost\n12" pipe,1\nb\n"c, d",3\n', id="id", cost="number").frame
    assert frame["id"].tolist() == ['12" pipe', "b", "c, d"]


def test_workbook_cells_mean_what_they_show(read):
    book = workbook(Notes=[["About"]], Data=[["id", "built"], [7, 0.45], [8, 50]])
    book["Data"]["A2"].number_format, book["Data"]["B2"].number_format = "000", "0%"
    frame = read(saved(book), name="log.xlsx", id="id", built="number").frame
    assert frame.to_numpy().tolist() == [["007", 45], ["8", 50]]


def test_two_matching_sheets_are_not_guessed_between(read):
    content = saved(workbook(Old=[["cost"], [1]], New=[["cost"], [1.234]]))
    with pytest.raises(InputError, match=r"Old, New.*data\.sheet"):
        read(content, name="log.xlsx", cost="number")
    chosen = read(
        content, name="a.xlsx", cost="number", options={"sheet": "New", "decimal": "comma"}
    )
    assert chosen.frame["cost"].tolist() == [1.234]


@pytest.mark.parametrize(
    ("limit", "value", "line", "unit"),
    [
        ("FILE_BYTES", 20_000_000, b"a,1\n", "bytes unpacked"),
        ("ROWS", 1000, b"a,1\n", "rows"),
        ("ROWS", 1000, b"aaaa", "bytes in a row"),
    ],
)
def test_oversized_gzip_is_refused_without_being_held(read, monkeypatch, limit, value, line, unit):
    monkeypatch.setattr(limits, limit, value)
    content = gzip.compress(b"id,cost\n" + line * 10_000_000, compresslevel=1)
    tracemalloc.start()
    with pytest.raises(InputError, match=f"past the limit of [0-9,]+ {unit}"):
        read(content, name="log.csv.gz", id="id")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_oversized_workbooks_are_refused(read, monkeypatch):
    book = workbook(Data=[["id"], ["a"]])
    book["Data"]["XFD1048576"] = 1
    with pytest.raises(InputError, match="cells in a sheet"):
        read(saved(book), name="log.xlsx", id="id")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 2000)
    with pytest.raises(InputError, match="bytes unpacked"):
        read(file.getvalue(), name="log.xlsx", id="id")


def test_headers_are_proposed_once_each():
    columns = [Column("cost", "number", hints=("budget",)), Column("original_cost", "number")]
    header = ["Original Cost (Rs crore)", "Budget Forecast", "Remarks"]
    assert propose(header, columns) == {"cost": header[1], "original_cost": header[0]}


def test_the_real_workbook_equals_its_csv(shared):
    files = [shared / "data/port" / name for name in ("port_calls.csv", "port_calls.xlsx")]
    columns = [Column("eta", "time"), Column("vesselid", "id"), Column("vesseldwt", "number")]
    text, book = (read_table([file], columns).frame for file in files)
    assert len(text) == 8208
    pd.testing.assert_frame_equal(text, book)


def test_a_second_input_may_lack_an_optional_mapped_column(tmp_path):
    (tmp_path / "a.csv").write_text("ETA\n2024-01-01\n")
    columns = [Column("eta", "date", key=True), Column("crew", "text")]
    arguments = [tmp_path / "a.csv"], columns, DataSection(columns={"crew": "Handlers"})
    assert read_table(*arguments, may_lack_mapped=True).absent == ("crew",)
    with pytest.raises(InputError, match="no column 'Handlers'"):
        read_table(*arguments)
