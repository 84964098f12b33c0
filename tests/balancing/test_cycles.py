import pandas as pd
import pytest

from tailwatch.common.registry import ISSUED_VARIABLE, SCOPE_VARIABLE
from tailwatch.report import Report
from tests.balancing.tables import bills, dated, study

TABLE = dated(bills(560))


@pytest.fixture(scope="module", autouse=True)
def shared_fits(tmp_path_factory):
    """As in a build, the same rows are fitted and tested once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAILWATCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv(SCOPE_VARIABLE, "cycles")
        yield


def run(folder, known, table=TABLE, **inputs):
    """One cycle: learn from the rows so far, and predict the next 80."""
    new = inputs.pop("new", table[known : known + 80].drop(columns="cost"))
    fitted = study(time="day").fit(table[:known], new=new, **inputs)
    tracker = fitted.tracker(folder)
    tracker.cycle.issue(tracker.to_issue(), folder)
    return tracker.listed, tracker.track_record, tracker.cycle


@pytest.mark.parametrize("table", [TABLE, TABLE.drop(columns="job")], ids=["by id", "by values"])
def test_three_cycles_score_what_was_issued_against_what_happened(tmp_path, table, monkeypatch):
    first, record, _ = run(tmp_path, 400, table)
    assert record.empty
    kept = (tmp_path / "2024-04-09.csv").read_bytes()
    second, _, _ = run(tmp_path, 440, table)
    _, record, _ = run(tmp_path, 480, table)

    assert (tmp_path / "2024-04-09.csv").read_bytes() == kept
    record = record.sort_values("row")
    assert record["row"].tolist() == list(range(400, 480))
    assert record["actual"].tolist() == table["cost"][400:480].tolist()
    said = pd.concat(rows.sort_values("row")[:40] for rows in (first, second))
    assert record["prediction"].to_numpy() == pytest.approx(said["prediction"])
    held = record["actual"].between(said["low"].to_numpy(), said["high"].to_numpy()).sum()
    monkeypatch.setenv(ISSUED_VARIABLE, str(tmp_path))
    page = Report.of(study(time="day").fit(table[:480])).track_record()
    assert f"80 rows whose value is now known. The 90% ranges held {held}." in page
    was_listed = second["key"].isin(first["key"][first["headline"]])
    assert second["new"].tolist() == (second["headline"] & ~was_listed).tolist()
    assert second["new"].any()


def test_rows_that_were_learnt_from_earn_no_track_record(tmp_path):
    run(tmp_path, 400, new=TABLE[360:420])
    assert sorted(run(tmp_path, 440)[1]["row"]) == list(range(400, 420))


def test_a_counter_that_starts_again_is_not_matched_to_old_rows(tmp_path):
    table = TABLE.assign(job=range(560))
    run(tmp_path, 400, table, new=table[400:420].assign(job=range(20)))
    assert sorted(run(tmp_path, 440, table)[1]["row"]) == list(range(400, 420))


@pytest.mark.parametrize("header", ["job", "id"])
def test_a_dismissed_row_leaves_the_headline_and_stays_in_the_list(tmp_path, header):
    table = TABLE.rename(columns={"job": header})
    top = run(tmp_path, 400, table)[0][header][0]
    reviews = pd.DataFrame({header: [top, "J9"], "status": "dismissed", "note": "under warranty"})
    ranked, _, cycle = run(tmp_path, 400, table, reviews=reviews)
    assert ranked.loc[0, [header, "headline", "review_note"]].tolist() == [
        top,
        False,
        "under warranty",
    ]
    assert cycle.reviews.unmatched == ["J9"]


def test_without_a_date_nothing_is_issued(tmp_path):
    fitted = study().fit(TABLE[:200], new=TABLE[200:210])
    tracker = fitted.tracker(tmp_path)
    assert tracker.cycle.issue(tracker.to_issue(), tmp_path) is None
    assert "name a column of dates" in Report.of(fitted).track_record()
