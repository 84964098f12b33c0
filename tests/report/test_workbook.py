from datetime import datetime

import numpy as np
import pandas as pd
from openpyxl import load_workbook

from tailwatch.report import Field, ResultTable, fmt
from tailwatch.report.workbook import write_workbook

ROWS = pd.DataFrame(
    {
        "id": ["007", "=1+1", "https://example.org/"],
        "month": pd.PeriodIndex(["2024-03", None, "1850-01"], freq="M"),
        "risk": [0.413, np.nan, np.inf],
        "cost": [1_200_000, 5, 7],
        "Year": [2019, 2020, 2021],
        "Our ref": pd.Categorical(["{=A1}", None, "1e5"]),
    },
    index=[5, 5, 2],
)
FIELDS = {
    "id": Field("Project"),
    "month": Field("Due"),
    "risk": Field("Risk", fmt.percent, meaning="the chance of an overrun"),
    "cost": Field("Cost", fmt.compact, detail=True),
}


def workbook(folder, *tables):
    write_workbook(folder / "results.xlsx", tables, ["=Toy"])
    return load_workbook(folder / "results.xlsx")


def test_a_list_has_real_numbers_and_dates_and_its_text_stays_text(tmp_path):
    table = ResultTable(ROWS, FIELDS, caption="Watchlist", limit=1, carried=["Year", "Our ref"])
    sheet, about = workbook(tmp_path, table)
    assert list(sheet.values) == [
        ("Project", "Due", "Risk", "Cost", "Year", "Our ref"),
        ("007", datetime(2024, 3, 1), 0.413, 1_200_000, 2019, "{=A1}"),
        ("=1+1", None, None, 5, 2020, None),
        ("https://example.org/", "1850-01-01 00:00:00", "inf", 7, 2021, "1e5"),
    ]
    cells = [cell for each in (sheet, about) for row in each for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    formats = [cell.number_format for cell in sheet[2]]
    assert formats == ["@", "mmm yyyy", "0.0%", "#,##0", "General", "@"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("B2", "A1:F4")
    assert [row[0] for row in about.values][-1].strip() == "Risk: the chance of an overrun"


def test_any_caption_makes_a_sheet_and_an_empty_list_keeps_its_headers(tmp_path):
    captions = ["about", "a/b: [c]?" + "d" * 40, "A/B: [c]?" + "d" * 41]
    book = workbook(tmp_path, *(ResultTable(ROWS[:0], FIELDS, caption=c) for c in captions))
    assert len(book.sheetnames) == 4
    assert list(book.worksheets[2].values) == [("Project", "Due", "Risk", "Cost")]
