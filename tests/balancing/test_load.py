import numpy as np
import pandas as pd
import pytest

from tailwatch.balancing import features, load
from tailwatch.balancing.params import Params
from tailwatch.errors import InputError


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


def test_the_simulated_table_is_cleaned_and_accounted_for():
    dataset = load.load(Params())
    [account] = dataset.accounts().itertuples()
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
    assert sorted(note.rpartition(": ")[2] for note in dataset.notes[1:]) == [
        "blank; unit.",
        "id.",
        "line.",
        "paid.",
    ]


def test_identical_rows_are_flagged_and_share_a_group(table, given):
    params = given(pd.concat([table, table.iloc[[3]]]))
    dataset = load.load(params)
    assert dataset.listed("flags")["row"].tolist() == [60]
    assert features.examples(dataset.frame, params).groups.tolist() == [*range(60), 3]


def test_rows_that_match_by_chance_are_separate_observations(table, given):
    params = given(table[["cost", "kind"]].round())
    dataset = load.load(params)
    assert dataset.frame.duplicated().sum() > 30
    assert dataset.listed("flags").empty
    assert features.examples(dataset.frame, params).groups.tolist() == list(range(60))


def test_a_group_column_makes_the_groups_and_is_no_feature(table, given):
    params = given(table.assign(patient=np.arange(60) // 5), group="patient")
    examples = features.examples(load.load(params).frame, params)
    assert examples.groups.tolist() == [n // 5 for n in range(60)]
    assert examples.features.columns.tolist() == ["kind", "x"]


@pytest.mark.parametrize(
    ("alter", "settings", "message"),
    [
        (lambda t: t, {"target": "kind"}, r"table.csv, row 2, column 'kind'.*not a number"),
        (lambda t: t, {"target": "costs"}, "no column 'costs'. Did you mean 'cost'"),
        (lambda t: t, {"ignore": "knd"}, "no column 'knd'. Did you mean 'kind'"),
        (lambda t: t.assign(cost=5), {}, "'cost' has the same value in every row"),
        (lambda t: t.assign(cost=t.index % 2), {}, "only two values"),
        (lambda t: t.head(49), {}, "49 rows have a value of 'cost', and a nested test needs 50"),
        (lambda t: t[["cost"]].assign(unit="kg"), {}, "no column is left to predict 'cost'"),
        (lambda t: t, {"group": "kind"}, "2 values of 'kind', and the folds need 8"),
        (lambda t: t, {"target": None}, "'target' is required"),
        (lambda t: t, {"ignore": "cost"}, "'cost' is the target"),
        (lambda t: t, {"rare": {"points": [[1, 0], [1, 1]]}}, "points.*same target"),
        (lambda t: t, {"lds": {"window": 4}}, "window.*odd"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(table, given, alter, settings, message):
    with pytest.raises(InputError, match=message):
        load.load(given(alter(table), **settings))
