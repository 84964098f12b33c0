import bz2
import gzip
import itertools
import sys
import threading
import tracemalloc

import pandas as pd
import pytest

from tailwatch.common import limits
from tailwatch.common.params import DataSection, Frame
from tailwatch.errors import InputError
from tailwatch.tables import Column, Dataset, read_table
from tailwatch.tables.headers import propose
from tests.tables.books import saved, workbook, zipped


def test_every_row_is_accounted_for_by_its_row_in_the_file(read):
    text = "Report\n\nid,month,cost\na,2024-01,1\n\nid,month,cost\n,2024-01,2\na,2024-01,1\n"
    table = read(
        text + "Total,,4\nSource: ministry\n",
        Column("id", "id", key=True),
        month="month",
        cost="number",
    )
    table = table.set_aside(table.frame.duplicated(), "exact duplicate")
    dataset = Dataset(table.frame, {"log": table}, simulated=False)
    assert dataset.accounts().iloc[0].tolist() == ["log", 6, 1, 5]
    assert sorted(dataset.listed("aside")[["file_row", "row", "reason"]].to_numpy().tolist()) == [
        [6, 1, "repeated header row"],
        [7, 2, "no id"],
        [8, 3, "exact duplicate"],
        [9, 4, "totals row"],
        [10, 5, "note or heading"],
    ]


def test_rows_that_disagree_are_both_named(read):
    table = read("id,Cost\na,1\nb,2\na,3\n", id="id", cost="number")
    with pytest.raises(InputError, match=r"row 4, column 'Cost'.*row 2.*1 there, 3 here"):
        table.refuse_clashes(["id"])


def test_rows_cannot_leave_without_a_reason(read):
    table = read("id\na\nb\n", id="id")
    with pytest.raises(ValueError, match="set_aside"):
        table.with_frame(table.frame.head(1))


def test_a_list_takes_the_first_filled_column(read):
    mapping = {"cost": ["Revised", "Original"], "who": ["a", "b"]}
    text = "Revised,Original,a,b\n,1,,x\n5,2,y,z\n"
    frame = read(text, cost="number", who="text", options={"columns": mapping}).frame
    assert frame.to_numpy().tolist() == [[1, "x"], [5, "y"]]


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
        ("id cost note\na 1 x\n", "log.txt", "no separator that is known"),
        ("id^cost\na^1\n", "log.txt", "no separator that is known"),
        ("id\tcost\n" + "1\ta\t2\n" * 5, "log.tsv", "header is one cell short"),
        ("\ufeff\n<HTML><table>", "log.xls", "is a web page"),
        ("<table><tr>".encode("utf-16"), "log.xls", "is a web page"),
        ('<?xml version="1.0"?><Workbook>', "log.xls", "is an XML document"),
        ('[{"id": "a"}]', "log.csv", "is JSON"),
        (zipped({"log.csv": "id,cost"}), "log.zip", "is an archive"),
        (bz2.compress(b"id,cost"), "log.csv.bz2", "is an archive"),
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


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b"id\tcost\na\t1\n", "log.xls"),
        (saved(workbook(Data=[["id", "cost"], ["a", 1]])), "log.csv"),
        (gzip.compress(b"id,cost\na,1\n"), "log.csv"),
        (b"id,cost\na,1\n", "log.csv.gz"),
        (b"id,cost\r\na,1\r\n\x1a", "log.csv"),
        (b"id,cost\r\na,1\x1a", "log.csv"),
        (b"sep=;\nid;cost\na;1\n", "log.csv"),
        (b"id,cost\n,(Rs crore)\na,1\n", "log.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_read_by_its_content(read, content, name):
    table = read(content, name=name, id="id", cost="number")
    assert (table.frame.to_numpy().tolist(), table.rows_read) == ([["a", 1]], 1)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (r'"Lay 12\" main"', 'Lay 12" main'),
        (r'"Main, 12\""', 'Main, 12"'),
        (r'"\"A\" in C:\x"', '"A" in C:\\x'),
        (r'"C:\dir\"', "C:\\dir\\"),
        (r'"a\"" b"', 'a\\" b'),
    ],
)
def test_a_backslash_escapes_a_quote_only_where_nothing_else_makes_sense(read, typed, name):
    assert (
        read(f"name,n\n{typed},1\n", name="log.csv", n="number", others=True).frame["name"][0]
        == name
    )


@pytest.mark.parametrize(
    ("encoding", "said", "names"),
    [
        ("cp1250", "Windows-1250", ["Gdańsk", "Częstochowa"]),
        ("cp1251", "Windows-1251", ["Москва", "Казань"]),
        ("gbk", "GB18030", ["北京市", "上海市"]),
        ("big5", "BIG5", ["臺北市", "高雄市", "新竹縣"]),
        ("euc_jp", "EUC_JP", ["東京都", "さいたま市", "大阪府"]),
        ("cp932", "CP932", ["ポンプ場", "東京都"]),
        ("utf-16-be", "UTF-16-BE", ["Café"]),
        ("utf-16-le", "UTF-16-LE", ["Roads", "Rail"]),
        ("utf-8-sig", "UTF-8", ["é"]),
        *(
            ("cp1252", "Windows-125", [name])
            for name in [
                "São Paulo",
                "Café",
                "Maranhão",
                "Müller",
                "Señor",
                "Road works at £450",
                "O’Brien",
                "€ 5",
                "25°",
            ]
        ),
    ],
)
def test_encodings_are_read_and_named(read, encoding, said, names):
    text = "id,place\n" + "".join(f"P{n},{name}\n" for n, name in enumerate(names * 3))
    table = read(text.encode(encoding), place="text")
    assert table.frame["place"].tolist() == names * 3
    assert table.provenance[0].startswith(f"Text encoding: {said}")


@pytest.mark.parametrize(("header", "sign"), [("Cost", "£"), ("Cost (£m)", ""), ("Cost (£)", "£")])
def test_pounds_are_read_in_a_file_with_no_words_to_tell_its_encoding(read, header, sign):
    text = f"id,{header}\n" + "".join(f"P{n},{sign}{n}\n" for n in range(300))
    table = read(text.encode("cp1252"), cost="number", options={"columns": {"cost": header}})
    assert table.frame["cost"].tolist() == list(range(300))


def test_names_below_many_plain_rows_decide_the_encoding(read):
    text = "id,place\n" + "P1,Road works on the ring road\n" * 900 + "P2,Москва\nP3,Казань\n"
    assert read(text.encode("cp1251"), place="text").frame["place"].iloc[-1] == "Казань"


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for month in ("jan", "feb"):
        (tmp_path / month).mkdir()
        (tmp_path / month / "log.csv").write_text("id\na\n")
    table = read_table(sorted(tmp_path.glob("*/log.csv")), [Column("id", "id")])
    assert [source.name for source in table.sources] == ["feb/log.csv", "jan/log.csv"]


def test_a_given_encoding_decides(read):
    content = "place\nSète\n".encode("mac_roman")
    assert (
        read(content, place="text", options={"encoding": "mac_roman"}).frame["place"][0] == "Sète"
    )
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(content, place="text", options={"encoding": "utf-8"})
    with pytest.raises(InputError, match="not an encoding"):
        DataSection().changed(encoding="rot13")


def test_a_zero_or_a_missing_word_gives_way_in_a_list_but_an_error_does_not(read):
    text = "Revised,Original\n0,1\nN.A.,2\n#REF!,3\n9,4\n"
    options = {"columns": {"cost": ["Revised", "Original"]}}
    table = read(text, Column("cost", "number", zero=False), options=options)
    assert table.frame["cost"].fillna(-1).tolist() == [1, 2, -1, 9]
    assert table.unknown("cost").tolist() == [0, 0, 1, 0]
    assert read(text, cost="number", options=options).frame["cost"][0] == 0


def test_a_mapped_column_may_be_renamed_or_added_between_files():
    old, new = pd.DataFrame({"Cost": [1]}), pd.DataFrame({"Budget": [2], "Spent": [3]})
    columns = [Column("cost", "number", required=True), Column("spent", "number")]
    options = DataSection(columns={"cost": ["Budget", "Cost"], "spent": "Spent"})
    table = read_table([Frame(old, "old"), new], columns, options)
    assert table.frame.fillna(-1).to_numpy().tolist() == [[1, -1], [2, 3]]
    assert table.provenance == ["No column spent, so its values are unknown, in: old."]
    with pytest.raises(InputError, match="no column 'Budget'"):  # a fallback, not a new name
        read_table([old, new.assign(Cost=1)], columns, options)


def test_a_table_of_remarks_keeps_every_row_and_may_have_none(tmp_path):
    file, columns = tmp_path / "a.csv", [Column("id", "id"), Column("until", "date")]
    file.write_text("id,until,why\n")
    assert read_table(file, columns, notes=True).frame.empty
    file.write_text("id,until,why\na,2024-01-31,x\n,,Total rebuild\n")
    assert len(read_table(file, columns, notes=True).frame) == 2


def test_dates_across_the_columns_become_rows(tmp_path):
    (file := tmp_path / "a.csv").write_text("Sales\nid,1/31/24,2/1/24,Total\na,1,2,3\nb,,x,0\n")
    columns = [Column("id", "id"), Column("day", "date", key=True), Column("n", "text")]
    table = read_table(file, columns, across="n")
    assert table.frame["day"].dt.strftime("%F").tolist() == ["2024-01-31", "2024-02-01"] * 2
    assert table.frame["id"].tolist() == list("aabb")
    assert table.frame["n"].dropna().to_dict() == {0: "1", 1: "2", 3: "x"}
    assert table.locate(table.frame.index)["file_row"].tolist() == [3, 3, 4, 4]
    with pytest.raises(InputError, match="dates run across the columns, from '1/31/24'"):
        read_table(file, columns)


def test_dated_headers_beside_a_column_of_dates_stay_columns(read):
    table = read("day,2024-01,2024-02\n2023-12-05,1,2\n", Column("day", "date", key=True))
    assert (len(table.frame), table.ignored) == (1, ["2024-01", "2024-02"])


def test_the_work_on_a_wide_file_is_in_proportion_to_its_columns():
    def calls(width):
        frame = pd.DataFrame({f"m{n}": ["1", "2"] for n in range(width)})
        counter = itertools.count()
        for hook in (sys.setprofile, threading.setprofile):
            hook(lambda *_: next(counter))
        try:
            read_table(frame, [Column(name, "number") for name in frame])
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
        return next(counter)

    assert calls(60) < 10 * min(calls(10), calls(10))  # 6 if linear, 36 if quadratic
