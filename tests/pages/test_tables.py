"""A table's script, on tables made for the purpose."""

import numpy as np
import pandas as pd
import pytest

from tailwatch.evaluation.intervals import Estimate
from tailwatch.report import Chart, Field, Panel, ResultTable, Traces, fmt, show, theme
from tailwatch.report.markup import part

HOSTILE = "<img src=x onerror=alert(1)> '\"&amp; </script>"
NAMES = ["Red Hook Pool", "São João", "Łódź", "Hook, red", "राजमार्ग 7", "=1+1", HOSTILE]


@pytest.fixture
def put(page):
    """Show parts as JupyterLab does, under the header that brings their style and script."""

    def put(*parts):
        shown = "".join(each._repr_mimebundle_()["text/html"] for each in parts)
        page.set_content(f"<!DOCTYPE html>{shown}{part('notebook_header', 'Title', False)}")
        page.wait_for_selector("a[download], img")

    return put


def listed(names, **columns):
    rows = pd.DataFrame({"name": names, **columns})
    return rows, {name: Field(name.capitalize()) for name in rows}


def found(page, query):
    page.fill("input", query)
    return page.locator("td.title").all_text_contents()


def downloaded(page, link="Download this table"):
    with page.expect_download() as download:
        page.get_by_text(link).click()
    return download.value.path().read_bytes().decode()


def test_search_reaches_every_row_by_words_in_any_order_and_says_how_many(page, put):
    put(ResultTable(*listed([f"School {n}" for n in range(1200)] + NAMES), caption="List"))
    assert page.locator("tbody tr").count() == 20
    assert found(page, " hook RED") == ["Red Hook Pool", "Hook, red"]
    assert page.inner_text(".count") == "2 of 1,207 rows match “hook RED”."
    for query, name in zip(
        ["joao SAO", "lodz", "राजमार्ग", "=", "onerror"], NAMES[1:3] + NAMES[4:], strict=True
    ):
        assert name in found(page, query)
        assert page.locator("tbody tr").count() <= 2
    assert found(page, "hook joao") == []
    assert page.inner_text(".count") == "None of 1,207 rows matches “hook joao”."
    assert len(found(page, "")) == 20


def test_a_day_is_searched_as_a_day(page, put):
    days = ["2017-11-14", "2017-11-04", "2017-10-14", "2014-11-05", "2017-11-14 18:00"] * 2
    rows, fields = listed([*"abcdefghij"], eta=pd.to_datetime(days, format="ISO8601"), tonnes=14)
    put(ResultTable(rows, fields, caption="Calls"))
    for query in ("14 Nov", "nov 14", "14th November 2017", "2017-11-14"):
        assert found(page, query) == [*"aefj"]
    assert found(page, "04 nov") == [*"bg"]
    assert found(page, "october") == found(page, "2017-10") == [*"ch"]


def test_a_filtered_table_prints_every_match_and_no_other_row(page, put):
    put(ResultTable(*listed([f"{kind} {n}" for n in range(600) for kind in "xy"]), caption="List"))
    assert len(found(page, "x")) == 500
    page.evaluate("addEventListener('beforeprint', () => { paper = document.body.innerText })")
    page.pdf()
    paper = page.evaluate("paper")
    assert "600 of 1,200 rows match “x”." in paper
    assert "x 599" in paper
    assert "y 1" not in paper


def test_sorting_is_by_value_over_every_row_with_blanks_last(page, put):
    rows, fields = listed(
        [*"abcdefghij"], said='x, "y"', cost=[900, 2e6, None, 15e3, *range(-3, 3)]
    )
    put(ResultTable(rows, fields | {"cost": Field("Cost", fmt.compact)}, caption="C", limit=3))
    for first in ("efg", "bda"):
        page.click("th:has-text('Cost')")
        assert page.locator("td.title").all_text_contents() == [*first]
    page.click("text=Show all 10")
    assert page.locator("td.title").all_text_contents() == [*"bdajihgfec"]


def test_a_download_holds_every_row_as_numbers_and_safe_text(page, put):
    rows = pd.DataFrame(
        {
            "name": ["=1+1", "São, João"] * 5,
            "tonnes": [748.25, None] * 5,
            "low": 535,
            "high": 937,
            "auc": [Estimate(0.7, 0.6, 0.8), None] * 5,
            "due": pd.Period("2024-03"),
            "Our ref": ["007", None] * 5,
            "private": 1,
        }
    )
    fields = {"name": Field("Ship"), "tonnes": Field("t", fmt.count, span=("low", "high"))}
    fields |= {"auc": Field("AUC"), "due": Field("Due", detail=True)}
    put(ResultTable(rows, fields, caption="Calls", limit=1, carried=["Our ref"]))
    assert page.locator("td").nth(1).inner_text() == "748 (535 to 937)"
    header = '\ufeffShip,t,"t, low","t, high",AUC,"AUC, low","AUC, high",Due,Our ref\n'
    first, second = (
        "'=1+1,748.25,535,937,0.7,0.6,0.8,2024-03,007\n",
        '"São, João",,535,937,,,,2024-03,\n',
    )
    assert downloaded(page) == header + 5 * (first + second)
    page.fill("input", "sao")
    assert downloaded(page, "Download the 5 found") == header + 5 * second


def test_past_its_room_a_table_says_exactly_what_it_lacks(page, put):
    rng = np.random.default_rng(0)
    names = [f"{n} {rng.bytes(20).hex()}" for n in range(3000)]
    html = ResultTable(*listed(names), caption="List").html(room=30_000)
    assert len(html) < 35_000
    put(html)
    held = downloaded(page).splitlines()[1:]
    assert held == names[: len(held)]
    assert f"first {len(held)} of 3,000 rows" in page.inner_text(".source")
    assert found(page, names[-1]) == []
    assert f"The other {3000 - len(held):,} rows are not in this page" in page.inner_text(".count")


def test_any_row_opens_to_its_own_history(page, put):
    days = pd.date_range("2024-03-01", periods=10)
    history = pd.DataFrame(
        [(f"u{n}", day, 100 * n + day.day, n + 0.25) for n in range(1, 300) for day in days],
        columns=["name", "day", "seen", "usual"],
    ).sample(frac=1, random_state=0)
    panel = Panel("Visits", {"seen": "Seen", "usual": "Usual"}, "bars")
    traces = Traces(history.astype({"name": "category"}), "name", "day", [panel], ("first", "last"))
    rows, fields = listed([f"u{n}" for n in range(300)], first=days[3], last=days[5], more=HOSTILE)
    put(
        ResultTable(rows, fields | {"more": Field("More", detail=True)}, caption="L", traces=traces)
    )
    page.click("td.title button")
    assert "no history" in page.inner_text(".opened")
    page.fill("input", "u287")
    page.press("td.title button", "Enter")
    assert page.inner_text(".legend").strip() == "6 Mar 2024: Seen 28,706 Usual 287"
    assert (page.locator("rect.bar").count(), page.locator("rect.alert").count()) == (10, 3)
    assert page.inner_text(".opened dd") == HOSTILE
    page.hover("rect.bar >> nth=0")
    assert page.inner_text(".legend").startswith("1 Mar 2024: Seen 28,701")


def test_dismissed_rows_follow_the_headline_with_their_notes(page, put):
    rows, fields = listed([*"abcdefghij"])
    rows = rows.assign(
        new=rows["name"] == "c", dismissed=rows["name"] == "a", review="", review_note=""
    )
    rows.loc[0, ["review", "review_note"]] = "Dismissed", HOSTILE
    put(ResultTable(rows, fields, caption="List", limit=2))
    assert page.locator("td").all_text_contents() == ["b", "c New", f"aDismissed: {HOSTILE}"]
    assert len(found(page, "dismissed")) == 1
    assert downloaded(page).startswith("Name,New,Review,Review note\nb,No,,\nc,Yes,,\n")


def test_a_wide_table_keeps_its_first_column_and_a_heat_map_opens_on_its_last_days(page, put):
    figure, _ = theme.canvas("wide")
    wide = pd.DataFrame(123_456, range(3), [f"Column {n}" for n in range(20)])
    put(show.table(wide, caption="Wide"), Chart(figure, "Heat", "Heat", latest=True))
    before = page.locator("td").first.bounding_box()["x"]
    page.locator("td").nth(19).scroll_into_view_if_needed()
    assert page.locator("td").nth(1).bounding_box()["x"] < 0
    assert page.locator("td").first.bounding_box()["x"] == before
    picture = page.locator("img").bounding_box()
    assert picture["x"] < 0
    assert picture["x"] + picture["width"] <= page.viewport_size["width"]
