"""Each study's lists in the page, beside the result files that hold the same rows."""

import pandas as pd
import pytest

EPISODES = [
    (caption, "alerts", rows, ("Counted", "observed"))
    for caption, rows in {
        "Current findings": "current and finding",
        "Earlier findings": "not current and finding",
    }.items()
]
# A caption, its file, the file's rows that it holds, and one column's heading and name.
LISTS = {
    "overruns": [
        ("Projects to review first", "watchlist", "rank > 0", ("Expected loss", "expected_loss")),
        ("Totals, by agency", "portfolio", "projects > 0", ("Projects", "projects")),
    ],
    "cargo": [
        ("Calls, the largest first", "forecast", "row >= 0", ("Expected in all", "expected")),
    ],
    "aadhaar": EPISODES,
    "counts": EPISODES,
    "imbalanced": [("New rows", "predictions", "rank > 0", ("Prediction", "prediction"))],
}


def downloaded(page, table, link):
    with page.expect_download() as download:
        table.get_by_text(link).click()
    return pd.read_csv(download.value.path(), dtype=str)


def test_a_list_holds_and_finds_every_row_of_its_file(study, report, page, tmp_path):
    alone = tmp_path / "emailed.html"
    alone.write_bytes((report / "report.html").read_bytes())
    page.goto(alone.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    compared = 0
    for caption, file, rows, (heading, column) in LISTS[study.name]:
        expected = pd.read_csv(report / f"{file}.csv").query(rows)
        table = page.locator("result-table", has=page.locator("figcaption", has_text=caption))
        if expected.empty:
            assert not table.count()
            continue
        whole = downloaded(page, table, "Download this table")
        numbers = whole[next(name for name in whole if name.startswith(heading))].astype(float)
        assert sorted(numbers) == pytest.approx(sorted(expected[column]))
        compared += len(whole)

        name = table.locator("td.title").first.get_attribute("data-label")
        last = whole[name].iloc[-1]
        page.fill("#search", last)
        found = downloaded(page, table, " found (CSV)")
        assert (found[name] == last).sum() == (whole[name] == last).sum()
        page.fill("#search", "")
    assert compared
