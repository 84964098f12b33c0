import numpy as np
import pandas as pd
import pytest

from tailwatch import Aadhaar, Counts
from tailwatch.errors import InputError
from tailwatch.tables.summary import describe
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


def test_a_rush_on_a_first_after_an_ordinary_one_asks():
    with pytest.raises(InputError, match="month_total: keep"):
        loaded(Aadhaar, published(scaled(CLEAN, DATE == "2025-05-01", 28, "count")))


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
    assert "hardly ever falls" in describe(stated)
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
