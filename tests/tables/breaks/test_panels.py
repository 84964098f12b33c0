import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwatch.errors import InputError
from tailwatch.tables import breaks
from tests.tables.breaks.logs import PANEL, panel, scaled, table, untouched

CLEAN = panel()
MONTH, PROJECT = CLEAN["month"], CLEAN["project"]


def mended(*files):
    result = breaks.lone_dates(table(*files), "month")
    result = breaks.overlaps(result, "month", ["project", "cost"])
    result = breaks.same_unit(result, ["cost", "spent"], **PANEL)
    result = breaks.in_percent(result, "built", **PANEL)
    result = breaks.blips(result, ["cost", "due"], **PANEL)
    return breaks.partial_export(result, noun="projects", **PANEL)


def assert_amounts(result, expected):
    got = result.frame.sort_values(["project", "month"])
    np.testing.assert_allclose(
        got[["cost", "spent", "built"]], expected[["cost", "spent", "built"]]
    )


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 25), st.integers(1, 30), st.sampled_from([1, 3, 12]))
def test_a_clean_panel_is_left_alone(seed, projects, months, every):
    clean = panel(seed, projects, months + 3)
    clean = clean[(clean["month"].dt.month - 4) % every == 0]
    clean = clean.assign(built=clean["built"] + 1)
    assert untouched(mended(clean.sample(frac=1, random_state=seed)))


@pytest.mark.parametrize(
    ("rows", "factor", "columns"),
    [
        (MONTH >= "2021-07", 100, ["cost", "spent"]),
        (MONTH >= "2021-07", 10, ["cost", "spent"]),
        (MONTH >= "2021-07", 1e-7, ["cost"]),
        (MONTH >= "2021-07", 83.2, ["cost", "spent"]),
        (MONTH >= "2021-07", 1000, ["spent"]),
        (MONTH == "2020-01", 1000, ["cost", "spent"]),
        (MONTH == "2022-06", 0.01, ["cost", "spent"]),
        (MONTH.between("2021-02", "2021-05"), 100, ["cost"]),
        ((MONTH >= "2021-07") & (PROJECT < "P06"), 10, ["cost", "spent"]),
        ((MONTH >= "2021-07") & (PROJECT == "P03"), 100, ["cost", "spent"]),
        ((MONTH < "2021-07") & (PROJECT == "P03"), 1e5, ["cost", "spent"]),
        (MONTH >= "2021-07", 0.01, ["built"]),
        (MONTH < "2021-07", 0.01, ["built"]),
        (MONTH == "2021-07", 0.01, ["built"]),
        ((MONTH >= "2021-07") & (PROJECT < "P02"), 0.01, ["built"]),
        ((MONTH < "2021-07") & (PROJECT < "P02"), 0.01, ["built"]),
        (PROJECT < "P05", 0.01, ["built"]),
        (True, 0.01, ["built"]),
    ],
)
def test_a_change_of_unit_is_undone_and_told(rows, factor, columns):
    result = mended(scaled(CLEAN, rows, factor, *columns))
    assert_amounts(result, CLEAN)
    assert len(result.repairs) == 1


def test_a_project_first_listed_after_the_change_is_converted_too():
    clean = CLEAN[(PROJECT != "P07") | (MONTH >= "2021-10")]
    assert_amounts(mended(scaled(clean, clean["month"] >= "2021-07", 100, "cost", "spent")), clean)


def test_a_slip_that_ends_in_a_true_overrun_leaves_the_overrun():
    clean = scaled(CLEAN, (PROJECT == "P01") & (MONTH >= "2021-07"), 2.5, "cost")
    slipped = (PROJECT == "P01") & MONTH.between("2021-04", "2021-06")
    assert_amounts(mended(scaled(clean, slipped, 0.01, "cost")), clean)


def test_one_agency_file_may_change_its_unit_alone():
    own = PROJECT < "P08"
    changed = scaled(scaled(CLEAN, own & (MONTH >= "2021-07"), 100, "cost"), own, 0.01, "built")
    assert_amounts(mended(changed[own], changed[~own]), CLEAN)


def test_units_that_cannot_be_reconciled_stop_the_run():
    own = PROJECT < "P08"
    apart = scaled(CLEAN, own, 1e5, "cost", "spent")
    with pytest.raises(InputError, match=r"a\.csv.*times larger than in b\.csv"):
        mended(apart[own], apart[~own])
    with pytest.raises(InputError, match=r"'spent'.*times the cost"):
        mended(scaled(CLEAN, True, 1e5, "spent"))
    some = scaled(CLEAN, own & (MONTH >= "2021-07"), 100, "cost")
    with pytest.raises(InputError, match="for some projects and not for others from Jul 2021"):
        mended(some[(PROJECT != "P19") | (MONTH >= "2021-10")])


@pytest.mark.parametrize(
    ("rows", "factor"),
    [
        ((MONTH >= "2021-07") & (PROJECT == "P03"), 10),
        ((MONTH == "2022-06") & (PROJECT == "P03"), 7),
        ((MONTH >= "2021-07") & (PROJECT == "P03"), 0.1),
        ((MONTH == "2021-07") & (PROJECT == "P03"), 1.2),
        (MONTH >= "2021-07", 1.5),
    ],
)
def test_real_revisions_survive(rows, factor):
    revised = scaled(CLEAN, rows, factor, "cost")
    result = mended(revised)
    assert untouched(result)
    assert_amounts(result, revised)


@settings(max_examples=10)
@given(st.integers(13, 28), st.sampled_from([0.001, 0.2, 4, 100]))
def test_a_later_change_of_unit_moves_no_earlier_amount(month, factor):
    later = MONTH[month] < MONTH
    result = mended(scaled(CLEAN, later, factor, "cost", "spent"))
    assert result.frame["cost"][~later].tolist() == CLEAN["cost"][~later].tolist()


@pytest.mark.parametrize(
    ("costs", "gone"),
    [
        ([34, 34, 2.1, 34.7, 35], [2]),
        ([34, 90, 35, 35, 35], [1]),
        ([9, 1, 9, 1, 9], [1, 3]),
        ([34, np.nan, 2.1, 0, 35], [2]),
        ([34, 34, 34, 34, 2.1], []),
        ([34, 80, 170, 170, 170], []),
    ],
)
def test_a_blip_is_a_report_that_both_neighbours_contradict(costs, gone):
    result = breaks.blips(table(CLEAN[:5].assign(cost=costs)), ["cost"], **PANEL)
    assert sorted(set(range(5)) - set(result.frame.index)) == gone


def test_slips_that_coincide_in_a_large_panel_are_no_change_of_unit():
    large = panel(0, 2500, 6)
    months, names = large["month"].sort_values().unique(), large["project"].unique()
    large = large[(large["project"] != names[-1]) | (large["month"] == months[-1])]
    slips = (large["month"] == months[-1]) & large["project"].isin(names[:3])
    result = mended(scaled(large, slips, 100, "cost"))
    assert len(result.frame) == len(large)
    assert "100 times larger than the others, and converted" in result.repairs[0]


def test_a_huge_rise_in_the_latest_report_stands_and_is_told():
    risen = scaled(CLEAN, (MONTH == "2022-06") & (PROJECT == "P03"), 30, "cost")
    result = mended(risen)
    assert_amounts(result, risen)
    assert "cost of project P03 rises tenfold or more" in result.repairs[0]


def test_a_mistyped_due_date_is_a_blip():
    result = mended(CLEAN.assign(due=CLEAN["due"].mask(CLEAN.index == 9, pd.Timestamp("2052-06"))))
    assert "Jun 2025 → Jun 2052 → Jun 2025" in result.repairs[0]
    assert len(result.frame) == len(CLEAN) - 1


@pytest.mark.parametrize("typed", ["2032-03", "2022-08", "2002-03"])
def test_a_lone_month_is_set_aside(typed):
    result = mended(CLEAN.assign(month=MONTH.mask(CLEAN.index == 26, pd.Timestamp(typed))))
    assert CLEAN.index.difference(result.frame.index).tolist() == [26]
    assert "Jan 2020 to Jun 2022" in result.repairs[0]


def test_a_whole_report_after_a_pause_is_kept():
    assert untouched(mended(CLEAN[(MONTH < "2021-02") | (MONTH == "2022-06")]))


def test_a_partial_export_is_told_but_completions_are_not():
    partial = table(CLEAN[(MONTH < "2022-06") | (PROJECT >= "P07")])
    told = breaks.partial_export(partial, noun="projects", **PANEL)
    assert "lacks 7 of the 20 projects open in May 2022 (35%)" in told.repairs[0]
    finished = (partial.frame["month"] == "2022-05") & (
        partial.frame["project"].astype(str) < "P07"
    )
    assert untouched(breaks.partial_export(partial, noun="projects", expected=~finished, **PANEL))


def test_overlapping_exports_keep_the_fuller_rows():
    result = mended(CLEAN[MONTH >= "2022-01"].drop(columns="built"), CLEAN)
    assert_amounts(result, CLEAN)
    assert "120 repeated rows" in result.repairs[0]
