"""A table's script, on tables made for the purpose."""

import io

import numpy as np
import pandas as pd
import pytest
from nbformat import v4

from tailwatch.build import page as build
from tailwatch.report import Field, Panel, ResultTable, Traces, Within, fmt, show
from tailwatch.report.markup import part
from tests.pages import firefox
from tests.pages.reading import UNPACKED, printed, visit

HOSTILE = "<img src=x onerror=alert(1)> '\"&amp; </script>"
NAMES = ["Red Hook Pool", "São João", "Łódź", "Hook, red", "राजमार्ग 7", "=1+1", HOSTILE]


@pytest.fixture
def put(page):
    """Show parts as JupyterLab does, under the header that brings their style and script."""

    def put(*parts):
        shown = "".join(each._repr_mimebundle_()["text/html"] for each in parts)
        page.set_content(f"<!DOCTYPE html>{shown}{part('notebook_header', 'Title', False)}")
        page.evaluate(UNPACKED)

    return put


@pytest.fixture
def built(tmp_path):
    """Build a page, and give its address. The parts are in a section that is open, or folded."""

    def built(*shown, evidence=None, method=None):
        cells = []
        for title, tag, html in [
            ("Answer", "lead", show.together(part("finding", ["It was found."]), *shown)),
            ("No list", "lead", show.together()),
            ("Past lists", "evidence", evidence),
            ("The steps", "steps", method),
        ]:
            output = v4.new_output("display_data", show.together(html)._repr_mimebundle_())
            cells.append(v4.new_markdown_cell(f"## {title}", metadata={"tags": [tag]}))
            cells.append(v4.new_code_cell("lesson()", outputs=[output]))
        notebook = v4.new_notebook(cells=cells)
        facts = {"title": "Title", "verdict": ["It was right.", "For this reason."]}
        html = build._html(notebook, facts | {"sections": build._sections(notebook)})
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        return (tmp_path / "page.html").as_uri()

    return built


def listed(names, **columns):
    rows = pd.DataFrame({"name": names, **columns})
    return rows, {name: Field(name.capitalize()) for name in rows}


def found(page, query):
    page.fill("input", query)
    return page.locator("td.title").all_text_contents()


def downloaded(page):
    with page.expect_download() as download:
        page.locator("a[download]").last.click()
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


def test_the_title_and_the_notes_stay_text():
    facts = {"title": HOSTILE, "notes": [HOSTILE], "sections": [], "verdict": []}
    html = build._html(v4.new_notebook(), facts)
    assert "<img src=x" not in html
    assert html.count("&lt;img src=x") == 3  # the tab, the heading and the note


def test_a_day_is_searched_as_a_day(page, put):
    days = ["2017-11-14", "2017-11-04", "2017-10-14", "2014-11-05", "2017-11-14 18:00"] * 2
    rows, fields = listed([*"abcdefghij"], eta=pd.to_datetime(days, format="ISO8601"), tonnes=14)
    put(ResultTable(rows, fields, caption="Calls"))
    for query in ("14 Nov", "nov 14", "14th November 2017", "2017-11-14"):
        assert found(page, query) == [*"aefj"]
    assert found(page, "04 nov") == [*"bg"]
    assert found(page, "october") == found(page, "2017-10") == [*"ch"]


def test_words_match_from_their_start_and_a_whole_value_comes_before_similar_ones(page, put):
    names = [
        "Kansas",
        "Arkansas",
        "Virginia",
        "West Virginia",
        "DEP",
        "Depot",
        "上海港口",
        "a",
        "b",
    ]
    put(ResultTable(*listed(names), caption="List"))
    assert found(page, "kansas") == found(page, "kan") == ["Kansas"]
    assert found(page, "港口") == ["上海港口"]
    assert found(page, "dep") == ["DEP"]
    assert found(page, "Virginia") == ["Virginia"]
    assert downloaded(page) == "Name\nVirginia\n"
    page.click("text=Add 1 similar")
    assert downloaded(page) == "Name\nVirginia\nWest Virginia\n"


def test_of_two_columns_with_the_value_the_first_decides(page, put):
    rows, fields = listed(["DEP", *"abcefghi"])
    put(ResultTable(rows.assign(Client="DEP"), fields, caption="List", carried=["Client"]))
    assert found(page, "dep") == ["DEP"]
    assert page.inner_text(".count") == "1 of 9 rows matches Name “dep”. Add 8 similar"


def test_filters_keep_exact_values_and_give_their_count_total_and_download(page, put):
    agency = ["DEP", "DEP East", "A long name " * 5] * 40
    rows, fields = listed(map(str, range(120)), agency=agency, tonnes=np.arange(120) * 100.5)
    fields |= {"agency": Field("Agency", detail=True), "tonnes": Field("Cargo", fmt.tonnes)}
    rows["Year"] = [2020, 2021] * 60
    put(ResultTable(rows, fields, caption="List", carried=["Year"], totals=["tonnes"]))
    assert "Total of 120 rows: Cargo 717,570\xa0t." in page.inner_text(".source")
    for column, value in [("Agency", "DEP (40)"), ("Year", "2021 (20)")]:
        page.get_by_label("Filter by a column").select_option(column)
        page.get_by_label("Value to keep").select_option(label=value)
    assert page.inner_text(".count").startswith(  # rows 3, 9, ..., 117, whose mean is 60
        "20 of 120 rows match Agency “DEP” and Year “2021”. Total of 20 rows: Cargo 120,600\xa0t."
    )
    assert pd.read_csv(io.StringIO(downloaded(page)))["Name"].tolist() == [*range(3, 120, 6)]
    page.click("text=Clear Agency")
    assert page.inner_text(".count").startswith("60 of 120 rows match Year “2021”.")


def days_and_ships():
    days = pd.DataFrame({"day": pd.date_range("2024-03-01", periods=120), "tonnes": 30})
    ships = pd.concat([days.assign(ship="Alpha", tonnes=10), days.assign(ship="Beta", tonnes=20)])
    ships.iloc[-2, -1], ships.iloc[0, -1] = "Zulu", "Due 5 Mar"
    fields = {"ship": Field("Ship"), "tonnes": Field("Tonnes")}
    inner = ResultTable(ships[:-1], fields, caption="Ships", totals=["tonnes"])
    fields = {"day": Field("Day"), "tonnes": Field("Tonnes")}
    return ResultTable(days, fields, caption="Days", limit=3, within=Within(inner, "day"))


def test_a_row_opens_to_the_rows_within_it_and_is_found_by_them(page, put):
    put(days_and_ships())
    page.click("text=2 Mar 2024")
    assert page.locator(".opened td").all_text_contents()[1:] == ["Alpha", "10", "Beta", "20"]
    assert "Total of 2 rows: Tonnes 30." in page.inner_text(".opened .source")
    assert found(page, "zulu") == ["27 Jun 2024", "Zulu"]
    assert found(page, "beta 5 mar") == ["5 Mar 2024", "Beta"]
    assert found(page, "5 mar") == ["5 Mar 2024"]
    page.click("text=Add 1 similar")
    assert page.locator("td.title").all_text_contents() == ["1 Mar 2024", "Due 5 Mar", "5 Mar 2024"]


def test_one_search_says_where_its_matches_are_and_goes_there(page, built):
    states = [pd.DataFrame({"State": [name]}) for name in ("West Virginia", "Virginia")]
    first, second = (show.table(rows, caption=c) for rows, c in zip(states, "AB", strict=True))
    note = show.text("Virginia was late.")
    visit(page, built(first, days_and_ships().html(), evidence=second, method=note))
    assert page.locator("input").count() == 1
    assert found(page, "virginia") == ["Virginia"]
    places = page.locator("#places button")
    assert places.all_text_contents() == ["B (1)", "A (1 similar)", "Text in “The steps” (1)"]
    places.last.click()
    assert 0 < page.locator(".found").bounding_box()["y"] < page.viewport_size["height"]
    assert page.locator("div.code").is_visible()
    assert found(page, "zulu") == ["27 Jun 2024", "Zulu", "Virginia"]  # the evidence stays
    page.press("input", "Enter")
    below = page.locator("nav").bounding_box()["height"]
    assert below <= page.locator(".opened .title").bounding_box()["y"] < 400
    page.fill("input", "nowhere")
    assert page.inner_text("#places") == "Nothing in this page matches."


def test_a_charts_values_are_read_by_keyboard(page, put):
    put(show.charts(show.plot(pd.Series({"ore": 1200, "coal": 7}, name="Tonnes"), "Cargo")))
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator("td").all_inner_texts() == ["ore", "1,200", "coal", "7"]


@pytest.fixture(params=["chromium", "firefox"])
def either(request, tmp_path):
    """A tab in either browser, with the few things that both drivers can do."""
    if request.param == "chromium":
        yield request.getfixturevalue("page")
    else:
        with firefox.tab(tmp_path) as tab:
            yield tab


def test_print_and_download_hold_what_the_reader_chose(either, built):
    wide = pd.DataFrame([range(10**6, 10**6 + 16)]).rename(columns="Column {}".format)
    names = [f"{kind} {n}" for n in range(120) for kind in ("São", "other")]
    tables = [days_and_ships().html(), ResultTable(*listed(names), caption="Names").html()]
    reasons = show.table(wide, caption="Wide")
    visit(either, built(*tables, evidence=reasons, method=show.text("A lesson.")))
    paper = printed(either.pdf())
    assert "It was right. For this reason." in paper
    assert all(f" {fmt.day(day)} " in paper for day in days_and_ships().rows["day"])
    assert all(f"{number:,}" in paper for number in wide.iloc[0])
    assert "The first 20 of 240 rows." in paper
    assert not any(
        word in paper for word in ("No list", "method", "The steps", "Download", "Filter")
    )
    assert either.evaluate("document.querySelectorAll('details[open]').length") == 0

    either.evaluate("search.value = 'sao'; search.oninput()")
    paper = printed(either.pdf())
    assert "120 of 240 rows match “sao”." in paper
    assert (paper.count("São"), paper.count("other")) == (120, 0)
    with either.expect_download() as download:
        either.evaluate("document.querySelector('a[download=\"names.csv\"]').click()")
    assert download.value.path().read_text("utf-8").splitlines() == ["\ufeffName", *names[::2]]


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
            "due": pd.Period("2024-03"),
            "Our ref": ["007", None] * 5,
            "private": 1,
        }
    )
    fields = {"name": Field("Ship"), "tonnes": Field("t", fmt.count, span=("low", "high"))}
    fields |= {"due": Field("Due", detail=True)}
    put(ResultTable(rows, fields, caption="Calls", limit=1, carried=["Our ref"]))
    assert page.locator("td").nth(1).inner_text() == "748 (535 to 937)"
    header = '\ufeffShip,t,"t, low","t, high",Due,Our ref\n'
    first, second = (
        "'=1+1,748.25,535,937,2024-03,007\n",
        '"São, João",,535,937,2024-03,\n',
    )
    assert downloaded(page) == header + 5 * (first + second)
    page.fill("input", "sao")
    assert downloaded(page) == header + 5 * second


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


def test_lists_share_the_page_whatever_their_order_and_a_small_one_is_whole(
    page, built, monkeypatch
):
    monkeypatch.setattr(build, "_MOST_BYTES", 1_000_000)
    rng = np.random.default_rng(0)
    lists = [listed([rng.bytes(100).hex() for _ in range(n)]) for n in (6000, 6000, 1000)]
    visit(page, built(*(ResultTable(*each, caption="List").html(10**6) for each in lists)))
    assert 850_000 < page.evaluate("document.documentElement.outerHTML.length") < 1_020_000
    first, second, small = page.evaluate(
        "[...document.querySelectorAll('result-table')].map(each => each.listing.rows.length)"
    )
    assert (small, second) == (1000, pytest.approx(first, rel=0.4))
    assert f"holds the first {first:,} of 6,000 rows" in page.inner_text(".source")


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
    for key, reading in [("Tab", "6 Mar"), ("ArrowLeft", "5 Mar"), ("End", "10 Mar")]:
        page.keyboard.press(key)
        assert page.get_attribute("svg:focus", "aria-valuetext").startswith(reading)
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
    assert page.inner_text(".key") == "New: not on the previous list."
    assert len(found(page, "dismissed")) == 1
    page.fill("input", "")
    assert downloaded(page).startswith("Name,New,Review,Review note\nb,No,,\nc,Yes,,\n")


def test_a_wide_table_keeps_its_first_column(page, put):
    wide = pd.DataFrame(123_456, range(3), [f"Column {n}" for n in range(20)])
    put(show.table(wide, caption="Wide"))
    before = page.locator("td").first.bounding_box()["x"]
    page.locator("td").nth(19).scroll_into_view_if_needed()
    assert page.locator("td").nth(1).bounding_box()["x"] < 0
    assert page.locator("td").first.bounding_box()["x"] == before
