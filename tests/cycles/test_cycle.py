import pandas as pd
import pytest

from tailwatch.cycles.cycle import Changes


def having(rows, mark):
    return "".join(rows.index[rows[mark]])


def test_new_is_against_the_last_earlier_headline_however_often_it_is_rebuilt(desk):
    assert having(desk.run("2024-01", {"a": 9, "b": 8, "c": 7}), "new") == ""
    for _ in range(2):
        assert having(desk.run("2024-02", {"c": 9, "a": 8, "b": 7}), "new") == "c"
        assert desk.cycle.changes == Changes(new=1, gone=1)
    assert having(desk.run("2024-04", {"b": 9, "c": 8, "a": 1}), "new") == "b"
    assert desk.cycle.previous == pd.Period("2024-02")
    past = desk.cycle.earlier({"unit": "str", "loss": "float"})
    assert past.groupby("issued")["unit"].sum().to_dict() == {
        pd.Period("2024-01"): "abc",
        pd.Period("2024-02"): "cab",
    }


def test_a_list_is_replaced_for_its_own_date_and_never_after_later_data(desk):
    desk.run("2024-01-01", {"a": 1})
    desk.run("2024-01-01", {"b": 1})
    desk.run("2024-01-09", {"c": 1})
    assert desk.cycle.earlier({"unit": "str"})["unit"].tolist() == ["b"]
    kept = desk.files()
    for date in ("2023-12-31", "2024-01-01", "2024-01-05"):
        desk.run(date, {"d": 1})
        assert desk.cycle.later == "2024-01-09.csv"
    assert desk.files() == kept


def test_replays_and_simulations_issue_nothing_and_see_no_future(desk):
    desk.run("2024-01", {"a": 1})
    desk.run("2024-03", {"b": 1})
    kept = desk.files()
    for month in ("2024-02", "2024-03", "2024-04"):
        desk.run(month, {"c": 1}, as_of=month)
        assert (desk.cycle.earlier({})["issued"] < pd.Period(month)).all()
    desk.run("2024-05", {"c": 1}, data=None)
    assert desk.cycle.earlier({"unit": "str"}).empty
    assert desk.files() == kept


def test_a_run_without_a_list_keeps_the_days_list_and_closes_earlier_ones(desk):
    assert desk.open("2024-01-01").issue(None, desk.issued) is None
    desk.run("2024-01-01", {"a": 1})
    first = desk.files()["2024-01-01.csv"]
    desk.open("2024-01-01").issue(None, desk.issued)
    desk.open("2024-01-02").issue(None, desk.issued)
    desk.run("2024-01-01", {"b": 1})
    assert desk.files()["2024-01-01.csv"] == first
    assert desk.open("2024-01-03").earlier({"unit": "str"})["unit"].tolist() == ["a"]


def test_an_empty_list_is_a_list(desk):
    desk.review("id,status", "a,dismissed")
    desk.run("2024-01-01", {})
    assert having(desk.run("2024-01-02", {"b": 1}), "new") == "b"
    desk.run("2024-01-03", {})
    assert desk.cycle.changes == Changes(gone=1)


def test_a_dismissed_row_gives_up_its_place_until_its_date(desk):
    desk.review("id,status,note,until", "a,Dismissed,Replanned,2024-02-29", "b,reviewed,Called,")
    rows = desk.run("2024-02", {"a": 9, "b": 8, "c": 7, "d": 6})
    assert having(rows, "headline") == "bc"
    assert rows["review"].tolist() == ["Dismissed until 29 Feb 2024", "Reviewed", "", ""]
    assert rows["review_note"].tolist() == ["Replanned", "Called", "", ""]
    rows = desk.run("2024-03", {"a": 9, "b": 8, "c": 7, "d": 6})
    assert (having(rows, "headline"), having(rows, "new")) == ("ab", "a")
    assert rows.loc["a", "review"] == "Dismissal ended 29 Feb 2024"


def test_worse_is_measured_from_the_list_that_was_dismissed_so_a_creep_is_caught(desk):
    desk.run("2024-01", {"a": 100})
    desk.review("id,status,until", "a,dismissed,2025-01-01")
    for month, loss, dismissed in (("02", 120, "a"), ("02", 120, "a"), ("03", 145, "a")):
        assert having(desk.run(f"2024-{month}", {"a": loss}), "dismissed") == dismissed
    desk.run("2024-04", {"b": 1})
    for _ in range(2):
        assert having(desk.run("2024-05", {"a": 160}), "headline") == "a"
        assert desk.cycle.changes.worse == 1

    desk.review("id,status,until", "a,dismissed,2025-01-01", "a,dismissed,2025-02-01")
    assert having(desk.run("2024-05", {"a": 160}), "dismissed") == "a"
    assert having(desk.run("2024-06", {"a": 230}), "dismissed") == "a"
    assert having(desk.run("2024-07", {"a": 250}), "dismissed") == ""


def test_a_leap_in_the_first_cycle_after_a_dismissal_is_not_hidden(desk):
    desk.run("2024-01", {"a": 100})
    desk.review("id,status", "a,dismissed")
    assert having(desk.run("2024-02", {"a": 900}), "headline") == "a"


def test_a_known_event_explains_only_what_lies_within_it(desk):
    desk.review(
        "unit,status,note,from,until",
        ",,Diwali,2024-10-31,",
        ",,Diwali,2024-11-01,2024-11-02",
        "d,dismissed,Camp,2024-10-20,2024-10-25",
    )
    days = {"a": ("10-31", "11-02"), "b": ("11-02", "11-03"), "c": ("11-04", "11-04")}
    days["d"] = ("10-21", "10-22")
    rows = pd.DataFrame(days, ["first", "last"]).T.map(lambda day: pd.Timestamp(f"2024-{day}"))
    cycle = desk.open("2024-11-05")
    rows = cycle.mark(rows.assign(unit=rows.index), "unit", span=("first", "last"))
    assert having(rows, "headline") == "bc"
    assert rows["review"].tolist()[:3] == ["Known event", "Overlaps a known event", ""]
    assert rows["review_note"].tolist() == ["Diwali", "Diwali", "", "Camp"]
    assert cycle.changes == Changes(dismissed=1, explained=1)


def alerts(desk, date, *episodes):
    """The review of each episode, given as a unit and its first and last day of June."""
    rows = pd.DataFrame(episodes, columns=["unit", "first", "last"]).assign(excess=100.0)
    for end in ("first", "last"):
        rows[end] = pd.Timestamp("2024-05-31") + pd.to_timedelta(rows[end].astype(int), "D")
    cycle = desk.open(f"2024-06-{date:02}")
    rows = cycle.mark(rows, "unit", stake="excess", span=("first", "last"))
    cycle.issue(rows, desk.issued)
    assert (rows["headline"] != rows["dismissed"]).all()
    return rows["review"].tolist()


def test_a_dismissal_with_dates_hides_only_what_lies_between_them(desk):
    desk.review(
        "id,status,from,until",
        "a,dismissed,2024-06-10,2024-06-12",
        "a,dismissed,2024-06-20,2024-06-22",
    )
    assert alerts(desk, 11, ("a", 3, 3), ("a", 8, 11), ("a", 10, 11)) == [
        *["Dismissal starts 10 Jun 2024"] * 2,
        "Dismissed until 12 Jun 2024",
    ]
    assert alerts(desk, 21, ("a", 10, 12), ("a", 15, 15), ("a", 21, 21)) == [
        "Dismissed until 12 Jun 2024",
        "Dismissal ended 12 Jun 2024",
        "Dismissed until 22 Jun 2024",
    ]


def test_a_monthly_list_is_dismissed_from_the_month_that_holds_the_date(desk):
    desk.review("id,status,from", "a,dismissed,2024-02-15")
    assert having(desk.run("2024-01", {"a": 1}), "headline") == "a"
    assert having(desk.run("2024-02", {"a": 1}), "dismissed") == "a"


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_dismissal_without_dates_covers_its_episode_and_no_later_one(desk, rebuilt):
    alerts(desk, 1, ("a", 1, 1))
    alerts(desk, 5, ("a", 4, 5))
    desk.review("id,status", "a,dismissed", "b,dismissed")
    for _ in range(2 * rebuilt):
        assert alerts(desk, 5, ("a", 4, 5)) == ["Dismissed"]
    later = "New since its dismissal"
    for date in (12, 12, 13):
        found = alerts(desk, date, ("a", 4, 7), ("a", 11, date), ("b", 11, date))
        assert found == ["Dismissed", later, later]


def test_a_dismissal_without_dates_ends_when_its_row_leaves_the_list(desk):
    desk.run("2024-01-01", {"a": 1})
    desk.review("id,status", "a,dismissed", "b,dismissed")
    for date in ("2024-01-02", "2024-01-03"):
        assert having(desk.run(date, {"a": 1, "b": 1}), "dismissed") == "ab"
    desk.run("2024-01-04", {"b": 1})
    for date in ("2024-02-01", "2024-02-01", "2024-02-02"):
        assert having(desk.run(date, {"a": 1, "b": 1}), "headline") == "a"


def test_a_dismissal_issued_by_the_second_release_still_holds(desk):
    desk.issued.mkdir()
    (desk.issued / "2024-01.csv").write_text(
        "unit,headline,stake,dismissal,stake_when_dismissed,issue_format\n"
        "a,False,140,../..,100,1\nb,False,140,../..,100,1\n"
    )
    desk.review("id,status", "a,dismissed", "b,dismissed")
    assert having(desk.run("2024-02", {"a": 145, "b": 155}), "dismissed") == "a"
