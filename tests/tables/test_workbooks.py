import pandas as pd
import pytest
from openpyxl.styles import Font

from tailwatch.common import limits
from tailwatch.common.params import DataSection
from tailwatch.errors import InputError
from tailwatch.tables import Column, read_table
from tailwatch.tables.dates import month_in
from tests.tables.books import edited, saved, workbook, zipped

SHEET = "xl/worksheets/sheet1.xml"
PANEL = [Column("id", "id", key=True), Column("month", "month", key=True), Column("cost", "number")]


def rows(table):
    return table.frame.astype(object).fillna("?").to_numpy().tolist()


@pytest.mark.parametrize(
    ("form", "shown"),
    [("0%", 45), ("0.0 %", 45), ("0.00\\ %;[Red]-0%", 45), ('0.00"%"', 0.45), ("0.00\\%", 0.45)],
)
def test_cells_mean_what_they_show(read, form, shown):
    book = workbook(Notes=[["About"], ["Text"]], Data=[["id", "built"], [7, 0.45], [8, 50]])
    book["Data"]["A2"].number_format, book["Data"]["B2"].number_format = "000", form
    table = read(saved(book), name="log.xlsx", id="id", built="number")
    assert rows(table) == [["007", shown], ["8", 50]]
    assert table.provenance == ["Sheets read: Data.", "Sheets not read: Notes."]


def test_errors_and_uncomputed_formulas_are_unknown(read):
    cells = [["n", "t"], [1, 5], [2, None], [3, "#DIV/0!"], [4, "=B2*2"], [5, "#N/A"]]
    content = saved(workbook(Data=cells))
    # The second is how programs that compute nothing store a formula.
    for file in (content, edited(content, SHEET, b"</f><v />", b"</f><v>0</v>")):
        table = read(file, name="log.xlsx", n="number", t="number")
        assert table.unknown("t").tolist() == [0, 0, 1, 1, 1]
        assert table.frame["t"].count() == 1
    computed = edited(content, SHEET, b"</f><v />", b"</f><v>10</v>")
    assert read(computed, name="log.xlsx", t="number").frame["t"][3] == 10


@pytest.mark.parametrize("nothing", [b"</f><v />", b"</f><v>0</v>", b"</f>"])
def test_a_formula_without_a_result_is_unknown_beside_one_that_has_it(read, nothing):
    content = saved(workbook(Data=[["n", "t"], [1, "=5+5"], [2, "=A3"], [3, 0]]))
    content = edited(content, SHEET, b"5+5</f><v />", b"5+5</f><v>10</v>")
    table = read(edited(content, SHEET, b"</f><v />", nothing), n="number", t="number")
    assert rows(table) == [[1, 10], [2, "?"], [3, 0]]
    assert table.unknown("t").tolist() == [0, 1, 0]


def test_a_zero_that_a_spreadsheet_computed_is_a_zero(read):
    content = saved(workbook(Data=[["n", "t"], [1, "=A2-1"]]))
    content = edited(content, "xl/workbook.xml", b' fullCalcOnLoad="1"', b"")
    assert rows(read(edited(content, SHEET, b"<v />", b"<v>0</v>"), t="number")) == [[0]]


def test_a_column_of_uncomputed_formulas_names_the_cause(read):
    with pytest.raises(InputError, match=r"row 2, column 't'.*formula.*save it again"):
        read(saved(workbook(Data=[["n", "t"], [1, "=A2"]])), name="log.xlsx", t="number")


def test_a_merged_cell_fills_the_rows_that_have_something_of_their_own(read):
    book = workbook(Data=[["id", "t", "u"], ["a", 1, 5], [None, 2], ["b", 3, 6], [], ["c", 4, 7]])
    for cells in ("A2:A3", "B3:C3", "A4:A5", "B4:B5"):
        book["Data"].merge_cells(cells)
    table = read(saved(book), name="log.xlsx", id="id", t="number", u="number")
    assert rows(table) == [["a", 1, 5], ["a", 2, "?"], ["b", 3, 6], ["c", 4, 7]]
    table.refuse_merged("t", "u")


def test_an_amount_merged_over_two_rows_is_not_counted_twice(read):
    book = workbook(Data=[["id", "dwt", "t"], ["a", 9, 0], ["b"], ["c", 9, 5], ["d", 8]])
    for cells in ("B2:B3", "C2:C3", "C4:C5"):
        book["Data"].merge_cells(cells)
    table = read(saved(book), name="log.xlsx", id="id", dwt="number", t="number")
    assert table.frame["dwt"].tolist() == [9, 9, 9, 8]
    with pytest.raises(InputError, match="row 5, column 't': the amount is merged"):
        table.refuse_merged("t")


@pytest.mark.parametrize("form", ["merged", "unmerged", "csv"])
@pytest.mark.parametrize("mapped", ["Cost Revised", "Revised cost"])
def test_a_header_over_two_rows(read, form, mapped):
    cells = [
        ["Return"],
        ["id", "Cost", "", "Due", "", "Remarks"],
        ["", "Original", "Revised", "First", "Revised", ""],
        ["a", 1, 2, "2024-01", "2025-01", ""],
    ]
    book = workbook(Data=cells)
    for merged in ("A2:A3", "B2:C2", "D2:E2", "F2:F3") if form == "merged" else ():
        book["Data"].merge_cells(merged)
    text = "\n".join(",".join(map(str, row)) for row in cells)
    options = {"columns": {"cost": mapped, "due": "First"}}
    content = text if form == "csv" else saved(book)
    table = read(content, id="id", cost="number", due="month", options=options)
    assert rows(table) == [["a", 2, pd.Timestamp("2024-01")]]
    assert table.locate([0])["file_row"][0] == 4


def test_styles_and_far_off_formatting_do_not_matter(read):
    book = workbook(Data=[["id"], ["a"]])
    book["Data"]["ZZ1000000"].font = Font(bold=True)
    content = edited(saved(book), "xl/styles.xml", b'<family val="2"', b'<family val="34"')
    assert rows(read(content, name="log.xlsx", id="id")) == [["a"]]


def test_a_hidden_sheet_is_read_only_by_name(read):
    book = workbook(Now=[["cost"], [1]], Old=[["cost", "id"], [2, "a"]])
    book["Old"].sheet_state = "hidden"
    for sheet, cost in (((), 1), ("*", 1), ("old", 2)):
        table = read(saved(book), Column("id", "id"), cost="number", options={"sheet": sheet})
        assert table.frame["cost"].tolist() == [cost]


@pytest.mark.parametrize("second", [["id", "month"], ["id", "Period", "cost"]])
def test_a_sheet_with_more_of_the_table_is_not_passed_over(read, second):
    content = saved(workbook(Q1=[["id", "month", "cost"], ["a", "2024-01", 1]], Q2=[second, ["a"]]))
    with pytest.raises(InputError, match=r'data\.sheet.*\["Q1", "Q2"\]'):
        read(content, *PANEL)


@pytest.fixture
def monthly():
    def sheet(title, cost):
        return [[f"Works return, {title}"], ["Printed 9 June 2024"], ["id", "cost"], ["a", cost]]

    sheets = {"Jan-24": sheet("January 2024", 1), "Feb-24": sheet("29.02.2024", 2)}
    return saved(workbook(Notes=[["About"], ["Text"]], **sheets, **{"Mar-24": [["id", "cost"]]}))


@pytest.mark.parametrize("where", ["sheet", "title"])
@pytest.mark.parametrize("sheet", [(), "*", "*-24", ["Jan-24", "feb-24", "Older layout"]])
def test_each_sheet_is_a_report(read, monthly, where, sheet):
    table = read(monthly, *PANEL, name="a.xlsx", options={"sheet": sheet, "month_from": where})
    assert rows(table) == [["a", pd.Timestamp("2024-01"), 1], ["a", pd.Timestamp("2024-02"), 2]]
    assert table.locate([1]).iloc[0].tolist() == ["a.xlsx [Feb-24]", 4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": "June"}, "no sheet 'June'"),
        ({"sheet": ["Jan-24", "Feb24"], "month_from": "sheet"}, "no sheet 'Feb24'.*'Feb-24'"),
        ({"sheet": "Jan-24", "month_from": "file"}, "file's name does not give one month"),
    ],
)
def test_sheets_and_months_that_are_not_there(read, monthly, options, message):
    with pytest.raises(InputError, match=message):
        read(monthly, *PANEL, options=options)


@pytest.mark.parametrize(
    "name",
    [
        *("GIS_Report_March_2024_Corrected", "2024-03 v2", "return202403", "x_20240331_0915"),
        *("Mar24", "03_2024", "as of March 31st, 2024", "31.03.2024", "2024 mar", "2024.03"),
        *("obras março de 2024", "Q1 2024", "market 2024M03", "FlashReportMarch2024"),
        *("2024-03/return", "2024-Mar-31"),
    ],
)
def test_a_month_in_a_name(tmp_path, name):
    file = tmp_path / f"{name}.csv"
    file.parent.mkdir(exist_ok=True)
    file.write_text("id,cost\na,1\n")
    table = read_table(file, PANEL, DataSection(month_from="file"))
    assert table.frame["month"][0] == pd.Timestamp("2024-03")


@pytest.mark.parametrize(
    "text", ["report 2024", "2023-24", "Jan 2024 to Mar 2024", "Q1 2024-25", "summary 2024"]
)
def test_no_month_is_made_up(text):
    assert month_in([text]) is None


def test_an_open_document_sheet(read):
    def cell(kind, value, text="", more=""):
        about = f'office:value-type="{kind}" office:value="{value}" {more}'
        return f"<table:table-cell {about}><text:p>{text}</text:p></table:table-cell>"

    body = [
        "".join(cell("string", "", name).replace('office:value=""', "") for name in ("id", "p")),
        cell("float", 7, more='table:number-rows-spanned="2"') + cell("percentage", 0.45),
        "<table:covered-table-cell/>" + cell("float", 50),
    ]
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
        '<table:table table:name="A">'
        + "".join(f"<table:table-row>{row}</table:table-row>" for row in body)
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    file = zipped({"mimetype": kind, "META-INF/manifest.xml": "<a/>", "content.xml": content})
    assert rows(read(file, name="log.ods", id="id", p="number")) == [["7", 45], ["7", 50]]


def test_oversized_workbooks_are_refused(read, monkeypatch):
    book = workbook(Data=[["id"], ["a"]])
    book["Data"]["XFD1048576"] = 1
    with pytest.raises(InputError, match="Cell limit"):
        read(saved(book), name="log.xlsx", id="id")
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="bytes unpacked"):
        read(zipped({"xl/workbook.xml": " " * 2000}), name="log.xlsx", id="id")


def test_the_real_monthly_workbooks(shared):
    files = sorted((shared / "data/projects/ercot_workbooks").iterdir())
    options = DataSection(
        sheet=["Project Details", "Project Details - Large Gen"],
        month_from="file",
        columns={"id": "INR", "cost": "Capacity (MW)"},
    )
    months = read_table(files, PANEL, options).frame["month"]
    assert months.value_counts().sort_index().tolist() == [367, 838, 904, 1295]
