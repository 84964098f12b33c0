import csv

import pandas as pd
import pytest

from tailwatch.report import Field, fmt, show
from tailwatch.studies import TEMPLATES

PHONE = {"width": 390, "height": 800}


@pytest.fixture
def page(browser):
    """A phone's tab, which must finish with no console error and no request off the disk."""
    with browser.new_context(viewport=PHONE) as context:
        page, complaints = context.new_page(), []
        page.on("console", lambda m: m.type == "error" and complaints.append(m.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on(
            "request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r.url)
        )
        yield page
        assert complaints == []


def test_a_report_works_on_a_phone(page, report):
    page.goto((report.parent / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.click("article a")
    page.wait_for_url("**/report.html")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    for link in page.locator("nav a").all():
        link.click()
        heading = page.locator(":target h2")
        assert heading.text_content().rstrip("¶") == link.text_content()
        assert -1 <= heading.bounding_box()["y"] < PHONE["height"]

    code = page.locator("details.code").first
    assert not code.locator("pre").is_visible()
    code.locator("summary").click()
    assert code.locator("pre").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    with page.expect_download() as download:
        page.locator("figure.table a[download]").first.click()
    rows = list(csv.reader(download.value.path().read_text(encoding="utf-8-sig").splitlines()))
    assert len(rows) == page.locator("figure.table").first.locator("tr").count()

    column = page.locator("figure.table th").first
    column.click()
    assert column.get_attribute("aria-sort") == "ascending"


def test_a_report_reads_without_javascript_and_fits_on_paper(browser, report):
    a4 = {"width": 688, "height": 1000}
    with browser.new_context(java_script_enabled=False, viewport=a4) as context:
        page = context.new_page()
        page.goto((report / "report.html").as_uri())
        assert page.locator(".finding").is_visible()
        assert page.locator("tbody tr").first.is_visible()
        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= a4["width"]


def test_tables_sort_by_value_and_filter_by_text(page):
    costs = [900, 2e6, None, 15_000, *range(1, 7)]
    frame = pd.DataFrame({"name": list("abcdefghij"), "cost": costs})
    fields = {"name": Field("Name"), "cost": Field("Cost", fmt.compact)}
    script = (TEMPLATES / "page.js").read_text(encoding="utf-8")
    page.set_content(f"{show.table(frame, fields, caption='Costs')}<script>{script}</script>")

    def names():
        return "".join(page.locator("tbody tr:visible td:first-child").all_text_contents())

    page.click("th:has-text('Cost')")
    assert names() == "efghijadbc"
    page.click("th:has-text('Cost')")
    assert names() == "bdajihgfec"
    page.fill("input", "MILLION")
    assert names() == "b"
