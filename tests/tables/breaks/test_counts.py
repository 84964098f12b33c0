import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.errors import InputError
from tailwatch.tables import breaks
from tests.tables.breaks.logs import DAILY, counts, scaled, table, untouched

COUNTS = ["young", "old"]
CLEAN = counts()
DATE, PLACE = CLEAN["date"], CLEAN["place"]
WEEK = CLEAN[DATE.between("2025-05-05", "2025-05-11")]


def mended(*files, until=None):
    result = breaks.monthly_totals(breaks.lone_dates(table(*files), "date"), COUNTS, **DAILY)
    result = breaks.repeated_counts(result, COUNTS, labels=["district"], **DAILY)
    return breaks.stopped_places(result, noun="places", group="district", until=until, **DAILY)


def by_day(frame):
    return frame.groupby(["date", frame["place"].astype(str)])["old"].sum().to_dict()


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([0.3, 3, 300]), st.floats(0.4, 1))
def test_a_clean_log_is_left_alone_however_sparse(seed, places, level, share):
    clean = counts(seed, places, level=level).sample(frac=share, random_state=seed)
    assert untouched(mended(clean))


@pytest.mark.parametrize(
    ("rows", "typed"),
    [
        ([500], "2026-03-23"),
        ([5, 900], "2015-04-09"),
        ([9], "2025-07-04"),
        (range(24), "2026-03-03"),
    ],
)
def test_lone_dates_are_set_aside(rows, typed):
    result = mended(CLEAN.assign(date=DATE.mask(CLEAN.index.isin(rows), pd.Timestamp(typed))))
    assert CLEAN.index.difference(result.frame.index).tolist() == list(rows)


def test_a_day_after_an_outage_is_kept():
    assert untouched(mended(CLEAN[(DATE < "2025-04-20") | (DATE == "2025-05-20")]))


@pytest.mark.parametrize(
    "files",
    [
        (CLEAN, WEEK),
        (CLEAN, WEEK.assign(district=WEEK["district"].str.upper())),
        (CLEAN, WEEK.assign(district="Renamed")),
        (CLEAN, WEEK.drop(columns="district")),
        (WEEK.drop(columns="district"), CLEAN),
        (CLEAN, WEEK[:2].assign(district="Renamed")),
        (pd.concat([CLEAN, WEEK.assign(district="Renamed")]).sample(frac=1, random_state=0),),
    ],
)
def test_overlapping_downloads_count_once(files):
    result = mended(*files)
    assert by_day(result.frame) == by_day(CLEAN)
    assert "overlap" in result.repairs[0]


def test_a_download_that_added_up_the_listings_counts_once():
    listed = pd.concat([CLEAN, counts(1).assign(district="Old Town")])
    summed = listed[listed["date"] > "2025-05-10"].groupby(["date", "place"])[COUNTS].sum()
    assert by_day(mended(listed, summed.reset_index()).frame) == by_day(listed)


@pytest.mark.parametrize("level", [0.5, 2, 50])
def test_a_second_listing_is_kept_though_counts_agree_by_chance(level):
    first, second = counts(0, level=level), counts(1, level=level).assign(district="Old Town")
    assert untouched(mended(first, second))
    assert untouched(mended(pd.concat([first, second])))


@pytest.mark.parametrize("district", ["NORTH-END", None])
def test_downloads_that_disagree_stop_the_run(district):
    revised = WEEK[WEEK["place"] % 2 == 1].assign(district=district, old=WEEK["old"] + 1)
    with pytest.raises(InputError, match=r"b\.csv, row.*also in a\.csv, with a different value"):
        mended(CLEAN, revised.dropna(axis=1))


@pytest.mark.parametrize(
    ("rows", "factor", "monthly"),
    [
        (DATE == "2025-04-01", 28, True),
        (DATE == "2025-04-30", 28, True),
        ((DATE == "2025-04-01") & (PLACE == 100), 28, False),
        (DATE == "2025-04-01", 4, False),
        (DATE == "2025-04-15", 28, False),
    ],
)
def test_months_are_told_from_surges(rows, factor, monthly):
    result = mended(scaled(CLEAN, rows, factor, *COUNTS))
    assert result.frame.index.tolist() == CLEAN.index[~(rows & monthly)].tolist()


@pytest.mark.parametrize("dated", ["2025-04-01", "2025-04-30", "2025-05-01"])
@pytest.mark.parametrize("places", [1, 24])
def test_a_total_beside_the_days_own_row_goes_alone(dated, places):
    april = CLEAN[(DATE.dt.month == 4) & (100 + places > PLACE)]
    totals = april.groupby(["place", "district"], as_index=False)[COUNTS].sum()
    result = mended(pd.concat([CLEAN, totals.assign(date=pd.Timestamp(dated))]))
    assert by_day(result.frame) == by_day(CLEAN)


def test_a_place_may_give_totals_a_month_longer_than_the_rest():
    early = [CLEAN[:24].assign(date=pd.Timestamp(f"2025-0{m}-01"), old=600) for m in (2, 3)]
    late = (DATE == "2025-04-01") & (PLACE == 105)
    result = mended(pd.concat([*early, scaled(CLEAN, late, 12, *COUNTS)]))
    assert by_day(result.frame) == by_day(CLEAN[~late])


@settings(max_examples=10)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(15, 70), st.integers(1, 50))
def test_later_days_change_no_verdict_on_months(april, may, known, growth):
    log = scaled(
        scaled(CLEAN, DATE == "2025-04-01", april, "old"), DATE == "2025-05-01", may, "old"
    )
    earlier = DATE[0] + pd.Timedelta(days=known) >= DATE
    whole, past = (
        breaks.monthly_totals(table(rows), COUNTS, **DAILY).frame.index
        for rows in (scaled(log, ~earlier, growth, "old"), log[earlier])
    )
    assert whole[whole < earlier.sum()].tolist() == past.tolist()


def test_places_that_stop_together_are_told_but_one_is_no_break():
    half = CLEAN[(DATE <= "2025-04-30") | (PLACE % 2 == 0)]
    told = "12 of 24 places (in North End) stopped reporting by 30 Apr 2025"
    assert told in mended(half).repairs[0]
    last_dates = breaks.stopped(table(half).frame, **DAILY)
    assert last_dates.to_dict() == {str(p): pd.Timestamp("2025-04-30") for p in range(101, 124, 2)}
    assert untouched(mended(CLEAN[(DATE <= "2025-04-30") | (PLACE != 100)]))


def test_a_file_or_an_input_that_ends_early_is_told():
    few = PLACE < 103
    assert "3 of 24 places" in mended(CLEAN[~few], CLEAN[few & (DATE < "2025-05")]).repairs[0]
    assert "24 of 24 places" in mended(CLEAN, until=pd.Timestamp("2025-06-10")).repairs[0]


def test_a_partial_last_day_is_told():
    assert "20 May 2025 has 9 places, against 24 usually" in mended(CLEAN[:-15]).repairs[0]


def test_events_that_happened_twice_stay_twice():
    events = CLEAN.loc[np.repeat(CLEAN.index, CLEAN["young"] // 3), ["date", "place"]]
    first, second = events[events["date"] < "2025-04-20"], events[events["date"] > "2025-04-10"]
    assert len(breaks.overlaps(table(first, second), "date", ["place"]).frame) == len(events)
