import numpy as np
import pandas as pd
import pytest

from tailwatch import Counts
from tailwatch.errors import InputError
from tests.counts.helpers import day, findings, flat, log


def load(rows, /, **data):
    return Counts(data=data).load(rows)


@pytest.fixture
def totals():
    return log(flat(days=56, shops=6, mean=6))


def events(totals):
    return totals.loc[totals.index.repeat(totals["sales"]), ["date", "unit", "group"]]


@pytest.mark.parametrize("dressing", ["bare", "timed", "numbered twice", "ones", "amounts"])
def test_events_add_up_to_the_totals(totals, dressing):
    totals.loc[20, "sales"] = 0
    rows, data, factor = events(totals), {}, 1
    if dressing == "timed":
        rows["date"] += pd.to_timedelta(np.arange(len(rows)) % 1400, "min")
    if dressing == "numbered twice":
        rows["receipt"] = np.arange(len(rows))
        rows = pd.concat([rows, rows[:50]])
    if dressing in ("ones", "amounts"):
        factor, data = 1 + 2 * (dressing == "amounts"), {"measures": "items"}
        rows["items"] = factor
    dataset = load(rows.sample(frac=1, random_state=0), **data)
    assert dataset.frame[dataset.layout.measures[0]].tolist() == (factor * totals["sales"]).tolist()


def test_a_repeated_row_of_totals_counts_once_and_a_revised_one_stops(totals):
    assert (
        load(pd.concat([totals, totals]), measures="sales").frame["sales"].tolist()
        == totals["sales"].tolist()
    )
    assert load(pd.concat([totals, totals])).frame["sales"].tolist() == totals["sales"].tolist()
    with pytest.raises(InputError, match=r"different value.*'rows: events'"):
        load(pd.concat([totals, totals.assign(sales=totals["sales"] + 1)]), measures="sales")


def test_rows_split_by_another_column_are_added(totals):
    rows = pd.concat([totals.assign(till="front"), totals.assign(till="back", sales=1)])
    assert load(rows, measures="sales").frame["sales"].tolist() == (totals["sales"] + 1).tolist()


def test_a_negative_count_is_a_correction_and_is_not_judged(totals):
    totals.loc[100, "sales"] = -500
    dataset = load(totals.assign(returns=1), measures=["sales", "returns"])
    assert dataset.frame.loc[100, ["sales", "returns"]].isna().tolist() == [True, False]
    assert dataset.reasons("flags")["reason"].tolist() == ["negative sales, read as a correction"]


def test_running_totals_become_their_increases(totals):
    dataset = load(totals.assign(sales=totals.groupby("unit")["sales"].cumsum()))
    assert dataset.frame["sales"][6:].tolist() == totals["sales"][6:].tolist()
    assert "running total" in dataset.repairs[0]


def test_a_weekly_report_sent_a_day_late_keeps_its_week():
    weekly = log(flat(days=30, shops=4), step=7).assign(
        date=lambda f: f["date"] + pd.Timedelta(days=6)
    )
    dataset = load(
        weekly.assign(date=weekly["date"] + pd.to_timedelta((weekly.index == 50) * 1, "D"))
    )
    assert dataset.layout.period == "week"
    assert dataset.frame["date"].tolist() == weekly["date"].tolist()


def test_months_are_a_period_and_not_totals_to_set_aside():
    rows = log(flat(days=24, shops=5))
    months = pd.period_range("2022-01", periods=24, freq="M").astype(str).repeat(5)
    dataset = load(rows.assign(date=months))
    assert (dataset.layout.period, len(dataset.frame)) == ("month", 120)


def test_days_add_up_to_whole_weeks_on_request():
    rows = log(flat(days=7 * 20 + 3, shops=5))
    frame = load(rows, period="week").frame
    assert frame["date"].max() == day(7 * 19)
    assert frame["sales"].sum() == rows.loc[rows["date"] < day(140), "sales"].sum()


def test_namesakes_are_two_units_but_a_unit_that_moves_is_one(totals):
    totals.loc[totals["unit"] == "S001", ["unit", "group"]] = "S000", "Town 9"
    totals.loc[(totals["unit"] == "S002") & (totals["date"] > day(20)), "group"] = "Town 9"
    groups = load(totals).frame.groupby("unit")["group"].last().to_dict()
    assert list(groups.items())[:3] == [
        ("S000 (Town 0)", "Town 0"),
        ("S000 (Town 9)", "Town 9"),
        ("S002", "Town 0"),
    ]


def test_a_table_of_coordinates_places_each_unit_and_overrules_the_logs_own(totals):
    rows = totals.assign(latitude=np.where(totals["unit"] < "S003", 10, np.nan), longitude=20)
    centres = {"unit": ["S009", "S004", "S001"], "latitude": [59, 54, 51], "longitude": [9, 4, 1]}
    days = load(rows, measures="sales", coordinates=pd.DataFrame(centres)).frame
    north = days.groupby("unit")["latitude"].max().dropna()
    assert north.to_dict() == {"S000": 10, "S001": 51, "S002": 10, "S004": 54}
    assert days["unit"].dtype == "str"


def test_a_sparse_log_is_refused_by_its_units_times_its_dates(totals, monkeypatch):
    monkeypatch.setattr("tailwatch.common.limits.ROWS", 6 * 56 - 1)
    with pytest.raises(InputError, match="6 units by 56 days is past the limit of 335"):
        Counts().fit(totals.iloc[1:-1])


def test_the_words_are_the_users_own(totals):
    rows = totals.rename(columns={"unit": "Branch_ID", "group": "County", "sales": "risk"})
    layout = load(rows, columns={"unit": "Branch_ID", "group": "County"}).layout
    assert [layout.word(name) for name in ("units", "group")] == ["branches", "county"]
    assert layout.measures == ["risk count"]


@pytest.mark.parametrize(
    ("measures", "message"), [("sale", "Did you mean 'sales'"), ("unit", "'unit' is not a count")]
)
def test_a_wrong_measure_is_named(totals, measures, message):
    with pytest.raises(InputError, match=message):
        load(totals, measures=measures)


@pytest.mark.filterwarnings("ignore:.*is a running total")
@pytest.mark.parametrize("shape", ["events", "weekly", "running", "new unit"])
def test_new_rows_are_read_as_the_fitted_ones_were(shape):
    rows = log(flat(days=45, shops=8, mean=3), step=7 if shape == "weekly" else 1)
    cut = rows["date"].max()
    if shape == "running":
        rows["sales"] = rows.groupby("unit")["sales"].cumsum()
    if shape == "new unit":
        rows.loc[rows.index[-1], ["unit", "group"]] = "A new shop", "A new town"
    if shape == "events":
        rows = events(rows.drop(rows.index[-1]))
    whole = Counts().fit(rows).score().query("date == @cut")
    new = Counts().fit(rows[rows["date"] < cut]).score(rows[rows["date"] == cut])
    assert new["unit"].tolist() == whole["unit"].tolist()
    np.testing.assert_allclose(new["risk"], whole["risk"], atol=1e-5)


def counts_of(dataset):
    return dataset.frame[dataset.layout.measures[0]].tolist()


def test_every_column_that_measures_is_judged_and_none_that_labels(totals):
    shop, weekday = totals["unit"].str[1:].astype(int), totals["date"].dt.day_of_week
    labels = {"area": 90 * shop, "rain": weekday, "Till no.": totals["sales"] + 1}
    rows = totals.assign(takings=totals["sales"] * 1.25, promo=totals["sales"] % 2, **labels)
    assert load(rows.reset_index(names="line")).layout.measures == ["sales", "takings"]


@pytest.mark.parametrize("name", ["count", "qty"])
def test_a_late_second_row_is_added_where_rows_are_said_to_be_events(totals, name):
    rows = pd.concat([totals, totals[:1].assign(sales=100)]).rename(columns={"sales": name})
    dataset = load(rows, rows="events")
    assert counts_of(dataset) == [totals["sales"][0] + 100, *totals["sales"][1:]]


@pytest.mark.parametrize("data", [{}, {"rows": "events"}])
def test_events_with_amounts_are_counted_only_when_asked(totals, data):
    rows = events(totals).assign(paid=lambda f: np.random.default_rng(0).gamma(2, 5, len(f)))
    with pytest.raises(InputError, match=r"cannot tell what to count.*such as paid"):
        load(rows, **data)
    assert sum(counts_of(load(rows, measures=[], **data))) == len(rows)


def test_totals_are_never_judged_by_their_rows(totals):
    with pytest.raises(InputError, match="cannot tell what to count"):
        load(totals, measures=[])
    with pytest.raises(InputError, match="cannot tell what to count"):
        load(totals.assign(sales=totals["sales"].astype(str) + " boxes"))


def test_a_log_without_units_is_one_series(totals):
    one = totals[totals["unit"] == "S000"]
    for rows in (one[["date", "sales"]].assign(note="fine"), events(one)[["date"]]):
        dataset = load(rows)
        assert (counts_of(dataset), set(dataset.frame["unit"])) == (list(one["sales"]), {"All"})


@pytest.mark.parametrize("header", ["outlet", "", "group"])
def test_units_under_another_header_are_not_added_up_unasked(totals, header):
    rows = totals.drop(columns="group").rename(columns={"unit": header})
    for data in ({}, {"measures": "sales"}):
        with pytest.raises(InputError, match=f"no column 'unit'.*{header}"):
            load(rows, **data)
    summed = load(rows, measures="sales", rows="events", columns={"unit": []})
    assert counts_of(summed) == totals.groupby("date")["sales"].sum().tolist()


@pytest.mark.parametrize("data", [{}, {"measures": "sales"}])
def test_dates_across_the_columns(totals, data):
    wide = totals.pivot(index=["unit", "group"], columns="date", values="sales")
    dataset = load(wide.assign(Total=wide.sum(axis=1)), **data)
    assert counts_of(dataset) == totals["sales"].tolist()
    assert dataset.frame["date"].tolist() == totals["date"].tolist()


def dated(dates):
    return log(flat(days=len(dates), shops=4)).assign(date=pd.DatetimeIndex(dates).repeat(4))


MONTHS = pd.date_range("2022-01-01", periods=20, freq="MS")
HALVES = MONTHS.union(MONTHS + pd.Timedelta(days=15))


@pytest.mark.parametrize(
    ("dates", "period", "expected"),
    [
        (HALVES, "half-month", HALVES),
        (MONTHS.union(MONTHS + pd.Timedelta(days=14)), "half-month", HALVES),
        (pd.date_range("2022-01-15", periods=40, freq="SME"), "half-month", HALVES),
        (HALVES + pd.Timedelta(days=4), "half-month", HALVES),
        (pd.date_range("2022-01-07", periods=30, freq="14D"), "fortnight", None),
        (pd.date_range("2016-01-01", periods=20, freq="QS"), "quarter", None),
        (
            pd.date_range("2016-03-31", periods=20, freq="QE"),
            "quarter",
            pd.date_range("2016-01-01", periods=20, freq="QS"),
        ),
        (MONTHS + pd.offsets.BMonthEnd(), "month", MONTHS),
    ],
)
def test_the_period_is_told_from_the_dates(dates, period, expected):
    dataset = load(dated(dates))
    assert dataset.layout.period == period
    assert list(dataset.frame["date"].unique()) == list(dates if expected is None else expected)
    assert any(f"no {period} absent" in note for note in dataset.notes)


def test_a_new_report_of_the_15th_is_the_only_new_half_month():
    rows = dated(MONTHS.union(MONTHS + pd.Timedelta(days=14)))
    assert set(Counts().fit(rows[:-4]).score(rows[-4:])["date"]) == {HALVES[-1]}


def test_new_rows_need_their_units_if_the_fitted_ones_had_them(totals):
    with pytest.raises(InputError, match="no column 'unit'"):
        Counts().fit(totals).score(totals[-1:].drop(columns="unit"))


def test_a_file_that_lacks_the_unit_of_the_others_stops_the_run(totals):
    with pytest.raises(InputError, match=r"frame 2.*no row of this file has a unit"):
        load([totals[:-6], totals[-6:].rename(columns={"unit": "shop"})])


def test_two_four_weekly_reports_are_not_added_into_one_month():
    rows = dated(pd.date_range("2022-01-03", periods=40, freq="28D"))
    assert counts_of(load(rows)) == rows["sales"].tolist()


def test_months_add_up_to_whole_quarters_on_request():
    rows = dated(pd.date_range("2016-02-01", "2021-02-01", freq="MS"))
    frame = load(rows, period="quarter").frame
    whole = rows[rows["date"].between("2016-04-01", "2020-12-31")]
    assert (frame["date"].nunique(), frame["sales"].sum()) == (19, whole["sales"].sum())


def hourly(shops=4, end="2024-02-15 09:00"):
    hours = pd.date_range("2023-12-18", end, freq="3h")
    return log(flat(days=len(hours), shops=shops, mean=20)).assign(date=hours.repeat(shops))


@pytest.mark.parametrize("shape", ["buckets", "one series", "events"])
def test_a_last_day_that_is_cut_off_is_set_aside(shape):
    rows = (
        hourly(shops=1, end="2024-02-15 18:00").drop(columns=["unit", "group"])
        if shape == "one series"
        else hourly()
    )
    if shape == "events":
        rows = events(rows)
        rows["date"] += pd.to_timedelta(
            np.random.default_rng(0).integers(10800, size=len(rows)), "s"
        )
    dataset = load(rows)
    assert dataset.frame["date"].max() == pd.Timestamp("2024-02-14")
    assert "last day is partial, since the log ends on 15 Feb 2024" in dataset.repairs[0]
    kept = load(rows, breaks={"partial_period": "keep"})
    assert kept.frame["date"].max() == pd.Timestamp("2024-02-15")


def test_a_surge_on_a_partial_day_is_found_and_the_other_units_have_not_dropped():
    rows = hourly(shops=8)
    rows.loc[(rows["unit"] == "S002") & (rows["date"] >= "2024-02-15"), "sales"] *= 6
    found = findings(Counts().fit(rows)).query("last_date >= '2024-02-15'")
    assert found[["unit", "kind"]].to_numpy().tolist() == [["S002", "surge"]]


def test_a_short_saturday_or_a_quiet_day_is_not_cut_off():
    rows = hourly(end="2024-02-17 21:00")
    saturday, last = rows["date"].dt.day_of_week == 5, rows["date"] >= "2024-02-17"
    assert not load(rows[~(saturday & (rows["date"].dt.hour > 12))]).repairs
    quiet = events(rows)
    random = np.random.default_rng(0)
    quiet["date"] += pd.to_timedelta(random.integers(10800, size=len(quiet)), "s")
    assert not load(quiet[~last[quiet.index] | (random.random(len(quiet)) < 0.02)]).repairs


def test_rows_are_not_counted_beside_amounts_that_were_not_understood(totals):
    rows = events(totals)
    with pytest.raises(InputError, match=r"cannot tell what to count.*such as weight"):
        load(rows.assign(weight=[f"{n % 40} kg" for n in range(len(rows))]))
    with pytest.raises(InputError, match="cannot tell what to count"):
        load(totals.rename(columns={"sales": "Tickets #"}), rows="events")
