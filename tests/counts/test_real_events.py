"""Events on public record, in real logs that are not part of the project."""

import pandas as pd
import pytest

from tailwatch import Counts


@pytest.mark.parametrize(
    ("name", "place", "last", "wanted"),
    [
        ("chicago_l", "US", "2011-02-02", ("all", "drop")),  # a blizzard
        ("chicago_l", "US", "2014-03-24", ("unit", "drop")),  # a derailment shuts O'Hare
        ("chicago_l", "US", "2014-11-27", None),  # Thanksgiving
        ("salmonella_newport", "DE", "2011-11-07", ("all", "surge")),
        ("salmonella_newport", "DE", "2011-04-04", None),
        ("cdc_weekly_deaths", "US", "2017-09-30", ("unit", "surge")),  # Hurricane Maria
    ],
)
def test_the_day_of_an_event_and_a_quiet_day(shared, name, place, last, wanted):
    rows = pd.read_csv(shared / f"data/counts/events/{name}.csv.gz", parse_dates=["date"])
    last = pd.Timestamp(last)
    study = Counts(holidays=place).fit(
        rows[rows["date"].between(last - pd.Timedelta(days=400), last)]
    )
    today = study.predict().query("finding and last_date == @last")
    first = today[["scope", "direction"]].head(1).itertuples(index=False, name=None)
    assert next(first, None) == wanted
