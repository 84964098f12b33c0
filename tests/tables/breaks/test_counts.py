import numpy as np
import pandas as pd
import pytest

from tailwatch import Aadhaar, Counts
from tailwatch.errors import InputError
from tests.tables.breaks.logs import counts, loaded, published, scaled

CLEAN = counts(places=12)
DATE, UNIT = CLEAN["date"], CLEAN["unit"]
ROWS = published(CLEAN)
WEEK = ROWS[DATE.between("2025-05-05", "2025-05-11")]
EVENTS = CLEAN.loc[CLEAN.index.repeat(CLEAN["count"].astype(int) // 4), ["date", "unit"]]


def values(dataset):
    return dataset.frame[dataset.layout.measures[-1]].tolist()


@pytest.mark.parametrize(("places", "level", "share"), [(1, 0.3, 1), (30, 3, 0.5), (5, 300, 0.8)])
def test_a_clean_log_is_left_alone_however_sparse(places, level, share):
    clean = counts(places, places, level=level).sample(frac=share, random_state=0)
    assert not loaded(Counts, clean, measures="count").repairs


@pytest.mark.parametrize(("rows", "years"), [([500], 1), ([5, 900], -10)])
def test_a_wrong_year_is_set_aside_unless_kept(rows, years):
    log = CLEAN.assign(date=DATE.mask(CLEAN.index.isin(rows), DATE + pd.DateOffset(years=years)))
    assert loaded(Counts, log).listed("aside")["row"].tolist() == rows
    assert len(loaded(Counts, log, breaks={"stray_date": "keep"}).frame) == len(log)


def test_a_whole_day_in_another_year_asks_and_a_new_season_is_doubted():
    moved = DATE.mask(DATE == "2025-04-09", pd.Timestamp("2026-04-09"))
    with pytest.raises(InputError, match="stray_date: mend"):
        loaded(Counts, CLEAN.assign(date=moved))
    frame = loaded(Counts, CLEAN, CLEAN[:12].assign(date=pd.Timestamp("2026-03-10"))).frame
    assert frame["doubt"].notna().tolist() == [False] * len(CLEAN) + [True] * 12


@pytest.mark.parametrize(
    "files",
    [
        (ROWS, WEEK.assign(district=WEEK["district"].str.upper())),
        (WEEK.drop(columns="district"), ROWS),
        (ROWS, WEEK[:2].assign(district="Renamed")),
        (pd.concat([ROWS, WEEK.assign(district="Renamed")]).sample(frac=1, random_state=0),),
    ],
)
def test_overlapping_downloads_count_once(files):
    dataset = loaded(Aadhaar, *files)
    assert values(dataset) == CLEAN["count"].tolist()
    assert "repeat another" in dataset.repairs[0]


@pytest.mark.parametrize("study", [Counts, Aadhaar])
def test_repeated_rows_that_are_kept_add_up(study):
    rows = CLEAN if study is Counts else ROWS
    dataset = loaded(study, rows, rows[:30], breaks={"repeated_record": "keep"})
    assert values(dataset) == scaled(CLEAN, CLEAN.index < 30, 2, "count")["count"].tolist()


def test_a_download_that_added_up_the_listings_counts_once():
    listed = pd.concat([ROWS, published(counts(1, 12)).assign(district="Old Town")])
    summed = listed.drop(columns="district").groupby(["date", "pincode"], as_index=False).sum()
    assert values(loaded(Aadhaar, listed, summed[-120:])) == summed["bio_age_17_"].tolist()


@pytest.mark.parametrize("level", [0.5, 2])
def test_a_second_listing_is_kept_though_counts_agree_by_chance(level):
    first, second = (published(counts(seed, 12, level=level)) for seed in (0, 1))
    assert not loaded(Aadhaar, first, second.assign(district="Old Town")).repairs


@pytest.mark.parametrize("district", ["NORTH-END", None])
def test_downloads_that_disagree_stop_the_run(district):
    revised = WEEK[WEEK["pincode"] % 2 == 1].assign(district=district, bio_age_17_=999)
    with pytest.raises(InputError, match=r"frame 2, row.*of frame 1, with a different value"):
        loaded(Aadhaar, ROWS, revised.dropna(axis=1))


@pytest.mark.parametrize(
    ("dated", "places"), [("2025-04-01", 1), ("2025-04-30", 12), ("2025-05-01", 12)]
)
def test_a_row_that_is_its_months_sum_is_set_aside(dated, places):
    april = CLEAN[(DATE.dt.month == 4) & (100 + places > UNIT)]
    totals = april.groupby("unit", as_index=False)["count"].sum().assign(date=pd.Timestamp(dated))
    assert values(loaded(Counts, pd.concat([CLEAN, totals]))) == CLEAN["count"].tolist()


def test_only_aadhaar_takes_large_firsts_for_months_and_a_pincode_may_turn_late():
    early = [CLEAN[:12].assign(date=pd.Timestamp(f"2025-0{m}-01"), count=600) for m in (2, 3)]
    late = (DATE == "2025-04-01") & (UNIT == 105)
    log = pd.concat([*early, scaled(CLEAN, late, 12, "count")])
    assert values(loaded(Aadhaar, published(log))) == CLEAN["count"][~late].tolist()
    assert (
        values(loaded(Aadhaar, published(log), breaks={"month_total": "keep"}))
        == log["count"].tolist()
    )
    assert values(loaded(Counts, log)) == log["count"].tolist()


@pytest.mark.parametrize("date", ["2025-04-01", "2025-05-01"])
def test_a_rush_on_a_first_among_daily_rows_asks(date):
    with pytest.raises(InputError, match="month_total: keep"):
        loaded(Aadhaar, published(scaled(CLEAN, date == DATE, 28, "count")))


def test_a_side_that_copies_the_other_is_judged_on_both_if_kept():
    other = ROWS.rename(columns=lambda name: name.replace("bio", "demo"))
    both = {"biometric": ROWS, "demographic": other}
    assert "'copied_side: keep'" in Aadhaar().load(both).repairs[0]
    assert not Aadhaar(data={"breaks": {"copied_side": "keep"}}).load(both).layout.twins


def test_events_in_two_downloads_count_once_and_those_of_two_tills_ask():
    first, second = EVENTS[EVENTS["date"] < "2025-04-20"], EVENTS[EVENTS["date"] > "2025-04-10"]
    assert sum(values(loaded(Counts, first, second))) == len(EVENTS)
    other = EVENTS.sample(frac=0.5, random_state=0)
    with pytest.raises(InputError, match="repeated_record: keep"):
        loaded(Counts, EVENTS, other)
    numbered = (
        EVENTS.assign(receipt=np.arange(len(EVENTS))),
        other.assign(receipt=-1 - np.arange(len(other))),
    )
    assert sum(values(loaded(Counts, *numbered))) == len(EVENTS) + len(other)


MONTHS = CLEAN[: 12 * 40].assign(date=pd.date_range("2021-01", periods=40, freq="MS").repeat(12))


@pytest.mark.parametrize("start", [0, 5 * 12])
def test_totals_that_restart_each_year_become_each_months_count(start):
    so_far = MONTHS.groupby(["unit", MONTHS["date"].dt.year])["count"].cumsum()
    assert (
        values(loaded(Counts, MONTHS.assign(count=so_far)[start:]))[12:]
        == MONTHS["count"][start + 12 :].tolist()
    )


def test_steady_growth_is_not_differenced_without_the_users_word():
    growing = MONTHS.assign(count=(20_000 * 1.04 ** (MONTHS.index // 12)).to_numpy().round())
    with pytest.raises(InputError, match="running_total: mend"):
        loaded(Counts, growing)
    stated = loaded(Counts, growing, rows="totals")
    assert values(stated) == growing["count"].tolist()
    assert "hardly ever falls" in stated.summary()
    assert values(loaded(Counts, growing, breaks={"running_total": "mend"}))[12] == 800


def test_a_fall_in_a_running_total_is_listed():
    so_far = CLEAN.assign(count=CLEAN.groupby("unit")["count"].cumsum())
    last = CLEAN.index == CLEAN.index[-1]
    with pytest.raises(InputError, match="running_total: keep"):
        loaded(Counts, scaled(so_far, last, 0.2, "count"))
    flags = loaded(Counts, scaled(so_far, last, 0.9, "count"), measures="count").listed("flags")
    assert flags.loc[flags["reason"].str.contains("falls"), "row"].tolist() == [CLEAN.index[-1]]


def test_a_partial_last_day_is_told():
    assert "lacks 7 of the 12 units" in loaded(Counts, CLEAN[:-7]).repairs[0]


@pytest.mark.parametrize(
    ("breaks", "message"),
    [
        ({"stray_dates": "keep"}, r"not a kind of break. Did you mean 'stray_date'\?$"),
        ({"blip": "drop"}, "data.breaks.blip.*'keep' or 'mend', not 'drop'"),
        ("keep", "map each kind of break to keep or mend"),
    ],
)
def test_a_choice_that_means_nothing_is_refused(breaks, message):
    with pytest.raises(InputError, match=message):
        loaded(Counts, CLEAN, breaks=breaks)


def test_a_unit_that_is_the_sum_of_the_others_is_set_aside_unless_kept():
    sums = CLEAN.groupby("date", as_index=False)["count"].sum().assign(unit="United Kingdom")
    log = pd.concat([CLEAN, sums])
    assert values(loaded(Counts, log)) == CLEAN["count"].tolist()
    assert len(loaded(Counts, log, breaks={"totals_row": "keep"}).frame) == len(log)


def test_one_small_surge_that_equals_its_month_by_chance_stays():
    log = counts(places=4, level=1)
    april = (log["unit"] == 101) & (log["date"].dt.month == 4)
    first = april & (log["date"].dt.day == 1)
    log.loc[first, "count"] = log.loc[april & ~first, "count"].sum()
    assert values(loaded(Counts, log)) == log["count"].tolist()


@pytest.mark.parametrize("date", ["2026-04-06", "2027-09-01"])
def test_a_late_reopening_is_not_taken_for_a_wrong_year(date):
    weekdays = CLEAN[DATE.dt.day_of_week < 5]  # 6 April 2025 was a Sunday
    with pytest.raises(InputError, match="stray_date: keep"):
        loaded(Counts, weekdays, weekdays[:2].assign(date=pd.Timestamp(date)))


def test_quarters_to_date_are_read_as_increases_and_a_rising_season_asks():
    log = counts(places=6, first="2016", last="2023-12-31", level=200)
    log = log[log["date"].dt.is_quarter_start]
    so_far = log.groupby(["unit", log["date"].dt.year])["count"].cumsum()
    assert values(loaded(Counts, log.assign(count=so_far))) == log["count"].tolist()
    season = log["date"].dt.quarter.map({1: 10, 2: 15, 3: 21, 4: 30}) * (100 + log["count"] // 20)
    with pytest.raises(InputError, match="running_total: keep"):
        loaded(Counts, log.assign(count=season))


def test_a_negative_count_is_stated_and_can_be_judged_as_zero():
    log = scaled(CLEAN, CLEAN.index == len(CLEAN) - 1, -1, "count")
    dataset = loaded(Counts, log)
    assert np.isnan(values(dataset)[-1])
    assert "'negative_count: keep'" in dataset.repairs[0]
    assert values(loaded(Counts, log, breaks={"negative_count": "keep"}))[-1] == 0


def test_partial_weeks_follow_the_policy():
    log = counts(places=3, first="2025-01-01", last="2025-05-20")  # Wednesday to Tuesday

    def span(log, **choice):
        dates = loaded(Counts, log, period="week", breaks=choice).frame["date"]
        return f"{dates.min():%d %b} to {dates.max():%d %b}"

    first, last = loaded(Counts, log, period="week").repairs
    assert "first week is partial" in first
    assert "'partial_period: keep'" in last
    assert span(log) == "06 Jan to 12 May"
    assert span(log, partial_period="keep") == "30 Dec to 19 May"
    surge = scaled(log, log.index == len(log) - 1, 30, "count")
    assert span(surge) == "06 Jan to 19 May"
    assert span(surge, partial_period="mend") == "06 Jan to 12 May"


def test_local_midnights_can_be_kept_in_utc():
    utc = DATE.dt.tz_localize("Europe/Berlin").dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%MZ")
    log = CLEAN.assign(date=utc)
    assert loaded(Counts, log).frame["date"].max() == DATE.max()
    kept = loaded(Counts, log, breaks={"utc_midnight": "keep"})
    assert kept.frame["date"].max() == DATE.max() - pd.Timedelta(days=1)


@pytest.mark.parametrize("corner", ["", "Row Labels"])
def test_a_pivot_table_need_not_name_its_first_column(corner, tmp_path):
    wide = CLEAN.pivot_table("count", "unit", "date").rename_axis(corner)
    wide.to_csv(tmp_path / "wide.csv")
    assert values(loaded(Counts, tmp_path / "wide.csv")) == CLEAN["count"].tolist()
    wide.loc[100].rename("count").rename_axis(corner).to_csv(tmp_path / "one.csv")
    assert values(loaded(Counts, tmp_path / "one.csv")) == CLEAN["count"][UNIT == 100].tolist()
