import numpy as np
import pandas as pd
import pytest

from tailwatch import Counts
from tailwatch.errors import InputError
from tests.counts.helpers import day, flat, log


def load(rows, **data):
    return Counts(data=data).load(rows)


@pytest.fixture
def totals():
    return log(flat(days=42, shops=6, mean=6))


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


def test_the_words_are_the_users_own(totals):
    rows = totals.rename(columns={"unit": "Branch_ID", "group": "County", "sales": "risk"})
    layout = load(rows, columns={"unit": "Branch_ID", "group": "County"}).layout
    assert [layout.word(name) for name in ("units", "groups")] == ["branches", "counties"]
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
