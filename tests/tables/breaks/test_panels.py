import numpy as np
import pandas as pd
import pytest

from tailwatch import Overruns
from tailwatch.errors import InputError
from tailwatch.overruns import load
from tests.tables.breaks.logs import loaded, panel, scaled

CLEAN = panel()
MONTH, PROJECT = CLEAN["month"], CLEAN["project_id"]
LATER = MONTH >= "2021-07"
MONEY, BUILT = ["cost", "expenditure"], ["physical_progress"]


def assert_amounts(dataset, expected):
    np.testing.assert_allclose(dataset.frame[MONEY + BUILT], expected[MONEY + BUILT])


@pytest.mark.parametrize(("projects", "months", "every"), [(1, 9, 1), (25, 30, 3)])
def test_a_clean_panel_is_left_alone(projects, months, every):
    clean = panel(projects, projects, months)
    clean = clean[(clean["month"].dt.month - 4) % every == 0]
    assert not loaded(Overruns, clean.sample(frac=1, random_state=0)).repairs


@pytest.mark.parametrize(
    ("rows", "factor", "columns", "kind"),
    [
        (LATER, 10, MONEY, "unit_change"),
        (LATER, 1000, ["expenditure"], "unit_change"),
        (MONTH == "2020-01", 1000, MONEY, "unit_change"),
        (MONTH == "2022-06", 0.01, MONEY, "unit_change"),
        (MONTH.between("2021-02", "2021-05"), 100, ["cost"], "unit_change"),
        ((MONTH == "2021-07") & (PROJECT == "P05"), 10, MONEY, "jump"),
        (LATER, 0.01, BUILT, "shares"),
        (~LATER, 0.01, BUILT, "shares"),
        (True, 0.01, BUILT, "shares"),
    ],
)
def test_a_proven_change_of_unit_is_undone(rows, factor, columns, kind):
    broken = scaled(CLEAN, rows, factor, *columns)
    dataset = loaded(Overruns, broken)
    assert_amounts(dataset, CLEAN)
    [repair] = dataset.repairs
    assert f"'{kind}: keep'" in repair


@pytest.mark.parametrize(
    ("rows", "columns", "kind"),
    [(MONTH.between("2021-02", "2021-05"), MONEY, "unit_change"), (LATER, BUILT, "shares")],
)
def test_a_proven_change_of_unit_can_be_kept(rows, columns, kind):
    broken = scaled(CLEAN, rows, 0.01, *columns)
    assert_amounts(loaded(Overruns, broken, breaks={kind: "keep"}), broken)


OWN = PROJECT < "P08"


@pytest.mark.parametrize(
    ("rows", "factor", "columns", "kind", "split"),
    [
        (LATER, 83.2, MONEY, "unit_change", False),
        (LATER & (PROJECT < "P06"), 10, MONEY, "unit_change", False),
        (OWN, 1e5, MONEY, "unit_change", True),
        (True, 1e5, ["expenditure"], "unit_change", False),
        (OWN, 0.01, BUILT, "shares", True),
        (OWN & LATER, 0.01, BUILT, "shares", False),
    ],
)
def test_two_readings_stop_the_run_and_mend_converts(rows, factor, columns, kind, split):
    broken = scaled(CLEAN, rows, factor, *columns)
    files = (broken[OWN], broken[~OWN]) if split else (broken,)
    with pytest.raises(InputError, match=rf"(?s)breaks: .{kind}: keep.*breaks: .{kind}: mend"):
        loaded(Overruns, *files)
    assert_amounts(loaded(Overruns, *files, breaks={kind: "mend"}), CLEAN)


def test_one_file_may_change_its_unit_alone_and_a_new_project_goes_with_it():
    clean = CLEAN[(PROJECT != "P07") | (MONTH >= "2021-10")]
    broken = scaled(CLEAN, OWN & LATER, 100, *MONEY).loc[clean.index]
    assert_amounts(loaded(Overruns, broken[OWN[clean.index]], broken[~OWN[clean.index]]), clean)


def test_a_lasting_jump_stands_and_each_later_report_carries_the_doubt():
    rows = LATER & (PROJECT == "P03")
    risen = scaled(CLEAN, rows, 100, *MONEY)
    dataset = loaded(Overruns, risen)
    assert_amounts(dataset, risen)
    assert dataset.frame["doubt"].notna().tolist() == rows.tolist()
    assert "in Jul 2021" in dataset.frame["doubt"].dropna().iloc[-1]
    assert_amounts(loaded(Overruns, risen, breaks={"jump": "mend"}), CLEAN)
    assert "doubt" not in loaded(Overruns, risen, breaks={"jump": "keep"}).frame


@pytest.mark.parametrize("rise", [20, 100])
def test_a_slip_is_mended_and_a_later_rise_is_not(rise):
    risen = scaled(CLEAN, LATER & (PROJECT == "P01"), rise, "cost")
    slipped = scaled(risen, (MONTH == "2020-06") & (PROJECT == "P01"), 0.01, "cost")
    assert_amounts(loaded(Overruns, slipped), risen)


@pytest.mark.parametrize(
    ("costs", "left"),
    [
        ([34, 34, 2.1, 34.7, 35], [34, 34, 34.7, 35]),
        ([34, 90, 35, 35, 35], [34, 35, 35, 35]),
        ([9, 1, 9, 1, 9], [9, 9, 9]),
        ([34, 34, 34, 34, 2.1], [34, 34, 34, 34, 2.1]),
        ([34, 80, 170, 170, 170], [34, 80, 170, 170, 170]),
        ([34, 340, 340, 34, 34], [34, 340, 340, 34, 34]),
    ],
)
def test_a_blip_is_a_report_that_both_neighbours_contradict(costs, left):
    reports = CLEAN[:5].drop(columns="expenditure").assign(cost=costs)
    assert loaded(Overruns, reports).frame["cost"].tolist() == left


def test_a_blip_can_be_kept():
    reports = CLEAN[:3].assign(cost=[34, 90, 35])
    assert loaded(Overruns, reports, breaks={"blip": "keep"}).frame["cost"].tolist() == [34, 90, 35]


def test_a_mistyped_completion_is_a_blip():
    due = CLEAN["completion"].mask(CLEAN.index == 9, pd.Timestamp("2052-06"))
    assert (
        "Jun 2025 → Jun 2052 → Jun 2025"
        in loaded(Overruns, CLEAN.assign(completion=due)).repairs[0]
    )


def test_early_progress_is_a_percentage_by_its_sign_or_by_the_spending():
    early = scaled(CLEAN, True, 0.01, "physical_progress", "expenditure")
    assert_amounts(loaded(Overruns, early), early)
    signed = early.assign(
        physical_progress=early["physical_progress"].map("{}%".format), expenditure=np.nan
    )
    frame = loaded(Overruns, signed, breaks={"shares": "mend"}).frame
    np.testing.assert_allclose(frame["physical_progress"], early["physical_progress"])


@pytest.mark.parametrize("typed", ["2032-03", "2023-03", "2002-03"])
def test_a_wrong_year_is_set_aside(typed):
    dataset = loaded(
        Overruns, CLEAN.assign(month=MONTH.mask(CLEAN.index == 26, pd.Timestamp(typed)))
    )
    assert dataset.listed("aside")["row"].tolist() == [26]


def test_one_report_far_ahead_asks_but_next_months_stands():
    ahead = CLEAN[-1:].assign(month=pd.Timestamp("2022-09"))
    with pytest.raises(InputError, match="stray_date: keep"):
        loaded(Overruns, CLEAN, ahead)
    dataset = loaded(Overruns, CLEAN, ahead.assign(month=pd.Timestamp("2022-07")))
    assert len(dataset.frame) == len(CLEAN) + 1
    assert "lacks 19 of the 20 projects" in dataset.repairs[0]


def test_overlapping_exports_keep_the_fuller_rows():
    dataset = loaded(Overruns, CLEAN[MONTH >= "2022-01"].drop(columns=BUILT), CLEAN)
    assert_amounts(dataset, CLEAN)
    assert "120 rows repeat another" in dataset.repairs[-1]


LAST = CLEAN[MONTH == "2022-06"]


@pytest.mark.filterwarnings("ignore:.*data.breaks")
@pytest.mark.parametrize(
    "new",
    [
        LAST[:3].assign(cost=LAST["cost"][:3] * [3.2, 3.6, 4]),
        scaled(LAST, True, 100, *MONEY),
        LAST.assign(project_id=LAST["project_id"].str.lower()),
        pd.concat([LAST, LAST[:1].assign(month=pd.Timestamp("2062-06"))]),
    ],
)
def test_new_reports_are_read_as_a_fresh_fit_reads_them(new):
    fitted = loaded(Overruns, CLEAN[MONTH < "2022-06"])
    frame, _ = load.extended(fitted, fitted.params.changed(data={"reports": new}).data)
    pd.testing.assert_frame_equal(
        frame, loaded(Overruns, pd.concat([CLEAN[MONTH < "2022-06"], new])).frame
    )


def test_new_reports_leave_the_analysts_edits_in_place():
    fitted = loaded(Overruns, CLEAN[MONTH < "2022-06"])
    fitted = fitted.with_frame(fitted.frame[fitted.frame["month"] >= "2021-01"])
    frame, _ = load.extended(fitted, fitted.params.changed(data={"reports": LAST}).data)
    assert frame["cost"].tolist() == CLEAN.loc[MONTH >= "2021-01", "cost"].tolist()


@pytest.mark.parametrize("factor", [100, 0.001])
def test_a_move_that_the_next_report_confirms_is_only_doubted_though_it_returns(factor):
    moved = scaled(CLEAN, MONTH.between("2021-07", "2021-09") & (PROJECT == "P05"), factor, "cost")
    dataset = loaded(Overruns, moved)
    assert_amounts(dataset, moved)
    assert set(dataset.frame.dropna(subset="doubt")["project_id"]) == {"P05"}
    assert_amounts(loaded(Overruns, moved, breaks={"jump": "mend"}), CLEAN)


def test_a_jump_that_is_kept_is_not_then_set_aside_as_a_blip():
    slip = scaled(CLEAN, (MONTH == "2021-07") & (PROJECT == "P05"), 100, "cost")
    assert_amounts(loaded(Overruns, slip, breaks={"jump": "keep"}), slip)


def test_a_project_that_is_the_sum_of_the_others_is_set_aside():
    sums = CLEAN.groupby("month", as_index=False)[MONEY].sum().assign(project_id="Portfolio")
    assert_amounts(loaded(Overruns, pd.concat([CLEAN, sums])), CLEAN)


def test_a_fixed_cost_that_equals_the_sum_of_the_others_is_a_project():
    fixed = CLEAN.assign(cost=np.where(PROJECT == "P00", 1900.0, 100.0))
    assert_amounts(loaded(Overruns, fixed), fixed)


def test_a_workbooks_percent_format_is_a_percent_sign(tmp_path):
    small = scaled(CLEAN, True, 0.0001, *BUILT).drop(columns="expenditure")
    with pd.ExcelWriter(tmp_path / "reports.xlsx", engine="xlsxwriter") as writer:
        small.to_excel(writer, index=False)
        writer.sheets["Sheet1"].set_column("D:D", 9, writer.book.add_format({"num_format": "0%"}))
    frame = loaded(Overruns, tmp_path / "reports.xlsx").frame
    np.testing.assert_allclose(frame[BUILT], CLEAN[BUILT] / 100)
