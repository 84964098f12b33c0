import pandas as pd
import pytest

from tailwatch.errors import InputError


def named(desk, **known):
    reviews = desk.open("2024-01", pd.DataFrame(known) if known else None).reviews
    return reviews.named["value"].tolist(), reviews.unmatched


def test_an_id_matches_as_a_spreadsheet_saves_it_and_a_stray_one_is_reported(desk):
    desk.review("Unit,Status", "7,reviewed", "A,dismissed", "'=x,reviewed", "zz,dismissed")
    assert named(desk, unit=["007", "a", "=x"]) == (["007", "a", "=x"], ["zz"])


def test_a_loose_match_is_never_a_guess_between_two(desk):
    desk.review("id,status", "7,dismissed", "07,dismissed")
    assert named(desk, unit=["007", "07"]) == (["07"], ["7"])


def test_a_review_may_name_a_group_and_use_the_headers_of_the_data(desk):
    desk.data["columns"] = {"unit": ["Branch no"]}
    desk.review(
        "Branch no,district,status,until", "a,North,reviewed,", ",South,dismissed,2030-01-01"
    )
    rows = pd.DataFrame({"unit": list("abc"), "district": ["North", "North", "South"]})
    cycle = desk.open("2024-01", rows)
    assert cycle.mark(rows, "unit")["review"].str[:9].tolist() == ["Reviewed", "", "Dismissed"]
    assert cycle.reviews.events.empty


def test_a_table_of_reviews_may_start_empty_and_its_last_rows_are_not_footnotes(desk):
    desk.review("id,status,note,until")
    assert named(desk) == ([], [])
    desk.review("id,status,note,until", "a,dismissed,,", "b,,,", "007,,Total rebuild,")
    assert named(desk) == (["a", "b", "007"], [])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Site,status,until", "a,dismissed,2024-05-01"], "no column 'id', and 'Site'"),
        (["id,Verdict", "a,dismissed"], "no column 'status', and 'Verdict'"),
        (["id,status", "a,dimissed"], "row 2.*neither 'reviewed' nor 'dismissed'"),
        (["id,status", "a,reviewed", ",dismissed"], "row 3.*no id and no dates"),
        (["note,from,until", "Fair,2024-05-02,2024-05-01"], "ends before it starts"),
    ],
)
def test_a_review_that_cannot_be_understood_is_refused(desk, lines, message):
    desk.review(*lines)
    with pytest.raises(InputError, match=message):
        named(desk)
