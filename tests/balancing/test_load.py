import numpy as np
import pandas as pd
import pytest

from tailwatch import Imbalanced
from tailwatch.balancing import features, load
from tailwatch.balancing.params import Params
from tailwatch.errors import InputError
from tests.balancing.tables import bills, dated, study


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"cost": rng.lognormal(size=60), "x": rng.random(60), "kind": rng.choice(["a", "b"], 60)}
    )


@pytest.fixture
def given(tmp_path):
    def params(frame, **settings):
        frame.to_csv(tmp_path / "table.csv", index=False)
        named = {"data": {"table": tmp_path / "table.csv"}, "target": "cost"}
        return Params().changed(**named | settings)

    return params


def groups(params):
    examples = features.examples(load.load(params).frame, params, {})
    return pd.Series(examples.groups, examples.target.index).sort_index()


def test_the_simulated_table_is_cleaned_and_accounted_for():
    dataset = load.load(Params())
    account, new = dataset.accounts().itertuples()
    assert new.used == 100
    assert account.read == 800 == len(dataset.frame) + account.set_aside
    assert dataset.reasons("aside")["reason"].tolist() == ["no Repair cost"]
    assert dataset.frame["Machine"].nunique() == 4
    assert dataset.frame["Repair cost"].max() > 1000


def test_column_order_changes_nothing(table, given):
    expected = load.load(given(table)).frame
    pd.testing.assert_frame_equal(load.load(given(table.iloc[:, ::-1])).frame, expected)


def test_useless_and_ignored_columns_are_left_out_by_name(table, given):
    extra = table.assign(
        id=[f"J{n}" for n in range(60)],
        line=range(1, 61),
        unit="kg",
        blank=None,
        paid=table["cost"],
    )
    dataset = load.load(given(extra, ignore="paid"))
    assert dataset.frame.columns.tolist() == ["cost", "kind", "x"]
    assert sorted(note.rpartition(": ")[2].replace("'", "") for note in dataset.notes[1:]) == [
        "blank and unit.",
        "id.",
        "line.",
        "paid.",
    ]


def test_identical_rows_are_flagged_and_share_a_group(table, given):
    params = given(pd.concat([table, table.iloc[[3]]]))
    dataset = load.load(params)
    assert dataset.listed("flags")["row"].tolist() == [60]
    group = groups(params)
    assert group[60] == group[3]
    assert group.nunique() == 60


def test_rows_that_match_by_chance_are_separate_observations(table, given):
    params = given(table[["cost", "kind"]].round())
    dataset = load.load(params)
    assert dataset.frame.duplicated().sum() > 30
    assert dataset.listed("flags").empty
    assert groups(params).nunique() == 60


def test_a_group_column_makes_the_groups_and_is_no_feature(table, given):
    params = given(table.assign(patient=np.arange(60) // 5), group="patient")
    examples = features.examples(load.load(params).frame, params, {})
    assert pd.factorize(groups(params))[0].tolist() == [n // 5 for n in range(60)]
    assert examples.features.columns.tolist() == ["kind", "x"]


@pytest.mark.parametrize(
    ("alter", "settings", "message"),
    [
        (lambda t: t, {"target": "kind"}, r"table.csv, row 2, column 'kind'.*not a number"),
        (lambda t: t, {"target": "costs"}, "no column 'costs'. Did you mean 'cost'"),
        (lambda t: t, {"ignore": "knd"}, "no column 'knd'. Did you mean 'kind'"),
        (lambda t: t.assign(cost=5), {}, "'cost' has the same value in every row"),
        (lambda t: t.assign(cost=t.index % 2), {}, "only two values"),
        (lambda t: t.head(49), {}, "49 rows have a 'cost', and a nested test needs 50"),
        (lambda t: t[["cost"]].assign(unit="kg"), {}, "no column is left to predict 'cost'"),
        (lambda t: t, {"group": "kind"}, "2 values of 'kind', and the folds need 8"),
        (lambda t: t, {"target": None}, "'target' is required"),
        (lambda t: t, {"ignore": "cost"}, "'cost' is the target"),
        (lambda t: t, {"rare": {"points": [[1, 0], [1, 1]]}}, "points.*same target"),
        (lambda t: t, {"time": "kind"}, "'kind', which must hold dates or numbers"),
        (lambda t: t, {"time": "day"}, "there is no column 'day'"),
        (lambda t: t, {"lds": {"window": 4}}, "window.*odd"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(table, given, alter, settings, message):
    with pytest.raises(InputError, match=message):
        load.load(given(alter(table), **settings))


@pytest.mark.parametrize(
    "counter",
    [
        np.r_[1:30, 31:62],
        np.r_[1000:1030, 5000:5030],
        np.random.default_rng(0).permutation(75)[:60],
    ],
    ids=["a gap", "two runs", "shuffled with deletions"],
)
def test_a_counter_with_gaps_is_left_out_and_names_the_rows(table, given, counter):
    dataset = load.load(given(table.assign(job=counter)))
    assert "job" not in dataset.frame
    assert dataset.id == "job"


def test_a_measurement_in_whole_numbers_is_no_counter(table, given):
    grams = np.random.default_rng(0).choice(100_000, 60, replace=False)
    assert "grams" in load.load(given(table.assign(grams=grams))).frame


def test_an_ignored_id_still_names_the_rows_and_an_ignored_amount_does_not(table, given):
    extra = table.assign(amount=table["cost"], job=[f"J{n}" for n in range(60)])
    assert load.load(given(extra, ignore=["amount", "job"])).id == "job"


@pytest.mark.parametrize(
    ("odd", "kind"), [({0: "0950"}, "f"), (dict.fromkeys(range(15), "unknown"), "f")]
)
def test_odd_cells_leave_a_column_of_numbers_as_numbers(table, given, odd, kind):
    written = (1000 * table["x"]).round(1).astype(object)
    written[list(odd)] = list(odd.values())
    assert load.load(given(table.assign(x=written))).frame["x"].dtype.kind == kind


@pytest.mark.parametrize(
    "write",
    [
        lambda days: days.strftime("%Y-%m-%d"),
        lambda days: days.strftime("%d/%m/%Y"),
        lambda days: days.strftime("%Y%m%d"),
        lambda days: (days - pd.Timestamp("1899-12-30")).days,
        lambda days: days + pd.to_timedelta(np.arange(60) % 5, unit="h"),
    ],
    ids=["iso", "day first", "compact", "excel", "with hours"],
)
def test_rows_of_one_day_share_a_group_however_it_is_written(table, given, write):
    days = pd.date_range("2024-01-10", periods=12).repeat(5)
    params = given(table.assign(date=write(days)))
    assert pd.factorize(groups(params))[0].tolist() == [n // 5 for n in range(60)]


def test_excels_day_numbers_are_dates_under_day_and_amounts_under_per_day(table, given):
    serials = 45_000 + np.arange(60) // 5
    frame = load.load(given(table.assign(day=serials, per_day=serials))).frame
    assert frame["day"].min() == pd.Timestamp("2023-03-15")
    assert frame["per_day"].min() == 45_000


def test_a_mistyped_year_is_set_aside_under_time(table, given):
    days = pd.Series(pd.date_range("2024-01-01", periods=60))
    days[7] = pd.Timestamp("2042-01-08")
    dataset = load.load(given(table.assign(day=days), time="day"))
    assert dataset.listed("aside")["row"].tolist() == [7]
    assert "2042" in dataset.repairs[0]


def test_overlapping_downloads_count_once_under_time(table):
    table = table.assign(day=pd.date_range("2024-01-01", periods=60))
    params = Params().changed(data={"table": [table[:40], table[20:]]}, target="cost", time="day")
    assert sorted(load.load(params).frame["cost"]) == sorted(table["cost"])


def test_a_file_in_another_unit_stops_the_run(table):
    files = [table[:30], table[30:].assign(cost=table["cost"] * 1000)]
    with pytest.raises(InputError, match=r"frame 2, row 1, column 'cost'.*another unit"):
        load.load(Params().changed(data={"table": files}, target="cost"))


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda t: t.rename(columns={"kind": "kinds"}), "no column 'kind'.*Did you mean 'kinds'"),
        (lambda t: t.assign(x=t["x"] * 100), "column 'x'.*another unit"),
    ],
)
def test_new_rows_unlike_the_table_are_refused(table, alter, message):
    with pytest.raises(InputError, match=message):
        load.load(Params().changed(data={"table": table, "new": alter(table)}, target="cost"))


def test_a_dated_table_may_have_a_column_named_row():
    table = dated(bills(100)).rename(columns={"kind": "row"})
    assert study(time="day").load(table).frame["row"].tolist() == table["row"].tolist()


def test_new_rows_are_read_for_a_table_with_no_numeric_feature(table):
    dataset = study().load(table[["cost", "kind"]], new=table[["kind"]][:6])
    assert dataset.tables["new"].frame["kind"].tolist() == table["kind"][:6].tolist()


def test_a_carried_column_that_neither_table_has_is_refused(table):
    study, new = Imbalanced(target="cost"), table.drop(columns="cost")
    with pytest.raises(InputError, match=r"data.carry.*no column 'knd'. Did you mean 'kind'"):
        study.load(table, new=new, carry=["knd"])
    loaded = study.load(table, new=new, carry=["cost"])
    assert loaded.tables["new"].carried["cost"].isna().all()
