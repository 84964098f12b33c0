import pandas as pd

from tests.pages.reading import printed, visit


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_the_first_screen_has_the_answer_its_trust_a_picture_and_the_top_of_the_list(page, report):
    visit(page, (report / "report.html").as_uri())
    row = page.locator("result-table:not(.values *) td.title").first
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        for shown in (
            *(page.locator(each).first for each in (".headline", ".verdict", "img")),
            row,
        ):
            box = shown.bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= width, shown
            assert box["y"] + box["height"] <= 800, shown


def test_a_print_has_the_verdict_and_the_evidence_and_no_folded_heading(page, report):
    visit(page, (report / "report.html").as_uri())
    paper = "".join(printed(page.pdf()).split())
    reasons = page.locator("#trust > p, #trust > .fold > summary").all_text_contents()
    assert len(reasons) > 1
    assert [text for text in reasons if "".join(text.split()) not in paper] == []
    assert "Dataandmethod" not in paper


def test_a_report_works_on_a_phone(page, report):
    page.goto((report.parent / "index.html").as_uri())
    assert fits(page)
    page.click("article a")
    page.wait_for_url("**/report.html")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

    for link in page.locator("nav a").all():
        link.click()
        heading = page.locator(":target h2").first
        assert heading.text_content().rstrip("¶") == link.text_content()
        assert -1 <= heading.bounding_box()["y"] < page.viewport_size["height"]

    for summary in page.locator("summary").all():
        assert not summary.locator("xpath=following-sibling::*").last.is_visible()
        summary.click()
    assert page.locator("details.code pre").last.is_visible()
    assert fits(page)

    table = page.locator("figure.table:not(.values *)").first
    with page.expect_download() as download:
        table.get_by_text("Download this table").click()
    assert len(pd.read_csv(download.value.path())) >= table.locator("tbody tr").count()


def test_a_report_reads_without_javascript_and_fits_on_paper(browser, report):
    a4 = {"width": 688, "height": 1000}
    with browser.new_context(java_script_enabled=False, viewport=a4) as context:
        page = context.new_page()
        page.goto((report / "report.html").as_uri())
        assert page.locator(".finding").is_visible()
        assert page.locator("tbody tr:not(.values *)").first.is_visible()
        page.emulate_media(media="print")
        assert fits(page)
