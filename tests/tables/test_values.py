import numpy as np
import pandas as pd
import pytest

from tailwatch.errors import InputError
from tailwatch.tables import Column, read_table


def column(*cells, delimiter=","):
    rows = (f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells))
    return f"n{delimiter}x\n" + "".join(rows)


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("1,20,000", 120_000),
        ("120,000", 120_000),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1.234", 1.234),
        ("₹ 450", 450),
        ("Rs. 450/-", 450),
        ("-$4.50", -4.5),
        ("45%", 45),
        ("(300)", -300),
        ("300-", -300),
        ("−3", -3),
        ("+3", 3),
        (".5", 0.5),
        ("1.5E+03", 1500),
        ("４５", 45),
    ],
)
def test_typed_numbers(read, typed, number):
    assert read(column(typed, "7"), x="number").frame["x"].tolist() == [number, 7]


@pytest.mark.parametrize("typed", ["N.A.", "-", "", "n/a", "NaN", "#N/A", " "])
def test_marks_for_a_missing_number(read, typed):
    assert read(column("1", typed, "2"), x="number").frame["x"].isna().tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "typed", ["about 5", "12 m", "3 Mt", "$1.2T", "9 kg", "300 Dr", "1.2.3", "12 34", "inf", "1e99"]
)
def test_text_in_a_number_column_is_located(read, typed):
    with pytest.raises(InputError, match=r"log\.csv, row 3, column 'x': .*(number|large)"):
        read(column("1", typed, "2"), x="number")


def test_semicolon_file_takes_its_decimal_mark_from_other_columns(read):
    frame = read("a;b\n1.234;2,5\n", a="number", b="number").frame
    assert frame.iloc[0].tolist() == [1234, 2.5]


def test_semicolon_file_that_shows_no_decimal_mark_asks(read):
    text = column("1.234", "7", delimiter=";")
    with pytest.raises(InputError, match=r"row 2.*data\.decimal"):
        read(text, x="number")
    assert read(text, x="number", options={"decimal": "comma"}).frame["x"][0] == 1234
    assert read(text, x="count").frame["x"][0] == 1234


@pytest.mark.parametrize(
    ("cells", "kind", "problem"),
    [
        (["1.5", "2.5", "3,5"], "number", "row 4.*decimal point"),
        (["$1", "€2"], "number", "row 3.*one currency"),
        (["1", "-2"], "count", "row 3.*negative"),
        (["1", "2.5"], "count", "row 3.*whole"),
    ],
)
def test_numbers_that_contradict_their_column(read, cells, kind, problem):
    with pytest.raises(InputError, match=problem):
        read(column(*cells), x=kind)


@pytest.mark.parametrize(
    ("typed", "moment"),
    [
        *((t, "2024-03-01") for t in ["2024-03", "03/2024", "Mar-24", "March 2024", "202403"]),
        *(
            (t, "2024-03-31")
            for t in [
                "31.03.2024",
                "3/31/2024",
                "31-03-24",
                "2024/03/31",
                "20240331",
                "31 Mar 2024",
                "31MAR2024",
                "Sunday, March 31st, 2024",
                "45382",
                "2024-03-31 00:00:00+00",
                "03/31/2024 12:00:00 AM",
            ]
        ),
        *((t, "2020-12-28") for t in ["2020-W53", "2020W53", "Week 53 2020", "KW 53/2020"]),
        ("2025-W01", "2024-12-30"),
        ("2020-W53-7", "2021-01-03"),
        *((t, "2023-10-01") for t in ["2023-Q4", "2023Q4", "Q4 2023", "Q4-23", "4Q23"]),
        *((t, "2023-03-13") for t in ["13-Mar-23 A", "13-Mar-23*", "03/13/2023 A", "13-Mar-23 *"]),
        ("13-Mar-23A", "2023-03-13"),
        ("2023M03", "2023-03-01"),
        ("13-Mar-23 08:00 A", "2023-03-13 08:00"),
        ("13-Mar-23 17:00*", "2023-03-13 17:00"),
        *((f"1704070861{rest}", "2024-01-01 01:01:01") for rest in ["", ".25", "999", "0" * 9]),
        ("946684800", "2000-01-01"),
        ("2024033114", "2024-03-31 14:00"),
        ("20240331T143005Z", "2024-03-31 14:30:05"),
        ("2024-03-31T14:30:00.250Z", "2024-03-31 14:30"),
        ("2024-03-31T14:30:00Z", "2024-03-31 14:30"),
        ("31/03/2024 2:30 pm", "2024-03-31 14:30"),
        ("2024-03-31 02:00:00+05:30", "2024-03-31 02:00"),
    ],
)
def test_typed_dates(read, typed, moment):
    assert read(column(typed), x="time").frame["x"][0] == pd.Timestamp(moment)


@pytest.mark.parametrize(
    "typed",
    [
        "2024-02-30",
        "2024-13",
        "soon",
        "2024",
        "2021-W53",
        "2024-Q5",
        "03/24",
        "2024.1",
        "3024-01-01",
    ],
)
def test_what_is_not_a_date_is_located(read, typed):
    with pytest.raises(InputError, match=r"row 3, column 'x': .* is not a date"):
        read(column("2024-01-01", typed), x="date")


def test_one_value_decides_the_order_and_iso_dates_are_never_swapped(read):
    dates = read(column("05/01/2014", "13/01/2014", "2014-02-03"), x="date").frame["x"]
    assert dates.dt.strftime("%F").tolist() == ["2014-01-05", "2014-01-13", "2014-02-03"]


def test_undecidable_order_is_asked_for(read):
    with pytest.raises(InputError, match=r"row 2.*date_order"):
        read(column("05/01/2014"), x="month")
    given = read(column("05/01/2014"), x="month", options={"date_order": "month-first"})
    assert given.frame["x"][0] == pd.Timestamp("2014-05-01")


def test_contradicting_orders_are_refused(read):
    with pytest.raises(InputError, match=r"row 3.*month first.*row 2"):
        read(column("13/01/2014", "01/13/2014"), x="date")
    with pytest.raises(InputError, match="date_order says month-first"):
        read(column("13/01/2014"), x="date", options={"date_order": "month-first"})


def test_a_short_file_takes_its_order_from_the_other_files(tmp_path):
    (tmp_path / "a.csv").write_text("x\n05/01/2014\n")
    (tmp_path / "b.csv").write_text("x\n01/25/2014\n")
    table = read_table(sorted(tmp_path.iterdir()), [Column("x", "date")])
    assert table.frame["x"][0] == pd.Timestamp("2014-05-01")


def test_placeholder_dates_are_blank_and_flagged(read):
    table = read(column("2024-01-01", "1900-01-01", "9999-12-31", "0000-00-00", ""), x="date")
    assert table.frame["x"].isna().tolist() == [0, 1, 1, 1, 1]
    assert [rows.index.tolist() for _, rows in table.flags] == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("id", ["007", "7", "NA", " a "], ["007", "7", "NA", "a"]),
        ("id", ["1.0", "1.1"], ["1.0", "1.1"]),
        ("id", ["2,242", "7"], ["2242", "7"]),
        ("id", ["2,242", "2242"], ["2,242", "2242"]),
        ("pincode", ["600.001", "6,00,002"], ["600001", "600002"]),
        ("id", ["1e+05", "1.00001E+05"], ["100000", "100001"]),
        ("pincode", ["6.000010e+05", "AB1"], ["600001", "AB1"]),
        ("id", ["12.0", "13.0"], ["12", "13"]),
        ("pincode", ["110001.0", "", "110 002"], ["110001", np.nan, "110002"]),
        ("category", ["POWER", "Power", "power ", "Roads"], ["Power"] * 3 + ["Roads"]),
        ("category", ["S&S, LLC", "S & S L.L.C.", "S&S, LLC", "s&s llc"], ["S&S, LLC"] * 4),
        ("category", ["Miller's Co-op", "Millers Co op", "Millers Co op"], ["Millers Co op"] * 3),
        ("category", *[["A+", "A-", "A", "A'", "1.5", "15", "1,5", "<5", "1-5", "No.1"]] * 2),
        ("category", ["São", "Sa\u0303o"], ["São"] * 2),
        ("text", ["a\nb", "<Phase II>", "राजमार्ग"], ["a b", "<Phase II>", "राजमार्ग"]),
    ],
)
def test_labels(read, kind, cells, expected):
    labels = read(column(*cells), x=kind).frame["x"]
    pd.testing.assert_series_equal(labels.astype("str"), pd.Series(expected), check_names=False)


@pytest.mark.parametrize(
    "typed",
    [
        *(f"2024-03-31 14:30:00 {zone}" for zone in ["CEST", "(IST)", "Europe/Paris", "UTC+2"]),
        "2024-03-31T14:30:00+02:00[Europe/Paris]",
        "2024-03-31 14:30:00 +0200 CEST",
        "Sun Mar 31 14:30:00 CEST 2024",
        "Sun Mar 31 2024 14:30:00 GMT+0200 (Central European Summer Time)",
        "March 31, 2024 at 2:30 p.m. ET",
        "31 de março de 2024 14h30",
        "31. März 2024 14:30 Uhr",
        "2024-03-31T14:30",
    ],
)
def test_clock_time_stays_as_written(read, typed):
    assert read(column(typed), x="time").frame["x"][0] == pd.Timestamp("2024-03-31 14:30")


LOGS = [
    pd.date_range("2024-01-01", periods=120),
    pd.date_range("2024-01-10", periods=14),
    pd.date_range("2018-01-01", periods=70, freq="MS"),
    pd.date_range("2018-01-01", periods=70, freq="ME"),
]


@pytest.mark.parametrize("days", LOGS)
def test_two_digit_years_are_not_taken_for_days(read, days):
    year_first = column(*days.strftime("%y-%m-%d"))
    with pytest.raises(InputError, match="year first or last"):
        read(year_first, x="date")
    given = read(year_first, x="date", options={"date_order": "year-first"})
    assert given.frame["x"].tolist() == days.tolist()
    if (days.day > 12).any():
        assert read(column(*days.strftime("%d-%m-%y")), x="date").frame["x"].tolist() == list(days)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_dates_that_a_spreadsheet_half_converted(read, form):
    days = LOGS[0]
    cells = np.where(days.day > 12, days.strftime(form), days.strftime("%Y-%d-%m"))
    with pytest.raises(InputError, match=r"row 3.*swapped by a spreadsheet.*row 14"):
        read(column(*cells), x="date")
    mixed = np.where(days.month > 2, days.strftime(form), days.strftime("%F"))
    assert read(column(*mixed), x="date").frame["x"].tolist() == list(days)


@pytest.mark.parametrize("cells", [["122.000", "95.000", "7.500"], ["12.340", "950"]])
def test_dots_that_look_like_thousands_are_asked_about(read, cells):
    with pytest.raises(InputError, match=r"data\.decimal"):
        read(column(*cells, delimiter="\t"), x="number")


def test_three_decimals_are_decimals_unless_the_column_is_large(read):
    text = "dwt\tt\n122.437\t105.143\n95.010\t0\n"
    assert read(text, dwt="number", t="number").frame.iloc[0].tolist() == [122.437, 105.143]
    table = read(text, Column("dwt", "number", large=True), t="number")
    assert table.frame.iloc[0].tolist() == [122_437, 105_143]


def test_ids_differ_by_case_only_in_keys_that_mix_cases(read):
    assert set(read(column("P022", "p022", "P 022", "P022"), x="id").frame["x"]) == {"P022"}
    assert read(column("a0Gv7qJ", "a0Gv7qj"), x="id").frame["x"].nunique() == 2


def test_ids_that_a_spreadsheet_rounded_are_never_merged(read):
    text = column("2.35E+11", "2,35012E+11", "1E5")
    table = read(text, x="id")
    assert table.frame["x"].isna().tolist() == [1, 1, 0]
    assert "rounded" in table.repairs[0]
    with pytest.raises(InputError, match=r"row 2.*rounded"):
        read(text, Column("x", "id", key=True))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$4.8M", "$450K", "$1.1bn", "$95,000", "($2m)"], [4.8e6, 450e3, 1.1e9, 95e3, -2e6]),
        (["48 Cr", "Rs. 1,200.5 crores", "₹12 L", "7 lakh", "0"], [48e7, 12005e6, 12e5, 7e5, 0]),
        (["4,8 M€", "1,25 Mio. EUR"], [4.8e6, 1.25e6]),
        (["34,800 MT", "950 t", "1,200 tonnes", "12.5 kt", "7"], [34800, 950, 1200, 12500, 7]),
        (["4.8MM", "450K"], [4.8e6, 450e3]),
        (["45,702 M/T"], [45702]),
        (["1.2K", "950", "5"], [1200, 950, 5]),
    ],
)
def test_amounts_with_a_scale_or_a_unit(read, cells, numbers):
    assert read(column(*cells), x="number").frame["x"].tolist() == numbers


def test_a_word_for_no_value_is_not_taken_for_a_scale(read):
    assert read(column("$1,200", "None", "7"), x="number").frame["x"].sum() == 1207


def test_amounts_are_read_in_the_scale_that_is_stated():
    frame = pd.DataFrame({"cost": ["48 Cr", "52", "50 lakh"], "spent": ["12 Cr", "1", "2"]})
    spent = Column("spent", "number", aliases=("Spent (Rs crore)",), money=True)
    columns = [Column("cost", "number", money=True), spent]
    headed = frame.rename(columns={"spent": "Spent (Rs crore)"})
    for table in (
        read_table(frame, columns, amounts_in="Rs crore"),
        read_table(headed, columns),
    ):
        assert table.frame.to_dict("list") == {"cost": [48, 52, 0.5], "spent": [12, 1, 2]}
    with pytest.raises(InputError, match="'52' has no scale, unlike '48 Cr'"):
        read_table(frame, columns)
    with pytest.raises(InputError, match="'spent': '12' has no scale, unlike '48 Cr'"):
        read_table(frame[:1].assign(spent="12"), columns)
    assert read_table(frame[:1].assign(spent="9,00,00,000"), columns).frame["spent"][0] == 9e7


def test_a_quarter_of_a_report_goes_by_its_last_month(read):
    assert read(column("Q4 2025"), x="month").frame["x"][0] == pd.Timestamp("2025-12")


@pytest.mark.parametrize("form", ["%b %d", "%b-%d", "%d-%b", "%a %b %d 08:00"])
@pytest.mark.parametrize(
    "days",
    [
        pd.date_range("2023-12-20", periods=21),
        pd.bdate_range("2024-01-01", "2024-12-31"),
        pd.date_range("2024-01-07", periods=52, freq="7D"),
    ],
)
def test_days_without_a_year_are_not_months(read, days, form):
    with pytest.raises(InputError, match="no year"):
        read(column(*days.strftime(form)), x="time")


@pytest.mark.parametrize("form", ["%b-%y", "%b'%y", "%b %y"])
@pytest.mark.parametrize(
    "months",
    [
        pd.date_range("2003-01", "2026-12", freq="MS"),
        pd.date_range("2024-01", periods=4, freq="MS"),
        pd.date_range("2018-03", periods=12, freq="3MS"),
        pd.DatetimeIndex(["2025-03", "2028-12", "2026-07", "2031-03"]),
    ],
)
def test_months_with_a_short_year_are_not_days(read, months, form):
    assert read(column(*months.strftime(form)), x="time").frame["x"].tolist() == list(months)


def test_one_short_date_is_a_month_by_its_hyphen_or_by_earlier_rows(read):
    assert read(column("Mar-25", "Mar-26"), x="time").frame["x"].dt.year.tolist() == [2025, 2026]
    columns, new = [Column("x", "time")], pd.DataFrame({"x": ["May 24"]})
    with pytest.raises(InputError, match="no year"):
        read_table(new, columns)
    earlier = read(column("Jan 24", "Feb 24", "Mar 24", "Apr 24"), *columns)
    assert read_table(new, columns, like=earlier).frame["x"][0] == pd.Timestamp("2024-05")


def test_fiscal_years_are_not_months(read):
    with pytest.raises(InputError, match="'2006-07' is a fiscal year"):
        read(column("2006-07", "2007-08", "2008-09"), x="month")
    assert read(column("2006-07", "2006-08"), x="month").frame["x"].dt.month.tolist() == [7, 8]


@pytest.mark.parametrize(
    "zone", ["Europe/London", "Europe/Berlin", "Pacific/Auckland", "US/Pacific"]
)
def test_midnights_in_utc_across_a_clock_change_keep_their_days(read, zone):
    days = pd.date_range("2024-03-01", periods=50)
    utc = days.tz_localize(zone).tz_convert("UTC")
    for cells in (utc.strftime("%FT%TZ"), [int(time.timestamp()) for time in utc]):
        assert read(column(*cells), x="time").frame["x"].tolist() == list(days)


def test_new_rows_after_a_clock_change_are_read_with_the_earlier_ones(read):
    winter = read(column("2024-03-30T00:00:00Z", "2024-03-31T00:00:00Z"), x="time")
    new = read_table(pd.DataFrame({"x": ["2024-03-31T23:00Z"]}), [Column("x", "time")], like=winter)
    assert new.frame["x"][0] == pd.Timestamp("2024-04-01")


def test_other_times_an_hour_apart_stay_as_written(read):
    cells = [f"2024-03-{day} {hour}:00:00" for day in (30, 31) for hour in (22, 23)]
    assert read(column(*cells), x="time").frame["x"].astype(str).tolist() == cells


def test_each_file_may_have_its_own_order_of_day_and_month():
    files = [pd.DataFrame({"x": [sure, "02/03/2024"]}) for sure in ("13/01/2024", "01/13/2024")]
    assert read_table(files, [Column("x", "date")]).frame["x"].dt.month.tolist() == [1, 3, 1, 2]


COLUMNS = [Column("date", "date")]
PLAIN, AMBIGUOUS = (pd.DataFrame({"date": [text]}) for text in ("01/13/2025", "02/03/2025"))


def test_an_earlier_file_decides_the_order_for_a_later_one():
    assert read_table([PLAIN, AMBIGUOUS], COLUMNS).frame["date"].dt.month.tolist() == [1, 2]


def test_new_rows_take_the_order_of_the_old():
    new = read_table(AMBIGUOUS, COLUMNS, like=read_table(PLAIN, COLUMNS))
    assert new.frame["date"].tolist() == [pd.Timestamp("2025-02-03")]
